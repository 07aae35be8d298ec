package records

import (
	"context"
	"errors"

	"github.com/murmurations-ai/flyway-go/internal/gate"
)

// Keep stores durably the bytes of a peer's signal that has just passed the gate. stored is
// false if it was on file already.
func (r *Records) Keep(ctx context.Context, s *gate.Signal, data []byte) (stored bool, err error) {
	if stored, err = Place(ctx, r.store, s.Path(), data, s.Env, true); err != nil {
		return false, err
	}
	// If we tell a peer that we have its ending, that must take effect. But its key or its
	// recognition may have ended while we stored it, and left it stray. So wait for any such
	// change, and look again.
	if s.IsEnding() {
		if err := r.registry.AwaitChanges(ctx); err != nil {
			return false, err
		}
		if _, err := ValidOrHeld(r.LookUpNow(ctx, s.From, s.To, s.ID)); err != nil {
			return false, err
		}
	}
	return stored, nil
}

// NoteRefusal keeps what the agenda needs of the error with which a posted signal was not taken.
func (r *Records) NoteRefusal(ctx context.Context, err error) {
	if refusal, ok := errors.AsType[*gate.Refusal](err); ok && refusal.Code == gate.UnknownSubject {
		// The refusal is the answer, whether or not the note can be written.
		_ = r.NoteRefusedAnswer(ctx, refusal.Claimed.Header())
	}
}
