package thread

import (
	"cmp"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/sign"
)

// outcome is where a tension or proposal stands by its answer alone.
func (n *node) outcome() (State, Turn) {
	sender, recipient := Them, Us
	if n.ours {
		sender, recipient = recipient, sender
	}
	// An objection, or no answer here, changes nothing once all have signed elsewhere.
	if a := n.terms(); a != nil && (n.accepted() || n.concludes || a.Complete()) {
		return State(a.State), Nobody
	}
	if n.answer == nil {
		return Open, recipient
	}
	switch n.answer.decision {
	case envelope.Acknowledge:
		return Acknowledged, Nobody
	case envelope.Dispute:
		return Disputed, sender
	case envelope.Dissolve:
		return Dissolved, Nobody
	case envelope.Transfer:
		return Transferred, Nobody
	case envelope.Object:
		return Objected, sender
	case envelope.Withdraw:
		return Exited, Nobody
	}
	if n.stage != envelope.StageFinal {
		return Advancing, sender
	}
	return Accepted, Nobody
}

// state is outcome, once exits and standings are taken into account.
func (n *node) state() (State, Turn) {
	state, turn := n.outcome()
	coSigned := n.terms() != nil && n.terms().Complete()
	switch {
	case n.standing == sign.Disowned && !coSigned:
		return Disowned, Nobody
	case n.endedBy != nil && n.endedBy.Env.Withdraws() == n.id && state != Superseded:
		return TakenBack, Nobody
	case n.endedBy != nil && state != Superseded:
		return Closed, Nobody
	case n.party.trust != Recognized, !cmp.Or(n.answer, n).standing.Valid():
		// Nothing can be signed on top of the last word, or sent to its author.
		return state, Nobody
	}
	return state, turn
}

// A Subject is where one tension or proposal stands.
type Subject struct {
	State State
	// EndedBy is the ending that withdrew or closed it, or nil.
	EndedBy *gate.Signal
	// ReplacedBy is the id of a later signal of the same sender's that took its place, or "".
	ReplacedBy string
	// Round has the copies of a proposal of ours that went to several peers.
	Round []Copy
}

// Subject returns where a signal stands. It is zero if the story lacks the signal.
func (s *Story) Subject(signal *gate.Signal) Subject {
	n := s.party(signal.Peer()).from(signal.Ours())[signal.ID]
	if n == nil {
		return Subject{}
	}
	found := Subject{EndedBy: n.endedBy}
	found.State, _ = n.state()
	if n.replacedBy != nil && n.replacedBy.ours == n.ours {
		found.ReplacedBy = n.replacedBy.id
	}
	if n.detail != nil {
		found.Round = s.round(n)
	}
	return found
}

// LatestAnswer returns the id of our latest response that names a peer's signal,
// whether or not it counts, or "".
func (s *Story) LatestAnswer(subject *gate.Signal) string {
	var latest *node
	for _, n := range s.party(subject.Peer()).ours {
		if n.kind != envelope.KindRespond || n.standing == sign.Disowned {
			continue
		}
		if kind, id := n.refs.Subject(); kind == subject.Kind && id == subject.ID && (latest == nil || byDate(latest, n) < 0) {
			latest = n
		}
	}
	if latest == nil {
		return ""
	}
	return latest.id
}

// A Copy is one peer's part in a round. It converts to inbox.Copy.
type Copy struct {
	Peer       did.DID
	ProposalID string
	Decision   envelope.Decision
}

// Round returns the copies in the round with this id.
func (s *Story) Round(id string) []Copy {
	if nodes := s.rounds[id]; len(nodes) > 0 {
		return s.round(nodes[0])
	}
	return nil
}

// round returns the latest copy to each peer of a proposal of ours, or nil if it
// is for one peer alone. A participant that was not asked has no ProposalID.
func (s *Story) round(n *node) []Copy {
	nodes, copies := s.rounds[n.round], map[did.DID]Copy{}
	if a := n.terms(); n.ours && a != nil && a.AmongMany() {
		nodes = s.proposalsOf(a)
		for _, p := range a.Others() {
			copies[p] = Copy{Peer: p}
		}
	}
	for _, sent := range slices.SortedFunc(slices.Values(nodes), byDate) {
		if !sent.ours || sent.concludes || sent.standing == sign.Disowned || copies[sent.party.did].Decision == envelope.Accept {
			continue
		}
		c := Copy{Peer: sent.party.did, ProposalID: sent.id}
		if sent.answer != nil {
			c.Decision = sent.answer.decision
		}
		copies[c.Peer] = c
	}
	var all []Copy
	for _, c := range copies {
		all = append(all, c)
	}
	slices.SortFunc(all, func(a, b Copy) int { return strings.Compare(a.Peer.String(), b.Peer.String()) })
	return all
}

func (s *Story) proposalsOf(a *consent.Agreement) []*node {
	nodes := make([]*node, len(a.Proposals))
	for i, p := range a.Proposals {
		nodes[i] = s.party(p.Peer()).from(p.Ours())[p.ID]
	}
	return nodes
}
