// Package proof lets someone with no identity, records or network check an agreement.
// Only a program that verifies exports needs it.
//
// A participant writes an export with flyway.Murmuration.Export, and anyone passes it
// to [Verify]. That applies the rules that the participants themselves apply, but
// under keys that came in the same file. So two things stay open:
//
//   - whether those keys are really the signers'. [Proof.CheckFingerprint] and
//     [Proof.CheckIdentity] answer that;
//   - whether the exporter left out an exit or an amendment. Only an export by
//     another participant can tell, so [Verify] takes several.
//
// docs/export.md describes the format.
package proof

import (
	"errors"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/sign"
)

// MaxSize is the most bytes in an export.
const MaxSize = limits.Export

// Errors that callers may act on.
var (
	// ErrInvalid is wrapped by every refusal of [Verify].
	ErrInvalid = errors.New("invalid export")
	// ErrNotExport is wrapped too if the file is no export at all.
	ErrNotExport = errors.New("not an export")
	// ErrUnconfirmed means that the keys in an export cannot be shown to be a DID's.
	ErrUnconfirmed = errors.New("the keys are not confirmed")
)

// A State is an agreement's effective state, as in package inbox.
type State = inbox.AgreementState

// The states.
const (
	Agreed     = inbox.AgreementAgreed
	Incomplete = inbox.AgreementIncomplete
	Closed     = inbox.AgreementClosed
	Superseded = inbox.AgreementSuperseded
	Disputed   = inbox.AgreementDisputed
)

// A Proof is what verified exports show. All its text is by others: the
// signatures do not make it safe to print or obey.
type Proof struct {
	// Valid is whether every participant has signed, each signature is current or
	// vouched, it waits for nobody's exit, and nothing disputes it. It may have ended since.
	// A signature that rests on a change of key which the signer's people did not approve
	// leaves it false, until [Proof.CheckFingerprint] confirms the new key.
	Valid   bool             `json:"valid"`
	ID      string           `json:"id"`
	Purpose string           `json:"purpose"`
	Terms   *agreement.Terms `json:"terms"`
	// EffectiveState is where the agreement stands by the exports.
	EffectiveState State `json:"effectiveState"`
	// OnWordOf is set if the records do not show that state, and only this exporter
	// says so. One participant's word is enough to show that terms are not in force,
	// because any participant could have left them.
	OnWordOf did.DID `json:"onWordOf,omitzero"`
	// Issue is why it is not valid.
	Issue    string    `json:"issue,omitempty"`
	Signers  []Signer  `json:"signers"`
	Unsigned []did.DID `json:"unsigned,omitempty"`
	// Others signed something else in the exports, such as an exit.
	Others []Party `json:"others,omitempty"`
	// ClosedBy is the earliest exit that closes it.
	ClosedBy *Exit `json:"closedBy,omitempty"`
	// Amends is the id of the agreement that it replaces.
	Amends string `json:"amends,omitempty"`
	// Without has the parties to that agreement that it goes on without, and WaitsFor those
	// of them who are not shown to have left. Those who have are in Others.
	Without  []did.DID `json:"without,omitempty"`
	WaitsFor []did.DID `json:"waitsFor,omitempty"`
	// SupersededBy is the terms digest of the amendment that replaced it, or its id if
	// an export holds that amendment.
	SupersededBy string `json:"supersededBy,omitempty"`
	// Signals counts the signals in the exports that led to the agreement.
	Signals int `json:"signals"`
	// ExportedBy and ExportedAt are of the first export. The time is a claim, like any date.
	ExportedBy did.DID   `json:"exportedBy"`
	ExportedAt time.Time `json:"exportedAt"`
	// AlsoExportedBy has the other participants whose exports were judged with it.
	AlsoExportedBy []did.DID `json:"alsoExportedBy,omitempty"`

	keys keys
	// Issue is fault, or else the first of doubts, which has one for each party that a check of its
	// keys can clear.
	fault  string
	doubts []doubt
}

// A Party is an identity as the export gives it.
type Party struct {
	DID did.DID `json:"did"`
	// Name is what it calls itself. Anyone can claim any name.
	Name string `json:"sourceName,omitempty"`
	// Fingerprint is the value to compare with the party's own. It is that of its
	// identity or, where no entity statement fits, its public key.
	Fingerprint string `json:"fingerprint"`
	// Confirmed is whether a check has shown that this DID stands by its signatures.
	Confirmed bool `json:"confirmed"`
	// ByBareKey is whether a public key confirmed it, and no fingerprint. That does not show
	// whether it names people who must approve, since an exporter can leave out the key history.
	ByBareKey bool `json:"byBareKey,omitempty"`
	// Withdrawn is whether an exporter no longer recognizes it, and so may have
	// missed changes of its keys. That changes no standing.
	Withdrawn bool `json:"withdrawn,omitempty"`
}

// A Signer is a participant whose co-signature verified.
type Signer struct {
	Party
	Signature
	// ApprovedBy names its people who approved, if its key has a rule. They are its own names for them.
	ApprovedBy []string `json:"approvedBy,omitempty"`
}

// A Signature is what one signature in an export is worth.
type Signature struct {
	// SignedAt is only a claim. For a co-signature it is the exporter who makes that
	// claim.
	SignedAt string        `json:"signedAt"`
	KeyID    string        `json:"verificationKeyId"`
	Standing sign.Standing `json:"standing"`
	// OnExportersWord is whether the key has ended and its owner has not vouched for
	// this signature, so that only the exporter says that it was made in time.
	OnExportersWord bool `json:"onExportersWord,omitempty"`
}

// An Exit is the signal with which a participant left.
type Exit struct {
	ID     string  `json:"id"`
	From   did.DID `json:"from"`
	Reason string  `json:"reason,omitempty"`
	Signature
}
