package testutil

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
)

// The commits of the releases, which our peers may run for years.
const (
	FirstRelease  = "1029efe"
	SecondRelease = "ac18074"
)

// Release returns the path of a release's command, built from git. The
// build is kept in the temporary folder for other packages and later runs. The
// test is skipped where git lacks that commit, as in a shallow clone.
func Release(t testing.TB, commit string) string {
	t.Helper()
	git := Program(t, "git")
	if exec.CommandContext(t.Context(), git, "-C", Path("."), "cat-file", "-e", commit+"^{commit}").Run() != nil {
		t.Skipf("git does not have the commit %s", commit)
	}
	cache := filepath.Join(os.TempDir(), "flyway-release-"+strconv.Itoa(os.Getuid()))
	program := filepath.Join(cache, commit+".exe")
	if _, err := os.Stat(program); err == nil {
		return program
	}
	Check(t, os.MkdirAll(cache, 0o700))
	source := Must(os.MkdirTemp(cache, "source"))
	defer func() { Check(t, os.RemoveAll(source)) }()
	for _, step := range [][]string{
		{git, "-C", Path("."), "archive", "-o", filepath.Join(source, "source.tar"), commit},
		{Program(t, "tar"), "-xf", "source.tar"},
		{"go", "build", "-buildvcs=false", "-o", "built.exe", "./examples/flyway"},
	} {
		cmd := exec.CommandContext(t.Context(), step[0], step[1:]...)
		cmd.Dir = source
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", step, err, out)
		}
	}
	// Packages that build it at the same time each move a whole program into place.
	Check(t, os.Rename(filepath.Join(source, "built.exe"), program))
	return program
}
