package keyfile

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// ErrFromGit means that a key file is, or may be, one that a commit put in place.
var ErrFromGit = errors.New("flyway uses no key that comes from git")

// A place is where a murmuration's key file is, or should be, as git sees it.
type place struct {
	// path is absolute, with its symlinks resolved. Any in flyway/keys are left, since we
	// refuse to follow those.
	path string
	// named is what our user called the file. It is empty for the one in flyway/keys.
	named string
	// trees are the work trees in which a commit could reach the file.
	trees []workTree
}

// locate finds the key file of the repository at dir, or the one that our user named.
func locate(dir, named string) (place, error) {
	dir, err := resolve(dir)
	if err != nil {
		return place{}, err
	}
	p := place{path: filepath.Join(dir, Name), named: named}
	if named != "" {
		if p.path, err = resolve(named); err != nil {
			return place{}, err
		}
	}
	if p.trees, err = workTreesAround(p.path); err != nil {
		return place{}, fmt.Errorf("finding out whether git tracks the key: %w", err)
	}
	if named != "" {
		// A repository that is apart from ours, as for secrets, is our user's own affair.
		p.trees = slices.DeleteFunc(p.trees, func(w workTree) bool {
			return !within(dir, w.top) && !within(w.top, dir)
		})
	}
	return p, nil
}

// resolve makes a path absolute, and follows its symlinks as far as it exists.
func resolve(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); absent(err) && parent != path {
		resolved, err = resolve(parent)
		return filepath.Join(resolved, filepath.Base(path)), err
	}
	if err != nil || filepath.IsAbs(resolved) {
		return resolved, err
	}
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	return filepath.Join(here, resolved), err
}

// beside returns the path of another file in the key file's folder.
func (p place) beside(name string) string { return filepath.Join(filepath.Dir(p.path), name) }

// shown returns what messages call the key file, or another in flyway/keys.
func (p place) shown(path string) string {
	if p.named != "" {
		return p.named
	}
	return folder + "/" + filepath.Base(path)
}

// tracked reports whether git tracks a path in any of the work trees.
func (p place) tracked(path string) (bool, error) {
	for _, w := range p.trees {
		tracked, err := w.tracks(path)
		if err != nil {
			// The cause is not wrapped, so that a missing index is never taken for a missing key.
			return false, fmt.Errorf("cannot tell whether git tracks the key, since its index in %s cannot be read: "+
				"%s; mend that, or keep the key outside the work tree and name it with --key-file",
				w.gitDir, err.Error())
		}
		if tracked {
			return true, nil
		}
	}
	return false, nil
}

// refuseTracked fails if git tracks a key's file. Such a file is not written either,
// since the next commit would publish it.
func (p place) refuseTracked(path string) error {
	if tracked, err := p.tracked(path); !tracked {
		return err
	}
	remedy := "untrack it (git rm -r --cached " + folder + "), commit, " +
		"and if it was ever pushed, run: flyway key rotate --stolen."
	if p.named != "" {
		remedy = "move it out of the work tree, commit, and if it was ever pushed, replace it as a stolen key."
	}
	return fmt.Errorf("%w: git tracks %s, or a file in the place of its folder. "+
		"If you committed your own key, %s "+
		"Otherwise someone has planted it: revert their commit, and run: flyway mend",
		ErrFromGit, p.shown(path), remedy)
}

// refuseCheckedOut fails for a key that git seems to have written, though it does not
// track the file, as during a pull or after one that failed halfway. Such a key is new
// to this clone, others can read its file, and a commit has its path.
func (p place) refuseCheckedOut(path string, key ed25519.PrivateKey) error {
	info, err := os.Stat(path)
	if err != nil || private(info) || len(p.trees) == 0 {
		return nil //nolint:nilerr // a staged key may have been promoted since it was read
	}
	spares := p.spares()
	if len(spares) == 0 || !spares[0].private {
		return nil // no key was used here before, or files here have no modes to go by
	}
	if slices.ContainsFunc(spares, func(s Spare) bool { return s.Key.Equal(key) }) {
		return nil
	}
	if committed, _ := p.committed(path); !committed {
		return nil
	}
	return fmt.Errorf("%w: %s holds a key that is new here, and git seems to have written it. "+
		"If you put it there yourself, let only its owner read it (chmod 600). "+
		"Otherwise someone has planted it: undo their changes, and run: flyway mend",
		ErrFromGit, p.shown(path))
}

// committed reports whether a commit touches a path. An error means that git would not say.
func (p place) committed(path string) (_ bool, failed error) {
	for _, w := range p.trees {
		committed, err := w.committed(path)
		if committed {
			return true, nil
		}
		failed = errors.Join(failed, err)
	}
	return false, failed
}

// private reports whether only its owner may use a file. Git writes none that way,
// unless the umask says so. Where files have no modes, as on Windows, none is private.
func private(info fs.FileInfo) bool { return info.Mode().Perm()&0o077 == 0 }

// readUnlessFromGit reads the key at path with read, and refuses it if it may come from git.
func (p place) readUnlessFromGit(path string, read func() (ed25519.PrivateKey, error)) (ed25519.PrivateKey, error) {
	// The file is read first, so that a pull cannot slip in after the index was asked.
	key, err := read()
	if refusal := p.refuseTracked(path); refusal != nil {
		return nil, refusal
	}
	if err == nil {
		err = p.refuseCheckedOut(path, key)
	}
	if err != nil {
		return nil, err
	}
	return key, nil
}
