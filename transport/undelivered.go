package transport

import (
	"context"
	"iter"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// Undelivered yields, in no set order, the [Courier.Deliveries] that are only
// [Recorded] and not abandoned, and the outbox files that do not verify. It leaves
// out notices, which need no person: [Courier.Retry] never gives up on one.
func (c *Courier) Undelivered(ctx context.Context) iter.Seq2[Delivery, error] {
	return func(yield func(Delivery, error) bool) {
		for d, err := range c.undeliveredWithNotices(ctx) {
			if (err != nil || !isNotice(d.Signal)) && !yield(d, err) {
				return
			}
		}
	}
}

func isNotice(s *inbox.Signal) bool { return s != nil && s.Kind() == envelope.KindNotice }

func (c *Courier) undeliveredWithNotices(ctx context.Context) iter.Seq2[Delivery, error] {
	return func(yield func(Delivery, error) bool) {
		for r, err := range c.box.Undelivered(ctx) {
			d := Delivery{Path: r.Path, Signal: r.Signal, Refusal: r.Refusal}
			if err == nil && r.Signal != nil {
				// Another replica may have delivered it just now.
				if d.Receipt, err = c.Receipt(ctx, r.Signal); err == nil && (d.Receipt.State != Recorded || d.Receipt.Abandoned) {
					continue
				}
			}
			if !yield(d, err) || err != nil {
				return
			}
		}
	}
}
