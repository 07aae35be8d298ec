package testutil

import (
	"context"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/store"
)

// GitEnv is an environment in which git has no settings, author or proxy.
func GitEnv() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_TERMINAL_PROMPT=0",
	}
}

// Git runs git in dir, and returns its trimmed output.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	settings := []string{
		"-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "init.defaultBranch=main",
		"-c", "gc.auto=0", "-c", "maintenance.auto=false",
	}
	cmd := exec.CommandContext(context.Background(), Program(t, "git"), slices.Concat(settings, args)...)
	var stderr strings.Builder
	cmd.Dir = dir
	cmd.Env = GitEnv()
	cmd.Stderr = &stderr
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
