package cli

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// A runbookReader types the commands of docs/people.md, in the folder above the clones.
type runbookReader struct {
	t   *testing.T
	dir string
	// draft is the id that was last printed, which the page calls DRAFT.
	draft string
}

// newRunbookReader sets up what the page starts from. The two groups know each other by their
// bare repositories, so a peer sees only what was pushed, and no DID is looked up.
func newRunbookReader(t *testing.T) *runbookReader {
	testutil.Program(t, "git")
	testutil.Program(t, "ssh-keygen")
	r := &runbookReader{t: t, dir: t.TempDir()}
	for _, name := range []string{"Ops", "Design"} {
		r.run(strings.NewReplacer("NAME", name, "GROUP", strings.ToLower(name)).Replace(
			`git init --quiet --bare --initial-branch=main GROUP.git
			git clone --quiet GROUP.git
			flyway -C GROUP init --did did:web:GROUP.example --source-name NAME
			flyway -C GROUP sync --git`))
	}
	r.run(`flyway -C ops recognize ../design.git
		flyway -C ops sync --git
		flyway -C design recognize ../ops.git`)
	return r
}

var printedDraftID = regexp.MustCompile(`It is the draft (\w+)`)

// run runs each line, which must succeed, and returns all that they print.
func (r *runbookReader) run(lines string) string {
	r.t.Helper()
	var all strings.Builder
	for line := range strings.Lines(lines) {
		out, err := r.try(line)
		if err != nil {
			r.t.Fatalf("%s\n%v\n%s", line, err, out)
		}
		all.WriteString(out)
	}
	return all.String()
}

func (r *runbookReader) try(line string) (string, error) {
	cmd := exec.CommandContext(r.t.Context(), testutil.Program(r.t, "sh"), "-euc", line)
	cmd.Dir = r.dir
	cmd.Env = append(testutil.GitEnv(),
		"HOME="+r.dir, "DRAFT="+r.draft, "GITHUB_API_URL="+closed, "GORACE=atexit_sleep_ms=0")
	out, err := cmd.CombinedOutput()
	if match := printedDraftID.FindSubmatch(out); match != nil {
		r.draft = string(match[1])
	}
	return string(out), err
}

// prints runs some lines, and requires each pattern in what they print.
func (r *runbookReader) prints(lines string, patterns ...string) {
	r.t.Helper()
	out := r.run(lines)
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(out) {
			r.t.Fatalf("%s\nprints no %s in:\n%s", lines, pattern, out)
		}
	}
}

// peerRequiresTwoOf requires that the peer holds us to two of the keys in these files, and that
// no draft is left. A file's name is its owner's, up to any dash.
func (r *runbookReader) peerRequiresTwoOf(keyFiles ...string) {
	r.t.Helper()
	var want, got []string
	for _, file := range keyFiles {
		owner, _, _ := strings.Cut(file, "-")
		public := strings.Fields(string(testutil.Must(os.ReadFile(filepath.Join(r.dir, file+".pub")))))
		want = append(want, owner+" "+public[0]+" "+public[1])
	}
	var rule ops.PeopleReport
	testutil.Check(r.t, json.Unmarshal([]byte(r.run("flyway -C design people list Ops --json")), &rule))
	for _, person := range rule.People {
		got = append(got, person.Name+" "+strings.Join(person.Keys, " "))
	}
	if rule.Required != 2 || !slices.Equal(got, want) {
		r.t.Fatalf("the peer requires %d of %q, want 2 of %q", rule.Required, got, want)
	}
	r.prints("flyway -C ops drafts", "Drafts: 0")
}

// peopleRunbooks returns the commands under each heading of the page.
func peopleRunbooks() map[string]string {
	page := string(testutil.Must(os.ReadFile(testutil.Path("docs/people.md"))))
	runbooks := map[string]string{}
	for section := range strings.SplitSeq(page, "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, block := range regexp.MustCompile("(?ms)^```sh\n(.*?)^```$").FindAllStringSubmatch(section, -1) {
			runbooks[heading] += block[1]
		}
	}
	return runbooks
}

func TestThePeopleRunbooksWork(t *testing.T) {
	t.Parallel()
	r, unread := newRunbookReader(t), peopleRunbooks()
	follow := func(heading string, patterns ...string) {
		t.Helper()
		r.prints(unread[heading], patterns...)
		delete(unread, heading)
	}

	r.run("flyway -C ops key recovery --out ../recovery.key")
	follow("Naming people", "approved by ana, ben")
	r.peerRequiresTwoOf("ana", "ben", "cho")

	follow("Drafts and approving", `Sent the draft \w+ to Design`)
	project := signalID.FindString(r.run("flyway -C design threads"))
	r.prints("flyway -C design show "+project, "New website", "approved by: ana, cho")

	follow("Someone joins", "approved by ana, dev")
	r.peerRequiresTwoOf("ana", "ben", "cho", "dev")

	r.run("cp ops/flyway/keys/source.key kept.key")
	follow("Someone leaves", "approved by ana, ben")
	r.peerRequiresTwoOf("ana", "ben", "dev")
	out, err := r.try("flyway -C ops --key-file ../kept.key tension Design --conditions C --effect E")
	if err == nil || !strings.Contains(out, "which has been replaced") {
		t.Errorf("with the key that the leaver kept: %v\n%s", err, out)
	}

	r.run("rm ben")
	follow("A person loses a key", "approved by ben, dev")
	r.peerRequiresTwoOf("ana", "ben-new", "dev")

	r.run(`git clone --quiet ops.git thief
		cp ops/flyway/keys/source.key stolen.key
		flyway -C thief --key-file ../stolen.key tension Design --conditions C --effect E
		flyway -C design sync --git`)
	follow("Someone steals the key", "stolen: .* approved by ana, dev", `1 disowned`)
	r.peerRequiresTwoOf("ana", "ben-new", "dev")
	r.prints("flyway -C design check", project+`.*\[sig valid\]`)

	for heading := range unread {
		t.Errorf("the commands under %q were not run", heading)
	}
}

// The page says what changes in its steps for a group that has no recovery key.
func TestThePeopleRunbooksWorkWithNoRecoveryKey(t *testing.T) {
	t.Parallel()
	r, runbooks := newRunbookReader(t), peopleRunbooks()
	follow := func(heading string, alsoApproving ...string) {
		t.Helper()
		commands := strings.ReplaceAll(runbooks[heading], " --recovery-key ../recovery.key", "")
		const publish = "flyway -C ops sync --git"
		for _, name := range alsoApproving {
			approve := `flyway -C ops approve "$DRAFT" --key ../` + name + "\n"
			commands = strings.Replace(commands, publish, approve+publish, 1)
		}
		r.run(commands)
	}
	follow("Naming people")
	follow("Someone joins", "ben")
	r.peerRequiresTwoOf("ana", "ben", "cho", "dev")
	follow("Someone leaves")
	follow("A person loses a key", "ana")
	r.peerRequiresTwoOf("ana", "ben-new", "dev")
}
