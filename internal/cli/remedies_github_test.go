package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/githubtest"
)

// A hubPair is a pair whose recipient has the repository birch/b on GitHub.
type hubPair struct {
	*mendingPair
	server *githubtest.Server
	repo   *githubtest.Repo
}

func newHubPair(t *testing.T) hubPair {
	p := hubPair{mendingPair: newMendingPair(t, "did:web:github.com:birch:b"), server: githubtest.New(t)}
	p.repo = p.server.CreateRepo("birch/b", map[string]string{"README.md": "A murmuration.\n"})
	p.run("recognize", p.b)
	p.useToken(p.server.User("acme"))
	return p
}

func (p hubPair) useToken(token string) {
	p.env = []string{"GITHUB_API_URL=" + p.server.URL(), "GH_TOKEN=" + token}
}

// useGh unsets the token, and puts alone on the PATH a gh that is logged in.
func (p hubPair) useGh() {
	bin := p.t.TempDir()
	script := "#!" + testutil.Program(p.t, "sh") + "\necho " + p.server.User("acme") + "\n"
	testutil.Check(p.t, os.WriteFile(filepath.Join(bin, "gh"), []byte(script), 0o755))
	p.env = []string{"GITHUB_API_URL=" + p.server.URL(), "PATH=" + bin}
}

func (p hubPair) raise() string { return p.mendingPair.raise("--transport", "github-pr") }

// merged has Birch merge the latest pull request, which must offer the last signal.
func (p hubPair) merged() {
	p.t.Helper()
	p.repo.Merge(len(p.repo.Pulls()))
	testutil.WriteFiles(p.t, p.b, p.repo.Files())
	p.arrived()
}

// This test is not parallel, since Linux will not run a new script while a fork elsewhere holds it open.
func TestTheAgendaMendsADeliveryByGitHub(t *testing.T) {
	type settings = githubtest.Settings
	set := func(change func(*settings)) func(hubPair) { return func(p hubPair) { p.repo.Configure(change) } }
	letPush := set(func(s *settings) { s.Writers = []string{"acme"} })
	for name, c := range map[string]struct {
		spoil  func(hubPair)
		remedy string
		mend   func(hubPair)
	}{
		"no token": {
			func(p hubPair) { p.env = []string{"GITHUB_API_URL=" + p.server.URL(), "PATH=" + p.t.TempDir()} },
			"install gh and run `gh auth login`", hubPair.useGh,
		},
		"a rejected token": {func(p hubPair) { p.useToken("expired") }, "unset it and run `gh auth login`", hubPair.useGh},
		"a token that cannot fork": {
			func(p hubPair) { p.useToken(p.server.FineGrained("acme")) },
			"from GH_TOKEN, so unset that to use a gh login", hubPair.useGh,
		},
		"an app without access": {
			func(p hubPair) { p.useToken(p.server.App("bot")) },
			"give it write access", func(p hubPair) { p.useToken(p.server.App("bot", p.repo)) },
		},
		"no forks": {set(func(s *settings) { s.NoForks = true }), "to let you push", letPush},
		"no pull requests": {
			set(func(s *settings) { s.NoPulls = true }), "turn them on", set(func(s *settings) { s.NoPulls = false }),
		},
		"collaborators only": {set(func(s *settings) { s.CollaboratorsOnly = true }), "ask its owner to add you", letPush},
		"archived": {
			set(func(s *settings) { s.Archived = true }), "unarchive it", set(func(s *settings) { s.Archived = false }),
		},
		"signed commits": {
			set(func(s *settings) { s.Writers, s.Rule = []string{"acme"}, githubtest.SignedCommits }),
			"ask its owner to exempt flyway/inbox/ branches", set(func(s *settings) { s.Rule = "" }),
		},
		"a branch in the way": {
			func(p hubPair) { p.repo.Fork("acme").Commit("flyway", nil) },
			"delete the branch flyway of acme/b", func(p hubPair) { p.repo.Fork("acme").DeleteBranch("flyway") },
		},
		"a fork that lacks a workflow": {
			func(p hubPair) {
				const workflow = ".github/workflows/ci.yml"
				p.repo.Push(map[string]string{workflow: "old"})
				p.repo.Fork("acme").Push(map[string]string{workflow: "ours"})
				p.repo.Push(map[string]string{workflow: "new"})
			},
			"sync your fork acme/b", func(p hubPair) { p.repo.Fork("acme").Sync() },
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newHubPair(t)
			c.spoil(p)
			wantWords(t, p.raise(), c.remedy)
			item := p.advised("resend ID", c.remedy)
			c.mend(p)
			p.follow(item, "")
			p.merged()
		})
	}
}

func TestSyncDeliversByGitHubOnceTheRepositoryHasACommit(t *testing.T) {
	t.Parallel()
	p := newHubPair(t)
	p.repo.DeleteBranch("main")
	wantWords(t, p.raise(), "its owner must push one")
	p.advised("recognize <URL>", "sync keeps trying")
	p.repo.Push(map[string]string{"README.md": "Here.\n"})
	p.run("sync")
	p.merged()
}

func TestASignalThatGitHubHoldsOtherContentForArrivesOnceThatIsRemoved(t *testing.T) {
	t.Parallel()
	p := newHubPair(t)
	p.mendingPair.raise("--transport", "none")
	p.repo.Push(map[string]string{p.path(): "other: content\n"})
	_, _ = p.try("resend", p.id, "--transport", "github-pr")
	item := p.advised("resend ID", "ask the recipient to remove that file")
	p.repo.Commit("", map[string]githubtest.File{p.path(): {Delete: true}})
	p.follow(item, "")
	p.merged()
}

func TestADeclinedSignalIsOfferedAgainOnlyWhenItIsNamed(t *testing.T) {
	t.Parallel()
	p := newHubPair(t)
	p.raise()
	p.repo.Close(1)
	p.run("status", "--refresh")
	if items := p.undelivered(); len(items) > 0 {
		t.Fatalf("the agenda has %+v", items)
	}
	p.run("resend", p.id)
	p.merged()
}

func TestAPrivateRepositoryIsReachedOnceWeHaveAccess(t *testing.T) {
	t.Parallel()
	p := newHubPair(t)
	p.repo.Configure(func(s *githubtest.Settings) { s.Private = true })
	p.raise()
	p.advised("recognize <URL>", "ask its owner for access")
	p.repo.Configure(func(s *githubtest.Settings) { s.Readers = []string{"acme"} })
	p.run("resend", "--all")
	p.merged()
}

func TestAPeerThatLeftGitHubIsReachedAtItsGitURL(t *testing.T) {
	t.Parallel()
	p := newHubPair(t)
	p.raise()
	offered := p.id
	p.repo.Delete()
	p.raise()
	bare := p.host()
	p.follow(p.advised("recognize <URL>", "If its recipient has moved"), bare)
	wantWords(t, p.run("sync"), "2 delivered, 0 undelivered")
	p.arrivedAt(bare)
	p.id = offered
	p.arrivedAt(bare)
	p.mendingPair.raise()
	p.arrivedAt(bare)
}
