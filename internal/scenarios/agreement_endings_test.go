package scenarios_test

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// These tests are about where ending something meets amending, rounds and repeats.

func leaving(id string) flyway.Exit {
	return flyway.Exit{TargetType: envelope.TargetAgreement, Target: id}
}

// onlyItem returns the one item on the party's agenda.
func (p party) onlyItem() inbox.AgendaItem {
	p.t.Helper()
	items := must(p.Agenda(ctx, nil))
	if len(items) != 1 {
		p.t.Fatalf("the agenda of %s is %+v, want one item", p.DID(), items)
	}
	return items[0]
}

func TestAnAmendmentThatIsWithdrawnAsItIsAcceptedEndsBoth(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("v1", "First.", a, b), b)
	proposal := must(a.ProposeToAll(ctx, to(b), a.amending("v1", charter("v2", "Second.", a, b)), nil))
	a.net.down[b.DID()] = true
	withdrawal := must(a.Withdraw(ctx, proposal.Signal.ID(), "", nil, nil))
	wantState(inbox.AgreementAgreed, "v1", a, b)
	accept := b.answers(flyway.Accept)
	a.net.down[b.DID()] = false
	must(a.Resend(ctx, withdrawal.Signal, nil))

	wantState(inbox.AgreementSuperseded, "v1", a, b)
	wantState(inbox.AgreementClosed, "v2", a, b)
	b.refuses(inbox.ErrNotAllowed, "cannot be concluded", func() error { _, err := b.Materialize(ctx, accept.Signal); return err })
	a.refuses(inbox.ErrNotAllowed, "neither is in force", a.proposing(a.amending("v1", charter("v3", "Third.", a, b)), b))
	for _, p := range []party{a, b} {
		item := p.onlyItem()
		if !strings.Contains(item.Title, "It had replaced v1, so that ends both") {
			t.Errorf("%s has %+v", p.DID(), item)
		}
		if testutil.Check(t, p.Dismiss(ctx, item.Key)); len(must(p.Agenda(ctx, nil))) > 0 {
			t.Errorf("%s still has %+v", p.DID(), must(p.Agenda(ctx, nil)))
		}
	}
}

func TestAnAmendmentInForceCanBeLeftButNotWithdrawn(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("v1", "First.", a, b), b)
	proposal := must(a.ProposeToAll(ctx, to(b), a.amending("v1", charter("v2", "Second.", a, b)), nil))
	b.answers(flyway.Accept)
	a.refuses(inbox.ErrNotAllowed, "has replaced v1", func() error { _, err := a.Withdraw(ctx, proposal.Signal.ID(), "", nil, nil); return err })
	must(a.Leave(ctx, nil, leaving("v2"), nil))
	wantState(inbox.AgreementSuperseded, "v1", a, b)
}

func TestWithdrawingWhatAllHaveSignedIsNews(t *testing.T) {
	a, b, _, _ := four(t)
	proposal := must(a.ProposeToAll(ctx, to(b), charter("x", "First.", a, b), nil))
	b.answers(flyway.Accept)
	must(b.Conclude(ctx, "x", nil, nil))
	if sent := must(a.Withdraw(ctx, proposal.Signal.ID(), "", nil, nil)); !slices.Equal(sent.Covers, []string{"x"}) {
		t.Errorf("it covers %v", sent.Covers)
	}
	if item := b.onlyItem(); item.Kind != inbox.AgendaExit || !strings.Contains(item.Title, "of x, which is closed") {
		t.Errorf("got %+v", item)
	}
}

func TestLeavingAnAgreementStopsItsAmendment(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("v1", "First.", a, b, c), b, c)
	must(a.ProposeToAll(ctx, to(b, c), a.amending("v1", charter("v2", "Second.", a, b, c)), nil))
	b.answers(flyway.Accept)
	c.answers(flyway.Accept)
	for range 2 {
		if sent := must(b.Leave(ctx, nil, leaving("v1"), nil)); !slices.Equal(sent.Covers, []string{"v1", "v2"}) || b.sentCount() != 6 {
			t.Fatalf("it covers %v, and the outbox has %d", sent.Covers, b.sentCount())
		}
	}
	a.refuses(inbox.ErrNotAllowed, "cannot be concluded", a.concluding("v2"))
	wantState(inbox.AgreementClosed, "v1", a, b, c)
	wantState(inbox.AgreementClosed, "v2", a, b, c)
}

func TestARepeatedExitUnderAKeyClosesNothingMore(t *testing.T) {
	a, b, c, _ := four(t)
	inProject := func(id string) flyway.Proposal {
		p, d := charter(id, "Share.", a, c), testutil.Draft(id, a.DID(), c.DID())
		d.ProjectID = "p"
		p.Agreement = must(agreement.New(d))
		return p
	}
	exit, once := flyway.Exit{TargetType: envelope.TargetProject, Target: "p"}, &flyway.SendOptions{IdempotencyKey: "k"}
	a.agrees(inProject("first"), c)
	must(a.Leave(ctx, to(b, c), exit, once))
	a.agrees(inProject("second"), c)
	if again := must(a.Leave(ctx, to(b, c), exit, once)); !slices.Equal(again.Covers, []string{"first"}) {
		t.Errorf("it covers %v", again.Covers)
	}
	wantState(inbox.AgreementAgreed, "second", a, c)
}

func TestARoundUnderAKeyIsSignedOnce(t *testing.T) {
	a, b, c, d := four(t)
	p := flyway.Proposal{Type: "directive", Title: "Freeze", Body: "Until Monday."}
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			if _, err := a.ProposeToAll(ctx, to(b, c, d), p, &flyway.SendOptions{IdempotencyKey: "round"}); err != nil {
				t.Error(err)
			}
		})
	}
	if racers.Wait(); a.sentCount() != 3 {
		t.Errorf("the outbox has %d", a.sentCount())
	}
	alone := &flyway.SendOptions{IdempotencyKey: "alone"}
	must(a.ProposeToAll(ctx, to(b), p, alone))
	a.refuses(inbox.ErrIdempotencyKey, "another key", func() error { _, err := a.ProposeToAll(ctx, to(b, c), p, alone); return err })
}

func TestARoundThatIsAcceptedLateHasBeenWithdrawn(t *testing.T) {
	a, b, c, _ := four(t)
	must(a.ProposeToAll(ctx, to(b, c), charter("x", "First.", a, b, c), nil))
	b.answers(flyway.Accept)
	first := c.next(t)
	c.answers(flyway.Object)
	c.net.down[c.DID()] = true
	must(a.ProposeToAll(ctx, to(b, c), charter("x", "Second.", a, b, c), nil))
	b.answers(flyway.Accept)
	must(c.Respond(ctx, first, flyway.Response{Decision: flyway.Accept}, &flyway.SendOptions{Force: true}))
	if synced := must(a.Sync(ctx)); len(synced.Concluded) > 0 {
		t.Fatalf("it concluded %v", synced.Concluded)
	}

	c.net.down[c.DID()] = false
	testutil.Collect(t, a.ResendAll(ctx, c.DID(), nil))
	c.answers(flyway.Accept)
	for _, p := range []party{a, b, c} {
		if must(p.Conclude(ctx, "x", nil, nil)); must(p.Agreement(ctx, "x")).Terms.Purpose() != "Second." {
			t.Errorf("%s holds the first terms", p.DID())
		}
	}
}

func TestAPartialFileOfAFailedRoundGivesWayAndIsKept(t *testing.T) {
	a, b, c, _ := four(t)
	must(a.ProposeToAll(ctx, to(b, c), charter("x", "First.", a, b, c), nil))
	accept := b.answers(flyway.Accept).Signal
	must(a.Materialize(ctx, must(a.Inbox().Recall(ctx, b.DID(), a.DID(), accept.ID()))))
	partial := a.file("x")
	c.answers(flyway.Object)
	a.agrees(charter("x", "Second.", a, b, c), b, c)
	kept := testutil.Collect(t, a.Store.List(ctx, "flyway/archive/replaced", 1<<20))
	if len(kept) != 1 || !bytes.Equal(kept[0].Data, partial) {
		t.Errorf("the archive has %d files", len(kept))
	}
}

func TestARoundGoesToItsNextStageAsOne(t *testing.T) {
	a, b, c, _ := four(t)
	p := flyway.Proposal{Type: "directive", Stage: envelope.StageDriver, Title: "Freeze", Body: "Until Monday."}
	p.PreviousStageID = must(a.ProposeToAll(ctx, to(b, c), p, nil)).Signal.ID()
	b.answers(flyway.Accept)
	c.answers(flyway.Accept)
	if want := "flyway propose " + b.DID().String() + " " + c.DID().String() + " --previous-stage-id " + p.PreviousStageID; !strings.HasPrefix(a.onlyItem().Action, want) {
		t.Fatalf("got %q", a.onlyItem().Action)
	}
	p.Stage = envelope.StageFinal
	if must(a.ProposeToAll(ctx, to(b, c), p, nil)); len(must(a.Agenda(ctx, nil))) > 0 {
		t.Errorf("the agenda has %+v", must(a.Agenda(ctx, nil)))
	}
}

func TestAnExitFromOlderSoftwareIsPassedOn(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("x", "First.", a, b, c), b, c)
	exit := must(envelope.Seal(ctx, c.Signer, c.DID().String()+"#key-1", envelope.Draft{
		ID: "old-exit", From: c.DID(), To: a.DID(), SentAt: c.net.clock.Now().Add(time.Second), Body: flyway.Exit{TargetType: envelope.TargetPeer, Target: a.DID().String()},
	}))
	_, _, err := a.Inbox().Receive(ctx, exit.InboxFile())
	testutil.Check(t, err)
	wantState(inbox.AgreementAgreed, "x", b)
	passOn := func(item inbox.AgendaItem) bool {
		return item.Action == "flyway exit --target-type agreement --target x"
	}
	if !slices.ContainsFunc(must(a.Agenda(ctx, nil)), passOn) {
		t.Fatalf("the agenda has %+v", must(a.Agenda(ctx, nil)))
	}
	must(a.Leave(ctx, nil, leaving("x"), nil))
	if wantState(inbox.AgreementClosed, "x", a, b, c); slices.ContainsFunc(must(a.Agenda(ctx, nil)), passOn) {
		t.Error("it is still on the agenda")
	}
}
