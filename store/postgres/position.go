package postgres

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A position says which transactions had ended at some moment. A single transaction id
// would not be enough, because transactions get their ids in one order and commit in
// another.
type position struct {
	store  string   // a hash that tells this store from others, and from its own copies
	micros int64    // the server's clock, or the latest write if that is later
	next   uint64   // no transaction from this one on had ended
	open   []uint64 // nor had these earlier ones, in order
}

func (p position) String() string {
	return fmt.Sprintf("%s.%d.%d:%s", p.store, p.micros, p.next, joinXIDs(p.open))
}

// parsePosition reads what String wrote.
func parsePosition(text string) (p position, ok bool) {
	p.store, text, _ = strings.Cut(text, ".")
	micros, snapshot, _ := strings.Cut(text, ".")
	var err error
	p.micros, err = strconv.ParseInt(micros, 10, 64)
	return p, err == nil && p.setSnapshot(snapshot)
}

// setSnapshot reads "next:open,open", which is how a pg_snapshot's text ends.
func (p *position) setSnapshot(text string) (ok bool) {
	next, open, ok := strings.Cut(text, ":")
	var err error
	if p.next, err = strconv.ParseUint(next, 10, 63); err != nil {
		return false
	}
	for field := range strings.FieldsFuncSeq(open, func(r rune) bool { return r == ',' }) {
		xid, err := strconv.ParseUint(field, 10, 63)
		if err != nil || xid >= p.next {
			return false
		}
		p.open = append(p.open, xid)
	}
	return ok && slices.IsSorted(p.open)
}

func joinXIDs(xids []uint64) string {
	fields := make([]string, len(xids))
	for i, xid := range xids {
		fields[i] = strconv.FormatUint(xid, 10)
	}
	return strings.Join(fields, ",")
}

// xidArray spells an array as text, which every driver can send.
func xidArray(xids []uint64) string { return "{" + joinXIDs(xids) + "}" }
