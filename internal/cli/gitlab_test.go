package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// A gitLab runs the docs' job as GitLab documents it: in a checkout of the sender's commit,
// with the merge request in variables, and stopping at the first line that fails.
type gitLab struct {
	t      *testing.T
	script string
	env    []string
}

// newGitLab returns a GitLab whose target project is a bare repository, which only a job's token opens.
func newGitLab(t *testing.T, target string) *gitLab {
	text := testutil.Must(os.ReadFile(testutil.Path("docs/ci/gitlab-ci.yml")))
	job := testutil.Must(codec.ParseYAML(text, len(text))).(jsonv.Object).Value("verify-signal").(jsonv.Object)
	rules := job.Value("rules").([]any)
	if len(rules) != 1 || rules[0].(jsonv.Object).Text("if") != `$CI_PIPELINE_SOURCE == "merge_request_event"` {
		t.Errorf("the job may skip some merge requests: %v", rules)
	}
	g := &gitLab{t: t}
	for _, line := range job.Value("script").([]any) {
		g.script += line.(string) + "\n"
	}
	repository := testutil.GitHandler(t, target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, token, _ := r.BasicAuth(); user != "gitlab-ci-token" || token != "made-up" {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		repository.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	g.env = slices.Concat(os.Environ(), testutil.GitEnv(), []string{
		"GOPROXY=off", "GOWORK=off", "GORACE=atexit_sleep_ms=0", "no_proxy=127.0.0.1", "TMPDIR=" + t.TempDir(),
		"CI_DEFAULT_BRANCH=main", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main", "CI_JOB_TOKEN=made-up",
		"CI_MERGE_REQUEST_PROJECT_URL=" + server.URL + "/" + strings.TrimSuffix(filepath.Base(target), ".git"),
	})
	return g
}

// run wants the job to pass or fail for a branch of the source project, and to print these words.
func (g *gitLab) run(source, branch string, passes bool, words string, env ...string) {
	g.t.Helper()
	checkout := g.t.TempDir()
	testutil.Git(g.t, checkout, "clone", "--branch", branch, source, ".")
	cmd := exec.CommandContext(g.t.Context(), testutil.Program(g.t, "bash"), "-ec", g.script)
	cmd.Dir = checkout
	cmd.Env = slices.Concat(g.env, []string{
		"CI_MERGE_REQUEST_SOURCE_BRANCH_NAME=" + branch, "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA=",
		"CI_COMMIT_SHA=" + testutil.Git(g.t, checkout, "rev-parse", "HEAD"),
	}, env)
	if out, err := cmd.CombinedOutput(); (err == nil) != passes || !strings.Contains(string(out), words) {
		g.t.Errorf("%s: got %v, want %q in:\n%s", branch, err, words, out)
	}
}

// hostedPair is committedPair with a bare repository for b, by which a has recognized it.
func hostedPair(t *testing.T) (a, b, host string) {
	a, b = committedPair(t)
	host = filepath.Join(t.TempDir(), "b.git")
	testutil.Git(t, b, "clone", "--bare", ".", host)
	withGit(t, a, nil, "recognize", host)
	return a, b, host
}

func TestTheGitLabJobBuildsTheCommand(t *testing.T) {
	t.Parallel()
	source := t.TempDir()
	testutil.Git(t, source, "init", "--bare")
	testutil.Git(t, testutil.Path("."), "--git-dir="+source, "--work-tree=.", "add", "--",
		".", ":(exclude,glob)**/testdata/**", ":(exclude,glob)**/*_test.go", ":(exclude)docs")
	commit := testutil.Git(t, source, "commit-tree", "-m", "Release", testutil.Git(t, source, "write-tree"))
	testutil.Git(t, source, "branch", "main", commit)

	a, _, host := hostedPair(t)
	id, _ := sendByGit(t, a, nil)
	g, branch := newGitLab(t, host), "flyway/inbox/did-web-a.example.org/"+id
	g.run(host, branch, false, "FLYWAY_URL: fill it in", "FLYWAY_URL=")
	g.env = append(g.env, "FLYWAY_URL="+source, "FLYWAY_COMMIT="+commit)
	// A build in a new folder misses the build cache, so the quick run only has go plan it.
	if onlyPlans := testutil.Size(true, false); onlyPlans {
		g.run(host, branch, false, "/flyway: No such file", "GOFLAGS=-n", "LC_ALL=C")
	} else {
		g.run(host, branch, true, "[sig valid]")
	}
}

func TestTheGitLabJobJudgesRecordsByTheTargetProject(t *testing.T) {
	t.Parallel()
	a, b, host := hostedPair(t)
	g, bin := newGitLab(t, host), t.TempDir()
	// This go "builds" the command by linking to the test program, which is made of the same code.
	testutil.Script(t, bin, "go", fmt.Sprintf(`ln -s %q "$5"`, testutil.Program(t, "flyway")))
	g.env = append(g.env, "PATH="+bin+":"+os.Getenv("PATH"), "FLYWAY_URL="+host, "FLYWAY_COMMIT=origin/main")
	push := func(branch, start string, files map[string]string) {
		testutil.Git(t, b, "switch", "--force-create", branch, start)
		testutil.WriteFiles(t, b, files)
		testutil.Git(t, b, "add", "--all")
		testutil.Git(t, b, "commit", "-m", "Change")
		testutil.Git(t, b, "push", host, branch)
	}

	id, _ := sendByGit(t, a, nil)
	delivery := "flyway/inbox/did-web-a.example.org/" + id
	g.run(host, delivery, true, "[sig valid]")
	testutil.Git(t, host, "branch", "renamed", delivery)
	g.run(host, "renamed", true, "[sig valid]")
	testutil.Git(t, host, "branch", "release", "main")
	g.run(host, delivery, false, "default branch", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME=release")

	for branch, name := range map[string]string{
		"typo": ".well-known/did.json", "capital": "Flyway/peers.yaml", "flyway/inbox/readme": "README.md",
	} {
		push(branch, "main", map[string]string{name: "x"})
		g.run(host, branch, false, name)
	}

	// A stranger's fork recognizes the stranger on its own default branch.
	stranger, fork := t.TempDir(), filepath.Join(t.TempDir(), "fork.git")
	succeed(t, stranger, "init", "--did", "did:web:c.example.org", "--source-name", "Cedar")
	testutil.Git(t, b, "switch", "--create", "forged", "main")
	succeed(t, b, "recognize", stranger)
	push("forged", "forged", nil)
	testutil.Git(t, b, "clone", "--bare", host, fork)
	testutil.Git(t, fork, "branch", "--force", "main", "forged")
	withGit(t, stranger, nil, "recognize", fork)
	id, _ = sendByGit(t, stranger, nil)
	forgery := "flyway/inbox/did-web-c.example.org/" + id
	withGit(t, fork, nil, "verify-change", "main", forgery)
	g.run(fork, forgery, false, "[unrecognized-sender]")

	// Other work passes, also once the default branch has more records, and after merging those.
	push("work", "main", map[string]string{"docs/flyway/notes.md": "x"})
	testutil.Git(t, host, "branch", "--force", "main", delivery)
	g.run(host, "work", true, "changes none")
	g.run(host, "work", true, "changes none", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME=release")
	testutil.Git(t, b, "pull", "--no-rebase", host, "main")
	testutil.Git(t, b, "push", host, "work")
	g.run(host, "work", true, "changes none")
}
