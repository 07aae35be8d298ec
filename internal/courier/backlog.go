package courier

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/transport"
)

// This file remembers what is undelivered from one call of Retry to the next, so that
// a signal which only waits is not read again. Nothing is sent on the word of this
// memory: each attempt reads its signal and receipt anew.

// A backlog is what was undelivered when it was last read.
type backlog struct {
	// turn is a lock, which a caller can stop waiting for. It guards deliveries.
	turn       chan struct{}
	deliveries []transport.Delivery // oldest first

	// The courier's lock guards these. told is whether anyone has called [Courier.Tell],
	// and news is what they have said since the last reading.
	told bool
	news index.News
}

// Tell says what has been written since it was last called. Whoever calls it must do so
// before each [Courier.Retry], which then reads only what has changed.
func (c *Courier) Tell(news index.News) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := &c.backlog
	b.told = true
	if b.news.All = b.news.All || news.All; b.news.All {
		b.news.Names = nil
	} else {
		b.news.Names = append(b.news.Names, news.Names...)
	}
}

func (c *Courier) takeNews() (news index.News) {
	c.mu.Lock()
	defer c.mu.Unlock()
	news, c.backlog.news = c.backlog.news, index.News{}
	news.All = news.All || !c.backlog.told
	return news
}

// waiting returns what is undelivered, notices included, oldest first. A signal for which
// no attempt can be made has its Err.
func (c *Courier) waiting(ctx context.Context, routes Routes) ([]transport.Delivery, error) {
	b := &c.backlog
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if news := c.takeNews(); news.Any() {
		all, err := c.readBacklog(ctx, routes, unchanged(b.deliveries, news))
		if err != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			b.news = index.News{All: true}
			return nil, err
		}
		b.deliveries = all
	}
	return slices.Clone(b.deliveries), nil
}

// unchanged returns, by path, the deliveries that some news has no bearing on.
func unchanged(deliveries []transport.Delivery, news index.News) map[string]transport.Delivery {
	if news.All {
		return nil
	}
	same := map[string]transport.Delivery{}
	for _, d := range deliveries {
		// Many kinds of record can make a file valid, or give a signal a route.
		if d.Signal != nil && (d.Err == nil || records.Untrusted(d.Err)) {
			same[d.Path] = d
		}
	}
	for _, name := range news.Names {
		if strings.HasPrefix(name, layout.Receipts+"/") {
			name = layout.SignalOf(name)
		}
		delete(same, name)
	}
	return same
}

// readBacklog is waiting for a caller that has some of the deliveries in hand.
func (c *Courier) readBacklog(
	ctx context.Context, routes Routes, inHand map[string]transport.Delivery,
) ([]transport.Delivery, error) {
	v, err := c.records.Current(ctx)
	if err != nil {
		return nil, err
	}
	all, read, err := ledger.Backlog(ctx, v, inHand)
	if errors.Is(err, errors.ErrUnsupported) {
		read, err = oldestFirst(c.undeliveredWithNotices(ctx))
	}
	if err != nil {
		return nil, err
	}
	urls, known := gitURLs{}, addresses{}
	for _, d := range read {
		if d.Signal != nil {
			if d.Receipt, err = c.followMove(ctx, d.Signal, d.Receipt, urls); err != nil {
				return nil, err
			}
			if !receipt.Pending(d.Receipt) {
				continue // another replica has just delivered or abandoned it
			}
			if d, err = c.withObstacle(ctx, d, routes, known); err != nil {
				return nil, err
			}
		}
		all = append(all, d)
	}
	slices.SortFunc(all, inOrderSent)
	return all, nil
}
