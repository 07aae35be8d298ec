package index

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// A table is keys and values in a store, which any number of processes change
// atomically. Its lines are spread over parts. One more record, the head, has each
// part's checksum and its recent changes. Saving goes in three steps:
//
//  1. Swap the head. That alone commits. For a part with many recent changes, the
//     head also gives the checksum that it will have with them folded in.
//  2. Rewrite those parts. Readers take either content, and get the same answers.
//  3. Swap the head again, without the folded changes.
//
// Whoever finds steps 2 and 3 undone does them first, and writes the same bytes.
// So neither a kill nor a race leaves a part that fails its checksum.
type table struct {
	home store.Store
	// head is as it was read or written, and nil if there is none.
	head  []byte
	parts [limits.IndexParts]part
	// revision names the rules that derived the table. It is the head's last line
	// before the checksum, and is empty in a head that older software saved.
	revision string
}

// A part is what the head says about one of the table's records.
type part struct {
	size   int // zero if the record is unused, whatever it holds
	sum    uint32
	next   string // the checksum after a fold that is under way, or ""
	recent lines
	// content is the record, once it has been read.
	content lines
}

const headTitle = "flyway index 1\n"

// errMismatch means damage, unless the head has changed since it was read.
var errMismatch = errors.New("the index does not match its checksums")

const revisionLabel = "revision "

func readHead(ctx context.Context, s store.Store) ([]byte, error) {
	data, err := s.Get(ctx, layout.IndexHead, limits.IndexRecord)
	if store.Unusable(err) {
		return nil, nil
	}
	return data, err
}

// moved reports whether another process has saved since the head was read.
func (t *table) moved(ctx context.Context) (bool, error) {
	head, err := readHead(ctx, t.home)
	return !bytes.Equal(head, t.head), err
}

func hex(n uint32) string { return strconv.FormatUint(uint64(n), 16) }

// headSize is a little more than the length of what encode returns.
func (t *table) headSize() int {
	size := len(headTitle)
	for i := range t.parts {
		size += 48 + len(t.parts[i].recent)
	}
	return size
}

// encode returns a title, a line and the recent changes for each part, the revision
// and a checksum.
func (t *table) encode() []byte {
	data := append(make([]byte, 0, t.headSize()), headTitle...)
	for _, p := range &t.parts {
		data = fmt.Appendf(data, "%x,%x,%x,%s\n", p.size, p.sum, len(p.recent), p.next)
		data = append(data, p.recent...)
	}
	data = append(data, revisionLabel+t.revision+"\n"...)
	return fmt.Appendf(data, "%08x\n", checksum(data))
}

// decode reads the head. If that is damaged the table stays empty, and so is rebuilt.
func (t *table) decode() {
	end := len(t.head) - len("00000000\n")
	if end < 0 || string(t.head[end:]) != fmt.Sprintf("%08x\n", checksum(t.head[:end])) {
		return
	}
	rest, ok := strings.CutPrefix(string(t.head[:end]), headTitle)
	var parts [limits.IndexParts]part
	for i := range parts {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		var numbers [3]uint64
		for j := range numbers {
			var field string
			var err error
			field, line, _ = strings.Cut(line, ",")
			numbers[j], err = strconv.ParseUint(field, 16, 32)
			ok = ok && err == nil
		}
		if !ok || numbers[2] > uint64(len(rest)) {
			return
		}
		parts[i] = part{size: int(numbers[0]), sum: uint32(numbers[1]), next: line, recent: lines(rest[:numbers[2]])}
		rest = rest[numbers[2]:]
	}
	t.parts = parts
	t.revision = strings.TrimSpace(strings.TrimPrefix(rest, revisionLabel))
}

// content returns a part's lines, without its recent changes.
func (t *table) content(ctx context.Context, i int) (lines, error) {
	p := &t.parts[i]
	if p.size == 0 || p.content != "" {
		return p.content, nil
	}
	data, err := t.home.Get(ctx, layout.IndexPart(i), limits.IndexRecord)
	if err != nil && !store.Unusable(err) {
		return "", err
	}
	if sum := checksum(data); err != nil || sum != p.sum && hex(sum) != p.next {
		return "", errMismatch
	}
	p.content = lines(data)
	return p.content, nil
}
