package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestAThiefsRecoveryKeyIsPointedOutAndCanBeLeftBehind(t *testing.T) {
	top, ops, design := keyPair(t)
	clean := filepath.Join(top, "clean")
	testutil.Check(t, os.CopyFS(clean, os.DirFS(ops)))
	testutil.Check(t, os.RemoveAll(filepath.Join(clean, "flyway/keys")))
	succeed(t, ops, "key", "recovery", "--out", "../thief.key")
	succeed(t, design, "recognize", ops)
	if out := testutil.Must(command(t, ops, "key", "rotate", "--stolen").CombinedOutput()); !strings.Contains(string(out), "the thief did") {
		t.Fatalf("there is no warning in %s", out)
	}

	testutil.Check(t, os.Mkdir(filepath.Join(clean, "flyway/keys"), 0o700))
	testutil.Check(t, os.Rename(filepath.Join(ops, "flyway/keys/source.key.1"), filepath.Join(clean, "flyway/keys/source.key")))
	succeed(t, clean, "key", "rotate", "--stolen")
	succeed(t, design, "recognize", clean, "--force")

	// The thief's recovery key has no say in the history that the peer now follows.
	succeed(t, ops, "key", "rotate", "--recovery-key", "../thief.key")
	if out, err := command(t, design, "recognize", ops).CombinedOutput(); err == nil || !strings.Contains(string(out), "forks") {
		t.Errorf("the thief's return gave %v: %s", err, out)
	}
}
