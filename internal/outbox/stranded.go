package outbox

import (
	"context"
	"errors"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A signal is stranded if it reached the outbox too late for a change of our key to
// vouch for it, and no delivery of it has begun. It is not valid, so it was never sent.
// A store cannot delete it, but a signal with the same id takes its place.

// endedSignal returns the signal of a verdict whose only fault is that its key has ended, or nil.
func endedSignal(v gate.Verdict) *gate.Signal {
	if v.Standing == sign.Stray || v.Standing == sign.Disowned {
		return v.Signal
	}
	return nil
}

// stranded returns the stranded signal that a claim points to, or nil. That is the outbox's
// file under the holder's id or, if there is no such file, a holder whose key has ended.
func (b claimBook) stranded(ctx context.Context, c Claim) (*gate.Signal, error) {
	holder := c.ended
	if c.Pending {
		holder = c.Signal // its writer may have been killed while replacing a stranded one
	}
	if holder == nil {
		return nil, nil
	}
	data, stranded, err := b.inPlaceOf(ctx, holder)
	if data == nil && err == nil {
		return b.undelivered(ctx, c.ended)
	}
	return stranded, err
}

// inPlaceOf returns what the outbox holds under a signal's name, which is nil if there
// is no record, and that file's signal if it is stranded.
func (b claimBook) inPlaceOf(ctx context.Context, signal *gate.Signal) (data []byte, stranded *gate.Signal, _ error) {
	data, err := b.Store().Get(ctx, signal.Path(), envelope.MaxSize)
	switch {
	case errors.Is(err, store.ErrTooLarge):
		return []byte{}, nil, nil
	case store.Unusable(err):
		return nil, nil, nil
	case err != nil:
		return nil, nil, err
	case signal.Standing.Valid() && signal.Env.Matches(data):
		return data, nil, nil
	}
	v, err := b.Gate.Judge(ctx, layout.Outbox, gate.Record{Name: signal.Path(), Data: data})
	if err == nil {
		stranded, err = b.undelivered(ctx, endedSignal(v))
	}
	return data, stranded, err
}

// undelivered returns a signal, which may be nil, unless a delivery of it has begun.
func (b claimBook) undelivered(ctx context.Context, signal *gate.Signal) (*gate.Signal, error) {
	if signal == nil {
		return nil, nil
	}
	if begun, err := records.Exists(ctx, b.Store(), layout.ReceiptOf(signal.Path())); begun || err != nil {
		return nil, err
	}
	return signal, nil
}

// sent reports whether a signal's file is in the outbox, and is not stranded.
func (b claimBook) sent(ctx context.Context, signal *gate.Signal) (bool, error) {
	data, stranded, err := b.inPlaceOf(ctx, signal)
	return data != nil && stranded == nil, err
}

// place writes a signal to the outbox, over a stranded one if that has its name.
func (b claimBook) place(ctx context.Context, signal *gate.Signal) error {
	path, data := signal.Path(), signal.Env.OutboxFile()
	_, conflict := records.Place(ctx, b.Store(), path, data, signal.Env, true)
	if !errors.Is(conflict, records.ErrConflict) {
		return conflict
	}
	old, stranded, err := b.inPlaceOf(ctx, signal)
	switch {
	case err != nil:
		return err
	case stranded != nil:
		return store.Replace(ctx, b.Store(), path, old, data)
	}
	return conflict
}
