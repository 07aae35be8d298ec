package scenarios_test

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"testing/synctest"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

// unwritable answers each write with what fail returns.
type unwritable struct {
	store.Store
	fail func(context.Context) error
}

func (u unwritable) Create(ctx context.Context, _ string, _ []byte) error  { return u.fail(ctx) }
func (u unwritable) Swap(ctx context.Context, _ string, _, _ []byte) error { return u.fail(ctx) }

func TestReadyFailsUnlessTheStoreTakesAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := recipient(t, nil)
		for range 2 { // before there is a probe, and after
			for _, cause := range []error{fs.ErrPermission, syscall.ENOSPC, syscall.EROFS} {
				refuses := func(context.Context) error { return cause }
				wantError(t, a.replica(unwritable{a.Store, refuses}).Ready(ctx), cause)
			}
			hangs := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
			wantError(t, a.replica(unwritable{a.Store, hangs}).Ready(ctx), context.DeadlineExceeded)
			testutil.Check(t, a.Ready(ctx))
		}
	})
}

func TestProbesLeaveOneRecordAndNoNews(t *testing.T) {
	records := store.NewMemory()
	a := recipient(t, records)
	before := testutil.Snapshot(t, records)
	position := must(records.Changes(ctx, "flyway", "", func(store.Entry) error { return nil }))
	failures := make(chan error)
	for range 50 {
		go func() { failures <- a.Ready(ctx) }()
	}
	for range 50 {
		testutil.Check(t, <-failures)
	}
	_, err := records.Changes(ctx, "flyway", position, func(e store.Entry) error {
		return fmt.Errorf("%s is news", e.Name)
	})
	testutil.Check(t, err)
	if left := testutil.Collect(t, records.List(ctx, ".flyway-index", 1<<20)); len(left) > 2 ||
		!maps.Equal(before, testutil.Snapshot(t, records)) {
		t.Errorf("the probes left %d records beside the index, or changed another", len(left))
	}
}

func TestReadyFailsIfAFoldersInboxCannotBeWritten(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a folder's permissions are not looked at")
	}
	a := create(t, profile("a"), flyway.Options{Dir: t.TempDir()})
	testutil.Check(t, a.Ready(ctx))
	path := filepath.Join(a.Dir, string(layout.Inbox))
	testutil.Check(t, os.RemoveAll(path))
	if os.Geteuid() == 0 { // root may write to any folder
		testutil.Check(t, os.WriteFile(path, nil, 0o600))
	} else {
		testutil.Check(t, os.Mkdir(path, 0o500))
	}
	wantError(t, a.Ready(ctx), fs.ErrPermission)
}
