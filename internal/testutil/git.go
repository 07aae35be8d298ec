package testutil

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/store"
)

// GitEnv is an environment in which git has no settings, author or proxy.
func GitEnv() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_TERMINAL_PROMPT=0"}
}

// Git runs git in dir, and returns its trimmed output.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	settings := []string{"-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "init.defaultBranch=main", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}
	cmd := exec.CommandContext(context.Background(), Program(t, "git"), slices.Concat(settings, args)...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, GitEnv(), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("git %v: %v\n%s%s", args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// WriteFiles writes files under dir, by their slash-separated names.
func WriteFiles(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, filepath.FromSlash(name))
		Check(t, os.MkdirAll(filepath.Dir(path), 0o777))
		Check(t, os.WriteFile(path, []byte(content), 0o644))
	}
}

// Publish commits a store's records in a new working tree, and pushes them to a
// new bare repository, which is its origin.
func Publish(t testing.TB, s store.Store) (work, bare string) {
	t.Helper()
	work, bare = t.TempDir(), filepath.Join(t.TempDir(), "repo.git")
	WriteFiles(t, work, Snapshot(t, s))
	Git(t, work, "init", "--template=")
	Git(t, work, "add", "--all")
	Git(t, work, "commit", "-m", "Publish")
	Git(t, work, "clone", "--bare", "--template=", ".", bare)
	Git(t, work, "remote", "add", "origin", bare)
	return work, bare
}

// GitHandler serves a bare repository over HTTP, under its folder's name. Anyone
// may push.
func GitHandler(t testing.TB, bare string) http.Handler {
	t.Helper()
	return &cgi.Handler{
		Path: Program(t, "git"), Args: []string{"http-backend"},
		Env: append(GitEnv(), "GIT_PROJECT_ROOT="+filepath.Dir(bare), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test"),
	}
}

// A Gitea is the server that .ci/gitea started.
type Gitea struct {
	// URL has no final slash.
	URL string
	// Password is that of its users, "owner" and "reader".
	Password string
}

// NeedGitea skips the test if no Gitea was started, or fails it when CI=true.
func NeedGitea(t testing.TB) Gitea {
	t.Helper()
	g := Gitea{os.Getenv("FLYWAY_TEST_GITEA"), os.Getenv("FLYWAY_TEST_GITEA_PASSWORD")}
	if g.URL == "" && os.Getenv("CI") == "true" {
		t.Fatalf("FLYWAY_TEST_GITEA is not set; see .ci/gitea")
	}
	if g.URL == "" {
		t.Skip("FLYWAY_TEST_GITEA is not set; see .ci/gitea")
	}
	return g
}

// Call makes a request of the API as the owner, and returns the reply.
func (g Gitea) Call(t testing.TB, method, path, body string) (status int, reply []byte) {
	t.Helper()
	req := Must(http.NewRequestWithContext(t.Context(), method, g.URL+"/api/v1"+path, strings.NewReader(body)))
	req.SetBasicAuth("owner", g.Password)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	Check(t, err)
	defer func() { _ = resp.Body.Close() }()
	return resp.StatusCode, Must(io.ReadAll(resp.Body))
}

// NewRepo makes a private repository that the reader may only read, and returns
// its name, as owner/NAME.
func (g Gitea) NewRepo(t testing.TB) string {
	t.Helper()
	name := strings.ToLower(rand.Text())
	created, _ := g.Call(t, http.MethodPost, "/user/repos", `{"name":"`+name+`","private":true,"default_branch":"main"}`)
	shared, _ := g.Call(t, http.MethodPut, "/repos/owner/"+name+"/collaborators/reader", `{"permission":"read"}`)
	if created != http.StatusCreated || shared != http.StatusNoContent {
		t.Fatalf("Gitea answered %d and %d", created, shared)
	}
	return "owner/" + name
}

// As returns a repository's URL with a user's login in it.
func (g Gitea) As(user, repo string) string {
	return strings.Replace(g.URL, "://", "://"+user+":"+g.Password+"@", 1) + "/" + repo + ".git"
}

// Push sends a working tree's main branch as the owner, and waits until Gitea has
// noticed that the repository is not empty.
func (g Gitea) Push(t testing.TB, work, repo string) {
	t.Helper()
	Git(t, work, "push", g.As("owner", repo), "main")
	g.await(t, http.MethodGet, "/repos/"+repo, "", `"empty":false`)
}

// Pulls counts a repository's pull requests, open or not.
func (g Gitea) Pulls(t testing.TB, repo string) int {
	t.Helper()
	var pulls []struct{}
	_, reply := g.Call(t, http.MethodGet, "/repos/"+repo+"/pulls?state=all", "")
	Check(t, json.Unmarshal(reply, &pulls))
	return len(pulls)
}

// Merge merges the first pull request, once Gitea has checked that it can.
func (g Gitea) Merge(t testing.TB, repo string) {
	t.Helper()
	g.await(t, http.MethodPost, "/repos/"+repo+"/pulls/1/merge", `{"Do":"merge"}`, "")
}

func (g Gitea) await(t testing.TB, method, path, body, want string) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		status, reply := g.Call(t, method, path, body)
		if status == http.StatusOK && strings.Contains(string(reply), want) {
			return
		}
		if time.Since(start) > time.Minute {
			t.Fatalf("Gitea answers %s with %d %s", path, status, reply)
		}
	}
}
