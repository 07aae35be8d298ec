package thread

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/sign"
)

// State is where a thread stands. Package inbox exports and explains them.
type State string

// The states.
const (
	Open         State = "open"
	Acknowledged State = "acknowledged"
	Disputed           = State(consent.Disputed)
	Dissolved    State = "dissolved"
	Transferred  State = "transferred"
	Advancing    State = "advancing"
	Objected     State = "objected"
	Accepted     State = "accepted"
	Agreed             = State(consent.Agreed)
	Incomplete         = State(consent.Incomplete)
	Exited       State = "exited"
	Closed             = State(consent.Closed)
	Superseded         = State(consent.Superseded)
	TakenBack    State = "withdrawn"
	Disowned     State = "disowned"
)

// Turn is who a thread waits for.
type Turn string

// The turns.
const (
	Us     Turn = "us"
	Them   Turn = "them"
	Nobody Turn = "nobody"
)

// A Thread is one conversation with one peer.
type Thread struct {
	ID, Title, Deadline, AgreementID string
	Peer                             did.DID
	State                            State
	Turn                             Turn
	// Head is the id of the tension or proposal that the state comes from.
	Head                     string
	Steps                    []Step
	Concerns                 []Concern
	Round                    []Copy
	Waiting, Missing, Issues []string
}

// A Step is one signal. It converts to inbox.Step.
type Step struct {
	ID         string
	From, To   did.DID
	Kind       envelope.Kind
	SentAt     time.Time
	Stage      envelope.Stage
	Decision   envelope.Decision
	Conclusion bool
	Standing   sign.Standing
	Leaves     string
	Reason     string
	TargetType envelope.TargetType
	Target     string
	PassedOn   bool
}

// A Concern converts to inbox.Concern.
type Concern struct {
	From           did.DID
	SignalID, Text string
}

func unlessValid(s sign.Standing) sign.Standing {
	if s.Valid() {
		return ""
	}
	return s
}

// Threads yields the conversations, oldest first.
func (s *Story) Threads() iter.Seq[Thread] {
	return func(yield func(Thread) bool) {
		for _, nodes := range s.threads {
			if !yield(s.describe(nodes)) {
				return
			}
		}
	}
}

// A weight says how much a subject decides its thread's state. The heaviest is the
// head, and of equals the last.
type weight int

const (
	countsForNothing weight = iota
	conclusion
	replaced
	settled
	waitsForThem
	waitsForUs
)

func (n *node) weight(cyclic bool) weight {
	switch {
	case n.standing == sign.Disowned:
		return countsForNothing
	case n.detail != nil && n.concludes:
		return conclusion
	case n.replacedBy != nil && !cyclic:
		return replaced
	}
	switch state, turn := n.state(); {
	case state != Open || turn == Nobody:
		return settled
	case turn == Them:
		return waitsForThem
	default:
		return waitsForUs
	}
}

// describe works out where one thread stands. nodes are sorted by date.
func (s *Story) describe(nodes []*node) Thread {
	p := nodes[0].party
	if nodes[0].kind == envelope.KindExit {
		return s.loneExit(nodes[0])
	}
	nodes, cyclic := causalOrder(nodes)
	t := Thread{ID: nodes[0].id, Peer: p.did, State: Incomplete, Turn: Nobody}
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
		s.addStep(&t, n)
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
		if t.Head = head.id; head.detail != nil {
			t.Deadline, t.Round = head.deadline, s.round(head)
			if head.final != nil && t.State == Disputed {
				t.Issues = append(t.Issues, head.final.Dispute)
			}
		}
	}
	// The first release archived only a withdrawn peer's exits, so its answers are stray.
	if p.trust == Untrusted || p.trust == Withdrawn && head != nil && head.ours && head.answer == nil && p.strayAnswers[head.id] {
		t.State, t.Turn = Incomplete, Nobody
		t.Issues = append(t.Issues, "the peer is not recognized, so its signals are left out")
	}
	slices.SortFunc(endings, gate.ByDate)
	for _, e := range slices.Compact(endings) {
		if ownAnswer := e.Kind == envelope.KindRespond && p.exchanged(e); !ownAnswer {
			t.Steps = append(t.Steps, s.EndingStep(e))
		}
	}
	slices.Sort(t.Missing)
	t.Missing = slices.Compact(t.Missing)
	return t
}

func (s *Story) loneExit(n *node) Thread {
	e := n.signal
	step := s.EndingStep(e)
	t := Thread{ID: e.ID, Peer: e.Peer(), State: Exited, Turn: Nobody, Title: Title("Exit from " + step.Leaves), Steps: []Step{step}}
	switch {
	case !e.Counts():
		t.State, t.Title = Disowned, ""
	case e.Env.Withdraws() != "":
		t.State, t.Missing = TakenBack, []string{e.Env.Withdraws()}
	case n.closed != nil:
		t.State, t.AgreementID = Closed, n.closed.Terms.ID()
	}
	return t
}

func (s *Story) addStep(t *Thread, n *node) {
	step := Step{ID: n.id, From: n.party.did, To: s.us, Kind: n.kind, SentAt: n.sentAt, Standing: unlessValid(n.standing)}
	if n.ours {
		step.From, step.To = step.To, step.From
	}
	if t.Title == "" || n.kind == envelope.KindProposal {
		t.Title = cmp.Or(n.title, t.Title)
	}
	if n.detail != nil {
		step.Stage, step.Decision, step.Conclusion = n.stage, n.decision, n.concludes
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
