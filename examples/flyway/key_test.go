package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func keyPair(t *testing.T) (top, ops, design string) {
	top = t.TempDir()
	ops, design = filepath.Join(top, "ops"), filepath.Join(top, "design")
	for _, dir := range []string{ops, design} {
		testutil.Check(t, os.Mkdir(dir, 0o700))
		succeed(t, dir, "init", "--did", "did:web:"+filepath.Base(dir)+".example", "--source-name", filepath.Base(dir))
	}
	succeed(t, ops, "recognize", design)
	succeed(t, design, "recognize", ops)
	return top, ops, design
}

func TestTheKeyRunbooksWork(t *testing.T) {
	top, ops, design := keyPair(t)
	succeed(t, ops, "tension", design, "--conditions", "First.", "--effect", "It stays valid.")
	for _, block := range testutil.Blocks(t, testutil.Path("docs/keys.md"), "sh") {
		for line := range strings.Lines(block) {
			if words := strings.Fields(line); words[0] == "rm" {
				testutil.Check(t, os.Remove(filepath.Join(top, words[1])))
			} else {
				succeed(t, filepath.Join(top, words[2]), words[3:]...)
			}
		}
	}
	succeed(t, ops, "check")
	if out := succeed(t, design, "check", "--json"); !strings.Contains(out, `"vouched"`) {
		t.Errorf("after five changes of key, check says %s", out)
	}
}

func TestADialogueWithTheFirstReleaseSurvivesChangesOfKey(t *testing.T) {
	program := testutil.Release(t)
	_, ops, design := keyPair(t)
	release := func(args ...string) string {
		t.Helper()
		out, err := exec.CommandContext(t.Context(), program, append([]string{"-C", design}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("the release's %v: %v\n%s", args, err, out)
		}
		return string(out)
	}
	ours := func(args ...string) string { return succeed(t, ops, args...) }
	exchange := func(ask, answer func(...string) string, asker, answerer string) {
		id := regexp.MustCompile(`\d{13}-[0-9a-f]{8}`).FindString(ask("tension", answerer, "--conditions", "a", "--effect", "b"))
		answer("respond", asker, "--subject-id", id, "--decision", "acknowledge")
	}
	both := func() {
		exchange(ours, release, ops, design)
		exchange(release, ours, design, ops)
		ours("check")
	}
	ours("key", "recovery", "--out", "../recovery.key")
	release("recognize", ops)
	both()
	release("check")
	ours("key", "rotate")
	release("recognize", ops, "--force")
	both()
	release("init", "--force")
	ours("recognize", design, "--force")
	both()
	if out := ours("check", "--json"); !strings.Contains(out, `"held"`) {
		t.Errorf("check says %s", out)
	}
}
