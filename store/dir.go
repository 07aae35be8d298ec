package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/disk"
	"github.com/murmurations-ai/flyway-go/internal/layout"
)

// Dir is a [Store] in a folder, usually a git repository, where each record is
// the file of that name. No part of a record's path may be a symlink: that is
// [ErrNotRegular]. The file system must have hard links, and outside Windows it
// must be able to flock a folder.
//
// Beside the records it adds .gitignore and .gitattributes files where there are
// none, so that git takes and merges the records, and leaves out what is derived.
type Dir struct {
	path string
	tree *disk.Tree
	git  map[string]gitFiles // by folder
	// gitFilesChecked is set once every folder in git has been given its files.
	gitFilesChecked atomic.Bool
}

// OpenDir opens the store in a folder that exists. It creates nothing.
func OpenDir(path string) (*Dir, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	tree, err := disk.Open(abs)
	if err != nil {
		return nil, err
	}
	tree.Shared = bookkeeping
	return &Dir{path: abs, tree: tree, git: gitFolders()}, nil
}

// bookkeeping reports whether a name is part of the index, the fence, the claims or the
// consumers' cursors. Every user of the folder must be able to replace those files,
// whichever user made them.
func bookkeeping(name string) bool {
	under := func(dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }
	return under(layout.Index) || under(layout.Claims) || under(layout.Consumers)
}

// Path returns the folder's absolute path.
func (d *Dir) Path() string { return d.path }

// Close releases the folder. Later calls fail.
func (d *Dir) Close() error { return d.tree.Close() }

// Get implements [Store].
func (d *Dir) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	if err := cmp.Or(ctx.Err(), CheckName(name)); err != nil {
		return nil, err
	}
	data, err := d.tree.Read(name, limit)
	return data, asNotFound(name, err)
}

// Create implements [Store].
func (d *Dir) Create(ctx context.Context, name string, data []byte) error {
	if err := cmp.Or(ctx.Err(), CheckName(name)); err != nil {
		return err
	}
	folder, err := d.tree.MakeFolder(path.Dir(name), 0o755)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := d.prepare(folder); err != nil {
		return err
	}
	return folder.Create(path.Base(name), data, 0o644)
}

// Swap implements [Store]. It excludes other calls of Swap in any process, but
// not editors or git.
func (d *Dir) Swap(ctx context.Context, name string, old, data []byte) error {
	if err := cmp.Or(ctx.Err(), CheckName(name)); err != nil {
		return err
	}
	folder, err := d.tree.Folder(path.Dir(name))
	if err != nil {
		return asNotFound(name, err)
	}
	defer folder.Close()
	return folder.Locked(ctx, func() error {
		current, err := folder.Read(path.Base(name), len(old))
		if errors.Is(err, ErrTooLarge) || err == nil && !bytes.Equal(current, old) {
			return fmt.Errorf("%s: %w", name, ErrChanged)
		} else if err != nil {
			return asNotFound(name, err)
		}
		if err := d.prepare(folder); err != nil {
			return err
		}
		return folder.Replace(path.Base(name), data, 0o644)
	})
}

// prepare readies a folder for a write. Writes to the index are not synced, because
// the index detects its own damage and can be rebuilt.
func (d *Dir) prepare(folder *disk.Folder) error {
	err := d.ensureGitFiles(folder)
	folder.Unsynced = strings.HasPrefix(folder.Name()+"/", layout.Index+"/")
	return err
}

// List implements [Store]. It passes over regular files whose own name starts
// with a dot. A symlink, a special file or an unreadable folder is a record
// with an Err, also when it is dir itself or on the way to it.
func (d *Dir) List(ctx context.Context, dir string, limit int) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		err := d.walk(ctx, dir, disk.Walk{Limit: limit}, func(f disk.File) bool {
			return yield(Record{Name: f.Name, Data: f.Data, Err: f.Err}, nil)
		})
		if err != nil {
			yield(Record{}, err)
		}
	}
}

// Version implements [Versioner], from the file's inode, size and times. It is
// empty for 40 ms after a change, or two seconds if those times are coarse.
func (d *Dir) Version(ctx context.Context, name string) (string, error) {
	if err := cmp.Or(ctx.Err(), CheckName(name)); err != nil {
		return "", err
	}
	now := time.Now()
	stamp, err := d.tree.Stamp(name)
	return stamp.Version(now), asNotFound(name, err)
}

// Catalog implements [Cataloger]. A symlink or a special file is an entry with only
// a name. A folder that cannot be listed ends the catalog with a [*ReadError].
func (d *Dir) Catalog(ctx context.Context, dir string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		now := time.Now()
		var unread error
		err := d.walk(ctx, dir, disk.Walk{Stamps: true}, func(f disk.File) bool {
			if f.Err != nil && !Unusable(f.Err) {
				unread = &ReadError{f.Name, f.Err}
				return false
			}
			return yield(Entry{Name: f.Name, Version: f.Stamp.Version(now), Written: f.Stamp.Modified}, nil)
		})
		if err = cmp.Or(err, unread); err != nil {
			yield(Entry{}, err)
		}
	}
}

// walk visits what is under dir, outside the keys, until visit returns false or
// ctx ends.
func (d *Dir) walk(ctx context.Context, dir string, w disk.Walk, visit func(disk.File) bool) error {
	if err := cmp.Or(ctx.Err(), CheckFolder(dir)); err != nil {
		return err
	}
	var cancelled error
	w.Skip = inKeys
	w.Visit = func(f disk.File) bool {
		cancelled = ctx.Err()
		return cancelled == nil && visit(f)
	}
	err := d.tree.Walk(dir, w)
	return cmp.Or(err, cancelled)
}

// asNotFound turns the file system's error for a missing file into [ErrNotFound].
func asNotFound(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", name, ErrNotFound)
	}
	return err
}
