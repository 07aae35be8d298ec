package strict

import (
	"context"
	"errors"

	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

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
