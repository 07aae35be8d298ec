package testutil

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/murmurations-ai/flyway-go/store"
)

// Path returns the place of a file, given from the top of the module.
func Path(name string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..", filepath.FromSlash(name))
}

// CopyRepo copies a repository of the vectors, such as "dialogue/a", into a
// temporary folder.
func CopyRepo(t testing.TB, name string) string {
	t.Helper()
	dir := t.TempDir()
	Check(t, os.CopyFS(dir, os.DirFS(Path("testdata/vectors/repos/"+name))))
	return dir
}

// OpenDir opens a folder until the test ends.
func OpenDir(t testing.TB, dir string) *store.Dir {
	t.Helper()
	s, err := store.OpenDir(dir)
	Check(t, err)
	t.Cleanup(func() { Check(t, s.Close()) })
	return s
}

// Vector returns the party in a copy of a repository of the vectors.
func Vector(t testing.TB, name string, clock *Clock) *Party {
	t.Helper()
	return Over(t, OpenDir(t, CopyRepo(t, name)), filepath.Base(name), clock)
}
