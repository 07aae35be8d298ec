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

// stampColumns are the fields of a stamp. None of them touches a record's data.
const stampColumns = `name, written_by::text AS xid, ` +
	`coalesce((extract(epoch FROM written_at) * 1000000)::bigint, 0) AS micros, xmin::text AS row_xid, ` + serverColumn

const serverColumn = `(extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint AS server`

// stampOrBlank selects stampColumns from an outer join, with an empty name if it found no row.
const stampOrBlank = `coalesce(name, ''), coalesce(xid, '0'), coalesce(micros, 0), coalesce(row_xid, '0'), ` +
	serverColumn

// A stamp is what the trigger noted in a row. A row from before the upgrade has zeros.
type stamp struct {
	name   string
	xid    uint64 // the transaction that wrote it
	micros int64  // when, since 1970
	rowXID uint32 // the row's xmin, which is new after a dump is restored
	server int64  // when the server that answered was started
}

func (s *stamp) fields() []any { return []any{&s.name, &s.xid, &s.micros, &s.rowXID, &s.server} }

func scanStamp(rows *sql.Rows) (s stamp, err error) {
	err = rows.Scan(s.fields()...)
	return s, err
}

// writtenHere reports whether the row shows that this server's transaction xid has committed. Its
// xmin is then that id, or a later one of a subtransaction. A restored row's id is another server's.
func (s stamp) writtenHere() bool { return int32(s.rowXID-uint32(s.xid)) >= 0 }

// entry gives a row another version on each server, and after each restart. That makes the index
// forget what it has only in memory, which may rest on writes that this server lacks.
func (s stamp) entry() store.Entry {
	version := strconv.FormatUint(uint64(s.rowXID), 10) + "." + strconv.FormatInt(s.micros, 36) + "." +
		strconv.FormatInt(s.server, 36)
	e := store.Entry{Name: s.name, Version: version}
	if s.micros != 0 {
		e.Written = time.UnixMicro(s.micros)
	}
	return e
}

const versionQuery = `
	SELECT ` + stampOrBlank + `, ` + isReadOnly + ` FROM (SELECT) AS one LEFT JOIN (
		SELECT ` + stampColumns + ` FROM flyway_records WHERE murmuration = $1 AND name = $2
	) AS found ON true`

// Version implements [store.Versioner], once the table has had its [Upgrade].
func (s *Store) Version(ctx context.Context, name string) (string, error) {
	if err := cmp.Or(ctx.Err(), store.CheckName(name)); err != nil {
		return "", err
	}
	var found stamp
	err := s.optional(ctx, "reading the version of "+name, func() error {
		return s.pool.read(ctx, func(c *connection) error {
			return c.QueryRowContext(ctx, versionQuery, s.name, name).Scan(append(found.fields(), &c.readOnly)...)
		})
	})
	if err != nil {
		return "", err
	} else if found.name == "" {
		return "", fmt.Errorf("%s: %w", name, store.ErrNotFound)
	}
	return found.entry().Version, nil
}

// Catalog implements [store.Cataloger], once the table has had its [Upgrade].
// Like List, it fetches a page at a time.
func (s *Store) Catalog(ctx context.Context, dir string) iter.Seq2[store.Entry, error] {
	return paged(ctx, dir, func(after, before string) (entries []store.Entry, last string, err error) {
		var page []stamp
		err = s.optional(ctx, "cataloging "+dir, func() (err error) {
			page, err = inIndexOrder(ctx, s.pool, scanStamp, `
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
