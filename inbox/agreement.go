package inbox

import (
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/sign"
)

// AgreementState is where an agreement stands, given all that is on file.
type AgreementState string

// The effective states.
const (
	AgreementAgreed     AgreementState = "agreed"     // in force
	AgreementIncomplete AgreementState = "incomplete" // it lacks a signature, a key, its conclusion or an exit
	AgreementClosed     AgreementState = "closed"     // a participant has left it
	AgreementSuperseded AgreementState = "superseded" // an amendment has replaced it
	AgreementDisputed   AgreementState = "disputed"   // only an exit or an amendment can resolve it

	AgreementInvalid AgreementState = "invalid" // the file does not verify
)

// An Agreement is one set of terms, judged.
type Agreement struct {
	ID string `json:"id"`
	// Path is empty if its file is not written.
	Path string `json:"path,omitempty"`
	// FileState is what the file says, which nothing ever changes.
	FileState      string         `json:"fileState"`
	EffectiveState AgreementState `json:"effectiveState"`
	Participants   []did.DID      `json:"participants,omitempty"`
	Signers        []Signer       `json:"signers,omitempty"`
	Unsigned       []did.DID      `json:"unsigned,omitempty"`
	// Unrecognized has those in Unsigned who are listed as signers, but whom we must
	// recognize before we can check that.
	Unrecognized []did.DID `json:"unrecognized,omitempty"`
	// WaitsFor has the parties that an amendment goes on without, and that have yet to leave.
	WaitsFor []did.DID `json:"waitsFor,omitempty"`
	// ClosedBy is the earliest ending that closes it. That may be one of an agreement that it amends.
	ClosedBy *Step `json:"closedBy,omitempty"`
	// Amends and SupersededBy are ids of other agreements.
	Amends       string `json:"amends,omitempty"`
	SupersededBy string `json:"supersededBy,omitempty"`
	// EndDate is when its term ends, if the terms give a date. Expired is whether that has
	// passed by our clock. It leaves the effective state alone, which no clock decides.
	EndDate string `json:"endDate,omitempty"`
	Expired bool   `json:"expired"`
	// Issue is why it is invalid or disputed.
	Issue string `json:"issue,omitempty"`
	// Terms is nil if the file is invalid.
	Terms *agreement.Terms `json:"-"`
}

// A Signer is one participant's co-signature.
type Signer struct {
	DID did.DID `json:"did"`
	// SignedAt is a claim, like any date.
	SignedAt string        `json:"signedAt"`
	Key      sign.Key      `json:"-"`
	Standing sign.Standing `json:"standing"`
	// ApprovedBy names the signer's people who approved, if it has a rule. The names are its text.
	ApprovedBy []string `json:"approvedBy,omitempty"`
}

// An AgreementFilter narrows flyway.Murmuration.Agreements. Its
// zero value lets everything through.
type AgreementFilter struct {
	// Peer keeps the agreements in which it is a participant.
	Peer  did.DID
	State AgreementState
	// After starts the listing behind the agreement with this id.
	After string
	// Limit, if above zero, is the most ids to list.
	Limit int
}

// Materialized is the outcome of writing an agreement's file.
type Materialized struct {
	ID   string `json:"agreementId"`
	Path string `json:"path"`
	// SHA256 is the hex hash of the file as every participant writes it.
	SHA256 string `json:"sha256"`
	// Created is false if the agreement was on file already, with no fewer signatures.
	Created    bool   `json:"created"`
	ProposalID string `json:"proposalId"`
	// ResponseID is the earliest valid accept, which is the one that counts.
	ResponseID string    `json:"responseId"`
	Unsigned   []did.DID `json:"unsigned,omitempty"`
	// Unrecognized has those in Unsigned whose signatures we have no key to check.
	Unrecognized []did.DID `json:"unrecognized,omitempty"`
	// WaitsFor is as in [Agreement]. The terms are not in force until it is empty.
	WaitsFor []did.DID `json:"waitsFor,omitempty"`
}

// ExportOptions are the choices in flyway.Murmuration.Export.
type ExportOptions struct {
	// Signals adds those that led to the agreement, with all that was said in them.
	Signals bool
}
