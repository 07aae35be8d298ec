package store_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/disk/disktest"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

var copied = []string{".well-known/did.json", "flyway/inbox/.github/1.yaml", "flyway/peers.yaml"}

func source(t *testing.T) *store.Dir {
	t.Helper()
	src := openDir(t, t.TempDir())
	plant(t, src.Path(), copied...)
	plant(t, src.Path(), "README.md", ".gitignore", ".git/config", "flyway-old/a", "flyway/.DS_Store", "flyway/keys/source.key", "flyway/Keys/a")
	return src
}

func TestCopyTakesOnlyRecords(t *testing.T) {
	src, dst := source(t), openDir(t, t.TempDir())
	for _, want := range []int{len(copied), 0} {
		if n, err := store.Copy(t.Context(), dst, src); n != want || err != nil {
			t.Errorf("Copy = %d, %v; want %d", n, err, want)
		}
	}
	want := append([]string{".well-known/.gitignore", "flyway/.gitignore", "flyway/inbox/.gitignore"}, copied...)
	slices.Sort(want)
	if got := files(t, dst.Path()); !slices.Equal(got, want) {
		t.Errorf("copied %q", got)
	}
}

func TestCopyReplacesNothing(t *testing.T) {
	for _, other := range []string{"", "y", "xx"} {
		dst := store.NewMemory()
		must(t, dst.Create(t.Context(), copied[2], []byte(other)))
		n, err := store.Copy(t.Context(), dst, source(t))
		wantErr(t, err, store.ErrExists)
		if n != 1 || err == nil || !strings.Contains(err.Error(), copied[2]) {
			t.Errorf("Copy = %d, %v; want 1 and the record's name", n, err)
		}
		wantRecords(t, dst, "flyway", copied[1]+"=x", copied[2]+"="+other)
	}
}

func TestCopyStopsAtWhatItCannotRead(t *testing.T) {
	src := source(t)
	must(t, os.Truncate(filepath.Join(src.Path(), copied[1]), limits.Peers+1))
	_, err := store.Copy(t.Context(), store.NewMemory(), src)
	wantErr(t, err, store.ErrTooLarge)
}

func TestCopyCanBeRepeated(t *testing.T) {
	t.Parallel()
	from, to := source(t).Path(), t.TempDir()
	disktest.FailEach(t, func(t *testing.T, fault disktest.Fault) error {
		must(t, os.RemoveAll(to))
		must(t, os.Mkdir(to, 0o755))
		src, dst := openDir(t, from), openDir(t, to)
		src.SetFault(fault)
		dst.SetFault(fault)
		_, interruption := store.Copy(t.Context(), dst, src)

		src, dst = openDir(t, from), openDir(t, to)
		_, err := store.Copy(t.Context(), dst, src)
		must(t, err)
		for _, dir := range []string{".well-known", "flyway"} {
			wantRecords(t, dst, dir, records(t, src, dir)...)
		}
		return interruption
	})
}
