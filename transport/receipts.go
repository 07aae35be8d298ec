package transport

import (
	"context"
	"errors"
	"strings"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/store"
)

const (
	receiptSchema = "flyway-receipt-v0"
	receiptHeader = "# flyway receipt: our own note of how far a signal got. Not signed; safe to delete.\n"
)

func receiptPath(s *inbox.Signal) string {
	return "flyway/receipts/" + s.To().Path() + "/" + s.ID() + ".yaml"
}

func (r Receipt) in(state State) Receipt {
	r.State, r.Delivered = state, state == Offered || state == Accepted
	return r
}

func (r Receipt) encode() []byte {
	tree := jsonv.Texts("schema", receiptSchema, "transport", storable(r.Transport), "state", string(r.State)).
		With("delivered", r.Delivered).
		With("at", record.FormatTime(r.At)).
		WithText("ref", storable(r.Ref)).
		WithText("detail", storable(r.Detail))
	return append([]byte(receiptHeader), codec.YAML(tree)...)
}

// storable makes whatever a transport said fit for a record.
func storable(s string) string {
	return strings.ToValidUTF8(s[:min(len(s), limits.ReceiptText)], "\ufffd")
}

// decodeReceipt takes a damaged receipt for none: the outbox holds the signal,
// and delivering it again does no harm.
func decodeReceipt(data []byte) Receipt {
	document, _ := codec.ParseYAML(data, limits.Record)
	top := record.Read(document, nil)
	tree := top.Object()
	record.OneOf(top.Key("schema"), receiptSchema)
	r := Receipt{Transport: tree.Text("transport"), At: top.Key("at").Time(), Ref: tree.Text("ref"), Detail: tree.Text("detail")}.
		in(record.OneOf(top.Key("state"), Recorded, Offered, Accepted, Declined))
	if top.Err() != nil {
		return Receipt{State: Recorded, Detail: "its receipt is damaged"}
	}
	return r
}

// read also returns the record's bytes, which are nil if there is none.
func (c *Courier) read(ctx context.Context, s *inbox.Signal) (Receipt, []byte, error) {
	// The largest limit, because replacing a damaged receipt needs its bytes.
	data, err := c.store.Get(ctx, receiptPath(s), limits.Peers)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return Receipt{State: Recorded}, nil, nil
	case store.Unusable(err):
		return decodeReceipt(nil), nil, nil
	case err != nil:
		return Receipt{}, nil, err
	}
	return decodeReceipt(data), append([]byte{}, data...), nil
}

// note stores a receipt, unless the one on file knows more. Failing to store it
// loses nothing, so that is only logged.
func (c *Courier) note(ctx context.Context, s *inbox.Signal, r Receipt) {
	// What became of a cancelled delivery is still worth a note.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.ReceiptTimeout)
	defer cancel()
	err := store.ErrChanged
	for tries := 0; errors.Is(err, store.ErrChanged) && tries < limits.ReceiptTries; tries++ {
		var last Receipt
		var old []byte
		if last, old, err = c.read(ctx, s); err != nil {
			break
		}
		if last.State == Accepted || r.State == Recorded && last.State != Recorded {
			return
		}
		err = store.Replace(ctx, c.store, receiptPath(s), old, r.encode())
	}
	if err != nil {
		c.log.WarnContext(ctx, "could not store a receipt", "path", receiptPath(s), "error", err)
	}
}
