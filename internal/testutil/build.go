package testutil

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
)

// Build compiles one of the examples, and returns the program's path.
func Build(t testing.TB, example string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), example+".exe")
	buildExample(t, Path("."), example, program)
	return program
}

// buildExample leaves out the debugging information, which is slow to link.
func buildExample(t testing.TB, source, example, program string) {
	t.Helper()
	run(t, source, "go", "build", "-buildvcs=false", "-ldflags=-w", "-o", program, "./examples/"+example)
}

func run(t testing.TB, dir, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
}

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
	run(t, Path("."), git, "archive", "-o", filepath.Join(source, "source.tar"), commit)
	run(t, source, Program(t, "tar"), "-xf", "source.tar")
	buildExample(t, source, "flyway", "built.exe")
	// Packages that build it at the same time each move a whole program into place.
	Check(t, os.Rename(filepath.Join(source, "built.exe"), program))
	return program
}
