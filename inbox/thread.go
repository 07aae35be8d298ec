package inbox

import (
	"fmt"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/sign"
)

// ThreadState is where a conversation stands.
type ThreadState string

// The states of a thread.
const (
	ThreadOpen         ThreadState = "open" // a tension or proposal has no answer
	ThreadAcknowledged ThreadState = "acknowledged"
	ThreadDisputed     ThreadState = "disputed" // its tension was disputed, or its agreement is
	ThreadDissolved    ThreadState = "dissolved"
	ThreadTransferred  ThreadState = "transferred"
	ThreadAdvancing    ThreadState = "advancing"  // an early stage is accepted, and the next is due
	ThreadObjected     ThreadState = "objected"   // the proposer may refine it
	ThreadAccepted     ThreadState = "accepted"   // a final directive or project
	ThreadAgreed       ThreadState = "agreed"     // a co-signed agreement
	ThreadIncomplete   ThreadState = "incomplete" // a record, a signature or an awaited exit is lacking
	ThreadExited       ThreadState = "exited"     // the proposal was answered with exit, or the thread is an exit
	ThreadClosed       ThreadState = "closed"     // an exit ended it
	ThreadSuperseded   ThreadState = "superseded" // an amendment replaced its agreement
	ThreadWithdrawn    ThreadState = "withdrawn"  // its sender took it back
	ThreadDisowned     ThreadState = "disowned"   // a stolen key started it
)

// Turn is who a thread waits for.
type Turn string

// The turns.
const (
	TurnUs     Turn = "us"
	TurnThem   Turn = "them"
	TurnNobody Turn = "nobody"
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
	// Head is the id of the tension or proposal that the state comes from.
	Head string `json:"-"`
	// Waiting has the ids of the peer's signals that we have yet to answer.
	Waiting []string `json:"waiting,omitempty"`
	// Deadline is that of the proposal in question, as its sender wrote it.
	Deadline    string    `json:"deadline,omitempty"`
	AgreementID string    `json:"agreementId,omitempty"`
	Steps       []Step    `json:"steps"`
	Concerns    []Concern `json:"concerns,omitempty"`
	// Round has every peer's answer, if the proposal in question is ours and for several.
	Round []Copy `json:"round,omitempty"`
	// Objections are those that participants have shared to the final terms in question.
	Objections []Objection `json:"objections,omitempty"`
	// WaitsFor, EndDate and Expired are as in [Agreement].
	WaitsFor []did.DID `json:"waitsFor,omitempty"`
	EndDate  string    `json:"endDate,omitempty"`
	Expired  bool      `json:"expired,omitempty"`
	// Compared is set if the terms in question are an amendment or a revised round. Changes
	// then lists how they differ from the terms before. It never rests on the proposer's word.
	Compared *Comparison        `json:"compared,omitempty"`
	Changes  []agreement.Change `json:"changes,omitempty"`
	// Revisions is for a revised round of an amendment, whose Changes are against the
	// agreement that it amends. It lists how the terms differ from the earlier round.
	Revisions []agreement.Change `json:"revisions,omitempty"`
	// Warnings are about terms that we are asked to accept, such as a field that flyway would not act on.
	Warnings []string `json:"warnings,omitempty"`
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
	// ApprovedBy names the sender's people who approved the signal. The names are its text.
	ApprovedBy []string `json:"approvedBy,omitempty"`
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

// A Comparison says which terms a thread's changes are between.
type Comparison struct {
	// ProposalID names the proposal with the later terms. That is the thread's head, unless
	// the thread was asked for by the id of another.
	ProposalID string `json:"proposalId"`
	// Amends is the id of the agreement that they amend, if that is on file.
	Amends string `json:"amends,omitempty"`
	// Revises is the id of the proposal with the earlier round, if there is one. That is the
	// last round that we sent or answered, so a change cannot hide in one that we never read.
	Revises string `json:"revises,omitempty"`
	// Skipped is set if the changes are not listed, because the peer has sent very many small
	// proposals that amend large terms. Asking for the thread by ProposalID lists them.
	Skipped bool `json:"skipped,omitempty"`
}

// An Objection is one participant's, to terms among three or more.
type Objection struct {
	From     did.DID `json:"from"`
	SignalID string  `json:"signalId"`
	// Reason and Concerns are the objector's text.
	Reason   string   `json:"reason"`
	Concerns []string `json:"concerns,omitempty"`
}

// A Copy is one peer's part in a proposal to several.
type Copy struct {
	Peer did.DID `json:"peer"`
	// ProposalID is empty for a participant that has not been asked.
	ProposalID string `json:"proposalId,omitempty"`
	// Decision is empty until the peer answers.
	Decision envelope.Decision `json:"decision,omitempty"`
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

// A ThreadFilter narrows flyway.Murmuration.Threads. Its zero value lets every conversation through.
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

// A Conversation is a thread with its signals.
type Conversation struct {
	Thread
	// Signals are in the order of the steps. They include held ones, and leave out
	// disowned ones and those that were passed on.
	Signals []*Signal `json:"signals,omitempty"`
}
