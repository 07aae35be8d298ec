package thread

import (
	"slices"
	"sort"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/sign"
)

// This file says which threads an exit ends, and where it is shown. Package consent
// says which agreements it closes.

// openSince returns the date of the last word on a subject, if leaving the
// peer would end it: someone still has to move, or it is a project under way.
func (n *node) openSince() (time.Time, bool) {
	switch {
	case n.kind == envelope.KindRespond, n.standing == sign.Disowned, n.replacedBy != nil:
		return time.Time{}, false
	case n.isConclusion(), n.terms() != nil && n.terms().Complete():
		return time.Time{}, false
	case n.answer == nil:
		return n.sentAt, true
	}
	state, turn := n.outcome()
	return n.answer.sentAt, turn != inbox.TurnNobody || state == inbox.ThreadAccepted && n.isProject
}

// ending returns what ends a tension or a proposal, or nil.
func (g *Graph) ending(n *node) *gate.Signal {
	if e := gate.FirstCounting(g.Withdrawals(n.party.did, n.ours, n.id, n.digest)); e != nil {
		return e
	}
	if a := n.terms(); a != nil && a.ClosedBy != nil && (n.answer == nil || n.answer.decision != envelope.Withdraw) {
		// Each thread shows the ending that its own two parties exchanged, if they did.
		for _, e := range a.Endings() {
			if e.Counts() && n.party.exchanged(e) {
				return e
			}
		}
		return a.ClosedBy
	}
	// A thread of final terms is closed only if they are.
	since, open := n.openSince()
	if !open || n.terms() != nil {
		return nil
	}
	left := n.party.left
	later := sort.Search(len(left), func(i int) bool { return left[i].SentAt.After(since) })
	// An exit that is dated far ahead must not end conversations that have yet to start.
	if e := gate.FirstCounting(left[later:]); e != nil && e.SentAt.Sub(g.now) <= limits.Ahead {
		return e
	}
	return nil
}

// exchanged reports whether an ending went directly between us and this peer.
func (p *party) exchanged(e *gate.Signal) bool { return !e.Enclosed && e.Peer() == p.did }

// endings returns those that a subject's thread shows: the one that ended it, and any
// other exit between its two parties that also closes its agreement. Terms that were
// proposed many times show those others once, with the latest proposal.
func (n *node) endings() []*gate.Signal {
	if n.endedBy == nil {
		return nil
	}
	all := []*gate.Signal{n.endedBy}
	if a := n.terms(); a != nil && n.party.latest[a] == n {
		for _, e := range a.Endings() {
			// A further exit from the peer that lists no terms says nothing about this agreement.
			body, isExit := e.Body.(envelope.Exit)
			aboutTerms := body.TargetType != envelope.TargetPeer || len(e.Env.Closes()) > 0
			if isExit && aboutTerms && e.Counts() && n.party.exchanged(e) {
				all = append(all, e)
			}
		}
	}
	return all
}

// placeExits gives each exit to the threads that it ends. One that ends none
// with its peer becomes a thread of its own.
func (g *Graph) placeExits() {
	shown := map[*gate.Signal]bool{}
	for _, n := range g.nodes {
		if n.kind == envelope.KindRespond {
			continue
		}
		n.endedBy = g.ending(n)
		for _, e := range n.endings() {
			shown[e] = shown[e] || n.party.exchanged(e)
		}
	}
	closes := map[*gate.Signal]*consent.Agreement{}
	for _, a := range slices.Backward(g.Agreements()) {
		for _, e := range a.Endings() {
			// An exit that comes after an offer was declined has closed nothing.
			if e == a.ClosedBy || a.Complete() || len(e.Env.Closes()) > 0 {
				closes[e] = a
			}
		}
	}
	for _, e := range g.exits {
		if !shown[e] && e.Standing != sign.Stray {
			n := g.newNode(e)
			n.detail = &detail{signal: e, closed: closes[e]}
			g.nodes = append(g.nodes, n)
		}
	}
}

// Exits returns the exits between us and our peers that count, by date.
func (g *Graph) Exits() []*gate.Signal {
	return slices.DeleteFunc(slices.Clone(g.exits), func(e *gate.Signal) bool { return !e.Counts() })
}

// OpenSince returns the date of the last word in each conversation with a peer
// that leaving it would end.
func (g *Graph) OpenSince(peer did.DID) []time.Time {
	var dates []time.Time
	for _, n := range g.nodes {
		if n.party.did != peer || n.kind == envelope.KindExit || n.endedBy != nil {
			continue
		}
		if since, open := n.openSince(); open {
			dates = append(dates, since)
		}
	}
	return dates
}

// EndingStep returns the step of an exit, or of an answer of exit that is shown outside
// its own thread.
func (g *Graph) EndingStep(e *gate.Signal) inbox.Step {
	step := inbox.Step{
		ID: e.ID, From: e.From, To: e.To, Kind: envelope.KindExit, SentAt: e.SentAt,
		Standing: unlessValid(e.Standing), PassedOn: e.Enclosed,
	}
	if e.Enclosed && !e.Ours() {
		step.To = g.Us()
	}
	if !e.Counts() {
		return step
	}
	body, isExit := e.Body.(envelope.Exit)
	step.Reason = e.Reason()
	switch left := g.Agreement(body.AgreementID()); {
	case !isExit:
		step.TargetType, step.Target = inbox.TargetProposal, e.Refs.ProposalID
	case e.Env.Withdraws() != "":
		step.TargetType, step.Target = inbox.TargetSignal, e.Env.Withdraws()
	case left != nil:
		// The exit names one set of terms by digest, and a person knows them by id.
		step.TargetType, step.Target = envelope.TargetAgreement, left.Terms.ID()
	case body.AgreementID() != "":
		step.TargetType, step.Target = envelope.TargetAgreement, body.AgreementID()
	default:
		step.TargetType, step.Target = body.TargetType, body.Target
	}
	step.Leaves = string(step.TargetType) + " " + step.Target
	return step
}
