package transport

import (
	"context"
	"iter"

	"github.com/murmurations-ai/flyway-go/inbox"
)

// Undelivered yields, in no set order, the [Courier.Deliveries] that are only
// [Recorded] and not abandoned, and the outbox files that do not verify.
func (c *Courier) Undelivered(ctx context.Context) iter.Seq2[Delivery, error] {
	return func(yield func(Delivery, error) bool) {
		for d, err := range c.Deliveries(ctx, inbox.Filter{}) {
			if (err != nil || d.Signal == nil || d.Receipt.State == Recorded && !d.Receipt.Abandoned) && !yield(d, err) {
				return
			}
		}
	}
}
