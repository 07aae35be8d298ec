package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// Retry makes one pass over what is undelivered. It returns the deliveries that
// it tried, and all that are left, tried or not, with their Err where it knows one.
//
// Each peer gets its signals in the order in which they were sent, and peers are
// served side by side. A signal that fails, is not yet due, or is being delivered
// by another replica holds back that peer's later ones. One that needs a person
// does not, and is not tried again. Signals to be handed over are left out.
func (c *Courier) Retry(ctx context.Context, routes Routes) (tried, left []Delivery, err error) {
	all, err := c.oldestFirst(ctx)
	if err != nil {
		return nil, nil, err
	}
	byPeer := map[did.DID][]Delivery{}
	for _, d := range all {
		switch {
		case d.Signal == nil, d.Receipt.Permanent && d.Receipt.Transport != NoneName:
			left = append(left, d)
		case d.Receipt.Transport != NoneName:
			byPeer[d.Signal.To()] = append(byPeer[d.Signal.To()], d)
		}
	}
	// Peers that have failed least go first, so that dead ones fill no slot before them.
	queues := slices.SortedFunc(maps.Values(byPeer), func(a, b []Delivery) int {
		return cmp.Compare(a[0].Receipt.Attempts, b[0].Receipt.Attempts)
	})
	var wg sync.WaitGroup
	var mu sync.Mutex
	slots := make(chan struct{}, limits.SyncPeers)
	for _, queue := range queues {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			queueTried, queueLeft := c.retryPeer(ctx, queue, routes)
			mu.Lock()
			defer mu.Unlock()
			tried, left = append(tried, queueTried...), append(left, queueLeft...)
		})
	}
	wg.Wait()
	slices.SortFunc(tried, inOrderSent)
	slices.SortFunc(left, inOrderSent)
	return tried, left, ctx.Err()
}

func (c *Courier) retryPeer(ctx context.Context, queue []Delivery, routes Routes) (tried, left []Delivery) {
	peer := queue[0].Signal.To()
	if !c.setRetrying(peer, true) {
		return nil, queue
	}
	defer c.setRetrying(peer, false)
	c.awaitRoutes(ctx, queue)
	for i, d := range queue {
		if ctx.Err() != nil || !c.due(d.Receipt) {
			return tried, append(left, queue[i:]...)
		}
		d, attempted := c.retry(ctx, d, routes)
		if attempted {
			tried = append(tried, d)
		}
		if d.Receipt.State != Recorded || d.Receipt.Abandoned || d.Receipt.Transport == NoneName {
			continue
		}
		left = append(left, d)
		if failure, ok := errors.AsType[*Error](d.Err); !d.Receipt.Permanent && (!ok || !failure.Permanent) {
			return tried, append(left, queue[i+1:]...)
		}
	}
	return tried, left
}

// setRetrying reports whether it changed anything.
func (c *Courier) setRetrying(peer did.DID, busy bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := c.retrying[peer] != busy
	c.retrying[peer] = busy
	return changed
}

// awaitRoutes pauses if a signal is so new that its sender may be about to store
// its route, and to deliver it. It reports whether it paused.
func (c *Courier) awaitRoutes(ctx context.Context, queue []Delivery) bool {
	tooNew := slices.ContainsFunc(queue, func(d Delivery) bool {
		return d.Receipt.Transport == "" && c.now().Sub(d.Signal.SentAt()) < limits.RouteGrace
	})
	if tooNew {
		select {
		case <-time.After(limits.RouteGrace):
		case <-ctx.Done():
		}
	}
	return tooNew
}

// retry makes an attempt if the receipt still says that one is due, and this call
// is the one that gets to replace it.
func (c *Courier) retry(ctx context.Context, d Delivery, routes Routes) (_ Delivery, attempted bool) {
	a := &attempt{signal: d.Signal, routes: routes}
	if d.Err = c.prepare(ctx, a); d.Err != nil {
		return d, false
	}
	d.Receipt = a.last.Receipt
	if r := d.Receipt; r.State != Recorded || r.Permanent || r.Abandoned || r.Transport == NoneName || !c.due(r) {
		return d, false
	}
	var err error
	if a.last, err = c.replace(ctx, a.last, a.begun); err != nil {
		if !errors.Is(err, store.ErrChanged) {
			d.Err = &Error{Permanent: store.Unusable(err), Err: fmt.Errorf("storing its receipt: %w", err)}
		}
		return d, false
	}
	d.Receipt, d.Err = c.finish(ctx, a)
	return d, true
}

// due does not believe a wait longer than any that we set, as from a wrong clock.
func (c *Courier) due(r Receipt) bool {
	wait := r.RetryAt.Sub(c.now())
	return wait <= 0 || wait > 2*limits.MaxRetryAfter
}

// schedule says whether and when to try again after a failed attempt.
func (c *Courier) schedule(ctx context.Context, a *attempt, now time.Time, err error) *Error {
	failure := typed(err)
	if failure.Code == inbox.ErrBadSignature && a.begun.Attempts < limits.NewKeyAttempts && c.keyHasChanged(ctx) {
		// That very refusal makes a recipient look for our new key.
		failure.Permanent = false
	}
	if failure.Permanent {
		failure.RetryAfter, failure.RetryAt = 0, time.Time{}
		return failure
	}
	asked := min(max(failure.RetryAfter, failure.RetryAt.Sub(now)), limits.MaxRetryAfter)
	failure.RetryAfter = max(asked, backoff(a.signal, a.begun.Attempts)).Truncate(time.Millisecond)
	failure.RetryAt = now.Add(failure.RetryAfter)
	return failure
}

func (c *Courier) keyHasChanged(ctx context.Context) bool {
	trust, err := c.registry.Load(ctx)
	if err != nil {
		return true // not knowing is no reason to give up
	}
	keys, err := trust.Keys(ctx, trust.Self().DID())
	return err != nil || len(keys) > 1
}

// backoff is nothing after one failure, and then doubles. Up to half is taken off,
// by a checksum of the signal's random id, so that senders do not return together.
func backoff(s *inbox.Signal, failures int) time.Duration {
	if failures < 2 {
		return 0
	}
	full := min(limits.FirstBackoff<<min(failures-2, 20), limits.MaxBackoff)
	jitter := crc32.ChecksumIEEE(fmt.Append(nil, s.ID(), failures)) % 1000
	return full - full/2000*time.Duration(jitter)
}

func (c *Courier) oldestFirst(ctx context.Context) ([]Delivery, error) {
	var all []Delivery
	for d, err := range c.Undelivered(ctx) {
		if err != nil {
			return nil, err
		}
		all = append(all, d)
	}
	slices.SortFunc(all, inOrderSent)
	return all, nil
}

func inOrderSent(a, b Delivery) int {
	place := func(d Delivery) int64 {
		if d.Signal == nil {
			return 0
		}
		return cmp.Or(d.Receipt.queued, d.Signal.SentAt().UnixMicro())
	}
	return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(a.Path, b.Path))
}

// ResendAll resends, oldest first, what is undelivered to a peer, or to any if
// peer is zero, and yields each outcome. It also yields the files that do not
// verify. Without a Via it passes over signals that are to be handed over. A Via
// that is one peer's folder limits it to that peer.
func (c *Courier) ResendAll(ctx context.Context, peer did.DID, routes Routes) iter.Seq2[Delivery, error] {
	return func(yield func(Delivery, error) bool) {
		peer := cmp.Or(peer, OwnerOf(ctx, routes.Via))
		all, err := c.oldestFirst(ctx)
		for _, d := range all {
			if err = ctx.Err(); err != nil {
				break
			}
			switch {
			case !strings.HasPrefix(d.Path, layout.Outbox.Folder(peer)+"/"):
				continue
			case d.Signal == nil:
			case !peer.IsZero() && d.Signal.To() != peer, routes.Via == nil && d.Receipt.Transport == NoneName:
				continue
			default:
				d.Receipt, d.Err = c.Resend(ctx, d.Signal, routes)
			}
			if !yield(d, nil) {
				return
			}
		}
		if err != nil {
			yield(Delivery{}, err)
		}
	}
}

// Abandon stops all retries of a signal of ours that is only [Recorded], and
// takes it out of [Courier.Undelivered].
func (c *Courier) Abandon(ctx context.Context, s *inbox.Signal) (Receipt, error) {
	if s == nil || !s.Ours() {
		return Receipt{}, fmt.Errorf("%w: only a signal from our outbox can be abandoned", inbox.ErrNotAllowed)
	}
	last, err := c.read(ctx, receiptPath(s))
	if err == nil {
		last, err = c.update(ctx, last, func(r Receipt) (Receipt, bool) {
			wanted := r.State == Recorded && !r.Abandoned
			r.Abandoned, r.At, r.RetryAt = true, c.now().UTC().Truncate(time.Millisecond), time.Time{}
			return r, wanted
		})
	}
	if err == nil && last.State != Recorded {
		err = fmt.Errorf("%w: %s is already %s, so there is no delivery to abandon", inbox.ErrNotAllowed, s.ID(), last.State)
	}
	return last.Receipt, err
}
