package inbox

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/sign"
)

// ThreadState is where a conversation stands.
type ThreadState string

// The states of a thread.
const (
	ThreadOpen         = ThreadState(thread.Open) // a tension or proposal has no answer
	ThreadAcknowledged = ThreadState(thread.Acknowledged)
	ThreadDisputed     = ThreadState(thread.Disputed) // its tension was disputed, or its agreement is
	ThreadDissolved    = ThreadState(thread.Dissolved)
	ThreadTransferred  = ThreadState(thread.Transferred)
	ThreadAdvancing    = ThreadState(thread.Advancing)  // an early stage is accepted, and the next is due
	ThreadObjected     = ThreadState(thread.Objected)   // the proposer may refine it
	ThreadAccepted     = ThreadState(thread.Accepted)   // a final directive or project
	ThreadAgreed       = ThreadState(thread.Agreed)     // a co-signed agreement
	ThreadIncomplete   = ThreadState(thread.Incomplete) // a record or a participant's signature is lacking
	ThreadExited       = ThreadState(thread.Exited)     // the proposal was answered with exit, or the thread is an exit
	ThreadClosed       = ThreadState(thread.Closed)     // an exit ended it
	ThreadSuperseded   = ThreadState(thread.Superseded) // an amendment replaced its agreement
	ThreadWithdrawn    = ThreadState(thread.TakenBack)  // its sender took it back
	ThreadDisowned     = ThreadState(thread.Disowned)   // a stolen key started it
)

// Turn is who a thread waits for.
type Turn string

// The turns.
const (
	TurnUs     = Turn(thread.Us)
	TurnThem   = Turn(thread.Them)
	TurnNobody = Turn(thread.Nobody)
)

// A Thread is one conversation with one peer. It follows from the signals on file
// alone, whatever order they came in.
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
	// Round has every peer's answer, if the proposal in question is ours and for several.
	Round []Copy `json:"round,omitempty"`
	// Missing has the ids that its signals name but that are not on file as valid.
	Missing []string `json:"missing,omitempty"`
	// Issues says what else is wrong, such as refs that form a cycle.
	Issues []string `json:"issues,omitempty"`
}

// A Step is one signal of a thread, without its text. [Box.Recall] has the rest.
type Step struct {
	ID       string            `json:"id"`
	From     did.DID           `json:"from"`
	To       did.DID           `json:"to"`
	Kind     envelope.Kind     `json:"kind"`
	SentAt   time.Time         `json:"sentAt"`
	Stage    envelope.Stage    `json:"stage,omitempty"`
	Decision envelope.Decision `json:"decision,omitempty"`
	// Conclusion marks a proposal that only passes on everyone's signatures.
	Conclusion bool `json:"conclusion,omitempty"`
	// Standing is held or disowned, or empty for a valid signal.
	Standing sign.Standing `json:"standing,omitempty"`
	// Leaves is what an exit is from, such as "project website", and Reason is why.
	Leaves string `json:"leaves,omitempty"`
	Reason string `json:"reason,omitempty"`
	// TargetType and Target are the two parts of Leaves.
	TargetType envelope.TargetType `json:"-"`
	Target     string              `json:"-"`
	// PassedOn marks an exit that reached us inside a notice, whoever it was sent to.
	// It has passed the gate, but has no file of its own.
	PassedOn bool `json:"passedOn,omitempty"`
}

// What a [Step] can leave, besides the targets of an exit.
const (
	TargetSignal   envelope.TargetType = "signal"   // its sender withdrew an earlier signal
	TargetProposal envelope.TargetType = "proposal" // its sender answered a proposal with exit
)

// A Concern is something that a response put on the record.
type Concern struct {
	From     did.DID `json:"from"`
	SignalID string  `json:"signalId"`
	Text     string  `json:"text"`
}

// A Copy is one peer's part in a proposal to several.
type Copy struct {
	Peer did.DID `json:"peer"`
	// ProposalID is empty for a participant that has not been asked.
	ProposalID string `json:"proposalId,omitempty"`
	// Decision is empty until the peer answers.
	Decision envelope.Decision `json:"decision,omitempty"`
}

func threadOf(t thread.Thread) Thread {
	return Thread{
		ID: t.ID, Peer: t.Peer, Title: t.Title, State: ThreadState(t.State), Turn: Turn(t.Turn), Waiting: t.Waiting,
		Deadline: t.Deadline, AgreementID: t.AgreementID, Missing: t.Missing, Issues: t.Issues,
		Steps:    convert(t.Steps, func(s thread.Step) Step { return Step(s) }),
		Concerns: convert(t.Concerns, func(c thread.Concern) Concern { return Concern(c) }),
		Round:    convert(t.Round, func(c thread.Copy) Copy { return Copy(c) }),
	}
}

func convert[From, To any](items []From, each func(From) To) []To {
	var all []To
	for _, item := range items {
		all = append(all, each(item))
	}
	return all
}

// Cursor returns the thread's place in a listing, for [ThreadFilter].After.
// Cursors sort as text in the order of their threads.
func (t Thread) Cursor() string {
	var first string
	for i, s := range t.Steps {
		if i > 0 && s.Kind == envelope.KindExit {
			break
		}
		// Ours comes before the peer's with the same date and id.
		side := "0"
		if s.From == t.Peer {
			side = "1"
		}
		// The date is offset, so that none is negative.
		place := fmt.Sprintf("%012d.%09d %s %s %s", s.SentAt.Unix()+1e11, s.SentAt.Nanosecond(), s.ID, t.Peer, side)
		if i == 0 || place < first {
			first = place
		}
	}
	return first
}

// A ThreadFilter narrows [Box.Threads]. Its zero value lets every conversation through.
type ThreadFilter struct {
	Peer did.DID
	// Open keeps the threads in which it is our turn.
	Open bool
	// ID keeps the threads that hold a signal, or an agreement, with this id.
	ID    string
	State ThreadState
	// Exits adds a thread for each exit that ended no conversation. Asking by ID or
	// State does so too.
	Exits bool
	// After starts the listing behind the thread with this [Thread.Cursor].
	After string
	// Limit, if above zero, is the most threads to yield.
	Limit int
}

func (f ThreadFilter) keeps(t Thread) bool {
	if t.Steps[0].Kind == envelope.KindExit && !f.Exits && f.ID == "" && f.State == "" {
		return false
	}
	holds := f.ID == "" || agreement.SameID(f.ID, t.AgreementID) || slices.ContainsFunc(t.Steps, func(s Step) bool { return s.ID == f.ID })
	return holds && (f.Peer.IsZero() || t.Peer == f.Peer) && (!f.Open || t.Turn == TurnUs) &&
		(f.State == "" || t.State == f.State) && (f.After == "" || t.Cursor() > f.After)
}

func (f ThreadFilter) selection() selection {
	switch {
	case f.ID != "":
		return selection{peer: f.Peer, ids: []string{f.ID}}
	case f.Open:
		return selection{waiting: true}
	default:
		return selection{peer: f.Peer}
	}
}

// keepsLoneExit reports whether an exit passes as a thread of the agreement that it
// closes. Only all the records tell whether it is a step of another thread instead.
func (f ThreadFilter) keepsLoneExit(st *story) bool {
	for t := range st.Threads() {
		if t.Steps[0].Kind == envelope.KindExit && agreement.SameID(f.ID, t.AgreementID) {
			return true
		}
	}
	return false
}

// Threads yields the conversations on file, oldest first. Every signal in them has
// been through the gate in this call.
func (b *Box) Threads(ctx context.Context, f ThreadFilter) iter.Seq2[Thread, error] {
	return func(yield func(Thread, error) bool) {
		v, err := b.view(ctx)
		var st *story
		if err == nil {
			st, err = v.story(ctx, f.selection())
		}
		if err == nil && f.ID != "" && f.keepsLoneExit(st) {
			st, err = v.story(ctx, selection{})
		}
		if err != nil {
			yield(Thread{}, err)
			return
		}
		count := 0
		for found := range st.Threads() {
			if t := threadOf(found); f.keeps(t) {
				if count++; !yield(t, nil) || count == f.Limit {
					return
				}
			}
		}
	}
}

// A Conversation is a thread with its signals.
type Conversation struct {
	Thread
	// Signals are in the order of the steps. They include held ones, and leave out
	// disowned ones and those that were passed on.
	Signals []*Signal `json:"signals,omitempty"`
}

// Thread returns the conversation that holds a signal, or an agreement, with this
// id. If there are several, as for an agreement among many, it is the oldest.
func (b *Box) Thread(ctx context.Context, id string) (*Conversation, error) {
	if id != "" {
		for t, err := range b.Threads(ctx, ThreadFilter{ID: id}) {
			if err != nil {
				return nil, err
			}
			return b.Conversation(ctx, t)
		}
	}
	return nil, fmt.Errorf("%w in any conversation: %s", ErrNotFound, record.Quote(id))
}

// Conversation adds its signals to a thread.
func (b *Box) Conversation(ctx context.Context, t Thread) (*Conversation, error) {
	v, err := b.view(ctx)
	if err != nil {
		return nil, err
	}
	c := &Conversation{Thread: t}
	for _, step := range t.Steps {
		if step.PassedOn {
			continue
		}
		if signal, err := validOrHeld(v.lookUp(ctx, step.From, step.To, step.ID)); err == nil {
			c.Signals = append(c.Signals, signalOf(signal))
		} else if !absent(err) {
			return nil, err
		}
	}
	return c, nil
}

// Waiting yields the peers' tensions and proposals that we have yet to answer,
// oldest thread first. It follows from the records, so a restart loses none of them.
func (b *Box) Waiting(ctx context.Context) iter.Seq2[*Signal, error] {
	return func(yield func(*Signal, error) bool) {
		for t, err := range b.Threads(ctx, ThreadFilter{Open: true}) {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, id := range t.Waiting {
				// The caller may take its time, so each is judged by the recognitions of now.
				signal, err := b.Get(ctx, t.Peer, t.us(), id)
				if !absent(err) && (!yield(signal, err) || err != nil) {
					return
				}
			}
		}
	}
}

func (t Thread) us() did.DID {
	if first := t.Steps[0]; first.From != t.Peer {
		return first.From
	}
	return t.Steps[0].To
}
