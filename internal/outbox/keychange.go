package outbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/fence"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/signing"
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

// viewFor returns the current view, with a signer that holds the key which is ours in it.
func viewFor(ctx context.Context, r *records.Records, signer sign.Signer) (records.View, sign.Signer, error) {
	for {
		v, err := r.Current(ctx)
		if err != nil {
			return records.View{}, nil, err
		}
		wrong := v.Trust.CheckSigner(signer)
		if wrong == nil {
			return v, signer, nil
		}
		if signer, err = successor(ctx, signer, wrong); err != nil {
			return records.View{}, nil, err
		}
	}
}

// successor returns the signer for the key that has replaced old's. If old knows of no
// other key, it returns the error that it was given.
func successor(ctx context.Context, old sign.Signer, ifNone error) (sign.Signer, error) {
	follower, ok := old.(keyFollower)
	if !ok {
		return nil, ifNone
	}
	signer, err := follower.Current(ctx)
	if err != nil {
		return nil, err
	}
	if signer.Public().Equal(old.Public()) {
		return nil, ifNone
	}
	return signer, nil
}

// restart moves the sender to our current key. If it could, it returns [store.ErrChanged],
// which makes [Sender.Send] try again.
func (s *Sender) restart(ctx context.Context) error {
	signer, err := successor(ctx, s.signer, fmt.Errorf("%w: our key has just changed", peers.ErrWrongSigner))
	if err != nil {
		return err
	}
	v, signer, err := viewFor(ctx, s.Records, signer)
	if err != nil {
		return err
	}
	s.View, s.signer, s.rehearsal = v, signer, signing.Rehearse(signer)
	return store.ErrChanged
}

// restartIfOutdated passes on the error of an attempt, unless our key has ended and that
// may be the cause: this sender cannot verify what a racing call signed with the new key.
func (s *Sender) restartIfOutdated(ctx context.Context, err error) error {
	if !gate.Refused(err) && !errors.Is(err, records.ErrConflict) {
		return err
	}
	if ended, _ := s.keyEnded(ctx); !ended {
		return err
	}
	return s.restart(ctx)
}

// keyEnded waits for any change of our key that is under way, and reports whether the
// sender's key is then no longer ours.
func (s *Sender) keyEnded(ctx context.Context) (bool, error) {
	if len(s.Trust.Self().History()) == 1 {
		if untouched, err := fence.Untouched(ctx, s.Store(), layout.KeyHistory); untouched || err != nil {
			return false, err
		}
	}
	if err := s.Registry().AwaitChanges(ctx); err != nil {
		return false, err
	}
	if everChanged, err := records.Exists(ctx, s.Store(), layout.KeyHistory); !everChanged {
		return false, err
	}
	self, err := s.Registry().Self(ctx)
	return err == nil && !self.Key().Equal(s.Trust.Self().Key()), err
}

// restartIfStranded restarts if a change of our key has stranded a signal that was just written.
func (s *Sender) restartIfStranded(ctx context.Context, signal *gate.Signal) error {
	// The signal is written, so this goes on even if the caller has given up.
	detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.ClaimWrite)
	defer cancel()
	// If this cannot be found out, the signal is in the outbox all the same, and is
	// judged again before any delivery.
	if ended, _ := s.keyEnded(detached); !ended {
		return nil
	}
	verdict, _ := s.LookUpNow(detached, signal.From, signal.To, signal.ID)
	if verdict.Refusal == nil {
		return nil
	}
	if endedSignal(verdict) == nil {
		return fmt.Errorf("%w: our key changed while %s was being signed, so it is not valid; send it again",
			peers.ErrWrongSigner, signal.ID)
	}
	// This claim lets a later request find the signal, even if it takes no claim of its own.
	name := layout.StrandedClaims + "/" + signal.ID + ".yaml"
	err := records.CreateOnce(detached, s.Store(), name, encodeClaim(signal, claimMeta{}))
	if err == nil {
		err = s.restart(ctx)
	}
	if errors.Is(err, store.ErrChanged) {
		return err
	}
	return fmt.Errorf("our key changed while %s was being signed, so it is not valid; "+
		"repeating the call with the new key replaces it: %w", signal.ID, err)
}

// findStranded returns a stranded signal that an earlier call signed for the request, or nil.
func (s *Sender) findStranded(ctx context.Context, r Request, claims []Claim) (*gate.Signal, error) {
	if len(s.Trust.Self().History()) == 1 {
		return nil, nil // our key has never changed
	}
	claims = slices.Clone(claims)
	for rec, err := range s.Store().List(ctx, layout.StrandedClaims, limits.Claim) {
		var c Claim
		if err == nil && rec.Err == nil {
			c, err = s.claims().decode(ctx, rec.Name, rec.Data)
		}
		if err != nil {
			return nil, err
		}
		claims = append(claims, c)
	}
	for _, c := range claims {
		signal, err := s.claims().stranded(ctx, c)
		if err != nil || signal != nil && r.Repeats(signal) {
			return signal, err
		}
	}
	return nil, nil
}
