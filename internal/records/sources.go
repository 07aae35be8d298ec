package records

import (
	"context"
	"errors"
	"iter"

	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// This file says where the records for a question come from.

// A Lister yields records until its context ends.
type Lister func(context.Context) iter.Seq2[store.Record, error]

// Sources are some of the signals and agreement files.
type Sources struct{ Inbox, Outbox, Agreements Lister }

func (r *Records) folder(dir string) Lister {
	return func(ctx context.Context) iter.Seq2[store.Record, error] {
		return r.store.List(ctx, dir, limits.Record)
	}
}

// Everything returns every signal and agreement file.
func (r *Records) Everything() Sources {
	return Sources{
		Inbox:      r.folder(string(layout.Inbox)),
		Outbox:     r.folder(string(layout.Outbox)),
		Agreements: r.folder(layout.Agreements),
	}
}

// Select returns the sources that find picks with the index. A store that cannot list its
// changes would have to be read whole to update the index, so there it returns everything.
func (r *Records) Select(ctx context.Context, find func(*index.Tx) (Sources, error)) (Sources, error) {
	_, catalogs := r.store.(store.Cataloger)
	_, feeds := r.store.(store.Feed)
	if !catalogs && !feeds {
		return r.Everything(), nil
	}
	var from Sources
	err := r.index.Use(ctx, false, func(tx *index.Tx) (err error) {
		from, err = find(tx)
		return err
	})
	return from, err
}

// SourcesOf returns the sources that yield these records, less any that has gone since.
func SourcesOf(tx *index.Tx, records []index.Record) Sources {
	reader := tx.Reader()
	in := func(dir string) Lister {
		names := index.Names(records, dir)
		return func(ctx context.Context) iter.Seq2[store.Record, error] {
			return func(yield func(store.Record, error) bool) {
				for rec, err := range reader.Read(ctx, dir, names) {
					if !errors.Is(rec.Err, store.ErrNotFound) && !yield(rec, err) {
						return
					}
				}
			}
		}
	}
	return Sources{
		Inbox:      in(string(layout.Inbox)),
		Outbox:     in(string(layout.Outbox)),
		Agreements: in(layout.Agreements),
	}
}
