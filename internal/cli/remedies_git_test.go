package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// host commits Birch's records, and publishes them in a new bare repository.
func (p *mendingPair) host() string {
	p.t.Helper()
	bare := filepath.Join(p.t.TempDir(), "b.git")
	testutil.Git(p.t, p.b, "init", "--template=")
	testutil.Git(p.t, p.b, "add", "--all")
	testutil.Git(p.t, p.b, "commit", "--allow-empty", "-m", "Publish")
	testutil.Git(p.t, p.b, "clone", "--bare", "--template=", ".", bare)
	return bare
}

// arrivedAt has Birch take what is on offer in a bare repository, which must be the last signal.
func (p *mendingPair) arrivedAt(bare string) {
	p.t.Helper()
	branch := testutil.Git(p.t, bare, "for-each-ref", "--format=%(refname)", "refs/heads/flyway/inbox/*/"+p.id)
	if branch == "" {
		p.t.Fatalf("%s has no branch for %s", bare, p.id)
	}
	testutil.Git(p.t, p.b, "pull", "--no-rebase", bare, branch)
	p.arrived()
}

func TestTheAgendaMendsADeliveryByGit(t *testing.T) {
	t.Parallel()
	renamed := func(t *testing.T, bare string) string {
		testutil.Check(t, os.Rename(bare, bare+"2"))
		return bare + "2"
	}
	// Each case breaks and mends a delivery to bare, and returns where the signal then is.
	for name, mend := range map[string]func(t *testing.T, p *mendingPair, bare string) string{
		"the repository is renamed": func(t *testing.T, p *mendingPair, bare string) string {
			moved := renamed(t, bare)
			wantWords(t, p.raise(), "Run: flyway recognize <URL>")
			// After these, the next try at the old address is a minute or more away.
			for range 9 {
				_, _ = p.try("resend", p.id)
			}
			out, _ := p.try("sync")
			wantWords(t, out, "Run: flyway recognize <URL>")
			p.follow(p.advised("recognize <URL>", "and sync"), moved)
			p.advised("resend ID", "has not been tried since")
			wantWords(t, p.run("sync"), "1 delivered, 0 undelivered")
			return moved
		},
		"another group has taken its name": func(t *testing.T, p *mendingPair, bare string) string {
			moved := renamed(t, bare)
			testutil.Check(t, os.Rename(newMendingPair(t, "did:web:other.example").host(), bare))
			p.send("exit", "Birch", "--target-type", "peer")
			p.follow(p.advised("recognize <URL>", "belongs to did:web:other.example"), moved)
			p.run("sync")
			return moved
		},
		"the offer was left behind in a move": func(t *testing.T, p *mendingPair, _ string) string {
			p.raise()
			wantWords(t, p.run("sync"), "0 delivered, 0 undelivered")
			moved := p.host()
			p.run("recognize", moved)
			wantWords(t, p.run("sync"), "1 delivered, 0 undelivered")
			wantWords(t, p.run("sync"), "0 delivered, 0 undelivered")
			return moved
		},
		"the repository does not exist yet": func(t *testing.T, p *mendingPair, bare string) string {
			aside := renamed(t, bare)
			p.raise()
			p.advised("recognize <URL>", "sync keeps trying")
			testutil.Check(t, os.Rename(aside, bare))
			p.run("sync")
			return bare
		},
		"the repository has no commit yet": func(t *testing.T, p *mendingPair, bare string) string {
			testutil.Git(t, bare, "update-ref", "-d", "refs/heads/main")
			p.raise()
			p.advised("recognize <URL>", "its owner must push one")
			testutil.Git(t, p.b, "push", bare, "main")
			p.run("sync")
			return bare
		},
		"a hook refuses the push at length": func(t *testing.T, p *mendingPair, bare string) string {
			hook := filepath.Join(bare, "hooks/pre-receive")
			testutil.WriteFiles(t, bare, map[string]string{"hooks/pre-receive": "#!/bin/sh\necho " + strings.Repeat("no ", 300) + "\nexit 1\n"})
			testutil.Check(t, os.Chmod(hook, 0o755))
			p.raise()
			item := p.advised("resend ID", "ask the recipient")
			testutil.Check(t, os.Remove(hook))
			p.follow(item, "")
			return bare
		},
		"a branch is in the way": func(t *testing.T, p *mendingPair, bare string) string {
			testutil.Git(t, bare, "branch", "flyway")
			p.raise()
			item := p.advised("resend ID", "rename the branch")
			testutil.Git(t, bare, "branch", "--move", "flyway", "other")
			p.follow(item, "")
			return bare
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newMendingPair(t, birchDID)
			bare := p.host()
			p.run("recognize", bare)
			p.arrivedAt(mend(t, p, bare))
		})
	}
}

func TestASignalThatWaitedForAFolderTakesTheNewGitURL(t *testing.T) {
	t.Parallel()
	p := blockedPair(t)
	bare := p.host()
	p.run("recognize", bare)
	p.run("sync")
	p.arrivedAt(bare)
	p.raise()
	p.arrivedAt(bare)
}
