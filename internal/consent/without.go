package consent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/sign"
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

// DoubtedDeparture returns the doubtful departure of these terms, or of some that they descend from, or nil.
func (a *Agreement) DoubtedDeparture() *gate.Signal {
	for each := a; each != nil; each = each.Parent() {
		if e := each.doubtfulDeparture(); e != nil {
			return e
		}
	}
	return nil
}

// UnrecognizedLeaver returns a party whose departure would put an amendment in force and end
// a dispute over these terms, if only we still recognized it. It is zero if there is none.
func (a *Agreement) UnrecognizedLeaver() did.DID {
	for _, each := range append(Keep(a.Amendments(), (*Agreement).Stands), a) {
		if e := each.DoubtedDeparture(); e != nil && e.Standing == sign.Stray && a.book.unrecognized[e.From] {
			return e.From
		}
	}
	return did.DID{}
}

// WentOn reports whether the terms are superseded by an amendment that drops a party.
func (a *Agreement) WentOn() bool { return a.SupersededBy != nil && len(a.SupersededBy.without) > 0 }

// WentOnInVain reports whether that amendment is closed, and was the last in its line.
func (a *Agreement) WentOnInVain() bool {
	return a.WentOn() && a.SupersededBy.ClosedBy != nil && a.SupersededBy.SupersededBy == nil
}

// followsExit reports whether an amendment may be signed although its parent is over: it
// drops a party that has left, and it would undo no other amendment.
func (a *Agreement) followsExit() bool {
	return len(a.WaitsFor()) < len(a.without) && (a.Parent().SupersededBy == nil || a.Parent().WentOnInVain())
}

// wasGivenUp reports whether an amendment was withdrawn, or was left while it still waited.
// That goes by dates, so it serves only for advice.
func (a *Agreement) wasGivenUp() bool {
	return a.Withdrawn() || slices.ContainsFunc(a.Departures(), func(e *gate.Signal) bool {
		return a.ClosedBy != nil && a.ClosedBy.SentAt.Before(e.SentAt)
	})
}

// MayGoOnWithout returns the parties whose exits have ended terms that all had signed, if
// the rest could sign them anew and nobody has yet proposed that.
func (a *Agreement) MayGoOnWithout() []did.DID {
	live := func(next *Agreement) bool { return next.Stands() || next.Ours() && next.UnderWay() }
	if slices.ContainsFunc(a.Amendments(), live) {
		return nil
	}
	return a.Leavers()
}

// Leavers is MayGoOnWithout, whether or not anyone has proposed to go on.
func (a *Agreement) Leavers() []did.DID {
	if a.ClosedBy == nil || !a.Signed() || !a.Ready() || a.Withdrawn() {
		return nil
	}
	// An amendment that was given up has still superseded them, but the rest can try again.
	if tryAgain := a.WentOnInVain() && a.SupersededBy.wasGivenUp(); a.SupersededBy != nil && !tryAgain {
		return nil
	}
	leavers := slices.DeleteFunc(a.Others(), func(p did.DID) bool { return !a.departure(p).Counts() })
	byOneWhoStays := slices.ContainsFunc(a.Endings(), func(e *gate.Signal) bool {
		// Breaking with the leaver afterwards is no reason not to go on with the rest.
		breaksWithLeaver := e.Ours() && len(e.Env.Closes()) == 0 && slices.Contains(leavers, e.To)
		return e.Counts() && !slices.Contains(leavers, e.From) && !breaksWithLeaver
	})
	if byOneWhoStays || len(a.participants)-len(leavers) < 2 {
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

// UnprovenDeparture returns a departure from these terms that we cannot pass on, and on which
// an amendment rests or may yet rest. Whoever did not get it from the leaver still has the terms
// in force. It is nil if there is none, or once we have ended the terms ourselves.
func (a *Agreement) UnprovenDeparture() *gate.Signal {
	if a.NeedsOurExit() {
		mayGoOn := len(a.MayGoOnWithout()) > 0 || slices.ContainsFunc(a.Amendments(), (*Agreement).isGoingOn)
		if e := a.departure(a.ClosedBy.From); mayGoOn && e.Counts() {
			return e
		}
	}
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
