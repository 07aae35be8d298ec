package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io/fs"
	"sync/atomic"
	"time"
)

// A pool keeps to the server that takes writes. A driver chooses its server only when it
// connects. So after a failover that leaves the old primary running, the open connections
// would refuse every write, and answer reads from the past.
//
// The first statement of each read or transaction therefore also asks whether its server is
// read-only. If it is, and we need or last had one that is not, the connection is closed and the
// call repeated.
type pool struct {
	db       *sql.DB
	writable atomic.Bool // whether the server of the last call took writes
}

// isReadOnly is that question.
const isReadOnly = `(pg_is_in_recovery() OR current_setting('default_transaction_read_only')::boolean)`

// A connection is one call's. The call scans the answer to isReadOnly into readOnly.
type connection struct {
	*sql.Conn
	readOnly bool
}

// read runs work on one connection. work must be safe to repeat.
func (p *pool) read(ctx context.Context, work func(*connection) error) error {
	return p.use(ctx, false, work)
}

func (p *pool) use(ctx context.Context, toWrite bool, work func(*connection) error) error {
	for closed, open := 0, 0; ; closed++ {
		conn, err := p.db.Conn(ctx)
		if err != nil {
			return err
		}
		c := &connection{Conn: conn}
		err = work(c)
		unfit := c.readOnly && (toWrite || p.writable.Load()) || errors.Is(err, driver.ErrBadConn)
		if unfit && closed == 0 {
			// Once so many are closed, the next is a new one. If that is no better, none is.
			open = max(1, p.db.Stats().OpenConnections)
		}
		if unfit && closed < open && ctx.Err() == nil {
			_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // which makes the pool close it
			continue
		}
		_ = conn.Close()
		if err == nil || c.readOnly {
			p.writable.Store(!c.readOnly)
		}
		return err
	}
}

// A quickWrite is one statement that commits by itself, which saves three of a transaction's four
// round trips. Its condition includes mayCommitAtOnce, so its args are $2 and on.
type quickWrite struct {
	statement string
	args      []any
}

// mayCommitAtOnce holds where a statement needs none of the settings that transact makes.
//
// It also keeps a write from landing long after its caller gave up or was killed, when another
// may have signed in its place. A transaction would then never get its COMMIT, but a statement
// that waited in a pooler or for a lock would go on. So the server's clock must be within a second
// of $1, the time of sending, and no later wait for a lock may take longer than that.
const mayCommitAtOnce = `NOT ` + isReadOnly + ` AND current_setting('synchronous_commit') <> 'off'
	AND current_setting('transaction_isolation') = 'read committed'
	AND clock_timestamp() - $1::timestamptz BETWEEN interval '-1s' AND interval '1s'
	AND set_config('lock_timeout', '1s', true) IS NOT NULL`

// commitAtOnce reports whether a write changed a row, durably. If it did not and there is no
// error, nothing was written, and a transaction has to find out why. After an error the write
// may have landed.
func (p *pool) commitAtOnce(ctx context.Context, w quickWrite) (done bool, _ error) {
	// Unlike the pool, a connection never sends a statement a second time.
	conn, err := p.db.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close() //nolint:errcheck // it only goes back to the pool
	done, err = changesRow(ctx, conn, w.statement, append([]any{time.Now()}, w.args...)...)
	switch sqlState(err) {
	case readOnlyTransaction, noPrivilege, lockNotAvailable:
		return false, nil
	}
	if done {
		p.writable.Store(true)
	}
	return done, err
}

// transact commits durably what run does, whatever the session's defaults. run may be
// called again after a rollback.
func (p *pool) transact(ctx context.Context, run func(*sql.Tx) error) error {
	var standby bool
	var commitErr error // is kept from use, since such a commit may have landed
	err := p.use(ctx, true, func(c *connection) error {
		// At stricter levels, the loser of a race gets a serialization failure and no answer.
		tx, err := c.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
		if err != nil {
			// lib/pq asks for READ WRITE, which a standby refuses at once.
			standby = sqlState(err) == notSupported
			c.readOnly = standby
			return err
		}
		defer tx.Rollback() //nolint:errcheck // a no-op after Commit
		if err := tx.QueryRowContext(ctx, beginQuery).Scan(&c.readOnly, &standby, new(any), new(any)); err != nil {
			return err
		}
		if err := run(tx); err != nil || c.readOnly {
			return err
		}
		commitErr = tx.Commit()
		return nil
	})
	if code := sqlState(err); code == readOnlyTransaction || code == noPrivilege || standby && code == notSupported {
		return &deniedError{err, standby}
	}
	return errors.Join(err, commitErr)
}

// beginQuery readies a transaction. It makes one on a read-only server read-only, whatever the
// driver asked for. Of synchronous_commit, only "off" is overridden: every other setting waits
// for the local flush, and is the operator's to choose.
const beginQuery = `
	SELECT ` + isReadOnly + `, pg_is_in_recovery(),
		CASE WHEN ` + isReadOnly + ` THEN set_config('transaction_read_only', 'on', true) END,
		CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true) END`

// A deniedError is a write that this server or role does not allow. It is [fs.ErrPermission],
// as it would be in a folder.
type deniedError struct {
	cause   error
	standby bool
}

func (e *deniedError) Error() string   { return e.cause.Error() }
func (e *deniedError) Unwrap() []error { return []error{e.cause, fs.ErrPermission} }

// Standby tells the index that this store may be behind the one that takes the writes.
func (e *deniedError) Standby() bool { return e.standby }
