// Package postgres keeps records in PostgreSQL, for services with several
// replicas and no working tree. Other programs do not need it.
//
// It uses only [database/sql], so the program chooses the driver. Call [Open]
// with a pool and a name; one database holds any number of murmurations. It
// refuses flyway/keys, so no private key reaches the database.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// Store is a [store.Store] of one murmuration's records, and also a
// [store.Versioner], [store.Cataloger] and [store.Feed]. It caches no record and
// holds no connection between calls.
type Store struct {
	pool *pool
	name string
	// upgraded is set once the table is known to have what [Upgrade] adds.
	upgraded atomic.Bool
	// clusterHidden is set once the role is known to lack the right to call pg_control_system.
	clusterHidden atomic.Bool
}

// Open returns the store called name, which is any text of 1 to 255 bytes that
// tells this murmuration from others in the database. The caller keeps db, and
// closes it.
//
// If the search path shows no flyway tables, Open creates them; replicas may do
// so at once. After that it needs only USAGE on their schema, and the rights to select,
// insert and update. To read, it needs no right to write, and a standby will do.
//
// Tables of a later release are [ErrSchemaVersion]. If the tables seem to be in a
// schema that the role cannot see, Open creates no others and names the remedy.
//
// Open also tries [Upgrade], for at most 30 seconds. The store works without it.
func Open(ctx context.Context, db *sql.DB, name string) (*Store, error) {
	if name == "" || len(name) > limits.Tenant || !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
		return nil, fmt.Errorf("postgres: the store's name %.80q is not 1 to %d bytes of UTF-8 without NUL",
			name, limits.Tenant)
	}
	s := &Store{pool: &pool{db: db}, name: name}
	if err := prepare(ctx, s.pool); err != nil {
		return nil, failure(ctx, "preparing the schema", err)
	}
	budget := limits.UpgradeTime
	if deadline, ok := ctx.Deadline(); ok {
		budget = min(budget, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	s.upgraded.Store(upgrade(ctx, s.pool) == nil)
	return s, nil
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	if err := cmp.Or(ctx.Err(), store.CheckName(name)); err != nil {
		return nil, err
	}
	var size sql.Null[int]
	var data []byte
	err := s.pool.read(ctx, func(c *connection) error {
		return c.QueryRowContext(ctx, `
			SELECT `+isReadOnly+`, octet_length(data), CASE WHEN octet_length(data) <= $3::bigint THEN data END
			FROM (SELECT) AS one LEFT JOIN flyway_records ON murmuration = $1 AND name = $2`,
			s.name, name, limit).Scan(&c.readOnly, &size, &data)
	})
	if err != nil {
		return nil, failure(ctx, "reading "+name, err)
	}
	rec := record(name, data, size, limit)
	return rec.Data, rec.Err
}

// record makes the result for a row, whose data was not fetched if size is over limit.
// size is null if there is no row.
func record(name string, data []byte, size sql.Null[int], limit int) store.Record {
	if !size.Valid {
		return store.Record{Name: name, Err: fmt.Errorf("%s: %w", name, store.ErrNotFound)}
	}
	if size.V > limit {
		err := fmt.Errorf("%s: %w (%d bytes, limit %d)", name, store.ErrTooLarge, size.V, limit)
		return store.Record{Name: name, Err: err}
	}
	return store.Record{Name: name, Data: notNil(data)}
}

// Create implements [store.Store]. With a synchronous standby, it returns ErrExists
// only once the standby has the existing record.
func (s *Store) Create(ctx context.Context, name string, data []byte) error {
	quick := quickWrite{`
		INSERT INTO flyway_records (murmuration, name, data) SELECT $2::text, $3::text, $4::bytea
		WHERE ` + mayCommitAtOnce + ` ON CONFLICT (murmuration, name) DO NOTHING`,
		[]any{s.name, name, notNil(data)}}
	return s.write(ctx, name, quick, func(tx *sql.Tx) (refusal, err error) {
		// On a conflict this changes nothing, but locks the row.
		done, err := changesRow(ctx, tx, `
			INSERT INTO flyway_records (murmuration, name, data) VALUES ($1, $2, $3)
			ON CONFLICT (murmuration, name) DO UPDATE SET data = excluded.data WHERE false`,
			s.name, name, notNil(data))
		if err != nil || done {
			return nil, err
		}
		return store.ErrExists, nil
	})
}

// Swap implements [store.Store]. With a synchronous standby, it returns ErrChanged
// only once the standby has the changed record.
func (s *Store) Swap(ctx context.Context, name string, old, data []byte) error {
	quick := quickWrite{`
		UPDATE flyway_records SET data = $5 WHERE murmuration = $2 AND name = $3 AND data = $4 AND ` + mayCommitAtOnce,
		[]any{s.name, name, notNil(old), notNil(data)}}
	return s.write(ctx, name, quick, func(tx *sql.Tx) (refusal, err error) {
		done, err := changesRow(ctx, tx, `
			UPDATE flyway_records SET data = $4 WHERE murmuration = $1 AND name = $2 AND data = $3`,
			s.name, name, notNil(old), notNil(data))
		if err != nil || done {
			return nil, err
		}
		err = tx.QueryRowContext(ctx, `
			SELECT true FROM flyway_records WHERE murmuration = $1 AND name = $2 FOR SHARE`,
			s.name, name).Scan(new(bool))
		if errors.Is(err, sql.ErrNoRows) {
			return store.ErrNotFound, nil
		}
		return store.ErrChanged, err
	})
}

// write tries quick. If that changes nothing, it commits what run does, and only then returns
// run's refusal, if any.
//
// A caller that is refused goes on to rely on the row that is there. That row
// may be on the primary alone, since a commit becomes visible when its wait for
// the standby is cancelled. So run locks the row before it refuses. The lock is
// logged, which makes our commit wait until the standby has all that came before.
func (s *Store) write(
	ctx context.Context, name string, quick quickWrite, run func(*sql.Tx) (refusal, err error),
) error {
	if err := cmp.Or(ctx.Err(), store.CheckName(name)); err != nil {
		return err
	}
	var refusal error
	done, err := s.pool.commitAtOnce(ctx, quick)
	if quickErr := err; !done && (err == nil || errors.Is(err, driver.ErrBadConn)) {
		err = s.pool.transact(ctx, func(tx *sql.Tx) (err error) {
			refusal, err = run(tx)
			return err
		})
		if refusal != nil && quickErr != nil {
			// The connection may have broken after the commit, so the row may be our own.
			refusal = quickErr
		}
	}
	// The context is checked even after a success. If the driver cancels the wait for
	// the standby and keeps the connection, the server reports that the commit
	// succeeded.
	if err := cmp.Or(err, ctx.Err(), refusal); err != nil {
		return failure(ctx, "writing "+name, err)
	}
	return nil
}

// An executor is a connection or a transaction.
type executor interface {
	ExecContext(ctx context.Context, statement string, args ...any) (sql.Result, error)
}

// changesRow runs a statement and reports whether it changed a row.
func changesRow(ctx context.Context, e executor, statement string, args ...any) (bool, error) {
	result, err := e.ExecContext(ctx, statement, args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// notNil turns nil into an empty slice. A driver would send nil as NULL, and a caller
// of Get would take it for no record.
func notNil(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// The server's error codes that are acted on.
const (
	notSupported        = "0A000"
	readOnlyTransaction = "25006"
	noPrivilege         = "42501"
	lockNotAvailable    = "55P03"
	duplicateStatement  = "42P05"
	unknownStatement    = "26000"
)

// sqlState returns the server's error code, which pgx and lib/pq both offer.
func sqlState(err error) string {
	type coded interface {
		error
		SQLState() string
	}
	if e, ok := errors.AsType[coded](err); ok {
		return e.SQLState()
	}
	return ""
}

// failure adds the context's error, since drivers report cancellation in their
// own ways, and the remedy for a pooler that loses prepared statements.
func failure(ctx context.Context, doing string, err error) error {
	if cause := ctx.Err(); cause != nil && !errors.Is(err, cause) {
		return fmt.Errorf("postgres: %s: %w (%w)", doing, err, cause)
	}
	if code := sqlState(err); code == duplicateStatement || code == unknownStatement {
		return fmt.Errorf("postgres: %s: %w; behind PgBouncer, add default_query_exec_mode=exec to pgx's URL",
			doing, err)
	}
	return fmt.Errorf("postgres: %s: %w", doing, err)
}
