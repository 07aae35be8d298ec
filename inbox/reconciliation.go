package inbox

import (
	"time"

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
	// Signal is set for a valid signal that was taken, or that is ours and could be.
	Signal *Signal `json:"envelope,omitempty"`
	// Unsent is set for a peer's signal that its records do not show as sent, and so is not taken.
	Unsent bool `json:"unsent,omitempty"`
}

// A Reconciliation compares our records with a peer's.
type Reconciliation struct {
	Peer did.DID `json:"peer"`
	// Matched counts the signals and agreements that both sides hold alike.
	Matched     int          `json:"matched"`
	Differences []Difference `json:"differences"`
	// Taken has the signals that were fetched, the agreements whose files were then written, and
	// our key history, which has no ID.
	Taken []Difference `json:"taken,omitempty"`
	// AnsweredAt and Pending are for a peer that was asked, since no copy was read. Differences then
	// has only signals that we lack. AnsweredAt is the date of the answer that left nothing more to come.
	// If that is over ten minutes ago, it may be from before the loss, so the peer has been asked again.
	AnsweredAt time.Time `json:"answeredAt,omitzero"`
	// Pending is set while the peer has yet to answer, or has more to send. Repeat the call later.
	Pending bool `json:"pending,omitempty"`
	// Stalled is set if asking has ended because an answer brought nothing new, though we still lack
	// something. The peer may have more than Differences shows.
	Stalled bool `json:"stalled,omitempty"`
}
