package claim

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// Commit is steps 2 and 3: it takes the claims for a signal, and writes it to the
// outbox. It returns [store.ErrChanged] if a claim has moved on since it was read.
//
// Once it has begun, cancelling the context does not stop it: a write that is
// cut off may or may not have happened, and the caller could not be told which.
func (b Book) Commit(ctx context.Context, signal *gate.Signal, claims []Claim) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	writing, cancel := context.WithTimeout(ctx, limits.ClaimWrite)
	defer cancel()
	taken, err := b.take(writing, signal, claims)
	if err == nil {
		err = b.record(writing, signal)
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
func (b Book) take(ctx context.Context, signal *gate.Signal, claims []Claim) (tried []swap, _ error) {
	if len(claims) == 0 {
		return nil, nil
	}
	next := content{claimedAt: b.Now(), replaces: claims[len(claims)-1].holderID()}
	for _, c := range claims {
		next.swaps = c.swaps + 1
		data := encode(signal, next)
		err := store.Replace(ctx, b.Store, c.Name, c.data, data)
		if errors.Is(err, store.ErrChanged) {
			// Two of our names may be one file, where letter case is ignored.
			now, readErr := b.Store.Get(ctx, c.Name, limits.Claim)
			if readErr != nil && !store.Unusable(readErr) {
				return tried, readErr
			}
			if !bytes.Equal(now, data) {
				return tried, err
			}
			continue
		}
		if tried = append(tried, swap{c, data}); err != nil {
			return tried, err
		}
	}
	return tried, nil
}

// giveBack undoes the swaps, unless the signal may be in the outbox. If that fails
// too, the claims stay pending, as after a kill.
func (b Book) giveBack(ctx context.Context, signal *gate.Signal, swaps []swap) {
	if sent, err := b.sent(ctx, signal); sent || err != nil {
		return
	}
	for _, s := range slices.Backward(swaps) {
		before := s.before.content
		before.swaps += 2
		// A writer that is finishing the signal for us has swapped the claim, and keeps it.
		_ = b.Store.Swap(ctx, s.before.Name, s.data, encode(cmp.Or(s.before.Signal, s.before.ended), before))
	}
}

func (b Book) record(ctx context.Context, signal *gate.Signal) error {
	err := b.place(ctx, signal)
	if err != nil && Same(ctx, b.Store, signal.Path(), signal.Env) == nil {
		// The write took effect, so a caller that tried again would sign a second
		// signal. Writing once more finds out whether it is durable.
		err = b.place(ctx, signal)
	}
	if err != nil {
		return fmt.Errorf("writing the outbox: %w", err)
	}
	return nil
}

// ErrConflict means that other content has a signal's name.
var ErrConflict = errors.New("another signal is on file under this sender and id")

// Place stores a signal's file once. created is false if it was there already. A
// file that is no signal at all gives way to one that has passed the gate. To any
// other it does so only if it is a copy that was emptied or cut short.
func Place(ctx context.Context, s store.Store, path string, data []byte, env *envelope.Envelope, valid bool) (created bool, err error) {
	for {
		if err = s.Create(ctx, path, data); !errors.Is(err, store.ErrExists) {
			return err == nil, err
		}
		if err = Same(ctx, s, path, env); !errors.Is(err, ErrConflict) {
			return false, err
		}
		old, readErr := s.Get(ctx, path, envelope.MaxSize)
		if readErr != nil && !store.Unusable(readErr) {
			return false, readErr
		}
		_, parseErr := envelope.Parse(old)
		if readErr != nil || !errors.Is(parseErr, envelope.ErrMalformed) || !valid && !bytes.HasPrefix(data, bytes.TrimSpace(old)) {
			return false, Same(ctx, s, path, env) // a racing call may have just put it there
		}
		if err = Supplant(ctx, s, path, old, data); !errors.Is(err, store.ErrChanged) {
			return err == nil, err
		}
	}
}

// Supplant is [store.Replace] for a damaged record, whose bytes it keeps in the archive.
func Supplant(ctx context.Context, s store.Store, path string, old, data []byte) error {
	if old != nil {
		if err := s.Create(ctx, layout.Kept(layout.Replaced, ".yaml", old), old); err != nil && !errors.Is(err, store.ErrExists) {
			return err
		}
	}
	return store.Replace(ctx, s, path, old, data)
}

// Same returns nil if the record at path is this signal, however it is laid out.
func Same(ctx context.Context, s store.Store, path string, env *envelope.Envelope) error {
	existing, err := s.Get(ctx, path, envelope.MaxSize)
	if errors.Is(err, store.ErrTooLarge) || err == nil && !env.Matches(existing) {
		return fmt.Errorf("%w: %s", ErrConflict, path)
	}
	return err
}
