package keyfile

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/disk/disktest"
)

func repository(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	plant(t, dir, ignoreFile, "mine")
	return dir
}

// job makes key 1, then replaces it with key 2. It returns the last that was acknowledged.
func job(dir string, fault disktest.Fault) (acknowledged int, err error) {
	_, err = withRepo(dir, func(r repo) (ed25519.PrivateKey, error) {
		r.Fault = fault
		if _, err := r.ensure(seed(1)); err != nil {
			return nil, err
		}
		acknowledged = 1
		return r.replace(seed(2))
	})
	if err == nil {
		acknowledged = 2
	}
	return acknowledged, err
}

func wantRecovery(t *testing.T, dir string, acknowledged int) {
	t.Helper()
	const ignored = "mine\nflyway/keys/\n"
	stage := slices.Index([]string{"", pemOf(t, 1), pemOf(t, 2)}, content(t, dir, Name))
	if stage < acknowledged {
		t.Fatalf("key %d was acknowledged, but the file is at stage %d", acknowledged, stage)
	}
	if _, err := os.Stat(filepath.Join(dir, folder)); err == nil || content(t, dir, ignoreFile) != "mine" {
		wantContent(t, dir, ignoreFile, ignored)
	}
	_, err := job(dir, nil)
	must(t, err)
	wantKey(t, 2)(Load(dir))
	wantContent(t, dir, Name+".1", pemOf(t, 1))
	wantContent(t, dir, ignoreFile, ignored)
	if stage < 2 {
		wantContent(t, dir, Name+".2", "")
	}
}

func TestEachOperationFails(t *testing.T) {
	t.Parallel()
	disktest.FailEach(t, func(t *testing.T, fault disktest.Fault) error {
		dir := repository(t)
		acknowledged, err := job(dir, fault)
		wantRecovery(t, dir, acknowledged)
		return err
	})
}

func TestKilledAtEachOperation(t *testing.T) {
	t.Parallel()
	if dir, fault, ok := disktest.Child(); ok {
		_, err := job(dir, fault)
		must(t, err)
		return
	}
	disktest.KillEach(t, func() string { return repository(t) }, func(dir string) { wantRecovery(t, dir, 0) })
}

func TestOrderOfWrites(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("folders cannot be synced")
	}
	var trace disktest.Trace
	_, err := job(repository(t), trace.Note)
	must(t, err)
	trace.Want(t,
		"sync .gitignore", "rename .gitignore", "sync .",
		"create "+Name, "sync "+Name, "link "+Name, "sync "+folder, "sync flyway", "sync .",
		"sync .gitignore", "sync .",
		"link "+Name+".1", "sync "+folder,
		"sync "+Name, "rename "+Name, "sync "+folder)
}

func TestRacingProcessesShareOneKey(t *testing.T) {
	const processes = 4
	if dir, _, ok := disktest.Child(); ok {
		key, err := withRepo(dir, func(r repo) (ed25519.PrivateKey, error) {
			// The pause lets the others find no key either.
			r.Fault = func(op, _ string) error {
				if op == "create" {
					time.Sleep(100 * time.Millisecond)
				}
				return nil
			}
			return r.ensure(nil)
		})
		must(t, err)
		plant(t, dir, fmt.Sprint("got/", os.Getpid()), string(key))
		return
	}
	dir := repository(t)
	disktest.Together(t, dir, processes)
	key, err := Load(dir)
	must(t, err)
	got, err := os.ReadDir(filepath.Join(dir, "got"))
	if err != nil || len(got) != processes {
		t.Fatalf("%d processes got a key, %v", len(got), err)
	}
	for _, entry := range got {
		wantContent(t, dir, "got/"+entry.Name(), string(key))
	}
	wantContent(t, dir, ignoreFile, "mine\nflyway/keys/\n")
}
