// Package consumer hands events to an application, and keeps its place among them.
//
// One record has a consumer's cursor and its lease, and changes only by compare-and-swap. So
// a replica that has lost the lease cannot move the cursor. A replica takes the lease only
// when there are events, and gives it up when it has caught up, so an idle one writes nothing.
package consumer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Config describes one consumer. The root's ConsumeOptions explain the choices.
type Config struct {
	Name        string
	Handle      func(context.Context, inbox.Event) error
	FromNow     bool
	MaxAttempts int
	Lease       time.Duration
	Log         *slog.Logger
}

func checkName(name string) error {
	if name == "" || len(name) > limits.ConsumerName {
		return fmt.Errorf("the consumer's name %.80q is not 1 to %d bytes long", name, limits.ConsumerName)
	}
	return nil
}

func (c Config) check() error {
	switch {
	case c.Handle == nil:
		return errors.New("the consumer has no handler")
	case c.MaxAttempts < 0:
		return fmt.Errorf("the consumer's MaxAttempts, %d, is negative", c.MaxAttempts)
	case c.Lease < limits.ConsumerShortestLease:
		return fmt.Errorf("the consumer's Lease, %v, is shorter than %v", c.Lease, limits.ConsumerShortestLease)
	}
	return checkName(c.Name)
}

// A replica is one call of [Run].
type replica struct {
	Config
	records *records.Records
	id      string
	poll    time.Duration
	// enrolled is set once the consumer is known to have a record.
	enrolled bool
	// caughtUp is set while no event is known to follow cursor, and nobody had the lease.
	caughtUp bool
	cursor   string
	other    watch
}

// Run consumes until ctx ends.
func Run(ctx context.Context, r *records.Records, config Config) error {
	if err := config.check(); err != nil {
		return err
	}
	c := &replica{Config: config, records: r, id: rand.Text(), poll: min(config.Lease/10, limits.ConsumerPoll)}
	for {
		if err := c.look(ctx); err != nil && ctx.Err() == nil {
			c.Log.ErrorContext(ctx, "could not consume events", "error", err)
		}
		if err := pause(ctx, c.poll); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// look handles the events that wait, unless another replica is doing so.
func (c *replica) look(ctx context.Context) error {
	if c.caughtUp {
		if news, err := c.newsAfter(ctx, c.cursor); err != nil || !news {
			return err
		}
		c.caughtUp = false
	}
	at, err := readPlace(ctx, c.records.Store(), c.Name)
	if errors.Is(err, store.ErrNotFound) {
		at, err = c.enroll(ctx)
	}
	c.enrolled = c.enrolled || err == nil
	switch {
	case errors.Is(err, store.ErrChanged):
		return nil // another replica has enrolled
	case err != nil:
		return err
	case at.Holder == "":
		if news, err := c.newsAfter(ctx, at.Cursor); err != nil || !news {
			c.caughtUp, c.cursor = err == nil, at.Cursor
			return err
		}
	case at.Holder != c.id:
		if !c.other.lapsed(at) {
			return nil
		}
		c.Log.WarnContext(ctx, "taking over from a replica that has gone silent")
	}
	held := &lease{store: c.records.Store(), consumer: c.Name, holder: c.id, term: c.Lease, at: at}
	return held.during(ctx, func(ctx context.Context) error { return c.catchUp(ctx, held, at.progress) })
}

// enroll stores a consumer's first cursor.
func (c *replica) enroll(ctx context.Context) (first place, err error) {
	if c.enrolled {
		first.Cursor = lostCursor // starting from now again would pass over events
	} else if c.FromNow {
		if first.Cursor, err = ledger.LastCursor(ctx, c.records); err != nil {
			return place{}, err
		}
	}
	return first.write(ctx, c.records.Store(), c.Name)
}

// newsAfter reports whether there is anything to tell the handler. A refused cursor is.
func (c *replica) newsAfter(ctx context.Context, cursor string) (bool, error) {
	for _, err := range ledger.Events(ctx, c.records, cursor) {
		if errors.Is(err, inbox.ErrCursor) {
			return true, nil
		}
		return err == nil, err
	}
	return false, nil
}

// catchUp handles events until there are no more, or one has to be tried again.
func (c *replica) catchUp(ctx context.Context, held *lease, from progress) error {
	failures := from.Failures
	for e, err := range ledger.Events(ctx, c.records, from.Cursor) {
		if errors.Is(err, inbox.ErrCursor) {
			c.Log.WarnContext(ctx, "starting over from the first event", "error", err)
			// Its cursor is the empty one, which is stored only once the handler has been told.
			e = inbox.Event{Type: inbox.EventStartOver, At: c.records.Now()}
		} else if err != nil {
			return err
		}
		if done, err := c.attempt(ctx, held, e, failures); err != nil || !done {
			return err
		}
		failures = 0
	}
	return nil
}

// attempt gives the handler an event on which it has failed so many times before, and
// reports whether the cursor has moved past it.
func (c *replica) attempt(ctx context.Context, held *lease, e inbox.Event, failures int) (done bool, _ error) {
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	if cause := c.Handle(ctx, e); cause != nil {
		if ctx.Err() != nil {
			return false, context.Cause(ctx) // the event is not at fault
		}
		failures++
		log := c.Log.With("type", e.Type, "id", e.ID, "peer", e.Peer, "attempts", failures, "error", cause)
		if c.MaxAttempts == 0 || failures < c.MaxAttempts {
			log.WarnContext(ctx, "could not handle an event")
			if err := held.update(ctx, func(p *place) { p.Failures = failures }); err != nil {
				return false, err
			}
			// The lease is kept meanwhile, so that more replicas do not mean more attempts.
			return false, pause(ctx, c.poll<<min(failures-1, limits.ConsumerDoublings))
		}
		if err := setAside(ctx, c.records.Store(), c.Name, e, cause); err != nil {
			return false, err
		}
		log.ErrorContext(ctx, "set an event aside")
	}
	return true, held.update(ctx, func(p *place) { p.progress = progress{Cursor: e.Cursor} })
}
