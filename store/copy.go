package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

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
