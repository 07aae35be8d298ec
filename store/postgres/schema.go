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
	indexLock     = schemaLock + 1
)

// prepare creates the tables if there are none, and otherwise checks their version.
func prepare(ctx context.Context, p *pool) error {
	var exists bool
	err := p.read(ctx, func(c *connection) error {
		if err := c.QueryRowContext(ctx, `SELECT `+isReadOnly+`, `+tablesExist).Scan(&c.readOnly, &exists); err != nil {
			return err
		} else if !exists {
			return checkNoneHidden(ctx, c)
		}
		return checkVersion(ctx, c)
	})
	if err != nil || exists {
		return err
	}
	return p.transact(ctx, func(tx *sql.Tx) error {
		if err := lockSchema(ctx, tx); err != nil {
			return err
		}
		if err := tx.QueryRowContext(ctx, `SELECT `+tablesExist).Scan(&exists); err != nil {
			return err
		} else if !exists {
			return create(ctx, tx)
		}
		return checkVersion(ctx, tx)
	})
}

// tablesExist is a query because, unlike to_regclass, that cannot answer from a cache which
// predates the lock.
const tablesExist = `EXISTS (SELECT FROM pg_class WHERE relname = 'flyway_store_version' AND pg_table_is_visible(oid))`

func checkVersion(ctx context.Context, q querier) error {
	var version int
	err := q.QueryRowContext(ctx, `SELECT coalesce(max(version), 0) FROM flyway_store_version`).Scan(&version)
	switch {
	case err != nil || version == schemaVersion:
		return err
	case version > schemaVersion:
		return fmt.Errorf("%w: the database has version %d and this release knows %d; upgrade flyway",
			ErrSchemaVersion, version, schemaVersion)
	default:
		return fmt.Errorf("%w: the table flyway_store_version names none", ErrSchemaVersion)
	}
}

// lockSchema makes replicas take turns to change the schema. The lock lasts until tx
// ends.
func lockSchema(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1::bigint)`, int64(schemaLock))
	return err
}

func create(ctx context.Context, tx *sql.Tx) error {
	return execAll(ctx, tx,
		`CREATE TABLE flyway_records (
			murmuration text COLLATE "C" NOT NULL,
			name text COLLATE "C" NOT NULL CONSTRAINT flyway_no_keys CHECK (name !~* '^flyway/keys(/|$)'),
			data bytea NOT NULL,
			PRIMARY KEY (murmuration, name))`,
		`CREATE TABLE flyway_store_version (version integer PRIMARY KEY)`,
		`INSERT INTO flyway_store_version VALUES (1)`)
}

func execAll(ctx context.Context, tx *sql.Tx, statements ...string) error {
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// hiddenQuery finds tables out of sight that the role was probably meant to use:
//
//  1. the search path names their schema, which the server then passes over;
//  2. the role has rights on the table, but none on its schema; or
//  3. the search path has "$user", as by default, so nobody chose another place.
//
// Otherwise a second set of tables in another schema is taken to be intended.
const hiddenQuery = `
	SELECT quote_ident(nspname), quote_ident(current_user)
	FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, (
		SELECT array_agg(coalesce(replace(part[1], '""', '"'), lower(part[2]))) AS path
		FROM regexp_matches(current_setting('search_path'), '"((?:[^"]|"")*)"|([^,[:space:]]+)', 'g') AS part
	) AS search
	WHERE relname = 'flyway_records' AND relkind IN ('r', 'p') AND relpersistence <> 't'
		AND NOT pg_table_is_visible(c.oid)
		AND (nspname = ANY (path)
			OR has_table_privilege(c.oid, 'SELECT, INSERT') AND NOT has_schema_privilege(n.oid, 'USAGE')
			OR '$user' = ANY (path))
	ORDER BY nspname = ANY (path) DESC, has_table_privilege(c.oid, 'SELECT, INSERT') DESC, nspname LIMIT 1`

// checkNoneHidden keeps a missing grant from giving a role a second, empty store.
func checkNoneHidden(ctx context.Context, q querier) error {
	var schema, role string
	err := q.QueryRowContext(ctx, hiddenQuery).Scan(&schema, &role)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	return fmt.Errorf("flyway's tables are in the schema %[1]s, which the role %[2]s cannot see. To use them, run: "+
		"GRANT USAGE ON SCHEMA %[1]s TO %[2]s; GRANT SELECT ON %[1]s.flyway_store_version TO %[2]s; "+
		"GRANT SELECT, INSERT, UPDATE ON %[1]s.flyway_records TO %[2]s; ALTER ROLE %[2]s SET search_path = %[1]s; "+
		"For a separate store, give the role no rights on them, and a search_path of only the new schema",
		schema, role)
}
