package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/custom"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/sign"
)

// This file has the rules for leaving: what an exit closes, who is told, and how it is dated.

// A Leaving is the agreements that one call leaves. Each of their other participants
// gets an exit from them.
type Leaving struct {
	// Closed has the agreements, each followed by the amendments that close with it.
	Closed []*consent.Agreement
	// named has those that the person named, and targets what the exit from each one names.
	named   []*consent.Agreement
	targets map[*consent.Agreement]string
	// reason is why we leave, and audience has those who may read it, and the application's fields.
	reason   string
	custom   custom.Fields
	audience []did.DID
}

// ClosedByLeaving returns the digests of the terms that an exit from a peer, a project or
// a syndicate closes: those that it covers, that are not over, and that we or all have signed.
//
// It adds terms that others have left, unless the peer is one of those. The rest may be about
// to go on, and can do so without us only once we have left too.
func ClosedByLeaving(g *thread.Graph, peer did.DID, e envelope.Exit) []string {
	return consent.Digests(consent.Keep(g.CoveredBy(peer, e), func(a *consent.Agreement) bool {
		leavers := a.Leavers()
		return !a.Over() && (a.Signed() || a.Complete()) || len(leavers) > 0 && !slices.Contains(leavers, peer)
	}))
}

// CheckTarget refuses an exit from a project or a syndicate that closes nothing, where the
// peer has terms with us in one whose id only looks the same. An exit cannot be taken back.
func CheckTarget(g *thread.Graph, peer did.DID, e envelope.Exit) error {
	if e.TargetType == envelope.TargetPeer || len(g.CoveredBy(peer, e)) > 0 {
		return nil
	}
	for _, a := range g.Agreements() {
		id := a.Terms.ProjectID()
		if e.TargetType == envelope.TargetSyndicate {
			id = a.Terms.SyndicateID()
		}
		if id != "" && a.Stands() && a.Names(peer) && record.Skeleton(id) == record.Skeleton(e.Target) {
			return notAllowed("no agreement belongs to the %s %s, but %s belongs to %s; spell it exactly so",
				e.TargetType, record.Quote(e.Target), a.Terms.ID(), record.Quote(id))
		}
	}
	return nil
}

// LeaveTerms plans our leaving of the terms with these digests, which exits from peers
// have closed. The reason for those exits is not passed on.
func LeaveTerms(g *thread.Graph, digests []string) *Leaving {
	d := &Leaving{targets: map[*consent.Agreement]string{}}
	for _, digest := range digests {
		if a := g.Agreement(digest); a != nil {
			d.close(a, a.ExitTarget())
		}
	}
	return d
}

// LeaveAgreement plans our leaving of the agreement that an exit names. to has the
// participants that the person named, if any.
func LeaveAgreement(g *thread.Graph, to []did.DID, e envelope.Exit) (*Leaving, error) {
	all, target, err := leavable(g, e.Target)
	if err != nil {
		return nil, err
	}
	d := &Leaving{named: all, targets: map[*consent.Agreement]string{}, reason: e.Reason, custom: e.Custom}
	if len(to) > 0 {
		// Anyone can offer us other terms under the same id.
		d.named = consent.Keep(all, func(a *consent.Agreement) bool { return slices.ContainsFunc(to, a.Names) })
	}
	for _, peer := range to {
		if d.With(peer) == nil {
			return nil, notAllowed("%s is not a participant of %s", peer, all[0].Terms.ID())
		}
	}
	for _, a := range d.named {
		d.close(a, target)
	}

	// The reason is for the participants of the closed terms that we signed or, if we signed
	// none, of those that were named. So an outsider does not get to read it by offering us
	// an amendment, or terms under the same id.
	d.audience = slices.Clone(to)
	signed := consent.Keep(d.Closed, (*consent.Agreement).Signed)
	if len(signed) == 0 {
		signed = d.named
	}
	for _, a := range signed {
		d.audience = append(d.audience, a.Others()...)
	}
	return d, nil
}

// leavable returns the agreements that a person means by a name, and what the exit names.
func leavable(g *thread.Graph, name string) (_ []*consent.Agreement, target string, _ error) {
	found, byProposal := g.Named(name)
	switch {
	case !byProposal || len(found) == 0:
		target = name
	case len(found) == 1:
		target = found[0].Terms.Digest()
	default:
		return nil, "", notAllowed("several proposals have the id %s; name the terms by their digest: %s",
			name, record.Choices(consent.Digests(found)))
	}
	ours := consent.Keep(found, (*consent.Agreement).Ours)
	if len(ours) == 0 {
		return nil, "", fmt.Errorf("%w: we take part in no agreement, and no final proposal, with the id %s",
			inbox.ErrNotFound, record.Quote(name))
	}
	current := consent.Keep(ours, func(a *consent.Agreement) bool {
		return a.SupersededBy == nil || a.UnprovenDeparture() != nil
	})
	if len(current) == 0 {
		return nil, "", errSuperseded(ours[len(ours)-1], "leave")
	}
	return current, target, nil
}

// close adds an agreement, and the amendments that rule 2 closes with it. Those need exits
// of their own, because a party that an amendment adds would not hear of one from the parent.
func (d *Leaving) close(a *consent.Agreement, target string) {
	if d.targets[a] != "" {
		return
	}
	d.Closed = append(d.Closed, a)
	d.targets[a] = target
	d.closeAmendments(a)
}

// closeAmendments goes on past an amendment that is over, since rule 2 does too.
func (d *Leaving) closeAmendments(a *consent.Agreement) {
	for _, amendment := range consent.Keep(a.Amendments(), (*consent.Agreement).Ours) {
		closedAlready := amendment.ClosedBy != nil && (!amendment.ClosedBy.Ours() || amendment.Withdrawn())
		if amendment.SupersededBy == nil && !closedAlready {
			d.close(amendment, amendment.ExitTarget())
		} else {
			d.closeAmendments(amendment)
		}
	}
}

// With returns the first of the agreements that the person named in which a peer takes part, or nil.
func (d *Leaving) With(peer did.DID) *consent.Agreement {
	for _, a := range d.named {
		if a.Names(peer) {
			return a
		}
	}
	return nil
}

// ExitTo returns the exit that tells a peer that we leave one of the agreements, and the
// digests that it lists.
func (d *Leaving) ExitTo(peer did.DID, a *consent.Agreement) (_ envelope.Exit, closes []string) {
	e := envelope.Exit{TargetType: envelope.TargetAgreement, Target: a.Terms.ID()}
	if slices.Contains(d.audience, peer) {
		e.Reason, e.Custom = d.reason, d.custom
	}
	// A default reason is made while the target is still the id, which a person can read.
	e.Reason = e.SignedFor(peer).Reason
	e.Target = d.targets[a]
	return e, consent.Digests(consent.Keep(d.Closed, func(other *consent.Agreement) bool {
		return d.targets[other] == e.Target && other.Names(peer)
	}))
}

// ClosedBy returns the ids of the agreements that these exits closed. It leaves out any
// that another ending had closed before.
func (d *Leaving) ClosedBy(exits []*gate.Signal) []string {
	return consent.IDs(consent.Keep(d.Closed, func(a *consent.Agreement) bool {
		closedIt := func(e *gate.Signal) bool { return gate.ByDate(e, a.ClosedBy) == 0 }
		return a.ClosedBy == nil || slices.ContainsFunc(exits, closedIt)
	}))
}

// Tells reports whether an exit of ours tells a peer that we have left an agreement. Among
// three or more, an exit from the peer is not enough, since the peer may not pass that on.
func Tells(exit *gate.Signal, peer did.DID, a *consent.Agreement) bool {
	body, _ := exit.Body.(envelope.Exit)
	return exit.To == peer && slices.Contains(exit.Env.Closes(), a.Terms.Digest()) &&
		(!a.AmongMany() || body.AgreementID() != "")
}

// SameExit reports whether an earlier signal is this exit of ours to a peer.
func SameExit(earlier *gate.Signal, to did.DID, e envelope.Exit) bool {
	before, isExit := earlier.Body.(envelope.Exit)
	return isExit && earlier.Ours() && earlier.To == to && before == e.SignedFor(to) && earlier.Env.Withdraws() == ""
}

// FinishExit dates the draft of an exit, and lists in it the terms that it closes. If an
// earlier exit says the same and ends all that this would, it returns that one instead.
// last is our latest exit to the peer, which may be nil, or newer than the graph.
func FinishExit(
	g *thread.Graph, d envelope.Draft, closes []string, last *gate.Signal,
) (_ envelope.Draft, earlier *gate.Signal) {
	e, _ := d.Body.(envelope.Exit)
	// Older readers close by date, so the exit must come after all that it ends.
	var ends []time.Time
	for _, a := range g.CoveredBy(d.To, e) {
		ends = append(ends, a.LastSigned())
	}
	if e.TargetType == envelope.TargetPeer {
		ends = append(ends, g.OpenSince(d.To)...)
	}
	ends = slices.DeleteFunc(ends, time.Time.IsZero)
	earliest := record.AfterAll(time.Time{}, g.Now(), ends...)
	d.SentAt = record.AfterAll(d.SentAt, g.Now(), ends...)

	exits := g.Exits()
	if last.Counts() {
		exits = append(exits, last)
	}
	for _, exit := range slices.Backward(exits) {
		if !exit.Ours() || exit.To != d.To {
			continue
		}
		endsAll := !exit.SentAt.Before(earliest) && listsAll(exit, closes)
		if endsAll && exit.Standing == sign.Current && SameExit(exit, d.To, e) {
			return envelope.Draft{}, exit
		}
		d.SentAt = record.AfterAll(d.SentAt, g.Now(), exit.SentAt)
	}
	return d.Closing(closes), nil
}

func listsAll(exit *gate.Signal, digests []string) bool {
	listed := exit.Env.Closes()
	return !slices.ContainsFunc(digests, func(digest string) bool { return !slices.Contains(listed, digest) })
}
