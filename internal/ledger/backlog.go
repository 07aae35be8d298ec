package ledger

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// Backlog is [Undelivered] for a caller that asks again and again, and has some deliveries
// in hand already, by path. It returns those of them that the index still has as undelivered.
// It reads the rest, with their stored receipts, which may say by now that they have left.
//
// On a store that has no index, the error is [errors.ErrUnsupported].
func Backlog(
	ctx context.Context, v records.View, inHand map[string]transport.Delivery,
) (kept, read []transport.Delivery, _ error) {
	var reader *index.Reader
	from, err := v.Select(ctx, func(tx *index.Tx) (records.Sources, error) {
		if err := updateSets(ctx, v.Records, tx); err != nil {
			return records.Sources{}, err
		}
		var unread []index.Record
		kept, reader = nil, new(tx.Reader())
		for _, ref := range tx.Marked(undeliveredSet, nil) {
			r := tx.Record(ref)
			if d, ok := inHand[r.Name]; ok {
				kept = append(kept, d)
			} else {
				unread = append(unread, r)
			}
		}
		slices.SortFunc(unread, func(a, b index.Record) int { return strings.Compare(a.Name, b.Name) })
		return records.SourcesOf(tx, unread), nil
	})
	if err != nil {
		return nil, nil, err
	}
	if reader == nil {
		return nil, nil, errors.ErrUnsupported
	}
	for j, err := range v.JudgeAll(ctx, layout.Outbox, from.Outbox) {
		if err != nil {
			return nil, nil, err
		}
		read = append(read, deliveryOf(j))
	}
	return kept, read, addReceipts(ctx, *reader, read)
}

// addReceipts gives each valid signal its stored receipt. The deliveries are sorted by path.
func addReceipts(ctx context.Context, reader index.Reader, deliveries []transport.Delivery) error {
	var names []string
	receipts := map[string]*transport.Receipt{}
	for i, d := range deliveries {
		if d.Signal != nil {
			name := layout.ReceiptOf(d.Path)
			names, receipts[name] = append(names, name), &deliveries[i].Receipt
		}
	}
	for rec, err := range reader.Read(ctx, layout.Receipts, names) {
		if err != nil {
			return err
		}
		r := transport.Receipt{State: transport.Recorded}
		if !errors.Is(rec.Err, store.ErrNotFound) {
			r = receipt.Decode(rec.Data)
		}
		*receipts[rec.Name] = r
	}
	return nil
}
