package transport

import (
	"context"
	"iter"
)

// Undelivered yields, in no set order, the [Courier.Deliveries] that are only
// [Recorded] and not abandoned, and the outbox files that do not verify.
func (c *Courier) Undelivered(ctx context.Context) iter.Seq2[Delivery, error] {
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
