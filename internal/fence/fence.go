// Package fence orders a change of trust against the writers that race it.
//
// A change scans the records and then commits by swapping one of them, its target.
// A record that is written between the scan and the swap would be missed. So the
// change posts a notice before it scans, and a writer calls [Settle] after it
// writes. If there is no notice, any later scan sees the record. If there is one,
// Settle waits for it to go, or else alters the target so that the swap fails.
package fence

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// A notice is one line of the fence's record.
type notice struct {
	token   string
	target  string
	content string // the hash of what the change expects its target to hold
	beats   int    // grows while the change is alive
	waiters int    // grows with each writer that waits for it
}

func hash(data []byte) string {
	if data == nil {
		return "none"
	}
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

func get(ctx context.Context, s store.Store, name string) ([]byte, error) {
	data, err := s.Get(ctx, name, limits.Peers)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return data, err
}

func read(ctx context.Context, s store.Store) (data []byte, notices []notice, err error) {
	data, err = get(ctx, s, layout.Fence)
	for line := range bytes.Lines(data) {
		var n notice
		if _, err := fmt.Sscan(string(line), &n.token, &n.target, &n.content, &n.beats, &n.waiters); err == nil {
			notices = append(notices, n)
		}
	}
	return data, notices, err
}

func update(ctx context.Context, s store.Store, edit func([]notice) []notice) error {
	for {
		old, notices, err := read(ctx, s)
		if err != nil {
			return err
		}
		data := []byte{}
		for _, n := range edit(notices) {
			data = fmt.Appendln(data, n.token, n.target, n.content, n.beats, n.waiters)
		}
		if bytes.Equal(old, data) {
			return nil
		}
		if err := store.Replace(ctx, s, layout.Fence, old, data); !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
}

// alter edits one notice, if it is still there.
func alter(ctx context.Context, s store.Store, token string, edit func(*notice)) error {
	return update(ctx, s, func(all []notice) []notice {
		if i := index(all, token); i >= 0 {
			edit(&all[i])
		}
		return all
	})
}

func remove(ctx context.Context, s store.Store, token string) error {
	return update(ctx, s, func(all []notice) []notice {
		return slices.DeleteFunc(all, func(n notice) bool { return n.token == token })
	})
}

func index(all []notice, token string) int {
	return slices.IndexFunc(all, func(n notice) bool { return n.token == token })
}

// Commit swaps target from old, which is nil if it does not exist, to what prepare
// returns. prepare does the scan, and calls alive often, so that writers keep
// waiting. It runs again for their sake if any came. The error is
// [store.ErrChanged] if the caller must read the target again and start over.
func Commit(ctx context.Context, s store.Store, target string, old []byte, prepare func(alive func()) ([]byte, error)) error {
	ours := notice{token: rand.Text(), target: target, content: hash(old)}
	if err := update(ctx, s, func(all []notice) []notice { return append(all, ours) }); err != nil {
		return err
	}
	// A notice that is left behind only makes the next writer clear it.
	defer func() { _ = remove(ctx, s, ours.token) }()
	last := time.Now()
	alive := func() {
		if time.Since(last) > limits.FenceGrace/5 {
			// Without the beat, a writer may make the swap fail, which is safe.
			_ = alter(ctx, s, ours.token, func(n *notice) { n.beats++ })
			last = time.Now()
		}
	}
	for scans := 0; ; scans++ {
		data, err := prepare(alive)
		if err != nil {
			return err
		}
		_, all, err := read(ctx, s)
		if err != nil {
			return err
		}
		i := index(all, ours.token)
		if i < 0 {
			return fmt.Errorf("%s: %w", layout.Fence, store.ErrChanged)
		}
		if all[i].waiters == ours.waiters || scans == limits.FenceRescans {
			return store.Replace(ctx, s, target, old, data)
		}
		ours.waiters = all[i].waiters
	}
}

// Settle returns once each change that was under way has committed, or no longer
// can without a new scan. blank gives, for each possible target, content that
// means the same as its absence. A final newline must not alter a target's meaning.
func Settle(ctx context.Context, s store.Store, blank func(target string) []byte) error {
	_, all, err := read(ctx, s)
	for _, n := range all {
		if err == nil && blank(n.target) != nil {
			err = await(ctx, s, n, blank(n.target))
		}
	}
	return err
}

func await(ctx context.Context, s store.Store, n notice, blank []byte) error {
	if now, err := get(ctx, s, n.target); err != nil {
		return err
	} else if hash(now) != n.content {
		_ = remove(ctx, s, n.token) // it has committed or lost a race, so this only tidies
		return nil
	}
	if err := alter(ctx, s, n.token, func(n *notice) { n.waiters++ }); err != nil {
		return err
	}
	for heard := time.Now(); time.Since(heard) < limits.FenceGrace; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(limits.FencePoll):
		}
		_, all, err := read(ctx, s)
		i := index(all, n.token)
		if err != nil || i < 0 {
			return err
		}
		if all[i].beats != n.beats {
			n.beats, heard = all[i].beats, time.Now()
		}
	}
	// The change was killed, or is stuck. The notice goes only after its swap is sure to fail.
	old, err := get(ctx, s, n.target)
	if err != nil {
		return err
	}
	if hash(old) == n.content {
		if old != nil {
			blank = append(slices.Clip(old), '\n')
		}
		if err := store.Replace(ctx, s, n.target, old, blank); err != nil && !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
	return remove(ctx, s, n.token)
}
