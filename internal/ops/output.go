package ops

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/murmurations-ai/flyway-go/proof"
)

// A FileKind is a kind of file that a command writes.
type FileKind struct {
	// Name has its article, as in "an export".
	Name string
	// Is reports whether a file is of this kind. It may be given only the start of a
	// large one. If it is nil, no file that has content is replaced.
	Is func(data []byte) bool
}

// IsStdout reports whether the name of an output stands for standard output.
func IsStdout(name string) bool {
	return slices.Contains([]string{"-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"}, name)
}

// WriteOutput writes a file that the user named, whole or not at all, and returns its absolute
// path. So that a mistyped name destroys nothing, it replaces only a file that is empty or of
// the same kind, and writes nothing among a murmuration's records. It follows a symlink.
// The caller deals with a name for which [IsStdout] holds.
func (w *Workspace) WriteOutput(name string, kind FileKind, data []byte) (path string, _ error) {
	path = w.Path(name)
	if err := w.writeOutput(path, kind, data); err != nil {
		return "", outsideError{fmt.Errorf("cannot write %s: %w", path, err)}
	}
	return path, nil
}

func (w *Workspace) writeOutput(path string, kind FileKind, data []byte) error {
	old, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return errors.Unwrap(err) // without the path, which the caller gives
	case old.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0:
		return writeStream(path, data)
	case !old.Mode().IsRegular():
		return errors.New("it is not a regular file; name one, or - for standard output")
	}
	target, err := followLinks(path)
	if err != nil {
		return err
	}
	if w.AmongRecords(path) || w.AmongRecords(target) {
		return errors.New("it is among a murmuration's keys and records; name another file")
	}
	if old != nil && old.Size() > 0 {
		// No kind needs more than an export does to be recognized.
		content, err := w.readUpTo(target, proof.MaxSize)
		if err != nil {
			return err
		}
		if kind.Is == nil || !kind.Is(content) {
			return fmt.Errorf("it exists and is not %s; name another file, or remove it first", kind.Name)
		}
	}
	return replaceFile(target, old, data)
}

// writeStream writes to a pipe or a device such as /dev/null, where there is nothing to replace.
func writeStream(path string, data []byte) error {
	// Without O_NONBLOCK, opening a pipe that nobody reads would wait for ever.
	f, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ENXIO) {
		return errors.New("it is not a regular file, and nothing reads from it")
	} else if err != nil {
		return errors.Unwrap(err)
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

// followLinks returns where a path leads, although there may be no file there yet.
func followLinks(path string) (string, error) {
	const mostLinks = 40 // as in Linux
	for range mostLinks {
		// A link's text is not cleaned, since ".." after a link does not undo that link.
		folder, name := filepath.Split(path)
		folder, err := filepath.EvalSymlinks(folder)
		if err != nil {
			return "", err
		}
		path = filepath.Join(folder, name)
		next, notLink := os.Readlink(path)
		if notLink != nil {
			return path, nil //nolint:nilerr // what is no link is the end of the way
		}
		if !filepath.IsAbs(next) {
			next = folder + string(filepath.Separator) + next
		}
		path = next
	}
	return "", errors.New("it leads through too many symlinks")
}

// AmongRecords reports whether an absolute path is in a folder that belongs to flyway,
// in our repository or in that of another murmuration.
func (w *Workspace) AmongRecords(path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		repositories := []string{w.Path("."), filepath.Dir(path)}
		if slices.ContainsFunc(repositories, func(top string) bool { return isRecordFolder(path, top) }) {
			return true
		}
	}
	return false
}

// isRecordFolder compares files and not their names, which may differ in case or by a symlink.
func isRecordFolder(path, top string) bool {
	folder, err := os.Stat(path)
	if err != nil {
		return false
	}
	if _, err := os.Stat(filepath.Join(top, "flyway", "entity-statement.json")); err != nil {
		return false
	}
	folders := []string{"flyway", ".well-known", ".flyway-index", ".flyway-consumers"}
	return slices.ContainsFunc(folders, func(name string) bool {
		ours, err := os.Stat(filepath.Join(top, name))
		return err == nil && os.SameFile(folder, ours)
	})
}

// replaceFile puts data at path in one step. old is what is there, or nil, and its mode is kept.
func replaceFile(path string, old fs.FileInfo, data []byte) error {
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm()
	}
	temporary := filepath.Join(filepath.Dir(path), ".flyway-"+rand.Text())
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return errors.Unwrap(err) // without the temporary name
	}
	defer func() { _ = os.Remove(temporary) }() // it is gone once renamed
	if old != nil {
		_ = f.Chmod(mode) // only undoes the umask, and some file systems have no modes
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}
