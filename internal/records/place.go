package records

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/store"
)

// This file stores a record without losing what was there.

// ErrConflict means that other content has a signal's name.
var ErrConflict = errors.New("another signal is on file under this sender and id")

// Place stores a signal's file once. created is false if it was there already.
//
// A file in its place that does not parse is replaced, and kept in the archive, if the
// new one is valid. A new one that has not passed the gate may replace only a copy of
// itself that was emptied or cut short.
func Place(
	ctx context.Context, s store.Store, path string, data []byte, env *envelope.Envelope, valid bool,
) (created bool, err error) {
	for {
		if err = s.Create(ctx, path, data); !errors.Is(err, store.ErrExists) {
			return err == nil, err
		}
		if err = Same(ctx, s, path, env); !errors.Is(err, ErrConflict) {
			return false, err
		}
		old, readErr := s.Get(ctx, path, envelope.MaxSize)
		if readErr != nil && !store.Unusable(readErr) {
			return false, readErr
		}
		_, parseErr := envelope.Parse(old)
		damaged := readErr == nil && errors.Is(parseErr, envelope.ErrMalformed)
		mayReplace := valid || bytes.HasPrefix(data, bytes.TrimSpace(old))
		if !damaged || !mayReplace {
			return false, Same(ctx, s, path, env) // a racing call may have just put it there
		}
		if err = ReplaceAndArchive(ctx, s, path, old, data); !errors.Is(err, store.ErrChanged) {
			return err == nil, err
		}
	}
}

// ReplaceAndArchive is [store.Replace], but first keeps the old bytes in the archive.
func ReplaceAndArchive(ctx context.Context, s store.Store, path string, old, data []byte) error {
	if old != nil {
		if err := CreateOnce(ctx, s, layout.Kept(layout.Replaced, ".yaml", old), old); err != nil {
			return err
		}
	}
	return store.Replace(ctx, s, path, old, data)
}

// CreateOnce creates a record, and leaves alone one that exists.
func CreateOnce(ctx context.Context, s store.Store, name string, data []byte) error {
	if err := s.Create(ctx, name, data); !errors.Is(err, store.ErrExists) {
		return err
	}
	return nil
}

// Same returns nil if the record at path is this signal, however it is laid out.
func Same(ctx context.Context, s store.Store, path string, env *envelope.Envelope) error {
	existing, err := s.Get(ctx, path, envelope.MaxSize)
	if errors.Is(err, store.ErrTooLarge) || err == nil && !env.Matches(existing) {
		return fmt.Errorf("%w: %s", ErrConflict, path)
	}
	return err
}

// Exists reports whether there is a record with this name. A folder or a symlink in
// its place is not a record.
func Exists(ctx context.Context, s store.Store, name string) (bool, error) {
	_, err := s.Get(ctx, name, 0)
	if err == nil || errors.Is(err, store.ErrTooLarge) {
		return true, nil
	}
	if store.Unusable(err) {
		return false, nil
	}
	return false, err
}
