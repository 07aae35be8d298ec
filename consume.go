package flyway

import (
	"cmp"
	"context"
	"iter"
	"log/slog"
	"time"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consumer"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// Events yields, in the order in which the store learned of them: signals received
// and sent, deliveries that ended, agreements that changed state, and peers' changes
// of key. It starts behind a cursor, or at the beginning if that is empty, and ends
// when it has caught up. A cursor resumes behind its event, on any replica of the store,
// or else is refused with [ErrCursor]. A standby that has yet to reach it may yield nothing.
// [Murmuration.Consume] keeps the cursor for you.
//
// Events can be repeated. A signal that stops being valid is announced again if it becomes
// valid again, and a cursor from a process that could not write may resume a little early.
func (m *Murmuration) Events(ctx context.Context, after string) iter.Seq2[Event, error] {
	return ledger.Events(ctx, m.records, after)
}

// ConsumeOptions are the choices in [Murmuration.Consume].
type ConsumeOptions struct {
	// FromNow has a consumer that is new to the store pass over what has happened so far.
	FromNow bool
	// MaxAttempts is how often the handler may fail on one event before that is set aside,
	// for [Murmuration.FailedEvents] to list. If zero, none is, and later events wait.
	MaxAttempts int
	// Lease is how long the other replicas wait for one that has died amid its work: ten
	// seconds if zero. It does not limit how long the handler may take.
	Lease time.Duration
}

// Consume passes each of the [Murmuration.Events] to handle, in order and at least once, and
// waits for more. It keeps its cursor in the store under name, which is any text of 1 to
// 255 bytes. opts may be nil.
//
//   - If handle fails, it gets the same event again, after pauses that grow to about a minute.
//   - Of the replicas that use one name, one handles events at a time. If it dies or loses the
//     store, another takes over, and repeats the event that was under way. handle's context
//     ends before that, unless its process was frozen, and handle should then return.
//   - The cursor only moves forward. But if it is refused, as after a restore, handle gets an
//     [EventStartOver], and then every event from the beginning.
//
// Failures are logged, and none stops it. Unless an argument is wrong, it returns the
// context's error, once handle has returned.
func (m *Murmuration) Consume(
	ctx context.Context, name string, handle func(context.Context, Event) error, opts *ConsumeOptions,
) error {
	o := orZero(opts)
	return consumer.Run(ctx, m.records, consumer.Config{
		Name: name, Handle: handle,
		FromNow: o.FromNow, MaxAttempts: o.MaxAttempts, Lease: cmp.Or(o.Lease, limits.ConsumerLease),
		Log: cmp.Or(m.opts.Logger, slog.New(slog.DiscardHandler)).With("consumer", name),
	})
}

// FailedEvents returns the events that the consumer with this name has set aside, oldest
// first. Their signals have been through the gate in this call.
func (m *Murmuration) FailedEvents(ctx context.Context, name string) ([]inbox.FailedEvent, error) {
	return consumer.Failed(ctx, m.records, name)
}
