package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// Once returns the same box, on which a send is made under an idempotency key.
// Repeating the send, in any process or after a kill, returns the first signal.
// The key with other content is [ErrIdempotencyKey]. An empty key is none.
func (b *Box) Once(key string) *Box { return &Box{b.shared, key} }

// keyNext gives a further signal of a step its own idempotency key, made from the
// step's, if it has one, and from what sets that signal apart.
func (s *sender) keyNext(parts ...string) {
	if s.Box.key != "" {
		s.key = fmt.Sprintf("%q %q", s.Box.key, parts)
	}
}

// A request is one signal to sign, however many callers ask for it at once.
type request struct {
	// claims are the names that the signal must hold, in the order of taking.
	claims []string
	// repeats reports whether an earlier signal of ours is the one asked for.
	repeats func(*gate.Signal) bool
	// busy returns the error for a claim whose different signal may still be on its
	// way to the outbox. If it is nil, such a claim is taken.
	busy func(claim.Claim) error
	// decide applies the rules. It runs after the claims are read, and so sees
	// whatever their holders sent.
	decide func(held []claim.Claim) (decision, error)
}

// A decision is a draft to sign, or else an earlier signal that serves.
type decision struct {
	draft   envelope.Draft
	earlier *gate.Signal
}

// send signs a request and writes it to the outbox. Nothing is written unless the
// rules allow it and signing succeeds.
func (s *sender) send(ctx context.Context, r request) (*gate.Signal, error) {
	for {
		signal, err := s.try(ctx, r)
		if err = s.outdated(ctx, err); errors.Is(err, store.ErrChanged) {
			continue
		}
		if err == nil && s.key != "" {
			err, s.key = s.noteKey(ctx, signal), ""
		}
		if err != nil {
			return nil, err
		}
		return signal, nil
	}
}

func (s *sender) try(ctx context.Context, r request) (*gate.Signal, error) {
	keyed, first, err := s.readKey(ctx, r)
	if first != nil || err != nil {
		return first, err
	}
	held, unfinished, err := s.readClaims(ctx, r, keyed)
	var d decision
	if err == nil {
		d, err = r.decide(held[len(keyed):])
	}
	if err != nil {
		// A twin under the same key may have sent it since the key was read.
		if _, first, keyErr := s.readKey(ctx, r); first != nil && keyErr == nil {
			return first, nil
		}
		return nil, err
	}
	switch {
	case d.earlier != nil && keyed == nil:
		return d.earlier, nil
	case d.earlier != nil:
		return d.earlier, s.claims.Commit(ctx, d.earlier, keyed)
	}
	stranded, err := s.stranded(ctx, r, held)
	if err != nil {
		return nil, err
	}
	if stranded != nil {
		d.draft.ID = stranded.ID // so that the new signal takes its place
	}
	if unfinished == nil {
		if unfinished, err = s.seal(ctx, d.draft); err != nil {
			return nil, err
		}
	}
	if len(r.claims) > 0 {
		if err := s.backfill(ctx); err != nil {
			return nil, err
		}
	}
	if ended, err := s.keyEnded(ctx); err != nil {
		return nil, err
	} else if ended {
		return nil, s.startAgain(ctx)
	}
	if err := s.claims.Commit(ctx, unfinished, held); stranded != nil && errors.Is(err, ErrConflict) {
		return nil, store.ErrChanged // a twin has replaced the stranded signal, or it has been vouched for
	} else if err != nil {
		return nil, err
	}
	return unfinished, s.confirm(ctx, unfinished)
}

// readClaims returns keyed and the request's claims, and any signal in them that
// an interrupted call signed for the same request.
func (s *sender) readClaims(ctx context.Context, r request, keyed []claim.Claim) (held []claim.Claim, unfinished *gate.Signal, _ error) {
	held = slices.Clone(keyed)
	if len(keyed) > 0 && keyed[0].Pending && r.repeats(keyed[0].Signal) {
		unfinished = keyed[0].Signal
	}
	for _, name := range r.claims {
		c, err := s.claims.Read(ctx, name)
		switch {
		case err != nil:
			return nil, nil, err
		case !c.Pending || r.busy == nil:
		case r.repeats(c.Signal) && (unfinished == nil || unfinished.ID == c.Signal.ID):
			unfinished = c.Signal
		case !c.Abandoned:
			return nil, nil, r.busy(c)
		}
		held = append(held, c)
	}
	return held, unfinished, nil
}

func (s *sender) seal(ctx context.Context, d envelope.Draft) (*gate.Signal, error) {
	env, err := envelope.Seal(ctx, s.signer, s.trust.Self().Key().ID, d)
	if err != nil {
		return nil, err
	}
	return valid(s.gate.JudgeSealed(ctx, env))
}

// readKey returns the idempotency key's claim, if there is a key, and the signal
// that was sent under it, if there is one.
func (s *sender) readKey(ctx context.Context, r request) (keyed []claim.Claim, first *gate.Signal, err error) {
	if s.key == "" {
		return nil, nil, nil
	}
	c, err := s.claims.Read(ctx, layout.KeyClaim(s.key))
	if err != nil {
		return nil, nil, err
	}
	if first = c.Sent(); c.Signal == nil {
		if first, err = s.notedUnderKey(ctx); err != nil {
			return nil, nil, err
		}
	}
	if holder := cmp.Or(first, c.Signal); holder != nil && !c.Abandoned && !r.repeats(holder) {
		return nil, nil, fmt.Errorf("%w: it was used for the %s %s to %s; other content needs another key", ErrIdempotencyKey, holder.Kind, holder.ID, holder.To)
	}
	return []claim.Claim{c}, first, nil
}

// noteKey lets other clones find the signal, since claims stay out of git. The note
// is named for the signal, and holds its recipient.
func (s *sender) noteKey(ctx context.Context, signal *gate.Signal) error {
	note := codec.YAML(jsonv.Texts("schema", "flyway-idempotency-v0", "to", signal.To.String()))
	if err := s.store.Create(context.WithoutCancel(ctx), layout.KeyNotes(s.key)+"/"+signal.ID+".yaml", note); err != nil && !errors.Is(err, store.ErrExists) {
		return fmt.Errorf("noting the idempotency key of %s, which is in the outbox: %w", signal.ID, err)
	}
	return nil
}

func (s *sender) notedUnderKey(ctx context.Context) (*gate.Signal, error) {
	for rec, err := range s.store.List(ctx, layout.KeyNotes(s.key), limits.Record) {
		if err != nil {
			return nil, err
		}
		document, _ := codec.ParseYAML(rec.Data, limits.Record)
		note, _ := document.(jsonv.Object)
		to, _ := did.Parse(note.Text("to"))
		if signal, err := valid(s.gate.Load(ctx, layout.Outbox, to, layout.ID(rec.Name), "")); !absent(err) {
			return signal, err
		}
	}
	return nil, nil
}
