package ledger

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/records"
)

// Events yields what has happened after a cursor, or from the start if that is empty, and
// ends when it has caught up.
func Events(ctx context.Context, r *records.Records, after string) iter.Seq2[inbox.Event, error] {
	return func(yield func(inbox.Event, error) bool) {
		reader := eventReader{finder: signalFinder{records: r}, cursor: after, ahead: limits.EventPage}
		if err := reader.read(ctx, func(e inbox.Event) bool { return yield(e, nil) }); err != nil {
			yield(inbox.Event{}, err)
		}
	}
}

// An eventReader is one pass over the journal.
type eventReader struct {
	finder signalFinder
	cursor string
	// ahead is how many events are judged at once. A caller who takes its time over one may change
	// whom we trust, so the next is then judged anew, and by itself.
	ahead int
}

func (r *eventReader) read(ctx context.Context, yield func(inbox.Event) bool) error {
	for first, more := true, true; more; first = false {
		page, err := r.nextPage(ctx, first)
		if err != nil {
			return err
		}
		for more = len(page) == limits.EventPage; len(page) > 0; {
			judged, err := r.finder.fill(ctx, slices.Clone(page[:min(r.ahead, len(page))]))
			if err != nil {
				return err
			}
			r.ahead = min(2*r.ahead, limits.EventPage)
			for _, e := range judged {
				if err := ctx.Err(); err != nil {
					return err
				}
				began := time.Now()
				if !yield(e) {
					return nil
				}
				r.cursor, page = e.Cursor, page[1:]
				if time.Since(began) >= limits.EventDawdle {
					r.ahead = 1
					break
				}
			}
		}
	}
	return nil
}

// nextPage reads some of the journal. For the first page, it adds what is new.
func (r *eventReader) nextPage(ctx context.Context, first bool) (page []inbox.Event, _ error) {
	var stored []index.Event
	// A bad cursor is not returned from the transaction, so that this process keeps the update.
	var badCursor error
	err := r.finder.records.Index().Use(ctx, true, func(tx *index.Tx) (err error) {
		if first {
			if err := updateJournal(ctx, r.finder.records, tx); err != nil {
				return err
			}
			r.finder.position = tx.Position()
		}
		badCursor = nil
		if stored, err = tx.Events(r.cursor, first); errors.Is(err, index.ErrCursor) {
			badCursor, err = err, nil
		}
		return err
	})
	for _, e := range stored {
		peer, _ := did.Parse(e.Peer)
		page = append(page, inbox.Event{
			Cursor: e.Cursor, Type: inbox.EventType(e.Type), ID: e.ID, Peer: peer, At: e.At, State: e.State,
		})
	}
	return page, cmp.Or(err, badCursor)
}

// updateJournal is updateSets, but loads no recognitions if the store's feed has no news. That
// is safe because each change of trust, and of our own key, commits with a record in the feed.
func updateJournal(ctx context.Context, r *records.Records, tx *index.Tx) error {
	if err := tx.CatchUp(index.Folders(did.DID{}), true); err != nil {
		return err
	}
	if tx.Position() != "" && !tx.Pending() {
		return nil
	}
	return updateSets(ctx, r, tx)
}

// LastCursor returns the cursor that is behind all that has happened so far.
func LastCursor(ctx context.Context, r *records.Records) (cursor string, _ error) {
	err := r.Index().Use(ctx, true, func(tx *index.Tx) (err error) {
		if err = updateJournal(ctx, r, tx); err == nil {
			cursor, err = tx.LastCursor()
		}
		return err
	})
	return cursor, err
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
