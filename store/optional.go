package store

import (
	"context"
	"errors"
	"iter"
	"time"
)

// A [Store] may also have the methods in this file. They only save work: without
// them, or when one returns [errors.ErrUnsupported], flyway reads the records.

// A Versioner can tell whether a record has changed, without reading it.
type Versioner interface {
	// Version returns text that is never the same for different content under one
	// name, or [ErrNotFound]. It is empty if the store cannot be sure just now.
	Version(ctx context.Context, name string) (string, error)
}

// An Entry is a record without its data.
type Entry struct {
	Name string
	// Version is as a [Versioner] gives it.
	Version string
	// Written is when the store got this content, or zero if it does not know.
	Written time.Time
}

// A Cataloger can list records without reading them.
type Cataloger interface {
	// Catalog yields an entry for each record that List would, in the same order.
	// An entry has no Err, so a failure to list any part of dir is an error.
	Catalog(ctx context.Context, dir string) iter.Seq2[Entry, error]
}

// ErrPosition means that a position is not from this store, or is from before
// the store was restored.
var ErrPosition = errors.New("not a position in this store")

// A Feed can say what was written since an earlier call, by any writer, at a cost
// that does not grow with the rest.
type Feed interface {
	// Changes calls visit for each record under dir that was created or swapped
	// after a position, oldest first, and returns the position to pass next. The
	// empty position is before all records. A write that commits late comes in a later
	// call, and a record may come again. Deletions are not reported. If the store finds
	// that it cannot go on from a position, that is ErrPosition. visit may use the store.
	Changes(ctx context.Context, dir, after string, visit func(Entry) error) (next string, err error)
}
