package thread

import (
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
)

func (s *Story) settleDeals() {
	for _, lists := range []map[string][]*Deal{s.dealsByID, s.amending} {
		for _, list := range lists {
			slices.SortFunc(list, dealsByID)
		}
	}
	for _, d := range s.deals {
		d.gatherConsents()
	}
	for _, d := range s.Deals() {
		d.exits = s.exitsClosing(d)
		if e := firstCounting(d.exits); e != nil {
			d.ClosedBy = e.Signal
		}
		for _, e := range d.exits {
			if e.closed == nil && e.Counts() {
				e.closed = d
			}
		}
	}
	for _, d := range s.deals {
		s.settle(d)
	}
	for _, deals := range s.dealsByID {
		replaceBlockedRounds(deals)
	}
}

// settle gives a deal the first state that applies:
//
//  1. superseded, if an amendment has replaced it, even one that has closed since;
//  2. closed, if an exit that counts closes it;
//  3. incomplete, if a participant has not signed;
//  4. disputed, if it rests on something that nobody's word alone can decide;
//  5. agreed.
//
// Amendments name their parent by digest, so the recursion cannot loop.
func (s *Story) settle(d *Deal) {
	if d.State != "" {
		return
	}
	var doubtful *Deal
	for _, amendment := range s.amending[d.Terms.Digest()] {
		if s.settle(amendment); !amendment.replaces(d) {
			continue
		}
		// An honest amendment of a thief's one settles both.
		if amendment.disowner().IsZero() || amendment.State == Superseded {
			d.State, d.SupersededBy = Superseded, amendment
			return
		}
		doubtful = amendment
	}
	switch {
	case d.ClosedBy != nil:
		d.State = Closed
	case !d.Complete():
		d.State = Incomplete
	default:
		if d.State, d.Dispute = Agreed, s.dispute(d, doubtful); d.Dispute != "" {
			d.State = Disputed
		}
	}
}

// replaces reports whether an amendment is complete, and binds every participant
// of the earlier deal. Among three or more the signatures must have been put
// together, or the proposer alone would see the earlier one as replaced.
//
// One that was withdrawn never came into force, even if an accept crossed the
// withdrawal, unless its proposer has concluded it or everyone has amended it.
func (d *Deal) replaces(earlier *Deal) bool {
	if d.withdrawn() && d.Conclusion == nil && d.State != Superseded {
		return false
	}
	ref, _ := d.Terms.Amends()
	gathered := len(d.Terms.Participants()) == 2 || d.Conclusion != nil
	for _, f := range d.lists {
		gathered = gathered || len(f.Unsigned) == 0
	}
	return gathered && d.Complete() &&
		(earlier == nil || agreement.SameID(ref.ID, earlier.Terms.ID()) && d.Terms.Require(earlier.Terms.Participants()...) == nil)
}

func (d *Deal) withdrawn() bool {
	return slices.ContainsFunc(d.proposals, func(n *node) bool { return firstCounting(n.withdrawals()) != nil })
}

// dispute returns why a complete deal is disputed, or "".
func (s *Story) dispute(d, doubtful *Deal) string {
	if who := d.disowner(); !who.IsZero() {
		return fmt.Sprintf("the signature of %s is by a key that was declared stolen, and is not vouched for", who)
	}
	if len(d.exits) > 0 {
		e := d.exits[0]
		return fmt.Sprintf("the exit %s from %s would close it, but is %s", e.ID, e.From, e.Standing)
	}
	if doubtful != nil {
		return fmt.Sprintf("the amendment %s would replace it, but the signature of %s on that is disowned", doubtful.Terms.ID(), doubtful.disowner())
	}
	rivals := func(other *Deal) bool {
		return other != d && other.Complete() && other.ClosedBy == nil && other.disowner().IsZero() &&
			other.consents[s.us] != nil && d.consents[s.us] != nil
	}
	if slices.ContainsFunc(s.DealsUnder(d.Terms.ID()), rivals) {
		return "two different agreements were signed under the id " + d.Terms.ID()
	}
	if ref, amends := d.Terms.Amends(); amends && d.replaces(s.deals[ref.Digest]) {
		for _, other := range s.amending[ref.Digest] {
			if rivals(other) && other.replaces(s.deals[ref.Digest]) {
				return fmt.Sprintf("%s is a second amendment of %s", other.Terms.ID(), ref.ID)
			}
		}
	}
	return ""
}

// replaceBlockedRounds lets a new round under an id take the place of the last.
// Only its proposer learns that someone objected, so the others go by the new one.
func replaceBlockedRounds(deals []*Deal) {
	var proposals []*node
	for _, d := range deals {
		proposals = append(proposals, d.proposals...)
	}
	slices.SortFunc(proposals, byDate)
	type sender struct {
		party *party
		ours  bool
	}
	latest := map[sender]*node{}
	for _, n := range slices.Backward(proposals) {
		key := sender{n.party, n.ours}
		switch next := latest[key]; {
		case next == nil && n.signal.Counts():
			latest[key] = n
		case next != nil && next.deal != n.deal && len(n.deal.Terms.Participants()) > 2 && !n.deal.Complete():
			n.replacedBy = next
		}
	}
}
