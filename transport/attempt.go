package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// Send delivers a signal that was just signed, by the rules of [Routes], and
// returns the receipt of this attempt. The error is nil exactly when the receipt
// says Delivered; otherwise it is an [*Error], and the signal stays in the outbox
// to be delivered again. Only an ending, such as an exit or a withdrawal, goes to
// a recipient that is not recognized.
func (c *Courier) Send(ctx context.Context, s *inbox.Signal, routes Routes) (Receipt, error) {
	return c.deliver(ctx, &attempt{signal: s, routes: routes, isNew: true})
}

// Resend is Send for a signal that was signed earlier. It does not wait for the
// signal's turn, and takes up one that was refused for good or abandoned.
func (c *Courier) Resend(ctx context.Context, s *inbox.Signal, routes Routes) (Receipt, error) {
	return c.deliver(ctx, &attempt{signal: s, routes: routes})
}

// Deliver is [Courier.Send] by the transport that pick returns.
//
// Deprecated: use [Courier.Send], with [Routes].Via.
func (c *Courier) Deliver(ctx context.Context, s *inbox.Signal, pick func(Parcel) Transport) (Receipt, error) {
	p, _, err := c.parcel(ctx, s)
	if err != nil {
		return Receipt{State: Recorded, Detail: err.Error()}, notAttempted(err)
	}
	return c.Resend(ctx, s, Routes{Via: pick(p)})
}

// An attempt is one try at delivering a signal. It has three steps:
//
//  1. prepare reads the signal back, and picks its transport.
//  2. The receipt is written: the route, the count, and a time before which other
//     replicas leave the signal alone. A crash leaves it to be retried from then.
//  3. finish runs the transport, and puts the outcome in the receipt.
type attempt struct {
	signal *inbox.Signal
	routes Routes
	isNew  bool

	parcel Parcel
	to     recipient
	via    Transport
	last   stored // the receipt as we last saw or wrote it
	begun  Receipt
}

// deliver makes an attempt that a caller asked for. A receipt that cannot be
// stored does not stop it: [Routes] says what a lost route may become.
func (c *Courier) deliver(ctx context.Context, a *attempt) (Receipt, error) {
	// A caller that gives up now has still said which way its signal goes.
	noting, cancel := detach(ctx)
	defer cancel()
	if err := c.prepare(noting, a); err != nil {
		return Receipt{State: Recorded, Detail: err.Error(), Attempts: a.last.Attempts}, err
	}
	c.markRoute(noting, a)
	var err error
	a.last, err = c.update(noting, a.last, func(last Receipt) (Receipt, bool) { return a.begun, last.State == Recorded })
	c.warn(ctx, a.last.name, err)
	if err != nil && !a.isNew {
		if err := c.confirm(ctx, a.signal); err != nil {
			return Receipt{State: Recorded, Detail: err.Error(), Attempts: a.last.Attempts}, err
		}
	}
	return c.finish(ctx, a)
}

// confirm makes sure that a signal which we have only read is durable, as a
// database's standby may still lack it. Writing its receipt shows that too.
func (c *Courier) confirm(ctx context.Context, s *inbox.Signal) error {
	err := c.store.Create(ctx, s.Path(), s.Envelope().OutboxFile())
	if _, inFolder := errors.AsType[*fs.PathError](err); err == nil || inFolder || errors.Is(err, store.ErrExists) {
		return nil
	}
	return &Error{Err: fmt.Errorf("confirming the outbox: %w", err)}
}

func (c *Courier) prepare(ctx context.Context, a *attempt) (err error) {
	if a.parcel, a.to, err = c.parcel(ctx, a.signal); err == nil {
		a.last, err = c.read(ctx, receiptPath(a.signal))
	}
	if err == nil {
		stored := a.last.route(a.parcel.From, a.parcel.ID)
		a.via, err = c.pickRoute(ctx, a.routes, routing{to: a.to, signal: a.signal, stored: stored, isNew: a.isNew})
	}
	if err != nil {
		return notAttempted(err)
	}
	a.begun = c.stamp(Receipt{State: Recorded, Detail: "a delivery is under way, or was cut short", Attempts: a.last.Attempts + 1, queued: a.last.queued}, a.via)
	a.begun.RetryAt = a.begun.At.Add(max(limits.AttemptLease, backoff(a.signal, a.begun.Attempts)))
	if folder := folderOf(a.via); folder != "" {
		a.begun.Ref = fileIn(folder, a.parcel)
	}
	if a.isNew && a.last.data == nil {
		a.begun.queued = c.nextInQueue(a.begun.At)
	}
	return nil
}

// notAttempted returns the error for a signal that no transport was given.
func notAttempted(err error) *Error {
	_, damaged := errors.AsType[*inbox.Refusal](err)
	return &Error{Err: err, Permanent: damaged || notRecognized(err) || errors.Is(err, ErrNoRoute) ||
		errors.Is(err, inbox.ErrNotAllowed) || errors.Is(err, inbox.ErrNotFound)}
}

// nextInQueue returns a later place each time, also while the clock stands still.
func (c *Courier) nextInQueue(now time.Time) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastQueued = max(c.lastQueued+1, now.UnixMicro())
	return c.lastQueued
}

func (c *Courier) finish(ctx context.Context, a *attempt) (Receipt, error) {
	said, err := a.via.Deliver(ctx, a.parcel)
	r := Receipt{State: said.State, Ref: said.Ref, Detail: said.Detail, Attempts: a.begun.Attempts, queued: a.begun.queued}
	switch {
	case err != nil:
		r.State, r.Detail = Recorded, err.Error()
	case r.State == Declined:
		err = &Error{Permanent: true, Err: fmt.Errorf("%w: %s", ErrDeclined, cmp.Or(r.Detail, r.Ref))}
	case r.State != Offered && r.State != Accepted:
		r.State, r.Detail = Recorded, cmp.Or(r.Detail, "the transport "+a.via.Name()+" did not report a delivery")
		err = errors.New(r.Detail)
	}
	r = c.stamp(r, a.via)
	noting, cancel := detach(ctx)
	defer cancel()
	if err != nil {
		failure := c.schedule(noting, a, r.At, err)
		err, r.Permanent, r.RetryAt = failure, failure.Permanent, failure.RetryAt
	}
	_, noteErr := c.update(noting, a.last, func(last Receipt) (Receipt, bool) {
		if r.State == Recorded {
			// A failure must not undo what another call has noted since we began.
			return r, last.State == Recorded && !last.Abandoned && last.Attempts <= r.Attempts
		}
		return r, last.State != Accepted
	})
	c.warn(ctx, a.last.name, noteErr)
	if r.Delivered {
		c.warn(ctx, layout.FolderNote(a.to.did), c.noteFolder(noting, a.to.did, a.via))
	}
	return r, err
}

func (c *Courier) stamp(r Receipt, via Transport) Receipt {
	r.Transport, r.At = via.Name(), c.now().UTC().Truncate(time.Millisecond)
	return r.in(r.State)
}
