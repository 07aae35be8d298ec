package keyfile

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // only for the length of git's hashes
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/disk"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// The index is read here, as gitformat-index(5) describes it, because git cannot be
// relied on to answer: a service often runs where git is not installed, or as a user
// whom git refuses for not owning the repository.

const indexFile = "index"

var errIndex = errors.New("it is damaged, or in a format that flyway does not know")

// An indexEntry is one path that git tracks.
type indexEntry struct {
	path string
	// submodule is whether the path is another repository, with an index of its own.
	submodule bool
}

// An index is one index file. If it is split, its entries come on top of those in a
// shared file, less the ones that are deleted.
type index struct {
	matches []int // the positions of the entries that were asked for
	shared  string
	deleted []byte // a bitmap of positions in the shared file
}

// indexHolds reports whether any entry of the index in a git directory matches.
func indexHolds(gitDir *disk.Tree, match func(indexEntry) bool) (bool, error) {
	own, err := readIndex(gitDir, indexFile, match)
	if err != nil || len(own.matches) > 0 || own.shared == "" {
		return len(own.matches) > 0, err
	}
	shared, err := readIndex(gitDir, own.shared, match)
	return slices.ContainsFunc(shared.matches, func(at int) bool { return !bitSet(own.deleted, at) }), err
}

func readIndex(gitDir *disk.Tree, name string, match func(indexEntry) bool) (index, error) {
	data, err := gitDir.Read(name, limits.GitIndex)
	if err != nil {
		return index{}, err
	}
	// The file does not say which hash the repository uses, but it parses with only one.
	for _, hashSize := range []int{sha1.Size, sha256.Size} {
		if parsed, ok := parseIndex(data, hashSize, match); ok {
			return parsed, nil
		}
	}
	return index{}, fmt.Errorf("%s: %w", name, errIndex)
}

func parseIndex(data []byte, hashSize int, match func(indexEntry) bool) (parsed index, ok bool) {
	c := &cursor{rest: data}
	signature := string(c.take(4))
	version := c.number(4)
	entries := c.number(4)
	if signature != "DIRC" || version < 2 || version > 4 {
		return index{}, false
	}
	var entry indexEntry
	for at := 0; uint64(at) < entries && !c.failed; at++ {
		entry = c.entry(version, hashSize, entry.path)
		if match(entry) {
			parsed.matches = append(parsed.matches, at)
		}
	}
	for len(c.rest) > hashSize && !c.failed {
		name := string(c.take(4))
		extension := &cursor{rest: c.take(c.number(4))}
		if name != "link" { // the extension that names the shared file of a split index
			continue
		}
		if hash := extension.take(uint64(hashSize)); len(bytes.Trim(hash, "\x00")) > 0 { //nolint:gosec // a constant
			parsed.shared = fmt.Sprintf("sharedindex.%x", hash)
			parsed.deleted = extension.rest
		}
	}
	return parsed, !c.failed && len(c.rest) == hashSize
}

// A cursor reads fields in turn. Past the end of its data it fails, and gives zeros.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) take(n uint64) (field []byte) {
	if n > uint64(len(c.rest)) {
		c.rest = nil
		c.failed = true
		return nil
	}
	field, c.rest = c.rest[:n], c.rest[n:]
	return field
}

// number reads a big-endian number of up to eight bytes.
func (c *cursor) number(size uint64) uint64 {
	var wide [8]byte
	copy(wide[8-size:], c.take(size))
	return binary.BigEndian.Uint64(wide[:])
}

// entry reads one entry of the index. previous is the path of the entry before it.
//
//nolint:gosec // every conversion is of a length
func (c *cursor) entry(version uint64, hashSize int, previous string) indexEntry {
	const (
		typeMask, typeSubmodule = 0o170000, 0o160000
		extendedFlags           = 0x4000
		lengthMask              = 0x0fff
	)
	start := len(c.rest)
	c.take(24) // two times, the device and the inode
	mode := c.number(4)
	c.take(12 + uint64(hashSize)) // the owner, the group, the size and the object
	flags := c.number(2)
	if flags&extendedFlags != 0 {
		c.take(2)
	}
	var path string
	if version == 4 {
		// A path starts as the one before it does, less so many bytes at its end.
		path = previous[:uint64(len(previous))-min(c.varint(), uint64(len(previous)))]
	}
	path += string(c.take(uint64(bytes.IndexByte(c.rest, 0))))
	c.take(1)
	if version < 4 {
		c.take(uint64(-(start - len(c.rest)) & 7)) // padding, to a multiple of eight bytes
	}
	if flags&lengthMask != uint64(min(len(path), lengthMask)) {
		c.failed = true
	}
	return indexEntry{path, mode&typeMask == typeSubmodule}
}

// varint reads git's offset encoding, which is not that of [binary.Uvarint].
func (c *cursor) varint() (n uint64) {
	for {
		b := c.number(1)
		n |= b & 0x7f
		if b&0x80 == 0 {
			return n
		}
		n = (n + 1) << 7
	}
}

// bitSet reads one bit of a bitmap in git's EWAH encoding. That is a series of
// markers, each for a run of words with all bits alike, followed by literal words.
func bitSet(bitmap []byte, at int) bool {
	c := &cursor{rest: bitmap}
	c.take(4) // the number of bits
	c = &cursor{rest: c.take(8 * c.number(4))}
	for word := uint64(at / 64); len(c.rest) > 0; { //nolint:gosec // a position
		marker := c.number(8)
		run := (marker >> 1) & 0xffffffff // how many words repeat the marker's lowest bit
		literals := marker >> 33
		switch {
		case word < run:
			return marker&1 == 1
		case word < run+literals:
			c.take(8 * (word - run))
			return c.number(8)>>(at%64)&1 == 1
		}
		c.take(8 * literals)
		word -= run + literals
	}
	return false
}
