//go:build unix

package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// safetySettings are git's settings at their most wary.
const safetySettings = `[safe]
bareRepository = explicit
directory =
[transfer]
fsckObjects = true
[protocol]
allow = never
[user]
name = Test
email = test@example.org
`

// A hooked is a recipient under safetySettings. Its branch "signal" adds a valid signal to
// main, and its bare repository has only main.
type hooked struct {
	t                  *testing.T
	sender, work, bare string
	env                []string
}

func newHooked(t *testing.T, hash string) *hooked {
	home := t.TempDir()
	testutil.WriteFiles(t, home, map[string]string{"config": safetySettings})
	h := &hooked{t: t, bare: filepath.Join(home, "b.git")}
	h.env = append(testutil.GitEnv(), "GIT_CONFIG_GLOBAL="+filepath.Join(home, "config"), "GORACE=atexit_sleep_ms=0")
	h.sender, h.work = committedPair(t)
	testutil.Check(t, os.RemoveAll(filepath.Join(h.work, ".git")))
	testutil.Git(t, h.work, "init", "--object-format="+hash)
	testutil.Git(t, h.work, "add", "--all")
	testutil.Git(t, h.work, "commit", "-m", "Start")
	testutil.Git(t, h.work, "clone", "--bare", "--no-local", ".", h.bare)
	withGit(t, h.sender, h.env, "recognize", h.bare)
	id, _ := sendByGit(t, h.sender, h.env)
	branch := "flyway/inbox/did-web-a.example.org/" + id
	testutil.Git(t, h.work, "fetch", h.bare, branch+":signal")
	testutil.Git(t, h.bare, "branch", "-D", branch)
	testutil.Git(t, h.bare, "prune", "--expire=now")
	return h
}

// inHook runs a line of shell in dir, during which git runs one hook with this body. It
// returns what the hook printed.
func (h *hooked) inHook(name, body, dir, line string) string {
	h.t.Helper()
	hooks := h.t.TempDir()
	log := filepath.Join(hooks, "log")
	testutil.Script(h.t, hooks, name, fmt.Sprintf("{ %s; } >%q 2>&1", body, log), "exit 1")
	testutil.WriteFiles(h.t, hooks, map[string]string{
		"config": safetySettings + "[protocol \"file\"]\nallow = user\n[core]\nhooksPath = " + hooks,
	})
	cmd := exec.CommandContext(h.t.Context(), "sh", "-c", line)
	cmd.Dir = dir
	cmd.Env = slices.Concat(h.env, []string{"GIT_CONFIG_GLOBAL=" + hooks + "/config", "WORK=" + h.work, "BARE=" + h.bare})
	out, _ := cmd.CombinedOutput() // the hook fails, so that git changes nothing
	printed, err := os.ReadFile(log)
	if err != nil {
		h.t.Fatalf("%s ran no %s hook:\n%s", line, name, out)
	}
	return string(printed)
}

func TestVerifyChangeWorksWhereverGitRunsAHook(t *testing.T) {
	t.Parallel()
	for _, hash := range []string{"sha1", "sha256"} {
		t.Run(hash, func(t *testing.T) {
			t.Parallel()
			h, elsewhere, linked, clone := newHooked(t, hash), t.TempDir(), t.TempDir(), t.TempDir()
			testutil.Git(t, h.work, "worktree", "add", "--detach", linked, "main")
			testutil.Git(t, clone, "clone", "--no-local", h.bare, ".")
			const (
				received = `read old new ref; flyway verify-change main $new`
				push     = `git push "$BARE" signal`
				byName   = `flyway verify-change HEAD signal`
				merge    = `git merge --no-ff signal; git merge --abort`
			)
			for _, c := range []struct{ hook, body, dir, line string }{
				{"pre-receive", received, h.work, push},
				{"update", `flyway verify-change HEAD $3`, h.work, push},
				{"pre-receive", `read old new ref; cd /; flyway -C "$BARE" verify-change main $new`, h.work, push},
				{"pre-receive", received, h.work, "git push " + clone + " signal"},
				{"pre-receive", "cd ..; " + received, h.work, "git push " + clone + " signal"},
				{"pre-push", byName, h.work, push},
				{"pre-push", byName, linked, push},
				{"pre-push", byName, h.work, `git --git-dir=.git push "$BARE" signal`},
				{"pre-push", byName, elsewhere, `git --git-dir="$WORK/.git" push "$BARE" signal`},
				{"pre-merge-commit", byName, h.work, merge},
				{"pre-merge-commit", byName, linked, merge},
				{"post-receive", received, h.work, push},
			} {
				if out := h.inHook(c.hook, c.body, c.dir, c.line); !strings.Contains(out, "[sig valid]") {
					t.Errorf("%+v:\n%s", c, out)
				}
			}
			if out := withGit(t, h.bare, h.env, "verify-change", "main", "signal"); !strings.Contains(out, "[sig valid]") {
				t.Errorf("in a bare repository, outside a hook:\n%s", out)
			}
		})
	}
}

func TestAHooksVariablesDoNotChooseAnotherRepository(t *testing.T) {
	t.Parallel()
	h, other, empty := newHooked(t, "sha1"), t.TempDir(), t.TempDir()
	testutil.Git(t, other, "init")
	testutil.Git(t, other, "commit", "--allow-empty", "-m", "Other")
	for hook, line := range map[string]string{
		"pre-receive": `git push "$BARE" signal`,
		"pre-push":    `git --git-dir="$WORK/.git" --work-tree="$WORK" push "$BARE" signal`,
	} {
		arguments := " verify-change main " + testutil.Git(t, h.work, "rev-parse", "signal")
		for body, want := range map[string]string{
			"flyway -C " + other:            "is not a commit",
			"cd " + other + "; flyway -C .": "is not a commit",
			"flyway -C " + empty:            "not a git repository",
		} {
			if out := h.inHook(hook, body+arguments, h.work, line); !strings.Contains(out, want) {
				t.Errorf("%s, in %s:\n%s", body, hook, out)
			}
		}
	}
}

func TestAHookInAnotherUsersRepositoryNeedsNoSafeDirectory(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can give a repository away")
	}
	h := newHooked(t, "sha1")
	testutil.Check(t, os.Chown(h.work, 1, 1))
	line := `git --git-dir=.git push "$BARE" signal`
	if out := h.inHook("pre-push", "flyway verify-change main signal", h.work, line); !strings.Contains(out, "[sig valid]") {
		t.Errorf("it prints:\n%s", out)
	}
}

func TestTheDocsHookTakesOnlyADelivery(t *testing.T) {
	t.Parallel()
	h := newHooked(t, "sha1")
	blocks := testutil.Blocks(t, testutil.Path("docs/git.md"), "sh")
	hook := blocks[slices.IndexFunc(blocks, func(block string) bool { return strings.HasPrefix(block, "#!") })]
	testutil.Script(t, filepath.Join(h.bare, "hooks"), "pre-receive", hook)
	id, out := sendByGit(t, h.sender, h.env)
	if !strings.Contains(out, "offered") {
		t.Fatalf("it prints:\n%s", out)
	}
	testutil.Git(t, h.work, "push", h.bare, ":flyway/inbox/did-web-a.example.org/"+id)

	succeed(t, h.work, "unrecognize", "Acme")
	testutil.Git(t, h.work, "add", "--all")
	testutil.Git(t, h.work, "commit", "-m", "Unrecognize")
	testutil.Git(t, h.work, "push", h.bare, "main")
	cmd := command(t, h.sender, "resend", id)
	cmd.Env = slices.Concat(cmd.Env, h.env)
	if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), "unrecognized-sender") {
		t.Errorf("it prints:\n%s", out)
	}
}

func TestTheDocsPatternForPreCommitExcludesOnlyOurFolders(t *testing.T) {
	t.Parallel()
	page := testutil.Must(os.ReadFile(testutil.Path("docs/git.md")))
	pattern := regexp.MustCompile(string(regexp.MustCompile(`(?m)^exclude: (.*)$`).FindSubmatch(page)[1]))
	for name, excluded := range map[string]bool{
		"flyway/inbox/a/b.yaml": true, ".well-known/did.json": true,
		"docs/flyway/a.md": false, "flyway.md": false, "awell-known/a": false,
	} {
		if pattern.MatchString(name) != excluded {
			t.Errorf("%s should exclude %s: %v", pattern, name, excluded)
		}
	}
}
