package pgtest

import (
	"database/sql"
	"net/url"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// With adds a parameter to a URL. pgx sends those that it does not know to the server.
func With(address, name, value string) string {
	u := testutil.Must(url.Parse(address))
	query := u.Query()
	query.Set(name, value)
	u.RawQuery = query.Encode()
	return u.String()
}

// Writable returns a URL that leads to whichever of the two servers takes writes.
func (p *Pair) Writable() string {
	u := testutil.Must(url.Parse(With(p.Primary, "target_session_attrs", "read-write")))
	u.Host += "," + testutil.Must(url.Parse(p.Standby)).Host
	return u.String()
}

// AwaitReplay waits until the standby shows all that the primary has committed.
func (p *Pair) AwaitReplay() {
	p.t.Helper()
	var end string
	// A commit flushes the log, so the standby is sure to be sent all of it.
	p.exec(p.Primary, `SELECT pg_logical_emit_message(true, 'flyway', '')`)
	p.on(p.Primary, func(db *sql.DB) {
		testutil.Check(p.t, db.QueryRowContext(p.t.Context(), `SELECT pg_current_wal_flush_lsn()::text`).Scan(&end))
	})
	p.await(p.Standby, `SELECT pg_last_wal_replay_lsn() >= '`+end+`'`)
}

// Lag keeps the standby from showing later commits, until the result is called.
func (p *Pair) Lag() (catchUp func()) {
	p.t.Helper()
	p.AwaitReplay()
	p.exec(p.Standby, `SELECT pg_wal_replay_pause()`)
	p.await(p.Standby, `SELECT pg_get_wal_replay_pause_state() = 'paused'`)
	return func() {
		p.exec(p.Standby, `SELECT pg_wal_replay_resume()`)
		p.AwaitReplay()
	}
}

// SwitchOver promotes the standby. The old primary keeps its connections, but is read-only.
func (p *Pair) SwitchOver() {
	p.t.Helper()
	p.exec(p.Primary, `ALTER SYSTEM SET default_transaction_read_only = on`, `SELECT pg_reload_conf()`)
	p.await(p.Primary, `SELECT current_setting('default_transaction_read_only')::boolean
		AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_xid IS NOT NULL)`)
	p.exec(p.Standby, `SELECT pg_promote()`)
}

func (p *Pair) on(address string, work func(*sql.DB)) {
	p.t.Helper()
	db := Connect(p.t, address)
	work(db)
	testutil.Check(p.t, db.Close())
}

func (p *Pair) exec(address string, statements ...string) {
	p.t.Helper()
	p.on(address, func(db *sql.DB) {
		for _, statement := range statements {
			testutil.Must(db.ExecContext(p.t.Context(), statement))
		}
	})
}

// await repeats a query until it selects true.
func (p *Pair) await(address, query string) {
	p.t.Helper()
	p.on(address, func(db *sql.DB) {
		for range 6000 {
			var done bool
			if testutil.Check(p.t, db.QueryRowContext(p.t.Context(), query).Scan(&done)); done {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
		p.t.Fatalf("gave up waiting for: %s", query)
	})
}
