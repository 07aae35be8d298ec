package thread

import (
	"cmp"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/sign"
)

// outcome is where a tension or proposal stands by its answer alone.
func (n *node) outcome() (inbox.ThreadState, inbox.Turn) {
	sender, recipient := inbox.TurnThem, inbox.TurnUs
	if n.ours {
		sender, recipient = recipient, sender
	}
	// An objection, or no answer here, changes nothing once all have signed elsewhere.
	if a := n.terms(); a != nil && (n.accepted() || n.concludes || a.Complete()) {
		return inbox.ThreadState(a.State), inbox.TurnNobody
	}
	if n.answer == nil {
		return inbox.ThreadOpen, recipient
	}
	switch n.answer.decision {
	case envelope.Acknowledge:
		return inbox.ThreadAcknowledged, inbox.TurnNobody
	case envelope.Dispute:
		return inbox.ThreadDisputed, sender
	case envelope.Dissolve:
		return inbox.ThreadDissolved, inbox.TurnNobody
	case envelope.Transfer:
		return inbox.ThreadTransferred, inbox.TurnNobody
	case envelope.Object:
		return inbox.ThreadObjected, sender
	case envelope.Withdraw:
		return inbox.ThreadExited, inbox.TurnNobody
	}
	if n.stage != envelope.StageFinal {
		return inbox.ThreadAdvancing, sender
	}
	return inbox.ThreadAccepted, inbox.TurnNobody
}

// state is outcome, once exits and standings are taken into account.
func (n *node) state() (inbox.ThreadState, inbox.Turn) {
	state, turn := n.outcome()
	coSigned := n.terms() != nil && n.terms().Complete()
	switch {
	case n.standing == sign.Disowned && !coSigned:
		return inbox.ThreadDisowned, inbox.TurnNobody
	case n.endedBy != nil && n.endedBy.Env.Withdraws() == n.id && state != inbox.ThreadSuperseded:
		return inbox.ThreadWithdrawn, inbox.TurnNobody
	case n.endedBy != nil && state != inbox.ThreadSuperseded:
		return inbox.ThreadClosed, inbox.TurnNobody
	case n.party.trust != Recognized, !cmp.Or(n.answer, n).standing.Valid():
		// Nothing can be signed on top of the last word, or sent to its author.
		return state, inbox.TurnNobody
	}
	return state, turn
}

// A Subject is where one tension or proposal stands.
type Subject struct {
	State inbox.ThreadState
	// EndedBy is the ending that withdrew or closed it, or nil.
	EndedBy *gate.Signal
	// ReplacedBy is the id of a later signal of the same sender's that took its place and has
	// not ended, or "".
	ReplacedBy string
	// Round has the copies of a proposal of ours that went to several peers.
	Round []inbox.Copy
}

// Subject returns where a signal stands. It is zero if the graph lacks the signal.
func (g *Graph) Subject(signal *gate.Signal) Subject {
	n := g.party(signal.Peer()).from(signal.Ours())[signal.ID]
	if n == nil {
		return Subject{}
	}
	found := Subject{EndedBy: n.endedBy}
	found.State, _ = n.state()
	if next := n.replacedBy; next != nil && next.ours == n.ours && next.endedBy == nil {
		found.ReplacedBy = n.replacedBy.id
	}
	if n.detail != nil {
		found.Round = g.round(n)
	}
	return found
}

// LatestAnswer returns the id of our latest response that names a peer's signal,
// whether or not it counts, or "".
func (g *Graph) LatestAnswer(subject *gate.Signal) string {
	var latest *node
	for _, n := range g.party(subject.Peer()).ours {
		if n.kind != envelope.KindRespond || n.standing == sign.Disowned {
			continue
		}
		kind, id := n.refs.Subject()
		if kind == subject.Kind && id == subject.ID && (latest == nil || byDate(latest, n) < 0) {
			latest = n
		}
	}
	if latest == nil {
		return ""
	}
	return latest.id
}

// Round returns the copies in the round with this id.
func (g *Graph) Round(id string) []inbox.Copy {
	if nodes := g.rounds[id]; len(nodes) > 0 {
		return g.round(nodes[0])
	}
	return nil
}

// round returns the latest copy to each peer of a proposal of ours, or nil if it
// is for one peer alone. A participant that was not asked has no ProposalID.
func (g *Graph) round(n *node) []inbox.Copy {
	nodes, copies := g.rounds[n.round], map[did.DID]inbox.Copy{}
	if a := n.terms(); n.ours && a != nil && a.AmongMany() {
		nodes = g.proposalsOf(a)
		for _, p := range a.Others() {
			copies[p] = inbox.Copy{Peer: p}
		}
	}
	for _, sent := range slices.SortedFunc(slices.Values(nodes), byDate) {
		hasAccepted := copies[sent.party.did].Decision == envelope.Accept
		if !sent.ours || sent.concludes || sent.standing == sign.Disowned || hasAccepted {
			continue
		}
		c := inbox.Copy{Peer: sent.party.did, ProposalID: sent.id}
		if sent.answer != nil {
			c.Decision = sent.answer.decision
		}
		copies[c.Peer] = c
	}
	var all []inbox.Copy
	for _, c := range copies {
		all = append(all, c)
	}
	slices.SortFunc(all, func(a, b inbox.Copy) int { return strings.Compare(a.Peer.String(), b.Peer.String()) })
	return all
}

func (g *Graph) proposalsOf(a *consent.Agreement) []*node {
	nodes := make([]*node, len(a.Proposals))
	for i, p := range a.Proposals {
		nodes[i] = g.party(p.Peer()).from(p.Ours())[p.ID]
	}
	return nodes
}

// A Place says where a signal is on file.
type Place struct {
	Side layout.Side
	Peer did.DID
	ID   string
}

// LeadingTo returns the signals that led to an agreement: its proposals, those of earlier
// rounds under its id that failed, what they build on, and the answers to all these. A
// thread may hold more, since one tension can lead to several agreements.
func (g *Graph) LeadingTo(a *consent.Agreement) []Place {
	rounds := g.Under(a.Terms.ID())
	belongs := func(other *consent.Agreement) bool {
		return other == a || !other.Complete() && slices.Contains(rounds, other) && proposedBefore(other, a)
	}
	var next []*node
	for _, round := range rounds {
		next = append(next, g.proposalsOf(round)...)
	}
	led := map[*node]bool{}
	for ; len(next) > 0; next = next[1:] {
		n := next[0]
		if led[n] || n.terms() != nil && !belongs(n.terms()) {
			continue
		}
		led[n] = true
		if n.detail != nil {
			next = append(next, n.parents...)
		}
	}
	var places []Place
	for _, n := range g.nodes {
		if led[n] || led[n.subject()] {
			places = append(places, Place{layout.SideOf(n.ours), n.party.did, n.id})
		}
	}
	return places
}

func proposedBefore(a, b *consent.Agreement) bool {
	return len(a.Proposals) > 0 && len(b.Proposals) > 0 && !a.Proposals[0].SentAt.After(b.Proposals[0].SentAt)
}
