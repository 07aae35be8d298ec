package store_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/disk/disktest"
	"github.com/murmurations-ai/flyway-go/store"
)

// The job that is interrupted: one new record in new folders, and one changed.
var stages = [][]string{
	{"d/peers=x"},
	{"d/new/sub/signal=whole", "d/peers=x"},
	{"d/new/sub/signal=whole", "d/peers=changed"},
}

// job returns the last stage that was acknowledged.
func job(ctx context.Context, s store.Store) (stage int, err error) {
	if err := s.Create(ctx, "d/new/sub/signal", []byte("whole")); err != nil && !errors.Is(err, store.ErrExists) {
		return 0, err
	}
	if err := store.Put(ctx, s, "d/peers", []byte("changed")); err != nil {
		return 1, err
	}
	return 2, nil
}

// wantRecovery checks that nothing acknowledged is lost, that nothing is torn,
// and that running the job again finishes it.
func wantRecovery(t *testing.T, dir string, acknowledged int) {
	t.Helper()
	d := openDir(t, dir)
	got := records(t, d, "d")
	if slices.IndexFunc(stages, func(stage []string) bool { return slices.Equal(stage, got) }) < acknowledged {
		t.Errorf("after stage %d the store holds %q", acknowledged, got)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := job(ctx, d)
	must(t, err)
	wantRecords(t, d, "d", stages[2]...)
}

func TestEachOperationFails(t *testing.T) {
	t.Parallel()
	for name, existing := range map[string]bool{"first time": false, "again": true} {
		t.Run(name, func(t *testing.T) {
			disktest.FailEach(t, func(t *testing.T, fault disktest.Fault) error {
				d := openDir(t, t.TempDir())
				plant(t, d.Path(), "d/peers")
				if existing {
					must(t, d.Create(t.Context(), "d/new/sub/signal", []byte("whole")))
				}
				d.SetFault(fault)
				stage, err := job(t.Context(), d)
				if err != nil && strings.Contains(err.Error(), d.Path()) {
					t.Errorf("the error %q reveals a local path", err)
				}
				if on, listed := files(t, d.Path()), records(t, openDir(t, d.Path()), "d"); err != nil && len(on) != len(listed) {
					t.Errorf("a failure left %q", on)
				}
				wantRecovery(t, d.Path(), stage)
				return err
			})
		})
	}
}

func TestKilledAtEachOperation(t *testing.T) {
	t.Parallel()
	if dir, fault, ok := disktest.Child(); ok {
		d := openDir(t, dir)
		d.SetFault(fault)
		_, err := job(t.Context(), d)
		must(t, err)
		return
	}
	disktest.KillEach(t, func() string {
		dir := t.TempDir()
		plant(t, dir, "d/peers")
		return dir
	}, func(dir string) { wantRecovery(t, dir, 0) })
}

func TestProcessesSwapOneRecord(t *testing.T) {
	t.Parallel()
	const processes, each = 3, 40
	if dir, _, ok := disktest.Child(); ok {
		d := openDir(t, dir)
		// Without the lock, another process would overtake in this pause.
		d.SetFault(func(op, _ string) error {
			if op == "create" {
				time.Sleep(time.Millisecond)
			}
			return nil
		})
		for added := 0; added < each; {
			old, err := d.Get(t.Context(), "d/peers", 1000)
			must(t, err)
			if err := d.Swap(t.Context(), "d/peers", old, append(old, 'x')); !errors.Is(err, store.ErrChanged) {
				must(t, err)
				added++
			}
		}
		return
	}
	d := openDir(t, t.TempDir())
	must(t, d.Create(t.Context(), "d/peers", nil))
	disktest.Together(t, d.Path(), processes)
	wantRecords(t, d, "d", "d/peers="+strings.Repeat("x", processes*each))
	if got := files(t, d.Path()); !slices.Equal(got, []string{"d/peers"}) {
		t.Errorf("the repository holds %q", got)
	}
}

func TestWaitingForTheLockObeysTheContext(t *testing.T) {
	holder := openDir(t, t.TempDir())
	plant(t, holder.Path(), "d/peers")
	waiter := openDir(t, holder.Path())
	waited := make(chan error, 1)
	holder.SetFault(func(op, _ string) error {
		if op == "rename" {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			var wg sync.WaitGroup
			wg.Go(func() { waited <- waiter.Swap(ctx, "d/peers", []byte("x"), nil) })
			wg.Wait()
		}
		return nil
	})
	must(t, holder.Swap(t.Context(), "d/peers", []byte("x"), []byte("y")))
	wantErr(t, <-waited, context.DeadlineExceeded)
}

func TestWhatIsSynced(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("folders cannot be synced")
	}
	d := openDir(t, t.TempDir())
	var trace disktest.Trace
	d.SetFault(trace.Note)

	must(t, d.Create(t.Context(), "a/b/c", nil))
	trace.Want(t, "write a/b/c", "sync a/b/c", "link a/b/c", "sync a/b", "sync a", "sync .")

	trace = nil
	wantErr(t, d.Create(t.Context(), "a/b/c", nil), store.ErrExists)
	trace.Want(t, "sync a/b/c", "sync a/b", "sync a", "sync .")

	trace = nil
	must(t, d.Swap(t.Context(), "a/b/c", nil, []byte("x")))
	trace.Want(t, "lock a/b", "read a/b/c", "write a/b/c", "sync a/b/c", "rename a/b/c", "sync a/b", "sync a", "sync .")

	// The loser of a race also vouches for the winner's file.
	trace = nil
	d.SetFault(func(op, name string) error {
		if op == "link" {
			plant(t, d.Path(), name)
		}
		return trace.Note(op, name)
	})
	wantErr(t, d.Create(t.Context(), "a/d", nil), store.ErrExists)
	trace.Want(t, "link a/d", "sync a/d", "sync a", "sync .")
}
