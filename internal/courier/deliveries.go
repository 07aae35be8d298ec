package courier

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/transport"
)

// This file lists the outbox, with the receipts.

// Deliveries yields the outbox in the order of its paths. A signal that its
// recipient has answered is accepted, whatever its receipt says.
func (c *Courier) Deliveries(ctx context.Context, f inbox.Filter) iter.Seq2[transport.Delivery, error] {
	return func(yield func(transport.Delivery, error) bool) {
		answered, urls := map[did.DID]map[string]bool{}, gitURLs{}
		for d, err := range ledger.Outbox(ctx, c.records, f) {
			if err == nil && d.Signal != nil {
				d.Receipt, err = c.progress(ctx, d.Signal, answered, urls)
			}
			if !yield(d, err) || err != nil {
				return
			}
		}
	}
}

// progress returns how far a signal has got. answered has what each peer has answered, and
// is filled in when a peer's inbox is first needed.
func (c *Courier) progress(
	ctx context.Context, s *inbox.Signal, answered map[did.DID]map[string]bool, urls gitURLs,
) (transport.Receipt, error) {
	r, err := c.Receipt(ctx, s)
	if err != nil || r.State == transport.Accepted {
		return r, err
	}
	if answered[s.To()] == nil {
		if answered[s.To()], err = ledger.AnsweredBy(ctx, c.records, s.To()); err != nil {
			return r, err
		}
	}
	if answered[s.To()][s.Path()] {
		r = receipt.InState(r, transport.Accepted)
		r.Detail = "the recipient has answered it"
	}
	return c.followMove(ctx, s, r, urls)
}

// Undelivered yields, in no set order, the deliveries that are only recorded and not
// abandoned, and the outbox files that do not verify. It leaves out notices, which need
// no person: [Courier.Retry] never gives up on one.
func (c *Courier) Undelivered(ctx context.Context) iter.Seq2[transport.Delivery, error] {
	return func(yield func(transport.Delivery, error) bool) {
		for d, err := range c.undeliveredWithNotices(ctx) {
			if (err != nil || !isNotice(d.Signal)) && !yield(d, err) {
				return
			}
		}
	}
}

func (c *Courier) undeliveredWithNotices(ctx context.Context) iter.Seq2[transport.Delivery, error] {
	return func(yield func(transport.Delivery, error) bool) {
		urls := gitURLs{}
		for d, err := range ledger.Undelivered(ctx, c.records) {
			if err == nil && d.Signal != nil {
				d.Receipt, err = c.Receipt(ctx, d.Signal)
				if err == nil {
					d.Receipt, err = c.followMove(ctx, d.Signal, d.Receipt, urls)
				}
				if err == nil && !receipt.Pending(d.Receipt) {
					continue // another replica has just delivered or abandoned it
				}
			}
			if !yield(d, err) || err != nil {
				return
			}
		}
	}
}

// oldestFirst collects deliveries in the order in which they were sent.
func oldestFirst(deliveries iter.Seq2[transport.Delivery, error]) ([]transport.Delivery, error) {
	var all []transport.Delivery
	for d, err := range deliveries {
		if err != nil {
			return nil, err
		}
		all = append(all, d)
	}
	slices.SortFunc(all, inOrderSent)
	return all, nil
}

func inOrderSent(a, b transport.Delivery) int {
	place := func(d transport.Delivery) int64 {
		if d.Signal == nil {
			return 0
		}
		return cmp.Or(d.Receipt.Queued, d.Signal.SentAt().UnixMicro())
	}
	return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(a.Path, b.Path))
}
