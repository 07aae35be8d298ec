package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/wire"
)

// Load judges the signal on file with this peer and id. If kind is set, any other
// kind is [ErrAbsent]; that is checked first, so that responses cannot chain.
func (g Gate) Load(
	ctx context.Context, side layout.Side, peer did.DID, id string, kind envelope.Kind,
) (Verdict, error) {
	if !record.ValidID(id) {
		return Verdict{}, fmt.Errorf("%w: %s is not an id (%s)", ErrAbsent, record.Quote(id), record.IDRule)
	}
	if peer.IsZero() {
		return Verdict{}, fmt.Errorf("%w: the peer's DID is missing", ErrAbsent)
	}
	rec, err := g.Read(ctx, side.Signal(peer, id))
	if err != nil {
		return Verdict{}, err
	}
	r, err := g.parse(ctx, rec)
	if err != nil {
		return Verdict{}.failed(err)
	}
	if got := r.env.Header().Kind; kind != "" && got != kind {
		return Verdict{}, fmt.Errorf("%w: %s is of the kind %s, not %s", ErrAbsent, id, got, kind)
	}
	return g.judgeParsed(ctx, side, rec.Name, r)
}

// Subject returns what a response answers, or a refusal.
func (g Gate) Subject(ctx context.Context, response *Signal) (*Signal, error) {
	kind, id := response.Refs.Subject()
	v, err := g.Load(ctx, response.Side.Opposite(), response.Peer(), id, kind)
	switch {
	case errors.Is(err, ErrAbsent):
		return nil, Refuse(UnknownSubject, "it answers %s, and no %s from %s to %s has that id",
			id, kind, response.To, response.From)
	case err != nil:
		return nil, err
	case !v.Signal.Counts():
		return nil, Refuse(UnknownSubject, "the %s that it answers, %s, is on file but not valid (%v)",
			kind, id, v.Refusal)
	}
	subject := v.Signal
	if refusal := response.Reply().Mismatch(subject.Env.Digest(), subject.SentAt, subject.Terms()); refusal != nil {
		return nil, refusal
	}
	return subject, nil
}

// A Reply is as much of a response as the gate compares with its subject.
type Reply struct {
	Refs   envelope.Refs
	SentAt time.Time
	// Accept is the whole response, if its decision is to accept.
	Accept *Signal
}

// Reply returns what binds a response to its subject.
func (s *Signal) Reply() Reply {
	r := Reply{Refs: s.Refs, SentAt: s.SentAt}
	if s.Decision() == envelope.Accept {
		r.Accept = s
	}
	return r
}

// Mismatch says why the reply does not answer a subject with this digest, date
// and final terms (nil for any other subject), or returns nil if it does.
func (r Reply) Mismatch(digest string, sentAt time.Time, terms *agreement.Terms) *Refusal {
	if want := r.Refs.SubjectDigest; want != "" && want != digest {
		kind, id := r.Refs.Subject()
		return Refuse(SubjectMismatch, "it answers other content than the %s on file as %s", kind, id)
	}
	if terms != nil && r.Accept != nil {
		if err := wire.VerifyCoSignature(r.Accept.Env, r.Accept.Key, terms); err != nil {
			return Refuse(SubjectMismatch, "it accepts the agreement %s without co-signing it: %v", terms.ID(), err)
		}
	}
	if r.SentAt.Before(sentAt) {
		return Refuse(BeforeSubject, "it is dated %s, and its subject %s",
			record.FormatTime(r.SentAt), record.FormatTime(sentAt))
	}
	return nil
}
