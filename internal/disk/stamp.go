package disk

import (
	"encoding/base64"
	"encoding/binary"
	"path"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A Stamp is what the file system notes about a regular file.
type Stamp struct {
	Inode    uint64
	Size     int64
	Modified time.Time
	// Changed is the time of any change. Unlike Modified, no program can set it.
	Changed time.Time
}

// Version returns text that differs once the file has changed. It is empty if a
// change after now could leave the stamp as it is. Read the clock for now before
// taking the stamp.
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
