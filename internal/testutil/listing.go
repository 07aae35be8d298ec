package testutil

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// KeepListing compares what the product offers with a committed list. With
// FLYWAY_UPDATE set it adds what is new, but a line that is gone always fails.
func KeepListing(t *testing.T, file string, lines []string) {
	t.Helper()
	data, err := os.ReadFile(file)
	Check(t, err)
	kept := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range kept {
		if !slices.Contains(lines, line) {
			t.Errorf("removed or changed, which breaks released programs: %s", line)
		}
	}
	if os.Getenv("FLYWAY_UPDATE") != "" && !t.Failed() {
		Check(t, os.WriteFile(file, []byte(strings.Join(slices.Sorted(slices.Values(lines)), "\n")+"\n"), 0o644))
		return
	}
	for _, line := range lines {
		if !slices.Contains(kept, line) {
			t.Errorf("not in %s; if it is to be kept for good, run with FLYWAY_UPDATE=1: %s", file, line)
		}
	}
}

// Program returns the path of a program that a test needs. Without it the test
// is skipped, except in CI.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") != "true" {
		t.Skipf("%s is not installed", name)
	}
	Check(t, err)
	return path
}

// Build compiles one of the examples, and returns the program's path.
func Build(t testing.TB, example string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), example+".exe")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", path, Path("examples/"+example))
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", example, err, out)
	}
	return path
}
