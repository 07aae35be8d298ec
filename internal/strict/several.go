package strict

import (
	"context"
	"errors"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

// GetsSeveral reports whether [GetSome] saves round trips in this store.
//
// It asks for the type and not for the method. A user's store that embeds PostgreSQL's, to
// encrypt records or to count reads, has the method too, but must be read through its own Get.
func GetsSeveral(s store.Store) bool {
	_, ok := unwrap(s).(*postgres.Store)
	return ok
}

// GetSome returns the records for one or more of the first names, of which there must be
// one. A record's Err is always [store.Unusable].
func GetSome(ctx context.Context, s store.Store, names []string, limit int) ([]store.Record, error) {
	if database, ok := unwrap(s).(*postgres.Store); ok {
		names = names[:min(len(names), limits.ListingRows)]
		valid := slices.IndexFunc(names, func(name string) bool { return store.CheckName(name) != nil })
		if valid < 0 {
			valid = len(names)
		}
		if valid > 1 {
			page, err := database.GetSeveral(ctx, names[:valid], limit)
			return page, asReadError(ctx, names[0], err)
		}
	}
	data, err := Wrap(s).Get(ctx, names[0], limit)
	if err != nil && !store.Unusable(err) {
		return nil, err
	}
	return []store.Record{{Name: names[0], Data: data, Err: err}}, nil
}

// GetTogether returns a few small records as they all were at one moment, in one round trip. A
// name that ends in a slash stands for the first record under that folder. It returns none unless
// [GetsSeveral] holds and all names are valid, and the caller must then read each by itself.
func GetTogether(ctx context.Context, s store.Store, limit int, names ...string) ([]store.Record, error) {
	database, ok := unwrap(s).(*postgres.Store)
	if !ok {
		return nil, nil
	}
	page, err := database.GetSeveral(ctx, names, limit)
	if errors.Is(err, store.ErrInvalidName) {
		return nil, nil
	}
	return page, asReadError(ctx, names[0], err)
}
