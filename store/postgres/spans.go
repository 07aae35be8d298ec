package postgres

import (
	"math"
	"strconv"
	"strings"
)

// A span is the transaction ids from one on, and before another.
type span struct{ from, before uint64 }

// noEnd is beyond every id.
const noEnd = math.MaxInt64

// spans are in order, and do not overlap.
type spans []span

// intersect returns the ids that are in both.
func (a spans) intersect(b spans) (both spans) {
	for len(a) > 0 && len(b) > 0 {
		if s := (span{max(a[0].from, b[0].from), min(a[0].before, b[0].before)}); s.from < s.before {
			both = append(both, s)
		}
		if a[0].before < b[0].before {
			a = a[1:]
		} else {
			b = b[1:]
		}
	}
	return both
}

// allBut returns every id except these, which are in order.
func allBut(xids []uint64) (rest spans) {
	var from uint64
	for _, xid := range xids {
		if from < xid {
			rest = append(rest, span{from, xid})
		}
		from = xid + 1
	}
	return append(rest, span{from, noEnd})
}

// arrays spells the spans' two ends as arrays in text, which every driver can send.
func (a spans) arrays() (from, before string) {
	var froms, befores []string
	for _, s := range a {
		froms = append(froms, strconv.FormatUint(s.from, 10))
		befores = append(befores, strconv.FormatUint(s.before, 10))
	}
	return "{" + strings.Join(froms, ",") + "}", "{" + strings.Join(befores, ",") + "}"
}
