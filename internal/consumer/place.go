package consumer

import (
	"context"
	"encoding/json"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// progress is how far a consumer has got.
type progress struct {
	Cursor string `json:"cursor"`
	// Failures counts those of the handler on the event after the cursor.
	Failures int `json:"failures,omitempty"`
}

// A place is a consumer's record.
type place struct {
	// Name is for an operator, since the record's own name is a hash.
	Name string `json:"name"`
	progress
	// Holder is the replica that has the lease, if any, and Term how long it may be silent.
	Holder string        `json:"holder,omitempty"`
	Term   time.Duration `json:"term,omitempty"`
	// Writes makes each content differ from all before it.
	Writes uint64 `json:"writes"`

	// stored is the record as it was read or written, and nil if there is none.
	stored []byte
}

// lostCursor stands for the cursor of a record that has gone or does not parse. It is refused
// like any other that is malformed, so the consumer starts over and says so.
const lostCursor = "(lost)"

func readPlace(ctx context.Context, s store.Store, consumer string) (place, error) {
	data, err := s.Get(ctx, layout.ConsumerPlace(consumer), limits.Record)
	if err != nil {
		return place{}, err
	}
	var p place
	if json.Unmarshal(data, &p) != nil || p.Writes == 0 || p.Failures < 0 {
		p = place{progress: progress{Cursor: lostCursor}}
	}
	p.stored = data
	return p, nil
}

// write stores p, or returns [store.ErrChanged] if another replica has written since p was read.
func (p place) write(ctx context.Context, s store.Store, consumer string) (place, error) {
	p.Name = consumer
	p.Writes++
	data, err := json.Marshal(p)
	if err != nil {
		return place{}, err
	}
	err = store.Replace(ctx, s, layout.ConsumerPlace(consumer), p.stored, data)
	p.stored = data
	return p, err
}
