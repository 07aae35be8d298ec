package cli

import (
	"os"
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
