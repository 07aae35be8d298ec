// Package drafts keeps the calls that wait for people's approvals.
//
// A draft is unsigned, and anyone who can write to the store can make or edit one. So it holds
// only a call's arguments, and nothing is believed of it. To show a draft, the call is made again
// without a key, and stops with a [Need] that says what it would sign. To complete one, the call
// is made again with the approvals, and may sign only if it comes to the same statement.
package drafts

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/custom"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A Verb is which method a call is of.
type Verb string

// The verbs.
const (
	Propose  Verb = "propose"
	Respond  Verb = "respond"
	Withdraw Verb = "withdraw"
	Exit     Verb = "exit"
	Rotate   Verb = "rotate"
	Vouch    Verb = "vouch"
	Recovery Verb = "recovery"
)

// Unknown is the error for a draft whose verb does not go with its act.
func (v Verb) Unknown() error {
	return fmt.Errorf("this version of flyway knows no such draft of the kind %s", record.Quote(string(v)))
}

// A Call is the arguments of one call, with all that the clock or chance would decide.
type Call struct {
	Verb Verb `json:"verb"`
	// At dates an entry of the key history. In an ending, it keeps old approvals from serving again.
	At time.Time `json:"at,omitzero"`
	// To has the recipients that were named.
	To []did.DID `json:"to,omitempty"`
	// Subject is the signal that is answered or withdrawn, or the tension that a proposal grows from.
	Subject Signal `json:"subject,omitzero"`

	Proposal Proposal `json:"proposal,omitzero"`

	Decision envelope.Decision `json:"decision,omitempty"`
	Reason   string            `json:"reason,omitempty"`
	Concerns []string          `json:"concerns,omitempty"`
	Force    bool              `json:"force,omitempty"`
	// Custom has the application's fields in an answer or an exit.
	Custom custom.Fields `json:"customFields,omitzero"`

	TargetType envelope.TargetType `json:"targetType,omitempty"`
	Target     string              `json:"target,omitempty"`
	// Closes has the digests of the terms that an ending may close.
	Closes []string `json:"closes,omitempty"`

	Keys Keys `json:"keys,omitzero"`
}

// Signal names one on file. A withdrawal names only the id.
type Signal struct {
	From did.DID `json:"from,omitzero"`
	To   did.DID `json:"to,omitzero"`
	ID   string  `json:"id"`
}

// Named returns the name of a signal, which may be nil.
func Named(s *gate.Signal) Signal {
	if s == nil {
		return Signal{}
	}
	return Signal{s.From, s.To, s.ID}
}

// A Proposal is a final one.
type Proposal struct {
	Type            envelope.ProposalType `json:"type"`
	Title           string                `json:"title"`
	Body            string                `json:"body"`
	PreviousStageID string                `json:"previousStageId,omitempty"`
	Deadline        string                `json:"deadline,omitempty"`
	Round           string                `json:"roundId,omitempty"`
	Agreement       json.RawMessage       `json:"agreement,omitempty"`
	Custom          custom.Fields         `json:"customFields,omitzero"`
}

// Final returns a final proposal as a call holds it.
func Final(p envelope.Proposal) (_ Proposal, err error) {
	held := Proposal{p.Type, p.Title, p.Body, p.PreviousStageID, p.Deadline, p.Round, nil, p.Custom}
	if p.Agreement != nil {
		held.Agreement, err = p.Agreement.MarshalJSON()
	}
	return held, err
}

// Read is the reverse of [Final].
func (p Proposal) Read() (_ envelope.Proposal, err error) {
	body := envelope.Proposal{
		Type: p.Type, Title: p.Title, Body: p.Body, Stage: envelope.StageFinal,
		PreviousStageID: p.PreviousStageID, Deadline: p.Deadline, Round: p.Round, Custom: p.Custom,
	}
	if p.Agreement != nil {
		body.Agreement, err = agreement.Received(p.Agreement)
	}
	return body, err
}

// Keys are the arguments of a change of our keys.
type Keys struct {
	// Next is the new key, or the recovery key that is committed to.
	Next   ed25519.PublicKey `json:"next,omitempty"`
	People *people.Rule      `json:"approvers,omitempty"`
	Stolen bool              `json:"stolen,omitempty"`
	// Named has the ids to disown, or those to vouch for.
	Named []string `json:"named,omitempty"`
	// Recovery is the recovery key, if that endorses the entry. Its Endorsement is kept, so
	// that the key can go back offline while people approve.
	Recovery    ed25519.PublicKey `json:"recoveryKey,omitempty"`
	Endorsement []byte            `json:"endorsement,omitempty"`
	// EndorsesDigest is whether that signature is of the entry's digest.
	EndorsesDigest bool `json:"endorsesDigest,omitempty"`
}

// digest identifies a value by its JSON.
func digest[T Call | identity](value T) (string, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return sign.Digest(text)
}

func (c Call) equal(other Call) bool {
	ours, err := digest(c)
	theirs, _ := digest(other)
	return err == nil && ours == theirs
}

func allAmong(some, all []string) bool {
	return !slices.ContainsFunc(some, func(digest string) bool { return !slices.Contains(all, digest) })
}
