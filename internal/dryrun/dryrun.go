// Package dryrun lets a call do all its work, and write nothing.
package dryrun

import (
	"bytes"
	"context"
	"errors"
	"iter"

	"github.com/murmurations-ai/flyway-go/store"
)

// Over returns a store that reads from base, and keeps its own writes in memory. So each
// step of a dry run sees what the steps before it would have left. It is for one writer.
func Over(base store.Store) store.Store {
	return overlay{base: base, written: store.NewMemory()}
}

type overlay struct {
	base    store.Store
	written *store.Memory
}

func (o overlay) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	data, err := o.written.Get(ctx, name, limit)
	if errors.Is(err, store.ErrNotFound) {
		return o.base.Get(ctx, name, limit)
	}
	return data, err
}

func (o overlay) Create(ctx context.Context, name string, data []byte) error {
	_, err := o.base.Get(ctx, name, 0)
	switch {
	case err == nil || errors.Is(err, store.ErrTooLarge):
		return store.ErrExists
	case !errors.Is(err, store.ErrNotFound):
		return err
	}
	return o.written.Create(ctx, name, data)
}

func (o overlay) Swap(ctx context.Context, name string, old, data []byte) error {
	current, err := o.Get(ctx, name, len(old))
	switch {
	case errors.Is(err, store.ErrTooLarge):
		return store.ErrChanged
	case err != nil:
		return err
	case !bytes.Equal(current, old):
		return store.ErrChanged
	}
	return store.Put(ctx, o.written, name, data)
}

// List merges the two listings, which are both in the order of their names.
func (o overlay) List(ctx context.Context, dir string, limit int) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		var written []store.Record
		for rec, err := range o.written.List(ctx, dir, limit) {
			if err != nil {
				yield(rec, err)
				return
			}
			written = append(written, rec)
		}
		for rec, err := range o.base.List(ctx, dir, limit) {
			if err != nil {
				yield(rec, err)
				return
			}
			for len(written) > 0 && written[0].Name <= rec.Name {
				if written[0].Name == rec.Name {
					rec = written[0]
				} else if !yield(written[0], nil) {
					return
				}
				written = written[1:]
			}
			if !yield(rec, nil) {
				return
			}
		}
		for _, rec := range written {
			if !yield(rec, nil) {
				return
			}
		}
	}
}
