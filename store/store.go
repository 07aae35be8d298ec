// Package store keeps a murmuration's records under their names. Most programs need
// only the root package, which opens a folder by itself. Use this one to keep the
// records somewhere else.
//
// [OpenDir] keeps them as files in a repository, [NewMemory] in memory, and package
// postgres in a database. [Copy] moves them between any two stores. Package storetest
// checks a [Store] of your own.
package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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
// A write that returns nil is durable, unless it is to the index, which can be rebuilt.
// No reader ever sees part of one.
// One that this process may not make wraps [fs.ErrPermission], or a folder's EROFS.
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
	// Err is why Data is missing. If it is [Unusable], as ErrTooLarge and
	// ErrNotRegular are, the record itself is at fault. Otherwise the store failed to
	// read this file or folder.
	Err error
}

// Unusable reports whether an error from Get, or a [Record]'s Err, is a fact about
// that record: it is absent, too large or no regular file, or its name is not valid.
// Every reader would be told the same, so a caller may act on it.
//
// Any other error, such as a lack of permission, is a failure to read. It says
// nothing about the record, and nothing may be concluded from it.
func Unusable(err error) bool {
	return errors.Is(err, ErrNotFound) || errors.Is(err, ErrTooLarge) || errors.Is(err, ErrNotRegular) ||
		errors.Is(err, ErrInvalidName)
}

// A ReadError is how flyway reports that a store failed to read a record or to list a
// folder. It does not mean that the record is absent or damaged. A [Store] need not
// return this type itself.
type ReadError struct {
	// Name is the record's or the folder's.
	Name string
	// Err is the store's error.
	Err error
}

func (e *ReadError) Error() string {
	cause := e.Err
	//nolint:errorlint // only a bare PathError is shortened, so that no wrapper's text is lost
	if onDisk, ok := cause.(*fs.PathError); ok && onDisk.Path == e.Name {
		cause = onDisk.Err
	}
	return fmt.Sprintf("cannot read %s: %v", e.Name, cause)
}

// Unwrap returns the store's error.
func (e *ReadError) Unwrap() error { return e.Err }

// Remedy says what a person can do about it.
func (e *ReadError) Remedy() string {
	if errors.Is(e.Err, fs.ErrPermission) {
		return "Give this user permission to read it, as with chown or chmod, " +
			"or try again as a user who has it. Do not delete it."
	}
	return "Try again. If it keeps failing, see to the disk, the database or the limit that the error names. " +
		"Do not delete it."
}
