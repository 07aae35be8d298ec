package transport

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// Refresh asks a tracker what became of a signal, and stores what it learns.
func (c *Courier) Refresh(ctx context.Context, s *inbox.Signal, via Tracker) (Receipt, error) {
	p, err := c.parcel(ctx, s)
	if err != nil {
		return Receipt{}, err
	}
	last, err := c.read(ctx, receiptPath(s))
	if err != nil {
		return Receipt{}, err
	}
	said, err := via.Track(ctx, p, last.Receipt)
	if err != nil || said.State == Recorded || said.State == last.State && said.Ref == last.Ref {
		return last.Receipt, err
	}
	r := c.stamp(Receipt{State: said.State, Ref: said.Ref, Detail: said.Detail, Attempts: last.Attempts}, via)
	noting, cancel := detach(ctx)
	defer cancel()
	_, err = c.update(noting, last, func(last Receipt) (Receipt, bool) { return r, last.State != Accepted })
	c.warn(ctx, last.name, err)
	return r, nil
}

// RefreshAll refreshes each signal that is not yet accepted, and whose route is
// a [Tracker] among the routes. No host hears of a signal that was not meant for
// it. A peer that cannot be asked about does not hold up the others, and the
// error joins all such causes.
func (c *Courier) RefreshAll(ctx context.Context, routes Routes) error {
	var failures []error
	failed := map[did.DID]bool{}
	for d, err := range c.Deliveries(ctx, inbox.Filter{}) {
		if err != nil {
			return errors.Join(append(failures, err)...)
		}
		if d.Signal == nil || d.Receipt.State == Accepted || failed[d.Signal.To()] {
			continue
		}
		via, err := c.tracker(ctx, d, routes)
		if via != nil {
			_, err = c.Refresh(ctx, d.Signal, via)
		}
		to := d.Signal.To()
		if failed[to] = err != nil; failed[to] && !errors.Is(err, peers.ErrUnrecognized) {
			failures = append(failures, fmt.Errorf("asking about %s to %s: %w", d.Signal.ID(), to, err))
		}
	}
	return errors.Join(failures...)
}

// tracker returns whom to ask about a signal, or nil.
func (c *Courier) tracker(ctx context.Context, d Delivery, routes Routes) (Tracker, error) {
	name := d.Receipt.Transport
	if name == "" {
		_, err := c.store.Get(ctx, layout.PullRequestMark(d.Signal.To(), d.Signal.ID()), limits.Record)
		if store.Unusable(err) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		return routes.GitHub, nil
	}
	if !routes.usable(Parcel{To: d.Signal.To()}, route{transport: name}) {
		return nil, nil
	}
	for _, via := range []Transport{routes.GitHub, routes.Git, routes.Default} {
		if tracker, ok := via.(Tracker); ok && named(via, name) {
			return tracker, nil
		}
	}
	return nil, nil
}

// markPullRequest lets RefreshAll find a pull request whose receipt is lost. The
// mark only allows asking: it is not a route.
func (c *Courier) markPullRequest(ctx context.Context, s *inbox.Signal) {
	if _, _, onGitHub := s.To().GitHubRepo(); !onGitHub {
		return
	}
	name := layout.PullRequestMark(s.To(), s.ID())
	err := c.store.Create(ctx, name, []byte("# flyway: GitHub may be asked about this signal. Not signed; safe to delete.\n"))
	if !errors.Is(err, store.ErrExists) {
		c.warn(ctx, name, err)
	}
}
