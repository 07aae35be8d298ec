// Package thread works out where conversations stand: what is answered, what is ended,
// and whose turn it is. It takes the states of agreements from package consent. It does
// no I/O, and its answers depend on which records it is given, never on their order.
//
// Add what the gate made of each signal and agreement file to a [Graph], call
// [Graph.Finish], then read it.
package thread

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/consent"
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
	Unrecognized // it was recognized once
)

// A Graph is some of one murmuration's signals, linked by their refs, with the book of
// the agreements in them. It holds only a small node for most signals, because there may
// be hundreds of thousands.
type Graph struct {
	*consent.Book
	now     time.Time
	parties map[did.DID]*party
	nodes   []*node
	threads [][]*node // set by Finish
	rounds  map[string][]*node
	exits   []*gate.Signal
	sizes   map[string]int // of terms, by their digest
}

// A party has the signals between us and one peer. Ids are unique only by sender.
type party struct {
	did          did.DID
	trust        Trust
	ours, theirs map[string]*node
	// sharing has, for each missing signal and each agreement id, one signal that names it.
	// Others that name the same join its thread.
	sharing map[string]*node
	// exits has the path of each exit.
	exits map[string]bool
	// left has the exits in which either of us leaves the other, by date.
	left []*gate.Signal
	// latest has the last proposal of each set of terms.
	latest map[*consent.Agreement]*node
	// strayAnswers has the ids of our signals that a stray response names.
	strayAnswers map[string]bool
	// compareExcess is how much of [limits.CompareExcess] its proposals have used.
	compareExcess int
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
	// endedBy is what withdrew it, closed its agreement, or left its peer.
	endedBy    *gate.Signal
	replacedBy *node // a later tension or proposal that builds on it

	ours  bool
	visit uint8 // for causalOrder
}

// detail is the rest of a node. It is nil for a tension that opens a thread, which is the
// commonest signal, to save memory.
type detail struct {
	refs       envelope.Refs
	parents    []*node
	missing    []string
	issue      string
	approvedBy []string

	// Of a proposal:
	previousID string
	stage      envelope.Stage
	isProject  bool
	deadline   string
	round      string
	offered    *agreement.Terms   // at any stage
	final      *consent.Agreement // if it is final, and of an agreement
	concludes  bool
	// signal is kept for an exit, and for whatever carries a co-signature.
	signal *gate.Signal

	// Of a response:
	decision envelope.Decision
	concerns []string

	// Of an exit:
	closed *consent.Agreement // one that it would close, if any
}

// terms returns the agreement that n is a final proposal of, or nil.
func (n *node) terms() *consent.Agreement {
	if n.detail == nil {
		return nil
	}
	return n.final
}

func (n *node) isConclusion() bool { return n.detail != nil && n.concludes }

// New returns an empty graph. now is the time by which dates that are far ahead are told,
// here and by the rules that use the graph.
func New(us did.DID, now time.Time) *Graph {
	return &Graph{
		Book: consent.New(us), now: now,
		parties: map[did.DID]*party{}, rounds: map[string][]*node{}, sizes: map[string]int{},
	}
}

// Now returns the time at which the graph was made.
func (g *Graph) Now() time.Time { return g.now }

func (g *Graph) party(id did.DID) *party {
	if g.parties[id] == nil {
		g.parties[id] = &party{
			did:          id,
			ours:         map[string]*node{},
			theirs:       map[string]*node{},
			sharing:      map[string]*node{},
			exits:        map[string]bool{},
			latest:       map[*consent.Agreement]*node{},
			strayAnswers: map[string]bool{},
		}
	}
	return g.parties[id]
}

// from returns our signals to the peer or, if us is false, the peer's to us.
func (p *party) from(us bool) map[string]*node {
	if us {
		return p.ours
	}
	return p.theirs
}

func (g *Graph) newNode(signal *gate.Signal) *node {
	// Text is copied, so that a node does not keep its whole file alive.
	return &node{
		party: g.party(signal.Peer()), id: strings.Clone(signal.ID), sentAt: signal.SentAt,
		kind: signal.Kind, standing: signal.Standing, ours: signal.Ours(),
	}
}

// Add takes a signal of any standing. Adding one twice changes nothing. A notice is in
// no thread: what it encloses goes to the agreement that it is about.
func (g *Graph) Add(signal *gate.Signal) {
	if signal.Kind == envelope.KindNotice {
		g.AddNotice(signal)
		return
	}
	if g.has(signal) {
		return
	}
	g.Book.Add(signal)
	if signal.Kind == envelope.KindExit {
		g.party(signal.Peer()).exits[signal.Path()] = true
		g.exits = append(g.exits, signal)
		return
	}
	n := g.newNode(signal)
	if n.standing == sign.Stray {
		if _, id := signal.Refs.Subject(); !n.ours && n.kind == envelope.KindRespond {
			n.party.strayAnswers[id] = true
		}
		return
	}
	switch b := signal.Body.(type) {
	case envelope.Tension:
		n.title = Title(b.Conditions)
		if signal.Refs != (envelope.Refs{}) {
			n.detail = &detail{refs: signal.Refs}
		}
	case envelope.Proposal:
		g.describeProposal(n, signal, b)
	case envelope.Response:
		n.detail = &detail{refs: signal.Refs, decision: b.Decision, concerns: b.Concerns, signal: signal.Reply().Accept}
	}
	if names := signal.Approved.Names; len(names) > 0 && !signal.Env.Concludes() {
		n.approvedBy = names
	}
	if !n.ours && n.kind != envelope.KindRespond {
		n.digest = signal.Env.Digest()
	}
	if n.standing == sign.Disowned {
		// Its text is a thief's, so none of it is shown.
		n.title = ""
		if n.detail != nil {
			n.concerns, n.deadline = nil, ""
		}
	}
	n.party.from(n.ours)[n.id] = n
	g.nodes = append(g.nodes, n)
}

// NoteFault takes, after [Graph.Add], why the list in a peer's conclusion does not verify.
func (g *Graph) NoteFault(conclusion *gate.Signal, fault error) {
	n := g.party(conclusion.Peer()).theirs[conclusion.ID]
	n.issue = "the conclusion " + n.id + " does not count: " + fault.Error()
	// Of several faults the greatest is kept, so that the order of adding does not matter.
	n.final.ConclusionFault = max(n.final.ConclusionFault, n.issue)
}

func (g *Graph) has(signal *gate.Signal) bool {
	p := g.party(signal.Peer())
	if signal.Kind == envelope.KindExit {
		return p.exits[signal.Path()]
	}
	return p.from(signal.Ours())[signal.ID] != nil
}

func (g *Graph) describeProposal(n *node, signal *gate.Signal, p envelope.Proposal) {
	n.title = Title(p.Title)
	n.detail = &detail{
		refs: signal.Refs, previousID: signal.PreviousStage(), stage: p.Stage,
		isProject: p.Type == envelope.TypeProject, deadline: p.Deadline, offered: p.Agreement,
	}
	if terms := signal.Terms(); terms != nil {
		n.final, n.signal, n.concludes = g.Agreement(terms.Digest()), signal, signal.Env.Concludes()
	} else if n.ours && p.Round != "" {
		n.round = p.Round
		g.rounds[p.Round] = append(g.rounds[p.Round], n)
	}
}

// Title returns the start of a text's first line.
func Title(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	count := 0
	for i := range line {
		count++
		if count > limits.Title {
			return line[:i] + "…"
		}
	}
	return strings.Clone(strings.TrimSpace(line))
}

// Finish works everything out, in this order, since each step needs the last:
//
//  1. agreements get their states;
//  2. signals are linked to those that they name, which makes threads;
//  3. each tension and proposal gets the answer that counts;
//  4. exits are placed in the threads that they end, or stand alone.
func (g *Graph) Finish(ctx context.Context, keys gate.Keys, trustOf func(did.DID) (Trust, error)) (err error) {
	if err := g.Decide(ctx, keys); err != nil {
		return err
	}
	for _, p := range g.parties {
		if p.trust, err = trustOf(p.did); err != nil {
			return err
		}
		p.left = g.PeerExits(p.did)
	}
	slices.SortFunc(g.nodes, byDate)
	slices.SortFunc(g.exits, gate.ByDate)
	g.link()
	g.findAnswers()
	g.placeExits()
	g.group()
	return nil
}
