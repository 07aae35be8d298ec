package scenarios_test

import (
	"fmt"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

func TestEventsCostFewStatements(t *testing.T) {
	db, statements := pgtest.Counting(t, pgtest.URL(t))
	a := recipient(t, must(postgres.Open(ctx, db, "a")))
	// Tensions, our answers, and their deliveries, and then signals from many peers.
	var names []string
	var files [][]byte
	for name, data := range history(3300) {
		names, files = append(names, name), append(files, data)
	}
	must(db.ExecContext(ctx,
		`INSERT INTO flyway_records SELECT 'a', * FROM unnest($1::text[], $2::bytea[])`, names, files))
	for n := range 11 {
		peer := create(t, profile(fmt.Sprint("p", n)), flyway.Options{})
		acquaint(t, a, peer)
		for range 5 {
			delivered(peer.Tension(ctx, a.DID(), overrun, a.direct()))
		}
	}

	for _, index := range []string{"is built", "is there"} {
		m := a.replica(a.Store)
		var events []flyway.Event
		replay := statements(func() { events = testutil.Collect(t, m.Events(ctx, "")) })
		for _, e := range events {
			if e.Signal == nil || e.Signal.ID() != e.ID {
				t.Fatalf("%+v lacks its signal", e)
			}
		}
		idle := statements(func() { wantEvents(t, m, lastCursor(events)) })
		t.Logf("while the index %s, %d events take %d statements, and no news %d", index, len(events), replay, idle)
		if len(events) != 5000 || replay > 1000 || idle > 2 {
			t.Error("that is too many")
		}
	}

	cursor := lastCursor(testutil.Collect(t, a.Events(ctx, "")))
	for n := range 40 {
		a.receives(t, 10_000+n)
		cursor = lastCursor(wantEvents(t, a, cursor, "received"))
		testutil.Check(t, a.Ready(ctx))
		if idle := statements(func() { wantEvents(t, a, cursor) }); idle > 2 {
			t.Fatalf("right after news and a probe, no news takes %d statements", idle)
		}
	}
}

func TestEachEventIsJudgedAfterWhatTheLoopDidBefore(t *testing.T) {
	for name, spoil := range map[string]func(other member){
		"a peer is unrecognized": func(other member) { must(other.Unrecognize(ctx, profile("b").DID, "Enough.")) },
		"a signal is edited": func(other member) {
			name := layout.Inbox.Signal(profile("b").DID, tensionID(2))
			testutil.Check(t, store.Put(ctx, other.Store, name, append(tensionFile(2), "extra: 1\n"...)))
			must(other.Agenda(ctx, nil))
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := recipient(t, storeAt(t, pgtest.URL(t), "a"))
			a.receives(t, 1, 2)
			var valid []bool
			for e, err := range a.Events(ctx, "") {
				testutil.Check(t, err)
				if valid = append(valid, e.Signal != nil); len(valid) == 1 {
					spoil(a.replica(a.Store))
				}
			}
			if fmt.Sprint(valid) != "[true false]" {
				t.Errorf("which signals are valid: %v", valid)
			}
		})
	}
}
