package courier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// Send delivers a signal that was just signed, by the rules of [Routes]. In the result, Err
// is nil exactly when the receipt says Delivered; otherwise it is a [*transport.Error], and
// the signal stays in the outbox to be delivered again. Only an ending, such as an exit or a
// withdrawal, goes to a recipient that is not recognized.
func (c *Courier) Send(ctx context.Context, s *inbox.Signal, routes Routes) transport.Delivery {
	return c.ask(ctx, &attempt{signal: s, routes: routes, isNew: true})
}

// Finish is Send for a signal that an earlier call may have delivered already, and then does nothing.
func (c *Courier) Finish(ctx context.Context, s *inbox.Signal, routes Routes) transport.Delivery {
	last, err := c.Receipt(ctx, s)
	if err != nil {
		return unattempted(transport.Delivery{Signal: s, Receipt: transport.Receipt{State: transport.Recorded}},
			notAttempted(err))
	}
	if last.Delivered {
		return transport.Delivery{Signal: s, Receipt: last}
	}
	return c.Send(ctx, s, routes)
}

// Resend is Send for a signal that was signed earlier. It does not wait for the
// signal's turn, and takes up one that was refused for good or abandoned.
func (c *Courier) Resend(ctx context.Context, s *inbox.Signal, routes Routes) transport.Delivery {
	return c.ask(ctx, &attempt{signal: s, routes: routes})
}

// ask makes an attempt that a caller asked for. It logs a failure that needs a person,
// since no retry will bring that up again.
func (c *Courier) ask(ctx context.Context, a *attempt) transport.Delivery {
	d := transport.Delivery{Signal: a.signal}
	d.Receipt, d.Err = c.deliver(ctx, a)
	if d.Signal != nil && needsPerson(d) && !errors.Is(d.Err, transport.ErrHandOver) {
		c.Log(ctx, d)
	}
	return d
}

// Log logs the outcome of an attempt.
func (c *Courier) Log(ctx context.Context, d transport.Delivery) {
	attrs := []any{"to", d.Signal.To(), "id", d.Signal.ID(), "attempts", d.Receipt.Attempts}
	if d.Err == nil {
		c.log.InfoContext(ctx, "delivered", attrs...)
		return
	}
	attrs = append(attrs, "permanent", needsPerson(d), "cause", string(d.Receipt.Cause))
	if d.Receipt.Code != "" {
		attrs = append(attrs, "code", string(d.Receipt.Code))
	}
	c.log.WarnContext(ctx, "not delivered", append(attrs, "error", d.Err)...)
}

// An attempt is one try at delivering a signal. It has three steps:
//
//  1. prepare reads the signal back, and picks its transport.
//  2. The receipt is written: the route, the count, and a time before which other
//     replicas leave the signal alone. A crash leaves it to be retried from then.
//  3. carry runs the transport, and puts the outcome in the receipt.
type attempt struct {
	signal *inbox.Signal
	routes Routes
	isNew  bool

	parcel transport.Parcel
	to     recipient
	via    transport.Transport
	last   stored // the receipt as we last saw or wrote it
	begun  transport.Receipt
}

// deliver makes an attempt whether or not one is due. A receipt that cannot be
// stored does not stop it: [Routes] says what a lost route may become.
func (c *Courier) deliver(ctx context.Context, a *attempt) (transport.Receipt, error) {
	// A caller that gives up now has still said which way its signal goes.
	noting, cancel := detach(ctx)
	defer cancel()
	if err := c.prepare(noting, a); err != nil {
		return a.notMade(err)
	}
	c.markRoute(noting, a)
	var err error
	a.last, err = c.update(noting, a.last, func(last transport.Receipt) (transport.Receipt, bool) {
		return a.begun, last.State == transport.Recorded
	})
	c.warn(ctx, a.last.name, err)
	if err != nil && !a.isNew {
		if err := c.confirm(ctx, a.signal); err != nil {
			return a.notMade(err)
		}
	}
	return c.carry(ctx, a)
}

// notMade returns the outcome of an attempt that never reached a transport.
func (a *attempt) notMade(err error) (transport.Receipt, error) {
	return transport.Receipt{
		State: transport.Recorded, Detail: err.Error(), Cause: causeOf(err), Attempts: a.last.Attempts,
	}, err
}

// confirm makes sure that a signal which we have only read is durable, since a database's
// standby may still lack it. A write that succeeds shows that, so this is needed only if
// the receipt could not be written.
func (c *Courier) confirm(ctx context.Context, s *inbox.Signal) error {
	err := c.store.Create(ctx, s.Path(), s.Envelope().OutboxFile())
	if _, inFolder := errors.AsType[*fs.PathError](err); err == nil || inFolder || errors.Is(err, store.ErrExists) {
		return nil
	}
	return &transport.Error{Cause: transport.CauseOther, Err: fmt.Errorf("confirming the outbox: %w", err)}
}

// prepare is step 1. It also makes the receipt that step 2 stores.
func (c *Courier) prepare(ctx context.Context, a *attempt) (err error) {
	a.parcel, a.to, err = c.parcel(ctx, a.signal)
	if err == nil {
		a.last, err = c.read(ctx, receiptPath(a.signal))
	}
	if err == nil {
		a.last.Receipt = receipt.At(a.last.Receipt, a.to.gitURL)
		q := routingOf(a.signal, a.to, a.last.Receipt)
		// Nobody chose a notice's route, so there is no choice that could have been lost.
		q.isNew = a.isNew || isNotice(a.signal)
		a.via, err = c.pickRoute(ctx, a.routes, q)
	}
	if err != nil {
		return notAttempted(err)
	}
	a.begun = c.stamp(transport.Receipt{
		State: transport.Recorded, Detail: "a delivery is under way, or was cut short",
		Attempts: a.last.Attempts + 1, Queued: a.last.Queued, GitURL: receipt.Address(a.to.gitURL),
	}, a.via)
	a.begun.RetryAt = a.begun.At.Add(max(limits.AttemptLease, backoff(a.signal, a.begun.Attempts)))
	if folder := folderOf(a.via); folder != "" {
		// As the transport will report it, so that routeIn can find the folder after a crash.
		a.begun.Ref = filepath.Join(folder, filepath.FromSlash(a.parcel.Path))
	}
	if a.isNew && a.last.data == nil {
		a.begun.Queued = c.nextInQueue(a.begun.At)
	}
	return nil
}

// nextInQueue returns a later place each time, also while the clock stands still.
func (c *Courier) nextInQueue(now time.Time) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastQueued = max(c.lastQueued+1, now.UnixMicro())
	return c.lastQueued
}

// carry is step 3.
func (c *Courier) carry(ctx context.Context, a *attempt) (transport.Receipt, error) {
	said, err := a.via.Deliver(ctx, a.parcel)
	r := transport.Receipt{
		State: said.State, Ref: said.Ref, Detail: said.Detail,
		Attempts: a.begun.Attempts, Queued: a.begun.Queued, GitURL: a.begun.GitURL,
	}
	switch {
	case err != nil:
		r.State, r.Detail = transport.Recorded, err.Error()
	case r.State == transport.Declined:
		err = &transport.Error{Cause: transport.CauseRefused, Permanent: true, Err: fmt.Errorf("%w: %s",
			transport.ErrDeclined, cmp.Or(r.Detail, r.Ref))}
	case r.State != transport.Offered && r.State != transport.Accepted:
		r.State = transport.Recorded
		r.Detail = cmp.Or(r.Detail, "the transport "+a.via.Name()+" did not report a delivery")
		err = errors.New(r.Detail)
	}
	r = c.stamp(r, a.via)
	noting, cancel := detach(ctx)
	defer cancel()
	if err != nil {
		failure := c.schedule(noting, a, r.At, err)
		r.Cause, r.Code, r.Permanent, r.RetryAt = failure.Cause, failure.Code, failure.Permanent, failure.RetryAt
		err = failure
	}
	_, noteErr := c.update(noting, a.last, func(last transport.Receipt) (transport.Receipt, bool) {
		if r.State == transport.Recorded {
			// A failure must not undo what another call has noted since we began.
			return r, receipt.Pending(last) && last.Attempts <= r.Attempts
		}
		return r, last.State != transport.Accepted
	})
	c.warn(ctx, a.last.name, noteErr)
	if r.Delivered {
		c.warn(ctx, layout.FolderNote(a.to.did), c.noteFolder(noting, a.to.did, a.via))
	}
	return r, err
}

// stamp sets a receipt's transport and time, and the fields that follow from its state.
func (c *Courier) stamp(r transport.Receipt, via transport.Transport) transport.Receipt {
	r.Transport, r.At = via.Name(), c.records.Now().UTC().Truncate(time.Millisecond)
	return receipt.InState(r, r.State)
}
