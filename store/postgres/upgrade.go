package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// Upgrade adds what [Store.Version], [Store.Catalog] and [Store.Changes] need:
// two columns, the trigger that fills them, and an index. It takes PostgreSQL 13
// or later, and the role that owns the tables. [Open] tries the same, but gives
// up in time and does not say why; call Upgrade from a migration to be sure.
//
// Replicas may keep running meanwhile. No row is rewritten, and they are held up
// only for moments. Calling it again is safe, also after a failure.
func Upgrade(ctx context.Context, db *sql.DB) error {
	p := &pool{db: db}
	if err := prepare(ctx, p); err != nil {
		return failure(ctx, "preparing the schema", err)
	}
	if err := upgrade(ctx, p); err != nil {
		return failure(ctx, "upgrading the table flyway_records", err)
	}
	return nil
}

// A table is what the catalog says about flyway_records.
type table struct {
	schema  string // quoted
	owned   bool   // by the current role
	stamped bool   // it has the columns, and their trigger is on
	indexed bool
}

func (t table) upgraded() bool { return t.stamped && t.indexed }

// stampTrigger selects the trigger, if it is on.
const stampTrigger = `
	SELECT oid, xmin FROM pg_trigger
	WHERE tgrelid = 'flyway_records'::regclass AND tgname = 'flyway_stamp' AND tgenabled IN ('A', 'O')`

func inspect(ctx context.Context, q querier) (t table, err error) {
	err = q.QueryRowContext(ctx, `
		SELECT relnamespace::regnamespace::text, pg_has_role(relowner, 'USAGE'), EXISTS (`+stampTrigger+`),
			EXISTS (
				SELECT FROM pg_index JOIN pg_class i ON i.oid = indexrelid
				WHERE indrelid = c.oid AND i.relname = 'flyway_changes' AND indisvalid)
		FROM pg_class c WHERE oid = 'flyway_records'::regclass`,
	).Scan(&t.schema, &t.owned, &t.stamped, &t.indexed)
	return t, err
}

// upgrade takes the next step that is missing, until none is.
func upgrade(ctx context.Context, p *pool) error {
	for tries := 0; ; {
		t, err := inspect(ctx, p.db)
		switch {
		case err != nil || t.upgraded():
			return err
		case !t.owned:
			return errors.New("only the role that owns it can")
		case !t.stamped:
			err = p.transact(ctx, func(tx *sql.Tx) error { return addStamps(ctx, tx) })
		default:
			err = addIndex(ctx, p.db)
		}
		if err == nil {
			continue
		}
		if sqlState(err) == lockNotAvailable {
			tries++
			if tries == limits.UpgradeTries {
				return fmt.Errorf("a long transaction, such as a dump, is using it: %w", err)
			}
		} else if !errors.Is(err, errBeingIndexed) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(limits.UpgradePause):
		}
	}
}

const changesIndex = `flyway_changes ON flyway_records (murmuration, written_by, name)`

// addStamps adds the columns in which each row notes the transaction and the time of
// its last write. A trigger fills them, so that no writer can leave them out.
func addStamps(ctx context.Context, tx *sql.Tx) error {
	if err := lockSchema(ctx, tx); err != nil {
		return err
	}
	t, err := inspect(ctx, tx)
	if err != nil || t.stamped {
		return err
	}
	// While ALTER TABLE waits for its lock, every other query queues behind it, so
	// that wait must be short. Autovacuum takes longer than that to yield. So a weaker
	// lock, which holds up no query, is taken first to move it aside.
	err = execAll(ctx, tx,
		fmt.Sprintf(`SET LOCAL lock_timeout = %d`, limits.UpgradeVacuum.Milliseconds()),
		`LOCK TABLE flyway_records IN SHARE UPDATE EXCLUSIVE MODE`,
		fmt.Sprintf(`SET LOCAL lock_timeout = %d`, limits.UpgradeStall.Milliseconds()),
		`ALTER TABLE flyway_records
			ADD COLUMN IF NOT EXISTS written_by xid8 NOT NULL DEFAULT '0',
			ADD COLUMN IF NOT EXISTS written_at timestamptz`,
		`CREATE OR REPLACE FUNCTION `+t.schema+`.flyway_stamp() RETURNS trigger LANGUAGE plpgsql AS $$
			BEGIN
				NEW.written_by := pg_catalog.pg_current_xact_id();
				NEW.written_at := pg_catalog.clock_timestamp();
				RETURN NEW;
			END $$`,
		// A trigger that was switched off has missed writes. A new trigger has a new
		// oid, which makes every earlier position invalid.
		`DROP TRIGGER IF EXISTS flyway_stamp ON flyway_records`,
		`CREATE TRIGGER flyway_stamp BEFORE INSERT OR UPDATE ON flyway_records
			FOR EACH ROW EXECUTE FUNCTION `+t.schema+`.flyway_stamp()`,
		`ALTER TABLE flyway_records ENABLE ALWAYS TRIGGER flyway_stamp`) // for logical replication too
	if err != nil {
		return err
	}
	var size int64
	err = tx.QueryRowContext(ctx, `SELECT pg_relation_size('flyway_records')`).Scan(&size)
	if err != nil || size > limits.UpgradeInline {
		return err
	}
	return execAll(ctx, tx, `CREATE INDEX IF NOT EXISTS `+changesIndex)
}

var errBeingIndexed = errors.New("another session is building its index")

// addIndex builds the index without blocking writers. Two such builds at once
// would deadlock, and one cannot run in a transaction, nor can a session hold a
// lock behind a pooler. So a transaction on a second connection holds the lock.
func addIndex(ctx context.Context, db *sql.DB) error {
	guard, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer guard.Rollback() //nolint:errcheck // nothing was written
	var ours bool
	err = guard.QueryRowContext(ctx, `SELECT pg_try_advisory_xact_lock($1::bigint)`, int64(indexLock)).Scan(&ours)
	if err != nil {
		return err
	} else if !ours {
		return errBeingIndexed
	}
	t, err := inspect(ctx, guard)
	if err != nil || t.indexed {
		return err
	}
	// The guard stays idle during the build, and must not time out. Running a
	// statement also releases the previous one's snapshot, which the build would wait
	// for.
	if err := execAll(ctx, guard, `SET LOCAL idle_in_transaction_session_timeout = 0`); err != nil {
		return err
	}
	if db.Stats().MaxOpenConnections == 1 {
		_ = guard.Rollback() // the build needs the only connection, so it goes without the lock
	}
	// A build that was interrupted leaves an invalid index.
	if _, err := db.ExecContext(ctx, `DROP INDEX CONCURRENTLY IF EXISTS `+t.schema+`.flyway_changes`); err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, `CREATE INDEX CONCURRENTLY `+changesIndex)
	return err
}

// optional runs a query that needs the upgrade, or returns [errors.ErrUnsupported].
// It looks afresh each time until it finds the upgrade, and again after a failure.
func (s *Store) optional(ctx context.Context, doing string, query func() error) error {
	if !s.upgraded.Load() {
		if t, err := inspect(ctx, s.pool.db); err != nil {
			return failure(ctx, doing, err)
		} else if !t.upgraded() {
			return fmt.Errorf("postgres: %s: %w until the role that owns flyway_records runs postgres.Upgrade",
				doing, errors.ErrUnsupported)
		}
		s.upgraded.Store(true)
	}
	if err := query(); err != nil {
		s.upgraded.Store(false)
		return failure(ctx, doing, err)
	}
	return nil
}
