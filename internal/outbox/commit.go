package outbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/store"
)

// commit is steps 2 and 3 of a writer: it takes the claims for a signal, and writes it to the
// outbox. It returns [store.ErrChanged] if a claim has moved on since it was read.
//
// Once it has begun, cancelling the context does not stop it: a write that is
// cut off may or may not have happened, and the caller could not be told which.
func (b claimBook) commit(ctx context.Context, signal *gate.Signal, claims []Claim) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	writing, cancel := context.WithTimeout(ctx, limits.ClaimWrite)
	defer cancel()
	taken, err := b.take(writing, signal, claims)
	if err == nil {
		err = b.write(writing, signal)
	}
	if err != nil {
		undoing, cancel := context.WithTimeout(ctx, limits.ClaimWrite)
		defer cancel()
		b.giveBack(undoing, signal, taken)
	}
	return err
}

// A swap is a claim as it was, and the bytes that we wrote over it.
type swap struct {
	before Claim
	data   []byte
}

// take returns the swaps that it tried. The last may have landed though it failed.
func (b claimBook) take(ctx context.Context, signal *gate.Signal, claims []Claim) (tried []swap, _ error) {
	if len(claims) == 0 {
		return nil, nil
	}
	next := claimMeta{claimedAt: b.Now(), replaces: claims[len(claims)-1].holderID()}
	for _, c := range claims {
		next.swaps = c.swaps + 1
		data := encodeClaim(signal, next)
		err := store.Replace(ctx, b.Store(), c.Name, c.data, data)
		if errors.Is(err, store.ErrChanged) {
			// A claim that already holds these very bytes is ours all the same.
			now, readErr := b.Store().Get(ctx, c.Name, limits.Claim)
			if readErr != nil && !store.Unusable(readErr) {
				return tried, readErr
			}
			if !bytes.Equal(now, data) {
				return tried, err
			}
			continue
		}
		tried = append(tried, swap{c, data})
		if err != nil {
			return tried, err
		}
	}
	return tried, nil
}

// giveBack undoes the swaps, unless the signal may be in the outbox. If that fails
// too, the claims stay pending, as after a kill.
func (b claimBook) giveBack(ctx context.Context, signal *gate.Signal, swaps []swap) {
	if sent, err := b.sent(ctx, signal); sent || err != nil {
		return
	}
	for _, s := range slices.Backward(swaps) {
		before := s.before.claimMeta
		before.swaps += 2
		// A writer that is finishing the signal for us has swapped the claim, and keeps it.
		_ = b.Store().Swap(ctx, s.before.Name, s.data, encodeClaim(cmp.Or(s.before.Signal, s.before.ended), before))
	}
}

// write is step 3.
func (b claimBook) write(ctx context.Context, signal *gate.Signal) error {
	err := b.place(ctx, signal)
	if err != nil && records.Same(ctx, b.Store(), signal.Path(), signal.Env) == nil {
		// The write took effect, so a caller that tried again would sign a second
		// signal. Writing once more finds out whether it is durable.
		err = b.place(ctx, signal)
	}
	if err != nil {
		return fmt.Errorf("writing the outbox: %w", err)
	}
	return nil
}
