package inbox

import (
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A Signal has passed the gate or, if it is ours, verified under our key. It cannot be
// made in any other way, and never changes.
type Signal gate.Verified

// public converts the outcome of a lookup for a user.
func public(s *gate.Signal, err error) (*Signal, error) { return (*Signal)(s.Verified()), err }

func (s *Signal) gated() *gate.Signal { return (*gate.Verified)(s).Signal() }

// ID returns the signal's id, which is unique only for its sender.
func (s *Signal) ID() string { return s.gated().ID }

// From returns the sender.
func (s *Signal) From() did.DID { return s.gated().From }

// To returns the recipient.
func (s *Signal) To() did.DID { return s.gated().To }

// Ours reports whether we sent the signal.
func (s *Signal) Ours() bool { return s.gated().Ours() }

// Peer returns the party that is not us.
func (s *Signal) Peer() did.DID { return s.gated().Peer() }

// Kind returns what the signal is.
func (s *Signal) Kind() envelope.Kind { return s.gated().Kind }

// SentAt returns when the sender claims to have signed it.
func (s *Signal) SentAt() time.Time { return s.gated().SentAt }

// Refs returns the earlier signals that it names.
func (s *Signal) Refs() envelope.Refs { return s.gated().Refs }

// Standing returns what the signature was worth when it was judged. That is current or
// vouched, or held if the signal comes from a call that says so, such as [Box.Recall].
func (s *Signal) Standing() sign.Standing { return s.gated().Standing }

// ApprovedBy names the sender's people who approved a final proposal or an accept of one. It is
// empty unless the sender has a rule. The names are the sender's text.
func (s *Signal) ApprovedBy() []string { return slices.Clone(s.gated().Approved.Names) }

// Body returns an [envelope.Tension], [envelope.Proposal], [envelope.Response],
// [envelope.Exit] or [envelope.Notice]. The signature shows who wrote its text, not that
// the text is safe to print or obey.
func (s *Signal) Body() envelope.Body {
	// The slices are copied, because the gate shares one parsed body among all who ask.
	switch b := s.gated().Body.(type) {
	case envelope.Response:
		b.Concerns = slices.Clone(b.Concerns)
		return b
	case envelope.Proposal:
		b.Requirements = slices.Clone(b.Requirements)
		return b
	case envelope.Notice:
		b.Signatures, b.Signals = slices.Clone(b.Signatures), slices.Clone(b.Signals)
		b.Approvals = slices.Clone(b.Approvals)
		return b
	default:
		return b
	}
}

// Path returns the signal's name in our store.
func (s *Signal) Path() string { return s.gated().Path() }

// Envelope returns the signed record, for its digest and its files.
func (s *Signal) Envelope() *envelope.Envelope { return s.gated().Env }

// MarshalJSON returns the whole signed record, unknown fields included.
func (s *Signal) MarshalJSON() ([]byte, error) {
	if s.Envelope() == nil {
		return []byte("null"), nil
	}
	return s.Envelope().MarshalJSON()
}

// A Result is the verdict on one file. Either Signal or Refusal is set.
type Result struct {
	Path    string
	Signal  *Signal
	Refusal *Refusal
	// Unverified is what the file claims to be, or nil if it does not parse. It
	// is for reports: act only on Signal.
	Unverified *envelope.Envelope
	// Listed is whether peers.yaml has an entry for the other party.
	Listed bool
	// Standing is empty unless some key of its sender's signed it.
	Standing sign.Standing
}

// Faulty reports whether the file needs attention. A held or disowned signal is
// refused, but is part of the history and no fault.
func (r Result) Faulty() bool { return r.Refusal.Faulty() }

// Remedy says what we can do about a refused file of the inbox. It ends in a command
// where one helps, with <WORDS> where a person has to decide.
func (r Result) Remedy() string {
	if r.Refusal == nil {
		return ""
	}
	var flags []string
	switch r.Refusal.Code {
	case ErrUnrecognizedSender:
		// Nothing has vouched for this file, so its date is not offered.
		flags = []string{"--since", "<TIME>", "--fingerprint", "<THEIRS>"}
	case ErrBadRecognition:
		flags = []string{"--force", "--since", "<TIME>", "--fingerprint", "<THEIRS>"}
	case ErrBeforeRecognition:
		flags = []string{"--since", record.FormatTime(r.Unverified.Header().SentAt)}
	default:
		return r.Refusal.Code.Remedy()
	}
	return fmt.Sprintf("%s Run: %s",
		r.Refusal.Code.Remedy(), remedy.Recognize(r.Unverified.Header().From).With(flags...))
}
