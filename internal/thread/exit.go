package thread

import (
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/sign"
)

type exit struct {
	*gate.Signal
	body envelope.Exit
	// shown is whether it is a step of some thread with its own peer.
	shown bool
	// closed is an agreement that it closes, if any.
	closed *Deal
}

// A target is what an exit leaves, as a key to find it by.
type target struct {
	kind envelope.TargetType
	id   string
}

// withdrawn is the kind of target that a withdrawal has.
const withdrawn envelope.TargetType = "signal"

var wholePeer = target{kind: envelope.TargetPeer}

func agreementTarget(id string) target { return target{envelope.TargetAgreement, strings.ToLower(id)} }

func (s *Story) addExit(signal *gate.Signal) {
	e, p := &exit{Signal: signal}, s.party(signal.Peer())
	e.body, _ = signal.Body.(envelope.Exit)
	keys := []target{{e.body.TargetType, e.body.Target}}
	switch {
	case e.body.TargetType == envelope.TargetPeer:
		keys = []target{wholePeer}
	case signal.Env.Withdraws() != "":
		keys = []target{{withdrawn, signal.Env.Withdraws()}}
	case e.body.AgreementID() != "":
		keys = append(keys, agreementTarget(e.body.AgreementID()))
	}
	for _, key := range keys {
		p.exits[key] = append(p.exits[key], e)
	}
	for _, digest := range signal.Env.Closes() {
		s.closing[digest] = append(s.closing[digest], e)
	}
	s.exits = append(s.exits, e)
}

func exitsByDate(a, b *exit) int {
	if c := a.SentAt.Compare(b.SentAt); c != 0 {
		return c
	}
	return strings.Compare(a.ID+a.From.String()+a.To.String(), b.ID+b.From.String()+b.To.String())
}

func (s *Story) sortExits() {
	same := func(a, b *exit) bool { return exitsByDate(a, b) == 0 }
	slices.SortStableFunc(s.exits, exitsByDate)
	s.exits = slices.CompactFunc(s.exits, same)
	for _, p := range s.parties {
		for _, list := range p.exits {
			slices.SortStableFunc(list, exitsByDate)
		}
	}
}

// withdrawals returns the exits, of any standing, in which n's sender takes it back.
func (n *node) withdrawals() []*exit {
	var found []*exit
	for _, e := range n.party.exits[target{withdrawn, n.id}] {
		if digest := e.Refs.SubjectDigest; e.Ours() == n.ours && (n.ours || digest == "" || digest == n.digest) {
			found = append(found, e)
		}
	}
	return found
}

func firstCounting(exits []*exit) *exit {
	if i := slices.IndexFunc(exits, func(e *exit) bool { return e.Counts() }); i >= 0 {
		return exits[i]
	}
	return nil
}

// exitsClosing returns, by date, each exit of any standing that would close a deal:
//
//  1. a participant's that lists its digest, whatever the dates;
//  2. the withdrawal of a proposal of it;
//  3. a participant's, to another, whose target covers it, and whose sender had
//     signed by then.
func (s *Story) exitsClosing(d *Deal) []*exit {
	participants := d.Terms.Participants()
	var found []*exit
	for _, e := range s.closing[d.Terms.Digest()] {
		if slices.Contains(participants, e.From) {
			found = append(found, e)
		}
	}
	for _, n := range d.proposals {
		found = append(found, n.withdrawals()...)
	}
	targets := []target{
		wholePeer, agreementTarget(d.Terms.ID()),
		{envelope.TargetProject, d.Terms.ProjectID()}, {envelope.TargetSyndicate, d.Terms.SyndicateID()},
	}
	for _, peer := range participants {
		if s.parties[peer] == nil || !slices.Contains(participants, s.us) {
			continue
		}
		for _, key := range targets {
			for _, e := range s.parties[peer].exits[key] {
				if c := d.consents[e.From]; c != nil && !e.SentAt.Before(c.at) {
					found = append(found, e)
				}
			}
		}
	}
	slices.SortStableFunc(found, exitsByDate)
	return slices.Compact(found)
}

// unsettledSince returns the date of the last word on a subject, if leaving the
// peer would end it: someone still has to move, or it is a project under way.
func (n *node) unsettledSince() (time.Time, bool) {
	switch {
	case n.kind == envelope.KindRespond, n.standing == sign.Disowned, n.replacedBy != nil, n.detail != nil && n.concludes:
		return time.Time{}, false
	case n.answer == nil:
		return n.sentAt, true
	}
	state, turn := n.outcome()
	return n.answer.sentAt, turn != Nobody || state == Accepted && n.isProject
}

// ending returns the exit that ends a tension or a proposal, or nil.
func (s *Story) ending(n *node) *exit {
	if e := firstCounting(n.withdrawals()); e != nil {
		return e
	}
	if n.detail != nil && n.deal != nil && n.deal.ClosedBy != nil && (n.answer == nil || n.answer.decision != envelope.Withdraw) {
		// Each thread shows the exit that its own two parties exchanged, if they did.
		for _, e := range n.deal.exits {
			if e.Counts() && e.Peer() == n.party.did {
				return e
			}
		}
		return firstCounting(n.deal.exits)
	}
	since, unsettled := n.unsettledSince()
	if !unsettled {
		return nil
	}
	left := n.party.exits[wholePeer]
	later := sort.Search(len(left), func(i int) bool { return left[i].SentAt.After(since) })
	if e := firstCounting(left[later:]); e != nil && e.SentAt.Sub(s.now) <= limits.Ahead {
		return e
	}
	return nil
}

// exits returns those that a subject's thread shows: the one that ended it, and any
// other between its two parties that also closes its agreement. Terms that were
// proposed many times show those others once, with the latest proposal.
func (n *node) exits() []*exit {
	if n.endedBy == nil {
		return nil
	}
	all := []*exit{n.endedBy}
	if n.detail != nil && n.deal != nil && n.deal.latest[n.party] == n {
		for _, e := range n.deal.exits {
			// A later exit from the whole peer says more than this agreement's end.
			if e.Counts() && e.Peer() == n.party.did && (e.body.TargetType != envelope.TargetPeer || len(e.Env.Closes()) > 0) {
				all = append(all, e)
			}
		}
	}
	return all
}

// placeExits gives each exit to the threads that it ends. One that ends none
// with its peer becomes a thread of its own.
func (s *Story) placeExits() {
	for _, n := range s.nodes {
		if n.kind == envelope.KindRespond {
			continue
		}
		n.endedBy = s.ending(n)
		for _, e := range n.exits() {
			e.shown = e.shown || e.Peer() == n.party.did
		}
	}
	for _, e := range s.exits {
		if !e.shown && e.Standing != sign.Stray {
			n := s.newNode(e.Signal)
			n.detail = &detail{exit: e}
			s.nodes = append(s.nodes, n)
		}
	}
}

// Exits returns the exits that count, by date.
func (s *Story) Exits() []*gate.Signal {
	var all []*gate.Signal
	for _, e := range s.exits {
		if e.Counts() {
			all = append(all, e.Signal)
		}
	}
	return all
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
