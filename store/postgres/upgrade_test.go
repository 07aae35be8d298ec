package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
	"github.com/murmurations-ai/flyway-go/store/storetest"
)

// firstSchema is what the first release creates.
const firstSchema = `
	CREATE TABLE flyway_records (
		murmuration text COLLATE "C" NOT NULL,
		name text COLLATE "C" NOT NULL CONSTRAINT flyway_no_keys CHECK (name !~* '^flyway/keys(/|$)'),
		data bytea NOT NULL,
		PRIMARY KEY (murmuration, name));
	CREATE TABLE flyway_store_version (version integer PRIMARY KEY);
	INSERT INTO flyway_store_version VALUES (1)`

// large is enough rows for the index to be built beside the writers.
const large = 6000

func firstRelease(t testing.TB, rows int) (address string, db *sql.DB) {
	address = pgtest.URL(t)
	db = pgtest.Connect(t, address)
	exec(t, db, firstSchema)
	insertMany(t, db, rows)
	return address, db
}

func wantAll(t *testing.T, s *postgres.Store, want int) {
	t.Helper()
	if got, _, err := changes(t, s, ""); len(got) != want || err != nil {
		t.Errorf("Changes gave %d records and %v, want %d", len(got), err, want)
	}
}

func TestARoleThatCannotUpgrade(t *testing.T) {
	address, owner := firstRelease(t, 0)
	db := pgtest.Connect(t, pgtest.Restricted(t, address))
	storetest.Run(t, func(t *testing.T) store.Store { return open(t, db, t.Name()) })
	s := open(t, db, "a")
	create(t, s, "d/before")
	wantRefusal(t, s, "", errors.ErrUnsupported)
	if _, err := s.Version(t.Context(), "d/before"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("Version: got error %v", err)
	}
	if err := postgres.Upgrade(t.Context(), db); err == nil || !strings.Contains(err.Error(), "owns") {
		t.Errorf("Upgrade: got error %v", err)
	}

	must(t, postgres.Upgrade(t.Context(), owner))
	at := wantChanges(t, s, "", "d/before")
	version := testutil.Must(s.Version(t.Context(), "d/before"))
	must(t, store.Put(t.Context(), s, "d/before", nil))
	wantChanges(t, s, at, "d/before")
	if testutil.Must(s.Version(t.Context(), "d/before")) == version {
		t.Error("the version did not change")
	}
}

func TestReplicasUpgradeTogetherAndRewriteNothing(t *testing.T) {
	for _, replicas := range []int{1, 6} {
		address, db := firstRelease(t, large)
		file := func() (id int) {
			must(t, db.QueryRowContext(t.Context(), `SELECT pg_relation_filenode('flyway_records')::bigint`).Scan(&id))
			return id
		}
		before, pool := file(), pgtest.Connect(t, pgtest.Pooled(t, address))
		pool.SetMaxOpenConns(replicas)
		var wg sync.WaitGroup
		for range replicas {
			wg.Go(func() { wantAll(t, testutil.Must(postgres.Open(t.Context(), pool, "a")), large) })
		}
		wg.Wait()
		if file() != before {
			t.Error("the table was rewritten")
		}
	}
}

func TestOpenOutlastsWhatHoldsUpTheUpgrade(t *testing.T) {
	for name, statement := range map[string]string{
		"a lock":          `SELECT FROM flyway_records LIMIT 1`,
		"an old snapshot": `SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1`,
	} {
		t.Run(name, func(t *testing.T) {
			_, db := firstRelease(t, large)
			long := begin(t, db, statement)
			ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
			defer cancel()
			s, err := postgres.Open(ctx, db, "a")
			must(t, err)
			create(t, s, "d/meanwhile")
			wantRefusal(t, s, "", errors.ErrUnsupported)
			must(t, long.Rollback())
			open(t, db, "b")
			wantAll(t, s, large+1)
		})
	}
}

func TestATriggerThatWasOff(t *testing.T) {
	db := pgtest.Open(t)
	s := open(t, db, "a")
	at := wantChanges(t, s, "")
	exec(t, db, `ALTER TABLE flyway_records DISABLE TRIGGER USER`)
	create(t, s, "d/unnoted")
	wantRefusal(t, s, at, errors.ErrUnsupported)
	must(t, postgres.Upgrade(t.Context(), db))
	wantRefusal(t, s, at, store.ErrPosition)
	wantChanges(t, s, "", "d/unnoted")
}

// BenchmarkUpgrade reports the longest that a write took meanwhile.
func BenchmarkUpgrade(b *testing.B) {
	for range b.N {
		b.StopTimer()
		_, db := firstRelease(b, 1_000_000)
		exec(b, db, `CHECKPOINT`)
		done := make(chan error)
		b.StartTimer()
		go func() { done <- postgres.Upgrade(b.Context(), db) }()
		var longest time.Duration
		for n, upgrading := 0, true; upgrading; n++ {
			start := time.Now()
			exec(b, db, insert(fmt.Sprint("e/", n)))
			longest = max(longest, time.Since(start))
			select {
			case err := <-done:
				must(b, err)
				upgrading = false
			case <-time.After(10 * time.Millisecond):
			}
		}
		b.ReportMetric(float64(longest.Milliseconds()), "ms/longest-write")
	}
}
