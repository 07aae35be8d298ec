package inbox

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/store"
)

// Verify runs the gate on a signal's bytes, and stores nothing. The error is a
// [*Refusal] if the signal is not valid; any other means that it was not judged.
func (b *Box) Verify(ctx context.Context, data []byte) (*Signal, error) {
	return b.verify(ctx, gate.Record{Data: data})
}

// VerifyAt is Verify for a file that is about to be added at path. It also
// returns [ErrConflict] if other content is there.
func (b *Box) VerifyAt(ctx context.Context, path string, data []byte) (*Signal, error) {
	rec := gate.Record{Name: path, Data: data}
	if path == "" {
		rec.Fault = gate.Refuse(gate.Misplaced, "it has no path")
	}
	signal, err := b.verify(ctx, rec)
	if err != nil {
		return nil, err
	}
	if err := claim.Same(ctx, b.store, path, signal.Envelope()); err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	return signal, nil
}

func (b *Box) verify(ctx context.Context, rec gate.Record) (*Signal, error) {
	v, err := b.view(ctx)
	if err != nil {
		return nil, err
	}
	signal, err := valid(v.gate.Judge(ctx, layout.Inbox, rec))
	return signalOf(signal), err
}

// Receive runs the gate, then stores the signal durably. stored is false if it
// was on file already. Another signal under its sender and id is [ErrConflict]. A
// file there that is no signal at all is moved to flyway/archive/replaced.
func (b *Box) Receive(ctx context.Context, data []byte) (signal *Signal, stored bool, err error) {
	if signal, err = b.Verify(ctx, data); err != nil {
		return nil, false, err
	}
	if stored, err = deposit(ctx, b.store, data, signal.Envelope(), true); err != nil {
		return nil, false, err
	}
	// An ending must take effect if we say that we have it. A withdrawal or a change of
	// key that began meanwhile has either archived it, or made it stray.
	if signal.Kind() == envelope.KindExit || signal.gated.Decision() == envelope.Withdraw {
		if err := b.registry.Settle(ctx); err != nil {
			return nil, false, err
		}
		if _, err := b.Recall(ctx, signal.From(), signal.To(), signal.ID()); err != nil {
			return nil, false, err
		}
	}
	return signal, stored, nil
}

// Drop writes a signal into the inbox of its recipient's store without judging
// it, as a merged pull request does, and returns its name there. It is for
// transports. Other content under the same sender and id is [ErrConflict], unless
// it is a copy that was emptied or cut short.
func Drop(ctx context.Context, recipient store.Store, data []byte) (string, error) {
	env, err := envelope.Parse(data)
	if err != nil {
		return "", err
	}
	_, err = deposit(ctx, strict.Wrap(recipient), data, env, false)
	return Path(env.Header().From, env.Header().ID), err
}

// Path returns where a signal belongs in its recipient's repository.
func Path(from did.DID, id string) string { return layout.Inbox.Signal(from, id) }

func deposit(ctx context.Context, s store.Store, data []byte, env *envelope.Envelope, valid bool) (created bool, err error) {
	h := env.Header()
	if h.Kind == envelope.KindExit && !canIndex(s) {
		if err := (claim.Book{Store: s}).Backfill(ctx, layout.ExitReceived(h.From), nil); err != nil {
			return false, err
		}
	}
	return claim.Place(ctx, s, Path(h.From, h.ID), data, env, valid)
}

// Get returns the verified signal with this sender, recipient and id, of which
// one is us. The error wraps [ErrNotFound], or is the gate's [*Refusal].
func (b *Box) Get(ctx context.Context, from, to did.DID, id string) (*Signal, error) {
	signal, err := valid(b.lookUp(ctx, from, to, id))
	return signalOf(signal), err
}

// Recall is Get, but also returns a held signal: one that can be shown and
// materialized, and on which nothing can be signed.
func (b *Box) Recall(ctx context.Context, from, to did.DID, id string) (*Signal, error) {
	signal, err := validOrHeld(b.lookUp(ctx, from, to, id))
	return signalOf(signal), err
}

func (b *Box) lookUp(ctx context.Context, from, to did.DID, id string) (gate.Verdict, error) {
	v, err := b.view(ctx)
	if err != nil {
		return gate.Verdict{}, err
	}
	return v.lookUp(ctx, from, to, id)
}

func (v view) lookUp(ctx context.Context, from, to did.DID, id string) (gate.Verdict, error) {
	switch v.gate.Us {
	case from:
		return v.gate.Load(ctx, layout.Outbox, to, id, "")
	case to:
		return v.gate.Load(ctx, layout.Inbox, from, id, "")
	default:
		return gate.Verdict{}, fmt.Errorf("%w: neither party is us, %s", ErrNotFound, v.gate.Us)
	}
}

// again judges anew a signal that a caller holds: it may be from another store,
// or from before a withdrawal. accept is valid or validOrHeld.
func (v view) again(ctx context.Context, s *Signal, accept func(gate.Verdict, error) (*gate.Signal, error)) (*gate.Signal, error) {
	if s == nil || s.Envelope() == nil {
		return nil, fmt.Errorf("%w: the signal did not come from the gate", ErrNotFound)
	}
	fresh, err := accept(v.gate.Load(ctx, s.gated.Side, s.Peer(), s.ID(), ""))
	if err != nil {
		return nil, stale(s.Kind(), s.ID(), err)
	}
	if fresh.Env != s.Envelope() && fresh.Env.Digest() != s.Envelope().Digest() {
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
