// Package keyfile keeps a repository's private key, where git will not take it.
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
// matches [fs.ErrNotExist].
func Load(dir string) (ed25519.PrivateKey, error) {
	return in(dir, load)
}

// Ensure is Load, but makes a key from rand if there is none. Racing processes
// all get the same key. It returns once the key is durable and ignored by git.
// A nil rand means crypto/rand.
func Ensure(dir string, rand io.Reader) (ed25519.PrivateKey, error) {
	return in(dir, func(t *disk.Tree) (ed25519.PrivateKey, error) { return ensure(t, rand) })
}

// Replace makes a new key from rand. The old file, even a damaged one, is first
// kept as source.key.1, or under the next number that is free.
func Replace(dir string, rand io.Reader) (ed25519.PrivateKey, error) {
	return in(dir, func(t *disk.Tree) (ed25519.PrivateKey, error) { return replace(t, rand) })
}

func in(dir string, run func(*disk.Tree) (ed25519.PrivateKey, error)) (ed25519.PrivateKey, error) {
	t, err := disk.Open(dir)
	if err != nil {
		return nil, err
	}
	defer t.Close() //nolint:errcheck // every write is synced by then
	return run(t)
}

func load(t *disk.Tree) (ed25519.PrivateKey, error) {
	data, err := t.Read(Name, limits.KeyFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", Name, fs.ErrNotExist)
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", Name, err)
	}
	key, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Name, err)
	}
	return key, nil
}

func ensure(t *disk.Tree, rand io.Reader) (ed25519.PrivateKey, error) {
	key, err := load(t)
	if errors.Is(err, fs.ErrNotExist) {
		_, key, err = ed25519.GenerateKey(rand)
	}
	if err != nil {
		return nil, err
	}
	// Creating a key that is already there makes it durable.
	err = write(t, key, func(keys *disk.Folder, data []byte) error { return keys.Create(file, data, 0o600) })
	if errors.Is(err, disk.ErrExists) {
		return load(t)
	} else if err != nil {
		return nil, err
	}
	return key, nil
}

func replace(t *disk.Tree, rand io.Reader) (ed25519.PrivateKey, error) {
	_, key, err := ed25519.GenerateKey(rand)
	if err != nil {
		return nil, err
	}
	err = write(t, key, func(keys *disk.Folder, data []byte) error {
		if err := keep(keys); err != nil {
			return err
		}
		return keys.Replace(file, data, 0o600)
	})
	if err != nil {
		return nil, err
	}
	return key, nil
}

// write calls put with a key's encoding, in the keys folder and under its lock,
// once git ignores that folder.
func write(t *disk.Tree, key ed25519.PrivateKey, put func(keys *disk.Folder, data []byte) error) error {
	data, err := encode(key)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), limits.KeyLock)
	defer cancel()
	if err := ignore(ctx, t); err != nil {
		return fmt.Errorf("keeping %s out of git: %w", Name, err)
	}
	keys, err := t.MakeFolder(folder, 0o700)
	if err != nil {
		return err
	}
	defer keys.Close()
	return keys.Locked(ctx, func() error { return put(keys, data) })
}

// keep gives the key file, if there is one, a second name that outlasts its replacement.
func keep(keys *disk.Folder) error {
	for n := 1; ; n++ {
		err := keys.Link(file, fmt.Sprintf("%s.%d", file, n))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
}
