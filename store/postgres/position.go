package postgres

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A position says which transactions' rows have been read. A single transaction id would not
// be enough, because transactions get their ids in one order and commit in another.
type position struct {
	// store is a hash that tells this store from others, and from its own dumps. cluster is one of
	// the server's identifier, which its standbys share. It is empty if the role may not read that.
	store, cluster string
	micros         int64  // the time of the latest write that has been read
	next           uint64 // no transaction from this one on has been read
	open           spans  // nor have these earlier ones, which may not have ended
}

// unread returns the transactions that may have rows which are yet to be read.
func (p position) unread() spans { return append(slices.Clip(p.open), span{p.next, noEnd}) }

func (p position) String() string {
	text := fmt.Appendf(nil, "%s.%s.%d.%d", p.store, p.cluster, p.micros, p.next)
	for _, s := range p.open {
		text = fmt.Appendf(text, ".%d-%d", s.from, s.before)
	}
	return string(text)
}

// parsePosition reads what String wrote.
func parsePosition(text string) (p position, ok bool) {
	fields := strings.Split(text, ".")
	if len(fields) < 4 {
		return p, false
	}
	numbers := numberReader{ok: true}
	p = position{store: fields[0], cluster: fields[1], micros: int64(numbers.read(fields[2]))}
	p.next = numbers.read(fields[3])
	var last uint64
	for _, field := range fields[4:] {
		from, before, _ := strings.Cut(field, "-")
		s := span{numbers.read(from), numbers.read(before)}
		if s.from < last || s.before <= s.from || s.before > p.next {
			return p, false
		}
		p.open, last = append(p.open, s), s.before
	}
	return p, numbers.ok
}

// A snapshot says which transactions had ended when a statement began.
type snapshot struct {
	next uint64 // none from this one on had
	open spans  // and these earlier ones may not have
}

// parseSnapshot reads the text of a pg_snapshot, "xmin:xmax:open,open".
//
// xmin is the oldest transaction that is open, or else xmax. A primary lists it and the others. A
// standby lists none, so there any id from xmin on may be open. The text itself tells the two
// apart, which pg_is_in_recovery would not if the standby is promoted during the statement.
func parseSnapshot(text string) (s snapshot, ok bool) {
	fields := strings.Split(text, ":")
	if len(fields) != 3 {
		return s, false
	}
	numbers := numberReader{ok: true}
	oldest := numbers.read(fields[0])
	s.next = numbers.read(fields[1])
	if fields[2] != "" {
		for field := range strings.SplitSeq(fields[2], ",") {
			xid := numbers.read(field)
			s.open = append(s.open, span{xid, xid + 1})
		}
	} else if oldest < s.next {
		s.open = spans{{oldest, s.next}}
	}
	return s, numbers.ok
}

// A numberReader remembers whether all that it was given were numbers.
type numberReader struct{ ok bool }

func (r *numberReader) read(text string) uint64 {
	n, err := strconv.ParseUint(text, 10, 63)
	r.ok = r.ok && err == nil
	return n
}
