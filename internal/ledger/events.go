package ledger

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/records"
)

// Events yields what has happened after a cursor, or from the start if that is empty, and
// ends when it has caught up.
func Events(ctx context.Context, r *records.Records, after string) iter.Seq2[inbox.Event, error] {
	return func(yield func(inbox.Event, error) bool) {
		for cursor, first := after, true; ; first = false {
			page, err := eventPage(ctx, r, cursor, first)
			if err != nil {
				yield(inbox.Event{}, err)
				return
			}
			for _, stored := range page {
				e, err := describeEvent(ctx, r, stored)
				if !yield(e, err) || err != nil {
					return
				}
				cursor = stored.Cursor
			}
			if len(page) < limits.EventPage {
				return
			}
		}
	}
}

// LastCursor returns the cursor that is behind all that has happened so far.
func LastCursor(ctx context.Context, r *records.Records) (cursor string, err error) {
	err = r.Index().Use(ctx, true, func(tx *index.Tx) error {
		err := updateSets(ctx, r, tx)
		cursor = tx.LastCursor()
		return err
	})
	return cursor, err
}

// WithSignal gives an event its signal, if it has one that passes the gate now.
func WithSignal(ctx context.Context, r *records.Records, e inbox.Event) (inbox.Event, error) {
	return describeEvent(ctx, r, index.Event{
		Cursor: e.Cursor, Type: string(e.Type), ID: e.ID, Peer: e.Peer.String(), State: e.State, At: e.At,
	})
}

// eventPage reads some of the journal. If update is set, it first adds what is new.
func eventPage(ctx context.Context, r *records.Records, after string, update bool) (page []index.Event, err error) {
	// A bad cursor is not returned from the transaction, so that the update is still saved.
	var badCursor error
	err = r.Index().Use(ctx, true, func(tx *index.Tx) error {
		if update {
			if err := updateSets(ctx, r, tx); err != nil {
				return err
			}
		}
		page, badCursor = tx.Events(after)
		return nil
	})
	return page, cmp.Or(err, badCursor)
}

func describeEvent(ctx context.Context, r *records.Records, stored index.Event) (_ inbox.Event, err error) {
	e := inbox.Event{
		Cursor: stored.Cursor, Type: inbox.EventType(stored.Type), ID: stored.ID, At: stored.At, State: stored.State,
	}
	e.Peer, _ = did.Parse(stored.Peer)
	switch e.Type {
	case inbox.EventReceived:
		e.Signal, err = loadNow(ctx, r, layout.Inbox, e.Peer, e.ID)
	case inbox.EventSent, inbox.EventDelivery:
		e.Signal, err = loadNow(ctx, r, layout.Outbox, e.Peer, e.ID)
	}
	if err != nil {
		return inbox.Event{}, err
	}
	return e, nil
}

// A newEvent is one that has no place in the journal yet.
type newEvent struct {
	kind      inbox.EventType
	id, state string
	peer      did.DID
	// at is when it reached this store, and sentAt the date of its signal, if it has one.
	at, sentAt time.Time
}

// eventOrder is the order of events that nothing else tells apart: causes come before effects.
func eventOrder(kind inbox.EventType) int {
	return slices.Index([]inbox.EventType{
		inbox.EventKeyChange, inbox.EventSent, inbox.EventReceived, inbox.EventDelivery, inbox.EventAgreement,
	}, kind)
}

// compareEvents orders events by arrival. A folder's clock is coarse, so of those that arrived
// together, signals go by their own dates, and the agreements that they changed come last.
func compareEvents(a, b newEvent) int {
	if c := a.at.Compare(b.at); c != 0 {
		return c
	}
	byKind := eventOrder(a.kind) - eventOrder(b.kind)
	if a.kind == inbox.EventAgreement || b.kind == inbox.EventAgreement {
		return cmp.Or(byKind, cmp.Compare(a.id, b.id))
	}
	return cmp.Or(a.sentAt.Compare(b.sentAt), byKind, cmp.Compare(a.id, b.id))
}

func appendEvents(tx *index.Tx, events []newEvent) {
	slices.SortFunc(events, compareEvents)
	tx.Append(func(yield func(index.Event) bool) {
		for _, e := range events {
			if !yield(index.Event{Type: string(e.kind), ID: e.id, Peer: e.peer.String(), State: e.state, At: e.at}) {
				return
			}
		}
	})
}
