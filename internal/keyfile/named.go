package keyfile

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/disk"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// This file is for the keys that are in a file which our user named, and not in flyway/keys.

// Read reads a key from a file that our user named. It follows symlinks.
func Read(name string) (ed25519.PrivateKey, error) {
	f, err := os.Open(name) //nolint:gosec // the user's own choice
	if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // only read
	data, err := io.ReadAll(io.LimitReader(f, limits.KeyFile+1))
	if err != nil {
		return nil, err
	}
	key, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return key, nil
}

// Parse reads a key from the content of its file.
func Parse(data []byte) (ed25519.PrivateKey, error) {
	if len(data) > limits.KeyFile {
		return nil, fmt.Errorf("it is over %d bytes, so it is no key", limits.KeyFile)
	}
	return decode(data)
}

// LoadNamed is [Load] for a file that our user named. It follows symlinks. dir is
// empty if there is no repository.
func LoadNamed(name, dir string) (ed25519.PrivateKey, error) {
	if dir == "" {
		return Read(name)
	}
	p, err := locate(dir, name)
	if err != nil {
		return nil, err
	}
	return p.readUnlessFromGit(p.path, func() (ed25519.PrivateKey, error) { return Read(name) })
}

// Create makes a key from rand in a new file, which must not be in the repository
// at dir, if there is one. It replaces nothing, and writes through no symlink.
func Create(name, dir string, rand io.Reader) (ed25519.PrivateKey, error) {
	return withFolderOutside(name, dir, func(parent *disk.Folder) (ed25519.PrivateKey, error) {
		_, key, err := ed25519.GenerateKey(rand)
		if err != nil {
			return nil, err
		}
		data, err := encode(key)
		if err != nil {
			return nil, err
		}
		err = parent.Create(filepath.Base(name), data, 0o600)
		if errors.Is(err, disk.ErrExists) {
			err = fmt.Errorf("%w; a key is only written to a new file", fs.ErrExist)
		}
		return key, err
	})
}

// ErrNotOnlyOurs is why [Adopt] refuses a file that someone else may have made or read.
var ErrNotOnlyOurs = errors.New("it exists, and another user owns it or may read it; name a new file")

// Adopt returns the key that an earlier [Create] left in a file, once it is durable. It
// refuses a file that Create would not have made.
func Adopt(name, dir string) (ed25519.PrivateKey, error) {
	return withFolderOutside(name, dir, func(parent *disk.Folder) (ed25519.PrivateKey, error) {
		base := filepath.Base(name)
		info, err := parent.Stat(base)
		if err != nil {
			return nil, err
		}
		if !onlyOurs(name, info) {
			return nil, ErrNotOnlyOurs
		}
		resolved, _ := resolve(name)
		if strings.HasSuffix(filepath.ToSlash(filepath.Dir(resolved)), "/"+folder) {
			return nil, errors.New("it is the signing key of a murmuration; name a new file")
		}
		key, err := Read(name)
		if err != nil {
			return nil, fmt.Errorf("it exists, and holds no key (%w); name a new file", err)
		}
		return key, parent.Sync(base)
	})
}

// Tidy removes the temporary name that a killed [Create] may have left on a key. It
// would keep the key on this disk after the file is moved away.
func Tidy(name string) {
	info, err := os.Stat(name)
	if err != nil {
		return
	}
	entries, _ := os.ReadDir(filepath.Dir(name))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), disk.TempPrefix) || entry.Name() == filepath.Base(name) {
			continue
		}
		if other, err := entry.Info(); err == nil && os.SameFile(info, other) {
			_ = os.Remove(filepath.Join(filepath.Dir(name), entry.Name()))
		}
	}
}

// withFolderOutside calls run in the folder of a file, under that folder's lock. It refuses
// a file that is in the repository at dir, or that the git around that repository tracks.
func withFolderOutside(
	name, dir string, run func(parent *disk.Folder) (ed25519.PrivateKey, error),
) (key ed25519.PrivateKey, _ error) {
	parent, err := resolve(filepath.Dir(name))
	if err != nil {
		return nil, err
	}
	if within(parent, dir) {
		return nil, fmt.Errorf("%s is inside the repository, where a key could be committed or copied with it; "+
			"name a file outside", name)
	}
	if dir != "" {
		p, err := locate(dir, name)
		if err == nil {
			err = p.refuseTracked(p.path)
		}
		if err != nil {
			return nil, err
		}
	}
	t, err := disk.Open(parent)
	if err != nil {
		return nil, err
	}
	defer t.Close() //nolint:errcheck // every write is synced by then
	top, err := t.Folder(".")
	if err != nil {
		return nil, err
	}
	defer top.Close()
	top.MayBeFAT = true // a key that is kept offline is often on a USB stick
	err = top.Locked(context.Background(), func() (err error) {
		key, err = run(top)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return key, nil
}

// within reports whether a folder is dir, or is inside it. It compares the folders themselves,
// since their names may differ in letter case.
func within(folder, dir string) bool {
	top, err := os.Stat(dir)
	if err != nil {
		return false
	}
	for {
		if info, err := os.Stat(folder); err == nil && os.SameFile(info, top) {
			return true
		}
		parent := filepath.Dir(folder)
		if parent == folder {
			return false
		}
		folder = parent
	}
}
