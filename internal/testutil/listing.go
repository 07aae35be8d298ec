package testutil

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// KeepListing compares lines that describe the product, such as its exported names, with
// those in a committed file. With FLYWAY_UPDATE set, it adds new lines to the file. A line
// that only the file has always fails the test, so removing one takes an edit by hand.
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
