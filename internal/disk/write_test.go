package disk

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// onFAT opens a new folder in which links and syncs of the folder fail. atLink runs at each link.
func onFAT(t *testing.T, cause error, atLink func(dir string)) (_ *Folder, dir string) {
	t.Helper()
	dir = t.TempDir()
	tree, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tree.Close() })
	tree.Fault = func(op, name string) error {
		switch {
		case op == "link":
			atLink(dir)
			return cause
		case op == "sync" && name == ".":
			return syscall.EINVAL
		}
		return nil
	}
	top, err := tree.Folder(".")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(top.Close)
	top.MayBeFAT = true
	return top, dir
}

func wantOnly(t *testing.T, dir, name, text string) {
	t.Helper()
	entries, _ := os.ReadDir(dir)
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil || string(data) != text || len(entries) != 1 {
		t.Errorf("the folder has %v, and %s holds %q (%v)", entries, name, data, err)
	}
}

func TestCreateWithoutHardLinks(t *testing.T) {
	for _, cause := range []error{syscall.EPERM, syscall.ENOTSUP, syscall.ENOSYS, syscall.EIO} {
		top, dir := onFAT(t, cause, func(string) {})
		if err := top.Create("key", []byte("first"), 0o600); err != nil {
			t.Errorf("links fail with %v, and the error is %v", cause, err)
		}
		if err := top.Create("key", []byte("second"), 0o600); !errors.Is(err, ErrExists) {
			t.Errorf("writing it again gives %v", err)
		}
		wantOnly(t, dir, "key", "first")
	}
}

func TestCreateWithoutHardLinksLeavesARacersFile(t *testing.T) {
	top, dir := onFAT(t, syscall.EPERM, func(dir string) {
		if err := os.WriteFile(filepath.Join(dir, "key"), []byte("theirs"), 0o600); err != nil {
			t.Error(err)
		}
	})
	if err := top.Create("key", []byte("ours"), 0o600); !errors.Is(err, ErrExists) {
		t.Errorf("the error is %v", err)
	}
	wantOnly(t, dir, "key", "theirs")
}

func TestARecordNeedsHardLinksAndSaysSo(t *testing.T) {
	top, _ := onFAT(t, syscall.EPERM, func(string) {})
	top.MayBeFAT = false
	if err := top.Create("record", nil, 0o644); err == nil || !strings.Contains(err.Error(), "hard links") {
		t.Errorf("the error is %v", err)
	}
}
