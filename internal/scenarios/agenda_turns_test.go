package scenarios_test

import (
	"slices"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

func TestOnePeerCannotCrowdTheAgenda(t *testing.T) {
	t.Parallel()
	us, loud, quiet, third := four(t)
	for range 30 {
		delivered(loud.Tension(ctx, us.DID(), overrun, nil))
	}
	us.net.clock.Advance(time.Minute)
	honest := delivered(quiet.Tension(ctx, us.DID(), overrun, nil))
	place := func() int {
		return slices.IndexFunc(must(us.Agenda(ctx, nil)), func(item inbox.AgendaItem) bool { return item.ID == honest.ID() })
	}
	if place() != 1 {
		t.Errorf("among tensions, the honest one has the place %d", place())
	}
	// A deadline makes a peer's items more urgent than any other's.
	for range 30 {
		deadline := us.net.clock.Now().Add(time.Hour).Format(time.RFC3339)
		delivered(loud.Propose(ctx, us.DID(), flyway.Proposal{Type: "directive", Title: "Now", Body: "Now.", Deadline: deadline}, nil))
	}
	us.net.clock.Advance(2 * time.Hour)
	if place() != limits.AgendaRound {
		t.Errorf("among overdue proposals, the honest tension has the place %d", place())
	}

	only := func(p party) []inbox.AgendaItem { return must(us.Agenda(ctx, &flyway.AgendaOptions{Peer: p.DID()})) }
	if items := only(quiet); len(items) != 1 || items[0].ID != honest.ID() || len(only(loud)) != 60 || len(only(third)) != 0 {
		t.Errorf("the quiet peer has %+v, the loud one %d items, and the third %+v", items, len(only(loud)), only(third))
	}
}

func TestAnAgreementsItemConcernsEveryParticipant(t *testing.T) {
	t.Parallel()
	a, b, c, d := four(t)
	must(a.ProposeToAll(ctx, to(b, c), charter("hall", "Keep the hall.", a, b, c), nil))
	b.answers(flyway.Accept)
	c.answers(flyway.Accept)
	for peer, want := range map[flyway.DID]int{b.DID(): 1, c.DID(): 1, d.DID(): 0} {
		if items := must(a.Agenda(ctx, &flyway.AgendaOptions{Peer: peer})); len(items) != want {
			t.Errorf("%s has %+v", peer, items)
		}
	}
}

func TestAnUnendorsedKeyStaysOnTheAgendaUntilSomeoneDealsWithIt(t *testing.T) {
	t.Parallel()
	for name, deal := range map[string]func(net *flywaytest.Network, a, b *flywaytest.Member, item inbox.AgendaItem){
		"confirming": func(_ *flywaytest.Network, a, b *flywaytest.Member, _ inbox.AgendaItem) {
			must(a.Recognize(ctx, must(a.Resolve(ctx, b.DID())), &flyway.RecognizeOptions{Force: true}))
		},
		"unrecognizing": func(_ *flywaytest.Network, a, b *flywaytest.Member, _ inbox.AgendaItem) {
			must(a.Unrecognize(ctx, b.DID(), ""))
		},
		"dismissing": func(_ *flywaytest.Network, a, _ *flywaytest.Member, item inbox.AgendaItem) {
			testutil.Check(t, a.Dismiss(ctx, item.Key))
		},
		"the host putting the old key back": func(net *flywaytest.Network, _, b *flywaytest.Member, _ inbox.AgendaItem) {
			net.Handle(b.Host, b.Handler(nil))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			net := flywaytest.New(t)
			a, b := net.Add("a"), net.Add("b")
			net.Acquaint(a, b)
			opts := net.Options()
			opts.Store, opts.Signer = store.NewMemory(), testutil.Signer("another")
			profile := flyway.Profile{DID: b.DID(), Name: "b", InboxURL: "https://b.test/flyway/inbox"}
			net.Handle(b.Host, must(flyway.Init(ctx, opts, profile)).Handler(nil))
			later := func() []inbox.AgendaItem {
				net.Advance(90 * 24 * time.Hour)
				must(a.Sync(ctx))
				return itemsOfKind(must(flyway.Open(ctx, a.Options)), inbox.AgendaUnendorsed)
			}
			later()
			items := later()
			if len(items) != 1 || items[0].Action != "flyway recognize did:web:b.test --force --fingerprint <THEIRS>" {
				t.Fatalf("the agenda has %+v", items)
			}
			deal(net, a, b, items[0])
			if items := later(); len(items) != 0 {
				t.Fatalf("the agenda still has %+v", items)
			}
		})
	}
}
