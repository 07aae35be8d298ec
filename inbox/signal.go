package inbox

import (
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
)

// A Signal has passed the gate or, if it is ours, verified under our key. It
// never changes.
type Signal struct {
	header envelope.Header
	body   envelope.Body
	env    *envelope.Envelope
	side   side
}

// ID returns the signal's id, which is unique only for its sender.
func (s *Signal) ID() string { return s.header.ID }

// From returns the sender.
func (s *Signal) From() did.DID { return s.header.From }

// To returns the recipient.
func (s *Signal) To() did.DID { return s.header.To }

// Ours reports whether we sent the signal.
func (s *Signal) Ours() bool { return s.side == sent }

// Peer returns the party that is not us.
func (s *Signal) Peer() did.DID { return s.side.peer(s.header) }

func (s side) peer(h envelope.Header) did.DID {
	if s == sent {
		return h.To
	}
	return h.From
}

// Kind returns what the signal is.
func (s *Signal) Kind() envelope.Kind { return s.header.Kind }

// SentAt returns when the sender claims to have signed it.
func (s *Signal) SentAt() time.Time { return s.header.SentAt }

// Refs returns the earlier signals that it names.
func (s *Signal) Refs() envelope.Refs { return s.header.Refs }

// Body returns an [envelope.Tension], [envelope.Proposal], [envelope.Response]
// or [envelope.Exit]. The signature shows who wrote its text, not that the text
// is safe to print or obey.
func (s *Signal) Body() envelope.Body {
	switch b := s.body.(type) {
	case envelope.Response:
		b.Concerns = slices.Clone(b.Concerns)
		return b
	case envelope.Proposal:
		b.Requirements = slices.Clone(b.Requirements)
		return b
	default:
		return b
	}
}

// Path returns the signal's name in our store.
func (s *Signal) Path() string { return s.side.path(s.Peer(), s.ID()) }

// Envelope returns the signed record, for its digest and its files.
func (s *Signal) Envelope() *envelope.Envelope { return s.env }

// MarshalJSON returns the whole signed record, unknown fields included.
func (s *Signal) MarshalJSON() ([]byte, error) {
	if s.env == nil {
		return []byte("null"), nil
	}
	return s.env.MarshalJSON()
}

// decision is empty unless the signal is a response.
func (s *Signal) decision() envelope.Decision {
	r, _ := s.body.(envelope.Response)
	return r.Decision
}

// answers reports whether s is a response that names subject.
func (s *Signal) answers(subject *Signal) bool {
	kind, id := s.Refs().Subject()
	return s.Kind() == envelope.KindRespond && s.To() == subject.From() && s.From() == subject.To() &&
		kind == subject.Kind() && id == subject.ID()
}

// before orders signals by time, then id.
func (s *Signal) before(other *Signal) bool {
	if c := s.SentAt().Compare(other.SentAt()); c != 0 {
		return c < 0
	}
	return s.ID() < other.ID()
}
