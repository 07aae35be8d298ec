package courier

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
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// Retry makes one pass over what is undelivered. It returns the deliveries that
// it tried, and all that are left, tried or not, with their Err where it knows one.
//
// Each peer gets its signals in the order in which they were sent, and peers are
// served side by side. A signal that fails, is not yet due, or is being delivered
// by another replica holds back that peer's later ones, but see [turn.overtake].
// One that needs a person does not, and is not tried again. Signals to be handed
// over are left out.
//
// A peer's notices are tried after its other signals, and are in neither result.
func (c *Courier) Retry(ctx context.Context, routes Routes) (tried, left []transport.Delivery, err error) {
	all, err := c.waiting(ctx, routes)
	if err != nil {
		return nil, nil, err
	}
	byPeer := map[did.DID][]transport.Delivery{}
	for _, d := range all {
		switch {
		case d.Receipt.Transport == transport.NoneName, needsPerson(d) && isNotice(d.Signal):
		case d.Signal == nil, needsPerson(d):
			left = append(left, d)
		default:
			byPeer[d.Signal.To()] = append(byPeer[d.Signal.To()], d)
		}
	}
	// Peers that have failed least go first, so that dead ones fill no slot before them.
	queues := slices.SortedFunc(maps.Values(byPeer), func(a, b []transport.Delivery) int {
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
			tried = append(tried, queueTried...)
			left = append(left, queueLeft...)
		})
	}
	wg.Wait()
	slices.SortFunc(tried, inOrderSent)
	slices.SortFunc(left, inOrderSent)
	return tried, left, ctx.Err()
}

// setRetrying notes whether a call of Retry is busy with a peer. It returns false if that
// was so already, which tells a second call to leave the peer alone.
func (c *Courier) setRetrying(peer did.DID, busy bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := c.retrying[peer] != busy
	c.retrying[peer] = busy
	return changed
}

// awaitRoutes pauses if a signal is so new that its sender may be about to store
// its route, and to deliver it. It reports whether it paused.
func (c *Courier) awaitRoutes(ctx context.Context, queue []transport.Delivery) bool {
	tooNew := slices.ContainsFunc(queue, func(d transport.Delivery) bool {
		return d.Receipt.Transport == "" && c.records.Now().Sub(d.Signal.SentAt()) < limits.RouteGrace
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
// is the one that gets to replace it. With early, it does not wait for the receipt's time.
func (c *Courier) retry(
	ctx context.Context, d transport.Delivery, routes Routes, early bool,
) (_ transport.Delivery, attempted bool) {
	a := &attempt{signal: d.Signal, routes: routes}
	if err := c.prepare(ctx, a); err != nil {
		return unattempted(d, err), false
	}
	// An early attempt is made only if nobody has made one since the caller looked.
	due := c.due(a.last.Receipt) || early && a.last.Attempts == d.Receipt.Attempts
	d.Receipt = a.last.Receipt
	if r := d.Receipt; !receipt.Pending(r) || r.Permanent || r.Transport == transport.NoneName || !due {
		return d, false
	}
	var err error
	if a.last, err = c.replace(ctx, a.last, a.begun); err != nil {
		if !errors.Is(err, store.ErrChanged) {
			d = unattempted(d, &transport.Error{
				Cause: transport.CauseOther, Permanent: store.Unusable(err),
				Err: fmt.Errorf("storing its receipt: %w", err),
			})
		}
		return d, false
	}
	d.Receipt, d.Err = c.carry(ctx, a)
	return d, true
}

// due reports whether it is time to try again. A wait longer than any that we set must come
// from a wrong clock, and is ignored.
func (c *Courier) due(r transport.Receipt) bool {
	wait := r.RetryAt.Sub(c.records.Now())
	return wait <= 0 || wait > 2*limits.MaxRetryAfter
}

// schedule says whether and when to try again after a failed attempt.
func (c *Courier) schedule(ctx context.Context, a *attempt, now time.Time, err error) *transport.Error {
	failure := asDeliveryError(err)
	if failure.Code == inbox.ErrBadSignature && a.begun.Attempts < limits.NewKeyAttempts && c.keyHasChanged(ctx) {
		// That very refusal makes a recipient look for our new key.
		failure.Permanent = false
	}
	if failure.Cause == transport.CauseAbsent {
		// The recipient may be about to create its repository, or to push to it.
		failure.Permanent = false
	}
	if isNotice(a.signal) && !errors.Is(err, transport.ErrHandOver) && !errors.Is(err, transport.ErrDeclined) {
		// No person will resend it once the cause is mended.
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
	trust, err := c.records.Registry().Load(ctx)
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

// ResendAll resends, oldest first, what is undelivered to a peer, or to any if
// peer is zero, and yields each outcome. It also yields the files that do not
// verify. Without a Via it passes over signals that are to be handed over. A Via
// that is one peer's folder limits it to that peer.
func (c *Courier) ResendAll(ctx context.Context, peer did.DID, routes Routes) iter.Seq2[transport.Delivery, error] {
	return func(yield func(transport.Delivery, error) bool) {
		peer := cmp.Or(peer, transport.OwnerOf(ctx, routes.Via))
		all, err := oldestFirst(c.Undelivered(ctx))
		for _, d := range all {
			if err = ctx.Err(); err != nil {
				break
			}
			switch {
			case !strings.HasPrefix(d.Path, layout.Outbox.Folder(peer)+"/"):
				continue
			case d.Signal == nil:
			case !peer.IsZero() && d.Signal.To() != peer, routes.Via == nil && d.Receipt.Transport == transport.NoneName:
				continue
			default:
				resent := c.Resend(ctx, d.Signal, routes)
				d.Receipt, d.Err = resent.Receipt, resent.Err
			}
			if !yield(d, nil) {
				return
			}
		}
		if err != nil {
			yield(transport.Delivery{}, err)
		}
	}
}

// Abandon stops all retries of a signal of ours that is only [transport.Recorded], and
// takes it out of [Courier.Undelivered].
func (c *Courier) Abandon(ctx context.Context, s *inbox.Signal) (transport.Receipt, error) {
	if s == nil || !s.Ours() {
		return transport.Receipt{}, fmt.Errorf("%w: only a signal from our outbox can be abandoned",
			inbox.ErrNotAllowed)
	}
	last, err := c.read(ctx, receiptPath(s))
	if err == nil {
		last.Receipt, err = c.followMove(ctx, s, last.Receipt, gitURLs{})
	}
	if err == nil {
		last, err = c.update(ctx, last, func(r transport.Receipt) (transport.Receipt, bool) {
			wanted := receipt.Pending(r)
			r.Abandoned, r.RetryAt = true, time.Time{}
			r.At = c.records.Now().UTC().Truncate(time.Millisecond)
			return r, wanted
		})
	}
	if err == nil && last.State != transport.Recorded {
		err = fmt.Errorf("%w: %s is already %s, so there is no delivery to abandon",
			inbox.ErrNotAllowed, s.ID(), last.State)
	}
	return last.Receipt, err
}
