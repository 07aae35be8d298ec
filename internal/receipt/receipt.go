// Package receipt reads and writes the files that hold a [transport.Receipt], and says what
// one means for the delivery.
package receipt

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/transport"
)

const (
	schema = "flyway-receipt-v0"
	header = "# flyway receipt: our own note of how far a signal got. Not signed; safe to delete.\n"
)

// InState returns the receipt in another state. Only a recorded signal is retried, so
// any other state clears what concerns retries.
func InState(r transport.Receipt, state transport.State) transport.Receipt {
	r.State = state
	r.Delivered = state == transport.Offered || state == transport.Accepted
	if state != transport.Recorded {
		r.RetryAt, r.Cause, r.Code, r.Permanent, r.Abandoned = time.Time{}, "", "", false, false
	}
	return r
}

// Pending reports whether the signal has yet to leave, and nobody has given it up.
func Pending(r transport.Receipt) bool { return r.State == transport.Recorded && !r.Abandoned }

// Outcome says how a delivery ended, for its event: offered, accepted, declined, abandoned,
// or refused for good. It is empty if the delivery has not ended.
func Outcome(r transport.Receipt) string {
	switch {
	case r.State != transport.Recorded:
		return string(r.State)
	case r.Abandoned:
		return "abandoned"
	case r.Permanent && r.Transport != transport.NoneName:
		return "refused"
	default:
		return ""
	}
}

// Encode writes the receipt as one line of JSON, which is also YAML. When two
// clones have written it, git's union merge keeps both lines whole.
func Encode(r transport.Receipt) []byte {
	tree := jsonv.Texts("schema", schema, "transport", storable(r.Transport), "state", string(r.State)).
		With("delivered", r.Delivered).
		With("at", record.FormatTime(r.At)).
		WithText("ref", storable(r.Ref)).
		WithText("detail", storable(r.Detail)).
		WithText("cause", storable(string(r.Cause))).
		WithText("code", storable(string(r.Code))).
		WithText("gitUrl", storable(r.GitURL))
	if r.Attempts > 0 {
		tree = tree.With("attempts", float64(r.Attempts))
	}
	if r.Queued > 0 {
		tree = tree.With("queued", float64(r.Queued))
	}
	if !r.RetryAt.IsZero() {
		tree = tree.With("retryAt", record.FormatTime(r.RetryAt))
	}
	if r.Permanent {
		tree = tree.With("permanent", true)
	}
	if r.Abandoned {
		tree = tree.With("abandoned", true)
	}
	file := []byte(header)
	for _, c := range string(jsonv.Marshal(tree)) {
		// JSON allows some characters bare that YAML refuses, or reads as a line break.
		if c <= 0xFFFF && !unicode.IsPrint(c) {
			file = fmt.Appendf(file, `\u%04x`, c)
		} else {
			file = append(file, string(c)...)
		}
	}
	return append(file, '\n')
}

// storable makes whatever a transport said fit for a record.
func storable(s string) string {
	return strings.ToValidUTF8(s[:min(len(s), limits.ReceiptText)], "\ufffd")
}

// Decode reads a receipt's file. If git has merged several receipts into it, the one that got
// furthest counts. A damaged file is taken for none: the outbox holds the signal, and
// delivering it again does no harm.
func Decode(data []byte) transport.Receipt {
	var found []transport.Receipt
	add := func(document any, _ error) {
		if r, ok := receiptIn(document); ok {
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
		return transport.Receipt{State: transport.Recorded, Detail: "its receipt is damaged"}
	}
	return slices.MaxFunc(found, func(a, b transport.Receipt) int {
		return cmp.Or(cmp.Compare(progress(a), progress(b)), a.At.Compare(b.At), cmp.Compare(a.Attempts, b.Attempts))
	})
}

// progress ranks states. It is equal for offered and declined, since either can follow the other.
func progress(r transport.Receipt) int {
	switch r.State {
	case transport.Accepted:
		return 2
	case transport.Offered, transport.Declined:
		return 1
	default:
		return 0
	}
}

// unmerge takes apart the receipts that git's union merge may have put in one file. Ours are
// lines of JSON. The first release wrote a block of YAML with a line for each key; where two
// of those were merged, the first of each key is one receipt, and the last is the other.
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

func receiptIn(document any) (transport.Receipt, bool) {
	top := record.Read(document, nil)
	record.OneOf(top.Key("schema"), schema)
	tree := top.Object()
	count := func(key string, most float64) int64 {
		n, _ := top.Key(key).Value().(float64)
		return int64(min(max(n, 0), most))
	}
	r := transport.Receipt{
		Transport: tree.Text("transport"), At: top.Key("at").Time(),
		Ref: tree.Text("ref"), Detail: tree.Text("detail"),
		Cause: transport.Cause(tree.Text("cause")), Code: inbox.Code(tree.Text("code")), GitURL: tree.Text("gitUrl"),
		Attempts: int(count("attempts", math.MaxInt32-1)), Queued: count("queued", 1<<53),
		Permanent: top.Key("permanent").Value() == true, Abandoned: top.Key("abandoned").Value() == true,
	}
	r.RetryAt, _ = record.ParseTime(tree.Text("retryAt"))
	state := record.OneOf(top.Key("state"),
		transport.Recorded, transport.Offered, transport.Accepted, transport.Declined)
	return InState(r, state), top.Err() == nil
}
