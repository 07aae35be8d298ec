package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/store"
)

// This file puts the signals of events through the gate.

// sideOf returns where an event's signal is, if it has one.
func sideOf(e inbox.Event) (side layout.Side, hasSignal bool) {
	ours := e.Type == inbox.EventSent || e.Type == inbox.EventDelivery
	return layout.SideOf(ours), ours || e.Type == inbox.EventReceived
}

// WithSignal gives an event its signal, if it has one that passes the gate now.
func WithSignal(ctx context.Context, r *records.Records, e inbox.Event) (_ inbox.Event, err error) {
	if side, hasSignal := sideOf(e); hasSignal {
		e.Signal, err = loadNow(ctx, r, side, e.Peer, e.ID)
	}
	return e, err
}

// A signalFinder does what [WithSignal] does, in few round trips to a database.
type signalFinder struct {
	records *records.Records
	// view is no older than position, which is in the store's feed, or empty if it has none.
	view     *records.View
	position string
}

// fill gives one or more of the first events their signals, and returns those events.
func (f *signalFinder) fill(ctx context.Context, events []inbox.Event) (_ []inbox.Event, err error) {
	if !strict.GetsSeveral(f.records.Store()) {
		events[0], err = WithSignal(ctx, f.records, events[0])
		return events[:1], err
	}
	if err := f.refresh(ctx); err != nil {
		return nil, err
	}
	// The gate may ask for more than the signal, such as the one that it answers. So the events
	// are judged in rounds, and what one round has asked for is fetched for the next.
	fetched, g := fetchedRecords{byName: map[string]store.Record{}}, f.view.Gate
	g.Read = fetched.read
	judged := make([]bool, len(events))
	for {
		for i := range events {
			if !judged[i] {
				if judged[i], err = tryToJudge(ctx, g, &events[i]); err != nil {
					return nil, err
				}
			}
		}
		waiting := slices.Index(judged, false)
		if waiting < 0 {
			return events, nil
		} else if waiting > 0 && fetched.bytes >= limits.ListingPage {
			return events[:waiting], nil
		}
		if err := fetched.fetch(ctx, f.records.Store()); err != nil {
			return nil, err
		}
	}
}

// tryToJudge gives an event its signal, unless the gate needs a record that is not yet fetched.
func tryToJudge(ctx context.Context, g gate.Gate, e *inbox.Event) (judged bool, _ error) {
	side, hasSignal := sideOf(*e)
	if !hasSignal {
		return true, nil
	}
	signal, err := records.Valid(g.Load(ctx, side, e.Peer, e.ID, ""))
	switch {
	case errors.Is(err, errNotFetched):
		return false, nil
	case records.Absent(err):
		return true, nil
	}
	e.Signal = Public(signal)
	return true, err
}

// refresh loads our recognitions, unless the feed shows that they are as they were.
func (f *signalFinder) refresh(ctx context.Context) error {
	if feed, ok := f.records.Store().(store.Feed); ok && f.view != nil && f.position != "" {
		changed := false
		next, err := feed.Changes(ctx, "flyway", f.position, func(e store.Entry) error {
			changed = changed || !layout.Traffic(e.Name)
			return nil
		})
		f.position = next // after a failure it is empty, and the feed is not asked again
		if err == nil && !changed {
			return nil
		}
	}
	v, err := f.records.Current(ctx)
	f.view = &v
	return err
}

var errNotFetched = errors.New("the record is not yet fetched")

// fetchedRecords are those that the gate has asked for.
type fetchedRecords struct {
	byName map[string]store.Record
	bytes  int
	wanted []string
}

// read is [gate.Gate.Read].
func (f *fetchedRecords) read(_ context.Context, name string) (gate.Record, error) {
	rec, ok := f.byName[name]
	switch {
	case !ok:
		if !slices.Contains(f.wanted, name) {
			f.wanted = append(f.wanted, name)
		}
		return gate.Record{}, errNotFetched
	case errors.Is(rec.Err, store.ErrNotFound):
		return gate.Record{}, gate.ErrAbsent
	}
	return records.ForGate(rec), nil
}

// fetch gets the first of the records that are wanted. The next round asks for the rest again.
func (f *fetchedRecords) fetch(ctx context.Context, s store.Store) error {
	page, err := strict.GetSome(ctx, s, f.wanted, envelope.MaxSize)
	for _, rec := range page {
		f.byName[rec.Name] = rec
		f.bytes += len(rec.Data)
	}
	f.wanted = nil
	return err
}
