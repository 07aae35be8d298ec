package scenarios_test

import (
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
	"github.com/murmurations-ai/flyway-go/internal/wire"
)

// These tests show what the participants of a round see of it.

func (p party) objections(id string) []inbox.Objection { return must(p.Thread(ctx, id)).Objections }

func TestAnObjectionReachesEveryParticipantOnce(t *testing.T) {
	f := strangers(t, 12)
	var members []member
	for _, p := range f.parties {
		members = append(members, p.member)
	}
	acquaint(t, members...)
	proposer, objector, others := f.parties[0], f.parties[1], f.parties[2:]
	must(proposer.ProposeToAll(ctx, to(f.parties[1:]...), charter("x", "Twelve.", f.parties...), nil))
	others[0].answers(flyway.Accept)
	proposal := objector.next(t)
	sent := objector.answers(flyway.Object)
	if notices := syncAll(f.parties...); len(notices) != len(others) {
		t.Fatalf("there were %d notices", len(notices))
	}
	want := []inbox.Objection{{From: objector.DID(), SignalID: sent.Signal.ID(), Reason: "We talked it over."}}
	for _, p := range f.parties {
		if got := p.objections("x"); !reflect.DeepEqual(got, want) {
			t.Errorf("%s sees %+v", p.DID(), got)
		}
	}

	others[1].wantItem("x (1 objection)")
	others[0].refuses(inbox.ErrIncomplete, "has objected", others[0].concluding("x"))

	// It blocks nothing, and goes once the objector has signed after all.
	must(objector.Respond(ctx, proposal, flyway.Response{Decision: flyway.Accept}, &flyway.SendOptions{Force: true}))
	for _, p := range others[1:] {
		p.answers(flyway.Accept)
	}
	syncAll(f.parties...)
	if wantState(inbox.AgreementAgreed, "x", f.parties...); others[0].objections("x") != nil {
		t.Error("the objection still shows")
	}
}

func TestOnlyAnObjectorSharesItsObjection(t *testing.T) {
	a, b, c, d := four(t)
	must(a.ProposeToAll(ctx, to(b, c), charter("x", "Three.", a, b, c), nil))
	digest := a.terms("x").Digest()
	enclosing := func(id string, objection []byte) envelope.Draft {
		return envelope.Draft{ID: id, SentAt: a.net.clock.Now(), Body: envelope.Notice{TermsDigest: digest, Signals: []string{string(objection)}}}
	}
	objection := envelope.Draft{
		ID: "objection", SentAt: a.net.clock.Now(), Body: flyway.Response{Decision: flyway.Object, Reason: "For the proposer."},
		Refs: envelope.Refs{ProposalID: c.next(t).ID(), InReplyTo: c.next(t).ID()},
	}
	// Older software told nobody that an objection would be shared.
	sealedBy(c, a, objection)
	if notices := syncAll(a, b, c); len(notices) > 0 {
		t.Errorf("there were %d notices", len(notices))
	}
	shared := must(c.Respond(ctx, must(c.Inbox().Get(ctx, a.DID(), c.DID(), objection.Refs.ProposalID)),
		flyway.Response{Decision: flyway.Object, Reason: "For all."}, &flyway.SendOptions{Force: true}))
	sealedBy(a, b, enclosing("by-another", shared.Signal.Envelope().InboxFile()))
	sealedBy(d, a, wire.Objecting(objection, digest))
	sealedBy(d, b, enclosing("by-an-outsider", must(d.Store.Get(ctx, "flyway/outbox/"+a.DID().Path()+"/objection.yaml", 1<<20))))
	if got := b.objections("x"); got != nil {
		t.Errorf("B sees %+v", got)
	}
}

func TestAnObjectionThatIsTooLongToShareSaysSo(t *testing.T) {
	a, b, c, _ := four(t)
	must(a.ProposeToAll(ctx, to(b, c), charter("x", "Three.", a, b, c), nil))
	sent := must(c.Respond(ctx, c.next(t), flyway.Response{Decision: flyway.Object, Reason: strings.Repeat("No. ", 5000)}, nil))
	if len(sent.Warnings) != 1 || !strings.Contains(sent.Warnings[0], "only the proposer") || len(syncAll(a, b, c)) > 0 {
		t.Errorf("got %q", sent.Warnings)
	}
}

func TestASignerChasesARoundThatIsNotConcludedInTime(t *testing.T) {
	a, b, c, _ := four(t)
	p := charter("x", "Three.", a, b, c)
	p.Deadline = a.net.clock.Now().AddDate(0, 0, 3).Format(time.DateOnly)
	must(a.ProposeToAll(ctx, to(b, c), p, nil))
	b.answers(flyway.Accept)
	c.answers(flyway.Accept)
	if b.titles() != nil {
		t.Fatalf("before the deadline, B has %q", b.titles())
	}
	a.net.clock.Advance(5 * 24 * time.Hour)
	item := b.onlyItem()
	if item.Kind != inbox.AgendaChase || item.Peer != a.DID() || !item.Overdue {
		t.Fatalf("got %+v", item)
	}
	t.Run("until the conclusion comes", func(t *testing.T) {
		a, c := a.clone(), c.clone()
		c.gets(must(a.Conclude(ctx, "x", nil, byHand())).Sent[1])
		if item := c.onlyItem(); item.Kind != inbox.AgendaConclude {
			t.Errorf("got %+v", item)
		}
	})
	b.leavesAsTold(item.Action)
	if wantState(inbox.AgreementClosed, "x", a, b, c); b.titles() != nil {
		t.Errorf("B still has %q", b.titles())
	}
}

func TestADeadlineInThePastIsWarnedOf(t *testing.T) {
	a, b, _, _ := four(t)
	for days, want := range map[int]int{-2: 1, 0: 0} {
		deadline := a.net.clock.Now().AddDate(0, 0, days).Format(time.DateOnly)
		p := flyway.Proposal{Type: "directive", Title: "Rent", Body: "Pay it.", Stage: "draft", Deadline: deadline}
		if got := must(a.Propose(ctx, b.DID(), p, nil)).Warnings; len(got) != want {
			t.Errorf("for %s, got %q", deadline, got)
		}
	}
}

// withLongNotice returns the proposal with a notice period of 900 days.
func withLongNotice(p flyway.Proposal) flyway.Proposal {
	p.Agreement = must(agreement.Parse([]byte(strings.Replace(p.Agreement.String(), "30 days", "900 days", 1))))
	return p
}

func paths(changes []agreement.Change) (all []string) {
	for _, c := range changes {
		all = append(all, c.Path)
	}
	slices.Sort(all)
	return all
}

func TestAnAmendmentShowsWhatItChanges(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("x", "Two.", a, b), b)
	if thread := must(b.Thread(ctx, "x")); thread.Compared != nil || thread.Changes != nil {
		t.Errorf("first terms have %+v", thread.Changes)
	}
	first := must(a.ProposeToAll(ctx, to(b, c), a.amending("x", withLongNotice(charter("y", "Two.", a, b, c))), nil))
	changes := must(b.Thread(ctx, "y")).Changes
	i := slices.IndexFunc(changes, func(c agreement.Change) bool { return c.Path == "/exit/notice" })
	if len(changes) != 2 || i < 0 || changes[i].Before != "30 days" || changes[i].After != "900 days" {
		t.Fatalf("got %+v", changes)
	}
	if item := b.wantItem("y (2 changes to x)"); item.Action != "flyway respond "+first.Signal.ID()+" <DECISION>" {
		t.Errorf("got %+v", item)
	}
	if thread := must(c.Thread(ctx, "y")); thread.Compared != nil {
		t.Errorf("the party that is added has nothing to compare with, and got %+v", thread.Compared)
	}

	// A revised round is compared both with the agreement and with the round before.
	b.answers(flyway.Object)
	must(a.ProposeToAll(ctx, to(b, c), a.amending("x", charter("y", "Three.", a, b, c)), nil))
	thread := must(b.Thread(ctx, "y"))
	if !slices.Equal(paths(thread.Changes), []string{"/participants/2", "/purpose"}) ||
		!slices.Equal(paths(thread.Revisions), []string{"/exit/notice", "/purpose"}) || thread.Compared.Revises != first.Signal.ID() {
		t.Errorf("got %+v and %+v", thread.Changes, thread.Revisions)
	}
	c.wantItem("y (2 changes since the earlier round)")
}

func TestAChangeCannotHideInARoundThatWasReplacedAtOnce(t *testing.T) {
	a, b, _, _ := four(t)
	must(a.Propose(ctx, b.DID(), charter("x", "First.", a, b), nil))
	b.answers(flyway.Object)
	hidden := must(a.Propose(ctx, b.DID(), withLongNotice(charter("x", "First.", a, b)), nil))
	must(a.Withdraw(ctx, hidden.Signal.ID(), "", nil, nil))
	must(a.Propose(ctx, b.DID(), withLongNotice(charter("x", "Second.", a, b)), nil))
	if got := paths(must(b.Thread(ctx, "x")).Changes); !slices.Equal(got, []string{"/exit/notice", "/purpose"}) {
		t.Errorf("got %v", got)
	}
	if got := paths(must(b.Thread(ctx, hidden.Signal.ID())).Changes); !slices.Equal(got, []string{"/exit/notice"}) {
		t.Errorf("asked for the round between, got %v", got)
	}
}

func TestFinalTermsAreComparedWithTheirDraft(t *testing.T) {
	a, b, _, _ := four(t)
	draft := charter("x", "Two.", a, b)
	draft.Stage = envelope.StageDraft
	final := withLongNotice(charter("renamed", "Two.", a, b))
	final.PreviousStageID = must(a.Propose(ctx, b.DID(), draft, nil)).Signal.ID()
	b.answers(flyway.Accept)
	must(a.Propose(ctx, b.DID(), final, nil))
	b.wantItem("(1 change since the earlier round)")
}

func TestTheAgendaNamesThePeerOnlyIfTwoHaveUsedOneID(t *testing.T) {
	a, b, c, _ := four(t)
	tension := envelope.Draft{ID: "same", SentAt: a.net.clock.Now(), Body: flyway.Tension{Conditions: "Late.", Effect: "Bad."}}
	sealedBy(b, a, tension)
	if got := a.onlyItem().Action; got != "flyway respond same acknowledge" {
		t.Errorf("got %s", got)
	}
	sealedBy(c, a, tension)
	for _, item := range must(a.Agenda(ctx, nil)) {
		if item.Action != "flyway respond "+item.Peer.String()+" --subject-id same --decision acknowledge" {
			t.Errorf("got %s", item.Action)
		}
	}
}

func TestAProposersDatesDoNotChooseTheRoundToCompareWith(t *testing.T) {
	a, b, _, _ := four(t)
	for i, round := range []struct {
		proposal flyway.Proposal
		off      time.Duration
	}{
		{withLongNotice(charter("x", "First.", a, b)), 20 * time.Hour},
		{charter("x", "First.", a, b), 0},
		{withLongNotice(charter("x", "Third.", a, b)), 0},
	} {
		if i > 0 {
			b.answers(flyway.Object)
		}
		a.net.clock.Advance(time.Minute)
		sealedBy(a, b, envelope.Draft{ID: fmt.Sprint("round-", i), SentAt: a.net.clock.Now().Add(round.off), Body: round.proposal})
	}
	if got := paths(must(b.Thread(ctx, "round-2")).Changes); !slices.Equal(got, []string{"/exit/notice", "/purpose"}) {
		t.Errorf("got %v", got)
	}
}

func TestTermsThatAreDatedAheadBringAWarning(t *testing.T) {
	a, b, _, _ := four(t)
	d := testutil.Draft("x", a.DID(), b.DID())
	d.CreatedAt = time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)
	must(a.Propose(ctx, b.DID(), flyway.Proposal{Type: "agreement", Title: "x", Body: "b", Agreement: must(agreement.New(d))}, nil))
	if got := must(b.Thread(ctx, "x")).Warnings; len(got) != 1 || !strings.Contains(got[0], "2999-01-01") {
		t.Errorf("got %q", got)
	}
}

func TestManySmallAmendmentsOfLargeTermsAreComparedOnlyWhenAskedFor(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("x", strings.Repeat("Long.", 160_000), a, b), b)
	parent := a.terms("x")
	for i := range 14 {
		p := charter(fmt.Sprint("y", i), "Short.", a, b)
		p.Stage, p.Agreement = envelope.StageDraft, must(p.Agreement.Amending(parent))
		must(a.Propose(ctx, b.DID(), p, nil))
	}
	skipped := slices.DeleteFunc(testutil.Collect(t, b.Threads(ctx, flyway.ThreadFilter{})), func(t inbox.Thread) bool {
		return t.Compared == nil || !t.Compared.Skipped
	})
	if len(skipped) != 4 || len(must(b.Thread(ctx, skipped[0].Head)).Changes) != 1 {
		t.Errorf("%d were skipped", len(skipped))
	}
	b.wantItem("not compared here")
}

func TestATensionCanBeWithdrawnOnceItsProposalIs(t *testing.T) {
	a, b, _, _ := four(t)
	tension := must(a.Tension(ctx, b.DID(), flyway.Tension{Conditions: "Private.", Effect: "Bad."}, nil)).Signal
	proposal := must(a.Promote(ctx, tension, flyway.Proposal{Type: "directive", Title: "t", Body: "b"}, nil)).Signal
	must(a.Withdraw(ctx, proposal.ID(), "", nil, nil))
	must(a.Withdraw(ctx, tension.ID(), "", nil, nil))
	steps := must(b.Thread(ctx, tension.ID())).Steps
	if last := steps[len(steps)-1]; last.Target != tension.ID() {
		t.Errorf("the thread ends in %+v", last)
	}
}
