// Package fence orders a change of trust against the writers that race it.
//
// A change scans the records and then commits by swapping one of them, its target. It
// would miss a record that is written between the scan and the swap. So the change
// posts a marker before it scans, and a writer calls [AwaitChanges] after it writes. If the
// writer finds no marker, any later scan will see its record. If it finds one, it
// waits for the marker to go, or else alters the target so that the swap fails.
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
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/store"
)

// A marker says that one change is under way. It is one line of the fence's record.
type marker struct {
	token      string // random; tells this marker from others
	target     string
	content    string // the hash of what the change expects its target to hold
	heartbeats int    // grows while the change is alive
	waiters    int    // grows with each writer that waits for it
}

func hash(data []byte) string {
	if data == nil {
		return "none"
	}
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// get returns a record, or nil if there is none.
func get(ctx context.Context, s store.Store, name string) ([]byte, error) {
	data, err := s.Get(ctx, name, limits.Peers)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return data, err
}

// read returns the fence's record and the markers in it. It skips a line that it
// cannot parse.
func read(ctx context.Context, s store.Store) (data []byte, markers []marker, err error) {
	data, err = get(ctx, s, layout.Fence)
	for line := range bytes.Lines(data) {
		var m marker
		_, malformed := fmt.Sscan(string(line), &m.token, &m.target, &m.content, &m.heartbeats, &m.waiters)
		if malformed == nil {
			markers = append(markers, m)
		}
	}
	return data, markers, err
}

// update rewrites the markers, and starts over if another process does so first.
func update(ctx context.Context, s store.Store, edit func([]marker) []marker) error {
	for {
		old, markers, err := read(ctx, s)
		if err != nil {
			return err
		}
		data := []byte{}
		for _, m := range edit(markers) {
			data = fmt.Appendln(data, m.token, m.target, m.content, m.heartbeats, m.waiters)
		}
		if bytes.Equal(old, data) {
			return nil
		}
		if err := store.Replace(ctx, s, layout.Fence, old, data); !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
}

// alter edits one marker, if it is still there.
func alter(ctx context.Context, s store.Store, token string, edit func(*marker)) error {
	return update(ctx, s, func(all []marker) []marker {
		if i := index(all, token); i >= 0 {
			edit(&all[i])
		}
		return all
	})
}

func remove(ctx context.Context, s store.Store, token string) error {
	return update(ctx, s, func(all []marker) []marker {
		return slices.DeleteFunc(all, func(m marker) bool { return m.token == token })
	})
}

func index(all []marker, token string) int {
	return slices.IndexFunc(all, func(m marker) bool { return m.token == token })
}

// Commit swaps target from old to what prepare returns. old is nil if the target does
// not exist.
//
// prepare does the scan. It must call alive often, so that writers keep waiting. If a
// writer began to wait during the scan, prepare runs again to see that writer's
// record. The error is [store.ErrChanged] if the caller must read the target again and
// start over.
func Commit(
	ctx context.Context, s store.Store, target string, old []byte, prepare func(alive func()) ([]byte, error),
) error {
	ours := marker{token: rand.Text(), target: target, content: hash(old)}
	if err := update(ctx, s, func(all []marker) []marker { return append(all, ours) }); err != nil {
		return err
	}
	// If this fails, the next writer clears the marker.
	defer func() { _ = remove(ctx, s, ours.token) }()
	last := time.Now()
	alive := func() {
		if time.Since(last) > limits.FenceGrace/5 {
			// If the heartbeat is lost, a writer may make our swap fail, which is
			// safe.
			_ = alter(ctx, s, ours.token, func(m *marker) { m.heartbeats++ })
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

// AwaitChanges waits until each change that was under way has committed, or cannot commit
// without a new scan.
//
// To stop a stuck change, it appends a newline to that change's target, so that the
// swap fails. Targets must tolerate that. If the target does not exist, AwaitChanges creates
// it with what blank returns, which must mean the same as no record. Markers for which
// blank returns nil are ignored.
func AwaitChanges(ctx context.Context, s store.Store, blank func(target string) []byte) error {
	_, all, err := read(ctx, s)
	for _, m := range all {
		if err == nil && blank(m.target) != nil {
			err = await(ctx, s, m, blank(m.target))
		}
	}
	return err
}

// Untouched reports whether, at one moment, no change was under way and a target did not exist.
// That is what [AwaitChanges] and a read of the target would find, in one round trip to a database.
// In any other store it reports false.
func Untouched(ctx context.Context, s store.Store, target string) (bool, error) {
	found, err := strict.GetTogether(ctx, s, 0, layout.Fence, target)
	if len(found) < 2 {
		return false, err
	}
	// With a limit of 0, only an empty record is read without an error.
	noMarker := found[0].Err == nil || errors.Is(found[0].Err, store.ErrNotFound)
	return noMarker && errors.Is(found[1].Err, store.ErrNotFound), nil
}

// await waits for one change for as long as its heartbeat goes on, and stops it if
// that ends.
func await(ctx context.Context, s store.Store, m marker, blank []byte) error {
	if now, err := get(ctx, s, m.target); err != nil {
		return err
	} else if hash(now) != m.content {
		_ = remove(ctx, s, m.token) // it has committed or lost a race, so this only tidies
		return nil
	}
	if err := alter(ctx, s, m.token, func(m *marker) { m.waiters++ }); err != nil {
		return err
	}
	for heard := time.Now(); time.Since(heard) < limits.FenceGrace; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(limits.FencePoll):
		}
		_, all, err := read(ctx, s)
		i := index(all, m.token)
		if err != nil || i < 0 {
			return err
		}
		if all[i].heartbeats != m.heartbeats {
			m.heartbeats = all[i].heartbeats
			heard = time.Now()
		}
	}
	// The change was killed, or is stuck. Its marker may be removed only once its swap
	// is sure to fail.
	old, err := get(ctx, s, m.target)
	if err != nil {
		return err
	}
	if hash(old) == m.content {
		if old != nil {
			blank = append(slices.Clip(old), '\n')
		}
		if err := store.Replace(ctx, s, m.target, old, blank); err != nil && !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
	return remove(ctx, s, m.token)
}
