package peers

import (
	"context"
	"errors"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/store"
)

// A snapshot has some records as they all were at one moment. A name that it lacks has to be
// read from the store.
type snapshot map[string]store.Record

// takeSnapshot fetches records in one round trip, or none if the store would gain nothing by that.
// It stops before the first large one. So a caller that goes through the names in order never
// gets a record from an earlier moment than the one before.
func (r *Registry) takeSnapshot(ctx context.Context, names ...string) (snapshot, error) {
	page, err := strict.GetTogether(ctx, r.store, limits.Snapshot, names...)
	if page == nil {
		return nil, err
	}
	taken := make(snapshot, len(page))
	for _, rec := range page {
		if errors.Is(rec.Err, store.ErrTooLarge) {
			break
		}
		taken[rec.Name] = rec
	}
	return taken, nil
}

// over returns a getter that reads from the store only what the snapshot lacks. It must not
// be given a limit below [limits.Snapshot].
func (s snapshot) over(rest store.Store) getter {
	return func(ctx context.Context, name string, limit int) ([]byte, error) {
		if rec, ok := s[name]; ok {
			return rec.Data, rec.Err
		}
		return rest.Get(ctx, name, limit)
	}
}
