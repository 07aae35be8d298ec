package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// Replace writes a record that the caller read as old, where nil means that
// there was none. It returns [ErrChanged] if that is no longer so.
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
