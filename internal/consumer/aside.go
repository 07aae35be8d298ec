package consumer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/store"
)

// setAside stores an event on which the handler has failed for the last time. The record is not
// named after the cursor, so an event that fails again after starting over is listed once.
func setAside(ctx context.Context, s store.Store, consumer string, e inbox.Event, cause error) error {
	text := cause.Error()
	data, err := json.Marshal(inbox.FailedEvent{Event: e, Cause: text[:min(len(text), limits.ConsumerCause)]})
	if err != nil {
		return err
	}
	return store.Put(ctx, s, layout.SetAsideEvent(consumer, fmt.Sprintln(e.Type, e.Peer, e.State, e.ID)), data)
}

// Failed returns the events that a consumer has set aside, oldest first.
func Failed(ctx context.Context, r *records.Records, consumer string) ([]inbox.FailedEvent, error) {
	if err := checkName(consumer); err != nil {
		return nil, err
	}
	var all []inbox.FailedEvent
	for rec, err := range r.Store().List(ctx, layout.SetAside(consumer), limits.Record) {
		if err != nil {
			return nil, err
		}
		var failed inbox.FailedEvent
		if err := cmp.Or(rec.Err, json.Unmarshal(rec.Data, &failed)); err != nil {
			return nil, fmt.Errorf("%s is damaged, and can be deleted: %w", rec.Name, err)
		}
		if failed.Event, err = ledger.WithSignal(ctx, r, failed.Event); err != nil {
			return nil, err
		}
		all = append(all, failed)
	}
	slices.SortStableFunc(all, func(a, b inbox.FailedEvent) int { return a.At.Compare(b.At) })
	return all, nil
}
