// Package store keeps a murmuration's records under their names.
//
// [OpenDir] keeps them as files in a repository, [NewMemory] in memory, and
// package postgres in a database. [Copy] moves them between any two stores.
// Package storetest checks a [Store] of your own.
package store

import (
	"context"
	"errors"
	"iter"

	"github.com/murmurations-ai/flyway-go/internal/disk"
)

// Errors that every Store wraps.
var (
	ErrNotFound    = errors.New("no such record")
	ErrExists      = disk.ErrExists
	ErrChanged     = errors.New("record changed since it was read")
	ErrTooLarge    = disk.ErrTooLarge
	ErrNotRegular  = disk.ErrNotRegular
	ErrInvalidName = errors.New("not a record's name")
)

// A Store holds exact bytes under slash-separated names such as
// "flyway/peers.yaml". It is safe for concurrent use, also by several processes.
// A write that returns nil is durable, and no reader ever sees part of one.
// Names that fail [CheckName], or [CheckFolder] for List, are ErrInvalidName.
type Store interface {
	// Get returns a record. One of more than limit bytes is ErrTooLarge, and is
	// not read. An empty record is an empty slice, not nil.
	Get(ctx context.Context, name string, limit int) ([]byte, error)

	// Create adds a record, or returns ErrExists. Of several racing calls exactly
	// one succeeds. After ErrExists, the record that is there is durable.
	Create(ctx context.Context, name string, data []byte) error

	// Swap replaces a record that still holds old. It returns ErrChanged if the
	// record holds anything else, and ErrNotFound if there is none.
	Swap(ctx context.Context, name string, old, data []byte) error

	// List yields every record under the folder dir, at any depth, in the byte
	// order of their names. A folder that does not exist is empty. An error ends
	// the list; a fault in one record goes in its Err instead. The loop's body
	// may use the store.
	List(ctx context.Context, dir string, limit int) iter.Seq2[Record, error]
}

// A Record is one item of a listing.
type Record struct {
	Name string
	Data []byte
	// Err is why Data is missing. Unless it is [Unusable], as ErrTooLarge and
	// ErrNotRegular are, it is a failure to read this file or folder.
	Err error
}
