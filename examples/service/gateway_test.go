package main

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
)

var (
	hosted  = []flyway.DID{did.MustParse("did:web:gateway.test"), did.MustParse("did:web:gateway.test:ops"), did.MustParse("did:web:design.test")}
	overrun = flyway.Tension{Conditions: "Reviews overrun.", Effect: "No retrospective."}
)

// startReplica runs a gateway for the hosted DIDs until stop is called.
func startReplica(t *testing.T, net *flywaytest.Network, g *gateway) (stop func()) {
	t.Helper()
	g.Logger, g.name, g.sweep = slog.New(slog.DiscardHandler), "Service", time.Second
	g.did, g.url, g.tenants = hosted[0], "https://gateway.test", hosted[1:]
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	testutil.Check(t, g.open(ctx))
	net.Handle("gateway.test", &g.mux)
	net.Handle("design.test", &g.mux)
	for _, job := range g.jobs {
		running.Go(job)
	}
	return stop
}

func TestTheGatewayAnswersThroughAnOutageARotationAndARestart(t *testing.T) {
	for name, database := range map[string]func(testing.TB) *sql.DB{"folder": func(testing.TB) *sql.DB { return nil }, "postgres": pgtest.Open} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			net, db := flywaytest.New(t), database(t)
			peer, opts := net.Add("peer"), net.Options()
			opts.Dir = t.TempDir()
			replica := func(rotate bool) func() {
				return startReplica(t, net, &gateway{Options: opts, db: db, peers: []flyway.DID{peer.DID()}, rotate: rotate})
			}
			// raise tries again, since the gateway may have yet to recognize the peer.
			raise := func() {
				for _, id := range hosted {
					sent := testutil.Must(peer.Tension(t.Context(), id, overrun, nil))
					for tries := 0; sent.Err != nil; tries++ {
						if time.Sleep(50 * time.Millisecond); tries == 400 {
							t.Fatal(sent.Err)
						}
						sent = testutil.Must(peer.Tension(t.Context(), id, overrun, nil))
					}
				}
			}
			await := func(rounds int) {
				t.Helper()
				got, want := 0, rounds*len(hosted)
				for deadline := time.Now().Add(time.Minute); got < want && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
					net.Advance(time.Minute)
					net.Sync()
					got = len(testutil.Collect(t, peer.Check(t.Context(), flyway.Filter{})))
				}
				if got != want {
					t.Fatalf("%d answers arrived, want %d", got, want)
				}
			}

			stop := replica(false)
			for _, id := range hosted {
				peer.Meet(id)
			}
			raise()
			await(1)

			// Another replica rotates and leaves; the first must sign with the new keys.
			replica(true)()
			raise()
			await(2)
			if keys := testutil.Must(testutil.Must(peer.Peers().Load(t.Context())).Keys(t.Context(), hosted[1])); len(keys) != 2 {
				t.Errorf("the peer knows %d keys of a tenant, want 2", len(keys))
			}

			peer.Down()
			raise()
			time.Sleep(1200 * time.Millisecond)
			stop()
			peer.Up()
			net.Advance(time.Minute)
			replica(false)
			await(3)
		})
	}
}

func TestConsumeResumesAtTheEventThatFailed(t *testing.T) {
	net := flywaytest.New(t)
	us, peer := net.Add("us"), net.Add("peer")
	net.Acquaint(us, peer)
	var sent, seen []string
	for range 3 {
		sent = append(sent, testutil.Must(peer.Tension(t.Context(), us.DID(), overrun, nil)).Signal.ID())
		testutil.Collect(t, us.Events(t.Context(), ""))
	}
	busy := errors.New("busy")
	restart := func() error {
		m := testutil.Must(flyway.Open(t.Context(), us.Options))
		return consume(t.Context(), m, us.Options.Store, func(_ context.Context, _ *flyway.Murmuration, e flyway.Event) error {
			if seen = append(seen, e.ID); len(seen) == 2 {
				return busy
			}
			return nil
		})
	}
	if err := errors.Join(restart(), restart(), restart()); !errors.Is(err, busy) || !slices.Equal(seen, []string{sent[0], sent[1], sent[1], sent[2]}) {
		t.Fatalf("of %v it saw %v, with the error %v", sent, seen, err)
	}

	testutil.Check(t, store.Put(t.Context(), us.Options.Store, ".gateway/cursor", []byte("from another store")))
	if err := errors.Join(restart(), restart()); err != nil || !slices.Equal(seen[4:], sent) {
		t.Errorf("after a bad cursor it saw %v, with the error %v", seen[4:], err)
	}
}
