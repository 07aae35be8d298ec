package postgres_test

import (
	"database/sql"
	"errors"
	"fmt"
	osexec "os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

// changes reads the changes under d.
func changes(t testing.TB, s *postgres.Store, after string) (names []string, next string, err error) {
	next, err = s.Changes(t.Context(), "d", after, func(e store.Entry) error {
		names = append(names, e.Name)
		return nil
	})
	return names, next, err
}

func wantChanges(t testing.TB, s *postgres.Store, after string, want ...string) (next string) {
	t.Helper()
	got, next, err := changes(t, s, after)
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("Changes = %q, %v; want %q", got, err, want)
	}
	return next
}

func wantRefusal(t *testing.T, s *postgres.Store, after string, want error) {
	t.Helper()
	if _, _, err := changes(t, s, after); !errors.Is(err, want) {
		t.Errorf("Changes: got error %v, want %v", err, want)
	}
}

func create(t testing.TB, s store.Store, names ...string) {
	t.Helper()
	for _, name := range names {
		must(t, s.Create(t.Context(), name, []byte(name)))
	}
}

// begin starts a transaction with one statement, and leaves it open.
func begin(t testing.TB, db *sql.DB, statement string) *sql.Tx {
	t.Helper()
	tx := testutil.Must(db.BeginTx(t.Context(), nil))
	_, err := tx.ExecContext(t.Context(), statement)
	must(t, err)
	return tx
}

func insert(name string) string {
	return `INSERT INTO flyway_records (murmuration, name, data) VALUES ('a', '` + name + `', '')`
}

func TestCommitsInAnyOrder(t *testing.T) {
	db := pgtest.Open(t)
	s := open(t, db, "a")
	create(t, s, "d/old")
	first := begin(t, db, `SAVEPOINT inner_one; UPDATE flyway_records SET data = '' WHERE name = 'd/old'`)
	second, undone := begin(t, db, insert("d/2")), begin(t, db, insert("d/never"))
	create(t, s, "d/3")
	at := wantChanges(t, s, "", "d/old", "d/3")
	must(t, second.Commit())
	must(t, undone.Rollback())
	at = wantChanges(t, s, at, "d/2")
	at = wantChanges(t, s, at)
	create(t, s, "d/4")
	must(t, first.Commit())
	wantChanges(t, s, wantChanges(t, s, at, "d/old", "d/4"))
}

func TestPagesSpanLateTransactions(t *testing.T) {
	const each = limits.ListingRows + 100
	db := pgtest.Open(t)
	s := open(t, db, "a")
	bulk := func(dir string) string {
		return fmt.Sprintf(`INSERT INTO flyway_records SELECT 'a', 'd/%s/' || n, '' FROM generate_series(1, %d) n`, dir, each)
	}
	late := []*sql.Tx{begin(t, db, bulk("z")), begin(t, db, bulk("m"))}
	create(t, s, "d/seen")
	at := wantChanges(t, s, "", "d/seen")
	exec(t, db, bulk("a"))
	must(t, errors.Join(late[1].Commit(), late[0].Commit()))
	got, _, err := changes(t, s, at)
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(got)))); err != nil || len(got) != 3*each || distinct != 3*each {
		t.Errorf("Changes gave %d names, %d distinct, and %v; want %d", len(got), distinct, err, 3*each)
	}
}

// counter returns a function that says how much a statistic of the table has
// grown while run ran. db must have one connection.
func counter(t *testing.T, db *sql.DB, statistic string) func(run func()) int {
	read := func() (n int) {
		exec(t, db, `SELECT pg_stat_force_next_flush()`)
		must(t, db.QueryRowContext(t.Context(), `SELECT `+statistic+`
			FROM pg_stat_user_tables JOIN pg_statio_user_tables USING (relid) WHERE relid = 'flyway_records'::regclass`).Scan(&n))
		return n
	}
	return func(run func()) int {
		before := read()
		run()
		return read() - before
	}
}

func TestTheFeedDoesNotScan(t *testing.T) {
	const n = 20_000
	for _, mode := range []string{"force_custom_plan", "force_generic_plan"} {
		for _, statistics := range []string{`SELECT`, `ANALYZE flyway_records`} {
			address := pgtest.URL(t)
			db := pgtest.Connect(t, with(address, "plan_cache_mode="+mode))
			db.SetMaxOpenConns(1)
			s := open(t, db, "a")
			exec(t, db, `ALTER TABLE flyway_records SET (autovacuum_enabled = false)`)
			long := begin(t, pgtest.Connect(t, address), insert("d/long"))
			insertMany(t, db, n)
			exec(t, db, `INSERT INTO flyway_records SELECT 'b', name, '' FROM flyway_records`)
			create(t, s, "d/last")
			exec(t, db, statistics)
			rows, at := counter(t, db, `seq_tup_read + idx_tup_fetch`), ""
			for _, step := range []struct {
				name string
				most int
				run  func()
			}{
				{"everything", n + 1000, func() { _, at, _ = changes(t, s, "") }},
				{"nothing", 10, func() { at = wantChanges(t, s, at) }},
				{"one new", 10, func() { create(t, s, "d/new"); at = wantChanges(t, s, at, "d/new") }},
				{"the long one", 10, func() { must(t, long.Commit()); wantChanges(t, s, at, "d/long") }},
				{"the catalog", n + 1000, func() { testutil.Collect(t, s.Catalog(t.Context(), "d")) }},
			} {
				if read := rows(step.run); read == 0 || read > step.most {
					t.Errorf("%s, after %s: %s took %d rows", mode, statistics, step.name, read)
				}
			}
		}
	}
}

func TestAnIdleReaderGetsPastOtherFolders(t *testing.T) {
	db := pgtest.Open(t)
	s := open(t, db, "a")
	start := wantChanges(t, s, "")
	exec(t, db, `INSERT INTO flyway_records SELECT 'a', 'e/' || n, '' FROM generate_series(1, 100) n`)
	moved := wantChanges(t, s, start)
	if moved == start || wantChanges(t, s, moved) != moved {
		t.Error("the position did not move just once")
	}
}

func TestVersionsReadNoData(t *testing.T) {
	db := pgtest.Open(t)
	db.SetMaxOpenConns(1)
	s := open(t, db, "a")
	exec(t, db, `INSERT INTO flyway_records SELECT 'a', 'd/big', string_agg(sha256(n::text::bytea), '') FROM generate_series(1, 220000) n`)
	blocks := counter(t, db, `toast_blks_hit + toast_blks_read`)
	if n := blocks(func() {
		testutil.Must(s.Version(t.Context(), "d/big"))
		testutil.Collect(t, s.Catalog(t.Context(), "d"))
		wantChanges(t, s, "", "d/big")
	}); n != 0 {
		t.Errorf("%d blocks of data were read", n)
	}
	if blocks(func() { testutil.Must(s.Get(t.Context(), "d/big", limits.Peers)) }) == 0 {
		t.Error("the count does not notice a read")
	}
}

func TestPositionsEndWithARestoredDump(t *testing.T) {
	address, dump := pgtest.URL(t), filepath.Join(t.TempDir(), "dump")
	run := func(program string, args ...string) {
		if out, err := osexec.CommandContext(t.Context(), pgtest.Program(t, program), args...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", program, err, out)
		}
	}
	db := pgtest.Connect(t, address)
	s := open(t, db, "a")
	// Ids that the other server is far from reaching.
	exec(t, db, `SET synchronous_commit = off`)
	exec(t, db, `DO $$ BEGIN FOR n IN 1..5000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$`)
	create(t, s, "d/dumped")
	at := wantChanges(t, s, "", "d/dumped")
	run("pg_dump", "-Fc", "-f", dump, address)
	other, _ := pgtest.Restartable(t)
	for _, target := range []string{other, pgtest.URL(t), address} {
		run("pg_restore", "--clean", "--if-exists", "-d", target, dump)
		restored := open(t, pgtest.Connect(t, target), "a")
		wantRefusal(t, restored, at, store.ErrPosition)
		fresh := wantChanges(t, restored, "", "d/dumped")
		create(t, restored, "d/new")
		wantChanges(t, restored, wantChanges(t, restored, fresh, "d/new"))
	}
}

// BenchmarkIdle is what a reader pays to learn that nothing is new.
func BenchmarkIdle(b *testing.B) {
	for _, n := range []int{100, 100_000} {
		db := pgtest.Open(b)
		s := open(b, db, "a")
		insertMany(b, db, n)
		create(b, s, "d/last")
		exec(b, db, `ANALYZE flyway_records`)
		_, at, err := changes(b, s, "")
		must(b, err)
		b.Run(fmt.Sprint("Changes/", n), func(b *testing.B) {
			for b.Loop() {
				wantChanges(b, s, at)
			}
		})
		b.Run(fmt.Sprint("Version/", n), func(b *testing.B) {
			for b.Loop() {
				testutil.Must(s.Version(b.Context(), "d/last"))
			}
		})
	}
}
