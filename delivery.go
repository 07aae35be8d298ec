package flyway

import (
	"context"
	"fmt"
	"iter"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/courier"
	"github.com/murmurations-ai/flyway-go/transport"
)

// This file has the methods that follow up on what we have sent.

// Outbox yields the signals that we sent, each with how far it has got. Those
// in the state [transport.Recorded] are the ones to resend.
func (m *Murmuration) Outbox(ctx context.Context, f Filter) iter.Seq2[transport.Delivery, error] {
	return m.courier.Deliveries(ctx, f)
}

// Undelivered yields the signals that are only recorded, and not abandoned. That
// includes those that were only offered at a git URL which their recipient has left.
// Each receipt's Cause and Code say why. Those that have an Err, or whose receipt says
// Permanent, wait for a person: see [Advise].
func (m *Murmuration) Undelivered(ctx context.Context) iter.Seq2[transport.Delivery, error] {
	return m.courier.WithObstacles(ctx, m.routes(nil))
}

// Advise returns the agenda's item for a signal that has not arrived: why, and the command
// that mends that or tries again. The delivery's Signal must not be nil.
func Advise(d transport.Delivery) inbox.AgendaItem { return courier.Advise(d) }

// Resend delivers a signal from the outbox again, now, even if its retries had
// stopped. The recipient stores it only once. Without a Via it keeps to its
// stored route. As in any send, a failed delivery is in the result.
func (m *Murmuration) Resend(ctx context.Context, signal *Signal, opts *SendOptions) (*Sent, error) {
	if signal == nil || !signal.Ours() {
		return nil, fmt.Errorf("%w: only a signal from our outbox can be resent", inbox.ErrNotAllowed)
	}
	return sentOf(m.courier.Resend(ctx, signal, m.routes(opts))), nil
}

// ResendAll resends, oldest first, what is undelivered to a peer, or to any if
// peer is zero, and yields each outcome. Without a Via it passes over signals
// that are to be handed over. A Via that is one peer's folder limits it to that peer.
func (m *Murmuration) ResendAll(ctx context.Context, peer DID, opts *SendOptions) iter.Seq2[transport.Delivery, error] {
	return m.courier.ResendAll(ctx, peer, m.routes(opts))
}

// Abandon gives up delivering a signal. It stays signed and in the outbox, and
// only a [Murmuration.Resend] of that signal takes it up again.
func (m *Murmuration) Abandon(ctx context.Context, signal *Signal) (transport.Receipt, error) {
	return m.courier.Abandon(ctx, signal)
}

// Refresh asks GitHub and other git hosts what became of the signals that we
// offered there, and updates the receipts; it also finds a pull request on GitHub
// whose receipt was lost. A peer that cannot be asked about does not hold up the
// others, and the error joins all such causes.
func (m *Murmuration) Refresh(ctx context.Context) error {
	return m.courier.RefreshAll(ctx, m.routes(nil))
}
