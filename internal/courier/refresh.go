package courier

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/transport"
)

// Refresh asks a tracker what became of a signal, and stores what it learns. An ending
// or a notice whose offer is gone, as when its branch was deleted unread, is only
// [transport.Recorded] again, so that it is sent anew. Any other signal may have been turned down.
func (c *Courier) Refresh(ctx context.Context, s *inbox.Signal, via transport.Tracker) (transport.Receipt, error) {
	p, to, err := c.parcel(ctx, s)
	if err != nil {
		return transport.Receipt{}, err
	}
	last, err := c.read(ctx, receiptPath(s))
	if err != nil {
		return transport.Receipt{}, err
	}
	if receipt.Waits(last.Receipt) && receipt.Moved(last.Receipt, to.gitURL) {
		// The old address may be gone, and the next attempt looks at the new one.
		return receipt.At(last.Receipt, to.gitURL), nil
	}
	said, err := via.Track(ctx, p, last.Receipt)
	resendIfGone := last.State == transport.Offered && (isEnding(s) || isNotice(s))
	nothingNew := said.State == last.State && said.Ref == last.Ref
	if err != nil || nothingNew || said.State == transport.Recorded && !resendIfGone {
		return last.Receipt, err
	}
	if said.State == transport.Recorded {
		said.Detail = "it was offered, but the offer is gone"
	}
	r := c.stamp(transport.Receipt{
		State: said.State, Ref: said.Ref, Detail: said.Detail,
		Attempts: last.Attempts, GitURL: receipt.Address(to.gitURL),
	}, via)
	noting, cancel := detach(ctx)
	defer cancel()
	_, err = c.update(noting, last, func(last transport.Receipt) (transport.Receipt, bool) {
		return r, last.State != transport.Accepted
	})
	c.warn(ctx, last.name, err)
	return r, nil
}

// RefreshAll refreshes each signal that is not yet accepted, and whose route is
// a [transport.Tracker] among the routes. No host hears of a signal that was not meant for
// it. A peer that cannot be asked about does not hold up the others, and the
// error joins all such causes.
func (c *Courier) RefreshAll(ctx context.Context, routes Routes) error {
	var failures []error
	failed := map[did.DID]bool{}
	for d, err := range c.Deliveries(ctx, inbox.Filter{}) {
		if err != nil {
			return errors.Join(append(failures, err)...)
		}
		if d.Signal == nil || d.Receipt.State == transport.Accepted || failed[d.Signal.To()] {
			continue
		}
		via, err := c.tracker(ctx, d, routes)
		if via != nil {
			_, err = c.Refresh(ctx, d.Signal, via)
		}
		to := d.Signal.To()
		// Of the signals to a former peer, only the endings can be asked about.
		if err != nil && !errors.Is(err, peers.ErrUnrecognized) {
			failed[to] = true
			failures = append(failures, fmt.Errorf("asking about %s to %s: %w", d.Signal.ID(), to, err))
		}
	}
	return errors.Join(failures...)
}

// tracker returns whom to ask about a signal, or nil.
func (c *Courier) tracker(ctx context.Context, d transport.Delivery, routes Routes) (transport.Tracker, error) {
	name := d.Receipt.Transport
	if name == "" {
		marked, err := c.hasMark(ctx, layout.PullRequestMark(d.Signal.To(), d.Signal.ID()))
		if !marked {
			return nil, err
		}
		return routes.GitHub, nil
	}
	if _, _, onGitHub := d.Signal.To().GitHubRepo(); named(routes.GitHub, name) && !onGitHub {
		return nil, nil
	}
	for _, via := range []transport.Transport{routes.GitHub, routes.Git, routes.Default} {
		if tracker, ok := via.(transport.Tracker); ok && named(via, name) {
			return tracker, nil
		}
	}
	return nil, nil
}
