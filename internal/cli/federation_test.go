package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestTheGuideToAFederationWorks(t *testing.T) {
	t.Parallel()
	page, home := testutil.Path("docs/federation.md"), t.TempDir()
	testutil.Check(t, os.MkdirAll(filepath.Join(home, "go/bin"), 0o777))
	testutil.Check(t, os.Symlink(testutil.Program(t, "flyway"), filepath.Join(home, "go/bin/flyway")))
	var fingerprint, all string
	run := func(script string) {
		cmd := exec.CommandContext(t.Context(), testutil.Program(t, "sh"), "-ec", script)
		cmd.Dir = home
		cmd.Env = append(testutil.GitEnv(), "HOME="+home, "FINGERPRINT="+fingerprint, "GORACE=atexit_sleep_ms=0")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		all += string(out)
	}
	for _, block := range testutil.Blocks(t, page, "sh") {
		if strings.Contains(block, "$FINGERPRINT") {
			printed := regexp.MustCompile(`Directory fingerprint: (\S+)`).FindAllStringSubmatch(all, -1)
			fingerprint = printed[len(printed)-1][1]
		}
		run(block)
	}
	if !strings.Contains(all, "charter  [agreed]") || strings.Contains(all, "\nwarning: could not") {
		t.Errorf("it prints:\n%s", all)
	}
	run(strings.SplitN(testutil.Blocks(t, page, "crontab")[0], " ", 6)[5] + "\ngrep 'Agenda: 0 items' ops-agenda.txt")
}

// agreeAfterAnObjection takes five groups that have met to a charter, after one objection.
func agreeAfterAnObjection(all []group, afterRound func(group)) {
	proposer, objector, others := all[0], all[4], all[1:]
	round := func() {
		for _, g := range all {
			g.syncs()
			afterRound(g)
		}
	}
	proposer.proposes("charter", "Sweeps daily.", others...)
	for _, g := range all[1:4] {
		g.answers("accept")
	}
	objector.answers("object --reason Daily-is-too-often")
	proposer.syncs("Received respond")
	proposer.proposes("charter", "Sweeps weekly.", others...)
	for _, g := range others {
		g.answers("accept")
	}
	for range 3 { // for the conclusion, the notices, and the last of their branches
		round()
	}
	for _, g := range all {
		g.runs("status", `charter  \[agreed\]`)
		g.runs("check")
		if g.read("notes.txt") != "Mine." || g.git("status", "--porcelain") != "?? notes.txt" {
			g.t.Errorf("%s has:\n%s", g.name, g.git("status"))
		}
		if left := g.git("ls-remote", "--heads", g.origin); strings.Count(left, "refs/") != 1 {
			g.t.Errorf("%s's origin has:\n%s", g.name, left)
		}
	}
}

var fiveNames = []string{"alder", "birch", "cedar", "dune", "elm"}

func TestFiveGroupsMeetAndSignACharterWithNoGit(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it runs some sixty rounds")
	}
	root := t.TempDir()
	var all []group
	for _, name := range fiveNames {
		g := newGroup(t, root, name)
		g.write(map[string]string{"notes.txt": "Mine."})
		all = append(all, g)
	}
	meet(all...)
	agreeAfterAnObjection(all, func(group) {})
}

func TestFiveGroupsSignACharterOnGiteaThoughOneHasAProtectedBranch(t *testing.T) {
	t.Parallel()
	gitea := testutil.NeedGitea(t)
	if testing.Short() {
		t.Skip("it runs some sixty rounds")
	}
	root := t.TempDir()
	testutil.WriteFiles(t, root, map[string]string{
		".git-credentials": gitea.As("owner", "owner/any") + "\n", "config": "[credential]\nhelper = store\n",
	})
	var all []group
	repos := map[string]string{}
	for _, name := range fiveNames {
		repo := gitea.NewRepo(t)
		g := group{t: t, name: name, origin: gitea.As("owner", repo)}.clonedTo(filepath.Join(root, name))
		g.env = []string{"HOME=" + root, "GIT_CONFIG_GLOBAL=" + filepath.Join(root, "config")}
		g.initialized().write(map[string]string{"notes.txt": "Mine."})
		all, repos[name] = append(all, g), repo
	}
	meet(all...)
	guarded := all[1]
	gitea.Protect(t, repos[guarded.name])
	merged := 0
	agreeAfterAnObjection(all, func(g group) {
		if g.name != guarded.name {
			return
		}
		branch := regexp.MustCompile(`flyway/records/\w+`).FindString(g.syncs())
		if branch == "" {
			return
		}
		g.runs("verify-change origin/main HEAD", "sealed by our key")
		merged++
		gitea.MergeBranch(t, repos[g.name], branch, []string{"merge", "squash"}[merged%2])
		g.syncs("Pulled")
	})
	if merged == 0 {
		t.Error("the protected branch took every push")
	}
}

func TestARoundWorksThroughAnSSHDWithDefaultSettings(t *testing.T) {
	a, b := twoGroups(t)
	sshd := testutil.StartSSHD(t)
	b.env = sshd.Env
	b.host("config", "uploadpack.allowFilter", "true")
	b.git("remote", "set-url", "origin", sshd.URL(b.origin))
	a.raises(b)
	b.syncs("Received tension", "Pushed", "Removed")
	b.isSettled()
}

func TestAGroupMovesChangesItsKeyThereAndIsFollowed(t *testing.T) {
	a, b := twoGroups(t)
	a.proposes("charter", "Sweeps.", b)
	b.answers("accept")
	a.syncs("Concluded charter")
	b.syncs("Concluded charter")
	leftBehind := a.raises(b)

	// Only the default branch goes along, and the old repository is gone.
	old := b.origin
	b.origin = filepath.Join(t.TempDir(), "new home.git")
	b.git("clone", "--bare", "--single-branch", old, b.origin)
	testutil.Check(t, os.RemoveAll(old))
	waiting := idOfSent(a.runs("tension b --conditions Lost --effect Late", "recorded"))
	warning := b.runs(`move --url "`+b.origin+`"`, "told a", "origin is another")
	b.git("remote", "set-url", "origin", regexp.MustCompile(`set-url origin "(.*)"`).FindStringSubmatch(warning)[1])
	if again := b.runs(`move --url "`+b.origin+`"`, "told a"); strings.Contains(again, "warning") || len(a.otherRefs()) != 1 {
		t.Fatalf("moving again leaves %q, and prints:\n%s", a.otherRefs(), again)
	}
	b.runs("key rotate")
	b.syncs("Pushed")
	b.runs("card --json", "new home.git")

	a.gets(exitFailed, "sync --git", "Received notice", "^  - moved")
	a.runs(a.agenda(inbox.AgendaMoved)[0].Action)
	if out := a.syncs("2 delivered", "key-change"); strings.Contains(out, "moved") {
		t.Errorf("after following the move, it prints:\n%s", out)
	}
	b.syncs("Received tension "+leftBehind, "Received tension "+waiting)
	b.runs("respond " + waiting + " acknowledge")
	a.syncs("Received respond")
	for _, g := range []group{a, b} {
		g.runs("status", `charter  \[agreed\]`, "^Identity: "+g.did())
		g.runs("check")
	}
}

func TestAMoveCannotLeadToAnotherIdentityOrIntoTheShell(t *testing.T) {
	a, b := twoGroups(t)
	stranger := newGroup(t, t.TempDir(), "stranger")
	stranger.syncs()
	b.gets(exitFailed, "move --url https://example.org/a$(id)", "paste it into a shell")
	b.gets(exitUsage, "move --url nowhere", "address that you would clone")
	b.runs("move --url " + stranger.origin)
	a.syncs("Has moved to " + stranger.origin)
	item := a.agenda(inbox.AgendaMoved)[0]
	a.gets(exitFailed, item.Action, "the identity there is that of "+stranger.did())

	// Of several moves, only the latest is on the agenda.
	b.runs("move --url ssh://localhost:0/first")
	b.runs("move --url ssh://localhost:0/second")
	a.syncs("Agenda: 1 item", "Run: flyway recognize ssh://localhost:0/second$")
	// A command that an earlier agenda printed is no more dangerous now.
	a.gets(exitFailed, item.Action, "--fingerprint")
	a.runs(item.Action + " --fingerprint=" + regexp.MustCompile(`fingerprint: (\S+)`).FindStringSubmatch(stranger.runs("status"))[1])
}

func TestAForcedInitKeepsTheDID(t *testing.T) {
	t.Parallel()
	g := newGroup(t, t.TempDir(), "a")
	key := g.read("flyway/keys/source.key")
	g.gets(exitFailed, "init --force --repo-url https://example.org/o/renamed", "never changes", "flyway move --url")
	if g.read("flyway/keys/source.key") != key {
		t.Error("the refusal changed the key")
	}
	g.git("remote", "set-url", "origin", "https://example.org/o/renamed")
	testutil.Check(t, os.Remove(filepath.Join(g.dir, ".well-known/did.json")))
	g.runs("init --force --source-name a", "Initialized "+g.did())
}

func TestAMoveInOneCloneSurvivesAChangeOfKeyInAnother(t *testing.T) {
	_, b := twoGroups(t)
	second := b.secondClone()
	second.runs("move --url file://" + b.origin)
	b.runs("key rotate")
	second.syncs()
	b.gets(exitFailed, "sync --git", "peers ignore it; run: flyway init")
	b.runs("key vouch")
	b.runs("init")
	if out := b.syncs(); strings.Contains(out, "warning") {
		t.Errorf("it prints:\n%s", out)
	}
	b.runs("card --json", "file://")
}

// movesLeavingAMirror moves a group's repository, and keeps the old one up to date.
func (g group) movesLeavingAMirror() group {
	mirror := g.origin
	g.origin = filepath.Join(g.t.TempDir(), "new.git")
	g.git("clone", "--bare", mirror, g.origin)
	g.git("remote", "set-url", "origin", g.origin)
	g.runs("move --url " + g.origin)
	g.syncs()
	g.git("push", mirror, "main")
	return g
}

func TestWhoeverJoinsAfterAMoveFindsItInTheProfile(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	a, late := newGroup(t, root, "a"), newGroup(t, root, "late")
	a.syncs()
	a.runs("card --add-to ../federation.yaml")
	a = a.movesLeavingAMirror()
	late.syncs()
	late.runs("card --add-to ../federation.yaml")
	a.runs("recognize --directory ../federation.yaml", "our own entry has another git URL")
	late.runs("recognize --directory ../federation.yaml")
	id := late.raises(a)
	late.runs(late.agenda(inbox.AgendaMoved)[0].Action)
	late.syncs("1 delivered", "Agenda: 0 items")
	a.syncs("Received tension " + id)
}

func TestAMergeKeepsAMoveThatOneCloneHasFollowed(t *testing.T) {
	a, b := twoGroups(t)
	second, mirror := a.secondClone(), b.origin
	b = b.movesLeavingAMirror()
	a.syncs()
	a.runs(a.agenda(inbox.AgendaMoved)[0].Action)
	b.runs("key rotate")
	b.syncs()
	b.git("push", mirror, "main")
	second.syncs("Followed")
	if out := a.syncs("Mended flyway/peers.yaml"); strings.Contains(out, "- moved") {
		t.Errorf("it prints:\n%s", out)
	}
}

func TestAKeyThatChangedJustBeforeAMoveIsFollowedByTheRemedy(t *testing.T) {
	a, b := twoGroups(t)
	b.runs("key rotate")
	moved := filepath.Join(t.TempDir(), "new.git")
	testutil.Check(t, os.Rename(b.origin, moved))
	b.git("remote", "set-url", "origin", moved)
	b.runs("move --url "+moved, "give your peers the new address yourself")
	b.syncs()
	a.syncs("may have changed its key and moved")
	a.runs(strings.Replace(a.agenda(inbox.AgendaRefused)[0].Action, "<URL>", moved, 1))
	a.syncs("Received notice", "Agenda: 1 item\n  - key-change")
}

func TestACardExpandsAShorthandThatOnlyWeKnow(t *testing.T) {
	t.Parallel()
	g := newGroup(t, t.TempDir(), "a")
	g.git("config", "url.https://example.org/.insteadOf", "ex:")
	g.git("remote", "set-url", "origin", "ex:acme/ops.git")
	g.runs("card", "gitUrl: https://example.org/acme/ops.git")
}
