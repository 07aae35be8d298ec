package postgres_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
)

func wantRecord(t *testing.T, s store.Store, want string) {
	t.Helper()
	const name = "d/a"
	if got, err := s.Get(t.Context(), name, 100); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func TestAWriteIsOneStatement(t *testing.T) {
	address := pgtest.URL(t)
	for name, address := range map[string]string{"direct": address, "pooled": pgtest.Pooled(t, address)} {
		db, statements := pgtest.Counting(t, address)
		s := open(t, db, name)
		if got := statements(func() {
			must(t, s.Create(t.Context(), "d/a", nil))
			must(t, s.Swap(t.Context(), "d/a", nil, []byte("new")))
		}); got != 2 {
			t.Errorf("%s: two writes took %d statements", name, got)
		}
		wantRecord(t, s, "new")
	}
}

// killable returns a pool of one connection. kill closes that without a word to the server, as
// the death of a process would.
func killable(t *testing.T, address string) (db *sql.DB, kill func()) {
	config := testutil.Must(pgx.ParseConfig(address))
	config.RuntimeParams["application_name"] = "killable"
	var only atomic.Pointer[net.Conn]
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, host string) (net.Conn, error) {
		if only.Load() != nil {
			return nil, net.ErrClosed // or the driver would ask the server to cancel
		}
		conn, err := dial(ctx, network, host)
		only.Store(&conn)
		return conn, err
	}
	db = stdlib.OpenDB(*config)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { _ = db.Close() })
	return db, func() { must(t, (*only.Load()).Close()) }
}

func TestTheWriteOfAKilledProcessDoesNotLandLater(t *testing.T) {
	for name, lock := range map[string]string{
		"behind a table's lock": `LOCK TABLE flyway_records`,
		"behind a row's lock":   `SELECT FROM flyway_records FOR UPDATE`,
	} {
		t.Run(name, func(t *testing.T) {
			address, ctx := pgtest.URL(t), t.Context()
			admin := pgtest.Connect(t, address)
			s := open(t, admin, "a")
			awaitSession := func(test string) {
				t.Helper()
				for deadline, holds := time.Now().Add(time.Minute), false; !holds; time.Sleep(5 * time.Millisecond) {
					must(t, admin.QueryRowContext(ctx, `SELECT `+test+` FROM pg_stat_activity
						WHERE datname = current_database() AND application_name = 'killable'`).Scan(&holds))
					if time.Now().After(deadline) {
						t.Fatalf("it never held that %s", test)
					}
				}
			}
			db, kill := killable(t, address)
			doomed := open(t, db, "a")
			must(t, doomed.Create(ctx, "d/a", nil))
			// The driver has now prepared the statement, so it sends the next one whole.
			must(t, doomed.Swap(ctx, "d/a", nil, []byte("old")))

			tx := testutil.Must(admin.BeginTx(ctx, nil))
			testutil.Must(tx.ExecContext(ctx, lock))
			outcome := make(chan error)
			go func() { outcome <- doomed.Swap(ctx, "d/a", []byte("old"), []byte("late")) }()
			awaitSession(`coalesce(bool_or(wait_event_type = 'Lock'), false)`)
			kill()
			if err := <-outcome; err == nil {
				t.Error("the write succeeded")
			}
			time.Sleep(1500 * time.Millisecond)
			must(t, tx.Rollback())
			awaitSession(`count(*) = 0`)
			wantRecord(t, s, "old")
		})
	}
}

func TestAWriteOutwaitsALock(t *testing.T) {
	db, ctx := pgtest.Open(t), t.Context()
	s := open(t, db, "a")
	must(t, s.Create(ctx, "d/a", nil))
	tx := testutil.Must(db.BeginTx(ctx, nil))
	testutil.Must(tx.ExecContext(ctx, `SELECT FROM flyway_records FOR UPDATE`))
	time.AfterFunc(1500*time.Millisecond, func() { _ = tx.Rollback() })
	must(t, s.Swap(ctx, "d/a", nil, []byte("new")))
	wantRecord(t, s, "new")
}

// A breakingConnector's connections pass the next statement that returns no rows to instead.
type breakingConnector struct {
	driver.Connector
	instead func(send func()) error
}

func (b *breakingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := b.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return breakingConn{conn.(*stdlib.Conn), b}, nil
}

type breakingConn struct {
	*stdlib.Conn
	connector *breakingConnector
}

func (c breakingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	instead := c.connector.instead
	if c.connector.instead = nil; instead == nil {
		return c.Conn.ExecContext(ctx, query, args)
	}
	return nil, instead(func() { testutil.Must(c.Conn.ExecContext(ctx, query, args)) })
}

func TestAWriteIsNotRefusedForItsOwnRow(t *testing.T) {
	connector := &breakingConnector{Connector: stdlib.GetConnector(*testutil.Must(pgx.ParseConfig(pgtest.URL(t))))}
	db, ctx := sql.OpenDB(connector), t.Context()
	t.Cleanup(func() { _ = db.Close() })
	s := open(t, db, "a")

	connector.instead = func(func()) error { return driver.ErrBadConn }
	must(t, s.Create(ctx, "d/a", nil))

	connector.instead = func(send func()) error { send(); return driver.ErrBadConn }
	if err := s.Swap(ctx, "d/a", nil, []byte("new")); err == nil || errors.Is(err, store.ErrChanged) {
		t.Errorf("a connection broke after the commit: got error %v", err)
	}
	wantRecord(t, s, "new")
}
