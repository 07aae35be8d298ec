package records

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
)

// This file finds single signals.

// Valid turns the outcome of judging into a valid signal, or else an error. Whatever is
// about to be signed on top of a signal gets it through here.
func Valid(verdict gate.Verdict, err error) (*gate.Signal, error) {
	if verdict.Refusal != nil {
		return nil, verdict.Refusal
	}
	return verdict.Signal, err
}

// ValidOrHeld is [Valid], but also lets through a held signal, which is part of the history.
func ValidOrHeld(verdict gate.Verdict, err error) (*gate.Signal, error) {
	if verdict.Signal.Counts() {
		return verdict.Signal, nil
	}
	return Valid(verdict, err)
}

// Absent reports whether err says only that no valid signal is there.
func Absent(err error) bool { return gate.Refused(err) || errors.Is(err, gate.ErrAbsent) }

// Stale says, of a refusal, which signal we will not build on. Other errors stay as they are.
func Stale(kind envelope.Kind, id string, err error) error {
	if gate.Refused(err) {
		return fmt.Errorf("refusing to build on a tampered or stale %s, %s: %w", kind, id, err)
	}
	return err
}

// LookUpNow is [View.LookUp] under our recognitions as they are now.
func (r *Records) LookUpNow(ctx context.Context, from, to did.DID, id string) (gate.Verdict, error) {
	v, err := r.Current(ctx)
	if err != nil {
		return gate.Verdict{}, err
	}
	return v.LookUp(ctx, from, to, id)
}

// LookUp judges the signal with this sender, recipient and id, of which one must be us.
func (v View) LookUp(ctx context.Context, from, to did.DID, id string) (gate.Verdict, error) {
	switch v.Gate.Us {
	case from:
		return v.Gate.Load(ctx, layout.Outbox, to, id, "")
	case to:
		return v.Gate.Load(ctx, layout.Inbox, from, id, "")
	default:
		return gate.Verdict{}, fmt.Errorf("%w: neither party is us, %s", gate.ErrAbsent, v.Gate.Us)
	}
}

// Rejudge judges anew a signal that a caller passed in, since it may be from another
// store, or from before its sender was unrecognized. accept is [Valid] or [ValidOrHeld].
func (v View) Rejudge(
	ctx context.Context, s *gate.Signal, accept func(gate.Verdict, error) (*gate.Signal, error),
) (*gate.Signal, error) {
	if s == nil || s.Env == nil {
		return nil, fmt.Errorf("%w: the signal did not come from the gate", gate.ErrAbsent)
	}
	fresh, err := accept(v.Gate.Load(ctx, s.Side, s.Peer(), s.ID, ""))
	if err != nil {
		return nil, Stale(s.Kind, s.ID, err)
	}
	if fresh.Env != s.Env && fresh.Env.Digest() != s.Env.Digest() {
		return nil, fmt.Errorf("%w: %s", ErrConflict, s.Path())
	}
	return fresh, nil
}
