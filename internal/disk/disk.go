// Package disk reads and writes files under one folder, following no symlink.
// What it writes appears whole and synced, or not at all.
//
// Names are slash-separated, clean and relative to the folder. Errors name
// files in the same way, so they reveal no local path.
package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// Errors that name a file's fault. A missing file is [fs.ErrNotExist].
var (
	ErrExists     = errors.New("record already exists")
	ErrTooLarge   = errors.New("too large")
	ErrNotRegular = errors.New("not a regular file")
)

// A Tree is an open folder with everything under it. It is safe for concurrent use.
type Tree struct {
	root *os.Root
	// Fault, which tests set, is called before each file operation. An error
	// from it takes that operation's place.
	Fault func(op, name string) error
	// Shared, if set, picks the new files and folders that must serve all who may
	// write to the folder that holds them, whichever user makes them.
	Shared func(name string) bool
}

// Open opens a folder that exists. The way to it may hold symlinks.
func Open(dir string) (*Tree, error) {
	// Opening a FIFO would block.
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", dir)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Tree{root: root}, nil
}

// Close releases the tree.
func (t *Tree) Close() error { return t.root.Close() }

// do runs one file operation, or the Fault in its place. Its error names the file as
// the tree does, and not by its local path.
func (t *Tree) do(op, name string, run func() error) error {
	var err error
	if t.Fault != nil {
		err = t.Fault(op, name)
	}
	if err == nil {
		err = run()
	}
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	} else if e, ok := errors.AsType[*os.LinkError](err); ok {
		err = e.Err
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

// A Folder is a handle on one folder of a tree, for one goroutine. Its methods
// take the names of its own entries.
type Folder struct {
	// Unsynced makes writes through this handle cheaper. They are still whole to
	// every reader, but a power cut may undo them or leave a file damaged.
	Unsynced bool
	// MayBeFAT lets writes through this handle do without hard links and synced folders,
	// where the file system lacks them. A kill may then leave a new file empty.
	MayBeFAT bool

	tree   *Tree
	parent *Folder
	name   string
	root   *os.Root
	file   *os.File // opened on first use
}

// Folder opens the folder dir, where "." is the top.
func (t *Tree) Folder(dir string) (*Folder, error) {
	return t.descend(dir, (*Folder).enter)
}

// MakeFolder is Folder, but makes what is missing: dir itself with mode perm,
// and its parents with 0755. They are durable once a write in dir is.
func (t *Tree) MakeFolder(dir string, perm fs.FileMode) (*Folder, error) {
	return t.descend(dir, func(f *Folder, part string) (*Folder, error) {
		sub, err := f.enter(part)
		if !errors.Is(err, fs.ErrNotExist) {
			return sub, err
		}
		mode := fs.FileMode(0o755)
		if f.path(part) == dir {
			mode = perm
		}
		err = f.do("mkdir", part, func() error { return f.createFolder(part, mode) })
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		made := err == nil
		sub, err = f.enter(part)
		if err == nil && made {
			f.shareFolder(part, sub)
		}
		return sub, err
	})
}

func (f *Folder) shares(name string) bool { return f.tree.Shared != nil && f.tree.Shared(f.path(name)) }

// shareFile applies [Tree.Shared] to the open file that is, or will be, called name.
func (f *Folder) shareFile(name string, made *os.File) {
	if !f.shares(name) {
		return
	}
	if holder, err := f.handle(); err == nil {
		share(made, holder)
	}
}

// shareFolder is shareFile for a folder that we have just made. It leaves alone one
// that is not empty, because someone may have moved another folder into its place, and
// that one is not ours to give away.
func (f *Folder) shareFolder(name string, sub *Folder) {
	if !f.shares(name) {
		return
	}
	made, err := sub.handle()
	if err != nil {
		return
	}
	if _, err := made.Readdirnames(1); errors.Is(err, io.EOF) {
		f.shareFile(name, made)
	}
}

// descend opens dir by calling step for each of its parts, from the top.
func (t *Tree) descend(dir string, step func(*Folder, string) (*Folder, error)) (*Folder, error) {
	f := &Folder{tree: t, name: ".", root: t.root}
	if dir == "." {
		return f, nil
	}
	for part := range strings.SplitSeq(dir, "/") {
		sub, err := step(f, part)
		if err != nil {
			f.Close()
			return nil, err
		}
		sub.parent = f
		f = sub
	}
	return f, nil
}

// enter opens a subfolder. os.Root follows a symlink that stays inside, so what
// was opened is compared with what was inspected.
func (f *Folder) enter(name string) (*Folder, error) {
	seen, err := f.lstat(name)
	if err != nil {
		return nil, err
	}
	if !seen.IsDir() {
		return nil, &kindError{f.path(name), seen.Mode()}
	}
	sub := &Folder{tree: f.tree, name: f.path(name)}
	err = f.do("open", name, func() (err error) {
		// With the dot, a FIFO that has taken the name fails and does not block.
		if sub.root, err = f.root.OpenRoot(name + "/."); err != nil {
			return err
		}
		opened, err := sub.root.Stat(".")
		if err == nil && !os.SameFile(seen, opened) {
			err = errors.New("folder was replaced while it was being opened")
		}
		if err != nil {
			sub.Close()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return sub, nil
}

// Name returns the folder's name in the tree.
func (f *Folder) Name() string { return f.name }

// Parent returns the folder above, which is closed with f, or nil at the top.
func (f *Folder) Parent() *Folder { return f.parent }

// Close releases the folder. No write depends on it, so it cannot fail.
func (f *Folder) Close() {
	for ; f != nil; f = f.parent {
		if f.file != nil {
			_ = f.file.Close()
		}
		if f.root != f.tree.root {
			_ = f.root.Close()
		}
	}
}

// handle returns the folder as an open file, which is closed with f.
func (f *Folder) handle() (*os.File, error) {
	if f.file != nil {
		return f.file, nil
	}
	err := f.do("open", ".", func() (err error) {
		f.file, err = f.root.Open(".")
		return err
	})
	return f.file, err
}

func (f *Folder) path(name string) string { return path.Join(f.name, name) }

func (f *Folder) do(op, name string, run func() error) error {
	return f.tree.do(op, f.path(name), run)
}

func (f *Folder) lstat(name string) (info fs.FileInfo, err error) {
	err = f.do("lstat", name, func() error {
		info, err = f.root.Lstat(name)
		return err
	})
	return info, err
}

// Stat describes a regular file. Anything else is [ErrNotRegular].
func (f *Folder) Stat(name string) (fs.FileInfo, error) {
	info, err := f.lstat(name)
	if err == nil && !info.Mode().IsRegular() {
		return nil, &kindError{f.path(name), info.Mode()}
	}
	return info, err
}

// A kindError is a part of a path that is the wrong kind of file.
type kindError struct {
	name string
	mode fs.FileMode
}

func (e *kindError) Is(target error) bool { return target == ErrNotRegular }

func (e *kindError) Error() string {
	kind := "a special file"
	switch {
	case e.mode.IsRegular():
		return e.name + " is a file, not a folder"
	case e.mode&fs.ModeSymlink != 0:
		kind = "a symlink"
	case e.mode.IsDir():
		kind = "a folder"
	}
	return fmt.Sprintf("%s is %s: %v", e.name, kind, ErrNotRegular)
}
