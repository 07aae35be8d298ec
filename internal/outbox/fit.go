package outbox

import (
	"context"
	"errors"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/signing"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A signer may take only short messages. One signal that is too long fails before anything is
// written, since signing comes first. A step with more to it asks beforehand, so that it does
// not stop halfway, and people do not approve what can never be sent.

// Foresee has a sender without a key go by the limit of a signer, which it never calls. signer may be nil.
func (s *Sender) Foresee(signer sign.Signer) { s.rehearsal = signing.RehearseDry(signer) }

// MayNotFit reports whether [Sender.CheckFit] can fail at all.
func (s *Sender) MayNotFit() bool { return !s.rehearsal.Needless() }

// CheckFit returns a [*sign.TooLongError] if our signer cannot take one of some drafts.
func (s *Sender) CheckFit(ctx context.Context, all ...envelope.Draft) error {
	if !s.MayNotFit() {
		return nil
	}
	for _, d := range all {
		if _, err := envelope.Seal(ctx, s.rehearsal, s.Trust.Self().Key().ID, d); err != nil {
			return err
		}
	}
	return nil
}

// TooLong reports whether an error is one of [Sender.CheckFit]'s refusals.
func TooLong(err error) bool {
	_, tooLong := errors.AsType[*sign.TooLongError](err)
	return tooLong
}
