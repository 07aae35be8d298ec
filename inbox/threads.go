package inbox

import (
	"context"
	"iter"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
)

// ThreadState is where a conversation stands.
type ThreadState string

// The states of a thread.
const (
	ThreadOpen         ThreadState = "open" // a tension or proposal has no answer
	ThreadAcknowledged ThreadState = "acknowledged"
	ThreadDisputed     ThreadState = "disputed" // whoever raised it may follow up
	ThreadDissolved    ThreadState = "dissolved"
	ThreadTransferred  ThreadState = "transferred"
	ThreadAdvancing    ThreadState = "advancing"  // an early stage is accepted, and the next is due
	ThreadObjected     ThreadState = "objected"   // the proposer may refine it
	ThreadAccepted     ThreadState = "accepted"   // a final directive or project
	ThreadAgreed       ThreadState = "agreed"     // a co-signed agreement
	ThreadIncomplete   ThreadState = "incomplete" // a record or a participant's signature is lacking
	ThreadExited       ThreadState = "exited"     // the proposal was answered with exit
	ThreadClosed       ThreadState = "closed"     // an exit ended its agreement
)

// Turn is who a thread waits for.
type Turn string

// The turns.
const (
	TurnUs     Turn = "us"
	TurnThem   Turn = "them"
	TurnNobody Turn = "nobody"
)

// A Thread is one conversation with one peer. It follows from the valid signals
// on file alone, whatever order they came in.
type Thread struct {
	// ID is the id of its first signal.
	ID   string  `json:"id"`
	Peer did.DID `json:"peer"`
	// Title is the start of the latest proposal's title, or of the first tension.
	// It may be the peer's text.
	Title string      `json:"title"`
	State ThreadState `json:"state"`
	Turn  Turn        `json:"turn"`
	// Waiting has the ids of the peer's signals that we have yet to answer.
	Waiting []string `json:"waiting,omitempty"`
	// Deadline is that of the proposal in question, as its sender wrote it.
	Deadline    string    `json:"deadline,omitempty"`
	AgreementID string    `json:"agreementId,omitempty"`
	Steps       []Step    `json:"steps"`
	Concerns    []Concern `json:"concerns,omitempty"`
	// Missing has the ids that its signals name but that are not on file as valid.
	Missing []string `json:"missing,omitempty"`
	// Issues says what else is wrong, such as refs that form a cycle.
	Issues []string `json:"issues,omitempty"`
}

// A Step is one signal of a thread, without its text. [Box.Get] has the rest.
type Step struct {
	ID       string            `json:"id"`
	From     did.DID           `json:"from"`
	To       did.DID           `json:"to"`
	Kind     envelope.Kind     `json:"kind"`
	SentAt   time.Time         `json:"sentAt"`
	Stage    envelope.Stage    `json:"stage,omitempty"`
	Decision envelope.Decision `json:"decision,omitempty"`
}

func stepOf(s *Signal) Step {
	p, _ := s.body.(envelope.Proposal)
	return Step{s.ID(), s.From(), s.To(), s.Kind(), s.SentAt(), p.Stage, s.decision()}
}

// A Concern is something that a response put on the record.
type Concern struct {
	From     did.DID `json:"from"`
	SignalID string  `json:"signalId"`
	Text     string  `json:"text"`
}

// A ThreadFilter narrows [Box.Threads]. Its zero value lets everything through.
type ThreadFilter struct {
	Peer did.DID
	// Open keeps the threads in which it is our turn.
	Open bool
	// ID keeps the threads that hold a signal, or an agreement, with this id.
	ID string
}

// Threads yields the conversations on file, oldest first. It verifies every
// signal that the filter's Peer allows before it yields the first.
func (b *Box) Threads(ctx context.Context, f ThreadFilter) iter.Seq2[Thread, error] {
	return func(yield func(Thread, error) bool) {
		g, err := b.gate(ctx)
		if err != nil {
			yield(Thread{}, err)
			return
		}
		w := &weave{gate: g, parties: map[did.DID]*party{}}
		if w.ledger, err = g.survey(ctx, Filter{Peer: f.Peer}, func(s *Signal) error { return w.add(ctx, s) }); err != nil {
			yield(Thread{}, err)
			return
		}
		for nodes := range w.groups() {
			if t := w.describe(nodes); f.keeps(t) && !yield(t, nil) {
				return
			}
		}
	}
}

func (f ThreadFilter) keeps(t Thread) bool {
	if f.Open && t.Turn != TurnUs {
		return false
	}
	for _, s := range t.Steps {
		if s.ID == f.ID {
			return true
		}
	}
	return f.ID == "" || f.ID == t.AgreementID
}

// Waiting yields the peers' tensions and proposals that we have yet to answer,
// oldest thread first. It keeps no state, so a restart loses none of them.
func (b *Box) Waiting(ctx context.Context) iter.Seq2[*Signal, error] {
	return func(yield func(*Signal, error) bool) {
		for t, err := range b.Threads(ctx, ThreadFilter{Open: true}) {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, id := range t.Waiting {
				// The caller may take its time, so each is judged by the recognitions of now.
				g, err := b.gate(ctx)
				var signal *Signal
				if err == nil {
					signal, err = g.load(ctx, received, t.Peer, id, "")
				}
				if !absent(err) && (!yield(signal, err) || err != nil) {
					return
				}
			}
		}
	}
}
