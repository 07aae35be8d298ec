package gateway

import (
	"context"
	"database/sql"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
)

var (
	hosted  = []flyway.DID{did.MustParse("did:web:gateway.test"), did.MustParse("did:web:gateway.test:ops"), did.MustParse("did:web:design.test")}
	overrun = flyway.Tension{Conditions: "Reviews overrun.", Effect: "No retrospective."}
)

// startReplica runs a gateway for the hosted DIDs until stop is called.
func startReplica(t *testing.T, net *flywaytest.Network, c Config) (stop func()) {
	t.Helper()
	c.Logger = slog.New(slog.DiscardHandler)
	c.DID, c.Tenants = hosted[0], hosted[1:]
	c.Name, c.URL = "Service", "https://gateway.test"
	c.Sweep = time.Second
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	g := testutil.Must(Open(ctx, c))
	net.Handle("gateway.test", g)
	net.Handle("design.test", g)
	running.Go(g.Run)
	return stop
}

func TestTheGatewayAnswersThroughAnOutageARotationAndARestart(t *testing.T) {
	// With folders nothing leaves the process, so the waits can pass on a fake clock.
	t.Run("folder", func(t *testing.T) { synctest.Test(t, func(t *testing.T) { answerThroughTrouble(t, nil) }) })
	t.Run("postgres", func(t *testing.T) { answerThroughTrouble(t, pgtest.Open(t)) })
}

func answerThroughTrouble(t *testing.T, db *sql.DB) {
	net := flywaytest.New(t)
	peer, opts := net.Add("peer"), net.Options()
	opts.Dir = t.TempDir()
	replica := func(rotate bool) func() {
		return startReplica(t, net, Config{Options: opts, DB: db, Peers: []flyway.DID{peer.DID()}, Rotate: rotate})
	}
	// raise tries again, since the gateway may have yet to recognize the peer.
	raise := func() {
		for _, id := range hosted {
			sent := testutil.Must(peer.Tension(t.Context(), id, overrun, nil))
			for tries := 0; sent.Err != nil; tries++ {
				if tries == 400 {
					t.Fatal(sent.Err)
				}
				time.Sleep(50 * time.Millisecond)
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
	time.Sleep(1200 * time.Millisecond) // so that the gateway answers, and fails to deliver
	stop()
	peer.Up()
	net.Advance(time.Minute)
	replica(false)
	await(3)
}
