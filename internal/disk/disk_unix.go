//go:build unix

package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	canSyncFolders = true
	syncFlags      = os.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY
)

// A descriptor is an open file without the system calls and the finalizer that
// an os.File adds.
type descriptor int

func (d descriptor) Close() error { return unix.Close(int(d)) }

func (d descriptor) Read(p []byte) (int, error) {
	n, err := uninterrupted(func() (int, error) { return unix.Read(int(d), p) })
	if err == nil && n == 0 {
		err = io.EOF
	}
	return max(n, 0), err
}

// uninterrupted repeats a system call for as long as a signal interrupts it.
func uninterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

func openAt(dir *os.File, name string, flags int) (int, error) {
	return uninterrupted(func() (int, error) {
		return unix.Openat(int(dir.Fd()), name, flags|unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0)
	})
}

func (f *Folder) createFile(name string, perm fs.FileMode) (*os.File, error) {
	return f.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
}

func (f *Folder) createFolder(name string, perm fs.FileMode) error { return f.root.Mkdir(name, perm) }

// open opens a regular file and gives its size. It neither follows nor waits
// for anything else that has taken the name.
func (f *Folder) open(name, full string) (descriptor, int64, error) {
	dir, err := f.handle()
	if err != nil {
		return 0, 0, err
	}
	var fd int
	var stat unix.Stat_t
	err = f.tree.do("open", full, func() (err error) {
		if fd, err = openAt(dir, name, unix.O_NONBLOCK|unix.O_NOCTTY); err != nil {
			return err
		}
		if _, err = uninterrupted(func() (int, error) { return 0, unix.Fstat(fd, &stat) }); err != nil {
			_ = unix.Close(fd)
		}
		return err
	})
	switch {
	case errors.Is(err, unix.ELOOP):
		return 0, 0, &kindError{full, fs.ModeSymlink}
	case err != nil:
		return 0, 0, err
	case stat.Mode&unix.S_IFMT != unix.S_IFREG:
		_ = unix.Close(fd)
		return 0, 0, &kindError{full, fs.ModeIrregular}
	}
	return descriptor(fd), stat.Size, nil
}

// stamp returns a regular file's stamp, with one system call. full is the file's name
// in the tree.
func (f *Folder) stamp(name, full string) (Stamp, error) {
	dir, err := f.handle()
	if err != nil {
		return Stamp{}, err
	}
	var stat unix.Stat_t
	err = f.tree.do("lstat", full, func() error {
		_, err := uninterrupted(func() (int, error) {
			return 0, unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW)
		})
		return err
	})
	if err != nil {
		return Stamp{}, err
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return Stamp{stat.Ino, stat.Size, time.Unix(stat.Mtim.Unix()), time.Unix(stat.Ctim.Unix())}, nil
	case unix.S_IFLNK:
		return Stamp{}, &kindError{full, fs.ModeSymlink}
	case unix.S_IFDIR:
		return Stamp{}, &kindError{full, fs.ModeDir}
	}
	return Stamp{}, &kindError{full, fs.ModeIrregular}
}

// Writable reports whether dir exists and this user may add files to it.
func (t *Tree) Writable(dir string) bool {
	return unix.Access(t.root.Name()+"/"+dir, unix.R_OK|unix.W_OK|unix.X_OK) == nil
}

// reopen gives a handle for listing dir. One from os.Root would stat every entry.
func reopen(dir *os.File, _ *os.Root) (*os.File, error) {
	fd, err := openAt(dir, ".", unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), dir.Name()), nil
}

// tryLock locks the folder itself, so there is no lock file. It returns no
// function if someone else holds the lock.
func tryLock(dir *os.File) (unlock func(), err error) {
	fd := int(dir.Fd())
	err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return func() { _ = unix.Flock(fd, unix.LOCK_UN) }, nil
}
