package scenarios_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
)

// A checkout is a murmuration in git, with a clone in which someone else can commit.
type checkout struct {
	*testing.T
	member
	peer member
	// top is the top of our work tree, and theirs is the murmuration's folder in the clone.
	top, theirs string
}

// newCheckout keeps the murmuration at sub in the work tree. With linked, that is a linked one.
func newCheckout(t *testing.T, sub string, linked bool) checkout {
	if runtime.GOOS == "windows" {
		t.Skip("it needs symlinks and modes")
	}
	c := checkout{T: t, peer: create(t, profile("b"), flyway.Options{}), top: t.TempDir()}
	testutil.Git(t, c.top, "init")
	if linked {
		main := c.top
		c.top = t.TempDir()
		testutil.Git(t, main, "commit", "--allow-empty", "-m", "First")
		testutil.Git(t, main, "worktree", "add", "-b", "ours", c.top)
	}
	c.member = create(t, profile("a"), flyway.Options{Dir: filepath.Join(c.top, sub)})
	t.Cleanup(func() { testutil.Check(t, c.Close()) })
	acquaint(t, c.member, c.peer)
	testutil.Git(t, c.top, "add", "--all")
	testutil.Git(t, c.top, "commit", "-m", "Ours")
	clone := t.TempDir()
	testutil.Git(t, clone, "clone", c.top, ".")
	c.theirs = filepath.Join(clone, sub)
	return c
}

func (c checkout) git(args ...string) string { return testutil.Git(c, c.Dir, args...) }

func keyText(m member) string { return string(must(os.ReadFile(filepath.Join(m.Dir, keyfile.Name)))) }

func (c checkout) key() string { return keyText(c.member) }

// pull commits whatever is in the other clone, ignored or not, and pulls that.
func (c checkout) pull() {
	testutil.Git(c, c.theirs, "add", "--all", "--force", ":/")
	testutil.Git(c, c.theirs, "commit", "-m", "Theirs")
	c.git("pull", "--ff-only", testutil.Git(c, c.theirs, "rev-parse", "--show-toplevel"), "HEAD")
}

// plantIdentity puts another identity with our DID in the clone, with its key and its spare.
func (c checkout) plantIdentity() {
	planted := inFolder(c.T, "a")
	recognizes(planted, c.peer)
	for path, text := range filesIn(c.T, planted.Dir) {
		testutil.WriteFiles(c, c.theirs, map[string]string{must(filepath.Rel(planted.Dir, path)): text})
	}
}

func (c checkout) send() error {
	_, err := c.Tension(ctx, c.peer.DID(), overrun, c.peer.direct())
	return err
}

// wantRefusals shows that nothing signs, rotates or initializes.
func (c checkout) wantRefusals() {
	c.Helper()
	wantError(c.T, c.send(), flyway.ErrKeyFromGit)
	for _, opts := range []flyway.RotateOptions{{}, {Lost: true}, {Lost: true, Next: testutil.Signer("next")}} {
		_, err := c.Rotate(ctx, &opts)
		wantError(c.T, err, flyway.ErrKeyFromGit)
	}
	again := profile("a")
	for _, again.Force = range []bool{false, true} {
		_, err := flyway.Init(ctx, c.Options, again)
		wantError(c.T, err, flyway.ErrKeyFromGit)
	}
}

// wantRestored shows that mend brings the key back, that git will not take it, and that it signs.
func (c checkout) wantRestored(key string) {
	c.Helper()
	before := filesIn(c.T, c.Dir)
	if dry := must(c.Mend(ctx, &flyway.MendOptions{DryRun: true})); len(dry.Repairs) != 1 || !maps.Equal(before, filesIn(c.T, c.Dir)) {
		c.Fatalf("the dry run wrote, or found %+v", dry)
	}
	if found := must(flyway.Mend(ctx, c.Options, nil)); len(found.Repairs) != 1 || found.Left() > 0 || c.key() != key {
		c.Fatalf("the key is not back, and mend found %+v", found)
	}
	if added := c.git("add", "--all", "--dry-run"); strings.Contains(added, "flyway/keys") {
		c.Errorf("git would %s", added)
	}
	delivered(c.Tension(ctx, c.peer.DID(), overrun, c.peer.direct()))
}

func TestAPullNeitherReplacesNorDestroysTheKey(t *testing.T) {
	t.Parallel()
	keys := func(c checkout) string { return filepath.Join(c.theirs, "flyway/keys") }
	plants := map[string]func(checkout){
		"an identity and its key": checkout.plantIdentity,
		"a file for the folder":   func(c checkout) { testutil.Check(c, os.WriteFile(keys(c), nil, 0o644)) },
		"a folder for the key":    func(c checkout) { testutil.WriteFiles(c, keys(c), map[string]string{"source.key/a": ""}) },
		"a symlink for the folder": func(c checkout) {
			c.plantIdentity()
			testutil.Check(c, os.Rename(keys(c), filepath.Join(c.theirs, "hidden")))
			testutil.Check(c, os.Symlink("../hidden", keys(c)))
		},
	}
	for what, plant := range plants {
		for where, sub := range map[string]string{"at the top": ".", "below the top": "circles/ops", "in a linked work tree": "."} {
			t.Run(what+" "+where, func(t *testing.T) {
				t.Parallel()
				c := newCheckout(t, sub, strings.Contains(where, "linked"))
				key := c.key()
				plant(c)
				c.pull()
				c.wantRefusals()
				found := must(c.Mend(ctx, nil))
				if found.Left() == 0 || !strings.Contains(found.Repairs[0].Text, "revert their commit") {
					t.Fatalf("mend found %+v", found)
				}
				c.git("revert", "--no-edit", "HEAD")
				wantError(t, c.send(), flyway.ErrNoKey)
				c.wantRestored(key)
			})
		}
	}
}

func TestTheKeyThatComesBackIsTheCurrentOne(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(checkout){
		"rotated here": func(c checkout) { must(c.Rotate(ctx, nil)) },
		"copied in, as an earlier release left it": func(c checkout) {
			key := c.key()
			for _, spare := range must(keyfile.Spares(c.Dir, "")) {
				testutil.Check(c, os.Remove(spare.Path))
			}
			testutil.Check(c, os.RemoveAll(filepath.Join(c.Dir, "flyway/keys")))
			testutil.WriteFiles(c, c.Dir, map[string]string{keyfile.Name: key})
			must(c.HasKey(ctx))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCheckout(t, ".", false)
			change(c)
			recognizes(c.peer, c.member)
			key := c.key()
			testutil.WriteFiles(t, c.theirs, map[string]string{"flyway/keys": ""})
			c.pull()
			testutil.Check(t, os.Remove(filepath.Join(c.theirs, "flyway/keys")))
			c.pull()
			c.wantRestored(key)
		})
	}
}

func TestAKeyThatIsPlantedAndDeletedComesBackToExposeTheIdentity(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, ".", false)
	key := c.key()
	c.plantIdentity()
	c.pull()
	testutil.Check(t, os.Remove(filepath.Join(c.theirs, keyfile.Name)))
	c.pull()
	if must(c.Mend(ctx, nil)); c.key() != key {
		t.Fatal("the key is not ours")
	}
	wantError(t, c.send(), peers.ErrWrongSigner)
}

func TestAPlantedStagedKeyIsNotPromoted(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, ".", false)
	key := c.key()
	c.plantIdentity()
	testutil.Check(t, keyfile.Stage(c.theirs, must(keyfile.Read(filepath.Join(c.theirs, keyfile.Name)))))
	testutil.Check(t, os.Rename(filepath.Join(c.theirs, keyfile.Name), filepath.Join(c.theirs, keyfile.Name+".1")))
	c.pull()
	if wantError(t, c.send(), flyway.ErrKeyFromGit); c.key() != key {
		t.Fatal("the key was replaced")
	}
	c.git("revert", "--no-edit", "HEAD")
	testutil.Check(t, c.send())
}

func TestAKeyThatAFailedPullLeavesIsRefused(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, ".", false)
	key := c.key()
	c.plantIdentity()
	testutil.Git(t, c.theirs, "add", "--all", "--force")
	// No file system takes this name, so git stops before it writes the index.
	blob := testutil.Git(t, c.theirs, "rev-parse", ":.gitignore")
	testutil.Git(t, c.theirs, "update-index", "--add", "--cacheinfo", "100644,"+blob+",zz/"+strings.Repeat("z", 300))
	testutil.Git(t, c.theirs, "commit", "-m", "Theirs")
	pull := exec.CommandContext(t.Context(), "git", "pull", "--ff-only", c.theirs, "HEAD")
	pull.Dir, pull.Env = c.Dir, testutil.GitEnv()
	if pull.Run() == nil || c.key() == key || c.git("ls-files", "flyway/keys") != "" {
		t.Skip("this git leaves no untracked key")
	}
	if must(os.Stat(filepath.Join(c.Dir, keyfile.Name))).Mode().Perm() == 0o600 {
		t.Skip("under this umask, git's files look like ours")
	}
	wantError(t, c.send(), flyway.ErrKeyFromGit)
	c.git("reset", "--hard")
	c.wantRestored(key)
}

func TestOurOwnCommittedKeyHasARemedy(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, ".", false)
	c.git("add", "--force", "flyway/keys")
	c.git("commit", "-m", "By mistake")
	c.wantRefusals()
	const untrack = "git rm -r --cached flyway/keys"
	if err := c.send(); !strings.Contains(err.Error(), untrack) {
		t.Fatalf("got %v", err)
	}
	c.git(strings.Fields(untrack)[1:]...)
	c.git("commit", "-m", "Untrack the key")
	must(c.Rotate(ctx, &flyway.RotateOptions{Stolen: true}))
	testutil.Check(t, c.send())

	// A colleague's next key arrives with the mode that git would give it.
	other := filepath.Join(t.TempDir(), "next.key")
	must(c.Rotate(ctx, &flyway.RotateOptions{Next: must(c.CreateKey(other))}))
	testutil.Check(t, os.Rename(other, filepath.Join(c.Dir, keyfile.Name)))
	testutil.Check(t, os.Chmod(filepath.Join(c.Dir, keyfile.Name), 0o644))
	if err := c.send(); err == nil || !strings.Contains(err.Error(), "chmod 600") {
		t.Fatalf("got %v", err)
	}
	testutil.Check(t, os.Chmod(filepath.Join(c.Dir, keyfile.Name), 0o600))
	testutil.Check(t, c.send())
}

// namedSpares returns the files that mend's one warning names.
func (c checkout) namedSpares() []string {
	c.Helper()
	found := must(c.Mend(ctx, nil))
	if len(found.Warnings) != 1 || len(found.Repairs) > 0 {
		c.Fatalf("mend found %+v", found)
	}
	_, paths, _ := strings.Cut(found.Warnings[0], "each spare: ")
	return strings.Split(paths, " and ")
}

func TestAKeyThatAPersonDeletedStaysDeleted(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, ".", false)
	testutil.Check(t, os.Remove(filepath.Join(c.Dir, keyfile.Name)))
	spares := c.namedSpares()
	wantError(t, c.send(), flyway.ErrNoKey)
	for _, spare := range spares {
		testutil.Check(t, os.Remove(spare))
	}
	for name, text := range filesIn(t, c.top) {
		if strings.Contains(text, "PRIVATE KEY") {
			t.Errorf("%s holds a key", name)
		}
	}
	must(c.Rotate(ctx, &flyway.RotateOptions{Lost: true}))
	testutil.Check(t, c.send())
}

func TestANamedKeyInTheWorkTreeIsGuardedToo(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, "ops", false)
	c.KeyFile = filepath.Join(c.top, "secret.key")
	testutil.WriteFiles(t, c.top, map[string]string{".gitignore": "*.key\n", "secret.key": c.key()})
	c.Murmuration = must(flyway.Open(ctx, c.Options))
	defer func() { testutil.Check(t, c.Close()) }()
	testutil.Check(t, c.send())
	testutil.WriteFiles(t, c.theirs, map[string]string{"../secret.key": keyText(inFolder(t, "a"))})
	c.pull()
	wantError(t, c.send(), flyway.ErrKeyFromGit)
	_, err := c.NextKey(c.KeyFile)
	wantError(t, err, flyway.ErrKeyFromGit)
	c.git("revert", "--no-edit", "HEAD")
	testutil.Check(t, os.WriteFile(c.KeyFile, must(os.ReadFile(c.namedSpares()[0])), 0o600))
	testutil.Check(t, c.send())
}

func TestMendRunsNoProgramThatTheRepositoryNames(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, ".", false)
	program := filepath.Join(t.TempDir(), "program")
	testutil.Check(t, os.WriteFile(program, []byte("#!/bin/sh\ntouch \"$0.ran\"\nexit 1\n"), 0o700))
	// As in a partial clone, git would have to fetch a folder to compare two commits.
	c.git("commit", "--allow-empty", "-m", "Later")
	tree := c.git("rev-parse", "HEAD:flyway")
	testutil.Check(t, os.Remove(filepath.Join(c.top, ".git/objects", tree[:2], tree[2:])))
	for setting, value := range map[string]string{
		"core.fsmonitor": program, "core.pager": program, "remote.origin.uploadpack": program,
		"remote.origin.url": c.theirs, "remote.origin.promisor": "true",
	} {
		testutil.Git(t, c.top, "config", setting, value)
	}
	testutil.Check(t, os.Remove(filepath.Join(c.Dir, keyfile.Name)))
	must(c.Mend(ctx, nil))
	if _, err := os.Stat(program + ".ran"); err == nil {
		t.Error("the program ran")
	}
}
