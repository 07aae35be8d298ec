package thread

import (
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/gate"
)

// Exits returns, by date, each exit of any standing that would close the deal.
func (d *Deal) Exits() []*gate.Signal {
	all := make([]*gate.Signal, len(d.exits))
	for i, e := range d.exits {
		all[i] = e.Signal
	}
	return all
}

// A Place names a signal in a story.
type Place struct {
	Peer did.DID
	Ours bool
	ID   string
}

// Trail returns the signals that led to a deal: its proposals, those of rounds under
// its id that failed, what they build on, and the answers to all these. A thread may
// hold more, since one tension can lead to several agreements.
func (s *Story) Trail(d *Deal) []Place {
	belongs := func(other *Deal) bool {
		return other == d || !other.Complete() && slices.Contains(s.DealsUnder(d.Terms.ID()), other)
	}
	var next []*node
	for _, round := range s.DealsUnder(d.Terms.ID()) {
		next = append(next, round.proposals...)
	}
	led := map[*node]bool{}
	for len(next) > 0 {
		n := next[0]
		if next = next[1:]; led[n] || n.detail != nil && n.deal != nil && !belongs(n.deal) {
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
