//go:build unix

package cli

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// This test changes the user of the whole process, so it must not run in parallel.
func TestAnUnreadableSignalIsNamedWithARemedyThatWorks(t *testing.T) {
	top := testutil.Must(os.MkdirTemp("", "flyway"))
	t.Cleanup(func() { testutil.Check(t, os.RemoveAll(top)) })
	// Root may read anything, so it runs the test as another user.
	if os.Geteuid() == 0 {
		testutil.Check(t, os.Chown(top, 65534, -1))
		testutil.Check(t, syscall.Seteuid(65534))
		defer func() { testutil.Check(t, syscall.Seteuid(0)) }()
	}
	want := func(status int, dir, line string, texts ...string) {
		t.Helper()
		out, got := inProcess(t.Context(), filepath.Join(top, dir), strings.Fields(line)...)
		if got != status {
			t.Fatalf("%s: status %d, want %d:\n%s", line, got, status, out)
		}
		for _, text := range texts {
			if !strings.Contains(out, text) || strings.Contains(out, "malformed") || strings.Contains(out, "damaged") {
				t.Errorf("%s: want %q, and no talk of damage:\n%s", line, text, out)
			}
		}
	}
	want(0, "a", "init --did did:web:a.test --source-name A")
	want(0, "b", "init --did did:web:b.test --source-name B")
	want(0, "a", "recognize ../b")
	want(0, "b", "recognize ../a")
	want(0, "b", "tension ../a --conditions c --effect e")
	want(0, "b", "tension ../a --conditions d --effect e")
	file := testutil.Must(filepath.Glob(filepath.Join(top, "a/flyway/inbox/b.test/*.yaml")))[0]
	name := "flyway/inbox/b.test/" + filepath.Base(file)

	testutil.Check(t, os.Chmod(file, 0))
	want(1, "a", "check", "1 verified, 1 flagged", "[sig valid]", name+": permission denied", "chmod")
	want(1, "a", "check --json", `"validCount": 1`, `"unreadable"`, name)
	want(1, "a", "mend", name+"  [needs you]", "chmod")
	want(1, "a", "agenda", name+": permission denied", "chmod")

	testutil.Check(t, os.Chmod(file, 0o644))
	want(0, "a", "check", "2 verified")
	want(0, "a", "mend", "Nothing to mend")
}
