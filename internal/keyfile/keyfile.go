// Package keyfile keeps a repository's private key, where git will neither take it nor
// replace it.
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
	return in(dir, repo.load)
}

// Ensure is Load, but makes a key from rand if there is none. Racing processes
// all get the same key. It returns once the key is durable and ignored by git.
// A nil rand means crypto/rand.
func Ensure(dir string, rand io.Reader) (ed25519.PrivateKey, error) {
	return making(dir, func(r repo) (ed25519.PrivateKey, error) { return r.ensure(rand) })
}

// Replace makes a new key from rand. The old file, even a damaged one, is first
// kept as source.key.1, or under the next number that is free.
func Replace(dir string, rand io.Reader) (ed25519.PrivateKey, error) {
	return making(dir, func(r repo) (ed25519.PrivateKey, error) { return r.replace(rand) })
}

// A repo is an open repository, with the place of its key file.
type repo struct {
	*disk.Tree
	place
}

func in(dir string, run func(repo) (ed25519.PrivateKey, error)) (ed25519.PrivateKey, error) {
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

// making is in for a call that makes a key, which then gets its spares.
func making(dir string, run func(repo) (ed25519.PrivateKey, error)) (ed25519.PrivateKey, error) {
	return in(dir, func(r repo) (ed25519.PrivateKey, error) {
		key, err := run(r)
		if err != nil {
			return nil, err
		}
		r.spare(key)
		return key, nil
	})
}

func (r repo) load() (ed25519.PrivateKey, error) {
	return r.take(r.path, func() (ed25519.PrivateKey, error) { return readKey(r.Tree, Name) })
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
	// Creating a key that is already there makes it durable.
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

func (r repo) install(key ed25519.PrivateKey) error { return r.write(key, r.supplant) }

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
	if err := ignore(ctx, r.Tree); err != nil {
		return fmt.Errorf("keeping %s out of git: %w", Name, err)
	}
	keys, err := r.MakeFolder(folder, 0o700)
	if err != nil {
		return err
	}
	defer keys.Close()
	return keys.Locked(ctx, func() error { return put(keys, data) })
}

// supplant writes the key file. The old one, if there is one, first gets a second name
// that outlasts it, and that git does not track.
func (r repo) supplant(keys *disk.Folder, data []byte) error {
	for n := 1; ; n++ {
		name := fmt.Sprintf("%s.%d", file, n)
		if tracked, err := r.tracked(r.beside(name)); err != nil {
			return err
		} else if tracked {
			continue
		}
		if err := keys.Link(file, name); err == nil || errors.Is(err, fs.ErrNotExist) {
			return keys.Replace(file, data, 0o600)
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
}
