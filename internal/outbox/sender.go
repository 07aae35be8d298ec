// Package outbox drafts a signal, signs it once, and writes it to the outbox.
//
// "Once" holds among racing callers in any process, after a kill, and across a change of
// our key. claims.go says how. The package does not know what may be signed: the caller
// passes that in, as a [Request].
package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/signing"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

var (
	// ErrNotAllowed means that a signal may not follow the one that it builds on.
	ErrNotAllowed = errors.New("not allowed")
	// ErrIdempotencyKey means that a key was used before, for other content.
	ErrIdempotencyKey = errors.New("the idempotency key is taken")
)

// A Sender signs the signals of one call. Its view is replaced if our key changes meanwhile.
type Sender struct {
	records.View
	signer sign.Signer
	// rehearsal takes what the signer takes. It is nil if nothing is known of that.
	rehearsal *signing.Rehearsal
	// noKey is set in place of the signer, for a sender that writes nothing.
	noKey    error
	approval approval
	// callKey is the caller's idempotency key, and key that of the next signal.
	callKey, key string
}

// NewSender returns a sender, if the signer holds our key. idempotencyKey may be empty.
func NewSender(ctx context.Context, r *records.Records, signer sign.Signer, idempotencyKey string) (*Sender, error) {
	if err := checkKey(idempotencyKey); err != nil {
		return nil, err
	}
	v, signer, err := viewFor(ctx, r, signer)
	if err != nil {
		return nil, err
	}
	rehearsal := signing.Rehearse(signer)
	return &Sender{View: v, signer: signer, rehearsal: rehearsal, callKey: idempotencyKey, key: idempotencyKey}, nil
}

func (s *Sender) claims() claimBook { return claimBook{s.View} }

// Draft starts a signal on top of earlier ones, of which any may be nil, and dates it after
// them. One that is dated far ahead would drag our dates along, and is refused.
func (s *Sender) Draft(to did.DID, body envelope.Body, refs envelope.Refs, on ...*gate.Signal) (envelope.Draft, error) {
	now := s.Now().Truncate(time.Millisecond)
	d := envelope.Draft{From: s.Gate.Us, To: to, SentAt: now, Refs: refs, Body: body}
	for _, earlier := range on {
		if earlier == nil {
			continue
		}
		if earlier.SentAt.Sub(now) > limits.Ahead {
			return d, fmt.Errorf("%w: %s from %s is dated %s, more than a day ahead of our clock, which says %s; "+
				"if our clock is right, it has to be sent anew",
				ErrNotAllowed, earlier.ID, earlier.From, record.FormatTime(earlier.SentAt), record.FormatTime(now))
		}
		d.SentAt = record.After(d.SentAt, earlier.SentAt)
	}
	var err error
	d.ID, err = s.NewID(now)
	return d, err
}

// DateAfterExit dates a draft after our latest exit to its recipient. An exit from a peer
// ends every conversation with an earlier date, and must not end the one that this starts.
func (s *Sender) DateAfterExit(ctx context.Context, d *envelope.Draft) error {
	last, err := s.claims().peek(ctx, layout.ExitClaim(d.To))
	if last.Signal != nil {
		d.SentAt = record.AfterAll(d.SentAt, s.Now(), last.Signal.SentAt)
	}
	return err
}

// Validate returns the error that signing a draft would give for its content.
func (s *Sender) Validate(d envelope.Draft) error { return d.Validate(s.Trust.Self().Key().ID) }

// Tension signs a tension to a recognized peer. For a follow-up, on is the response that
// it answers; otherwise it is nil, and refs are empty.
func (s *Sender) Tension(
	ctx context.Context, to did.DID, t envelope.Tension, refs envelope.Refs, on *gate.Signal,
) (*gate.Signal, error) {
	if _, err := s.Trust.Peer(ctx, to); err != nil {
		return nil, err
	}
	return s.Send(ctx, Request{
		Repeats: func(earlier *gate.Signal) bool {
			before, isTension := earlier.Body.(envelope.Tension)
			return isTension && before == t && earlier.To == to && earlier.Refs == refs
		},
		Decide: func([]Claim) (Decision, error) {
			d, err := s.Draft(to, t, refs, on)
			if err == nil {
				err = s.DateAfterExit(ctx, &d)
			}
			return Decision{Draft: d}, err
		},
	})
}

// A Request is one signal to sign, however many callers ask for it at once.
type Request struct {
	// Claims are the names that the signal must hold, in the order of taking.
	Claims []string
	// Repeats reports whether an earlier signal of ours is the one asked for.
	Repeats func(*gate.Signal) bool
	// Busy returns the error for a claim that holds a different signal, which may still be
	// on its way to the outbox. If Busy is nil, such a claim is taken over.
	Busy func(holder *gate.Signal) error
	// Decide applies the rules. It is given the state of each of Claims, and runs after
	// they are read, so it sees whatever their holders sent. It runs again if one changes.
	// To be run again for a cause of its own, it returns [store.ErrChanged].
	Decide func([]Claim) (Decision, error)
}

// A Decision is a draft to sign, or else an earlier signal that serves.
type Decision struct {
	Draft   envelope.Draft
	Earlier *gate.Signal
}

// Send signs a request and writes it to the outbox. Nothing is written unless the
// rules allow it and signing succeeds.
func (s *Sender) Send(ctx context.Context, r Request) (*gate.Signal, error) {
	for {
		signal, err := s.try(ctx, r)
		err = s.restartIfOutdated(ctx, err)
		if errors.Is(err, store.ErrChanged) {
			continue
		}
		if err == nil && s.key != "" && !s.keyless() {
			err = s.noteKey(ctx, signal)
			s.key = ""
		}
		if err != nil {
			return nil, err
		}
		return signal, nil
	}
}

// try makes one attempt, and returns [store.ErrChanged] if another is needed.
func (s *Sender) try(ctx context.Context, r Request) (*gate.Signal, error) {
	keyClaim, first, err := s.readKey(ctx, r)
	if first != nil || err != nil {
		return first, err
	}
	claims, unfinished, err := s.readClaims(ctx, r, keyClaim)
	var d Decision
	if err == nil {
		d, err = r.Decide(claims[len(keyClaim):])
	}
	switch {
	case err != nil:
		// A racing call with the same key may have sent it since the key was read.
		if _, first, keyErr := s.readKey(ctx, r); first != nil && keyErr == nil {
			return first, nil
		}
		return nil, err
	case d.Earlier != nil && (keyClaim == nil || s.keyless()):
		return d.Earlier, nil
	case d.Earlier != nil:
		return d.Earlier, s.claims().commit(ctx, d.Earlier, keyClaim)
	}

	if err := cmp.Or(s.noKey, s.approval.checkReached()); err != nil {
		return nil, err
	}
	stranded, err := s.findStranded(ctx, r, claims)
	if err != nil {
		return nil, err
	}
	if stranded != nil {
		d.Draft.ID = stranded.ID // so that the new signal takes its place
	}
	signal := unfinished
	if signal == nil {
		if signal, err = s.seal(ctx, d.Draft); err != nil {
			return nil, err
		}
	}
	if ended, err := s.keyEnded(ctx); err != nil {
		return nil, err
	} else if ended {
		return nil, s.restart(ctx)
	}

	err = s.claims().commit(ctx, signal, claims)
	if stranded != nil && errors.Is(err, records.ErrConflict) {
		// A racing call has replaced the stranded signal, or it has been vouched for.
		return nil, store.ErrChanged
	}
	if err != nil {
		return nil, err
	}
	return signal, s.restartIfStranded(ctx, signal)
}

// readClaims returns the key's claim, if there is one, followed by the request's. It also
// returns any signal in them that an interrupted call signed for the same request.
func (s *Sender) readClaims(
	ctx context.Context, r Request, keyClaim []Claim,
) (all []Claim, unfinished *gate.Signal, _ error) {
	all = slices.Clone(keyClaim)
	if len(keyClaim) > 0 && keyClaim[0].Pending && r.Repeats(keyClaim[0].Signal) {
		unfinished = keyClaim[0].Signal
	}
	for _, name := range r.Claims {
		c, err := s.claims().read(ctx, name)
		switch {
		case err != nil:
			return nil, nil, err
		case !c.Pending || r.Busy == nil:
		case r.Repeats(c.Signal) && (unfinished == nil || unfinished.ID == c.Signal.ID):
			unfinished = c.Signal
		case !c.Abandoned:
			return nil, nil, r.Busy(c.Signal)
		}
		all = append(all, c)
	}
	return all, unfinished, nil
}

// seal signs a draft, and puts the result through the gate.
func (s *Sender) seal(ctx context.Context, d envelope.Draft) (*gate.Signal, error) {
	env, err := envelope.Seal(ctx, s.signer, s.Trust.Self().Key().ID, d)
	if err != nil {
		return nil, err
	}
	return records.Valid(s.Gate.JudgeSealed(ctx, env))
}
