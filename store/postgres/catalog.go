package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// stampColumns are what scanStamp reads. None of them touches a record's data.
const stampColumns = `name, written_by::text AS xid, ` +
	`coalesce((extract(epoch FROM written_at) * 1000000)::bigint, 0) AS micros, xmin::text AS row_xid`

// A stamp is what the trigger noted in a row. A row from before the upgrade has zeros.
type stamp struct {
	name   string
	xid    uint64 // the transaction that wrote it
	micros int64  // when, since 1970
	rowXID string // the row's xmin, which is new after a dump is restored
}

func scanStamp(rows *sql.Rows) (s stamp, err error) {
	err = rows.Scan(&s.name, &s.xid, &s.micros, &s.rowXID)
	return s, err
}

func (s stamp) entry() store.Entry {
	e := store.Entry{Name: s.name, Version: s.rowXID + "." + strconv.FormatInt(s.micros, 36)}
	if s.micros != 0 {
		e.Written = time.UnixMicro(s.micros)
	}
	return e
}

// Version implements [store.Versioner], once the table has had its [Upgrade].
func (s *Store) Version(ctx context.Context, name string) (string, error) {
	if err := cmp.Or(ctx.Err(), store.CheckName(name)); err != nil {
		return "", err
	}
	var found []stamp
	err := s.optional(ctx, "reading the version of "+name, func() (err error) {
		found, err = collect(ctx, s.db, scanStamp,
			`SELECT `+stampColumns+` FROM flyway_records WHERE murmuration = $1 AND name = $2`, s.name, name)
		return err
	})
	if err != nil {
		return "", err
	} else if len(found) == 0 {
		return "", fmt.Errorf("%s: %w", name, store.ErrNotFound)
	}
	return found[0].entry().Version, nil
}

// Catalog implements [store.Cataloger], once the table has had its [Upgrade].
// Like List, it fetches a page at a time.
func (s *Store) Catalog(ctx context.Context, dir string) iter.Seq2[store.Entry, error] {
	return paged(ctx, dir, func(after, before string) (entries []store.Entry, last string, err error) {
		var page []stamp
		err = s.optional(ctx, "cataloging "+dir, func() (err error) {
			page, err = inIndexOrder(ctx, s.db, scanStamp, `
				SELECT `+stampColumns+` FROM flyway_records
				WHERE murmuration = $1 AND name > $2 AND name < $3 ORDER BY name LIMIT $4::bigint`,
				s.name, after, before, limits.ListingRows)
			return err
		})
		for _, row := range page {
			entries = append(entries, row.entry())
		}
		if len(page) == limits.ListingRows {
			last = page[len(page)-1].name
		}
		return entries, last, err
	})
}
