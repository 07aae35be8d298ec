package actions_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

func TestIllegalStageMovesAreNeverSigned(t *testing.T) {
	stages := []envelope.Stage{"driver", "requirements", "draft", "refinement", "final", "", "vote"}
	rapid.Check(t, func(t *rapid.T) {
		a, _ := newPair(t)
		kind := rapid.SampledFrom([]envelope.ProposalType{envelope.TypeDirective, envelope.TypeProject, envelope.TypeAgreement}).Draw(t, "type")
		at, previous := -1, ""
		for _, stage := range rapid.SliceOfN(rapid.SampledFrom(stages), 1, 7).Draw(t, "moves") {
			p, next := stageOf(stage, previous), slices.Index(stages, stage)
			if p.Type = kind; kind == envelope.TypeAgreement {
				p.Agreement = a.final("x").Agreement
			}
			if stage == "" {
				next = 4
			}
			switch {
			case at < 0 && (stage == "vote" || stage == "refinement"):
				a.refusesProposal(envelope.ErrInvalidBody, p)
			case stage == "vote", next < at, at == 4, at == 0 && stage == "refinement":
				a.refusesProposal(inbox.ErrNotAllowed, p)
			default:
				at, previous = next, a.propose(p).ID()
			}
		}
	})
}

func TestEarlierStageIsAProposalOfOursToThatPeer(t *testing.T) {
	a, b := newPair(t)
	c := testutil.NewParty(t, "c", a.clock)
	a.Recognize(t, c)
	draft := stageOf(envelope.StageDraft, "")
	elsewhere := testutil.Must(a.Propose(a.ctx, a.Signer, c.DID, draft))
	for _, id := range []string{"absent", "../../peers", a.raise().ID(), b.propose(draft).ID(), elsewhere.ID()} {
		a.refusesProposal(inbox.ErrNotFound, stageOf(envelope.StageFinal, id))
	}
}

func TestNothingIsSignedOnTopOfATamperedRecord(t *testing.T) {
	a, b := newPair(t)
	tension, ours := b.raise(), a.raise()
	dispute := b.answer(ours, envelope.Dispute)
	again := a.followUp(dispute)
	second := b.answer(again, envelope.Dispute)
	driver := a.promote(tension, stageOf(envelope.StageDriver, ""))
	draft := a.propose(stageOf(envelope.StageDraft, driver.ID()))
	final := b.propose(b.final("x"))
	tampered := func(signal *inbox.Signal) *side {
		s := a.without()
		s.edit(s.own(signal).Path(), "\nbody:\n", "\nbody:\n  note: added\n")
		return s
	}
	for _, signal := range []*inbox.Signal{tension, driver, draft} {
		tampered(signal).refusesProposal(inbox.ErrBadSignature, stageOf(envelope.StageFinal, draft.ID()))
	}
	tampered(tension).refusesAnswer(inbox.ErrBadSignature, tension, envelope.Acknowledge)
	tampered(final).refusesAnswer(inbox.ErrBadSignature, final, envelope.Accept)
	s := tampered(tension)
	s.refuses(inbox.ErrBadSignature, func(k sign.Signer) (*inbox.Signal, error) { return s.Promote(s.ctx, k, tension, s.final("y")) })
	for signal, want := range map[*inbox.Signal]error{ours: inbox.ErrBadSignature, again: inbox.ErrUnknownSubject, second: inbox.ErrBadSignature} {
		s := tampered(signal)
		s.refuses(want, func(k sign.Signer) (*inbox.Signal, error) { return s.FollowUp(s.ctx, k, second, aTension) })
	}

	// The peer swaps the text for another that it signed, after we read the first.
	a.put(tension.Path(), string(testutil.ForgeryOf(tension).Set("body/effect", "Something else.").SignedBy(b.Party)))
	a.refusesAnswer(inbox.ErrConflict, tension, envelope.Acknowledge)
	a.unrecognize()
	a.refusesAnswer(inbox.ErrUnrecognizedSender, final, envelope.Accept)
	a.refusesProposal(peers.ErrUnrecognized, a.final("y"))
}

func TestSignalsBuildOnlyOnTheRightKind(t *testing.T) {
	a, b := newPair(t)
	ours, theirs := a.own(a.raise()), b.raise()
	proposal := b.propose(stageOf(envelope.StageDraft, ""))
	draft := a.promote(ours, stageOf(envelope.StageDraft, ""))
	objection := b.answer(draft, envelope.Object)
	for _, subject := range []*inbox.Signal{ours, objection, b.exit(leavePeer)} {
		a.refusesAnswer(inbox.ErrNotAllowed, subject, envelope.Acknowledge)
	}
	a.refusesAnswer(inbox.ErrNotFound, nil, envelope.Acknowledge)
	a.refusesAnswer(inbox.ErrNotFound, &inbox.Signal{}, envelope.Acknowledge)
	a.refusesAnswer(envelope.ErrInvalidBody, theirs, envelope.Accept)
	a.refusesAnswer(envelope.ErrInvalidBody, proposal, envelope.Acknowledge)
	for _, earlier := range []*inbox.Signal{theirs, objection} {
		a.refuses(inbox.ErrNotAllowed, func(k sign.Signer) (*inbox.Signal, error) { return a.FollowUp(a.ctx, k, earlier, aTension) })
	}
	for from, previous := range map[*inbox.Signal]string{proposal: "", theirs: draft.ID()} {
		a.refuses(inbox.ErrNotAllowed, func(k sign.Signer) (*inbox.Signal, error) {
			return a.Promote(a.ctx, k, from, stageOf(envelope.StageFinal, previous))
		})
	}
	_, err := a.Box.Tension(a.ctx, b.Signer, b.DID, aTension)
	wantError(t, err, peers.ErrWrongSigner)
}

func TestBadTermsAreNotSigned(t *testing.T) {
	a, _ := newPair(t)
	a.refusesProposal(agreement.ErrInvalid, a.final("x", func(d *agreement.Draft) { d.Participants[1] = did.MustParse("did:web:other.example") }))
	p := a.final("x")
	p.Agreement = testutil.Must(agreement.Parse([]byte(p.Agreement.String() + "originTensionId: made-up\n")))
	a.refusesProposal(agreement.ErrInvalid, p)
	tension := a.own(a.raise())
	a.refuses(agreement.ErrInvalid, func(k sign.Signer) (*inbox.Signal, error) { return a.Promote(a.ctx, k, tension, p) })
}

func TestAnsweringAgainNeedsForce(t *testing.T) {
	a, b := newPair(t)
	a.clock.Advance(time.Hour)
	tension := a.raise()
	a.clock.Advance(-time.Minute)
	first := b.answer(tension, envelope.Dispute)
	b.refusesAnswer(inbox.ErrAnswered, tension, envelope.Acknowledge)
	_, err := b.tryAnswer(tension, envelope.Dispute)
	if got, ok := errors.AsType[*inbox.AnsweredError](err); !ok || got.Response.ID() != first.ID() {
		t.Errorf("got %v", err)
	}
	second := b.force(tension, envelope.Dissolve)
	if first.SentAt().Sub(tension.SentAt()) != time.Millisecond || second.SentAt().Sub(first.SentAt()) != time.Millisecond {
		t.Errorf("a slow clock gave %v, %v, %v", tension.SentAt(), first.SentAt(), second.SentAt())
	}
	a.wantThread(inbox.ThreadDissolved, inbox.TurnNobody)
}

func TestResponseFollowsAFinerTime(t *testing.T) {
	a, b := newPair(t)
	subject := a.plant(testutil.ForgeryOf(a.raise()).Set("id", "fine").Set("sentAt", "2026-09-01T14:00:00.0004+02:00"))
	if got := b.answer(subject, envelope.Acknowledge).SentAt().Sub(subject.SentAt()); got < time.Millisecond {
		t.Errorf("it follows by %v", got)
	}
}
