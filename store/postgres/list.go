package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"iter"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// pageQuery selects the next names in a range: at most $5 rows, ending with the
// one that brings their data to $6 bytes. octet_length reads only a value's header.
const pageQuery = `
	SELECT name, size, CASE WHEN size <= $4::bigint THEN data END
	FROM (
		SELECT name, size, data, sum(size) FILTER (WHERE size <= $4::bigint)
			OVER (ORDER BY name ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS earlier
		FROM (
			SELECT name, octet_length(data) AS size, data FROM flyway_records
			WHERE murmuration = $1 AND name > $2 AND name < $3
			ORDER BY name LIMIT $5::bigint
		) AS candidates
	) AS measured
	WHERE coalesce(earlier, 0) < $6::bigint
	ORDER BY name`

// List implements [store.Store]. It fetches a bounded page at a time, and holds
// no connection while the loop's body runs.
func (s *Store) List(ctx context.Context, dir string, limit int) iter.Seq2[store.Record, error] {
	return paged(ctx, dir, func(after, before string) (page []store.Record, last string, err error) {
		page, err = inIndexOrder(ctx, s.pool, func(rows *sql.Rows) (store.Record, error) {
			var name string
			var size sql.Null[int]
			var data []byte
			err := rows.Scan(&name, &size, &data)
			return record(name, data, size, limit), err
		}, pageQuery, s.name, after, before, limit, limits.ListingRows, limits.ListingPage)
		if err != nil {
			return nil, "", failure(ctx, "listing "+dir, err)
		}
		fetched := 0
		for _, rec := range page {
			fetched += len(rec.Data)
		}
		if len(page) == limits.ListingRows || fetched >= limits.ListingPage {
			last = page[len(page)-1].Name
		}
		return page, last, nil
	})
}

// paged yields what is under dir. fetch returns the first items between two
// names, and the last one's name if more may follow.
func paged[T any](
	ctx context.Context, dir string, fetch func(after, before string) (page []T, last string, err error),
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		if err := cmp.Or(ctx.Err(), store.CheckFolder(dir)); err != nil {
			yield(none, err)
			return
		}
		for after := dir + "/"; after != ""; {
			page, last, err := fetch(after, dir+"0") // "0" is the byte after "/"
			if err != nil {
				yield(none, err)
				return
			}
			for _, item := range page {
				if err := ctx.Err(); err != nil {
					yield(none, err)
					return
				}
				if !yield(item, nil) {
					return
				}
			}
			after = last
		}
	}
}

// inIndexOrder runs collect with the planner's other scans turned off, so that the query
// follows an index. Without statistics, as after an import, the planner would otherwise
// read and sort the whole folder for every page.
func inIndexOrder[T any](
	ctx context.Context, p *pool, scan func(*sql.Rows) (T, error), query string, args ...any,
) (all []T, _ error) {
	err := p.read(ctx, func(c *connection) error {
		tx, err := c.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted, ReadOnly: true})
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // nothing was written
		err = tx.QueryRowContext(ctx, `SELECT `+isReadOnly+`,
			set_config('enable_bitmapscan', 'off', true), set_config('enable_seqscan', 'off', true)`,
		).Scan(&c.readOnly, new(any), new(any))
		if err == nil {
			all, err = collect(ctx, tx, scan, query, args...)
		}
		return err
	})
	return all, err
}

// A querier is a pool, a connection or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// collect returns all of a query's rows, so that the connection is free again.
func collect[T any](
	ctx context.Context, q querier, scan func(*sql.Rows) (T, error), query string, args ...any,
) ([]T, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close() //nolint:errcheck // rows.Err reports it
	var all []T
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, rows.Err()
}
