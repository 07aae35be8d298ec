// Package thread works out where conversations and agreements stand: what is
// answered, what is closed, and whose turn it is. It does no I/O, and its answers
// depend on which records it is given, never on their order.
//
// Add what the gate made of each signal and agreement file to a [Story], call
// [Story.Finish], then read it.
package thread

import (
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Trust is how we stand with a peer.
type Trust int

// The kinds of trust.
const (
	Untrusted Trust = iota // never recognized, or its recognition is damaged
	Recognized
	Withdrawn
)

// A Story is a set of records, seen by one murmuration. It holds only a small
// node for most signals, because there may be hundreds of thousands.
type Story struct {
	us      did.DID
	now     time.Time
	parties map[did.DID]*party
	nodes   []*node
	threads [][]*node // set by Finish
	rounds  map[string][]*node

	exits []*exit
	// closing has exits by the terms digests that they list.
	closing map[string][]*exit

	deals     map[string]*Deal   // by terms digest
	dealsByID map[string][]*Deal // by id in lower case
	amending  map[string][]*Deal // by the digest that they amend
}

// A party has the signals between us and one peer. Ids are unique only by sender.
type party struct {
	did          did.DID
	trust        Trust
	ours, theirs map[string]*node
	// sharing has, for an absent record or an agreement id, a signal that names it.
	sharing map[string]*node
	// exits are by target.
	exits map[target][]*exit
	// strayAnswers has the ids of our signals that a stray response names.
	strayAnswers map[string]bool
}

// A node is a tension, proposal or response, or an exit that is a thread by itself.
type node struct {
	party    *party
	id       string
	sentAt   time.Time
	kind     envelope.Kind
	standing sign.Standing
	title    string
	digest   string // of a peer's tension or proposal
	*detail

	joined *node // towards the thread's first signal, as in union-find
	answer *node // the response that counts
	// endedBy is the exit that withdrew it, closed its agreement, or left its peer.
	endedBy    *exit
	replacedBy *node // a later tension or proposal that builds on it

	ours  bool
	visit uint8 // for causalOrder
}

// detail is what a tension that opens a thread lacks.
type detail struct {
	refs    envelope.Refs
	parents []*node
	missing []string
	issue   string

	// Of a proposal:
	previousID string
	stage      envelope.Stage
	isProject  bool
	deadline   string
	round      string
	agreement  string
	deal       *Deal // if it is final, and of an agreement
	concludes  bool
	// signal is kept for whatever carries a co-signature.
	signal *gate.Signal

	// Of a response:
	decision envelope.Decision
	concerns []string

	// Of an exit:
	exit *exit
}

// New returns an empty story. The time serves only to keep an exit that is dated
// far ahead from ending conversations that have yet to start.
func New(us did.DID, now time.Time) *Story {
	return &Story{
		us: us, now: now, parties: map[did.DID]*party{}, rounds: map[string][]*node{}, closing: map[string][]*exit{},
		deals: map[string]*Deal{}, dealsByID: map[string][]*Deal{}, amending: map[string][]*Deal{},
	}
}

func (s *Story) party(id did.DID) *party {
	if s.parties[id] == nil {
		s.parties[id] = &party{
			did: id, ours: map[string]*node{}, theirs: map[string]*node{}, sharing: map[string]*node{},
			exits: map[target][]*exit{}, strayAnswers: map[string]bool{},
		}
	}
	return s.parties[id]
}

func (p *party) from(us bool) map[string]*node {
	if us {
		return p.ours
	}
	return p.theirs
}

func (s *Story) newNode(signal *gate.Signal) *node {
	// Text is copied, so that a node does not keep its whole file alive.
	return &node{
		party: s.party(signal.Peer()), id: strings.Clone(signal.ID), sentAt: signal.SentAt,
		kind: signal.Kind, standing: signal.Standing, ours: signal.Ours(),
	}
}

// Add takes a signal of any standing. Adding one twice changes nothing.
func (s *Story) Add(signal *gate.Signal) {
	if signal.Kind == envelope.KindExit {
		s.addExit(signal)
		return
	}
	n := s.newNode(signal)
	if n.standing == sign.Stray {
		if _, id := signal.Refs.Subject(); !n.ours && n.kind == envelope.KindRespond {
			n.party.strayAnswers[id] = true
		}
		return
	}
	if n.party.from(n.ours)[n.id] != nil {
		return
	}
	switch b := signal.Body.(type) {
	case envelope.Tension:
		if n.title = Title(b.Conditions); signal.Refs != (envelope.Refs{}) {
			n.detail = &detail{refs: signal.Refs}
		}
	case envelope.Proposal:
		s.describeProposal(n, signal, b)
	case envelope.Response:
		n.detail = &detail{refs: signal.Refs, decision: b.Decision, concerns: b.Concerns, signal: signal.Reply().Accept}
	}
	if !n.ours && n.kind != envelope.KindRespond {
		n.digest = signal.Env.Digest()
	}
	if n.standing == sign.Disowned {
		// Its text is a thief's.
		if n.title = ""; n.detail != nil {
			n.concerns, n.deadline = nil, ""
		}
	}
	n.party.from(n.ours)[n.id] = n
	s.nodes = append(s.nodes, n)
}

func (s *Story) describeProposal(n *node, signal *gate.Signal, p envelope.Proposal) {
	n.title = Title(p.Title)
	n.detail = &detail{
		refs: signal.Refs, previousID: signal.PreviousStage(), stage: p.Stage, isProject: p.Type == envelope.TypeProject, deadline: p.Deadline,
	}
	if p.Agreement != nil {
		n.agreement = p.Agreement.ID()
	}
	if terms := signal.Terms(); terms != nil {
		n.deal, n.signal, n.concludes = s.deal(terms), signal, signal.Env.Concludes()
		n.deal.proposals = append(n.deal.proposals, n)
	} else if n.ours && p.Round != "" {
		n.round = p.Round
		s.rounds[p.Round] = append(s.rounds[p.Round], n)
	}
}

// Title returns the start of a text's first line.
func Title(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	count := 0
	for i := range line {
		if count++; count > limits.Title {
			return line[:i] + "…"
		}
	}
	return strings.Clone(strings.TrimSpace(line))
}

// Finish works everything out, in this order, since each step needs the last:
//
//  1. signals are linked to those that they name, which makes threads;
//  2. each tension and proposal gets the answer that counts;
//  3. agreements get their signatures, their exits, and then their states;
//  4. exits are placed in the threads that they end, or stand alone.
func (s *Story) Finish(trustOf func(did.DID) (Trust, error)) (err error) {
	for _, p := range s.parties {
		if p.trust, err = trustOf(p.did); err != nil {
			return err
		}
	}
	slices.SortFunc(s.nodes, byDate)
	s.sortExits()
	s.link()
	s.findAnswers()
	s.settleDeals()
	s.placeExits()
	s.group()
	return nil
}
