//go:build unix

package store_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/murmurations-ai/flyway-go/store"
)

func TestSymlinksAreRefused(t *testing.T) {
	d, outside := openDir(t, t.TempDir()), t.TempDir()
	plant(t, outside, "a")
	plant(t, d.Path(), "d/real/a")
	for name, target := range map[string]string{
		".dot": "real/a", "dangling": "none", "file": "real/a", "inside": "real", "loop": "loop", "outside": outside,
	} {
		must(t, os.Symlink(target, filepath.Join(d.Path(), "d", name)))
	}
	for _, part := range []string{"d/dangling", "d/file", "d/inside", "d/loop", "d/outside"} {
		for _, name := range []string{part, part + "/a", part + "/new/a"} {
			wantNotRegular(t, d, name, part)
			wantRecords(t, d, name, part+"!")
		}
	}
	wantRecords(t, d, "d", "d/.dot!", "d/dangling!", "d/file!", "d/inside!", "d/loop!", "d/outside!", "d/real/a=x")
	if got := files(t, outside); !slices.Equal(got, []string{"a"}) {
		t.Errorf("the outside folder holds %q", got)
	}
}

func TestRepositoryBehindASymlink(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	plant(t, dir, "d/a")
	must(t, os.Symlink(dir, link))
	wantRecords(t, openDir(t, link), "d", "d/a=x")
}

func TestFIFONeverBlocks(t *testing.T) {
	d := openDir(t, t.TempDir())
	plant(t, d.Path(), "d/z")
	fifo := filepath.Join(d.Path(), "d/fifo")
	must(t, unix.Mkfifo(fifo, 0o644))
	wantNotRegular(t, d, "d/fifo", "d/fifo")
	wantNotRegular(t, d, "d/fifo/a", "d/fifo")
	wantRecords(t, d, "d", "d/fifo!", "d/z=x")
	if _, err := store.OpenDir(fifo); err == nil {
		t.Error("opened a FIFO as a folder")
	}
}

func TestReplacedBetweenLookingAndOpening(t *testing.T) {
	for _, part := range []string{"d/sub", "d/sub/a"} {
		for kind, put := range map[string]func(path string) error{
			"symlink": func(path string) error { return os.Symlink(filepath.Base(path)+"2", path) },
			"FIFO":    func(path string) error { return unix.Mkfifo(path, 0o644) },
		} {
			d := openDir(t, t.TempDir())
			plant(t, d.Path(), "d/sub/a", "d/sub/a2", "d/sub2/a")
			d.SetFault(func(op, name string) error {
				if path := filepath.Join(d.Path(), name); op == "open" && name == part {
					d.SetFault(nil)
					must(t, os.Rename(path, path+".moved"))
					must(t, put(path))
				}
				return nil
			})
			if data, err := d.Get(t.Context(), "d/sub/a", 100); err == nil {
				t.Errorf("read %q through a %s at %s", data, kind, part)
			}
		}
	}
}

func TestModes(t *testing.T) {
	for umask, want := range map[int]os.FileMode{0: 0o644, 0o077: 0o600} {
		d := openDir(t, t.TempDir())
		previous := unix.Umask(umask)
		t.Cleanup(func() { unix.Umask(previous) })
		for range 2 { // Create, then Swap
			must(t, store.Put(t.Context(), d, "d/a", nil))
			info, err := os.Stat(filepath.Join(d.Path(), "d/a"))
			must(t, err)
			if info.Mode() != want {
				t.Errorf("with umask %o the mode is %v, want %v", umask, info.Mode(), want)
			}
		}
	}
}

func TestBookkeepingServesAllWhoMayWriteToTheFolder(t *testing.T) {
	defer unix.Umask(unix.Umask(0o077))
	for top, want := range map[os.FileMode][2]uint32{
		0o755: {0o700, 0o600}, 0o775: {0o770, 0o640}, 0o777: {0o777, 0o644}, 0o777 | os.ModeSticky: {0o700, 0o600},
	} {
		d, owner := openDir(t, t.TempDir()), os.Getuid()
		must(t, os.Mkdir(filepath.Join(d.Path(), "flyway"), 0o700))
		if owner == 0 && top&os.ModeSticky == 0 {
			owner = 65534
		}
		for _, dir := range []string{d.Path(), filepath.Join(d.Path(), "flyway")} {
			must(t, os.Chown(dir, owner, -1))
			must(t, os.Chmod(dir, top))
		}
		for _, name := range []string{".flyway-index/head", ".flyway-index/head", "flyway/claims/answers/a", "flyway/outbox/a"} {
			must(t, store.Put(t.Context(), d, name, []byte("x")))
		}
		check := func(name string, mode uint32, uid int) {
			var got unix.Stat_t
			must(t, unix.Stat(filepath.Join(d.Path(), name), &got))
			if perm := uint32(got.Mode & 0o777); perm != mode || int(got.Uid) != uid { //nolint:unconvert // it is narrower on macOS
				t.Errorf("under %v, %s has mode %o and owner %d, want %o and %d", top, name, perm, got.Uid, mode, uid)
			}
		}
		for _, name := range []string{".flyway-index", "flyway/claims", "flyway/claims/answers"} {
			check(name, want[0], owner)
		}
		for _, name := range []string{".flyway-index/head", ".flyway-index/.gitignore", "flyway/claims/answers/a"} {
			check(name, want[1], owner)
		}
		check("flyway/outbox/a", 0o600, os.Getuid())
	}
}
