package postgres_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
	"github.com/murmurations-ai/flyway-go/store/storetest"
)

const strictest = "default_transaction_isolation=serializable"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, db *sql.DB, name string) *postgres.Store {
	t.Helper()
	s, err := postgres.Open(t.Context(), db, name)
	must(t, err)
	return s
}

func exec(t testing.TB, db *sql.DB, statement string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), statement)
	must(t, err)
}

// with adds a parameter to a URL. pgx sends those that it does not know to the server.
func with(address, parameter string) string {
	if strings.Contains(address, "?") {
		return address + "&" + parameter
	}
	return address + "?" + parameter
}

func wantState(t *testing.T, err error, code string) {
	t.Helper()
	if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Code != code {
		t.Errorf("got error %v, want SQLSTATE %s", err, code)
	}
}

// The subtests share one database, so they also show that murmurations are kept apart.
func TestConformance(t *testing.T) {
	address := pgtest.URL(t)
	for _, c := range []struct {
		name, url   string
		connections int
	}{
		{"default", address, 8},
		{"one connection", address, 1},
		{"serializable", with(address, strictest), 8},
	} {
		t.Run(c.name, func(t *testing.T) {
			db := pgtest.Connect(t, c.url)
			db.SetMaxOpenConns(c.connections)
			db.SetMaxIdleConns(c.connections)
			storetest.Run(t, func(t *testing.T) store.Store { return open(t, db, t.Name()) })
		})
	}
}

func TestReplicasStartTogether(t *testing.T) {
	db := pgtest.Connect(t, with(pgtest.URL(t), strictest))
	db.SetMaxIdleConns(8)
	for range 4 {
		var wg sync.WaitGroup
		for n := range 8 {
			wg.Go(func() {
				s, err := postgres.Open(t.Context(), db, "a")
				if err == nil {
					err = s.Create(t.Context(), fmt.Sprint("d/", n), nil)
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		exec(t, db, `DROP TABLE flyway_records, flyway_store_version`)
	}
}

func TestUnknownSchemaVersion(t *testing.T) {
	db := pgtest.Open(t)
	open(t, db, "a")
	for _, change := range []string{`INSERT INTO flyway_store_version VALUES (2)`, `DELETE FROM flyway_store_version`} {
		exec(t, db, change)
		if _, err := postgres.Open(t.Context(), db, "a"); !errors.Is(err, postgres.ErrSchemaVersion) {
			t.Errorf("after %s: got error %v", change, err)
		}
	}
}

func TestNeedsNoRightToCreate(t *testing.T) {
	address := pgtest.URL(t)
	admin := pgtest.Connect(t, address)
	role, password := "flyway_"+strings.ToLower(rand.Text()), rand.Text()
	exec(t, admin, `REVOKE CREATE ON SCHEMA public FROM PUBLIC`)
	exec(t, admin, `CREATE ROLE `+role+` LOGIN PASSWORD '`+password+`'`)
	defer exec(t, admin, `DROP OWNED BY `+role+`; DROP ROLE `+role)
	u, err := url.Parse(address)
	must(t, err)
	u.User = url.UserPassword(role, password)
	db := pgtest.Connect(t, u.String())

	_, err = postgres.Open(t.Context(), db, "a")
	wantState(t, err, "42501") // insufficient_privilege

	open(t, admin, "a")
	exec(t, admin, `GRANT SELECT ON flyway_store_version TO `+role)
	exec(t, admin, `GRANT SELECT, INSERT, UPDATE ON flyway_records TO `+role)
	s := open(t, db, "b")
	must(t, store.Put(t.Context(), s, "d/a", []byte("one")))
	must(t, store.Put(t.Context(), s, "d/a", []byte("two")))
}

func TestNames(t *testing.T) {
	db := pgtest.Open(t)
	for _, name := range []string{"", "a\x00", "\xff", strings.Repeat("a", limits.Tenant+1)} {
		if _, err := postgres.Open(t.Context(), db, name); err == nil {
			t.Errorf("Open took the name %q", name)
		}
	}
	// Random text does not compress, so this is the largest index entry.
	random := func(n int) (text string) {
		for len(text) < n {
			text += rand.Text() + "/x"
		}
		return text[:n-1] + "x"
	}
	must(t, open(t, db, random(limits.Tenant)).Create(t.Context(), random(limits.Path), nil))

	_, err := db.ExecContext(t.Context(), `INSERT INTO flyway_records VALUES ('a', 'Flyway/KEYS/source.key', '')`)
	wantState(t, err, "23514") // check_violation
}

func TestAcknowledgedWritesSurviveACrash(t *testing.T) {
	address, restart := pgtest.Restartable(t)
	address = with(address, "synchronous_commit=off")
	s := open(t, pgtest.Connect(t, address), "a")
	for n := range 20 {
		name := fmt.Sprint("d/", n)
		must(t, s.Create(t.Context(), name, nil))
		must(t, s.Swap(t.Context(), name, nil, []byte(name)))
	}
	restart()
	s = open(t, pgtest.Connect(t, address), "a")
	for n := range 20 {
		name := fmt.Sprint("d/", n)
		if data, err := s.Get(t.Context(), name, 100); err != nil || string(data) != name {
			t.Errorf("%s holds %q, %v", name, data, err)
		}
	}
}

func TestCommitsAreSynchronous(t *testing.T) {
	address := pgtest.URL(t)
	admin := pgtest.Connect(t, address)
	open(t, admin, "a")
	exec(t, admin, `
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
			$$ BEGIN NEW.data = current_setting('synchronous_commit')::bytea; RETURN NEW; END $$;
		CREATE TRIGGER note BEFORE INSERT ON flyway_records FOR EACH ROW EXECUTE FUNCTION note()`)
	for session, want := range map[string]string{"off": "on", "remote_apply": "remote_apply"} {
		s := open(t, pgtest.Connect(t, with(address, "synchronous_commit="+session)), session)
		must(t, s.Create(t.Context(), "d/a", nil))
		if got, err := s.Get(t.Context(), "d/a", 100); err != nil || string(got) != want {
			t.Errorf("a session with %s committed with %q, %v; want %s", session, got, err, want)
		}
	}
}

func TestWaitingObeysTheContext(t *testing.T) {
	db := pgtest.Open(t)
	s := open(t, db, "a")
	tx, err := db.BeginTx(t.Context(), nil)
	must(t, err)
	_, err = tx.ExecContext(t.Context(), `LOCK TABLE flyway_records`)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := s.Create(ctx, "d/a", nil); !errors.Is(err, context.DeadlineExceeded) || store.Unusable(err) {
		t.Errorf("got error %v", err)
	}
	must(t, tx.Rollback())
}

func TestFetchesNoMoreThanItNeeds(t *testing.T) {
	db := pgtest.Open(t)
	s := open(t, db, "a")
	exec(t, db, `INSERT INTO flyway_records SELECT 'a', 'many/' || n, repeat('x', 1 << 20)::bytea FROM generate_series(1, 48) n`)
	exec(t, db, `INSERT INTO flyway_records VALUES ('a', 'huge/a', repeat('x', 48 << 20)::bytea)`)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if _, err := s.Get(t.Context(), "huge/a", limits.Record); !errors.Is(err, store.ErrTooLarge) {
		t.Errorf("Get: got error %v", err)
	}
	for dir, want := range map[string]error{"huge": store.ErrTooLarge, "many": nil} {
		for rec, err := range s.List(t.Context(), dir, limits.Record) {
			if err != nil || !errors.Is(rec.Err, want) {
				t.Errorf("List %s: got errors %v and %v", dir, err, rec.Err)
			}
			break
		}
	}
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 40<<20 {
		t.Errorf("allocated %d MiB", used>>20)
	}
}

func TestListReadsEachRowOnce(t *testing.T) {
	const n = 30_000
	db := pgtest.Open(t)
	db.SetMaxOpenConns(1)
	s := open(t, db, "a")
	// As just after an import, the planner has no statistics.
	exec(t, db, `ALTER TABLE flyway_records SET (autovacuum_enabled = false)`)
	insertMany(t, db, n)
	for _, err := range s.List(t.Context(), "d", 0) {
		must(t, err)
	}
	exec(t, db, `SELECT pg_stat_force_next_flush()`)
	var read int
	must(t, db.QueryRowContext(t.Context(), `
		SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'flyway_records'`).Scan(&read))
	if read < n || read > 2*n {
		t.Errorf("listing %d rows read %d", n, read)
	}
}

func insertMany(t testing.TB, db *sql.DB, n int) {
	t.Helper()
	exec(t, db, fmt.Sprintf(
		`INSERT INTO flyway_records SELECT 'a', 'd/' || md5(n::text), repeat('x', 1000)::bytea FROM generate_series(1, %d) n`, n))
}

func TestExportToAFolder(t *testing.T) {
	s := open(t, pgtest.Open(t), "a")
	const content = "\uFEFFa\r\n\x00\xff"
	names := []string{".well-known/did.json", "flyway/inbox/example.org%3A8443/.github/1.yaml"}
	for _, name := range names {
		must(t, s.Create(t.Context(), name, []byte(content)))
	}
	dir, err := store.OpenDir(t.TempDir())
	must(t, err)
	defer func() { must(t, dir.Close()) }()
	if n, err := store.Copy(t.Context(), dir, s); n != len(names) || err != nil {
		t.Fatalf("Copy = %d, %v", n, err)
	}
	if n, err := store.Copy(t.Context(), s, dir); n != 0 || err != nil {
		t.Errorf("Copy back = %d, %v", n, err)
	}
}

func BenchmarkList(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			db := pgtest.Open(b)
			s := open(b, db, "a")
			insertMany(b, db, n)
			for b.Loop() {
				for _, err := range s.List(b.Context(), "d", limits.Record) {
					must(b, err)
				}
			}
		})
	}
}
