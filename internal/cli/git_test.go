package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// withGit runs the command where it finds git, and returns what it prints.
func withGit(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := command(t, dir, args...)
	cmd.Env = slices.Concat(cmd.Env, testutil.GitEnv(), env)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("flyway %s: %v\n%s", args[0], err, out)
	}
	return string(out)
}

// committedPair makes two murmurations. b has recognized a, and committed that.
func committedPair(t *testing.T) (a, b string) {
	a, b = t.TempDir(), t.TempDir()
	succeed(t, a, "init", "--did", "did:web:a.example.org", "--source-name", "Acme")
	succeed(t, b, "init", "--did", "did:web:b.example.org", "--source-name", "Birch")
	succeed(t, b, "recognize", a)
	testutil.Git(t, b, "init")
	testutil.Git(t, b, "add", "--all")
	testutil.Git(t, b, "commit", "-m", "Start")
	return a, b
}

func sendByGit(t *testing.T, dir string, env []string) (id, out string) {
	t.Helper()
	out = withGit(t, dir, env, "tension", "Birch", "--conditions", "Reviews overrun.", "--effect", "No retrospective.")
	return regexp.MustCompile(`(?m)^  id: +(\S+)$`).FindStringSubmatch(out)[1], out
}

func TestAReaderOnGiteaOpensAPullRequestBySending(t *testing.T) {
	t.Parallel()
	gitea := testutil.NeedGitea(t)
	a, b := committedPair(t)
	repo := gitea.NewRepo(t)
	gitea.Push(t, b, repo)
	withGit(t, a, nil, "recognize", gitea.As("reader", repo))
	if roster := string(testutil.Must(os.ReadFile(filepath.Join(a, "flyway/peers.yaml")))); strings.Contains(roster, gitea.Password) {
		t.Fatal("peers.yaml holds the password")
	}
	id, out := sendByGit(t, a, nil)
	if !strings.Contains(out, "credential helper") {
		t.Errorf("without a login, it prints:\n%s", out)
	}

	home := t.TempDir()
	testutil.WriteFiles(t, home, map[string]string{".git-credentials": gitea.As("reader", repo) + "\n", "config": "[credential]\nhelper = store\nuseHttpPath = true\n"})
	login := []string{"HOME=" + home, "GIT_CONFIG_GLOBAL=" + filepath.Join(home, "config")}
	for range 2 {
		if out := withGit(t, a, login, "resend", id); !strings.Contains(out, "offered   "+gitea.URL+"/"+repo+".git#refs/pull/1/head") || gitea.Pulls(t, repo) != 1 {
			t.Fatalf("with %d pull requests, it prints:\n%s", gitea.Pulls(t, repo), out)
		}
	}
	testutil.Git(t, b, "fetch", gitea.As("owner", repo), "refs/pull/1/head")
	withGit(t, b, nil, "verify-change", "main", "FETCH_HEAD")
	gitea.Merge(t, repo)
	withGit(t, a, login, "status", "--refresh")
	if receipt := string(testutil.Must(os.ReadFile(filepath.Join(a, "flyway/receipts/b.example.org", id+".yaml")))); !strings.Contains(receipt, "accepted") {
		t.Errorf("after the merge, the receipt is:\n%s", receipt)
	}
	testutil.Git(t, b, "pull", gitea.As("owner", repo), "main")
	if out := succeed(t, b, "check"); !strings.Contains(out, "1 verified") {
		t.Errorf("the recipient sees:\n%s", out)
	}
}

// The job runs as GitLab documents it: in a checkout of the sender's commit, with
// the merge request in variables, and stopping at the first line that fails.
func TestTheGitLabJobPassesOnlyADelivery(t *testing.T) {
	t.Parallel()
	bash := testutil.Program(t, "bash")
	_, lines, _ := strings.Cut(string(testutil.Must(os.ReadFile(testutil.Path("docs/ci/gitlab-ci.yml")))), "  script:\n")
	install, verify, _ := strings.Cut(regexp.MustCompile(`(?m)^    (- )?`).ReplaceAllString(lines, ""), "\ntest ")
	run := func(dir, script string, env ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), bash, "-ec", script)
		cmd.Dir, cmd.Env = dir, slices.Concat(os.Environ(), testutil.GitEnv(), []string{"GOPROXY=off", "GOWORK=off", "GORACE=atexit_sleep_ms=0"}, env)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}

	source := t.TempDir()
	testutil.Git(t, source, "init", "--bare")
	testutil.Git(t, testutil.Path("."), "--git-dir="+source, "--work-tree=.", "add", "--",
		".", ":(exclude,glob)**/testdata/**", ":(exclude,glob)**/*_test.go", ":(exclude)docs")
	commit := testutil.Git(t, source, "commit-tree", "-m", "Release", testutil.Git(t, source, "write-tree"))
	testutil.Git(t, source, "branch", "main", commit)
	// A build in a new folder misses the build cache. So the quick run only has go plan it,
	// with -n, and this test program, made of the same code, stands in for the result.
	onlyPlans := testutil.Size(true, false)
	env := []string{"FLYWAY_URL=" + source, "FLYWAY_COMMIT=" + commit, "TMPDIR=" + t.TempDir()}
	if onlyPlans {
		env = append(env, "GOFLAGS=-n")
	}
	log, err := run(t.TempDir(), install+"\nprintf 'tools=%s' \"$tools\"", env...)
	_, tools, _ := strings.Cut(log[strings.LastIndex(log, "\n")+1:], "tools=")
	program := tools + "/flyway"
	if err != nil || onlyPlans && !strings.Contains(log, " "+program+"\n") {
		t.Fatalf("the job does not build %s: %v\n%s", program, err, log)
	}
	if onlyPlans {
		testutil.Check(t, os.Symlink(testutil.Program(t, "flyway"), program))
	}

	a, b := committedPair(t)
	host, checkout := filepath.Join(t.TempDir(), "b.git"), t.TempDir()
	testutil.Git(t, b, "clone", "--bare", ".", host)
	withGit(t, a, nil, "recognize", host)
	id, _ := sendByGit(t, a, nil)
	testutil.Git(t, checkout, "clone", "--branch", "flyway/inbox/did-web-a.example.org/"+id, host, ".")
	job := func(target string) (string, error) {
		return run(checkout, "test "+verify, "tools="+tools, "CI_DEFAULT_BRANCH=main", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME="+target,
			"CI_MERGE_REQUEST_SOURCE_BRANCH_SHA=", "CI_COMMIT_SHA="+testutil.Git(t, checkout, "rev-parse", "HEAD"))
	}
	if out, err := job("main"); err != nil || !strings.Contains(out, "[sig valid]") {
		t.Errorf("a delivery: %v\n%s", err, out)
	}
	if out, err := job("other"); err == nil {
		t.Errorf("a request for another branch passes:\n%s", out)
	}
	testutil.WriteFiles(t, checkout, map[string]string{"flyway/peers.yaml": "peers: []\n"})
	testutil.Git(t, checkout, "commit", "--all", "-m", "Edit")
	if out, err := job("main"); err == nil || !strings.Contains(out, "[not-added]") {
		t.Errorf("an edit of peers.yaml: %v\n%s", err, out)
	}
}
