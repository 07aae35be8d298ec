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

	"github.com/murmurations-ai/flyway-go/internal/disk"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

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

// Create makes a key from rand in a new file, which must not be in the repository
// at dir, if there is one. It replaces nothing, and writes through no symlink.
func Create(name, dir string, rand io.Reader) (ed25519.PrivateKey, error) {
	parent, err := filepath.Abs(filepath.Dir(name))
	if err == nil {
		parent, err = filepath.EvalSymlinks(parent)
	}
	if err != nil {
		return nil, err
	}
	if within(parent, dir) {
		return nil, fmt.Errorf("%s is inside the repository, where a key could be committed or copied with it; name a file outside", name)
	}
	return in(parent, func(t *disk.Tree) (ed25519.PrivateKey, error) {
		_, key, err := ed25519.GenerateKey(rand)
		if err != nil {
			return nil, err
		}
		data, err := encode(key)
		if err != nil {
			return nil, err
		}
		top, err := t.Folder(".")
		if err != nil {
			return nil, err
		}
		defer top.Close()
		if err := top.Locked(context.Background(), func() error { return top.Create(filepath.Base(name), data, 0o600) }); errors.Is(err, disk.ErrExists) {
			return nil, fmt.Errorf("%s: %w; a key is only written to a new file", name, fs.ErrExist)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return key, nil
	})
}

// within compares folders and not their names, which may differ in letter case.
func within(folder, dir string) bool {
	top, err := os.Stat(dir)
	for ; err == nil; folder = filepath.Dir(folder) {
		if info, err := os.Stat(folder); err == nil && os.SameFile(info, top) {
			return true
		}
		if filepath.Dir(folder) == folder {
			break
		}
	}
	return false
}
