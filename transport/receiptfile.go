package transport

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

const (
	receiptSchema = receipt.Schema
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

func decodeReceipt(data []byte) Receipt {
	n := receipt.Decode(data)
	return Receipt{
		Transport: n.Transport, At: n.At, Ref: n.Ref, Detail: n.Detail, Attempts: n.Attempts, queued: n.Queued,
		RetryAt: n.RetryAt, Permanent: n.Permanent, Abandoned: n.Abandoned,
	}.in(State(n.State))
}
