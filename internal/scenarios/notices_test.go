package scenarios_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// These tests show rule 4: what one participant learns, all do.

// syncAll syncs everyone until nothing more is passed on, and returns the notices.
func syncAll(parties ...party) (notices []*flyway.Signal) {
	for before := -1; before < len(notices); {
		before = len(notices)
		for _, p := range parties {
			for _, sent := range must(p.Sync(ctx)).PassedOn {
				notices = append(notices, sent.Signal)
			}
		}
	}
	return notices
}

func TestAConclusionThatWasShownToOneReachesAll(t *testing.T) {
	a, b, c, d := four(t)
	must(a.ProposeToAll(ctx, to(b, c, d), charter("x", "Four.", a, b, c, d), nil))
	for _, p := range []party{b, c, d} {
		p.answers(flyway.Accept)
	}
	b.gets(must(a.Conclude(ctx, "x", nil, byHand())).Sent[0])
	syncAll(b, c, d)
	for _, p := range []party{b, c, d} {
		if wantState(inbox.AgreementAgreed, "x", p); !bytes.Equal(p.file("x"), a.file("x")) || p.titles() != nil {
			t.Errorf("%s has the agenda %q, and the file\n%s", p.DID(), p.titles(), p.file("x"))
		}
	}
}

func TestAnExitThatWasToldToOneReachesAllAndOutlivesItsKey(t *testing.T) {
	a, b, c, d := four(t)
	a.agrees(charter("x", "Four.", a, b, c, d), b, c, d)
	syncAll(a, b, c, d)
	unaware := d.clone()
	b.gets(must(d.Leave(ctx, nil, flyway.Exit{TargetType: envelope.TargetAgreement, Target: "x", Reason: "Moving on."}, byHand())))
	notices := syncAll(a, b, c)
	if slices.ContainsFunc(notices, func(n *flyway.Signal) bool { return n.From() == b.DID() && n.To() == d.DID() }) {
		t.Error("B passed the exit back to its sender")
	}
	wantState(inbox.AgreementClosed, "x", a, b, c)
	c.wantItem("Left agreement x: Moving on.")
	steps := must(c.Thread(ctx, "x")).Steps
	if last := steps[len(steps)-1]; !last.PassedOn || last.From != d.DID() || last.Reason != "Moving on." {
		t.Errorf("C's thread ends in %+v", last)
	}

	// D's next key does not vouch for the exit. C's archive holds it, and C has to say so itself.
	must(unaware.Rotate(ctx, &flyway.RotateOptions{Next: testutil.Signer("next")}))
	must(c.Recognize(ctx, must(unaware.Identity(ctx)), nil))
	wantState(inbox.AgreementClosed, "x", c)
	c.leavesAsTold(c.wantItem("cannot pass on").Action)
}

func TestAnExitThatCannotBeEnclosedAsksForOurOwn(t *testing.T) {
	for name, exit := range map[string]flyway.Exit{
		"private":  {TargetType: envelope.TargetPeer, Reason: "Private."},
		"too long": {TargetType: envelope.TargetAgreement, Target: "x", Reason: strings.Repeat("Private. ", 3000)},
	} {
		t.Run(name, func(t *testing.T) {
			a, b, c, d := four(t)
			a.agrees(charter("x", "Four.", a, b, c, d), b, c, d)
			sealedBy(d, b, envelope.Draft{ID: "exit", SentAt: a.net.clock.Now(), Body: exit}.Closing([]string{a.terms("x").Digest()}))
			notices := syncAll(a, b, c)
			wantState(inbox.AgreementAgreed, "x", a, c)
			b.leavesAsTold(b.wantItem("ends its amendments too").Action)
			wantState(inbox.AgreementClosed, "x", a, b, c)
			for _, n := range append(notices, syncAll(a, b, c)...) {
				if bytes.Contains(n.Envelope().InboxFile(), []byte("Private")) {
					t.Errorf("%s was told the reason", n.To())
				}
			}
		})
	}
}

func TestUnrecognizingALeaverAsksForNoExit(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("x", "Three.", a, b, c), b, c)
	must(c.Leave(ctx, nil, leaving("x"), nil))
	must(a.Unrecognize(ctx, c.DID(), ""))
	if item := a.onlyItem(); item.Key == "" {
		t.Errorf("got %+v", item)
	}
}

func TestAnUndeliveredNoticeIsRetriedAndTroublesNobody(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("x", "Three.", a, b, c), b, c)
	syncAll(a, b, c)
	b.gets(must(a.Leave(ctx, nil, leaving("x"), byHand())))
	testutil.Check(t, b.Dismiss(ctx, b.onlyItem().Key))
	a.net.down[c.DID()] = true
	if synced := must(b.Sync(ctx)); len(synced.PassedOn) != 1 || synced.PassedOn[0].Err == nil || b.titles() != nil {
		t.Fatalf("got %+v, and the agenda %q", synced, b.titles())
	}
	if waiting := must(b.Status(ctx)).Outbox[transport.Recorded]; waiting != 0 {
		t.Errorf("the status asks for %d signals to be resent", waiting)
	}
	a.net.down[c.DID()] = false
	a.net.clock.Advance(time.Hour)
	if synced := must(b.Sync(ctx)); len(synced.PassedOn) != 0 {
		t.Errorf("it signed %d more", len(synced.PassedOn))
	}
	wantState(inbox.AgreementClosed, "x", c)
}

func TestReplicasThatSyncAtOnceSendEachNoticeOnce(t *testing.T) {
	a, b, c, d := four(t)
	a.agrees(charter("x", "Four.", a, b, c, d), b, c, d)
	before := b.sentCount()
	var replicas sync.WaitGroup
	for range 6 {
		replicas.Go(func() {
			if _, err := must(flyway.Open(ctx, b.Options)).Sync(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	if replicas.Wait(); b.sentCount() != before+2 {
		t.Errorf("B sent %d notices, want one each to C and D", b.sentCount()-before)
	}
}

// A smallSigner takes short messages only, as some key services do.
type smallSigner struct{ sign.Signer }

func (s smallSigner) Sign(ctx context.Context, message []byte) ([]byte, error) {
	if len(message) > 4096 {
		return nil, errors.New("the message is too long")
	}
	return s.Signer.Sign(ctx, message)
}

func TestALongNoticeNeedsOnlyAShortMessageSigned(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("x", "Three.", a, b, c), b, c)
	b.gets(must(a.Leave(ctx, nil, flyway.Exit{TargetType: envelope.TargetAgreement, Target: "x", Reason: strings.Repeat("Long. ", 1000)}, byHand())))
	b.Signer = smallSigner{b.Signer}
	must(must(flyway.Open(ctx, b.Options)).Sync(ctx))
	wantState(inbox.AgreementClosed, "x", c)
}

func TestAReplicaWithNoKeySyncsWithoutPassingOn(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("x", "Three.", a, b, c), b, c)
	b.Signer = nil
	if synced := must(must(flyway.Open(ctx, b.Options)).Sync(ctx)); synced.PassedOn != nil {
		t.Errorf("got %+v", synced)
	}
}

func TestANoticeIsNoThreadNoEventAndNoCallOfTheHandler(t *testing.T) {
	net := flywaytest.New(t)
	a, b, c := net.Add("a"), net.Add("b"), net.Add("c")
	net.Acquaint(a, b, c)
	parties := []party{{member: member{Murmuration: a.Murmuration}, t: t}, {member: member{Murmuration: b.Murmuration}, t: t}, {member: member{Murmuration: c.Murmuration}, t: t}}
	parties[0].agrees(charter("x", "Three.", parties...), parties[1:]...)
	if notices := syncAll(parties...); len(notices) != 1 || notices[0].To() != c.DID() {
		t.Fatalf("got %d notices", len(notices))
	}
	if got := testutil.Collect(t, c.Threads(ctx, flyway.ThreadFilter{Exits: true})); len(got) != 1 || len(c.Received()) != 2 {
		t.Errorf("C has %d threads, and its handler got %d signals", len(got), len(c.Received()))
	}
	for _, e := range slices.Concat(testutil.Collect(t, b.Events(ctx, "")), testutil.Collect(t, c.Events(ctx, ""))) {
		if e.Signal != nil && e.Signal.Kind() == envelope.KindNotice {
			t.Errorf("got %+v", e)
		}
	}
}

func TestNoticesGoOnlyToPeersThatTakeThem(t *testing.T) {
	f := strangers(t, 3)
	a, b := f.parties[0], f.parties[1]
	older := &f.parties[2]
	records := store.NewMemory()
	for name, text := range testutil.Snapshot(t, older.Store) {
		if name != "flyway/profile.json" {
			testutil.Check(t, records.Create(ctx, name, []byte(text)))
		}
	}
	older.Store = records
	older.Murmuration = must(flyway.Open(ctx, older.Options))
	acquaint(t, a.member, b.member, older.member)
	a.agrees(charter("x", "Three.", a, b, *older), b, *older)
	b.gets(must(a.Leave(ctx, nil, leaving("x"), byHand())))
	if notices := syncAll(a, b); notices != nil {
		t.Fatalf("%s was sent a notice", notices[0].To())
	}

	if item := b.wantItem("Left agreement x"); !strings.Contains(item.Title, "No notice goes to "+older.DID().String()) {
		t.Errorf("B is not told that it cannot pass the exit on: %s", item.Title)
	}

	// Once it has a profile, it hears what it missed.
	_, _ = flyway.Init(ctx, older.Options, profile("p2")) // publishes it, whatever it returns
	must(b.Recognize(ctx, must(older.Identity(ctx)), nil))
	syncAll(b)
	wantState(inbox.AgreementClosed, "x", *older)
}

func TestAmongAHundredAnExitToldToOneReachesAll(t *testing.T) {
	n := testutil.Size(20, 100)
	all := strangers(t, n).parties
	for _, p := range all {
		id := must(p.Identity(ctx))
		for _, other := range all {
			if other.DID() != p.DID() {
				must(other.Recognize(ctx, id, nil))
			}
		}
	}
	all[0].agrees(charter("x", "Everyone.", all...), all[1:]...)
	lists := len(syncAll(all...))

	leaver, rest := all[n/2], slices.Delete(slices.Clone(all), n/2, n/2+1)
	all[7].gets(must(leaver.Leave(ctx, nil, leaving("x"), byHand())))
	notices := len(syncAll(rest...))
	wantState(inbox.AgreementClosed, "x", all...)
	idle := len(syncAll(rest...))
	t.Logf("%d notices passed on the signatures, %d the exit, and then %d", lists, notices, idle)
	if notices > 9*n || idle > 0 {
		t.Errorf("%d notices, and %d more when idle", notices, idle)
	}
}

func TestAPassedOnExitOutlastsAWithdrawalOfRecognitionInAnotherClone(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("x", "Three.", a, b, c), b, c)
	unaware := c.clone()
	a.gets(must(b.Leave(ctx, nil, leaving("x"), byHand())))
	syncAll(a)
	must(unaware.Unrecognize(ctx, b.DID(), ""))
	unaware.merges(c)
	wantState(inbox.AgreementDisputed, "x", unaware)
	must(unaware.Recognize(ctx, must(b.Identity(ctx)), nil))
	wantState(inbox.AgreementClosed, "x", unaware)
}
