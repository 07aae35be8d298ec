package ops

import (
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/peers"
)

// A MeetOutcome is what became of one murmuration in a directory.
type MeetOutcome string

// The outcomes. In a dry run, they are what would happen.
const (
	MetNew       MeetOutcome = "recognized"
	MetBefore    MeetOutcome = "unchanged"
	MetOurselves MeetOutcome = "ours"
	MetWithdrawn MeetOutcome = "withdrawn"
	MetSkipped   MeetOutcome = "skipped"
)

// A Member is one murmuration in a directory, with what became of it.
type Member struct {
	DID     flyway.DID  `json:"did"`
	Outcome MeetOutcome `json:"outcome"`
	// For a peer, these are what we have pinned, or would pin. Otherwise they are the listing's.
	Name        string    `json:"sourceName"`
	Fingerprint string    `json:"fingerprint,omitempty"`
	GitURL      string    `json:"gitUrl,omitempty"`
	InboxURL    string    `json:"inboxUrl,omitempty"`
	Since       time.Time `json:"recognizedAt,omitzero"`
	// Findings say why it was skipped, or how the directory differs from what we know.
	Findings []Finding `json:"findings,omitempty"`
}

// A Finding is something about an entry that a person should know.
type Finding struct {
	Issue  string `json:"issue"`
	Remedy string `json:"remedy,omitempty"`
}

func (m *Member) note(issue, remedy string) { m.Findings = append(m.Findings, Finding{issue, remedy}) }

func (m *Member) skip(issue, remedy string) {
	m.Outcome = MetSkipped
	m.note(issue, remedy)
}

func (m *Member) describe(outcome MeetOutcome, p peers.Peer) {
	m.Outcome, m.Name, m.Fingerprint = outcome, p.Name, p.Fingerprint
	m.GitURL, m.InboxURL, m.Since = p.GitURL, p.InboxURL, p.RecognizedAt
}

// A MeetReport has each murmuration of a directory once, in its order.
type MeetReport struct {
	Fingerprint string `json:"directoryFingerprint"`
	// Compared is whether the request gave that fingerprint.
	Compared bool      `json:"compared"`
	DryRun   bool      `json:"dryRun"`
	Members  []*Member `json:"entries"`
	// Issues are as in [peers.Directory].
	Issues []string `json:"issues"`
}

// Count returns how many members have an outcome.
func (r *MeetReport) Count(outcome MeetOutcome) (n int) {
	for _, m := range r.Members {
		if m.Outcome == outcome {
			n++
		}
	}
	return n
}

// Failed implements [Verdict]. To leave out a peer that we have unrecognized is no failure.
func (r *MeetReport) Failed() bool { return r.Count(MetSkipped) > 0 || len(r.Issues) > 0 }
