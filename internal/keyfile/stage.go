package keyfile

import (
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/murmurations-ai/flyway-go/internal/disk"
)

// A change of key commits in the store, and not here. So the new key is first
// staged beside the old one, and promoted once it is ours. Whoever then finds the
// old key in place can finish that.

func stagedName(public ed25519.PublicKey) string {
	sum := sha256.Sum256(public)
	return fmt.Sprintf("next-%x.key", sum[:16])
}

// Stage durably keeps a key that may be about to become ours.
func Stage(dir string, key ed25519.PrivateKey) error {
	_, err := withRepo(dir, func(r repo) (ed25519.PrivateKey, error) {
		public, _ := key.Public().(ed25519.PublicKey)
		return nil, r.write(key, func(keys *disk.Folder, data []byte) error {
			return keys.Replace(stagedName(public), data, 0o600)
		})
	})
	return err
}

// Promote makes the staged key with this public half, if there is one, the key
// file, and keeps the old file as [Replace] does. It returns what [Load] then would.
func Promote(dir string, public ed25519.PublicKey) (ed25519.PrivateKey, error) {
	return withRepo(dir, func(r repo) (ed25519.PrivateKey, error) {
		name := stagedName(public)
		key, err := r.readStaged(name)
		if errors.Is(err, fs.ErrNotExist) {
			return r.load()
		} else if err != nil {
			return nil, err
		}
		return key, r.write(key, func(keys *disk.Folder, data []byte) error {
			// Another process may have promoted this key, and even a later one.
			if _, err := keys.Stat(name); errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			if there, _ := r.load(); !key.Equal(there) {
				if err := r.replaceKeepingOld(keys, data); err != nil {
					return err
				}
			}
			r.keepSpares(key)
			return Discard(dir, public)
		})
	})
}

// Peek returns what [Promote] would, and writes nothing.
func Peek(dir string, public ed25519.PublicKey) (ed25519.PrivateKey, error) {
	return withRepo(dir, func(r repo) (ed25519.PrivateKey, error) {
		key, err := r.readStaged(stagedName(public))
		if errors.Is(err, fs.ErrNotExist) {
			return r.load()
		} else if err != nil {
			return nil, err
		}
		return key, r.refuseTracked(r.path)
	})
}

// readStaged checks a staged key like any other, because a commit that plants an identity
// knows the name under which its key would be staged.
func (r repo) readStaged(name string) (ed25519.PrivateKey, error) {
	return r.readUnlessFromGit(r.beside(name), func() (ed25519.PrivateKey, error) {
		return readKey(r.Tree, folder+"/"+name)
	})
}

// Discard removes a staged key that can no longer become ours.
func Discard(dir string, public ed25519.PublicKey) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close() //nolint:errcheck // nothing was written
	if err := root.Remove(folder + "/" + stagedName(public)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
