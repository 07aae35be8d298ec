package index

import (
	"crypto/sha256"
	"encoding/base64"
	"hash/crc32"
	"iter"
	"slices"
	"strings"
)

// lines is text in which each line is a key, a tab and a value, sorted by key. It
// is searched as it is stored, with no parsing. An empty value deletes its key.
type lines string

func keyOf(line string) string {
	key, _, _ := strings.Cut(line, "\t")
	return key
}

// seek returns the offset of the first line whose key is not before key.
func (l lines) seek(key string) int {
	low, high := 0, len(l)
	for low < high {
		start := strings.LastIndexByte(string(l[:(low+high)/2]), '\n') + 1
		if line, _, _ := strings.Cut(string(l[start:]), "\n"); keyOf(line) < key {
			low = min(start+len(line)+1, len(l))
		} else {
			high = start
		}
	}
	return low
}

// within returns the lines whose keys start with prefix. Keys are ASCII.
func (l lines) within(prefix string) lines {
	l = l[l.seek(prefix):]
	return l[:l.seek(prefix+"\xff")]
}

func (l lines) get(key string) (value string, found bool) {
	line, _, _ := strings.Cut(string(l[l.seek(key):]), "\n")
	first, value, _ := strings.Cut(line, "\t")
	return value, first == key
}

func (l lines) all() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for line := range strings.Lines(string(l)) {
			key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
			if !yield(key, value) {
				return
			}
		}
	}
}

// with returns l with newer lines in place of its own. Lines that delete are kept
// only if they have yet to be applied to something older.
func (l lines) with(newer lines, keepDeletes bool) lines {
	if newer == "" {
		return l
	}
	var merged strings.Builder
	merged.Grow(len(l) + len(newer))
	for line := range strings.Lines(string(newer)) {
		key := keyOf(line)
		at := l.seek(key)
		merged.WriteString(string(l[:at]))
		l = l[at:]
		if keyOf(string(l)) == key {
			_, rest, _ := strings.Cut(string(l), "\n")
			l = lines(rest)
		}
		if keepDeletes || len(line) > len(key)+len("\t\n") {
			merged.WriteString(line)
		}
	}
	merged.WriteString(string(l))
	return lines(merged.String())
}

// sorted puts lines in order. Of those with one key, the last counts.
func sorted(text []byte) lines {
	all := slices.Collect(strings.Lines(string(text)))
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b string) int { return strings.Compare(keyOf(a), keyOf(b)) })
	all = slices.CompactFunc(all, func(a, b string) bool { return keyOf(a) == keyOf(b) })
	return lines(strings.Join(all, ""))
}

func checksum(data []byte) uint32 { return crc32.ChecksumIEEE(data) }

// hash shortens any text to a number of letters that are safe in a line. With 16
// letters, nobody can search for a collision. 8 are enough where a collision only
// causes more reading, or where it could only be an accident.
func hash(text string, letters int) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:letters*3/4])
}
