package inbox

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/store"
)

// Verify runs the gate on a signal's bytes, and stores nothing. The error is a
// [*Refusal] if the signal is not valid; any other means that it was not judged.
func (b *Box) Verify(ctx context.Context, data []byte) (*Signal, error) {
	g, err := b.gate(ctx)
	if err != nil {
		return nil, err
	}
	return g.verify(ctx, received, store.Record{Data: data})
}

// VerifyAt is Verify for a file that is about to be added at path. It also
// returns [ErrConflict] if other content is there.
func (b *Box) VerifyAt(ctx context.Context, path string, data []byte) (*Signal, error) {
	signal, err := b.verifyNamed(ctx, path, data)
	if err != nil {
		return nil, err
	}
	if err := checkSame(ctx, b.store, path, signal.env); err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	return signal, nil
}

func (b *Box) verifyNamed(ctx context.Context, path string, data []byte) (*Signal, error) {
	g, err := b.gate(ctx)
	if err != nil {
		return nil, err
	}
	if path == "" {
		return nil, refuse(ErrMisplaced, "it has no path")
	}
	return g.verify(ctx, received, store.Record{Name: path, Data: data})
}

// Receive runs the gate, then stores the signal durably. stored is false if it
// was on file already. Other content under its sender and id is [ErrConflict].
func (b *Box) Receive(ctx context.Context, data []byte) (signal *Signal, stored bool, err error) {
	if signal, err = b.Verify(ctx, data); err != nil {
		return nil, false, err
	}
	if stored, err = place(ctx, b.store, signal.Path(), data, signal.env); err != nil {
		return nil, false, err
	}
	return signal, stored, nil
}

// Drop writes a signal into the inbox of its recipient's store without judging
// it, as a merged pull request does, and returns its name there. It is for
// transports. Other content under the same sender and id is [ErrConflict].
func Drop(ctx context.Context, recipient store.Store, data []byte) (string, error) {
	env, err := envelope.Parse(data)
	if err != nil {
		return "", err
	}
	path := Path(env.Header().From, env.Header().ID)
	_, err = place(ctx, recipient, path, data, env)
	return path, err
}

// Path returns where a signal belongs in its recipient's repository.
func Path(from did.DID, id string) string { return received.path(from, id) }

func place(ctx context.Context, s store.Store, path string, data []byte, env *envelope.Envelope) (created bool, err error) {
	err = s.Create(ctx, path, data)
	if errors.Is(err, store.ErrExists) {
		return false, checkSame(ctx, s, path, env)
	}
	return err == nil, err
}

func checkSame(ctx context.Context, s store.Store, path string, env *envelope.Envelope) error {
	existing, err := s.Get(ctx, path, envelope.MaxSize)
	if errors.Is(err, store.ErrTooLarge) || err == nil && !env.Matches(existing) {
		return fmt.Errorf("%w: %s", ErrConflict, path)
	}
	return err
}

// Get returns the verified signal with this sender, recipient and id, of which
// one is us. The error wraps [ErrNotFound], or is the gate's [*Refusal].
func (b *Box) Get(ctx context.Context, from, to did.DID, id string) (*Signal, error) {
	g, err := b.gate(ctx)
	if err != nil {
		return nil, err
	}
	switch us := g.trust.Self().DID(); us {
	case from:
		return g.load(ctx, sent, to, id, "")
	case to:
		return g.load(ctx, received, from, id, "")
	default:
		return nil, fmt.Errorf("%w: neither party is us, %s", ErrNotFound, us)
	}
}

// load returns a verified signal from the store. If kind is set, any other kind
// is not found; that is checked first, so that responses cannot chain.
func (g gate) load(ctx context.Context, s side, peer did.DID, id string, kind envelope.Kind) (*Signal, error) {
	if !record.ValidID(id) {
		return nil, fmt.Errorf("%w: %s is not an id (%s)", ErrNotFound, record.Quote(id), record.IDRule)
	}
	if peer.IsZero() {
		return nil, fmt.Errorf("%w: the peer's DID is missing", ErrNotFound)
	}
	rec := store.Record{Name: s.path(peer, id)}
	rec.Data, rec.Err = g.store.Get(ctx, rec.Name, envelope.MaxSize)
	if errors.Is(rec.Err, store.ErrNotFound) {
		return nil, fmt.Errorf("%w: %s does not exist", ErrNotFound, rec.Name)
	}
	if rec.Err != nil && !store.Unusable(rec.Err) {
		return nil, rec.Err
	}
	r, err := g.read(rec)
	if err != nil {
		return nil, err
	}
	if got := r.env.Header().Kind; kind != "" && got != kind {
		return nil, fmt.Errorf("%w: %s is of the kind %s, not %s", ErrNotFound, id, got, kind)
	}
	return g.steps(ctx, s, rec.Name, r)
}

// current verifies again a signal that a caller holds: it may be from another
// store, or from before a withdrawal.
func (g gate) current(ctx context.Context, s *Signal) (*Signal, error) {
	if s == nil || s.env == nil {
		return nil, fmt.Errorf("%w: the signal did not come from the gate", ErrNotFound)
	}
	fresh, err := g.load(ctx, s.side, s.Peer(), s.ID(), "")
	if err != nil {
		return nil, stale(s.Kind(), s.ID(), err)
	}
	if fresh.env != s.env && fresh.env.Digest() != s.env.Digest() {
		return nil, fmt.Errorf("%w: %s", ErrConflict, s.Path())
	}
	return fresh, nil
}

func stale(kind envelope.Kind, id string, err error) error {
	if _, ok := errors.AsType[*Refusal](err); ok {
		return fmt.Errorf("refusing to build on a tampered or stale %s, %s: %w", kind, id, err)
	}
	return err
}

// absent reports whether err says only that no valid signal is there.
func absent(err error) bool {
	_, refused := errors.AsType[*Refusal](err)
	return refused || errors.Is(err, ErrNotFound)
}
