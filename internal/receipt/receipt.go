// Package receipt reads our notes of how far a signal got. Package transport
// writes and explains them; the index reads them too.
package receipt

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// Schema names the format.
const Schema = "flyway-receipt-v0"

// The states.
const (
	Recorded = "recorded"
	Offered  = "offered"
	Accepted = "accepted"
	Declined = "declined"
)

// The ways in which a delivery ends while its signal is only recorded.
const (
	Refused   = "refused"
	Abandoned = "abandoned"
)

// NoTransport is the route of a signal that a person is to hand over.
const NoTransport = "none"

// A Note is a receipt as it is stored.
type Note struct {
	Transport, State, Ref, Detail string
	At, RetryAt                   time.Time
	Attempts                      int
	Queued                        int64
	Permanent, Abandoned          bool
}

// Outcome returns how the delivery ended, or "" if it has not.
func (n Note) Outcome() string {
	switch {
	case n.State != Recorded:
		return n.State
	case n.Abandoned:
		return Abandoned
	case n.Permanent && n.Transport != NoTransport:
		return Refused
	default:
		return ""
	}
}

// Decode returns the note in a file that knows most. It takes a damaged
// file for none: the outbox holds the signal, and delivering it again does no harm.
func Decode(data []byte) Note {
	var found []Note
	add := func(document any, _ error) {
		if r, ok := noteIn(document); ok {
			found = append(found, r)
		}
	}
	if len(data) <= limits.Record {
		lines, blocks := unmerge(string(data))
		for _, line := range lines {
			add(codec.ParseJSON([]byte(line), limits.Record))
		}
		for _, block := range blocks {
			add(codec.ParseYAML([]byte(block), limits.Record))
		}
	}
	if len(found) == 0 {
		add(codec.ParseYAML(data, limits.Record)) // as a formatter may have left it
	}
	if len(found) == 0 {
		return Note{State: Recorded, Detail: "its receipt is damaged"}
	}
	return slices.MaxFunc(found, func(a, b Note) int {
		return cmp.Or(cmp.Compare(a.progress(), b.progress()), a.At.Compare(b.At), cmp.Compare(a.Attempts, b.Attempts))
	})
}

// progress is equal for offered and declined, since either can follow the other.
func (n Note) progress() int {
	switch n.State {
	case Accepted:
		return 2
	case Offered, Declined:
		return 1
	default:
		return 0
	}
}

// unmerge takes apart what a union merge may have put together: our lines, and
// the first release's receipts, which have a line for each key. Where two of
// those were merged, the first of each key is one receipt and the last the other.
func unmerge(text string) (lines, blocks []string) {
	var entries [][]string
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		switch {
		case line[0] == '{':
			lines = append(lines, line)
		case unicode.IsSpace(rune(line[0])) && len(entries) > 0:
			entries[len(entries)-1] = append(entries[len(entries)-1], line)
		case unicode.IsLetter(rune(line[0])):
			entries = append(entries, []string{line})
		}
	}
	if len(entries) == 0 {
		return lines, nil
	}
	first, last := map[string]string{}, map[string]string{}
	for _, entry := range entries {
		key, _, _ := strings.Cut(entry[0], ":")
		last[key] = strings.TrimSuffix(strings.Join(entry, ""), "\n") + "\n"
		first[key] = cmp.Or(first[key], last[key])
	}
	join := func(byKey map[string]string) string { return strings.Join(slices.Sorted(maps.Values(byKey)), "") }
	return lines, slices.Compact([]string{join(first), join(last)})
}

func noteIn(document any) (Note, bool) {
	top := record.Read(document, nil)
	record.OneOf(top.Key("schema"), Schema)
	tree := top.Object()
	count := func(key string, most float64) int64 {
		n, _ := top.Key(key).Value().(float64)
		return int64(min(max(n, 0), most))
	}
	r := Note{
		Transport: tree.Text("transport"), At: top.Key("at").Time(), Ref: tree.Text("ref"), Detail: tree.Text("detail"),
		Attempts: int(count("attempts", math.MaxInt32-1)), Queued: count("queued", 1<<53),
		Permanent: top.Key("permanent").Value() == true, Abandoned: top.Key("abandoned").Value() == true,
	}
	r.RetryAt, _ = record.ParseTime(tree.Text("retryAt"))
	r.State = record.OneOf(top.Key("state"), Recorded, Offered, Accepted, Declined)
	return r, top.Err() == nil
}
