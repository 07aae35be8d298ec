package keyring

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// A Digest is a SHA-256 sum.
type Digest [sha256.Size]byte

const digestLength = 43 // in base64url

var (
	base64url = base64.RawURLEncoding.Strict()
	errDigest = errors.New("a digest is 32 bytes in unpadded base64url")
)

// ParseDigest reads a digest as records spell it.
func ParseDigest(text string) (Digest, error) { return parseDigest([]byte(text)) }

func parseDigest(text []byte) (d Digest, err error) {
	if len(text) != digestLength {
		return d, errDigest
	}
	if n, err := base64url.Decode(d[:], text); err != nil || n != len(d) {
		return Digest{}, errDigest
	}
	return d, nil
}

// IsZero reports whether there is no digest.
func (d Digest) IsZero() bool { return d == Digest{} }

// String is empty for the zero digest.
func (d Digest) String() string {
	if d.IsZero() {
		return ""
	}
	return base64url.EncodeToString(d[:])
}

func compare(a, b Digest) int { return bytes.Compare(a[:], b[:]) }

// A List describes a sorted set of digests that is kept in files, its parts.
type List []Part

// A Part describes one file of a list.
type Part struct {
	// Digest is the SHA-256 of the part's digests, 32 bytes each, so that line ends
	// do not affect it.
	Digest Digest
	// First lets a lookup read one part only.
	First Digest
	Count int
}

// A Reader returns a part's digests, as [Part.Parse] does.
type Reader func(Part) ([]Digest, error)

// NewList sorts digests in place, and calls write with each file of their list.
func NewList(digests []Digest, write func(Part, []byte) error) (List, error) {
	slices.SortFunc(digests, compare)
	var list List
	for chunk := range slices.Chunk(slices.Compact(digests), limits.PartDigests) {
		part := describe(chunk)
		if err := write(part, PartFile(chunk)); err != nil {
			return nil, err
		}
		list = append(list, part)
	}
	return list, nil
}

// DescribeList is [NewList] for a list that is not to be written yet.
func DescribeList(digests []Digest) List {
	list, _ := NewList(digests, func(Part, []byte) error { return nil })
	return list
}

// describe returns the part that holds these digests, which are sorted and not empty.
func describe(digests []Digest) Part {
	hash := sha256.New()
	for i := range digests {
		hash.Write(digests[i][:])
	}
	return Part{Digest: Digest(hash.Sum(nil)), First: digests[0], Count: len(digests)}
}

// PartFile spells digests one to a line.
func PartFile(digests []Digest) []byte {
	data := make([]byte, 0, len(digests)*(digestLength+1))
	for i := range digests {
		data = append(base64url.AppendEncode(data, digests[i][:]), '\n')
	}
	return data
}

// Parse reads a part's file, and checks that it is the one described.
func (p Part) Parse(data []byte) ([]Digest, error) {
	digests := make([]Digest, 0, min(p.Count, len(data)/digestLength))
	line := 0
	for text := range bytes.Lines(bytes.TrimPrefix(data, []byte("\ufeff"))) {
		line++
		text = bytes.TrimSpace(text)
		if len(text) == 0 {
			continue
		}
		d, err := parseDigest(text)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		if len(digests) > 0 && compare(digests[len(digests)-1], d) >= 0 {
			return nil, fmt.Errorf("line %d is out of order", line)
		}
		digests = append(digests, d)
	}
	if len(digests) == 0 || describe(digests) != p {
		return nil, fmt.Errorf("its %d digests are not the %d that were signed", len(digests), p.Count)
	}
	return digests, nil
}

// Count returns how many digests the list holds.
func (l List) Count() (n int) {
	for _, part := range l {
		n += part.Count
	}
	return n
}

// Has reports whether the list holds a digest. It reads at most one part.
func (l List) Has(d Digest, read Reader) (bool, error) {
	i, found := slices.BinarySearchFunc(l, d, func(p Part, d Digest) int { return compare(p.First, d) })
	if !found {
		i--
	}
	if i < 0 {
		return false, nil
	}
	digests, err := read(l[i])
	_, found = slices.BinarySearchFunc(digests, d, compare)
	return found, err
}

// Tree returns the list as a record holds it.
func (l List) Tree() []any {
	return jsonv.List(l, func(p Part) any {
		return jsonv.Texts("digest", p.Digest.String(), "first", p.First.String()).With("count", float64(p.Count))
	})
}

// ReadList reads what [List.Tree] wrote. An absent field is an empty list.
func ReadList(f *record.Field) List {
	if !f.Present() {
		return nil
	}
	var list List
	for i, item := range f.Items() {
		part := Part{
			Digest: record.Parsed(item.Key("digest"), ParseDigest),
			First:  record.Parsed(item.Key("first"), ParseDigest),
			Count:  readNumber(item.Key("count"), 1, limits.PartDigests),
		}
		if i > 0 && compare(list[i-1].First, part.First) >= 0 {
			item.Fail("is out of order")
		}
		// Each part costs a reader a request and a file.
		if i > 0 && list[i-1].Count < limits.PartDigests {
			item.Fail("follows a part that is not full")
		}
		list = append(list, part)
	}
	return list
}

// readNumber requires a whole number in a range.
func readNumber(f *record.Field, least, most int) int {
	n, _ := f.Value().(float64)
	switch {
	case n >= float64(least) && n <= float64(most) && n == float64(int(n)):
		return int(n)
	case least == most:
		f.Want(fmt.Sprint(least))
	default:
		f.Want(fmt.Sprintf("a whole number from %d to %d", least, most))
	}
	return 0
}
