//go:build unix

package ops

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestAnOutputReplacesOnlyItsOwnKind(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	testutil.WriteFiles(t, dir, map[string]string{
		"us/flyway/entity-statement.json": "{}", "us/flyway/.gitignore": "", "us/.well-known/did.json": "{}",
		"peer/flyway/entity-statement.json": "{}", "flyway/unrelated": "",
		"key": "secret", "old": "note: old", "linked": "note: old", "empty": "",
	})
	for link, target := range map[string]string{
		"to-key": "key", "to-note": "linked", "to-nothing": "later", "loop": "loop",
		"to-records": "us/flyway", "to-new-record": "us/flyway/new",
	} {
		testutil.Check(t, os.Symlink(target, at(link)))
	}
	testutil.Check(t, syscall.Mkfifo(at("pipe"), 0o600))
	testutil.Check(t, os.Chmod(at("old"), 0o600))
	w := &Workspace{Dir: at("us")}
	note := FileKind{Name: "a note", Is: func(data []byte) bool { return bytes.HasPrefix(data, []byte("note:")) }}

	for name, cause := range map[string]string{
		"key": "is not a note", "to-key": "is not a note", "loop": "symbolic links", "peer": "not a regular file",
		"pipe": "nothing reads", "nowhere/new": "no such file",
		"us/flyway/.gitignore": "records", "us/.well-known/new": "records", "peer/flyway/new": "records",
		"to-records/new": "records", "to-new-record": "records",
	} {
		_, err := w.WriteOutput("../"+name, note, []byte("note: new"))
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", name, err)
		}
	}
	for name, written := range map[string]string{
		"new": "new", "old": "old", "empty": "empty", "to-note": "linked", "to-nothing": "later",
		"flyway/new": "flyway/new",
	} {
		testutil.Must(w.WriteOutput("../"+name, note, []byte("note: new")))
		if got := string(testutil.Must(os.ReadFile(at(written)))); got != "note: new" {
			t.Errorf("after writing %s, %s holds %q", name, written, got)
		}
	}
	if got := string(testutil.Must(os.ReadFile(at("key")))); got != "secret" {
		t.Errorf("the key is now %q", got)
	}
	if mode := testutil.Must(os.Stat(at("old"))).Mode(); mode != 0o600 {
		t.Errorf("the mode is now %v", mode)
	}
	testutil.Must(w.WriteOutput(os.DevNull, note, []byte("note: new")))
}
