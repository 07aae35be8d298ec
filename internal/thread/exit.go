package thread

import (
	"slices"
	"sort"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/sign"
)

// This file says which threads an exit ends, and where it is shown. Package consent
// says which agreements it closes.

// unsettledSince returns the date of the last word on a subject, if leaving the
// peer would end it: someone still has to move, or it is a project under way.
func (n *node) unsettledSince() (time.Time, bool) {
	switch {
	case n.kind == envelope.KindRespond, n.standing == sign.Disowned, n.replacedBy != nil, n.detail != nil && n.concludes:
		return time.Time{}, false
	case n.terms() != nil && n.terms().Complete():
		return time.Time{}, false
	case n.answer == nil:
		return n.sentAt, true
	}
	state, turn := n.outcome()
	return n.answer.sentAt, turn != Nobody || state == Accepted && n.isProject
}

// ending returns what ends a tension or a proposal, or nil.
func (s *Story) ending(n *node) *gate.Signal {
	if e := gate.FirstCounting(s.Withdrawals(n.party.did, n.ours, n.id, n.digest)); e != nil {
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
	since, unsettled := n.unsettledSince()
	if !unsettled || n.terms() != nil {
		return nil
	}
	left := n.party.left
	later := sort.Search(len(left), func(i int) bool { return left[i].SentAt.After(since) })
	if e := gate.FirstCounting(left[later:]); e != nil && e.SentAt.Sub(s.now) <= limits.Ahead {
		return e
	}
	return nil
}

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
			// A later exit from the whole peer says more than this agreement's end.
			body, isExit := e.Body.(envelope.Exit)
			if isExit && e.Counts() && n.party.exchanged(e) && (body.TargetType != envelope.TargetPeer || len(e.Env.Closes()) > 0) {
				all = append(all, e)
			}
		}
	}
	return all
}

// placeExits gives each exit to the threads that it ends. One that ends none
// with its peer becomes a thread of its own.
func (s *Story) placeExits() {
	shown := map[*gate.Signal]bool{}
	for _, n := range s.nodes {
		if n.kind == envelope.KindRespond {
			continue
		}
		n.endedBy = s.ending(n)
		for _, e := range n.endings() {
			shown[e] = shown[e] || n.party.exchanged(e)
		}
	}
	closes := map[*gate.Signal]*consent.Agreement{}
	for _, a := range slices.Backward(s.Agreements()) {
		for _, e := range a.Endings() {
			// An exit that comes after an offer was declined has closed nothing.
			if e == a.ClosedBy || a.Complete() || len(e.Env.Closes()) > 0 {
				closes[e] = a
			}
		}
	}
	for _, e := range s.exits {
		if !shown[e] && e.Standing != sign.Stray {
			n := s.newNode(e)
			n.detail = &detail{signal: e, closed: closes[e]}
			s.nodes = append(s.nodes, n)
		}
	}
}

// Exits returns the exits between us and our peers that count, by date.
func (s *Story) Exits() []*gate.Signal {
	return slices.DeleteFunc(slices.Clone(s.exits), func(e *gate.Signal) bool { return !e.Counts() })
}

// Unsettled returns the date of the last word in each conversation with a peer
// that leaving it would end.
func (s *Story) Unsettled(peer did.DID) []time.Time {
	var dates []time.Time
	for _, n := range s.nodes {
		if n.party.did != peer || n.kind == envelope.KindExit || n.endedBy != nil {
			continue
		}
		if since, unsettled := n.unsettledSince(); unsettled {
			dates = append(dates, since)
		}
	}
	return dates
}

// EndingStep returns the step of an exit, or of an answer of exit that is shown outside
// its own thread.
func (s *Story) EndingStep(e *gate.Signal) Step {
	step := Step{ID: e.ID, From: e.From, To: e.To, Kind: envelope.KindExit, SentAt: e.SentAt, Standing: unlessValid(e.Standing)}
	if step.PassedOn = e.Enclosed; e.Enclosed && !e.Ours() {
		step.To = s.us
	}
	if !e.Counts() {
		return step
	}
	body, isExit := e.Body.(envelope.Exit)
	step.Reason = e.Reason()
	switch left := s.Agreement(body.AgreementID()); {
	case !isExit:
		step.TargetType, step.Target = "proposal", e.Refs.ProposalID
	case e.Env.Withdraws() != "":
		step.TargetType, step.Target = "signal", e.Env.Withdraws()
	case left != nil:
		step.TargetType, step.Target = envelope.TargetAgreement, left.Terms.ID() // it names one set of terms, by digest
	case body.AgreementID() != "":
		step.TargetType, step.Target = envelope.TargetAgreement, body.AgreementID()
	default:
		step.TargetType, step.Target = body.TargetType, body.Target
	}
	step.Leaves = string(step.TargetType) + " " + step.Target
	return step
}
