package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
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
	t.Parallel()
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
	t.Parallel()
	program := testutil.Release(t, testutil.FirstRelease)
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
		id := signalID.FindString(ask("tension", answerer, "--conditions", "a", "--effect", "b"))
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

func TestRotatingNamesWhatWeLeftAndRepeatingTheExitSignsItAnew(t *testing.T) {
	t.Parallel()
	top, ops, design := keyPair(t)
	for _, id := range []string{"site", "kept"} {
		draft := testutil.Draft(id, testutil.Must(flyway.ParseDID("did:web:ops.example")), testutil.Must(flyway.ParseDID("did:web:design.example")))
		draft.ProjectID = id
		terms := filepath.Join(top, id+".yaml")
		testutil.Check(t, os.WriteFile(terms, []byte(testutil.Must(agreement.New(draft)).String()), 0o600))
		sent := succeed(t, ops, "propose", design, "--type=agreement", "--title=T", "--body=B", "--agreement-file", terms)
		succeed(t, design, "respond", ops, "--decision=accept", "--subject-id", signalID.FindString(sent))
		succeed(t, ops, "conclude", id)
	}
	exit := []string{"exit", design, "--target-type=project", "--target=site"}
	first := signalID.FindString(succeed(t, ops, exit...))
	if out := succeed(t, ops, "key", "rotate"); !strings.Contains(out, "You have left these agreements: site\n") {
		t.Errorf("rotate says:\n%s", out)
	}
	succeed(t, design, "recognize", ops)
	second := signalID.FindString(succeed(t, ops, exit...))
	file := string(testutil.Must(os.ReadFile(filepath.Join(design, "flyway", "inbox", "ops.example", second+".yaml"))))
	if second == first || !strings.Contains(file, "#key-2") {
		t.Errorf("the repeated exit is\n%s", file)
	}
	if out := succeed(t, design, "key", "rotate"); strings.Contains(out, "You have left") {
		t.Errorf("the party that stayed is told:\n%s", out)
	}
}

var signalID = regexp.MustCompile(`\d{13}-[0-9a-f]{8}`)

func TestAThiefsRecoveryKeyIsPointedOutAndCanBeLeftBehind(t *testing.T) {
	t.Parallel()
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
