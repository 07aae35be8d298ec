package ops

import (
	"context"
	"errors"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A CheckRequest is the input of [Session.Check].
type CheckRequest struct {
	Peer  string `json:"peerDid,omitempty" jsonschema:"Only signals from this peer."`
	Since string `json:"since,omitempty" jsonschema:"Only signals sent from this date or time."`
}

// A CheckReport counts the files of the inbox by their verdicts.
type CheckReport struct {
	Cwd      string `json:"cwd"`
	Total    int    `json:"totalCount"`
	Valid    int    `json:"validCount"`
	Held     int    `json:"heldCount,omitempty"`
	Disowned int    `json:"disownedCount,omitempty"`
	// Issues names the files that do not parse.
	Issues []string `json:"issues"`
	// Unreadable has the cause for each file or folder that got no verdict.
	Unreadable []string `json:"unreadable,omitempty"`

	// UnreadableRemedy says what to do about those.
	UnreadableRemedy string `json:"-"`
}

// Flagged counts the files that are at fault. Held and disowned ones are only history.
func (r *CheckReport) Flagged() int { return r.Total - r.Valid - r.Held - r.Disowned }

// Check runs the gate on the inbox. It calls each with every verdict as it comes, so
// that an inbox of any size takes little memory.
func (s *Session) Check(ctx context.Context, req CheckRequest, each func(*SignalReport) error) (*CheckReport, error) {
	since, err := parseSince(req.Since)
	if err != nil {
		return nil, err
	}
	peer, err := s.optionalPeer(ctx, req.Peer)
	if err != nil {
		return nil, err
	}
	r := &CheckReport{Cwd: s.w.Path("."), Issues: []string{}}
	for result, err := range s.m.Check(ctx, flyway.Filter{Peer: peer.did, Since: since}) {
		if err != nil {
			if ctx.Err() == nil && r.countUnreadable(err) {
				break
			}
			return nil, err
		}
		if err := each(s.w.signalReport(result)); err != nil {
			return nil, err
		}
		r.count(result)
	}
	return r, nil
}

func (r *CheckReport) count(result inbox.Result) {
	r.Total++
	switch {
	case result.Signal != nil:
		r.Valid++
	case result.Unverified == nil:
		r.Issues = append(r.Issues, result.Path+": "+string(result.Refusal.Code))
	case result.Faulty(): // Flagged counts it
	case result.Standing == sign.Held:
		r.Held++
	default:
		r.Disowned++
	}
}

// countUnreadable handles the error with which the library ends a check if it could
// not read some files. It reports whether err is that error.
func (r *CheckReport) countUnreadable(err error) bool {
	joined, isJoined := err.(interface{ Unwrap() []error })
	unread, isRead := errors.AsType[*store.ReadError](err)
	if !isJoined || !isRead {
		return false
	}
	for _, cause := range joined.Unwrap() {
		r.Unreadable = append(r.Unreadable, cause.Error())
	}
	r.Total += len(r.Unreadable)
	r.UnreadableRemedy = unread.Remedy()
	return true
}

// A SignalReport is the gate's verdict on one file.
type SignalReport struct {
	// Envelope is what the file says. Unless Valid is set, none of it can be trusted.
	Envelope       *envelope.Envelope `json:"envelope"`
	Path           string             `json:"path"`
	Kind           *envelope.Kind     `json:"kind"`
	InPlace        bool               `json:"fromPathMatchesEnvelope"`
	Recognized     bool               `json:"fromRecognized"`
	SignatureValid bool               `json:"signatureValid"`
	Issues         []string           `json:"issues"`
	Valid          bool               `json:"valid"`
	Code           inbox.Code         `json:"code,omitempty"`
	Standing       sign.Standing      `json:"standing,omitempty"`
	ApprovedBy     []string           `json:"approvedBy,omitempty"`

	// Result is the verdict as the library gave it.
	Result inbox.Result `json:"-"`
	// Remedy says what to do about a file that is refused.
	Remedy string `json:"-"`
}

// Failed implements [Verdict].
func (r *SignalReport) Failed() bool { return !r.Valid }

func (w *Workspace) signalReport(result inbox.Result) *SignalReport {
	valid := result.Signal != nil
	r := &SignalReport{
		Envelope:       result.Unverified,
		Path:           w.Path(result.Path),
		Recognized:     result.Listed,
		SignatureValid: valid || result.Refusal.Code.AfterSignature(),
		Issues:         []string{},
		Valid:          valid,
		Standing:       result.Standing,
		Result:         result,
		Remedy:         result.Remedy(),
	}
	if result.Unverified != nil {
		header := result.Unverified.Header()
		r.Kind = &header.Kind
		r.InPlace = result.Path == inbox.Path(header.From, header.ID)
	}
	if valid {
		r.ApprovedBy = result.Signal.ApprovedBy()
	}
	if result.Refusal != nil {
		r.Code = result.Refusal.Code
		r.Issues = []string{result.Refusal.Error()}
	}
	return r
}
