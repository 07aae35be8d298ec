package disk

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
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

// A Stamp is what the file system notes about a regular file.
type Stamp struct {
	Inode    uint64
	Size     int64
	Modified time.Time
	// Changed is the time of any change. Unlike Modified, no program can set it.
	Changed time.Time
}

// Version returns text that differs once the file has changed. It is empty if the file
// changed so recently that another change could get the same timestamp. The caller
// must read the clock for now before it takes the stamp.
func (s Stamp) Version(now time.Time) string {
	tick := limits.FineTick
	if s.Changed.Nanosecond() == 0 {
		tick = limits.CoarseTick
	}
	if s.Changed.IsZero() || now.Sub(s.Changed) < tick {
		return ""
	}
	packed := binary.AppendUvarint(make([]byte, 0, 4*binary.MaxVarintLen64), s.Inode)
	packed = binary.AppendVarint(packed, s.Size)
	packed = binary.AppendVarint(packed, s.Changed.UnixNano())
	packed = binary.AppendVarint(packed, s.Changed.UnixNano()-s.Modified.UnixNano())
	return base64.RawURLEncoding.EncodeToString(packed)
}

// Stamp returns a regular file's stamp, without reading the file.
func (t *Tree) Stamp(name string) (Stamp, error) {
	f, err := t.Folder(path.Dir(name))
	if err != nil {
		return Stamp{}, err
	}
	defer f.Close()
	return f.stamp(path.Base(name), name)
}
