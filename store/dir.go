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

	"github.com/murmurations-ai/flyway-go/internal/disk"
)

// Dir is a [Store] in a folder, usually a git repository, where each record is
// the file of that name. No part of a record's path may be a symlink: that is
// [ErrNotRegular]. The file system must have hard links, and outside Windows it
// must be able to flock a folder.
type Dir struct {
	path string
	tree *disk.Tree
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
	return &Dir{path: abs, tree: tree}, nil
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
	return data, missing(name, err)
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
		return missing(name, err)
	}
	defer folder.Close()
	return folder.Locked(ctx, func() error {
		current, err := folder.Read(path.Base(name), len(old))
		if errors.Is(err, ErrTooLarge) || err == nil && !bytes.Equal(current, old) {
			return fmt.Errorf("%s: %w", name, ErrChanged)
		} else if err != nil {
			return missing(name, err)
		}
		return folder.Replace(path.Base(name), data, 0o644)
	})
}

// List implements [Store]. It passes over regular files whose own name starts
// with a dot. A symlink, a special file or an unreadable folder is a record
// with an Err, also when it is dir itself or on the way to it.
func (d *Dir) List(ctx context.Context, dir string, limit int) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if err := cmp.Or(ctx.Err(), CheckFolder(dir)); err != nil {
			yield(Record{}, err)
			return
		}
		visit := func(name string, data []byte, fault error) bool {
			if err := ctx.Err(); err != nil {
				yield(Record{}, err)
				return false
			}
			return yield(Record{Name: name, Data: data, Err: fault}, nil)
		}
		if err := d.tree.Walk(dir, disk.Walk{Limit: limit, Skip: inKeys, Visit: visit}); err != nil {
			yield(Record{}, err)
		}
	}
}

func missing(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", name, ErrNotFound)
	}
	return err
}
