// Package strict makes reading fail closed, whatever the store.
//
// A store may report a failure to read in a listed record's Err, where a caller
// would take it for an empty or a damaged record, and its errors need not name a
// path. Through [Wrap], every such failure is a [*store.ReadError] that ends the
// call, and a record's Err is always [store.Unusable].
package strict

import (
	"context"
	"errors"
	"iter"

	"github.com/murmurations-ai/flyway-go/store"
)

// Wrap returns the store through which the library reads s. It has a catalog and a
// feed only if s has one of them. Wrapping twice changes nothing.
func Wrap(s store.Store) store.Store {
	s = unwrap(s)
	switch s.(type) {
	case store.Cataloger, store.Feed:
		return indexable{plain{s}}
	}
	return plain{s}
}

func unwrap(s store.Store) store.Store {
	switch s := s.(type) {
	case plain:
		return s.Store
	case indexable:
		return s.Store
	}
	return s
}

// Failed reports whether err comes from a failure to read.
func Failed(err error) bool {
	_, failed := errors.AsType[*store.ReadError](err)
	return failed
}

// asReadError wraps a failure to read in a [*store.ReadError]. It leaves alone an
// error that is a fact about the record, and one that comes from the caller's own
// context.
func asReadError(ctx context.Context, name string, err error) error {
	if err == nil || store.Unusable(err) || Failed(err) {
		return err
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return err
	}
	return &store.ReadError{Name: name, Err: err}
}

// Survey lists a folder for a report on each file. Unlike List, it goes on past a
// record that it cannot read, whose Err is then one for which [Failed] holds.
func Survey(ctx context.Context, s store.Store, dir string, limit int) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		for rec, err := range unwrap(s).List(ctx, dir, limit) {
			rec.Err = asReadError(ctx, rec.Name, rec.Err)
			if err == nil && rec.Err != nil {
				err = ctx.Err()
			}
			if err != nil {
				yield(store.Record{}, asReadError(ctx, dir, err))
				return
			}
			if !yield(rec, nil) {
				return
			}
		}
	}
}

// plain wraps a store that has neither a catalog nor a feed.
type plain struct{ store.Store }

func (p plain) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	data, err := p.Store.Get(ctx, name, limit)
	if err != nil {
		return nil, asReadError(ctx, name, err)
	}
	return data, nil
}

func (p plain) List(ctx context.Context, dir string, limit int) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		for rec, err := range Survey(ctx, p.Store, dir, limit) {
			if Failed(rec.Err) {
				rec, err = store.Record{}, rec.Err
			}
			if !yield(rec, err) || err != nil {
				return
			}
		}
	}
}

func (p plain) Version(ctx context.Context, name string) (string, error) {
	versioner, ok := p.Store.(store.Versioner)
	if !ok {
		return "", errors.ErrUnsupported
	}
	version, err := versioner.Version(ctx, name)
	if err != nil {
		return "", asReadErrorIfSupported(ctx, name, err)
	}
	return version, nil
}

// asReadErrorIfSupported is asReadError for the optional methods, which a store may decline.
func asReadErrorIfSupported(ctx context.Context, name string, err error) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return asReadError(ctx, name, err)
}

// indexable wraps a store that has a catalog, a feed or both.
type indexable struct{ plain }

func (x indexable) Catalog(ctx context.Context, dir string) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		cataloger, ok := x.Store.(store.Cataloger)
		if !ok {
			yield(store.Entry{}, errors.ErrUnsupported)
			return
		}
		for entry, err := range cataloger.Catalog(ctx, dir) {
			if !yield(entry, asReadErrorIfSupported(ctx, dir, err)) || err != nil {
				return
			}
		}
	}
}

func (x indexable) Changes(ctx context.Context, dir, after string, visit func(store.Entry) error) (string, error) {
	feed, ok := x.Store.(store.Feed)
	if !ok {
		return "", errors.ErrUnsupported
	}
	next, err := feed.Changes(ctx, dir, after, visit)
	if errors.Is(err, store.ErrPosition) {
		return "", err
	}
	return next, asReadErrorIfSupported(ctx, dir, err)
}
