package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/peers"
)

// A weave sorts signals into threads. It holds a small node for each, because
// there may be hundreds of thousands.
type weave struct {
	gate
	ledger  *ledger
	parties map[did.DID]*party
	nodes   []*node
}

// A party has the signals between us and one peer. Ids are unique only by sender.
type party struct {
	did          did.DID
	recognized   bool
	ours, theirs map[string]*node
	// knots joins signals that name the same absent record or the same agreement.
	knots map[string]*node
}

type node struct {
	party  *party
	id     string
	sentAt time.Time
	kind   envelope.Kind
	title  string
	group  *node // union-find; nil in a group's first signal
	*detail
	ours      bool
	continued bool // a later tension or proposal builds on it
	visit     uint8
}

// detail is what a tension that opens a thread lacks.
type detail struct {
	refs       envelope.Refs
	previousID string
	stage      envelope.Stage
	deadline   string
	agreement  string
	terms      *agreement.Terms // of a final proposal
	decision   envelope.Decision
	concerns   []string
	issue      string // why a response does not count

	parents []*node
	missing []string
}

func (w *weave) add(ctx context.Context, s *Signal) error {
	p, err := w.party(ctx, s.Peer())
	if err != nil {
		return err
	}
	n := &node{party: p, id: s.ID(), sentAt: s.SentAt(), kind: s.Kind(), ours: s.Ours()}
	switch b := s.body.(type) {
	case envelope.Tension:
		n.title = title(b.Conditions)
		if s.Refs() != (envelope.Refs{}) {
			n.detail = &detail{refs: s.Refs()}
		}
	case envelope.Proposal:
		n.title = title(b.Title)
		n.detail = &detail{refs: s.Refs(), previousID: s.previousStageID(), stage: b.Stage, deadline: b.Deadline, terms: envelope.FinalTerms(b)}
		if b.Agreement != nil {
			n.agreement = b.Agreement.ID()
		}
	case envelope.Response:
		n.detail = &detail{refs: s.Refs(), decision: b.Decision, concerns: b.Concerns}
		if n.issue, err = w.unbound(ctx, s, p); err != nil {
			return err
		}
	default:
		return nil
	}
	p.side(n.ours)[n.id] = n
	w.nodes = append(w.nodes, n)
	return nil
}

// unbound says why a response of ours does not answer the signal now on file
// under its subject's id. The gate has asked this of the peer's responses.
func (w *weave) unbound(ctx context.Context, s *Signal, p *party) (string, error) {
	if _, id := s.Refs().Subject(); !s.Ours() || p.theirs[id] == nil {
		return "", nil
	}
	_, err := w.subjectOf(ctx, s)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return fmt.Sprintf("our response %s does not count: %s", s.ID(), refusal.Detail), nil
	}
	return "", err
}

func (w *weave) party(ctx context.Context, id did.DID) (*party, error) {
	if p := w.parties[id]; p != nil {
		return p, nil
	}
	_, err := w.trust.Peer(ctx, id)
	if err != nil && !errors.Is(err, peers.ErrUnrecognized) && !errors.Is(err, peers.ErrBadRecognition) {
		return nil, err
	}
	p := &party{id, err == nil, map[string]*node{}, map[string]*node{}, map[string]*node{}}
	w.parties[id] = p
	return p, nil
}

func (p *party) side(ours bool) map[string]*node {
	if ours {
		return p.ours
	}
	return p.theirs
}

// title is copied, so that the node does not keep the whole text alive.
func title(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	count := 0
	for i := range line {
		if count++; count > limits.Title {
			return line[:i] + "…"
		}
	}
	return strings.Clone(strings.TrimSpace(line))
}

func compareNodes(a, b *node) int {
	if c := cmp.Or(a.sentAt.Compare(b.sentAt), strings.Compare(a.id, b.id)); c != 0 {
		return c
	}
	if a.party != b.party {
		return strings.Compare(a.party.did.String(), b.party.did.String())
	}
	switch {
	case a.ours == b.ours:
		return 0
	case a.ours:
		return -1
	default:
		return 1
	}
}

func (n *node) first() *node {
	root := n
	for root.group != nil {
		root = root.group
	}
	for n != root {
		n, n.group = n.group, root
	}
	return root
}

func join(a, b *node) {
	a, b = a.first(), b.first()
	if c := compareNodes(a, b); c < 0 {
		b.group = a
	} else if c > 0 {
		a.group = b
	}
}

func (n *node) knot(name string) {
	if other := n.party.knots[name]; other != nil {
		join(n, other)
	} else {
		n.party.knots[name] = n
	}
}

// follow links n to the signal of this kind that it names, looking at each of
// the sides (true for ours) in turn.
func (n *node) follow(id string, kind envelope.Kind, sides ...bool) {
	if id == "" {
		return
	}
	for _, ours := range sides {
		if parent := n.party.side(ours)[id]; parent != nil && (kind == "" || parent.kind == kind) {
			n.parents = append(n.parents, parent)
			join(n, parent)
			return
		}
	}
	n.missing = append(n.missing, id)
	n.knot("missing " + id)
}

// subject returns what a response answers, or nil.
func (n *node) subject() *node {
	if n.kind != envelope.KindRespond || len(n.parents) == 0 || n.issue != "" {
		return nil
	}
	return n.parents[0]
}

func (n *node) link() {
	if n.kind == envelope.KindRespond {
		kind, id := n.refs.Subject()
		n.follow(id, kind, !n.ours)
		return
	}
	n.follow(n.previousID, envelope.KindProposal, n.ours)
	n.follow(n.refs.TensionID, envelope.KindTension, n.ours, !n.ours)
	if id := n.refs.InReplyTo; id != n.previousID && id != n.refs.TensionID {
		n.follow(id, "", !n.ours, n.ours)
	}
	if n.terms != nil {
		// Nothing follows a final stage, so only the id ties a new one to it.
		n.knot("agreement " + n.agreement)
	}
}

// markContinued notes what n takes the place of: a tension that it promotes or
// follows up, or an early stage of the same sender.
func (n *node) markContinued() {
	for _, parent := range n.parents {
		if subject := parent.subject(); subject != nil {
			parent = subject
		}
		if parent != n && (parent.kind == envelope.KindTension || parent.ours == n.ours && parent.stage != envelope.StageFinal) {
			parent.continued = true
		}
	}
}

// groups yields each thread's signals by date, oldest thread first.
func (w *weave) groups() iter.Seq[[]*node] {
	for _, n := range w.nodes {
		if n.detail != nil {
			n.link()
		}
	}
	for _, n := range w.nodes {
		if n.detail != nil && n.kind != envelope.KindRespond {
			n.markContinued()
		}
	}
	slices.SortFunc(w.nodes, func(a, b *node) int { return cmp.Or(compareNodes(a.first(), b.first()), compareNodes(a, b)) })
	return func(yield func([]*node) bool) {
		for rest := w.nodes; len(rest) > 0; {
			end := 1
			for end < len(rest) && rest[end].first() == rest[0] {
				end++
			}
			if !yield(rest[:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}
