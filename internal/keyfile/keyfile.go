// Package keyfile keeps a repository's private key, where git will neither take it nor
// replace it.
//
// Anyone who can get a commit merged can put a file at any path, even one that git
// ignores. So this package refuses a key that may have come from git, and keeps spares
// from which the real one can be restored.
package keyfile

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/murmurations-ai/flyway-go/internal/disk"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// Name is where the key is in a repository.
const Name = folder + "/" + file

const (
	folder = "flyway/keys"
	file   = "source.key"
)

// Load reads the key of the repository at dir. If there is none, the error
// matches [fs.ErrNotExist]. A key that comes from git is [ErrFromGit].
func Load(dir string) (ed25519.PrivateKey, error) {
	return withRepo(dir, repo.load)
}

// Ensure is Load, but makes a key from rand if there is none. Racing processes
// all get the same key. It returns once the key is durable and ignored by git.
// A nil rand means crypto/rand.
func Ensure(dir string, rand io.Reader) (ed25519.PrivateKey, error) {
	return withSpares(dir, func(r repo) (ed25519.PrivateKey, error) { return r.ensure(rand) })
}

// Replace makes a new key from rand. The old file, even a damaged one, is first
// kept as source.key.1, or under the next number that is free.
func Replace(dir string, rand io.Reader) (ed25519.PrivateKey, error) {
	return withSpares(dir, func(r repo) (ed25519.PrivateKey, error) { return r.replace(rand) })
}

// A repo is an open repository, with the place of its key file.
type repo struct {
	*disk.Tree
	place
}

// withRepo calls run with the repository at dir open.
func withRepo(dir string, run func(repo) (ed25519.PrivateKey, error)) (ed25519.PrivateKey, error) {
	t, err := disk.Open(dir)
	if err != nil {
		return nil, err
	}
	defer t.Close() //nolint:errcheck // every write is synced by then
	p, err := locate(dir, "")
	if err != nil {
		return nil, err
	}
	return run(repo{t, p})
}

// withSpares is withRepo for a call that may make a key. It keeps spares of the key that run returns.
func withSpares(dir string, run func(repo) (ed25519.PrivateKey, error)) (ed25519.PrivateKey, error) {
	return withRepo(dir, func(r repo) (ed25519.PrivateKey, error) {
		key, err := run(r)
		if err != nil {
			return nil, err
		}
		r.keepSpares(key)
		return key, nil
	})
}

func (r repo) load() (ed25519.PrivateKey, error) {
	return r.readUnlessFromGit(r.path, func() (ed25519.PrivateKey, error) { return readKey(r.Tree, Name) })
}

func readKey(t *disk.Tree, name string) (ed25519.PrivateKey, error) {
	data, err := t.Read(name, limits.KeyFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	key, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return key, nil
}

func (r repo) ensure(rand io.Reader) (ed25519.PrivateKey, error) {
	key, err := r.load()
	if errors.Is(err, fs.ErrNotExist) {
		_, key, err = ed25519.GenerateKey(rand)
	}
	if err != nil {
		return nil, err
	}
	// A key that was there is written too. That fails with ErrExists, but only after making sure
	// that the file is durable and ignored, which a killed call may not have done.
	err = r.write(key, func(keys *disk.Folder, data []byte) error { return keys.Create(file, data, 0o600) })
	if errors.Is(err, disk.ErrExists) {
		return r.load()
	}
	return key, err
}

func (r repo) replace(rand io.Reader) (ed25519.PrivateKey, error) {
	_, key, err := ed25519.GenerateKey(rand)
	if err != nil {
		return nil, err
	}
	return key, r.install(key)
}

// install makes a key the key file, and keeps the old file.
func (r repo) install(key ed25519.PrivateKey) error { return r.write(key, r.replaceKeepingOld) }

// write calls put with a key's encoding, in the keys folder and under its lock,
// once git ignores that folder.
func (r repo) write(key ed25519.PrivateKey, put func(keys *disk.Folder, data []byte) error) error {
	if err := r.refuseTracked(r.path); err != nil {
		return err
	}
	data, err := encode(key)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), limits.KeyLock)
	defer cancel()
	if err := ensureIgnored(ctx, r.Tree); err != nil {
		return fmt.Errorf("keeping %s out of git: %w", Name, err)
	}
	keys, err := r.MakeFolder(folder, 0o700)
	if err != nil {
		return err
	}
	defer keys.Close()
	return keys.Locked(ctx, func() error { return put(keys, data) })
}

// replaceKeepingOld writes the key file. The old one, if there is one, first gets
// a second name that git does not track, so that no key is ever lost.
func (r repo) replaceKeepingOld(keys *disk.Folder, data []byte) error {
	for n := 1; ; n++ {
		name := fmt.Sprintf("%s.%d", file, n)
		tracked, err := r.tracked(r.beside(name))
		if err != nil {
			return err
		}
		if tracked {
			continue
		}
		err = keys.Link(file, name)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return keys.Replace(file, data, 0o600)
	}
}
