package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// This file has groups in git clones, for the tests of sync --git.

// A group is one clone of a murmuration's repository.
type group struct {
	t           testing.TB
	name        string
	dir, origin string
	env         []string
}

// newGroup makes a murmuration in a clone of a new bare repository under root. Nothing is pushed yet.
func newGroup(t testing.TB, root, name string) group {
	origin := filepath.Join(root, name+".git")
	testutil.Git(t, root, "init", "--bare", origin)
	return group{t: t, name: name, origin: origin}.clonedTo(filepath.Join(root, name)).initialized()
}

func (g group) clonedTo(dir string) group {
	g.dir = dir
	testutil.Git(g.t, filepath.Dir(dir), "clone", g.origin, dir)
	return g
}

func (g group) initialized() group {
	g.runs("init --did "+g.did()+" --source-name "+g.name, "Initialized")
	return g
}

func (g group) did() string { return "did:web:" + g.name + ".example" }

// secondClone returns another clone of the group's repository, with a copy of the key.
func (g group) secondClone() group {
	second := g.clonedTo(filepath.Join(g.t.TempDir(), "second"))
	key := "flyway/keys/source.key"
	testutil.Check(g.t, os.MkdirAll(filepath.Dir(filepath.Join(second.dir, key)), 0o700))
	testutil.Check(g.t, os.WriteFile(filepath.Join(second.dir, key), []byte(g.read(key)), 0o600))
	return second
}

// meet has groups publish their identities, and recognize each other through a directory.
func meet(groups ...group) {
	directory := filepath.Join(groups[0].t.TempDir(), "federation.yaml")
	var card string
	for _, g := range groups {
		g.syncs()
		card = g.runs("card --json --add-to " + directory)
	}
	fingerprint := regexp.MustCompile(`"directoryFingerprint": "(.*)"`).FindStringSubmatch(card)[1]
	for _, g := range groups {
		g.runs("recognize --directory " + directory + " --fingerprint=" + fingerprint)
	}
}

// twoGroups returns groups that have met, and pushed that.
func twoGroups(t *testing.T) (a, b group) {
	t.Parallel()
	root := t.TempDir()
	a, b = newGroup(t, root, "a"), newGroup(t, root, "b")
	meet(a, b)
	a.syncs()
	b.syncs()
	return a, b
}

func (g group) command(line string) *exec.Cmd {
	// Tests keep the values that hold spaces in double quotes.
	words := regexp.MustCompile(`"[^"]*"|\S+`).FindAllString(strings.TrimPrefix(line, "flyway "), -1)
	for i, word := range words {
		words[i] = strings.Trim(word, `"`)
	}
	cmd := command(g.t, g.dir, words...)
	cmd.Env = slices.Concat(cmd.Env, testutil.GitEnv(), g.env)
	return cmd
}

// gets runs a command line, and requires an exit status and a match for each pattern.
func (g group) gets(status int, line string, patterns ...string) string {
	g.t.Helper()
	cmd := g.command(line)
	out, _ := cmd.CombinedOutput()
	lacks := func(pattern string) bool { return !regexp.MustCompile("(?m)" + pattern).Match(out) }
	if got := cmd.ProcessState.ExitCode(); got != status || slices.ContainsFunc(patterns, lacks) {
		g.t.Fatalf("%s: %s: status %d, want %d and %q\n%s", g.name, line, got, status, patterns, out)
	}
	return string(out)
}

func (g group) runs(line string, patterns ...string) string {
	g.t.Helper()
	return g.gets(0, line, patterns...)
}

func (g group) syncs(patterns ...string) string {
	g.t.Helper()
	return g.runs("sync --git", patterns...)
}

// raises sends a tension, and returns its id.
func (g group) raises(to group) string {
	g.t.Helper()
	return idOfSent(g.runs("tension "+to.did()+" --conditions Urgent --effect Late", "offered"))
}

func idOfSent(out string) string {
	return sentID.FindStringSubmatch(out)[1]
}

func (g group) agenda(kind inbox.AgendaKind) []inbox.AgendaItem {
	var agenda ops.AgendaReport
	testutil.Check(g.t, json.Unmarshal([]byte(g.runs("agenda --json")), &agenda))
	return slices.DeleteFunc(agenda.Items, func(item inbox.AgendaItem) bool { return item.Kind != kind })
}

// proposes offers the others terms in which the first of them has a duty.
func (g group) proposes(id, duty string, others ...group) {
	var names, dids []string
	for _, other := range others {
		names, dids = append(names, other.name), append(dids, other.did())
	}
	file := filepath.Join(g.t.TempDir(), "terms.yaml")
	testutil.Check(g.t, os.WriteFile(file, fmt.Appendf(nil, `id: %s
participants: [%s, %s]
driver: {conditions: We share a hall., effect: Nobody sweeps.}
purpose: Keep the hall.
expectations: [{participant: "%s", description: %s}]
decisionRule: s3-consent
review: {cadence: yearly}
exit: {notice: 30 days}
`, id, g.did(), strings.Join(dids, ", "), dids[0], duty), 0o644))
	g.runs("propose " + strings.Join(names, " ") + " --type agreement --title Charter --body Why --agreement-file " + file)
}

// answers makes a round, and answers the one signal that then waits.
func (g group) answers(decision string) {
	g.t.Helper()
	asked := regexp.MustCompile(`(?m)^  - answer  (\S+)`).FindStringSubmatch(g.syncs("^  - answer"))
	g.runs("respond " + asked[1] + " " + decision)
}

func (g group) git(args ...string) string {
	g.t.Helper()
	return testutil.Git(g.t, g.dir, args...)
}

// host runs git in a bare origin.
func (g group) host(args ...string) string {
	g.t.Helper()
	return testutil.Git(g.t, g.origin, append([]string{"--git-dir=."}, args...)...)
}

// otherRefs returns the refs of a bare origin, apart from its default branch.
func (g group) otherRefs() []string {
	refs := strings.Fields(g.host("for-each-ref", "--format=%(refname)"))
	return slices.DeleteFunc(refs, func(name string) bool { return name == "refs/heads/main" })
}

// published lists the files on a bare origin's default branch, at or under a path.
func (g group) published(path string) []string {
	names := strings.Fields(g.host("ls-tree", "-r", "--name-only", "main", "--", path))
	return slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, "/.git") })
}

func (g group) write(files map[string]string) { testutil.WriteFiles(g.t, g.dir, files) }

func (g group) read(name string) string {
	return string(testutil.Must(os.ReadFile(filepath.Join(g.dir, name))))
}

// commits commits files, and nothing else.
func (g group) commits(files map[string]string) {
	g.write(files)
	names := slices.Collect(maps.Keys(files))
	g.git(append([]string{"add", "--force", "--"}, names...)...)
	g.git(append([]string{"commit", "-m", "By hand", "--"}, names...)...)
}

// isSettled requires that the clone has nothing to commit or push, and that its origin has no other ref.
func (g group) isSettled() {
	g.t.Helper()
	status, refs := g.git("status", "--porcelain"), g.otherRefs()
	if status != "" || len(refs) > 0 || g.git("rev-parse", "HEAD") != g.host("rev-parse", "main") {
		g.t.Fatalf("%s is not settled. Its origin has %q, and its clone:\n%s", g.name, refs, g.git("status"))
	}
}

// state is all that a person could see of a clone: its commit, its index and its files.
func (g group) state() string {
	state := g.git("rev-parse", "HEAD") + g.git("ls-files", "--stage")
	for _, name := range strings.Fields(g.git("ls-files", "--cached", "--others", "--exclude=.flyway-index")) {
		text, _ := os.ReadFile(filepath.Join(g.dir, name))
		state += name + string(text)
	}
	return state
}
