//go:build unix

package keyfile

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestExposuresAndTheirRemedies(t *testing.T) {
	for _, c := range []struct {
		name string
		mode fs.FileMode
		want string
	}{
		{"a/b/key", 0o600, ""},
		{"a/b/key", 0o400, ""},
		{"a/b/key", 0o640, "can read"},
		{"a/b/key", 0o604, "can read"},
		{"a/b/key", 0o620, "can write"},
		{"a/b/key", 0o666, "can write"},
		{"a/b", 0o755, ""},
		{"a/b", 0o777, "can replace"},
		{"a/b", 0o777 | fs.ModeSticky, ""},
		{"a", 0o775, ""},
		{"a", 0o757, "can replace"},
	} {
		dir, err := filepath.EvalSymlinks(t.TempDir())
		must(t, err)
		plant(t, dir, "a/b/key", pemOf(t, 1))
		link, changed := filepath.Join(dir, "link"), filepath.Join(dir, c.name)
		must(t, os.Symlink("a/b/key", link))
		must(t, os.Chmod(changed, c.mode))
		if got, tampering := ExposuresOfNamed(link), c.want != "" && c.want != "can read"; (got != nil) != tampering {
			t.Errorf("%s with mode %v gives %v for a named file", c.name, c.mode, got)
		}
		if got := Exposures(link); c.want != "" {
			if len(got) != 1 || got[0].Path != changed || !strings.Contains(got[0].Text, c.want) {
				t.Fatalf("%s with mode %v gives %v", c.name, c.mode, got)
			}
			_, remedy, _ := strings.Cut(got[0].Text, "run: ")
			remedy, _, _ = strings.Cut(remedy, " PATH")
			words := append(strings.Fields(remedy), got[0].Path)
			must(t, exec.CommandContext(t.Context(), words[0], words[1:]...).Run())
		}
		if got := Exposures(link); got != nil {
			t.Errorf("%s with mode %v leaves %v", c.name, c.mode, got)
		}
	}
}

func TestANewKeyThatLacksItsModeIsOnAFileSystemWithoutAny(t *testing.T) {
	name := filepath.Join(t.TempDir(), "key")
	must(t, os.Chmod(filepath.Dir(name), 0o700))
	wantKey(t, 1)(Create(name, "", seed(1)))
	if got := ExposuresOfNew(name); got != nil {
		t.Errorf("a private key gives %v", got)
	}
	for _, shownByFAT := range []fs.FileMode{0o700, 0o755, 0o644} {
		must(t, os.Chmod(name, shownByFAT))
		if got := ExposuresOfNew(name); len(got) != 1 || !strings.Contains(got[0].Text, "keeps no permissions") {
			t.Errorf("mode %v gives %v", shownByFAT, got)
		}
	}
}
