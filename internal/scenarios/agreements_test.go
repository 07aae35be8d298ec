package scenarios_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

func TestOneObjectionBlocksTheRoundAndFreesTheID(t *testing.T) {
	a, b, c, d := four(t)
	must(a.ProposeToAll(ctx, to(b, c, d), charter("x", "First.", a, b, c, d), nil))
	b.answers(flyway.Accept)
	a.refuses(inbox.ErrAgreementExists, "still stands", a.proposing(charter("X", "Second.", a, b, c, d), b, c, d))
	c.answers(flyway.Object)
	a.refuses(inbox.ErrIncomplete, c.DID().String()+" has turned it down", a.concluding("x"))

	// B signed the first terms, and D never answered them.
	a.agrees(charter("x", "Second.", a, b, c, d), b, c, d)
	wantState(inbox.AgreementAgreed, "x", a, b, c, d)
	for _, p := range []party{a, c, d} {
		if items := must(p.Agenda(ctx, nil)); len(items) > 0 || must(p.Agreement(ctx, "x")).Terms.Purpose() != "Second." {
			t.Errorf("%s has %+v", p.DID(), items)
		}
	}
	if item := b.onlyItem(); !strings.HasPrefix(item.Title, "Withdrew the proposal of x") {
		t.Errorf("B, which signed the first terms, has %+v", item)
	}
}

func TestDifferentTermsUnderOneIDCompleteNothing(t *testing.T) {
	a, b, c, _ := four(t)
	twin := a.clone()
	must(a.ProposeToAll(ctx, to(b), charter("x", "B pays.", a, b, c), nil))
	must(twin.ProposeToAll(ctx, to(c), charter("x", "C pays.", a, b, c), nil))
	for _, d := range testutil.Collect(t, twin.Outbox(ctx, flyway.Filter{})) {
		testutil.Check(t, a.Store.Create(ctx, d.Path, d.Signal.Envelope().OutboxFile()))
	}
	terms := envelope.FinalTerms(b.next(t).Body())
	var signatures []agreement.Signature
	for _, s := range []*flyway.Signal{b.next(t), b.answers(flyway.Accept).Signal, c.answers(flyway.Accept).Signal} {
		signature, _ := s.Envelope().CoSignature()
		signatures = append(signatures, signature)
	}
	a.refuses(inbox.ErrIncomplete, "not signed by", a.concluding("x"))

	// The proposer puts the three signatures together by hand.
	draft := envelope.Draft{ID: "forged", From: a.DID(), To: b.DID(), SentAt: a.net.clock.Now(), Body: flyway.Proposal{Type: "agreement", Title: "x", Body: "Done.", Agreement: terms}}
	_, _, err := b.Inbox().Receive(ctx, must(envelope.Seal(ctx, a.Signer, signatures[0].KeyID, draft.Concluding(signatures))).InboxFile())
	testutil.Check(t, err)
	b.refuses(inbox.ErrIncomplete, c.DID().String(), b.concluding("x"))
	b.refuses(agreement.ErrInvalid, c.DID().String(), func() error {
		_, err := b.ReceiveAgreement(ctx, must(agreement.Encode(terms, signatures)))
		return err
	})
	wantState(inbox.AgreementIncomplete, "x", a, b, c)
	if got := must(b.Thread(ctx, "x")); len(got.Issues) != 1 || got.Turn != inbox.TurnNobody {
		t.Errorf("got %+v", got.Thread)
	}
}

func TestAParticipantCanBeAskedLater(t *testing.T) {
	a, b, c, _ := four(t)
	tension := delivered(a.Tension(ctx, b.DID(), overrun, nil))
	proposal := charter("x", "Later.", a, b, c)
	if got := must(a.PromoteToAll(ctx, to(b), tension, proposal, nil)).Warnings; len(got) != 1 || !strings.Contains(got[0], c.DID().String()) {
		t.Errorf("the warnings are %q", got)
	}
	b.answers(flyway.Accept)
	a.net.clock.Advance(48 * time.Hour)
	if got := must(a.ProposeToAll(ctx, to(c, b), proposal, nil)); got.Warnings != nil || a.sentCount() != 3 {
		t.Errorf("got %+v, and %d signals", got, a.sentCount())
	}
	c.answers(flyway.Accept)
	for _, p := range []party{a, b, c} {
		testutil.Check(t, p.concluding("x")())
	}
	if !bytes.Equal(a.file("x"), c.file("x")) || !bytes.Contains(c.file("x"), []byte("originTensionId: "+tension.ID())) {
		t.Errorf("C has\n%s", c.file("x"))
	}
}

func TestRepeatingARoundFinishesIt(t *testing.T) {
	a, b, c, d := four(t)
	draft, final := charter("x", "Again.", a, b, c, d), charter("x", "Again.", a, b, c, d)
	draft.Stage = envelope.StageDraft
	for i, proposal := range []*flyway.Proposal{&draft, &final} {
		a.net.down[c.DID()] = true
		sent := must(a.ProposeToAll(ctx, to(b, c, d), *proposal, nil))
		if sent.Err != nil || sent.Others[0].Err == nil || sent.Others[1].Err != nil {
			t.Fatalf("got %+v, %+v", sent, sent.Others)
		}
		a.net.down[c.DID()] = false
		if again := must(a.ProposeToAll(ctx, to(b, c, d), *proposal, nil)); again.Others[0].Err != nil || a.sentCount() != 3*(i+1) {
			t.Fatalf("got %v, and %d signals", again.Others[0].Err, a.sentCount())
		}
		for _, p := range []party{b, c, d} {
			p.answers(flyway.Accept)
		}
		if got := must(a.Thread(ctx, sent.Signal.ID())).Round; len(got) != 3 || got[2].Decision != flyway.Accept {
			t.Errorf("the round is %+v", got)
		}
		final.PreviousStageID = cmp.Or(final.PreviousStageID, sent.Others[1].Signal.ID())
	}
	a.net.down[b.DID()] = true
	must(a.Conclude(ctx, "x", nil, nil))
	a.net.down[b.DID()] = false
	must(a.Conclude(ctx, "x", nil, nil))
	if got := must(b.Thread(ctx, "x")); a.sentCount() != 9 || len(got.Steps) != 5 || got.State != inbox.ThreadAgreed || got.Missing != nil {
		t.Errorf("after %d signals, B has %+v", a.sentCount(), got.Thread)
	}
}

func TestAnUnrecognizedSignerLeavesItIncomplete(t *testing.T) {
	p := strangers(t, 3).parties
	a, b, c := p[0], p[1], p[2]
	acquaint(t, a.member, b.member)
	acquaint(t, a.member, c.member)
	must(a.ProposeToAll(ctx, to(b, c), charter("x", "Hub.", a, b, c), nil))
	if got := b.answers(flyway.Accept).Warnings; len(got) != 1 || !strings.Contains(got[0], c.DID().String()) {
		t.Errorf("the warnings are %q", got)
	}
	c.answers(flyway.Accept)
	must(a.Conclude(ctx, "x", nil, nil))
	if got := must(b.Conclude(ctx, "x", nil, nil)).Unrecognized; !slices.Equal(got, []flyway.DID{c.DID()}) {
		t.Errorf("got %v", got)
	}
	wantState(inbox.AgreementIncomplete, "x", b, c)
	if got := must(b.Agenda(ctx, nil)); len(got) != 1 || got[0].Action != "flyway recognize "+c.DID().String() {
		t.Errorf("the agenda is %+v", got)
	}
	acquaint(t, b.member, c.member)
	wantState(inbox.AgreementAgreed, "x", a, b, c)
}

func TestOnlyAFullerFileReplacesOne(t *testing.T) {
	a, b, c, d := four(t)
	must(a.ProposeToAll(ctx, to(b, c), charter("x", "By hand.", a, b, c), nil))
	for _, p := range []party{b, c} {
		must(p.Materialize(ctx, p.answers(flyway.Accept).Signal))
	}
	partial := b.file("x")
	receiving := func(p party, data []byte) func() error {
		return func() error { _, err := p.ReceiveAgreement(ctx, data); return err }
	}
	a.net.down[b.DID()] = true
	must(a.Conclude(ctx, "x", nil, nil))
	for _, data := range [][]byte{bytes.ReplaceAll(a.file("x"), []byte("\n"), []byte("\r\n")), partial} {
		if testutil.Check(t, receiving(b, data)()); !bytes.Equal(b.file("x"), a.file("x")) {
			t.Errorf("B has\n%s", b.file("x"))
		}
	}
	wantState(inbox.AgreementAgreed, "x", b)
	d.refuses(inbox.ErrNotAllowed, "not ours to keep", receiving(d, a.file("x")))
}

func TestTwoParticipantsMayNotShareAKey(t *testing.T) {
	a, b, _, _ := four(t)
	puppet := party{member: create(t, profile("puppet"), flyway.Options{Signer: a.Signer})}
	acquaint(t, a.member, puppet.member)
	a.refuses(inbox.ErrNotAllowed, "have one key", a.proposing(charter("x", "Twice.", a, b, puppet), b, puppet))
}

func TestAWithdrawnProposalCannotBeAccepted(t *testing.T) {
	a, b, c, _ := four(t)
	sent := must(a.ProposeToAll(ctx, to(b, c), charter("x", "A typo.", a, b, c), nil))
	seenByB := b.next(t)
	a.net.down[c.DID()] = true
	withdrawal := must(a.Withdraw(ctx, sent.Signal.ID(), "", nil, nil))
	b.refuses(inbox.ErrNotAllowed, "withdrawn by the exit "+withdrawal.Signal.ID(), b.accepting(seenByB))
	c.answers(flyway.Accept) // crosses it
	a.net.down[c.DID()] = false
	must(a.Withdraw(ctx, sent.Signal.ID(), "", nil, nil))
	wantState(inbox.AgreementClosed, "x", a, b, c)
	for _, p := range []party{a, b, c} {
		p.refuses(inbox.ErrNotAllowed, "withdrawn", p.concluding("x"))
		if got := must(p.Thread(ctx, "x")); got.State != inbox.ThreadWithdrawn || got.Turn != inbox.TurnNobody {
			t.Errorf("%s has %+v", p.DID(), got.Thread)
		}
	}
	if a.sentCount() != 4 {
		t.Errorf("A signed %d signals", a.sentCount())
	}
	a.agrees(charter("x", "Mended.", a, b, c), b, c)
}

func TestOnlyItsSenderWithdrawsASignal(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("x", "Ours.", a, b), b)
	tension := delivered(a.Tension(ctx, b.DID(), overrun, nil))
	b.refuses(inbox.ErrNotAllowed, "of ours", func() error { _, err := b.Withdraw(ctx, tension.ID(), "", nil, nil); return err })
	forge := func(from party, id string, refs envelope.Refs) {
		d := envelope.Draft{ID: id, From: from.DID(), To: a.DID(), SentAt: a.net.clock.Now(), Refs: refs, Body: envelope.Withdrawal(tension.ID(), "")}
		if from.DID() == a.DID() {
			d.To = b.DID()
		} else if from.DID() == c.DID() {
			d = d.Closing([]string{must(a.Agreement(ctx, "x")).Terms.Digest()})
		}
		must(a.net.Deliver(ctx, transport.Parcel{To: d.To, Data: must(envelope.Seal(ctx, from.Signer, from.DID().String()+"#key-1", d)).InboxFile()}))
	}
	right := envelope.Refs{InReplyTo: tension.ID(), SubjectDigest: tension.Envelope().Digest()}
	forge(b, "by-its-recipient", right)
	forge(c, "by-an-outsider", right)
	forge(a, "of-other-text", envelope.Refs{InReplyTo: tension.ID(), SubjectDigest: "other"})
	if got := must(a.Thread(ctx, tension.ID())); got.State != inbox.ThreadOpen || b.next(t).ID() != tension.ID() {
		t.Errorf("got %+v", got.Thread)
	}
	wantState(inbox.AgreementAgreed, "x", a)

	dispute := b.answers(flyway.Dispute).Signal
	must(a.Withdraw(ctx, dispute.ID(), "You are right.", nil, nil))
	if got := must(b.Thread(ctx, tension.ID())); got.State != inbox.ThreadWithdrawn || got.Steps[2].Reason != "You are right." {
		t.Errorf("got %+v", got.Thread)
	}
}

func TestAnAmendmentAddsAPartyAndDropsNone(t *testing.T) {
	a, b, c, d := four(t)
	a.agrees(charter("v1", "Three.", a, b, c), b, c)
	_, err := charter("v2", "Two.", a, b).Agreement.Amending(must(a.Agreement(ctx, "v1")).Terms)
	wantError(t, err, agreement.ErrInvalid)
	dropping := charter("v2", "Two.", a, b)
	dropping.Agreement = must(agreement.Parse(fmt.Appendf(nil, "%samends:\n  id: v1\n  digest: %q\n", dropping.Agreement, must(a.Agreement(ctx, "v1")).Terms.Digest())))
	a.refuses(inbox.ErrNotAllowed, "must include "+c.DID().String(), a.proposing(dropping, b))

	rival := a.amending("v1", charter("rival", "Other.", a, b, c))
	b.agrees(b.amending("v1", charter("v2", "Four.", a, b, c, d)), a, c, d)
	a.refuses(inbox.ErrNotAllowed, "v2", a.proposing(rival, b, c))
	wantState(inbox.AgreementSuperseded, "v1", a, b, c)
	if got := must(d.Leave(ctx, nil, flyway.Exit{TargetType: "agreement", Target: "V2"}, nil)); len(got.Others) != 2 || !slices.Equal(got.Covers, []string{"v2"}) {
		t.Errorf("got %+v", got)
	}
	wantState(inbox.AgreementClosed, "v2", a, b, c, d)
	wantState(inbox.AgreementSuperseded, "v1", a, b, c)
	if got := must(a.Exit(ctx, b.DID(), flyway.Exit{TargetType: "agreement", Target: "v2"}, nil)).Covers; got != nil {
		t.Errorf("a second exit covers %v", got)
	}
}

// inOtherClones has clones of two parties reach an agreement unknown to the originals,
// and returns a function that merges their signals in.
func inOtherClones(a, b party, proposal flyway.Proposal) (merge func()) {
	twinA, twinB := a.clone(), b.clone()
	delivered(twinA.Propose(ctx, b.DID(), proposal, twinB.direct()))
	delivered(twinB.Respond(ctx, twinB.next(a.t), flyway.Response{Decision: flyway.Accept}, twinA.direct()))
	return func() {
		for into, from := range map[store.Store]store.Store{a.Store: twinA.Store, b.Store: twinB.Store} {
			for name, text := range testutil.Snapshot(a.t, from) {
				if strings.Contains(name, "box/") {
					testutil.Check(a.t, store.Put(ctx, into, name, []byte(text)))
				}
			}
		}
	}
}

func TestRivalsAreDisputedUntilOneIsLeft(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("v1", "One.", a, b), b)
	merge := inOtherClones(a, b, a.amending("v1", charter("left", "Left.", a, b)))
	a.agrees(a.amending("v1", charter("right", "Right.", a, b)), b)
	merge()
	wantState(inbox.AgreementDisputed, "left", a, b)
	wantState(inbox.AgreementDisputed, "right", a, b)
	must(b.Leave(ctx, nil, flyway.Exit{TargetType: "agreement", Target: "left"}, nil))
	wantState(inbox.AgreementAgreed, "right", a, b)
	wantState(inbox.AgreementSuperseded, "v1", a, b)

	merge = inOtherClones(a, b, charter("X", "There.", a, b))
	a.agrees(charter("x", "Here.", a, b), b)
	merge()
	if got := must(b.Agreements(ctx, inbox.AgreementFilter{State: inbox.AgreementDisputed})); len(got) != 2 || got[0].ID != "X" || got[1].ID != "x" {
		t.Errorf("got %+v", got)
	}
}

func TestLeavingAPeerTellsTheOtherParticipants(t *testing.T) {
	a, b, c, d := four(t)
	a.agrees(charter("shared", "All.", a, b, c), b, c)
	c.agrees(charter("apart", "Without B.", a, c, d), a, d)
	for range 2 {
		sent := must(a.Exit(ctx, b.DID(), flyway.Exit{TargetType: "peer", Reason: "Private."}, nil))
		if len(sent.Others) != 2 || sent.Others[1].Signal.To() != c.DID() || !slices.Equal(sent.Covers, []string{"shared"}) || a.sentCount() != 8 {
			t.Fatalf("got %+v, and %d signals", sent, a.sentCount())
		}
		// B gets one too, so that it has an exit that it may pass on.
		for _, other := range sent.Others {
			if file := other.Signal.Envelope().InboxFile(); bytes.Contains(file, []byte("Private")) {
				t.Errorf("%s got\n%s", other.Signal.To(), file)
			}
		}
	}
	wantState(inbox.AgreementClosed, "shared", a, b, c)
	wantState(inbox.AgreementAgreed, "apart", a, c, d)
}

func TestThreadsAndAgreementsArePaged(t *testing.T) {
	a, b, c, _ := four(t)
	for _, id := range []string{"a", "a-1", "B", "c"} {
		a.agrees(charter(id, "Paged.", a, b), b)
		delivered(c.Tension(ctx, a.DID(), overrun, nil))
		a.net.clock.Advance(-3 * time.Second)
	}
	var threads []inbox.Thread
	for f := (flyway.ThreadFilter{Limit: 3}); len(threads) < 8; f.After = threads[len(threads)-1].Cursor() {
		threads = append(threads, testutil.Collect(t, a.Threads(ctx, f))...)
	}
	var agreements []inbox.Agreement
	for f := (inbox.AgreementFilter{Limit: 1}); len(agreements) < 4; f.After = agreements[len(agreements)-1].ID {
		agreements = append(agreements, must(a.Agreements(ctx, f))[0])
	}
	if !reflect.DeepEqual(threads, testutil.Collect(t, a.Threads(ctx, flyway.ThreadFilter{}))) ||
		!bytes.Equal(must(json.Marshal(agreements)), must(json.Marshal(must(a.Status(ctx)).Agreements))) {
		t.Errorf("the pages are %+v and %+v", threads, agreements)
	}
	if got := testutil.Collect(t, a.Threads(ctx, flyway.ThreadFilter{State: inbox.ThreadOpen})); len(got) != 4 {
		t.Errorf("got %+v", got)
	}
}

func TestAHundredPartiesAgreeAndOneMoreIsRefused(t *testing.T) {
	all := strangers(t, 101).parties
	hub, last, others := all[0], all[99], all[1:100]
	for _, p := range others {
		acquaint(t, hub.member, p.member)
		if p.DID() != last.DID() {
			must(last.Recognize(ctx, must(p.Identity(ctx)), nil))
		}
	}
	must(hub.ProposeToAll(ctx, to(others...), charter("x", "Everyone.", all[:100]...), nil))
	for _, p := range others {
		p.answers(flyway.Accept)
	}
	if ours, theirs := must(hub.Conclude(ctx, "x", nil, nil)), must(last.Conclude(ctx, "x", nil, nil)); ours.SHA256 != theirs.SHA256 || len(ours.Sent) != 99 {
		t.Errorf("got %+v and %+v", ours.Materialized, theirs.Materialized)
	}
	wantState(inbox.AgreementAgreed, "x", hub, last)

	var ids []flyway.DID
	for _, p := range all {
		ids = append(ids, p.DID())
	}
	if _, err := agreement.New(testutil.Draft("y", ids...)); err == nil || !strings.Contains(err.Error(), "lists 101, and the limit is 100") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkAgreements(b *testing.B) {
	holding := func(n int) *flyway.Murmuration {
		us, them, _, _ := four(b)
		for i := range n {
			proposal := delivered(us.Propose(ctx, them.DID(), charter(fmt.Sprint("id", i), "Many.", us, them), nil))
			accept := delivered(them.Respond(ctx, must(them.Inbox().Get(ctx, us.DID(), them.DID(), proposal.ID())), flyway.Response{Decision: flyway.Accept}, nil))
			must(us.Materialize(ctx, must(us.Inbox().Get(ctx, them.DID(), us.DID(), accept.ID()))))
			if i%5 == 0 {
				must(them.Exit(ctx, us.DID(), flyway.Exit{TargetType: "agreement", Target: fmt.Sprint("id", i)}, nil))
			}
		}
		us.CacheBytes = -1
		return must(flyway.Open(ctx, us.Options))
	}
	few, many := holding(100), holding(500)
	b.Run("status", func(b *testing.B) {
		sideBySide(b, []string{"100", "500"}, func() { must(few.Status(ctx)) }, func() { must(many.Status(ctx)) })
	})
	b.Run("agenda", func(b *testing.B) {
		sideBySide(b, []string{"100", "500"}, func() { must(few.Agenda(ctx, nil)) }, func() { must(many.Agenda(ctx, nil)) })
	})
}
