package gate

import (
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Counts reports whether a signature of this standing keeps its effect on
// threads and agreements.
func Counts(s sign.Standing) bool { return s.Valid() || s == sign.Held }

// Counts is false for a nil signal.
func (s *Signal) Counts() bool { return s != nil && Counts(s.Standing) }

// Ours reports whether we sent the signal.
func (s *Signal) Ours() bool { return s.Side == layout.Outbox }

// Peer returns the party that is not us.
func (s *Signal) Peer() did.DID { return s.Side.Peer(s.From, s.To) }

// Path returns the signal's name in our store.
func (s *Signal) Path() string { return s.Side.Signal(s.Peer(), s.ID) }

// Decision is empty unless the signal is a response.
func (s *Signal) Decision() envelope.Decision {
	r, _ := s.Body.(envelope.Response)
	return r.Decision
}

// Terms is nil unless the signal is the final proposal of an agreement.
func (s *Signal) Terms() *agreement.Terms { return envelope.FinalTerms(s.Body) }

// PreviousStage returns the id of the proposal that this one follows, or "".
func (s *Signal) PreviousStage() string {
	if p, _ := s.Body.(envelope.Proposal); record.ValidID(p.PreviousStageID) {
		return p.PreviousStageID
	}
	return s.Refs.ProposalID
}

// Before orders signals by date, then id.
func (s *Signal) Before(other *Signal) bool {
	if c := s.SentAt.Compare(other.SentAt); c != 0 {
		return c < 0
	}
	return s.ID < other.ID
}
