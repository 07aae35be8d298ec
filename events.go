package flyway

import (
	"context"
	"iter"

	"github.com/murmurations-ai/flyway-go/inbox"
)

// An Event is something that a murmuration's store has learned.
type Event = inbox.Event

// The types of event.
const (
	EventReceived  = inbox.EventReceived
	EventSent      = inbox.EventSent
	EventDelivery  = inbox.EventDelivery
	EventAgreement = inbox.EventAgreement
	EventKeyChange = inbox.EventKeyChange
)

// ErrCursor means that a cursor is malformed, is from another store, or is from
// before the index was rebuilt. Start again from the empty cursor.
var ErrCursor = inbox.ErrCursor

// Events yields, in the order in which the store learned of them: signals received
// and sent, deliveries that ended, agreements that changed state, and peers' changes
// of key. It starts behind a cursor, or at the beginning if that is empty, and ends
// when it has caught up. Store an event's cursor once it is dealt with: resuming
// from it misses nothing, on any replica.
func (m *Murmuration) Events(ctx context.Context, after string) iter.Seq2[Event, error] {
	return m.box.Events(ctx, after)
}
