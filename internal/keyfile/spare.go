package keyfile

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/disk"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// Git overwrites or removes a file that it ignores when a commit has that path. So each
// key that is used gets spares, with which nothing is ever signed.
//
// One is in the git directory, which no commit can touch. The other is in flyway/keys,
// for a folder that becomes a repository later. Its name comes from the private key, so
// no commit can guess it, and its own .gitignore outranks every rule above it.

const sparePrefix = ".spare-"

// A Spare is a copy of a key that was used in this clone.
type Spare struct {
	Key  ed25519.PrivateKey
	Path string

	private bool
	made    time.Time
}

// A spareFolder is one of the two places for spares.
type spareFolder struct {
	dir string
	// prefix starts the name of each spare. In the work tree a spare is a folder, so that it
	// can have its own .gitignore. In the git directory it is a file.
	prefix     string
	inWorkTree bool
}

// spareFolders returns where the spares go. A file that our user named gets one only if it is
// in the work tree, where a commit could destroy it.
func (p place) spareFolders() (all []spareFolder) {
	if p.named == "" {
		all = append(all, spareFolder{filepath.Dir(p.path), sparePrefix, true})
	}
	if len(p.trees) > 0 {
		// One repository may hold several murmurations.
		w := p.trees[0]
		all = append(all, spareFolder{w.gitDir, "flyway-spare-" + tag([]byte(w.nameOf(p.path))) + "-", false})
	}
	return all
}

// tag returns a name that depends on some bytes, and does not reveal them.
func tag(of []byte) string {
	sum := sha256.Sum256(append([]byte("flyway spare key\x00"), of...))
	return fmt.Sprintf("%x", sum[:16])
}

// file returns the path, within the folder, of the key file of the spare with this name.
func (s spareFolder) file(spare string) string {
	if s.inWorkTree {
		return spare + "/key"
	}
	return spare
}

// keepSpares makes the spares of a key that are missing. A failure is no reason not to use
// the key, since nothing can be written in a checkout that is read-only.
func (p place) keepSpares(key ed25519.PrivateKey) {
	for _, s := range p.spareFolders() {
		_ = s.put(key)
	}
}

// put writes the spare of a key, unless it is there.
func (s spareFolder) put(key ed25519.PrivateKey) error {
	data, err := encode(key)
	if err != nil {
		return err
	}
	t, err := disk.Open(s.dir)
	if err != nil {
		return err
	}
	defer t.Close() //nolint:errcheck // every write is synced by then
	name := s.file(s.prefix + tag(key.Seed()))
	there, err := t.Read(name, limits.KeyFile)
	if bytes.Equal(there, data) || errors.Is(err, fs.ErrPermission) {
		return err
	}
	f, err := t.MakeFolder(path.Dir(name), 0o700)
	if err != nil {
		return err
	}
	defer f.Close()
	ctx, cancel := context.WithTimeout(context.Background(), limits.KeyLock)
	defer cancel()
	return f.Locked(ctx, func() error {
		if s.inWorkTree {
			// This keeps the key file itself out of git if a commit drops the rules above flyway/keys.
			_ = f.Parent().Create(ignoreFile, []byte(ignoreAll), 0o644)
			if err := f.Replace(ignoreFile, []byte(ignoreAll), 0o644); err != nil {
				return err
			}
		}
		return f.Replace(path.Base(name), data, 0o600)
	})
}

// spares returns the spares that can be read, the latest first. A commit can bring
// files that look like spares. Those are tracked, or else are not private as ours are.
func (p place) spares() (all []Spare) {
	for _, s := range p.spareFolders() {
		if info, err := os.Lstat(s.dir); s.inWorkTree && (err != nil || !info.IsDir()) {
			continue
		}
		entries, _ := os.ReadDir(s.dir)
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), s.prefix) {
				continue
			}
			if spare, err := p.readSpare(s, s.file(entry.Name())); err == nil {
				all = append(all, spare)
			}
		}
	}
	if slices.ContainsFunc(all, func(s Spare) bool { return s.private }) {
		all = slices.DeleteFunc(all, func(s Spare) bool { return !s.private })
	}
	slices.SortStableFunc(all, func(a, b Spare) int { return b.made.Compare(a.made) })
	return all
}

func (p place) readSpare(s spareFolder, name string) (Spare, error) {
	full := filepath.Join(s.dir, name)
	if s.inWorkTree {
		if err := p.refuseTracked(full); err != nil {
			return Spare{}, err
		}
	}
	t, err := disk.Open(s.dir)
	if err != nil {
		return Spare{}, err
	}
	defer t.Close() //nolint:errcheck // only read
	key, err := readKey(t, name)
	if err != nil {
		return Spare{}, err
	}
	info, err := os.Lstat(full)
	if err != nil {
		return Spare{}, err
	}
	return Spare{key, full, private(info), info.ModTime()}, nil
}

// KeepSpares makes what spares it can of a key that was read from the key file of the
// repository at dir. named is the file that our user named in its place, or empty.
func KeepSpares(dir, named string, key ed25519.PrivateKey) {
	if p, err := locate(dir, named); err == nil {
		p.keepSpares(key)
	}
}

// Spares returns the spares that [KeepSpares] has made, the latest first.
func Spares(dir, named string) ([]Spare, error) {
	p, err := locate(dir, named)
	if err != nil {
		return nil, err
	}
	return p.spares(), nil
}

// Restorable reports whether git may be what took the key file away. If not, a person
// did, and may have meant to. It fails while git tracks the file.
func Restorable(dir string) (bool, error) {
	p, err := locate(dir, "")
	if err == nil {
		err = p.refuseTracked(p.path)
	}
	if err != nil {
		return false, err
	}
	committed, unknown := p.committed(filepath.Dir(p.path))
	return committed || unknown != nil, nil
}

// Restore makes a key the key file, and keeps the old file as [Replace] does.
func Restore(dir string, key ed25519.PrivateKey) error {
	_, err := withRepo(dir, func(r repo) (ed25519.PrivateKey, error) { return key, r.install(key) })
	return err
}
