package git

import (
	"context"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/store"
)

// ReadFiles calls read with the files on a repository's default branch, as a store.
func ReadFiles(ctx context.Context, c *Client, url string, read func(context.Context, store.Store) error) error {
	return c.withClone(ctx, url, []string{layout.Document}, func(ctx context.Context, cl *clone) error {
		return read(ctx, snapshot{cl.objects, cl.tip})
	})
}
