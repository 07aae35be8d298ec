package courier

import (
	"context"
	"errors"
	"iter"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/transport"
)

// This file finds the undelivered signals for which no attempt can be made: their recipient
// is not recognized, or they have no route.

// addresses has the recipients that one listing has looked up so far.
type addresses map[addressKey]address

// An addressKey tells endings apart, since they also go to a former peer.
type addressKey struct {
	peer   did.DID
	ending bool
}

type address struct {
	to  recipient
	err error
}

// WithObstacles is [Courier.Undelivered], but gives each such signal its Err and its cause.
func (c *Courier) WithObstacles(ctx context.Context, routes Routes) iter.Seq2[transport.Delivery, error] {
	return func(yield func(transport.Delivery, error) bool) {
		known := addresses{}
		for d, err := range c.Undelivered(ctx) {
			if err == nil && d.Signal != nil {
				d, err = c.withObstacle(ctx, d, routes, known)
			}
			if !yield(d, err) || err != nil {
				return
			}
		}
	}
}

// withObstacle does that for one signal. The error is a failure to read.
func (c *Courier) withObstacle(
	ctx context.Context, d transport.Delivery, routes Routes, known addresses,
) (transport.Delivery, error) {
	if d.Receipt.Transport == transport.NoneName {
		return d, nil
	}
	key := addressKey{d.Signal.To(), isEnding(d.Signal)}
	a, found := known[key]
	if !found {
		a.to, a.err = c.recipient(ctx, key.peer, key.ending)
		known[key] = a
	}
	err := a.err
	// Only an attempt shows whether a stored folder is still there. And a refusal for good says
	// more than that its route cannot be repeated.
	if q := routingOf(d.Signal, a.to, d.Receipt); err == nil && q.stored.folder == "" && !d.Receipt.Permanent {
		q.isNew = isNotice(d.Signal)
		_, err = c.pickRoute(ctx, routes, q)
	}
	if errors.Is(err, transport.ErrNoRoute) || records.Untrusted(err) {
		return unattempted(d, notAttempted(err)), nil
	}
	return d, err
}
