package index

import (
	"context"
	"iter"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Reader reads records by name.
type Reader struct {
	store store.Store
	// bulk is how many names make it cheaper to list their whole folder.
	bulk int
}

// Reader returns a reader that may outlive the Tx.
func (tx *Tx) Reader() Reader {
	size := 0
	for i := range tx.parts {
		size += tx.parts[i].size + len(tx.parts[i].recent)
	}
	// A record takes about 300 bytes of the index, and listing is about eight times as quick.
	return Reader{tx.store, max(limits.IndexBulk, size/300/8)}
}

// Read yields a record for each of the names, which are sorted and under dir. One
// that is gone has the Err [store.ErrNotFound].
func (r Reader) Read(ctx context.Context, dir string, names []string) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		rest := names
		// A folder can hold a file with a name that Get refuses, and only a listing reads that.
		invalid := func(name string) bool { return store.CheckName(name) != nil }
		if len(rest) >= r.bulk || slices.ContainsFunc(rest, invalid) {
			for rec, err := range r.store.List(ctx, dir, limits.Record) {
				if err != nil {
					yield(rec, err)
					return
				}
				at, wanted := slices.BinarySearch(rest, rec.Name)
				if !wanted {
					continue
				}
				if !r.each(ctx, rest[:at], yield) || !yield(rec, nil) {
					return
				}
				rest = rest[at+1:]
			}
		}
		r.each(ctx, rest, yield)
	}
}

// each gets the records by their names, and reports whether to go on.
func (r Reader) each(ctx context.Context, names []string, yield func(store.Record, error) bool) bool {
	for len(names) > 0 {
		page, err := strict.GetSome(ctx, r.store, names, limits.Record)
		if err != nil {
			yield(store.Record{}, err)
			return false
		}
		for _, rec := range page {
			if store.CheckName(rec.Name) != nil {
				rec.Err = store.ErrNotFound // or the listing would have had it
			}
			if !yield(rec, nil) {
				return false
			}
		}
		names = names[len(page):]
	}
	return true
}

// Names returns the names of those records that are under dir.
func Names(records []Record, dir string) []string {
	var names []string
	for _, r := range records {
		if under(r.Name, dir) {
			names = append(names, r.Name)
		}
	}
	return names
}
