package store

import (
	"errors"
	"fmt"
	"io/fs"
)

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

// A ReadError is how flyway reports that a store failed to read a record or to
// list a folder. What it names is neither absent nor damaged, as far as anyone
// knows. A [Store] need not return this type itself.
type ReadError struct {
	// Name is the record's or the folder's.
	Name string
	// Err is the store's error.
	Err error
}

func (e *ReadError) Error() string {
	cause := e.Err
	if onDisk, ok := cause.(*fs.PathError); ok && onDisk.Path == e.Name { //nolint:errorlint // a wrapper's words must stay
		cause = onDisk.Err
	}
	return fmt.Sprintf("cannot read %s: %v", e.Name, cause)
}

// Unwrap returns the store's error.
func (e *ReadError) Unwrap() error { return e.Err }

// Remedy says what a person can do about it.
func (e *ReadError) Remedy() string {
	if errors.Is(e.Err, fs.ErrPermission) {
		return "Give this user permission to read it, as with chown or chmod, or try again as a user who has it. Do not delete it."
	}
	return "Try again. If it keeps failing, see to the disk, the database or the limit that the error names. Do not delete it."
}
