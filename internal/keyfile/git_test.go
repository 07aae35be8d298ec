package keyfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=T", "-c", "user.email=t@example.org"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return string(out)
}

func wantFromGit(t *testing.T, dir string) {
	t.Helper()
	_, loadErr := Load(dir)
	_, ensureErr := Ensure(dir, seed(7))
	_, replaceErr := Replace(dir, seed(7))
	for _, err := range []error{loadErr, ensureErr, replaceErr, Stage(dir, keyOf(7)), Restore(dir, keyOf(7))} {
		if !errors.Is(err, ErrFromGit) {
			t.Errorf("got error %v", err)
		}
	}
}

func TestEachFormOfTheIndexIsRead(t *testing.T) {
	t.Parallel()
	for _, hash := range []string{"sha1", "sha256"} {
		for _, form := range []string{"--index-version=2", "--index-version=4", "--split-index", "--index-version=4 --split-index"} {
			t.Run(hash+form, func(t *testing.T) {
				top := t.TempDir()
				dir := filepath.Join(top, "circles", "é ops")
				git(t, top, "init", "--object-format="+hash)
				git(t, top, "config", "splitIndex.maxPercentChange", "100")
				for n := range 200 {
					plant(t, top, fmt.Sprintf("a/%s/%d", strings.Repeat("b", n+1), n), "")
				}
				plant(t, dir, folder+"/.gitkeep", "")
				plant(t, dir, Name+"s", "")
				plant(t, dir, Name, pemOf(t, 1))
				plant(t, top, "later", "")
				git(t, top, "add", "a", "circles")
				git(t, top, "add", "--intent-to-add", "later") // which needs the flags of version 3
				git(t, top, append([]string{"update-index"}, strings.Fields(form)...)...)
				wantFromGit(t, dir)
				git(t, dir, "update-index", "--skip-worktree", Name)
				wantFromGit(t, dir)
				git(t, dir, "update-index", "--force-remove", Name)
				wantKey(t, 1)(Load(dir))
				git(t, top, "rm", "-r", "--cached", "a")
				wantKey(t, 1)(Load(dir))
				git(t, dir, "add", "--force", Name)
				wantFromGit(t, dir)
			})
		}
	}
}

func TestATrackedKeyIsRefusedWithoutGit(t *testing.T) {
	dir := t.TempDir()
	git(t, dir, "init")
	wantKey(t, 1)(Ensure(dir, seed(1)))
	git(t, dir, "add", "--all")
	time.Sleep(2 * limits.FineTick) // after which the answer is remembered
	wantKey(t, 1)(Load(dir))
	git(t, dir, "add", "--force", Name)
	t.Setenv("PATH", "")
	wantFromGit(t, dir)
}

func TestAnIndexThatCannotBeReadIsNoProof(t *testing.T) {
	dir := t.TempDir()
	git(t, dir, "init")
	wantKey(t, 1)(Ensure(dir, seed(1)))
	git(t, dir, "add", "--all")
	whole := content(t, dir, ".git/index")
	for size := range len(whole) {
		plant(t, dir, ".git/index", whole[:size])
		if _, err := Load(dir); err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "index") {
			t.Fatalf("cut to %d bytes, got error %v", size, err)
		}
	}
}

func TestASubmoduleKeepsItsOwnKey(t *testing.T) {
	top := t.TempDir()
	dir := filepath.Join(top, "ops")
	git(t, top, "init")
	git(t, top, "init", "ops")
	wantKey(t, 1)(Ensure(dir, seed(1)))
	git(t, dir, "commit", "--allow-empty", "-m", "First")
	git(t, top, "submodule", "add", "./ops")
	git(t, top, "submodule", "absorbgitdirs")
	wantKey(t, 1)(Load(dir))
	git(t, dir, "add", "--force", Name)
	wantFromGit(t, dir)
}

func TestNoKeyIsCommittedOnceTheIgnoreRulesAreGone(t *testing.T) {
	dir := t.TempDir()
	git(t, dir, "init")
	wantKey(t, 1)(Ensure(dir, seed(1)))
	wantKey(t, 2)(Replace(dir, seed(2)))
	plant(t, dir, ignoreFile, "!*\n")
	if added := git(t, dir, "add", "--all", "--dry-run"); strings.Contains(added, folder) {
		t.Errorf("git would %s", added)
	}
	plant(t, dir, folder+"/"+ignoreFile, "!*\n")
	if added := git(t, dir, "add", "--all", "--dry-run"); strings.Contains(added, sparePrefix) {
		t.Errorf("git would %s", added)
	}
}

func TestAnOldKeyIsNotKeptUnderATrackedName(t *testing.T) {
	dir := t.TempDir()
	git(t, dir, "init")
	wantKey(t, 1)(Ensure(dir, seed(1)))
	plant(t, dir, Name+".1", "planted")
	git(t, dir, "add", "--force", Name+".1")
	must(t, os.Remove(filepath.Join(dir, Name+".1")))
	wantKey(t, 2)(Replace(dir, seed(2)))
	wantContent(t, dir, Name+".1", "")
	wantContent(t, dir, Name+".2", pemOf(t, 1))
}

func TestAKeyIsReadWhereNoSpareCanBeMade(t *testing.T) {
	dir := t.TempDir()
	plant(t, dir, Name, pemOf(t, 1))
	// Modes do not stop root, so a file is also in the way.
	plant(t, dir, folder+"/"+sparePrefix+tag(keyOf(1).Seed()), "")
	must(t, os.Chmod(filepath.Join(dir, folder), 0o500))
	t.Cleanup(func() { must(t, os.Chmod(filepath.Join(dir, folder), 0o700)) })
	KeepSpares(dir, "", keyOf(1))
	wantKey(t, 1)(Load(dir))
}

func TestOnlyANamedKeyInOurWorkTreeIsGuarded(t *testing.T) {
	dir, secrets := t.TempDir(), t.TempDir()
	for _, top := range []string{dir, secrets} {
		git(t, top, "init")
		plant(t, top, "our.key", pemOf(t, 1))
		wantKey(t, 1)(LoadNamed(filepath.Join(top, "our.key"), dir))
		KeepSpares(dir, filepath.Join(top, "our.key"), keyOf(1))
		git(t, top, "add", "our.key")
	}
	wantKey(t, 1)(LoadNamed(filepath.Join(secrets, "our.key"), dir))
	if copies, _ := filepath.Glob(filepath.Join(secrets, ".git", "flyway-*")); len(copies) > 0 {
		t.Errorf("it was copied to %v", copies)
	}
	t.Chdir(dir)
	names := []string{"our.key"}
	if link := filepath.Join(secrets, "link"); runtime.GOOS != "windows" {
		must(t, os.Symlink(filepath.Join(dir, "our.key"), link))
		names = append(names, link)
	}
	for _, name := range names {
		if _, err := LoadNamed(name, "."); !errors.Is(err, ErrFromGit) {
			t.Errorf("%s: got error %v", name, err)
		}
	}
}
