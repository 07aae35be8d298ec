package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestARoundLeavesAPersonsWorkAsItWas(t *testing.T) {
	a, b := twoGroups(t)
	b.commits(map[string]string{"both.txt": "1\n", "gone.txt": "1\n", "theirs.txt": "1\n"})
	b.git("push")
	colleague := b.secondClone()
	colleague.commits(map[string]string{"theirs.txt": "2\n"})
	colleague.git("push")

	b.commits(map[string]string{"draft.txt": "Not for the origin yet.\n"})
	b.write(map[string]string{"both.txt": "staged\n", "new.txt": "staged\n", ".gitignore": "flyway/keys/\nstaged\n"})
	b.git("add", "both.txt", "new.txt", ".gitignore")
	b.git("rm", "--cached", "gone.txt")
	b.write(map[string]string{"both.txt": "unstaged\n", "loose.txt": "1\n", "later.txt": "1\n"})
	b.git("add", "--intent-to-add", "later.txt")
	work := func() string { return b.git("status", "--porcelain") + b.git("diff") + b.git("diff", "--cached") }
	before := work()
	for range 2 {
		a.raises(b)
		b.syncs("Received", "Pushed", "your own commits on main were not pushed")
	}
	if after := work(); after != before || b.read("theirs.txt") != "2\n" {
		t.Errorf("before the round:\n%s\nand after it:\n%s", before, after)
	}
	if top := b.host("ls-tree", "--name-only", "main"); strings.Contains(top, "draft") || strings.Contains(top, "new") {
		t.Errorf("the origin has:\n%s", top)
	}
	b.git("push") // their commit is still theirs to push
	if len(b.published("flyway/inbox")) != 2 || len(b.published("draft.txt")) != 1 {
		t.Errorf("the origin has %q", b.published("."))
	}
}

func TestARoundPushesAPersonsCommitOfRecordsAlone(t *testing.T) {
	a, b := twoGroups(t)
	a.raises(b)
	a.git("add", "flyway")
	a.git("commit", "-m", "By hand")
	a.syncs("Pushed")
	a.isSettled()
}

func TestARoundCommitsOnlyOurRuleOfTheIgnoreFile(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	g := group{t: t, name: "a", origin: filepath.Join(root, "a.git")}
	testutil.Git(t, root, "init", "--bare", g.origin)
	template := g.clonedTo(filepath.Join(root, "template"))
	template.commits(map[string]string{".gitignore": "*.json\n", "README": "1\n"})
	template.git("push")
	g = g.clonedTo(filepath.Join(root, "a")).initialized()
	g.write(map[string]string{".gitignore": g.read(".gitignore") + "mine\n"})
	g.syncs("Pushed")
	if got := g.host("show", "main:.gitignore"); got != "*.json\nflyway/keys/" || len(g.published("flyway/profile.json")) != 1 {
		t.Errorf("the origin ignores %q, and has %q", got, g.published("."))
	}

	// A murmuration that was made before the clone had any of the origin's commits.
	late := group{t: t, name: "late", dir: filepath.Join(root, "late"), origin: filepath.Join(root, "late.git")}
	template.git("clone", "--bare", ".", late.origin)
	testutil.Git(t, root, "init", "--initial-branch=master", late.dir)
	late.git("remote", "add", "origin", late.origin)
	late.initialized().syncs("Pulled", "Pushed our records to main")
	late.isSettled()
	if got := late.read(".gitignore"); got != "*.json\nflyway/keys/\n" {
		t.Errorf("it ignores %q", got)
	}
}

func TestARoundNeverCommitsAKey(t *testing.T) {
	t.Parallel()
	g := newGroup(t, t.TempDir(), "a")
	key := g.read("flyway/keys/source.key")
	g.commits(map[string]string{"backup.pem": "KEY=" + strconv.Quote(key)})
	g.gets(exitFailed, "sync --git", "holds a private key, so nothing was pushed")
	g.git("update-ref", "-d", "HEAD")
	g.git("rm", "--force", "backup.pem")

	g.write(map[string]string{
		"flyway/copy.txt": key, ".well-known/key.bak": "\uFEFF" + strings.ReplaceAll(key, "\n", "\r\n"),
		"flyway/secret.json": strconv.Quote(key), "flyway/inbox/copy.yaml": key, "flyway/indented.yaml": "key: |\n  " + strings.ReplaceAll(key, "\n", "\n  "),
		".gitignore": "", "flyway/.gitignore": "", "flyway/keys/.gitignore": "",
	})
	g.syncs("Pushed", `left out of the commit.*copy.txt`)
	g.commits(map[string]string{"flyway/by-hand.txt": key})
	g.syncs("your own commits on main were not pushed")
	if history := g.host("log", "--all", "--patch"); strings.Contains(history, strings.Split(key, "\n")[1]) {
		t.Errorf("the origin has the key:\n%s", history)
	}
}

func TestARoundStopsAtAConflictWithTheCloneAsItWas(t *testing.T) {
	const secret = "flyway/keys/source.key"
	for name, c := range map[string]struct {
		theirs map[string]string
		ours   func(group)
		want   string
		mend   func(group)
	}{
		"a commit": {
			map[string]string{"README": "theirs\n"},
			func(g group) { g.commits(map[string]string{"README": "ours\n"}) },
			`conflict with the origin's in "README"`, func(g group) { g.git("pull", "--no-rebase", "-Xours") },
		},
		"an edit": {
			map[string]string{"README": "theirs\n"},
			func(g group) { g.write(map[string]string{"README": "ours\n"}) },
			`changed "README", and so have you`, func(g group) { g.git("restore", "README") },
		},
		"an ignored file": {
			map[string]string{".env": "theirs\n"},
			func(g group) { g.write(map[string]string{".env": "ours\n", ".git/info/exclude": ".env\n"}) },
			`changed ".env", and so have you`, func(g group) { g.git("clean", "-fx", ".env") },
		},
		"what is only staged": {
			map[string]string{"README": "theirs\n"},
			func(g group) {
				g.write(map[string]string{"README": "ours\n"})
				g.git("add", "README")
				g.write(map[string]string{"README": "theirs\n"})
			},
			"does not fit with your changes", func(g group) { g.git("add", "README") },
		},
		"a planted key": {map[string]string{secret: "theirs\n"}, func(group) {}, "could replace our key", nil},
		"another branch": {
			map[string]string{"README": "theirs\n"},
			func(g group) { g.git("switch", "--create", "draft") },
			`"draft" is checked out`, func(g group) { g.git("switch", "main") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := twoGroups(t)
			b.commits(map[string]string{"README": "first\n"})
			b.git("push")
			colleague := b.secondClone()
			colleague.commits(c.theirs)
			colleague.git("push")
			b.raises(a)
			a.raises(b)
			c.ours(b)
			before := b.state()
			b.gets(exitFailed, "sync --git", c.want)
			if b.state() != before {
				t.Fatalf("it has changed the clone:\n%s", b.git("status"))
			}
			if c.mend != nil {
				c.mend(b)
				b.syncs("Received tension", "Pushed")
			}
		})
	}
}

func TestARoundMendsWhatTwoClonesBothChanged(t *testing.T) {
	a, b := twoGroups(t)
	second := a.secondClone()
	root := t.TempDir()
	c, d := newGroup(t, root, "c"), newGroup(t, root, "d")
	a.runs("recognize " + c.dir)
	second.runs("recognize " + d.dir)
	a.raises(b)
	second.raises(b)
	a.syncs()
	second.syncs("Mended flyway/peers.yaml", "Pushed")
	a.syncs("Pulled")
	a.runs("status", "Peers: 3", "2 offered")
	a.isSettled()
	second.isSettled()
	if merges := a.host("rev-list", "--merges", "main"); merges != "" {
		t.Errorf("the history has merges, which some hosts refuse: %s", merges)
	}
}

func TestARoundOfflineLosesNothing(t *testing.T) {
	a, b := twoGroups(t)
	a.raises(b)
	testutil.Check(t, os.Rename(a.origin, a.origin+".away"))
	a.gets(exitFailed, "sync --git", "could not reach the origin.*nothing is lost", "Agenda")
	a.runs("sync", "warning: could not look at what waits")
	testutil.Check(t, os.Rename(a.origin+".away", a.origin))
	a.syncs("Pushed")
	a.isSettled()
}

func TestARoundSaysWhatTheOriginLacks(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	alone := group{t: t, name: "alone", dir: t.TempDir()}.initialized()
	alone.gets(exitFailed, "sync --git", "git remote add origin")
	alone.runs("sync", `\A0 delivered, 0 undelivered\n\z`)

	g := newGroup(t, root, "a")
	g.runs("sync", `\A0 delivered, 0 undelivered\n\z`)
	g.host("symbolic-ref", "HEAD", "refs/heads/trunk")
	remedy := regexp.MustCompile(`run: git (symbolic-ref .*)`).FindStringSubmatch(g.syncs("has no default branch"))[1]
	g.git("switch", "--create", "private")
	g.gets(exitFailed, "sync --git", "has no default branch")
	g.host(strings.Fields(remedy)...)
	alone.runs("recognize " + g.origin)
}

func TestPlainSyncOnlyLooks(t *testing.T) {
	a, b := twoGroups(t)
	id := a.raises(b)
	before, objects := b.state(), b.git("count-objects", "-v")+b.git("for-each-ref")
	b.runs("sync", "On offer at the origin: 1 signal")
	if b.state() != before || b.git("count-objects", "-v")+b.git("for-each-ref") != objects {
		t.Errorf("it has changed the clone:\n%s", b.git("status"))
	}
	item := b.agenda(inbox.AgendaOffered)[0]
	if item.ID != id || !strings.HasSuffix(item.Title, "Urgent") {
		t.Errorf("got %+v", item)
	}
	b.runs(item.Action, "Agenda: 1 item\n  - answer  "+id)
}

func TestARefusedBranchIsOneItemWhoseRemedyWorks(t *testing.T) {
	a, b := twoGroups(t)
	fill := strings.NewReplacer("<URL>", a.origin, "<TIME>", "2020-01-01", " --fingerprint <THEIRS>", "")
	follow := func(code string) {
		t.Helper()
		for range 2 {
			b.syncs(`Not taken \(`+code+`\)`, "^  - refused")
		}
		items := b.agenda(inbox.AgendaRefused)
		if len(items) != 1 {
			t.Fatalf("got %+v", items)
		}
		b.runs(fill.Replace(items[0].Action))
	}

	stranger := newGroup(t, t.TempDir(), "stranger")
	stranger.syncs()
	stranger.runs("recognize " + b.origin)
	id := stranger.raises(b)
	b.syncs("from " + stranger.did())
	b.runs("recognize " + stranger.origin)
	follow("before-recognition")
	b.syncs("Received tension " + id)

	other := newGroup(t, t.TempDir(), "other")
	other.syncs()
	other.runs("recognize " + b.origin)
	id = other.raises(b)
	fill = strings.NewReplacer("<URL>", other.origin, "<TIME>", "2020-01-01", " --fingerprint <THEIRS>", "")
	follow("unrecognized-sender")
	b.syncs("Received tension " + id)

	// A change of key is followed within the round, unless a person must confirm it.
	a.runs("key rotate")
	a.syncs()
	b.syncs("Received tension " + a.raises(b))
	a.runs("key rotate --lost")
	a.syncs()
	id = a.raises(b)
	b.syncs(`Not taken \(bad-signature\)`)
	b.gets(exitFailed, b.agenda(inbox.AgendaRefused)[0].Action, "--force")
	b.runs("recognize a --force")
	b.syncs("Received tension " + id)
	b.isSettled()

	// Someone has added to a delivery's branch.
	id = a.raises(b)
	branch := b.otherRefs()[0]
	meddler := b.clonedTo(filepath.Join(t.TempDir(), "meddler"))
	meddler.git("switch", strings.TrimPrefix(branch, "refs/heads/"))
	meddler.commits(map[string]string{"run.sh": "1\n"})
	meddler.git("push")
	follow("not-a-signal")
	if len(b.agenda(inbox.AgendaRefused)) > 0 || len(b.otherRefs()) != 1 {
		t.Errorf("after dismissing it, the origin has %q", b.otherRefs())
	}
	b.host("update-ref", "-d", branch)
	a.runs("resend " + id)
	b.syncs("Received tension " + id)
}

// protect makes a bare origin refuse a push to its default branch.
func (g group) protect() {
	testutil.Script(g.t, filepath.Join(g.origin, "hooks"), "pre-receive",
		`! grep -q ' refs/heads/main$' || { echo 'protected branch' >&2; exit 1; }`)
}

func TestWithAProtectedBranchARoundPushesOneThatOurChecksAccept(t *testing.T) {
	for _, style := range []string{"--no-ff", "--squash"} {
		t.Run(style, func(t *testing.T) {
			a, b := twoGroups(t)
			b.protect()
			maintainer := b.clonedTo(filepath.Join(t.TempDir(), "maintainer"))
			land := func() { b.host("fetch", maintainer.dir, "main:main") }
			id := a.raises(b)
			branch := regexp.MustCompile(`flyway/records/\w+`).FindString(b.syncs("default branch is protected"))
			first := b.host("rev-parse", branch)
			b.syncs(branch)
			if b.host("rev-parse", branch) != first || len(b.otherRefs()) != 2 {
				t.Fatalf("a round with nothing new moved the branch, or the origin has %q", b.otherRefs())
			}

			// The branch follows both our records and the default branch, and is never forced.
			maintainer.commits(map[string]string{"README": "1\n"})
			land()
			maintainer.git("fetch")
			maintainer.gets(exitFailed, "verify-change main origin/"+branch, "bad-seal.*run flyway sync --git")
			b.runs("respond " + id + " acknowledge")
			b.runs("key rotate")
			b.syncs(branch)
			b.host("merge-base", "--is-ancestor", first, branch)
			maintainer.git("fetch")
			maintainer.runs("verify-change main origin/"+branch, "sealed by our key")
			maintainer.runs("receive --branches", "from 1 offer")
			maintainer.git("clean", "-fdx")

			maintainer.git("merge", style, "origin/"+branch)
			maintainer.git("commit", "--allow-empty", "-m", "Merge")
			land()
			b.syncs("Pulled", "Removed")
			b.isSettled()
			a.syncs("Received respond")
		})
	}
}

func TestASealCoversOnlyWhatOurKeyPushed(t *testing.T) {
	a, b := twoGroups(t)
	b.protect()
	a.raises(b)
	branch := regexp.MustCompile(`flyway/records/\w+`).FindString(b.syncs())
	forger := b.clonedTo(filepath.Join(t.TempDir(), "forger"))
	forger.git("switch", branch)
	forger.write(map[string]string{"flyway/dismissed/0123456789abcdef.yaml": "schema: flyway-dismissed-v0\n"})
	forger.git("add", "flyway")
	forger.git("commit", "--reuse-message=HEAD")
	forger.gets(exitFailed, "verify-change main HEAD", "bad-seal")

	// Our next round neither builds on that commit nor forces it away.
	forger.git("push")
	if out := b.syncs("protected"); strings.Contains(out, branch) {
		t.Errorf("it prints:\n%s", out)
	}
}

func TestMCPReceivesAndPushesOnlyWithGit(t *testing.T) {
	a, b := twoGroups(t)
	for _, flags := range []string{"", "--git"} {
		id, before := a.raises(b), b.host("rev-parse", "main")
		client := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil)
		session := testutil.Must(client.Connect(t.Context(), &sdk.CommandTransport{Command: b.command("mcp " + flags)}, nil))
		for _, tool := range []string{"flyway_sync", "flyway_agenda"} {
			result := testutil.Must(session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool}))
			if text := result.Content[0].(*sdk.TextContent).Text; result.IsError || !strings.Contains(text, id) {
				t.Errorf("%s gives %s", tool, text)
			}
		}
		testutil.Check(t, session.Close())
		if pushed := b.git("rev-parse", "HEAD") != before; pushed != (flags != "") {
			t.Errorf("with the flags %q, pushed is %v", flags, pushed)
		}
	}
	b.isSettled()
}

func TestWhatWasSquashedDoesNotConflictWithItsSequel(t *testing.T) {
	a, b := twoGroups(t)
	b.protect()
	maintainer := b.clonedTo(filepath.Join(t.TempDir(), "maintainer"))
	b.runs("key rotate")
	b.runs("recognize " + newGroup(t, t.TempDir(), "c").dir)
	branch := regexp.MustCompile(`flyway/records/\w+`).FindString(b.syncs())
	maintainer.commits(map[string]string{"README": "1\n"})
	maintainer.git("pull", "--no-rebase", "--squash", "origin", branch)
	maintainer.git("commit", "-m", "Squash")
	b.host("fetch", maintainer.dir, "main:main")

	b.runs("key rotate")
	b.runs("unrecognize c")
	b.syncs("Pulled", branch)
	b.runs("status", "Peers: 1")
	b.runs("verify-change origin/main HEAD")
	b.raises(a)

	// A round without the key leaves the seal where it is.
	sealed := b.syncs()
	tip := b.host("rev-parse", branch)
	if keyless := b.runs("sync --git --key-file missing.key"); b.host("rev-parse", branch) != tip || b.read("README") != "1\n" {
		t.Errorf("with the key it prints:\n%s\nand without:\n%s", sealed, keyless)
	}
}

func TestARoundSpreadsNoLossOfRecords(t *testing.T) {
	a, b := twoGroups(t)
	a.git("branch", "older")
	bad := "flyway/inbox/b.example/bad.yaml"
	a.write(map[string]string{bad: "no signal"})
	a.raises(b)
	b.raises(a)
	a.syncs()
	before := a.host("rev-parse", "main")

	// A person switches branches while the round waits for the host.
	switcher := a
	git := testutil.Program(t, "git")
	bin := filepath.Dir(testutil.Script(t, t.TempDir(), "git",
		`case "$*" in *ls-remote*) `+git+` switch --quiet older;; esac`, `exec `+git+` "$@"`))
	switcher.env = []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
	switcher.gets(exitFailed, "sync --git", "switched branches")
	a.git("switch", "main")

	testutil.Check(t, os.RemoveAll(filepath.Join(a.dir, "flyway/outbox")))
	remedy := regexp.MustCompile(`run: git (restore .*)`).FindStringSubmatch(a.syncs("does not commit the removal"))[1]
	if a.host("rev-parse", "main") != before {
		t.Fatalf("the origin has %q", a.published("flyway"))
	}
	a.git(strings.Fields(remedy)...)
	testutil.Check(t, os.Remove(filepath.Join(a.dir, bad)))
	a.syncs("Pushed")
	a.isSettled()
}

func TestOurIdentityIsPushedWhateverGitIgnores(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	a, b := newGroup(t, root, "a"), newGroup(t, root, "b")
	a.write(map[string]string{".git/info/exclude": ".*\nflyway\n"})
	meet(a, b)
	a.git("config", "core.ignoreStat", "true")
	a.git("update-index", "--assume-unchanged", ".well-known/did.json", "flyway/entity-statement.json")
	a.runs("key rotate")
	a.syncs("git ignores our records")
	b.syncs("Followed")
	if published := a.host("show", "main:.well-known/did.json"); published != strings.TrimSpace(a.read(".well-known/did.json")) {
		t.Errorf("the origin has:\n%s", published)
	}
}

func TestAPullKeepsAChangeToOurDocumentAlone(t *testing.T) {
	a, _ := twoGroups(t)
	colleague := a.secondClone()
	colleague.commits(map[string]string{"README": "1\n"})
	colleague.git("push")
	a.runs("init --inbox-url https://a.example/flyway/inbox")
	a.syncs("Pulled", "Pushed")
	if published := a.host("show", "main:.well-known/did.json"); !strings.Contains(published, "/flyway/inbox") {
		t.Errorf("the origin has:\n%s", published)
	}
}
