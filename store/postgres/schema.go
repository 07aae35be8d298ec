package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// ErrSchemaVersion means that the tables are of a version that this release
// does not know.
var ErrSchemaVersion = errors.New("unsupported schema version")

const (
	schemaVersion = 1
	schemaLock    = 0x666c79776179 // "flyway"
)

func prepare(ctx context.Context, db *sql.DB) error {
	return transact(ctx, db, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1::bigint)`, int64(schemaLock)); err != nil {
			return err
		}
		// Unlike to_regclass, a query cannot answer from a cache that predates the lock.
		var exists bool
		err := tx.QueryRowContext(ctx, `
			SELECT EXISTS (SELECT FROM pg_class WHERE relname = 'flyway_store_version' AND pg_table_is_visible(oid))`,
		).Scan(&exists)
		if err != nil {
			return err
		} else if !exists {
			return create(ctx, tx)
		}
		var version int
		err = tx.QueryRowContext(ctx, `SELECT coalesce(max(version), 0) FROM flyway_store_version`).Scan(&version)
		switch {
		case err != nil || version == schemaVersion:
			return err
		case version > schemaVersion:
			return fmt.Errorf("%w: the database has version %d and this release knows %d; upgrade flyway",
				ErrSchemaVersion, version, schemaVersion)
		default:
			return fmt.Errorf("%w: the table flyway_store_version names none", ErrSchemaVersion)
		}
	})
}

func create(ctx context.Context, tx *sql.Tx) error {
	for _, statement := range []string{
		`CREATE TABLE flyway_records (
			murmuration text COLLATE "C" NOT NULL,
			name text COLLATE "C" NOT NULL CONSTRAINT flyway_no_keys CHECK (name !~* '^flyway/keys(/|$)'),
			data bytea NOT NULL,
			PRIMARY KEY (murmuration, name))`,
		`CREATE TABLE flyway_store_version (version integer PRIMARY KEY)`,
		`INSERT INTO flyway_store_version VALUES (1)`,
	} {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
