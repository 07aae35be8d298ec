package courier

import (
	"context"
	"slices"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/transport"
)

// This file says in which order one peer's signals are tried again.

// A turn is one pass over what waits for one peer. Its methods put the outcome of each
// attempt in the queue that they are given.
type turn struct {
	courier *Courier
	routes  Routes
	tried   []transport.Delivery // without notices
	// offered is whether the peer has just taken a proposal or an answer, which an ending may end.
	offered bool
}

// retryPeer tries what is queued for one peer, unless another call is doing so.
func (c *Courier) retryPeer(
	ctx context.Context, queue []transport.Delivery, routes Routes,
) (tried, left []transport.Delivery) {
	var signals, notices []transport.Delivery
	for _, d := range queue {
		if isNotice(d.Signal) {
			notices = append(notices, d)
		} else {
			signals = append(signals, d)
		}
	}
	peer := queue[0].Signal.To()
	if !c.setRetrying(peer, true) {
		return nil, signals
	}
	defer c.setRetrying(peer, false)
	c.awaitRoutes(ctx, queue)
	t := &turn{courier: c, routes: routes}
	t.inOrder(ctx, signals)
	t.notices(ctx, notices)
	return t.tried, slices.DeleteFunc(signals, func(d transport.Delivery) bool { return !stillQueued(d) })
}

func stillQueued(d transport.Delivery) bool {
	return receipt.Pending(d.Receipt) && d.Receipt.Transport != transport.NoneName
}

func overAllowance(d transport.Delivery) bool { return d.Receipt.Cause == transport.CauseRateLimited }

// try makes an attempt if one is due, and reports whether it made one that failed.
func (t *turn) try(ctx context.Context, d *transport.Delivery) (failed bool) {
	// An inbox holds back an ending while it lacks what that ends. Once it has that, it must
	// not go on believing that our offer stands.
	early := t.offered && overAllowance(*d) && ledger.Gated(d.Signal).CarriesEnding()
	if ctx.Err() != nil || !early && !t.courier.due(d.Receipt) {
		return false
	}
	var attempted bool
	if *d, attempted = t.courier.retry(ctx, *d, t.routes, early); !attempted {
		return false
	}
	if kind := d.Signal.Kind(); d.Err == nil && (kind == envelope.KindProposal || kind == envelope.KindRespond) {
		t.offered = true
	}
	if !isNotice(d.Signal) {
		t.tried = append(t.tried, *d)
	} else if d.Err != nil {
		t.courier.log.DebugContext(ctx, "a notice is not delivered yet",
			"to", d.Signal.To(), "id", d.Signal.ID(), "error", d.Err)
	}
	return d.Err != nil
}

// inOrder tries signals, and stops at the first that has to wait.
func (t *turn) inOrder(ctx context.Context, queue []transport.Delivery) {
	for i := range queue {
		t.try(ctx, &queue[i])
		if d := queue[i]; stillQueued(d) && !needsPerson(d) {
			if overAllowance(d) {
				t.overtake(ctx, queue[i+1:])
			}
			return
		}
	}
}

// overtake tries the endings behind a signal that is over the peer's allowance, since an
// inbox takes those all the same. One that it holds back ended nothing, and stops no other.
func (t *turn) overtake(ctx context.Context, queue []transport.Delivery) {
	for i := range queue {
		d := &queue[i]
		if ledger.Gated(d.Signal).CarriesEnding() && t.try(ctx, d) && !overAllowance(*d) && !needsPerson(*d) {
			return
		}
	}
}

// notices tries those that are due. Their order does not matter, so one that fails for a
// reason of its own holds back no other while it waits. But while the peer itself is
// failing, they all wait with the first. Any failure ends this pass.
func (t *turn) notices(ctx context.Context, queue []transport.Delivery) {
	for i := range queue {
		failed := t.try(ctx, &queue[i])
		switch d := queue[i]; {
		case !stillQueued(d):
		case overAllowance(d):
			t.overtake(ctx, queue[i+1:])
			return
		case failed, concernsPeer(d.Receipt.Cause):
			return
		}
	}
}
