package flyway

import (
	"bytes"
	"context"
	"errors"
	"iter"

	"github.com/murmurations-ai/flyway-go/store"
)

// A rehearsal is a store whose writes stay in memory, on top of another that it only
// reads. So each step of a dry run sees what the steps before it would have left.
// It has one writer.
type rehearsal struct {
	base    store.Store
	written *store.Memory
}

func (r rehearsal) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	data, err := r.written.Get(ctx, name, limit)
	if errors.Is(err, store.ErrNotFound) {
		return r.base.Get(ctx, name, limit)
	}
	return data, err
}

func (r rehearsal) Create(ctx context.Context, name string, data []byte) error {
	if _, err := r.base.Get(ctx, name, 0); err == nil || errors.Is(err, store.ErrTooLarge) {
		return store.ErrExists
	} else if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return r.written.Create(ctx, name, data)
}

func (r rehearsal) Swap(ctx context.Context, name string, old, data []byte) error {
	now, err := r.Get(ctx, name, len(old))
	if errors.Is(err, store.ErrTooLarge) || err == nil && !bytes.Equal(now, old) {
		return store.ErrChanged
	} else if err != nil {
		return err
	}
	return store.Put(ctx, r.written, name, data)
}

func (r rehearsal) List(ctx context.Context, dir string, limit int) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		var ours []store.Record
		for rec, err := range r.written.List(ctx, dir, limit) {
			if err != nil {
				yield(rec, err)
				return
			}
			ours = append(ours, rec)
		}
		for rec, err := range r.base.List(ctx, dir, limit) {
			for ; err == nil && len(ours) > 0 && ours[0].Name <= rec.Name; ours = ours[1:] {
				if ours[0].Name == rec.Name {
					rec = ours[0]
				} else if !yield(ours[0], nil) {
					return
				}
			}
			if !yield(rec, err) || err != nil {
				return
			}
		}
		for _, rec := range ours {
			if !yield(rec, nil) {
				return
			}
		}
	}
}
