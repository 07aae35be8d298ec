package consent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
)

// This file has the rules for going on without a party.
//
// An amendment that drops parties takes effect only once each of them has left its parent,
// so nobody can be expelled. Such an exit is called a departure here. It is the one ending
// that brings something into force, so it has to be one that an auditor can be shown.

// departure returns the best ending, of any standing, in which a party left these very
// terms. It is nil if there is none. An inherited ending does not do, nor a private one.
func (a *Agreement) departure(party did.DID) (best *gate.Signal) {
	for _, e := range a.own {
		if e.From != party {
			continue
		}
		// Older software names the agreement in its exit, and lists no digests.
		body, _ := e.Body.(envelope.Exit)
		namesTerms := e.Ends(a.Terms) || e.Env.Closes() == nil && body.AgreementID() != ""
		if namesTerms && public(e) && (best == nil || worth(e.Standing) < worth(best.Standing)) {
			best = e
		}
	}
	return best
}

// Departures returns the departures, of any standing, of the parties that an amendment drops.
func (a *Agreement) Departures() (found []*gate.Signal) {
	for _, party := range a.without {
		if e := a.departureFromParent(party); e != nil {
			found = append(found, e)
		}
	}
	return found
}

func (a *Agreement) departureFromParent(party did.DID) *gate.Signal {
	if a.Parent() == nil {
		return nil
	}
	return a.Parent().departure(party)
}

// WaitsFor returns the parties that an amendment drops, and that have not left its parent.
func (a *Agreement) WaitsFor() (parties []did.DID) {
	for _, party := range a.without {
		if !a.departureFromParent(party).Counts() {
			parties = append(parties, party)
		}
	}
	return parties
}

// doubtfulDeparture returns a departure that does not count, if the amendment would be
// ready but for such ones. It may have been in force until a theft was declared.
func (a *Agreement) doubtfulDeparture() *gate.Signal {
	all := a.Departures()
	i := slices.IndexFunc(all, func(e *gate.Signal) bool { return !e.Counts() })
	if i < 0 || len(all) < len(a.without) || !a.Complete() {
		return nil
	}
	return all[i]
}

// followsExit reports whether an amendment may be signed although its parent is over: it
// drops a party that has left, and no other amendment lives on in the parent's place.
func (a *Agreement) followsExit() bool {
	successor := a.Parent().SupersededBy
	return len(a.WaitsFor()) < len(a.without) && (successor == nil || successor.ClosedBy != nil)
}

// MayGoOnWithout returns the parties whose exits have ended terms that all had signed, if
// the rest could sign them anew and nobody has yet proposed that.
func (a *Agreement) MayGoOnWithout() (leavers []did.DID) {
	live := func(next *Agreement) bool { return next.Stands() || next.Ours() && next.UnderWay() }
	// An amendment that was withdrawn has still superseded them, but they can be tried again.
	goneOn := a.SupersededBy != nil && (!a.SupersededBy.Withdrawn() || len(a.SupersededBy.without) == 0)
	if !a.Signed() || !a.Ready() || a.Withdrawn() || goneOn || slices.ContainsFunc(a.Amendments(), live) {
		return nil
	}
	for _, e := range a.Endings() {
		if !e.Counts() || slices.Contains(leavers, e.From) {
			continue
		}
		if e.From == a.book.us || !a.departure(e.From).Counts() {
			return nil
		}
		leavers = append(leavers, e.From)
	}
	if len(a.participants)-len(leavers) < 2 {
		return nil
	}
	return leavers
}

// YieldsTo returns the amendment that this one should give way to, or nil.
//
// After an exit, two of the rest may each propose to go on. Each has then signed its own
// terms, and by rule 3 neither can sign the other's. So that exactly one gives way, everyone
// prefers terms that all have signed, and otherwise the lowest digest.
func (a *Agreement) YieldsTo() *Agreement {
	if !a.isGoingOn() || a.AllSigned() {
		return nil
	}
	if first := a.Parent().preferredAmendments()[a.dropsKey()]; first != a {
		return first
	}
	return nil
}

// Displaces returns terms on which our signature stands, and that yield to these, or nil.
func (a *Agreement) Displaces() *Agreement {
	if !a.isGoingOn() {
		return nil
	}
	for _, other := range a.othersSignedInLine() {
		if other.YieldsTo() == a {
			return other
		}
	}
	return nil
}

// isGoingOn reports whether it is a well-formed amendment that drops parties, and is under way.
func (a *Agreement) isGoingOn() bool {
	return len(a.without) > 0 && len(a.Proposals) > 0 && a.Parent() != nil && a.fitsParent() && a.UnderWay()
}

// dropsKey is equal for amendments that drop the same parties.
func (a *Agreement) dropsKey() string {
	return fmt.Sprint(slices.Compact(slices.SortedFunc(slices.Values(a.without), byDID)))
}

// preferredAmendments returns, by their dropsKey, the amendments that the others yield to.
func (a *Agreement) preferredAmendments() map[string]*Agreement {
	if a.preferred != nil {
		return a.preferred
	}
	a.preferred = map[string]*Agreement{}
	order := func(x, y *Agreement) int {
		return cmp.Or(before(x.AllSigned(), y.AllSigned()), strings.Compare(x.Terms.Digest(), y.Terms.Digest()))
	}
	for _, next := range slices.SortedFunc(slices.Values(Keep(a.Amendments(), (*Agreement).isGoingOn)), order) {
		a.preferred[next.dropsKey()] = cmp.Or(a.preferred[next.dropsKey()], next)
	}
	return a.preferred
}

// UnprovenDeparture returns a departure from these terms that brought an amendment into
// force for us, and that we cannot pass on. Whoever did not get it from the leaver still
// waits for it. It is nil if there is none, or once we have ended the terms ourselves.
func (a *Agreement) UnprovenDeparture() *gate.Signal {
	if a.SupersededBy == nil || a.ClosedBy == nil {
		return nil
	}
	enclosable := a.enclosable()
	proven := func(party did.DID) bool {
		return slices.ContainsFunc(enclosable, func(e *gate.Signal) bool { return e.From == party })
	}
	if proven(a.book.us) {
		return nil
	}
	for _, next := range a.Amendments() {
		for _, e := range next.Departures() {
			if !proven(e.From) && next.Signed() && next.TookEffect() {
				return e
			}
		}
	}
	return nil
}
