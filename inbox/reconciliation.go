package inbox

import (
	"github.com/murmurations-ai/flyway-go/did"
)

// Discrepancy is how two copies of a record differ.
type Discrepancy string

// The discrepancies.
const (
	TheyLack Discrepancy = "they-lack"
	WeLack   Discrepancy = "we-lack"
	// Conflict means that both copies are signed, and their content differs.
	Conflict      Discrepancy = "conflict"
	OursInvalid   Discrepancy = "ours-invalid"
	TheirsInvalid Discrepancy = "theirs-invalid"
)

// A Difference is one record on which we and a peer do not agree.
type Difference struct {
	Kind Discrepancy `json:"kind"`
	ID   string      `json:"id"`
	// From is the signal's sender, or zero for an agreement.
	From      did.DID `json:"from,omitzero"`
	OurPath   string  `json:"ourPath,omitempty"`
	TheirPath string  `json:"theirPath,omitempty"`
	Detail    string  `json:"detail,omitempty"`
}

// A Reconciliation compares our records with a peer's.
type Reconciliation struct {
	Peer did.DID `json:"peer"`
	// Matched counts the signals and agreements that both sides hold alike.
	Matched     int          `json:"matched"`
	Differences []Difference `json:"differences"`
}
