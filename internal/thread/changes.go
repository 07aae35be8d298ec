package thread

import (
	"cmp"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/sign"
)

// This file finds the terms before those of a proposal, and compares the two.

// Proposed returns the agreement whose final terms are in a peer's proposal, or nil.
func (g *Graph) Proposed(peer did.DID, id string) *consent.Agreement {
	if n := g.party(peer).theirs[id]; n != nil {
		return n.terms()
	}
	return nil
}

// Examine adds to a thread the changes and the warnings for the terms of one proposal: that
// with this id, or else the head. It is apart from [Graph.Threads] because terms may be large.
func (g *Graph) Examine(t *inbox.Thread, id string) {
	var offers []*node
	for _, step := range t.Steps {
		n := g.party(t.Peer).from(step.From != t.Peer)[step.ID]
		if step.Kind == envelope.KindProposal && n.offersTerms() {
			offers = append(offers, n)
		}
	}
	n := cmp.Or(offerWithID(offers, id), offerWithID(offers, t.Head))
	if n == nil {
		return
	}
	if !n.ours && slices.Contains(t.Waiting, n.id) {
		t.Warnings = slices.Clone(n.offered.Doubts())
	}
	c := inbox.Comparison{ProposalID: n.id}
	if earlier := g.earlierRound(n, offers); earlier != nil {
		c.Revises, t.Changes = earlier.id, agreement.Compare(earlier.offered, n.offered)
	}
	if ref, _ := n.offered.Amends(); g.Agreement(ref.Digest) != nil {
		parent := g.Agreement(ref.Digest).Terms
		t.Revisions = t.Changes
		c.Amends, t.Changes = parent.ID(), agreement.Compare(parent, n.offered)
	}
	if c.Amends != "" || c.Revises != "" {
		t.Compared = &c
	}
}

// offersTerms reports whether n, which may be nil, is a proposal with terms that no thief wrote.
func (n *node) offersTerms() bool {
	return n != nil && n.detail != nil && n.offered != nil && n.standing != sign.Disowned
}

// offerWithID prefers the peer's proposal to ours with the same id, as an answer would.
func offerWithID(offers []*node, id string) (found *node) {
	for _, n := range offers {
		if n.id == id && (found == nil || found.ours) {
			found = n
		}
	}
	return found
}

// earlierRound returns the proposal whose terms n revises, or nil. It may be in the same thread,
// or be another peer's under the same id.
//
// It is the last that we sent or answered, or else the first. If it were simply the one
// before, a proposer could hide a change in a round that it replaces at once.
func (g *Graph) earlierRound(n *node, inThread []*node) *node {
	rounds := slices.Clone(inThread)
	for _, a := range g.Under(n.offered.ID()) {
		rounds = append(rounds, g.proposalsOf(a)...)
	}
	dealtWith := func(each *node) bool { return each.ours || each.answer != nil }
	var first, last *node
	for _, other := range slices.SortedFunc(slices.Values(slices.DeleteFunc(rounds, n.cannotRevise)), byDate) {
		// While we have yet to answer, the proposer's dates cannot put a round that we read after it.
		isEarlier := byDate(other, n) < 0 || !dealtWith(n) && dealtWith(other)
		if !isEarlier {
			continue
		}
		first = cmp.Or(first, other)
		if dealtWith(other) {
			last = other
		}
	}
	return cmp.Or(last, first)
}

// cannotRevise reports whether another proposal has no terms of which n's could be a revision.
func (n *node) cannotRevise(other *node) bool {
	if !other.offersTerms() || other.concludes || other.offered.Digest() == n.offered.Digest() {
		return true
	}
	// The terms may have got another id between one stage and the next.
	return !agreement.SameID(other.offered.ID(), n.offered.ID()) && !slices.Contains(n.parents, other)
}
