package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

// The steps share one pair, and each goes on from the last one's position.
func TestTheFeedOnAStandby(t *testing.T) {
	pair := pgtest.NewPair(t)
	db := pgtest.Connect(t, pair.Primary)
	primary := open(t, db, "a")
	pair.AwaitReplay()
	standby := open(t, pgtest.Connect(t, pair.Standby), "a")
	at := wantChanges(t, standby, "")
	replayed := func(want ...string) {
		t.Helper()
		pair.AwaitReplay()
		at = wantChanges(t, standby, at, want...)
		if again := wantChanges(t, standby, at); again != at {
			t.Errorf("with nothing new, the position moved from %q to %q", at, again)
		}
	}

	// Writes are held open, one of them in more subtransactions than a snapshot lists.
	held, undone := begin(t, db, insert("d/held")), begin(t, db, insert("d/never"))
	nested := begin(t, db, `DO $$ BEGIN FOR n IN 1..100 LOOP
		BEGIN INSERT INTO flyway_records VALUES ('b', 'd/' || n, ''); EXCEPTION WHEN unique_violation THEN END;
		END LOOP; END $$; SAVEPOINT inner_one; `+insert("d/nested"))
	create(t, primary, "d/1")
	replayed("d/1")
	must(t, errors.Join(nested.Commit(), undone.Rollback()))
	create(t, primary, "d/2")
	replayed("d/nested", "d/2")
	var many []string
	for n := range limits.ListingRows + 10 {
		many = append(many, fmt.Sprint("d/many/", 1000+n))
	}
	exec(t, db, fmt.Sprintf(
		`INSERT INTO flyway_records SELECT 'a', 'd/many/' || n, '' FROM generate_series(1000, %d) n`, 999+len(many)))
	replayed(many...)
	must(t, held.Commit())
	wantChanges(t, primary, at, "d/held")
	replayed("d/held")

	// The primary's position is ahead of the standby.
	catchUp := pair.Lag()
	held = begin(t, db, insert("d/late"))
	create(t, primary, "d/3")
	at = wantChanges(t, standby, wantChanges(t, primary, at, "d/3"))
	must(t, held.Commit())
	catchUp()
	replayed("d/late")

	// The standby's is ahead of the primary, where a commit waits for a second standby.
	exec(t, db, `ALTER SYSTEM SET synchronous_standby_names = '2 (*)'`)
	exec(t, db, `SELECT pg_reload_conf()`)
	waiting := make(chan error)
	go func() { waiting <- primary.Create(t.Context(), "d/4", nil) }()
	await(t, standby, "d/4")
	at = wantChanges(t, primary, wantChanges(t, standby, at, "d/4"))
	exec(t, db, `ALTER SYSTEM SET synchronous_standby_names = ''`)
	exec(t, db, `SELECT pg_reload_conf()`)
	must(t, <-waiting)

	// A write is open at the promotion, and so never lands.
	begin(t, db, insert("d/lost"))
	create(t, primary, "d/5")
	replayed("d/5")
	pair.FailOver()
	create(t, standby, "d/6")
	wantChanges(t, standby, wantChanges(t, standby, at, "d/6"))
}

// fill leaves a pool with so many idle connections.
func fill(t *testing.T, db *sql.DB, n int) {
	db.SetMaxIdleConns(n)
	for range n {
		conn := testutil.Must(db.Conn(t.Context()))
		defer func() { must(t, conn.Close()) }()
	}
}

func TestAPoolLeavesAnOldPrimaryThatIsReadOnly(t *testing.T) {
	pair, ctx := pgtest.NewPair(t), t.Context()
	// The first call of each kind after the failover must reach the new primary.
	first := map[string]func(*postgres.Store) bool{
		"Create": func(s *postgres.Store) bool { return s.Create(ctx, "e/created", nil) == nil },
		"Swap":   func(s *postgres.Store) bool { return s.Swap(ctx, "d/new", []byte("d/new"), []byte("d/new")) == nil },
		"Get":    func(s *postgres.Store) bool { return testutil.Must(s.Get(ctx, "d/new", 9)) != nil },
		"GetSeveral": func(s *postgres.Store) bool {
			return testutil.Must(s.GetSeveral(ctx, []string{"d/new"}, 9))[0].Err == nil
		},
		"Version": func(s *postgres.Store) bool { return testutil.Must(s.Version(ctx, "d/new")) != "" },
		"List":    func(s *postgres.Store) bool { return len(testutil.Collect(t, s.List(ctx, "d", 9))) == 1 },
		"Catalog": func(s *postgres.Store) bool { return len(testutil.Collect(t, s.Catalog(ctx, "d"))) == 1 },
		"Changes": func(s *postgres.Store) bool { return wantChanges(t, s, "", "d/new") != "" },
	}
	stores := map[string]*postgres.Store{}
	for name := range first {
		db := pgtest.Connect(t, pair.Writable())
		stores[name] = open(t, db, "a")
		fill(t, db, 4)
	}
	stuck := open(t, pgtest.Connect(t, pair.Primary), "a")

	pair.SwitchOver()
	create(t, open(t, pgtest.Connect(t, pair.Standby), "a"), "d/new")
	for name, call := range first {
		if !call(stores[name]) {
			t.Errorf("%s stayed on the old primary", name)
		}
	}
	// A pool that knows no other server still reads, and says why it cannot write.
	wantChanges(t, stuck, "")
	err := stuck.Create(ctx, "d/refused", nil)
	if wantState(t, err, "25006"); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got error %v", err)
	}
}

func TestAPositionIsGoodWithOrWithoutTheRightToIdentifyTheServer(t *testing.T) {
	address := pgtest.URL(t)
	admin := pgtest.Connect(t, address)
	owner := open(t, admin, "a")
	db, statements := pgtest.Counting(t, pgtest.Restricted(t, address))
	s := open(t, db, "a")
	at := wantChanges(t, s, "")
	for n, reader := range []*postgres.Store{s, owner, s} {
		if n == 0 {
			exec(t, admin, `REVOKE EXECUTE ON FUNCTION pg_control_system() FROM PUBLIC`)
		}
		create(t, owner, fmt.Sprint("d/", n))
		at = wantChanges(t, reader, at, fmt.Sprint("d/", n))
	}
	if n := statements(func() { wantChanges(t, s, at) }); n != 1 {
		t.Errorf("no news took %d statements", n)
	}
}

func TestGetSeveralAnswersAsGetDoes(t *testing.T) {
	s, ctx := open(t, pgtest.Open(t), "a"), t.Context()
	create(t, s, `d/"odd", {é}`, "d/a name that is too long to be its data")
	must(t, s.Create(ctx, "d/empty", nil))
	names := []string{"d/empty", "d/absent", "d/a name that is too long to be its data", `d/"odd", {é}`, "d/empty"}
	page := testutil.Must(s.GetSeveral(ctx, names, 20))
	for i, name := range names {
		data, err := s.Get(ctx, name, 20)
		if got, want := fmt.Sprintf("%s %#v %v", page[i].Name, page[i].Data, page[i].Err),
			fmt.Sprintf("%s %#v %v", name, data, err); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	create(t, s, "e/f/g", "e/f0", "e/h.", "e/h0")
	page = testutil.Must(s.GetSeveral(ctx, []string{"e/", "e/f", "e/h/"}, 20))
	if string(page[0].Data) != "e/f/g" || !errors.Is(page[1].Err, store.ErrNotFound) ||
		!errors.Is(page[2].Err, store.ErrNotFound) {
		t.Errorf("a folder, its name as a record's, and an empty folder: got %v", page)
	}

	must(t, s.Create(ctx, "d/big", make([]byte, limits.ListingPage)))
	if page := testutil.Must(s.GetSeveral(ctx, []string{"d/big", "d/empty"}, limits.ListingPage)); len(page) != 1 {
		t.Errorf("got %d records, though the first fills a page", len(page))
	}
	if _, err := s.GetSeveral(ctx, []string{"d/empty", "flyway/keys/x"}, 1); !errors.Is(err, store.ErrInvalidName) {
		t.Errorf("got error %v", err)
	}
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	if _, err := s.GetSeveral(cancelled, names, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("got error %v", err)
	}
}
