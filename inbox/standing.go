package inbox

import (
	"cmp"
	"slices"

	"github.com/murmurations-ai/flyway-go/envelope"
)

// describe works out where one thread stands. nodes are sorted by date.
func (w *weave) describe(nodes []*node) Thread {
	p := nodes[0].party
	answers := answersIn(nodes)
	nodes, cyclic := causalOrder(nodes)
	t := Thread{ID: nodes[0].id, Peer: p.did, State: ThreadIncomplete, Turn: TurnNobody}
	if cyclic {
		t.Issues = append(t.Issues, "its refs form a cycle")
	}
	// A proposal takes the place of the follow-ups before it, as of the first tension.
	proposed := false
	for _, n := range slices.Backward(nodes) {
		proposed = proposed || n.kind == envelope.KindProposal
		n.continued = n.continued || proposed && n.kind == envelope.KindTension
	}
	// The head is the signal that the thread's state comes from.
	var head *node
	var exits []Step
	headRank := 0
	for _, n := range nodes {
		w.recount(&t, n)
		if n.kind == envelope.KindRespond {
			continue
		}
		answer := answers[n]
		if exit := w.closerOf(n, answer); exit != nil {
			exits = append(exits, stepOf(exit))
		}
		rank := 1
		switch {
		case n.continued && !cyclic:
		case answer == nil && !n.ours:
			t.Waiting, rank = append(t.Waiting, n.id), 4
		case answer == nil:
			rank = 3
		default:
			rank = 2
		}
		if rank >= headRank {
			head, headRank = n, rank
		}
	}
	if head != nil {
		t.State, t.Turn = w.standing(head, answers[head])
		if head.detail != nil {
			t.Deadline = head.deadline
		}
	}
	if !p.recognized {
		t.State, t.Turn = ThreadIncomplete, TurnNobody
		t.Issues = append(t.Issues, "the peer is not recognized, so its signals are left out")
	}
	t.Steps = append(t.Steps, slices.Compact(exits)...)
	slices.Sort(t.Missing)
	t.Missing = slices.Compact(t.Missing)
	return t
}

// recount adds one signal to the thread's story.
func (w *weave) recount(t *Thread, n *node) {
	step := Step{ID: n.id, From: n.party.did, To: w.trust.Self().DID(), Kind: n.kind, SentAt: n.sentAt}
	if n.ours {
		step.From, step.To = step.To, step.From
	}
	if t.Title == "" || n.kind == envelope.KindProposal {
		t.Title = n.title
	}
	if n.detail != nil {
		step.Stage, step.Decision = n.stage, n.decision
		t.AgreementID = cmp.Or(n.agreement, t.AgreementID)
		t.Missing = append(t.Missing, n.missing...)
		for _, text := range n.concerns {
			t.Concerns = append(t.Concerns, Concern{step.From, n.id, text})
		}
		if n.issue != "" {
			t.Issues = append(t.Issues, n.issue)
		}
	}
	t.Steps = append(t.Steps, step)
}

// answersIn returns the answer that counts for each subject: the latest, or the
// earliest accept of a final agreement.
func answersIn(byDate []*node) map[*node]*node {
	var answers map[*node]*node
	for _, n := range byDate {
		if subject := n.subject(); subject != nil && !concludes(subject, answers[subject]) {
			if answers == nil {
				answers = map[*node]*node{}
			}
			answers[subject] = n
		}
	}
	return answers
}

func concludes(subject, answer *node) bool {
	return answer != nil && answer.decision == envelope.Accept && subject.terms != nil
}

func (w *weave) closerOf(subject, answer *node) *Signal {
	if !concludes(subject, answer) {
		return nil
	}
	ours, theirs := subject, answer
	if answer.ours {
		ours, theirs = answer, subject
	}
	return w.ledger.closer(subject.party.did, subject.terms, ours.sentAt, theirs.sentAt)
}

func (w *weave) standing(subject, answer *node) (ThreadState, Turn) {
	sender, recipient := TurnThem, TurnUs
	if subject.ours {
		sender, recipient = recipient, sender
	}
	if answer == nil {
		return ThreadOpen, recipient
	}
	switch answer.decision {
	case envelope.Acknowledge:
		return ThreadAcknowledged, TurnNobody
	case envelope.Dispute:
		return ThreadDisputed, sender
	case envelope.Dissolve:
		return ThreadDissolved, TurnNobody
	case envelope.Transfer:
		return ThreadTransferred, TurnNobody
	case envelope.Object:
		return ThreadObjected, sender
	case envelope.Withdraw:
		return ThreadExited, TurnNobody
	}
	switch {
	case subject.stage != envelope.StageFinal:
		return ThreadAdvancing, sender
	case subject.terms == nil:
		return ThreadAccepted, TurnNobody
	case w.closerOf(subject, answer) != nil:
		return ThreadClosed, TurnNobody
	case len(subject.terms.Participants()) > 2:
		return ThreadIncomplete, TurnNobody
	default:
		return ThreadAgreed, TurnNobody
	}
}

// causalOrder keeps the order by date, except that a signal comes after those
// that it names, whatever its sender's clock said. It does not recurse, because
// a peer chooses the length of a chain.
func causalOrder(byDate []*node) (ordered []*node, cyclic bool) {
	if len(byDate) == 1 && byDate[0].detail == nil {
		return byDate, false
	}
	const unseen, entered, placed = 0, 1, 2
	var stack []*node
	for _, start := range byDate {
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
			if stack = stack[:len(stack)-1]; n.visit == entered {
				n.visit = placed
				ordered = append(ordered, n)
			}
		}
	}
	return ordered, cyclic
}
