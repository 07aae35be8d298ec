package thread

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/sign"
)

// byDate is a total order that both parties share.
func byDate(a, b *node) int {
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

// first returns the earliest signal of n's thread.
func (n *node) first() *node {
	root := n
	for root.joined != nil {
		root = root.joined
	}
	for n != root {
		n, n.joined = n.joined, root
	}
	return root
}

// join puts two signals in one thread.
func join(a, b *node) {
	a, b = a.first(), b.first()
	if c := byDate(a, b); c < 0 {
		b.joined = a
	} else if c > 0 {
		a.joined = b
	}
}

// share puts n in one thread with the other signals that name the same thing.
func (n *node) share(name string) {
	if other := n.party.sharing[name]; other != nil {
		join(n, other)
	} else {
		n.party.sharing[name] = n
	}
}

// anyKind lets a ref name a signal of any kind.
const anyKind envelope.Kind = ""

// linkTo makes the signal with this id and kind a parent of n. It is looked for
// among the signals of each sender in turn.
func (n *node) linkTo(id string, kind envelope.Kind, senders ...map[string]*node) {
	if id == "" {
		return
	}
	for _, sent := range senders {
		if parent := sent[id]; parent != nil && (kind == anyKind || parent.kind == kind) {
			n.parents = append(n.parents, parent)
			join(n, parent)
			return
		}
	}
	n.missing = append(n.missing, id)
	n.share("missing " + id)
}

// link joins each signal to those that its refs name.
func (g *Graph) link() {
	for _, n := range g.nodes {
		if n.detail == nil {
			continue
		}
		sender, recipient := n.party.from(n.ours), n.party.from(!n.ours)
		if n.kind == envelope.KindRespond {
			kind, id := n.refs.Subject()
			n.linkTo(id, kind, recipient)
			continue
		}
		n.linkTo(n.previousID, envelope.KindProposal, sender)
		n.linkTo(n.refs.TensionID, envelope.KindTension, sender, recipient)
		if id := n.refs.InReplyTo; id != n.previousID && id != n.refs.TensionID {
			n.linkTo(id, anyKind, recipient, sender)
		}
		if n.final != nil {
			n.party.latest[n.final] = n
			// Nothing follows a final stage, so only the id ties a new one to it.
			n.share("agreement " + strings.ToLower(n.offered.ID()))
		}
	}
}

// subject returns what a response answers, or nil.
func (n *node) subject() *node {
	if n.kind != envelope.KindRespond || len(n.parents) == 0 || n.issue != "" {
		return nil
	}
	return n.parents[0]
}

// accepted reports whether n is a final agreement that its recipient co-signed.
func (n *node) accepted() bool {
	return n.answer != nil && n.answer.decision == envelope.Accept && n.terms() != nil
}

// findAnswers gives each subject the answer that counts: the latest, except that
// the earliest accept of a final agreement cannot be taken back.
func (g *Graph) findAnswers() {
	for _, n := range g.nodes {
		subject := n.subject()
		if subject == nil {
			continue
		}
		// The gate has compared the peer's responses with their subjects. Ours stay
		// valid when the peer swaps their subject for other text, but no longer answer it.
		if n.ours {
			var terms *agreement.Terms
			if a := subject.terms(); a != nil {
				// The co-signature in the accept that counts has been verified already.
				if accept, _ := a.Accept(subject.signal); accept != n.signal {
					terms = a.Terms
				}
			}
			reply := gate.Reply{Refs: n.refs, SentAt: n.sentAt, Accept: n.signal}
			if refusal := reply.Mismatch(subject.digest, subject.sentAt, terms); refusal != nil {
				n.issue = fmt.Sprintf("our response %s does not count: %s", n.id, refusal.Detail)
				continue
			}
		}
		if n.standing != sign.Disowned && !subject.accepted() {
			subject.answer = n
		}
	}
	for _, n := range g.nodes {
		if n.detail != nil && n.kind != envelope.KindRespond && n.standing != sign.Disowned {
			n.replaceParents()
		}
	}
}

// replaceParents notes what n takes the place of: a tension that it promotes or
// follows up, or an early stage of the same sender.
func (n *node) replaceParents() {
	for _, parent := range n.parents {
		if subject := parent.subject(); subject != nil {
			parent = subject
		}
		if parent == n {
			continue
		}
		if parent.kind == envelope.KindTension || parent.ours == n.ours && parent.stage != envelope.StageFinal {
			parent.replacedBy = n
		}
	}
}

// group sorts the signals into threads, oldest first, each by date.
func (g *Graph) group() {
	slices.SortFunc(g.nodes, func(a, b *node) int { return cmp.Or(byDate(a.first(), b.first()), byDate(a, b)) })
	for rest := g.nodes; len(rest) > 0; {
		end := 1
		for end < len(rest) && rest[end].first() == rest[0] {
			end++
		}
		g.threads, rest = append(g.threads, rest[:end]), rest[end:]
	}
}

// causalOrder keeps the order by date, except that a signal comes after those
// that it names, whatever its sender's clock said. It does not recurse, because
// a peer chooses the length of a chain.
func causalOrder(dated []*node) (ordered []*node, cyclic bool) {
	if len(dated) == 1 && dated[0].detail == nil {
		return dated, false
	}
	const unseen, entered, placed = 0, 1, 2
	for _, n := range dated {
		n.visit = unseen
	}
	var stack []*node
	for _, start := range dated {
		for stack = append(stack, start); len(stack) > 0; {
			n := stack[len(stack)-1]
			if n.visit == unseen {
				n.visit = entered
				if n.detail == nil {
					continue
				}
				for _, parent := range n.parents {
					cyclic = cyclic || parent.visit == entered
					if parent.visit == unseen {
						stack = append(stack, parent)
					}
				}
				continue
			}
			stack = stack[:len(stack)-1]
			if n.visit == entered {
				n.visit = placed
				ordered = append(ordered, n)
			}
		}
	}
	return ordered, cyclic
}
