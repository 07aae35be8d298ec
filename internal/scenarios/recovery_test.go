package scenarios_test

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

func yes([]*flyway.Signal) bool { return true }

func (p party) fetches(from party, ours func([]*flyway.Signal) bool) *inbox.Reconciliation {
	return must(p.ReconcileWith(ctx, from.DID(), &flyway.ReconcileOptions{Copy: from.Store, Fetch: true, Ours: ours}))
}

// restoredTo puts a backup in the party's place on the network.
func (p party) restoredTo(backup party) party {
	p.net.parties[slices.IndexFunc(p.net.parties, func(q party) bool { return q.DID() == p.DID() })] = backup
	return backup
}

func itemsOfKind(m *flyway.Murmuration, kind inbox.AgendaKind) []inbox.AgendaItem {
	return slices.DeleteFunc(must(m.Agenda(ctx, nil)), func(item inbox.AgendaItem) bool { return item.Kind != kind })
}

func TestFetchingTakesOnlyWhatThePeerSent(t *testing.T) {
	t.Parallel()
	a, b, _, _ := four(t)
	backup := a.clone()
	sent := delivered(b.Tension(ctx, a.DID(), overrun, nil))
	handOver := &flyway.SendOptions{Via: transport.None()}
	kept := must(b.Tension(ctx, a.DID(), overrun, handOver)).Signal
	handed := must(b.Tension(ctx, a.DID(), overrun, handOver)).Signal
	_, _, err := a.Inbox().Receive(ctx, handed.Envelope().InboxFile())
	testutil.Check(t, err)
	answer := delivered(a.Respond(ctx, must(a.Inbox().Get(ctx, b.DID(), a.DID(), handed.ID())), acknowledge, nil))
	a.net.down[a.DID()] = true
	failed := must(b.Tension(ctx, a.DID(), overrun, nil)).Signal

	theirs := testutil.Snapshot(t, b.Store)
	r := backup.fetches(b, nil)
	var taken, unsent, ours []string
	for _, d := range r.Taken {
		taken = append(taken, d.ID)
	}
	for _, d := range r.Differences {
		if d.Unsent {
			unsent = append(unsent, d.ID)
		} else if d.Signal != nil {
			ours = append(ours, d.ID)
		}
	}
	sorted := func(ids ...string) []string { return slices.Sorted(slices.Values(ids)) }
	if !slices.Equal(taken, sorted(sent.ID(), handed.ID())) || !slices.Equal(unsent, sorted(kept.ID(), failed.ID())) ||
		!slices.Equal(ours, []string{answer.ID()}) || backup.sentCount() != 0 {
		t.Fatalf("took %v, left %v unsent, and listed %v as ours", taken, unsent, ours)
	}
	if !maps.Equal(theirs, testutil.Snapshot(t, b.Store)) {
		t.Fatal("fetching changed the peer's copy")
	}

	shown := 0
	backup.fetches(b, func(signals []*flyway.Signal) bool { shown += len(signals); return false })
	if shown != 1 || backup.sentCount() != 0 {
		t.Fatalf("after a no to %d signals, the outbox has %d", shown, backup.sentCount())
	}
	backup.fetches(b, yes)
	wantOutbox(t, backup.member, map[transport.State]int{transport.Accepted: 1})
}

func TestFetchingTakesNothingThatFailsTheGate(t *testing.T) {
	t.Parallel()
	a, b, c, _ := four(t)
	backup := a.clone()
	theirs := delivered(b.Tension(ctx, a.DID(), overrun, nil))
	ours := delivered(a.Tension(ctx, b.DID(), overrun, nil))
	toAnother := delivered(a.Tension(ctx, c.DID(), overrun, nil))
	edit := func(s *flyway.Signal) []byte {
		return bytes.Replace(s.Envelope().InboxFile(), []byte("effect: "), []byte("effect: Not "), 1)
	}
	testutil.Check(t, store.Put(ctx, b.Store, theirs.Path(), edit(theirs)))
	testutil.Check(t, store.Put(ctx, b.Store, inbox.Path(a.DID(), ours.ID()), edit(ours)))
	testutil.Check(t, store.Put(ctx, b.Store, inbox.Path(a.DID(), toAnother.ID()), toAnother.Envelope().InboxFile()))
	if r := backup.fetches(b, yes); len(r.Taken) != 0 || len(r.Differences) != 3 {
		t.Fatalf("got %+v", r)
	}
	_, err := backup.ReconcileWith(ctx, c.DID(), &flyway.ReconcileOptions{Copy: b.Store, Fetch: true})
	wantError(t, err, inbox.ErrNotAllowed)
}

func TestMendResolvesTermsThatWereAcceptedAgain(t *testing.T) {
	t.Parallel()
	a, b, _, _ := four(t)
	must(b.Propose(ctx, a.DID(), charter("hall", "Keep the hall.", a, b), nil))
	backup := a.clone()
	a.answers(flyway.Accept)
	must(b.Conclude(ctx, "hall", nil, nil))
	must(b.Leave(ctx, nil, flyway.Exit{TargetType: envelope.TargetAgreement, Target: "hall"}, nil))

	a = a.restoredTo(backup)
	a.net.clock.Advance(time.Hour)
	a.answers(flyway.Accept)
	must(a.Conclude(ctx, "hall", nil, nil))
	wantState(inbox.AgreementAgreed, "hall", a)
	if r := a.fetches(b, yes); len(r.Differences) != 1 || r.Differences[0].Kind != inbox.Conflict {
		t.Fatalf("got %+v", r.Differences)
	}
	wantState(inbox.AgreementClosed, "hall", a, b)
	wantSameFileAfterMending(t, "hall", a, b)
}

func TestMendResolvesTermsThatWereConcludedAgain(t *testing.T) {
	t.Parallel()
	a, b, c, _ := four(t)
	must(a.ProposeToAll(ctx, to(b, c), charter("hall", "Keep the hall.", a, b, c), nil))
	backups := []party{a.clone(), b.clone(), c.clone()}
	b.answers(flyway.Accept)
	c.answers(flyway.Accept)
	for _, p := range []party{a, b, c} {
		must(p.Conclude(ctx, "hall", nil, nil))
	}

	// The peers' old copies stand for software that answers the same proposal twice.
	a = a.restoredTo(backups[0])
	a.net.clock.Advance(time.Hour)
	b.restoredTo(backups[1]).answers(flyway.Accept)
	c.restoredTo(backups[2]).answers(flyway.Accept)
	must(a.Conclude(ctx, "hall", nil, nil))
	a.fetches(b, yes)
	a.fetches(c, yes)
	wantSameFileAfterMending(t, "hall", a, b)
}

func wantSameFileAfterMending(t *testing.T, id string, restored, peer party) {
	t.Helper()
	if bytes.Equal(restored.file(id), peer.file(id)) {
		t.Fatal("the files do not conflict")
	}
	for _, step := range []struct {
		who     party
		repairs int
	}{{restored, 1}, {restored, 0}, {peer, 0}} {
		if r := must(step.who.Mend(ctx, nil)); len(r.Repairs) != step.repairs || r.Left() != 0 {
			t.Fatalf("%s mended %+v", step.who.DID(), r.Repairs)
		}
	}
	if !bytes.Equal(restored.file(id), peer.file(id)) {
		t.Fatalf("the files still differ:\n%s\n%s", restored.file(id), peer.file(id))
	}
}

func TestWhatBuildsOnALostSignalPutsReconcileOnTheAgenda(t *testing.T) {
	t.Parallel()
	for name, build := range map[string]func(a, b, c party) (lose func()){
		"an answer": func(a, b, _ party) func() {
			delivered(a.Tension(ctx, b.DID(), overrun, nil))
			return func() { b.answers(flyway.Acknowledge) }
		},
		"a conclusion": func(a, b, c party) func() {
			must(b.ProposeToAll(ctx, to(a, c), charter("hall", "Keep the hall.", a, b, c), nil))
			a.answers(flyway.Accept)
			c.answers(flyway.Accept)
			return func() { must(b.Conclude(ctx, "hall", nil, nil)) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, b, c, _ := four(t)
			backup := a.clone()
			next := build(a, b, c)
			a = a.restoredTo(backup)
			if items := must(a.Agenda(ctx, nil)); len(items) != 0 {
				t.Fatalf("before any sign of the loss, the agenda has %+v", items)
			}
			next()
			first := must(a.Agenda(ctx, nil))[0]
			if first.Kind != inbox.AgendaReconcile || first.Action != "flyway reconcile "+b.DID().String()+" --fetch" {
				t.Fatalf("the agenda starts with %+v", first)
			}
			a.fetches(b, yes)
			if items := slices.Concat(itemsOfKind(a.Murmuration, inbox.AgendaReconcile),
				itemsOfKind(a.Murmuration, inbox.AgendaFlagged)); len(items) != 0 {
				t.Fatalf("the agenda still has %+v", items)
			}
		})
	}
}

// restoreOnNetwork opens a backup of a member, and serves it at the member's host.
func restoreOnNetwork(net *flywaytest.Network, m *flywaytest.Member, backup store.Store) {
	m.Options.Store = backup
	m.Murmuration = must(flyway.Open(ctx, m.Options))
	net.Handle(m.Host, m.Handler(nil))
}

func backUp(s store.Store) store.Store {
	backup := store.NewMemory()
	must(store.Copy(ctx, backup, s))
	return backup
}

func TestARestoredServiceAsksItsPeer(t *testing.T) {
	t.Parallel()
	net := flywaytest.New(t)
	a, b := net.Add("a"), net.Add("b")
	net.Acquaint(a, b)
	backup := backUp(a.Options.Store)
	delivered(a.Tension(ctx, b.DID(), overrun, nil))
	theirs := limits.AnswerSignals + 1
	for range theirs {
		delivered(b.Tension(ctx, a.DID(), overrun, nil))
	}
	must(b.Tension(ctx, a.DID(), overrun, &flyway.SendOptions{Via: transport.None()}))

	restoreOnNetwork(net, a, backup)
	if sent := must(b.Respond(ctx, b.Received()[0], acknowledge, nil)); !errors.Is(sent.Err, inbox.ErrUnknownSubject) {
		t.Fatalf("the answer to a lost signal gets %v", sent.Err)
	}
	if len(itemsOfKind(a.Murmuration, inbox.AgendaReconcile)) != 1 {
		t.Fatalf("the refusal left the agenda at %+v", must(a.Agenda(ctx, nil)))
	}
	asks := func() (runs int) {
		for runs = 1; must(a.ReconcileWith(ctx, b.DID(), &flyway.ReconcileOptions{Fetch: true, Ours: yes})).Pending; runs++ {
			if must(b.Sync(ctx)); runs > 5 {
				t.Fatal("the peer always has more")
			}
		}
		return runs
	}
	if runs := asks(); runs != 3 {
		t.Errorf("it took %d runs", runs)
	}
	if got := len(testutil.Collect(t, a.Waiting(ctx))); got != theirs {
		t.Errorf("%d of %d tensions wait", got, theirs)
	}
	r := must(a.Reconcile(ctx, b.Options.Store))
	if len(r.Differences) != 1 || !r.Differences[0].Unsent || len(itemsOfKind(a.Murmuration, inbox.AgendaReconcile)) != 0 {
		t.Errorf("what is left is %+v", r.Differences)
	}
	if runs := asks(); runs != 2 {
		t.Errorf("a later reconciling took %d runs, though it needs an answer of its own", runs)
	}
}

func TestRequestsAreAnsweredAtABoundedRateAndOnlyAtTheAskersInbox(t *testing.T) {
	t.Parallel()
	net := flywaytest.New(t)
	a, b := net.Add("a"), net.Add("b")
	net.Acquaint(a, b)
	empty := backUp(a.Options.Store)
	secret := flyway.Tension{Conditions: "For a alone.", Effect: "None."}
	delivered(b.Tension(ctx, a.DID(), secret, nil))

	// Each request comes from a fresh copy with a's key, as a thief's would.
	ask := func() {
		opts := a.Options
		opts.Store = backUp(empty)
		thief := must(flyway.Open(ctx, opts))
		must(thief.ReconcileWith(ctx, b.DID(), &flyway.ReconcileOptions{Fetch: true}))
		must(b.Sync(ctx))
		if r := must(thief.ReconcileWith(ctx, b.DID(), &flyway.ReconcileOptions{Fetch: true})); !r.Pending {
			t.Fatalf("the asker got %+v", r)
		}
		for name, data := range testutil.Snapshot(t, opts.Store) {
			if strings.Contains(data, secret.Conditions) {
				t.Fatalf("whoever asked has %s", name)
			}
		}
	}
	for range limits.AnswerBurst + 5 {
		ask()
	}
	deliveries := func() int { return len(a.Received()) - 1 }
	if deliveries() != limits.AnswerBurst {
		t.Fatalf("%d requests were answered at once", deliveries())
	}
	net.Advance(limits.AnswerEvery)
	must(b.Sync(ctx))
	must(b.Sync(ctx))
	if deliveries() != limits.AnswerBurst+1 {
		t.Fatalf("after the pause, %d requests are answered", deliveries())
	}
	net.Advance(limits.RequestLife)
	must(b.Sync(ctx))
	if deliveries() != limits.AnswerBurst+1 {
		t.Fatalf("an old request was answered")
	}
}
