package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// Replace writes a record that the caller read as old, where nil means that there was
// none. It returns [ErrChanged] if another writer has created, changed or removed the
// record since.
func Replace(ctx context.Context, s Store, name string, old, data []byte) error {
	var err error
	if old == nil {
		err = s.Create(ctx, name, data)
	} else {
		err = s.Swap(ctx, name, old, data)
	}
	if errors.Is(err, ErrExists) || old != nil && errors.Is(err, ErrNotFound) {
		return fmt.Errorf("%s: %w", name, ErrChanged)
	}
	return err
}

// Put writes a record whatever it held before.
func Put(ctx context.Context, s Store, name string, data []byte) error {
	for {
		old, err := s.Get(ctx, name, limits.Peers)
		switch {
		case errors.Is(err, ErrNotFound):
			old = nil
		case err != nil:
			return err
		case old == nil:
			old = []byte{}
		}
		if err := Replace(ctx, s, name, old, data); !errors.Is(err, ErrChanged) {
			return err
		}
	}
}

// Copy gives dst every record of src under .well-known and flyway, byte for
// byte, and returns how many it added. It never copies flyway/keys.
//
// Copy replaces nothing. A record that dst holds with the same bytes is passed
// over, so an interrupted copy can be run again; other bytes are [ErrExists].
// Copy stops at that, or at a record that it cannot read. It takes no snapshot,
// so nothing should write to src meanwhile.
func Copy(ctx context.Context, dst, src Store) (copied int, err error) {
	// The DID document goes last, so that a partial copy has no identity to act under.
	for _, dir := range []string{"flyway", ".well-known"} {
		for rec, err := range src.List(ctx, dir, limits.Peers) {
			if err != nil {
				return copied, err
			}
			if inKeys(rec.Name) {
				continue
			}
			created, err := copyRecord(ctx, dst, rec)
			if err != nil {
				return copied, fmt.Errorf("copying %q: %w", rec.Name, err)
			}
			if created {
				copied++
			}
		}
	}
	return copied, nil
}

// copyRecord creates a record in dst, unless dst already has it with the same bytes.
func copyRecord(ctx context.Context, dst Store, rec Record) (created bool, err error) {
	if rec.Err != nil {
		return false, rec.Err
	}
	if err := dst.Create(ctx, rec.Name, rec.Data); !errors.Is(err, ErrExists) {
		return err == nil, err
	}
	there, err := dst.Get(ctx, rec.Name, len(rec.Data))
	if errors.Is(err, ErrTooLarge) || err == nil && !bytes.Equal(there, rec.Data) {
		return false, fmt.Errorf("%w with other content", ErrExists)
	}
	return false, err
}
