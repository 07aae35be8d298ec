package thread

import (
	"cmp"
	"iter"
	"slices"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/sign"
)

// unlessValid returns a standing as a step shows it: empty for a valid signal.
func unlessValid(s sign.Standing) sign.Standing {
	if s.Valid() {
		return ""
	}
	return s
}

// Threads yields the conversations, oldest first.
func (g *Graph) Threads() iter.Seq[inbox.Thread] {
	return func(yield func(inbox.Thread) bool) {
		for _, nodes := range g.threads {
			if !yield(g.describe(nodes)) {
				return
			}
		}
	}
}

// A thread takes its state from one of its tensions and proposals, called its head. That
// is the one with the greatest weight, and of several with the same weight the last.
type weight int

const (
	countsForNothing weight = iota
	conclusion
	replaced
	resolved
	waitsForThem
	waitsForUs
)

func (n *node) weight(cyclic bool) weight {
	switch {
	case n.standing == sign.Disowned:
		return countsForNothing
	case n.isConclusion():
		return conclusion
	case n.replacedBy != nil && !cyclic:
		return replaced
	}
	switch state, turn := n.state(); {
	case state != inbox.ThreadOpen || turn == inbox.TurnNobody:
		return resolved
	case turn == inbox.TurnThem:
		return waitsForThem
	default:
		return waitsForUs
	}
}

// describe works out where one thread stands. nodes are sorted by date.
func (g *Graph) describe(nodes []*node) inbox.Thread {
	p := nodes[0].party
	if nodes[0].kind == envelope.KindExit {
		return g.loneExit(nodes[0])
	}
	nodes, cyclic := causalOrder(nodes)
	t := inbox.Thread{ID: nodes[0].id, Peer: p.did, State: inbox.ThreadIncomplete, Turn: inbox.TurnNobody}
	if cyclic {
		t.Issues = append(t.Issues, "its refs form a cycle")
	}

	// A proposal takes the place of the follow-ups before it, as of the first tension.
	var proposal *node
	for _, n := range slices.Backward(nodes) {
		if n.kind == envelope.KindProposal && n.standing != sign.Disowned {
			proposal = n
		} else if n.kind == envelope.KindTension {
			n.replacedBy = cmp.Or(n.replacedBy, proposal)
		}
	}

	var head *node
	var endings []*gate.Signal
	heaviest := countsForNothing
	for _, n := range nodes {
		g.addStep(&t, n)
		if n.kind == envelope.KindRespond {
			continue
		}
		endings = append(endings, n.endings()...)
		w := n.weight(cyclic)
		if w == waitsForUs {
			t.Waiting = append(t.Waiting, n.id)
		}
		if w >= heaviest {
			head, heaviest = n, w
		}
	}
	if head != nil {
		t.State, t.Turn = head.state()
		t.Head = head.id
		if head.detail != nil {
			t.Deadline, t.Round = head.deadline, g.round(head)
		}
		if a := head.terms(); a != nil {
			g.describeTerms(&t, a)
		}
	}
	// On unrecognizing a peer, the first release archived only its exits. Its answers are
	// stray, so the thread would wrongly seem to be open.
	answerIsStray := head != nil && head.ours && head.answer == nil && p.strayAnswers[head.id]
	if p.trust == Untrusted || p.trust == Unrecognized && answerIsStray {
		t.State, t.Turn = inbox.ThreadIncomplete, inbox.TurnNobody
		t.Issues = append(t.Issues, "the peer is not recognized, so its signals are left out")
	}
	slices.SortFunc(endings, gate.ByDate)
	for _, e := range slices.Compact(endings) {
		if ownAnswer := e.Kind == envelope.KindRespond && p.exchanged(e); !ownAnswer {
			t.Steps = append(t.Steps, g.EndingStep(e))
		}
	}
	slices.Sort(t.Missing)
	t.Missing = slices.Compact(t.Missing)
	return t
}

// describeTerms adds to a thread what holds up the final terms in question, and when they run out.
func (g *Graph) describeTerms(t *inbox.Thread, a *consent.Agreement) {
	t.EndDate, _ = a.Terms.EndDate()
	t.Expired = a.Terms.Expired(g.now)
	if t.State == inbox.ThreadDisputed {
		t.Issues = append(t.Issues, a.Dispute)
	}
	if !a.Over() {
		t.WaitsFor = a.WaitsFor()
	}
	for _, s := range a.Objections() {
		body, _ := s.Body.(envelope.Response)
		t.Objections = append(t.Objections, inbox.Objection{
			From: s.From, SignalID: s.ID, Reason: body.Reason, Concerns: slices.Clone(body.Concerns),
		})
	}
}

// loneExit describes an exit that ended no conversation, as a thread of its own.
func (g *Graph) loneExit(n *node) inbox.Thread {
	e := n.signal
	step := g.EndingStep(e)
	t := inbox.Thread{
		ID: e.ID, Peer: e.Peer(), State: inbox.ThreadExited, Turn: inbox.TurnNobody,
		Title: Title("Exit from " + step.Leaves), Steps: []inbox.Step{step},
	}
	switch {
	case !e.Counts():
		t.State, t.Title = inbox.ThreadDisowned, ""
	case e.Env.Withdraws() != "":
		t.State, t.Missing = inbox.ThreadWithdrawn, []string{e.Env.Withdraws()}
	case n.closed != nil:
		t.State, t.AgreementID = inbox.ThreadClosed, n.closed.Terms.ID()
	}
	return t
}

func (g *Graph) addStep(t *inbox.Thread, n *node) {
	step := inbox.Step{
		ID: n.id, From: n.party.did, To: g.Us(), Kind: n.kind, SentAt: n.sentAt, Standing: unlessValid(n.standing),
	}
	if n.ours {
		step.From, step.To = step.To, step.From
	}
	if t.Title == "" || n.kind == envelope.KindProposal {
		t.Title = cmp.Or(n.title, t.Title)
	}
	if n.detail != nil {
		step.Stage, step.Decision, step.Conclusion = n.stage, n.decision, n.concludes
		step.ApprovedBy = slices.Clone(n.approvedBy)
		if n.offered != nil {
			t.AgreementID = n.offered.ID()
		}
		t.Missing = append(t.Missing, n.missing...)
		for _, text := range n.concerns {
			t.Concerns = append(t.Concerns, inbox.Concern{From: step.From, SignalID: n.id, Text: text})
		}
		if n.issue != "" {
			t.Issues = append(t.Issues, n.issue)
		}
	}
	t.Steps = append(t.Steps, step)
}
