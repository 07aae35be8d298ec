package inbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A send that races a change of our own key leaves one signal.
//
// Before it writes, a sender waits for any change that is under way, and starts again
// if its key has ended. A change that begins later either vouches for the signal or
// strands it in the outbox. The same request, made with the new key, then takes over the
// stranded signal's id and replaces its file. The sender makes that request itself if
// the new key is at hand.

// A keyFollower is a signer that can find the signer for our key after that has changed.
type keyFollower interface {
	Current(ctx context.Context) (sign.Signer, error)
}

// senderAfter returns a sender with the key that has replaced a signer's. The error is
// wrong if the signer knows no other key.
func (b *Box) senderAfter(ctx context.Context, old sign.Signer, wrong error) (*sender, error) {
	follower, ok := old.(keyFollower)
	if !ok {
		return nil, wrong
	}
	signer, err := follower.Current(ctx)
	if err != nil {
		return nil, err
	}
	if signer.Public().Equal(old.Public()) {
		return nil, wrong
	}
	return b.sender(ctx, signer)
}

// startAgain moves the sender to our current key, and returns [store.ErrChanged] if it could.
func (s *sender) startAgain(ctx context.Context) error {
	fresh, err := s.senderAfter(ctx, s.signer, fmt.Errorf("%w: our key has just changed", peers.ErrWrongSigner))
	if err != nil {
		return err
	}
	s.view, s.signer, s.claims = fresh.view, fresh.signer, fresh.claims
	return store.ErrChanged
}

// outdated returns the error of an attempt, or starts again if the attempt may have failed
// on a twin's signal, which a sender cannot verify if a later key than its own signed it.
func (s *sender) outdated(ctx context.Context, err error) error {
	if _, refused := errors.AsType[*Refusal](err); !refused && !errors.Is(err, ErrConflict) {
		return err
	}
	if ended, _ := s.keyEnded(ctx); !ended {
		return err
	}
	return s.startAgain(ctx)
}

// keyEnded waits for any change of our key that is under way, and reports whether the
// sender's key is then no longer ours.
func (s *sender) keyEnded(ctx context.Context) (bool, error) {
	if err := s.registry.Settle(ctx); err != nil {
		return false, err
	}
	if changed, err := s.claims.Exists(ctx, layout.KeyHistory); !changed {
		return false, err
	}
	self, err := s.registry.Self(ctx)
	return err == nil && !self.Key().Equal(s.trust.Self().Key()), err
}

// confirm starts again if a change of our key has stranded a signal that was just written.
func (s *sender) confirm(ctx context.Context, signal *gate.Signal) error {
	noting, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.ClaimWrite)
	defer cancel()
	// If this cannot be found out, the signal is in the outbox all the same, and is
	// judged again before any delivery.
	if ended, _ := s.keyEnded(noting); !ended {
		return nil
	}
	switch verdict, _ := s.Box.lookUp(noting, signal.From, signal.To, signal.ID); {
	case verdict.Refusal == nil:
		return nil
	case claim.Ended(verdict) == nil:
		return fmt.Errorf("%w: our key changed while %s was being signed, so it is not valid; send it again", peers.ErrWrongSigner, signal.ID)
	}
	// This claim lets a request find the signal though it has no claim of its own.
	err := s.claims.Backfill(noting, layout.StrandedClaims+"/"+signal.ID+".yaml", signal)
	if err == nil {
		err = s.startAgain(ctx)
	}
	if errors.Is(err, store.ErrChanged) {
		return err
	}
	return fmt.Errorf("our key changed while %s was being signed, so it is not valid; repeating the call with the new key replaces it: %w",
		signal.ID, err)
}

// stranded returns a stranded signal that an earlier call signed for the request, or nil.
func (s *sender) stranded(ctx context.Context, r request, held []claim.Claim) (*gate.Signal, error) {
	if len(s.trust.Self().History()) == 1 {
		return nil, nil // our key has never changed
	}
	held = slices.Clone(held)
	for rec, err := range s.store.List(ctx, layout.StrandedClaims, limits.Claim) {
		var c claim.Claim
		if err == nil && rec.Err == nil {
			c, err = s.claims.Decode(ctx, rec.Name, rec.Data)
		}
		if err != nil {
			return nil, err
		}
		held = append(held, c)
	}
	for _, c := range held {
		if signal, err := s.claims.Stranded(ctx, c); err != nil || signal != nil && r.repeats(signal) {
			return signal, err
		}
	}
	return nil, nil
}
