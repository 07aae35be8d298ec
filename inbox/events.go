package inbox

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// ErrCursor means that a cursor is malformed, is from another store, or is from
// before the index was rebuilt. Start again from the empty cursor.
var ErrCursor = index.ErrCursor

// EventType is what happened.
type EventType string

// The types of event.
const (
	EventReceived  EventType = "received"   // a peer's signal is on file, and valid
	EventSent      EventType = "sent"       // so is one of ours
	EventDelivery  EventType = "delivery"   // the delivery of one of ours has ended
	EventAgreement EventType = "agreement"  // an agreement is in another state
	EventKeyChange EventType = "key-change" // we have pinned another key for a peer
)

// An Event is something that this store has learned. Only its Signal is verified:
// the rest says what to look at.
type Event struct {
	// Cursor resumes behind this event. It can be stored as text.
	Cursor string    `json:"cursor"`
	Type   EventType `json:"type"`
	// ID is the signal's, the agreement's or the new key's.
	ID string `json:"id"`
	// Peer is the other party, or the first of them.
	Peer did.DID `json:"peer"`
	// At is when it reached this store, not a date that a peer claims.
	At time.Time `json:"at"`
	// State is how a delivery ended (accepted, offered, declined, refused or
	// abandoned), an agreement's new [AgreementState], or how a key was changed.
	State string `json:"state,omitempty"`
	// Signal is the one received, sent or delivered. It has passed the gate in this
	// call, and is nil if it no longer does.
	Signal *Signal `json:"-"`
}

// Events yields what has happened after a cursor, or from the start if that is
// empty, and ends when it has caught up. All replicas give the same order, and
// resuming misses nothing. A signal that stops being valid is announced again if it
// becomes valid again. A cursor that cannot be resumed is [ErrCursor].
func (b *Box) Events(ctx context.Context, after string) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for cursor, first := after, true; ; first = false {
			page, err := b.eventPage(ctx, cursor, first)
			if err != nil {
				yield(Event{}, err)
				return
			}
			for _, entry := range page {
				e, err := b.event(ctx, entry)
				if cursor = entry.Cursor; !yield(e, err) || err != nil {
					return
				}
			}
			if len(page) < limits.EventPage {
				return
			}
		}
	}
}

func (b *Box) eventPage(ctx context.Context, after string, catchUp bool) (page []index.Event, err error) {
	var refused error // no reason to drop what was caught up
	err = b.index.Use(ctx, true, func(tx *index.Tx) error {
		if catchUp {
			if err := b.settle(ctx, tx); err != nil {
				return err
			}
		}
		page, refused = tx.Events(after)
		return nil
	})
	return page, cmp.Or(err, refused)
}

func (b *Box) event(ctx context.Context, entry index.Event) (Event, error) {
	e := Event{Cursor: entry.Cursor, Type: EventType(entry.Type), ID: entry.ID, At: entry.At, State: entry.State}
	e.Peer, _ = did.Parse(entry.Peer)
	side := layout.Outbox
	switch e.Type {
	case EventReceived:
		side = layout.Inbox
	case EventSent, EventDelivery:
	default:
		return e, nil
	}
	// The caller may take its time, so each is judged by the recognitions of now.
	v, err := b.view(ctx)
	if err != nil {
		return Event{}, err
	}
	signal, err := valid(v.gate.Load(ctx, side, e.Peer, e.ID, ""))
	if err != nil && !absent(err) {
		return Event{}, err
	}
	e.Signal = signalOf(signal)
	return e, nil
}

// A happening is an event that has no place in the journal yet.
type happening struct {
	kind       EventType
	id, state  string
	peer       did.DID
	at, sentAt time.Time
}

// announce adds the settler's events to the journal, in the order of their arrival.
// A folder's clock is coarse, so the signals' own dates break ties.
func (s *settler) announce() {
	rank := func(e happening) int {
		return slices.Index([]EventType{EventKeyChange, EventSent, EventReceived, EventDelivery, EventAgreement}, e.kind)
	}
	tie := func(e happening) time.Time {
		if e.kind == EventAgreement {
			return time.Unix(1<<40, 0)
		}
		return e.sentAt
	}
	slices.SortFunc(s.events, func(a, b happening) int {
		if c := a.at.Compare(b.at); c != 0 {
			return c
		}
		return cmp.Or(tie(a).Compare(tie(b)), rank(a)-rank(b), cmp.Compare(a.id, b.id))
	})
	s.tx.Append(func(yield func(index.Event) bool) {
		for _, e := range s.events {
			if !yield(index.Event{Type: string(e.kind), ID: e.id, Peer: e.peer.String(), State: e.state, At: e.at}) {
				return
			}
		}
	})
}
