package transport

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

const (
	receiptSchema = "flyway-receipt-v0"
	receiptHeader = "# flyway receipt: our own note of how far a signal got. Not signed; safe to delete.\n"
)

// encode writes the receipt as one line of JSON, which is also YAML. When two
// clones have written it, git's union merge keeps both lines whole.
func (r Receipt) encode() []byte {
	tree := jsonv.Texts("schema", receiptSchema, "transport", storable(r.Transport), "state", string(r.State)).
		With("delivered", r.Delivered).
		With("at", record.FormatTime(r.At)).
		WithText("ref", storable(r.Ref)).
		WithText("detail", storable(r.Detail))
	if r.Attempts > 0 {
		tree = tree.With("attempts", float64(r.Attempts))
	}
	if r.queued > 0 {
		tree = tree.With("queued", float64(r.queued))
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
	file := []byte(receiptHeader)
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

// decodeReceipt returns the receipt in a file that knows most. It takes a damaged
// file for none: the outbox holds the signal, and delivering it again does no harm.
func decodeReceipt(data []byte) Receipt {
	var found []Receipt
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
		return Receipt{State: Recorded, Detail: "its receipt is damaged"}
	}
	return slices.MaxFunc(found, func(a, b Receipt) int {
		return cmp.Or(cmp.Compare(a.State.progress(), b.State.progress()), a.At.Compare(b.At), cmp.Compare(a.Attempts, b.Attempts))
	})
}

// progress is equal for offered and declined, since either can follow the other.
func (s State) progress() int {
	switch s {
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

func receiptIn(document any) (Receipt, bool) {
	top := record.Read(document, nil)
	record.OneOf(top.Key("schema"), receiptSchema)
	tree := top.Object()
	count := func(key string, most float64) int64 {
		n, _ := top.Key(key).Value().(float64)
		return int64(min(max(n, 0), most))
	}
	r := Receipt{
		Transport: tree.Text("transport"), At: top.Key("at").Time(), Ref: tree.Text("ref"), Detail: tree.Text("detail"),
		Attempts: int(count("attempts", math.MaxInt32-1)), queued: count("queued", 1<<53),
		Permanent: top.Key("permanent").Value() == true, Abandoned: top.Key("abandoned").Value() == true,
	}
	r.RetryAt, _ = record.ParseTime(tree.Text("retryAt"))
	r = r.in(record.OneOf(top.Key("state"), Recorded, Offered, Accepted, Declined))
	return r, top.Err() == nil
}
