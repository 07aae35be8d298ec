package github_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil/githubtest"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

const workflow = ".github/workflows/ci.yml"

// offerFrom must end in one pull request, from that owner's repository.
func (w *world) offerFrom(owner string) {
	w.t.Helper()
	w.deliver(transport.Offered)
	if head := w.onePull().Head; head != owner+":"+w.branch {
		w.t.Fatalf("the pull request is from %s, want %s", head, owner)
	}
}

func (w *world) wantNoFork() {
	w.t.Helper()
	if w.server.Repo("sender/b") != nil {
		w.t.Fatal("the repository was forked")
	}
}

func (w *world) wantBranches(names ...string) {
	w.t.Helper()
	if got := w.repo.Branches(); !slices.Equal(got, names) {
		w.t.Fatalf("the branches are %q, want %q", got, names)
	}
}

func TestNewBranchIsAwaited(t *testing.T) {
	t.Run("with push access", func(t *testing.T) {
		w := newWorld(t)
		w.grantPush()
		w.repo.Configure(func(s *settings) { s.RefLag = 3 })
		w.offerFrom("test")
		w.wantNoFork()
		w.wantSleeps(1, 2, 3)
	})
	t.Run("in a fork", func(t *testing.T) {
		w := newWorld(t)
		w.repo.Configure(func(s *settings) { s.RefLag = 5 })
		w.offerFrom("sender")
	})
	t.Run("by the pull request", func(t *testing.T) {
		w := newWorld(t)
		w.server.Fail("POST", "/pulls", 2, &githubtest.Fault{Status: http.StatusUnprocessableEntity, Message: "Validation Failed: head invalid"})
		w.offerFrom("sender")
	})
	t.Run("for too long, then again", func(t *testing.T) {
		w := newWorld(t)
		w.grantPush()
		w.repo.Configure(func(s *settings) { s.RefLag = 10 })
		w.fail(github.ErrUnreachable, "try again")
		w.wantSleeps(1, 2, 3, 4, 5)
		w.offerFrom("test")
		w.wantNoFork()
	})
}

func TestBranchInTheWay(t *testing.T) {
	for _, name := range []string{"flyway", "flyway/inbox", "flyway/inbox/did-web-github.com-test-a"} {
		t.Run(name+"/a collaborator forks", func(t *testing.T) {
			w := newWorld(t)
			w.grantPush()
			w.repo.Commit(name, nil)
			w.offerFrom("sender")
			w.wantBranches(name, "main")
		})
		for how, setUp := range map[string]func(*world) (*githubtest.Repo, string){
			"an app": func(w *world) (*githubtest.Repo, string) {
				w.opts.Token = w.server.App("courier", w.repo)
				return w.repo, "test"
			},
			"the owner": func(w *world) (*githubtest.Repo, string) { w.opts.Token = w.server.User("test"); return w.repo, "test" },
			"no forks": func(w *world) (*githubtest.Repo, string) {
				w.grantPush()
				w.repo.Configure(func(s *settings) { s.NoForks = true })
				return w.repo, "test"
			},
			"in the fork": func(w *world) (*githubtest.Repo, string) { return w.repo.Fork("sender"), "sender" },
		} {
			t.Run(name+"/"+how, func(t *testing.T) {
				w := newWorld(t)
				repo, owner := setUp(w)
				repo.Commit(name, nil)
				w.fail(github.ErrConflict, "rename or delete the branch "+name+" of "+owner+"/b")
				repo.DeleteBranch(name)
				w.offerFrom(owner)
			})
		}
	}
	t.Run("below ours", func(t *testing.T) {
		w := newWorld(t)
		fork := w.repo.Fork("sender")
		fork.Commit(w.branch+"/x", nil)
		w.fail(nil, "no branch's name starts with "+w.branch+"/")
		fork.DeleteBranch(w.branch + "/x")
		w.offerFrom("sender")
	})
}

func TestRuleThatDemandsSignedCommits(t *testing.T) {
	w := newWorld(t)
	w.grantPush()
	w.repo.Configure(func(s *settings) { s.Rule = githubtest.SignedCommits })
	for _, words := range []string{`"Require signed commits"`, "the git transport", "exempt flyway/inbox/"} {
		w.fail(github.ErrBranchRule, words)
	}
	w.wantNoFork() // the same rule would block the merge
	w.wantBranches("main")
	w.repo.Configure(func(s *settings) { s.Rule = "" })
	w.offerFrom("test")
}

func TestSignedCommitFromTheGitTransportIsTakenOver(t *testing.T) {
	w := newWorld(t)
	w.grantPush()
	w.repo.Configure(func(s *settings) { s.Rule = githubtest.SignedCommits })
	w.fail(github.ErrBranchRule, "--transport git")
	w.repo.Commit(w.branch, w.file())
	w.offerFrom("test")
}

func TestOtherRulesAreMetWithAFork(t *testing.T) {
	const rule = "Changes must be made through a pull request."
	w := newWorld(t)
	w.grantPush()
	w.repo.Configure(func(s *settings) { s.Rule = rule })
	user := w.opts.Token
	w.opts.Token = w.server.App("courier", w.repo)
	w.fail(github.ErrBranchRule, rule)
	w.opts.Token = user
	w.offerFrom("sender")
	w.wantBranches("main")
}

func TestWorkflowScope(t *testing.T) {
	t.Run("is not needed from the last common commit", func(t *testing.T) {
		w := newWorld(t)
		w.repo.Fork("sender")
		w.repo.Push(map[string]string{workflow: "new"})
		w.offerFrom("sender")
	})
	for name, remedy := range map[string]func(*world){
		"gh auth refresh --scopes workflow": func(w *world) { w.opts.Token = w.server.UserWithWorkflowScope("sender") },
		"sync your fork sender/b":           func(w *world) { w.repo.Fork("sender").Sync() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.repo.Push(map[string]string{workflow: "old"})
			w.repo.Fork("sender").Push(map[string]string{workflow: "ours"})
			w.repo.Push(map[string]string{workflow: "new"})
			w.fail(github.ErrForbidden, name)
			remedy(w)
			w.offerFrom("sender")
		})
	}
}

func TestFailedComparisonIsNotAMissingPermission(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusForbidden, http.StatusUnprocessableEntity} {
		w := newWorld(t)
		routes["stale fork with its own commits"].setUp(w)
		w.server.Fail("GET", "/compare/main...sender:main", 100, &githubtest.Fault{Status: status})
		_, err := w.client().Deliver(t.Context(), w.parcel)
		wantError(t, err, github.ErrForkNotReady, "sync your fork sender/b")
		if errors.Is(err, github.ErrForbidden) || strings.Contains(err.Error(), "scope") {
			t.Errorf("%d: the token is blamed: %v", status, err)
		}
		w.repo.Fork("sender").Sync()
		w.offerFrom("sender")
	}
}

func TestLeftoverBranchWithAnotherHistory(t *testing.T) {
	w := newWorld(t)
	fork := w.repo.Fork("sender")
	fork.Reset(w.branch, w.server.CreateRepo("other/x", nil).Commit("", files{"x": {Content: "y"}}))
	w.fail(github.ErrConflict, "delete that branch")
	fork.DeleteBranch(w.branch)
	w.offerFrom("sender")
}
