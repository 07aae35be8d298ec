package inbox

import (
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A Signal has passed the gate or, if it is ours, verified under our key. It
// never changes.
type Signal struct {
	gated    gate.Signal
	withdrew []*Signal
}

func signalOf(s *gate.Signal) *Signal {
	if s == nil {
		return nil
	}
	return &Signal{gated: *s}
}

func signalsOf(all []*gate.Signal) []*Signal {
	signals := make([]*Signal, len(all))
	for i, s := range all {
		signals[i] = signalOf(s)
	}
	return signals
}

// ID returns the signal's id, which is unique only for its sender.
func (s *Signal) ID() string { return s.gated.ID }

// From returns the sender.
func (s *Signal) From() did.DID { return s.gated.From }

// To returns the recipient.
func (s *Signal) To() did.DID { return s.gated.To }

// Ours reports whether we sent the signal.
func (s *Signal) Ours() bool { return s.gated.Ours() }

// Peer returns the party that is not us.
func (s *Signal) Peer() did.DID { return s.gated.Peer() }

// Kind returns what the signal is.
func (s *Signal) Kind() envelope.Kind { return s.gated.Kind }

// SentAt returns when the sender claims to have signed it.
func (s *Signal) SentAt() time.Time { return s.gated.SentAt }

// Refs returns the earlier signals that it names.
func (s *Signal) Refs() envelope.Refs { return s.gated.Refs }

// Standing returns what the signature was worth when it was judged: current or
// vouched, or from a call that says so, held.
func (s *Signal) Standing() sign.Standing { return s.gated.Standing }

// Body returns an [envelope.Tension], [envelope.Proposal], [envelope.Response],
// [envelope.Exit] or [envelope.Notice]. The signature shows who wrote its text, not that
// the text is safe to print or obey.
func (s *Signal) Body() envelope.Body {
	switch b := s.gated.Body.(type) {
	case envelope.Response:
		b.Concerns = slices.Clone(b.Concerns)
		return b
	case envelope.Proposal:
		b.Requirements = slices.Clone(b.Requirements)
		return b
	case envelope.Notice:
		b.Signatures, b.Signals = slices.Clone(b.Signatures), slices.Clone(b.Signals)
		return b
	default:
		return b
	}
}

// Withdrew returns, for a proposal or an accept that has just been signed, the
// withdrawals of a blocked proposal of ours that were signed first. They need delivering too.
func (s *Signal) Withdrew() []*Signal { return slices.Clone(s.withdrew) }

// Path returns the signal's name in our store.
func (s *Signal) Path() string { return s.gated.Path() }

// Envelope returns the signed record, for its digest and its files.
func (s *Signal) Envelope() *envelope.Envelope { return s.gated.Env }

// MarshalJSON returns the whole signed record, unknown fields included.
func (s *Signal) MarshalJSON() ([]byte, error) {
	if s.gated.Env == nil {
		return []byte("null"), nil
	}
	return s.gated.Env.MarshalJSON()
}
