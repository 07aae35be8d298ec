package disk

import (
	"errors"
	"fmt"
	"io"
	"path"
)

// Read returns a regular file's bytes, which are never nil. A file of more than
// limit bytes is [ErrTooLarge], and is not read.
func (t *Tree) Read(name string, limit int) ([]byte, error) {
	f, err := t.Folder(path.Dir(name))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Read(path.Base(name), limit)
}

// Read is [Tree.Read] for a file in this folder.
func (f *Folder) Read(name string, limit int) ([]byte, error) {
	// Merely opening a device can have effects.
	if _, err := f.Stat(name); err != nil {
		return nil, err
	}
	return f.read(name, f.path(name), limit)
}

// read reads what was a regular file a moment ago. full is its name in the tree.
func (f *Folder) read(name, full string, limit int) ([]byte, error) {
	r, size, err := f.open(name, full)
	if err != nil {
		return nil, err
	}
	defer r.Close() //nolint:errcheck // only read
	if size > int64(limit) {
		return nil, fmt.Errorf("%s: %w (%d bytes, limit %d)", full, ErrTooLarge, size, limit)
	}
	data := make([]byte, size)
	err = f.tree.do("read", full, func() error {
		n, err := io.ReadFull(r, data)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			// Another program shortened it in place.
			data, err = data[:n], nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}
