package thread

import (
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/consent"
)

// A Place names a signal in a story.
type Place struct {
	Peer did.DID
	Ours bool
	ID   string
}

// Trail returns the signals that led to an agreement: its proposals, those of earlier rounds
// under its id that failed, what they build on, and the answers to all these. A thread may
// hold more, since one tension can lead to several agreements.
func (s *Story) Trail(a *consent.Agreement) []Place {
	belongs := func(other *consent.Agreement) bool {
		return other == a || !other.Complete() && slices.Contains(s.Under(a.Terms.ID()), other) && proposedBefore(other, a)
	}
	var next []*node
	for _, round := range s.Under(a.Terms.ID()) {
		next = append(next, s.proposalsOf(round)...)
	}
	led := map[*node]bool{}
	for len(next) > 0 {
		n := next[0]
		if next = next[1:]; led[n] || n.terms() != nil && !belongs(n.terms()) {
			continue
		}
		if led[n] = true; n.detail != nil {
			next = append(next, n.parents...)
		}
	}
	var trail []Place
	for _, n := range s.nodes {
		if led[n] || led[n.subject()] {
			trail = append(trail, Place{n.party.did, n.ours, n.id})
		}
	}
	return trail
}

func proposedBefore(a, b *consent.Agreement) bool {
	return len(a.Proposals) > 0 && len(b.Proposals) > 0 && !a.Proposals[0].SentAt.After(b.Proposals[0].SentAt)
}
