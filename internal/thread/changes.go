package thread

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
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
		t.Warnings = Warnings(n.offered, g.now)
	}
	c := inbox.Comparison{ProposalID: n.id}
	compare := func(before *agreement.Terms) []agreement.Change {
		if c.Skipped = c.Skipped || !g.mayCompare(n.party, before, n.offered); c.Skipped {
			return nil
		}
		return agreement.Compare(before, n.offered)
	}
	if earlier := g.earlierRound(n, offers); earlier != nil {
		c.Revises, t.Changes = earlier.id, compare(earlier.offered)
	}
	if ref, _ := n.offered.Amends(); g.Agreement(ref.Digest) != nil {
		parent := g.Agreement(ref.Digest).Terms
		t.Revisions = t.Changes
		c.Amends, t.Changes = parent.ID(), compare(parent)
	}
	if c.Amends != "" || c.Revises != "" {
		t.Compared = &c
	}
}

// Alike reports whether the terms that a peer proposes are known not to differ from others.
func (g *Graph) Alike(peer did.DID, others, proposed *agreement.Terms) bool {
	return g.mayCompare(g.party(peer), others, proposed) && len(agreement.Compare(others, proposed)) == 0
}

// mayCompare keeps the work of comparing in proportion to what a peer has sent.
func (g *Graph) mayCompare(p *party, before, after *agreement.Terms) bool {
	size := func(terms *agreement.Terms) int {
		if g.sizes[terms.Digest()] == 0 {
			g.sizes[terms.Digest()] = len(terms.Target())
		}
		return g.sizes[terms.Digest()]
	}
	excess := size(before) - limits.CompareRatio*size(after)
	if excess <= 0 {
		return true
	}
	p.compareExcess += excess
	return p.compareExcess <= limits.CompareExcess
}

// Warnings returns what whoever signs some terms at this time should know of them.
func Warnings(terms *agreement.Terms, now time.Time) (warnings []string) {
	if date, _ := terms.EndDate(); terms.Expired(now) {
		warnings = append(warnings, "term.endDate is "+date+", so the terms have expired already.")
	}
	// No list of changes has this field, since it differs in every round.
	if created, dated := terms.CreatedAt(); dated && record.FarAhead(created, now) {
		warnings = append(warnings, "createdAt is "+created.Format(time.DateOnly)+", which is in the future. "+
			"Reviews may count from it, and an earlier exit by older software does not close the terms.")
	}
	return append(warnings, terms.Doubts()...)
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
	var first, last *node
	for _, other := range slices.DeleteFunc(rounds, n.cannotRevise) {
		if byDate(other, n) < 0 && (first == nil || byDate(other, first) < 0) {
			first = other
		}
		isEarlier := other.ourWord() != nil && (n.ourWord() == nil || byOurClock(other.ourWord(), n.ourWord()) < 0)
		if isEarlier && (last == nil || byOurClock(last.ourWord(), other.ourWord()) < 0) {
			last = other
		}
	}
	return cmp.Or(last, first)
}

// ourWord returns a proposal of ours itself, or our answer to a peer's, which may be nil.
func (n *node) ourWord() *node {
	if n.ours {
		return n
	}
	return n.answer
}

// byOurClock orders two signals of ours by when we made them. Their ids start with that
// time, whereas a peer can push the date of our answer ahead by dating its subject so.
func byOurClock(a, b *node) int {
	madeA, _, _ := strings.Cut(a.id, "-")
	madeB, _, _ := strings.Cut(b.id, "-")
	return cmp.Or(strings.Compare(madeA, madeB), byDate(a, b))
}

// cannotRevise reports whether another proposal has no terms of which n's could be a revision.
func (n *node) cannotRevise(other *node) bool {
	if !other.offersTerms() || other.concludes || other.offered.Digest() == n.offered.Digest() {
		return true
	}
	// The terms may have got another id between one stage and the next.
	return !agreement.SameID(other.offered.ID(), n.offered.ID()) && !slices.Contains(n.parents, other)
}
