package rules

import (
	"cmp"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/thread"
)

// This file has the rules for proposals, and for rounds: one proposal, in a copy to each
// of several peers.

// CheckPromotion refuses to let a proposal to some peers grow from a tension. Its refs hold
// only the tension's id, and named is the tension that both sides will take that id to mean.
func CheckPromotion(tension, named *gate.Signal, to []did.DID) error {
	if named.Ours() != tension.Ours() {
		return notAllowed("a tension of ours also has the id %s, so the proposal would seem to grow from that; "+
			"propose without promoting", tension.ID)
	}
	if !slices.Contains(to, tension.Peer()) {
		return notAllowed("the tension %s is with %s, so the proposal must go to it too", tension.ID, tension.Peer())
	}
	return nil
}

// CheckNextStage refuses a proposal whose stage may not follow that of the one before, or
// that is to grow from another tension than that one did. tension may be nil.
func CheckNextStage(previous *gate.Signal, p envelope.Proposal, tension *gate.Signal) error {
	before, _ := previous.Body.(envelope.Proposal)
	next, allowed := cmp.Or(p.Stage, envelope.StageFinal), before.Stage.Next()
	if allowed == nil {
		return notAllowed("%s is final, and no stage follows that; make a new proposal", previous.ID)
	}
	if !slices.Contains(allowed, next) {
		return notAllowed("after the stage %s comes %s, not %s",
			before.Stage, record.Choices(allowed), record.Quote(string(next)))
	}
	if grewFrom := previous.Refs.TensionID; grewFrom != "" && tension != nil && tension.ID != grewFrom {
		return notAllowed("the previous stage grew from the tension %s, not %s", grewFrom, tension.ID)
	}
	return nil
}

// SameProposal reports whether a signal is a proposal that says what p says, apart from
// what is filled in when one is sent, and from its place in a chain of stages.
func SameProposal(s *gate.Signal, p envelope.Proposal) bool {
	sent, isProposal := s.Body.(envelope.Proposal)
	if !isProposal || s.Env.Concludes() {
		return false
	}
	if deadline, typed := record.NormalizeTime(p.Deadline); typed {
		p.Deadline = deadline
	}
	sameText := sent.Type == p.Type && sent.Title == p.Title && sent.Body == p.Body && sent.Deadline == p.Deadline
	sameStage := sent.Stage == cmp.Or(p.Stage, envelope.StageFinal)
	sameRest := sent.Custom == p.Custom && slices.EqualFunc(sent.Requirements, p.Requirements, sameRequirement)
	if !sameText || !sameStage || !sameRest {
		return false
	}
	if sent.Agreement == nil || p.Agreement == nil {
		return sent.Agreement == p.Agreement
	}
	return p.Agreement.WereSentAs(sent.Agreement)
}

func sameRequirement(a, b envelope.Requirement) bool {
	return a.ID == b.ID && a.Description == b.Description && a.MustOrShould == b.MustOrShould &&
		a.Rationale == b.Rationale
}

// RoundUnderWay returns a proposal of ours from a round of these final terms that is still
// under way, or nil. Proposing the terms again adds to that round. Going on without a party
// counts as a round even if only one peer is left, so that it is always safe to repeat.
func RoundUnderWay(g *thread.Graph, terms *agreement.Terms) *gate.Signal {
	for _, a := range g.Under(terms.ID()) {
		isRound := a.AmongMany() || len(a.Terms.Without()) > 0
		if isRound && a.UnderWay() && terms.WereSentAs(a.Terms) && a.OurProposal() != nil {
			return a.OurProposal()
		}
	}
	return nil
}

// CopyTo returns the id of the copy that a peer has of the round that begun belongs to. It
// is empty if the peer needs one: it has none, or has turned down its copy of final terms.
func CopyTo(g *thread.Graph, begun *gate.Signal, peer did.DID) string {
	if terms := begun.Terms(); terms != nil && !terms.AmongMany() && begun.To == peer {
		return begun.ID
	}
	for _, sent := range g.Subject(begun).Round {
		turnedDown := sent.Decision != "" && sent.Decision != envelope.Accept
		if sent.Peer == peer && (!turnedDown || begun.Terms() == nil) {
			return sent.ProposalID
		}
	}
	return ""
}

// ProposeTerms is [CoSign] for the draft of a final proposal. It also dates a new round
// after the last one under its id, whatever our clock says.
func ProposeTerms(g *thread.Graph, terms *agreement.Terms, d envelope.Draft) (CoSigning, error) {
	for _, other := range g.Under(terms.ID()) {
		for _, p := range other.Proposals {
			d.SentAt = record.AfterAll(d.SentAt, g.Now(), p.SentAt)
		}
	}
	return CoSign(g, terms, d)
}
