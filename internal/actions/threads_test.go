package actions_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// wantThread returns the side's only thread.
func (s *side) wantThread(state inbox.ThreadState, turn inbox.Turn) inbox.Thread {
	s.t.Helper()
	all := s.threads(inbox.ThreadFilter{})
	if len(all) != 1 || all[0].State != state || all[0].Turn != turn {
		s.t.Fatalf("%s wants one thread, %s and the turn of %s, and has %+v", s.key, state, turn, all)
	}
	return all[0]
}

// wantShared is wantThread on both sides, which must tell the same story.
func (s *side) wantShared(state inbox.ThreadState, turn inbox.Turn) inbox.Thread {
	s.t.Helper()
	mirror := map[inbox.Turn]inbox.Turn{"us": "them", "them": "us", "nobody": "nobody"}
	ours, theirs := s.wantThread(state, turn), s.peer.wantThread(state, mirror[turn])
	theirs.Peer, theirs.Turn, theirs.Waiting = ours.Peer, ours.Turn, ours.Waiting
	if !reflect.DeepEqual(ours, theirs) {
		s.t.Fatalf("the sides differ:\n%+v\n%+v", ours, theirs)
	}
	return ours
}

func stepIDs(t inbox.Thread) (ids []string) {
	for _, s := range t.Steps {
		ids = append(ids, s.ID)
	}
	return ids
}

func TestThreadStatesAndTurns(t *testing.T) {
	for _, c := range []struct {
		subject  string
		decision envelope.Decision
		state    inbox.ThreadState
		turn     inbox.Turn
	}{
		{"tension", envelope.Acknowledge, inbox.ThreadAcknowledged, inbox.TurnNobody},
		{"tension", envelope.Dispute, inbox.ThreadDisputed, inbox.TurnUs},
		{"tension", envelope.Dissolve, inbox.ThreadDissolved, inbox.TurnNobody},
		{"tension", envelope.Transfer, inbox.ThreadTransferred, inbox.TurnNobody},
		{"draft", envelope.Accept, inbox.ThreadAdvancing, inbox.TurnUs},
		{"draft", envelope.Object, inbox.ThreadObjected, inbox.TurnUs},
		{"draft", envelope.Withdraw, inbox.ThreadExited, inbox.TurnNobody},
		{"final", envelope.Accept, inbox.ThreadAccepted, inbox.TurnNobody},
		{"agreement", envelope.Object, inbox.ThreadObjected, inbox.TurnUs},
		{"agreement", envelope.Withdraw, inbox.ThreadExited, inbox.TurnNobody},
		{"agreement", envelope.Accept, inbox.ThreadAgreed, inbox.TurnNobody},
	} {
		t.Run(c.subject+"/"+string(c.decision), func(t *testing.T) {
			a, b := newPair(t)
			var subject *inbox.Signal
			switch c.subject {
			case "tension":
				subject = a.raise()
			case "agreement":
				subject = a.propose(a.final("x"))
			default:
				subject = a.propose(stageOf(envelope.Stage(c.subject), ""))
			}
			if got := b.wantShared(inbox.ThreadOpen, inbox.TurnUs); got.ID != subject.ID() || !slices.Equal(got.Waiting, []string{got.ID}) {
				t.Errorf("got %+v", got)
			}
			b.answer(subject, c.decision)
			if got := a.wantShared(c.state, c.turn); got.Steps[1].Decision != c.decision {
				t.Errorf("got %+v", got)
			}
			// Leaving ends what is unsettled or under way, and is otherwise a thread by itself.
			exit := b.exit(leavePeer)
			if c.turn != inbox.TurnNobody || c.state == inbox.ThreadAgreed || c.state == inbox.ThreadAccepted {
				if got := a.wantShared(inbox.ThreadClosed, inbox.TurnNobody); got.Steps[2].ID != exit.ID() {
					t.Errorf("got %+v", got)
				}
			} else if got := a.threads(inbox.ThreadFilter{Exits: true}); a.wantShared(c.state, c.turn).ID != got[0].ID || len(got) != 2 || got[0].State != c.state || got[1].State != inbox.ThreadExited || got[1].ID != exit.ID() {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestAThreadHasEveryStep(t *testing.T) {
	for turn := range 2 {
		a, b := newPair(t)
		var ids []string
		note := func(s *inbox.Signal) *inbox.Signal {
			ids = append(ids, s.ID())
			return s
		}
		tension := note(a.raise())
		last := tension
		for range 2 {
			dispute := note(b.answer(last, envelope.Dispute))
			last = note(a.followUp(dispute))
			if want := (envelope.Refs{TensionID: tension.ID(), InReplyTo: dispute.ID()}); last.Refs() != want {
				t.Errorf("got %+v", last.Refs())
			}
			if got := b.wantShared(inbox.ThreadOpen, inbox.TurnUs); got.Title != "Reviews overrun." || !slices.Equal(got.Waiting, []string{last.ID()}) {
				t.Errorf("got %+v", got)
			}
		}
		seen := note(b.answer(last, envelope.Acknowledge, "Little time."))
		a.wantShared(inbox.ThreadAcknowledged, inbox.TurnNobody)

		proposer := []*side{a, b}[turn]
		p := stageOf(envelope.StageDraft, "")
		p.Deadline = "2026-10-01"
		draft := note(proposer.promote(tension, p))
		if got := proposer.wantShared(inbox.ThreadOpen, inbox.TurnThem); got.Deadline != p.Deadline || got.Title != p.Title {
			t.Errorf("got %+v", got)
		}
		objection := note(proposer.peer.answer(draft, envelope.Object, "Cost."))
		proposer.wantShared(inbox.ThreadObjected, inbox.TurnUs)
		p = proposer.final("x")
		p.PreviousStageID = note(proposer.propose(stageOf(envelope.StageRefinement, draft.ID()))).ID()
		note(proposer.peer.answer(note(proposer.propose(p)), envelope.Accept))
		proposer.wantShared(inbox.ThreadAgreed, inbox.TurnNobody)
		note(a.exit(leavePeer))

		got := a.wantShared(inbox.ThreadClosed, inbox.TurnNobody)
		concerns := []inbox.Concern{{From: b.DID, SignalID: seen.ID(), Text: "Little time."}, {From: objection.From(), SignalID: objection.ID(), Text: "Cost."}}
		if !slices.Equal(stepIDs(got), ids) || !slices.Equal(got.Concerns, concerns) || got.AgreementID != "x" || got.Deadline != "" {
			t.Errorf("got %+v", got)
		}
	}
}

func TestThreadReportsMissingRecords(t *testing.T) {
	a, b := newPair(t)
	tension := a.raise()
	draft := a.promote(tension, stageOf(envelope.StageDraft, ""))
	final := a.propose(stageOf(envelope.StageFinal, draft.ID()))
	b.lose(tension.Path())
	b.edit(draft.Path(), "Shorter", "Longer")
	if got := b.wantThread(inbox.ThreadOpen, inbox.TurnUs); !slices.Equal(got.Missing, []string{tension.ID(), draft.ID()}) {
		t.Errorf("got %+v", got)
	}
	b.answer(final, envelope.Accept)
	if got := b.without(final.Path()).wantThread(inbox.ThreadIncomplete, inbox.TurnNobody); !slices.Equal(got.Missing, []string{final.ID()}) {
		t.Errorf("got %+v", got)
	}
	a.unrecognize()
	if got := a.wantThread(inbox.ThreadAccepted, inbox.TurnNobody); got.Steps[3].Standing != "held" {
		t.Errorf("got %+v", got)
	}
	if got := a.without("flyway/archive", "flyway/unrecognized").wantThread(inbox.ThreadIncomplete, inbox.TurnNobody); len(got.Issues) != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestOurAnswerDoesNotCountForSwappedText(t *testing.T) {
	a, b := newPair(t)
	tension := a.raise()
	b.answer(tension, envelope.Acknowledge)
	b.put(tension.Path(), string(testutil.ForgeryOf(tension).Set("body/effect", "You owe us.").SignedBy(a.Party)))
	if got := b.wantThread(inbox.ThreadOpen, inbox.TurnUs); len(got.Issues) != 1 {
		t.Errorf("got %+v", got)
	}
	testutil.Must(b.Respond(b.ctx, b.Signer, b.own(tension), answerOf(envelope.Dispute), true))
	b.wantThread(inbox.ThreadDisputed, inbox.TurnThem)
}

func TestBothSidesUseTheSameID(t *testing.T) {
	a, b := newPair(t)
	first := a.raise()
	twin := b.plant(testutil.ForgeryOf(first).Set("from", b.DID.String()).Set("to", a.DID.String()))
	b.answer(first, envelope.Dissolve)
	a.followUp(b.force(first, envelope.Dispute))
	a.answer(twin, envelope.Acknowledge)
	for _, s := range []*side{a, b} {
		got := map[inbox.ThreadState]string{}
		for _, thread := range s.threads(inbox.ThreadFilter{ID: first.ID()}) {
			got[thread.State] = fmt.Sprint(thread.Steps[0].From, len(thread.Steps))
		}
		if len(got) != 2 || got[inbox.ThreadOpen] != fmt.Sprint(a.DID, 4) || got[inbox.ThreadAcknowledged] != fmt.Sprint(b.DID, 2) {
			t.Errorf("%s has %v", s.key, got)
		}
	}
	_, err := a.Promote(a.ctx, a.Signer, twin, stageOf(envelope.StageDraft, ""))
	wantError(t, err, inbox.ErrNotAllowed)
	a.promote(first, stageOf(envelope.StageDraft, ""))
}

func TestThreadFiltersAndWaiting(t *testing.T) {
	a, b := newPair(t)
	c := testutil.NewParty(t, "c", a.clock)
	testutil.Acquaint(t, a.Party, c)
	ours, theirs := a.raise(), b.raise()
	long := envelope.Tension{Conditions: strings.Repeat("é", 500), Effect: "None."}
	third := a.Receive(t, testutil.Must(c.Box.Tension(a.ctx, c.Signer, a.DID, long)))
	accept := a.agree(a.final("x"))
	agreed := accept.Refs().ProposalID
	for filter, want := range map[inbox.ThreadFilter][]string{
		{}:                        {ours.ID(), theirs.ID(), third.ID(), agreed},
		{Open: true}:              {theirs.ID(), third.ID()},
		{Open: true, Peer: c.DID}: {third.ID()},
		{ID: accept.ID()}:         {agreed},
		{ID: "x"}:                 {agreed},
		{ID: "absent"}:            nil,
	} {
		var got []string
		for _, thread := range a.threads(filter) {
			got = append(got, thread.ID)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%+v: got %v, want %v", filter, got, want)
		}
	}
	if got := a.threads(inbox.ThreadFilter{Peer: c.DID})[0].Title; got != strings.Repeat("é", limits.Title)+"…" {
		t.Errorf("the title is %q", got)
	}
	var waited []string
	for signal, err := range ledger.Waiting(a.ctx, a.Records()) {
		testutil.Check(t, err)
		waited = append(waited, signal.ID())
		testutil.Must(a.tryAnswer(signal, envelope.Acknowledge))
	}
	if left := testutil.Collect(t, ledger.Waiting(a.ctx, a.Records())); !slices.Equal(waited, []string{theirs.ID(), third.ID()}) || len(left) > 0 {
		t.Errorf("%v waited, and %v still do", waited, left)
	}
}

// converse has both sides make random moves, some of which are refused.
func converse(t *rapid.T, a, b *side) (all []*inbox.Signal) {
	a.clock.Advance(time.Hour)
	all = append(all, a.raise(), b.propose(b.final("first")))
	for i := range rapid.IntRange(2, 12).Draw(t, "moves") {
		a.clock.Advance(time.Duration(rapid.IntRange(-3, 0).Draw(t, "slip")) * time.Second)
		earlier := rapid.SampledFrom(all).Draw(t, "earlier")
		s := map[bool]*side{true: a, false: b}[earlier.To() == a.DID]
		var signal *inbox.Signal
		var err error
		switch move := rapid.IntRange(0, 5).Draw(t, "move"); {
		case move == 5:
			signal, err = s.tryExit(leavePeer)
		case move == 4 && earlier.Kind() == envelope.KindTension:
			signal, err = s.Promote(s.ctx, s.Signer, earlier, stageOf(envelope.StageDraft, ""))
		case move == 4:
			signal, err = s.Propose(s.ctx, s.Signer, s.peer.DID, s.final(fmt.Sprint("id", i)))
		case earlier.Kind() == envelope.KindRespond && earlier.Refs().ProposalID != "":
			signal, err = s.Propose(s.ctx, s.Signer, s.peer.DID, stageOf(envelope.StageRefinement, earlier.Refs().ProposalID))
		case earlier.Kind() == envelope.KindRespond:
			signal, err = s.FollowUp(s.ctx, s.Signer, earlier, aTension)
		default:
			decisions := []envelope.Decision{envelope.Accept, envelope.Accept, envelope.Object, envelope.Withdraw}
			if earlier.Kind() == envelope.KindTension {
				decisions = []envelope.Decision{envelope.Dispute, envelope.Acknowledge, envelope.Dissolve, envelope.Transfer}
			}
			signal, err = s.Respond(s.ctx, s.Signer, earlier, answerOf(decisions[move]), true)
		}
		if err != nil {
			wantError(t, err, inbox.ErrNotAllowed)
			continue
		}
		all = append(all, s.peer.Receive(t, signal))
	}
	return all
}

// outcome materializes every agreement, and returns all that follows from the records.
func (s *side) outcome(all []*inbox.Signal) string {
	for _, signal := range all {
		if _, coSigns := signal.Envelope().CoSignature(); coSigns && signal.Kind() == envelope.KindRespond {
			s.materialize(signal)
		}
	}
	return string(testutil.Must(json.Marshal([]any{s.threads(inbox.ThreadFilter{}), testutil.Must(ledger.Agreements(s.ctx, s.Records(), inbox.AgreementFilter{}))})))
}

func TestOrderOfArrivalDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := newPair(t)
		all := converse(t, a, b)
		replay := a.without("flyway/inbox")
		for _, signal := range rapid.Permutation(all).Draw(t, "order") {
			if signal.To() == a.DID {
				replay.Receive(t, signal)
				replay.threads(inbox.ThreadFilter{}) // looking early leaves no trace
			}
		}
		if got, want := replay.outcome(all), a.outcome(all); got != want {
			t.Fatalf("got\n%s\nwant\n%s", got, want)
		}
		b.outcome(all)
		var states []string
		for _, agreed := range testutil.Must(ledger.Agreements(a.ctx, a.Records(), inbox.AgreementFilter{})) {
			states = append(states, string(agreed.EffectiveState))
		}
		b.wantStates(strings.Join(states, " "))
	})
}

func TestCyclesEndInAReport(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := newPair(t)
		proposals := rapid.Bool().Draw(t, "proposals")
		template := testutil.ForgeryOf(testutil.Must(a.without().Box.Tension(a.ctx, a.Signer, b.DID, aTension)))
		ring := rapid.IntRange(1, 5).Draw(t, "ring")
		size := ring + rapid.IntRange(0, 3).Draw(t, "tails")
		for i := range size {
			parent := fmt.Sprint("n", (i+1)%ring)
			f := template.Set("id", fmt.Sprint("n", i))
			if proposals {
				f = f.Set("kind", "proposal").Set("body", jsonv.Texts("type", "project", "title", "T", "body", "B", "stage", "draft", "previousStageId", parent))
			} else {
				f = f.Set("refs/"+rapid.SampledFrom([]string{"tensionId", "inReplyTo"}).Draw(t, "ref"), parent)
			}
			a.plant(f)
		}
		got := b.wantShared(inbox.ThreadOpen, inbox.TurnUs)
		if len(got.Steps) != size || len(got.Waiting) != size || len(got.Issues) != 1 || !strings.Contains(got.Issues[0], "cycle") {
			t.Fatalf("got %+v", got)
		}
		if proposals {
			a.refusesProposal(inbox.ErrNotAllowed, stageOf(envelope.StageFinal, "n0"))
		}
	})
}

func TestStepsFollowRefsWhateverTheClockSaid(t *testing.T) {
	a, b := newPair(t)
	a.clock.Advance(time.Hour)
	draft := a.propose(stageOf(envelope.StageDraft, ""))
	a.plant(testutil.ForgeryOf(draft).Set("id", "early").Set("sentAt", "2026-09-01T00:30:00.000Z").Set("body/previousStageId", draft.ID()))
	if got := b.wantShared(inbox.ThreadOpen, inbox.TurnUs); !slices.Equal(stepIDs(got), []string{draft.ID(), "early"}) {
		t.Errorf("got %+v", got)
	}
}
