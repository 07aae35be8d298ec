package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// severalQuery selects a row for each name in a list, in its order, ending with the one that
// brings their data to $4 bytes. The inner limit makes the planner look each name up by itself.
// No name has a control character, so only a record's own name is in its range.
const severalQuery = `
	SELECT ` + isReadOnly + `, wanted, size, CASE WHEN size <= $3::bigint THEN data END
	FROM (
		SELECT n, wanted, size, data, sum(size) FILTER (WHERE size <= $3::bigint)
			OVER (ORDER BY n ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS earlier
		FROM json_array_elements_text($2::text::json) WITH ORDINALITY AS list (wanted, n) LEFT JOIN LATERAL (
			SELECT octet_length(data) AS size, data FROM flyway_records
			WHERE murmuration = $1 AND name >= wanted
				AND name < CASE WHEN right(wanted, 1) = '/' THEN left(wanted, -1) || '0' ELSE wanted || chr(1) END
			ORDER BY name LIMIT 1
		) AS found ON true
	) AS measured
	WHERE coalesce(earlier, 0) < $4::bigint
	ORDER BY n`

// GetSeveral is [Store.Get] for the first of these names, in one statement. It returns at least
// one record unless there is no name, and at most 512 or about 4 MiB. A record that is absent
// or too large has that in its Err. A name that ends in a slash stands for the first record
// under that folder.
func (s *Store) GetSeveral(ctx context.Context, names []string, limit int) (page []store.Record, err error) {
	names = names[:min(len(names), limits.ListingRows)]
	for _, name := range names {
		if dir, isFolder := strings.CutSuffix(name, "/"); isFolder {
			err = cmp.Or(err, store.CheckFolder(dir))
		} else {
			err = cmp.Or(err, store.CheckName(name))
		}
	}
	if err := cmp.Or(ctx.Err(), err); err != nil || len(names) == 0 {
		return nil, err
	}
	list, err := json.Marshal(names) // as text, which every driver can send
	if err != nil {
		return nil, err
	}
	err = s.pool.read(ctx, func(c *connection) (err error) {
		page, err = collect(ctx, c, func(rows *sql.Rows) (store.Record, error) {
			var name string
			var size sql.Null[int]
			var data []byte
			err := rows.Scan(&c.readOnly, &name, &size, &data)
			return record(name, data, size, limit), err
		}, severalQuery, s.name, string(list), limit, limits.ListingPage)
		return err
	})
	if err != nil {
		return nil, failure(ctx, "reading from "+names[0]+" on", err)
	}
	return page, nil
}
