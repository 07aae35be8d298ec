// Package postgres keeps records in PostgreSQL, for services with several
// replicas and no working tree.
//
// It uses only [database/sql], so the program chooses the driver. Call [Open]
// with a pool and a name; one database holds any number of murmurations. It
// refuses flyway/keys, so no private key reaches the database.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// Store is a [store.Store] of one murmuration's records. It caches nothing and
// holds no connection between calls.
type Store struct {
	db   *sql.DB
	name string
}

// Open returns the store called name, which is any text of 1 to 255 bytes that
// tells this murmuration from others in the database. The caller keeps db, and
// closes it.
//
// If the search path shows no flyway tables, Open creates them; replicas may do
// so at once. After that it needs only the rights to select, insert and update.
// Tables of a later release are [ErrSchemaVersion].
func Open(ctx context.Context, db *sql.DB, name string) (*Store, error) {
	if name == "" || len(name) > limits.Tenant || !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
		return nil, fmt.Errorf("postgres: the store's name %.80q is not 1 to %d bytes of UTF-8 without NUL", name, limits.Tenant)
	}
	if err := prepare(ctx, db); err != nil {
		return nil, failure(ctx, "preparing the schema", err)
	}
	return &Store{db: db, name: name}, nil
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	if err := cmp.Or(ctx.Err(), store.CheckName(name)); err != nil {
		return nil, err
	}
	var size int
	var data []byte
	err := s.db.QueryRowContext(ctx, `
		SELECT octet_length(data), CASE WHEN octet_length(data) <= $3::bigint THEN data END
		FROM flyway_records WHERE murmuration = $1 AND name = $2`,
		s.name, name, limit).Scan(&size, &data)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fmt.Errorf("%s: %w", name, store.ErrNotFound)
	} else if err != nil {
		return nil, failure(ctx, "reading "+name, err)
	}
	rec := record(name, data, size, limit)
	return rec.Data, rec.Err
}

func record(name string, data []byte, size, limit int) store.Record {
	if size > limit {
		return store.Record{Name: name, Err: fmt.Errorf("%s: %w (%d bytes, limit %d)", name, store.ErrTooLarge, size, limit)}
	}
	return store.Record{Name: name, Data: notNil(data)}
}

// Create implements [store.Store].
func (s *Store) Create(ctx context.Context, name string, data []byte) error {
	return s.write(ctx, name, func(tx *sql.Tx) error {
		done, err := changes(ctx, tx, `
			INSERT INTO flyway_records (murmuration, name, data) VALUES ($1, $2, $3)
			ON CONFLICT (murmuration, name) DO NOTHING`,
			s.name, name, notNil(data))
		if err != nil || done {
			return err
		}
		// Its writer's commit was flushed before it became visible.
		return store.ErrExists
	})
}

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, name string, old, data []byte) error {
	return s.write(ctx, name, func(tx *sql.Tx) error {
		done, err := changes(ctx, tx, `
			UPDATE flyway_records SET data = $4 WHERE murmuration = $1 AND name = $2 AND data = $3`,
			s.name, name, notNil(old), notNil(data))
		if err != nil || done {
			return err
		}
		var exists bool
		err = tx.QueryRowContext(ctx, `
			SELECT EXISTS (SELECT FROM flyway_records WHERE murmuration = $1 AND name = $2)`,
			s.name, name).Scan(&exists)
		if err != nil {
			return err
		} else if exists {
			return store.ErrChanged
		}
		return store.ErrNotFound
	})
}

func (s *Store) write(ctx context.Context, name string, run func(*sql.Tx) error) error {
	if err := cmp.Or(ctx.Err(), store.CheckName(name)); err != nil {
		return err
	}
	if err := transact(ctx, s.db, run); err != nil {
		return failure(ctx, "writing "+name, err)
	}
	return nil
}

// transact commits durably what run does, whatever the session's defaults.
func transact(ctx context.Context, db *sql.DB, run func(*sql.Tx) error) error {
	// At stricter levels, the loser of a race gets a serialization failure and no answer.
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // a no-op after Commit
	// Every other value waits for the local flush, and is the operator's to choose.
	_, err = tx.ExecContext(ctx, `
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`)
	if err != nil {
		return err
	}
	if err := run(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// changes runs a statement and reports whether it changed a row.
func changes(ctx context.Context, tx *sql.Tx, statement string, args ...any) (bool, error) {
	result, err := tx.ExecContext(ctx, statement, args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// notNil keeps an empty record from being taken for NULL, or for none.
func notNil(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// failure adds the context's error, since drivers report cancellation in their own ways.
func failure(ctx context.Context, doing string, err error) error {
	if cause := ctx.Err(); cause != nil && !errors.Is(err, cause) {
		return fmt.Errorf("postgres: %s: %w (%w)", doing, err, cause)
	}
	return fmt.Errorf("postgres: %s: %w", doing, err)
}
