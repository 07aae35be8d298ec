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
	return func(yield func(store.Record, error) bool) {
		if err := cmp.Or(ctx.Err(), store.CheckFolder(dir)); err != nil {
			yield(store.Record{}, err)
			return
		}
		// "0" is the byte after "/".
		after, before := dir+"/", dir+"0"
		for more := true; more; {
			page, err := s.page(ctx, after, before, limit)
			if err != nil {
				yield(store.Record{}, failure(ctx, "listing "+dir, err))
				return
			}
			size := 0
			for _, rec := range page {
				if err := ctx.Err(); err != nil {
					yield(store.Record{}, err)
					return
				}
				after, size = rec.Name, size+len(rec.Data)
				if !yield(rec, nil) {
					return
				}
			}
			more = len(page) == limits.ListingRows || size >= limits.ListingPage
		}
	}
}

func (s *Store) page(ctx context.Context, after, before string, limit int) ([]store.Record, error) {
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted, ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer tx.Rollback() //nolint:errcheck // nothing was written
	// Without statistics, as after an import, the planner would read and sort
	// the whole folder for every page.
	_, err = tx.ExecContext(ctx, `SELECT set_config('enable_bitmapscan', 'off', true), set_config('enable_seqscan', 'off', true)`)
	if err != nil {
		return nil, err
	}
	rows, err := tx.QueryContext(ctx, pageQuery, s.name, after, before, limit, limits.ListingRows, limits.ListingPage)
	if err != nil {
		return nil, err
	}
	defer rows.Close() //nolint:errcheck // rows.Err reports it
	var page []store.Record
	for rows.Next() {
		var name string
		var size int
		var data []byte
		if err := rows.Scan(&name, &size, &data); err != nil {
			return nil, err
		}
		page = append(page, record(name, data, size, limit))
	}
	return page, rows.Err()
}
