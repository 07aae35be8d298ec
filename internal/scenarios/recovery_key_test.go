package scenarios_test

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/disk"
	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

func TestMakingARecoveryKeyFinishesAfterACutAtEachWrite(t *testing.T) {
	t.Parallel()
	for _, replacing := range []bool{false, true} {
		for writes, cut := 0, true; cut; writes++ {
			a, _ := withKeyFile(t)
			file, entries := filepath.Join(t.TempDir(), "recovery.key"), 2
			var current sign.Signer
			if replacing {
				current, entries = testutil.Signer("recovery"), 3
				must(a.CommitRecovery(ctx, current.Public(), nil))
			}
			_, err := must(flyway.Open(ctx, flyway.Options{Dir: a.Dir, Store: &cutStore{a.Store, writes}})).MakeRecoveryKey(ctx, file, current)
			cut = err != nil
			// A kill can also leave the key under its temporary name.
			testutil.Check(t, os.Link(file, filepath.Join(filepath.Dir(file), disk.TempPrefix+"A")))
			first, again := must(a.MakeRecoveryKey(ctx, file, current)), must(a.MakeRecoveryKey(ctx, file, current))
			if history := must(a.KeyHistory(ctx, a.DID())); !reflect.DeepEqual(first, again) || len(history) != entries {
				t.Fatalf("got %+v, then %+v, and the history is %+v", first, again, history)
			}
			if left := must(os.ReadDir(filepath.Dir(file))); len(left) != 1 {
				t.Errorf("the folder holds %v", left)
			}
			must(a.Rotate(ctx, &flyway.RotateOptions{Stolen: true, Recovery: must(flyway.ReadKey(file)), DryRun: true}))
		}
	}
}

func TestAnUnfitFileDoesNotBecomeTheRecoveryKey(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("it needs symlinks and modes")
	}
	a, away := inFolder(t, "a"), t.TempDir()
	write := func(path, text string, mode os.FileMode) string {
		testutil.Check(t, os.WriteFile(path, []byte(text), mode))
		testutil.Check(t, os.Chmod(path, mode))
		return path
	}
	at := func(name string) string { return filepath.Join(away, name) }
	former := keyText(a)
	must(a.Rotate(ctx, nil))
	must(a.MakeRecoveryKey(ctx, at("replaced"), nil))
	must(a.MakeRecoveryKey(ctx, at("current"), must(flyway.ReadKey(at("replaced")))))
	current, other := must(flyway.ReadKey(at("current"))), inFolder(t, "b")
	fresh := keyText(other)
	testutil.Check(t, os.Symlink(write(at("target"), fresh, 0o600), at("link")))

	before := len(must(a.KeyHistory(ctx, a.DID())))
	for file, cause := range map[string]string{
		write(at("signing"), keyText(a), 0o600):             "sign with",
		write(at("former"), former, 0o600):                  "sign with",
		write(at("readable"), fresh, 0o640):                 "may read",
		write(at("notes"), "notes", 0o600):                  "holds no key",
		write(filepath.Join(a.Dir, "inside"), fresh, 0o600): "inside the repository",
		filepath.Join(other.Dir, keyfile.Name):              "signing key",
		at("link"):                                          "symlink",
		at("replaced"):                                      "has been replaced",
		at("current"):                                       "to be replaced",
	} {
		held := string(must(os.ReadFile(file)))
		if _, err := a.MakeRecoveryKey(ctx, file, current); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got error %v", file, err)
		}
		if string(must(os.ReadFile(file))) != held {
			t.Errorf("%s has changed", file)
		}
	}
	_, err := a.MakeRecoveryKey(ctx, at("unendorsed"), nil)
	wantError(t, err, peers.ErrRecoveryKey)
	if _, err := os.Stat(at("unendorsed")); err == nil || len(must(a.KeyHistory(ctx, a.DID()))) != before {
		t.Error("a refusal left a file or an entry")
	}
}

func TestRepeatingARotationToANamedFileSaysThatItFinished(t *testing.T) {
	t.Parallel()
	a, b := withKeyFile(t)
	file := filepath.Join(t.TempDir(), "next.key")
	must(a.Rotate(ctx, &flyway.RotateOptions{Next: must(a.CreateKey(file))}))
	_, err := a.Rotate(ctx, &flyway.RotateOptions{Next: must(a.NextKey(file))})
	if err == nil || !strings.Contains(err.Error(), "sign with that key") {
		t.Fatalf("got error %v", err)
	}
	a.KeyFile = file
	delivered(must(flyway.Open(ctx, a.Options)).Tension(ctx, b.DID(), overrun, b.direct()))
}
