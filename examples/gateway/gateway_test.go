package gateway

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
)

var (
	hosted  = []flyway.DID{did.MustParse("did:web:gateway.test"), did.MustParse("did:web:gateway.test:ops"), did.MustParse("did:web:design.test")}
	overrun = flyway.Tension{Conditions: "Reviews overrun.", Effect: "No retrospective."}
)

// startReplica runs a gateway for the hosted DIDs until stop is called.
func startReplica(t *testing.T, net *flywaytest.Network, c Config) (g *Gateway, stop func()) {
	t.Helper()
	c.Logger = slog.New(slog.DiscardHandler)
	c.DID, c.Tenants = hosted[0], hosted[1:]
	c.Name, c.URL = "Service", "https://gateway.test"
	c.Sweep = time.Second
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	g = testutil.Must(Open(ctx, c))
	net.Handle("gateway.test", g)
	net.Handle("design.test", g)
	running.Go(g.Run)
	return g, stop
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
		_, stop := startReplica(t, net, Config{Options: opts, DB: db, Peers: []flyway.DID{peer.DID()}, Rotate: rotate})
		return stop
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

func TestTheGatewayShowsItsReadinessAndCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := flywaytest.New(t)
		peer, c := net.Add("peer"), Config{Options: net.Options()}
		c.Dir, c.Peers = t.TempDir(), []flyway.DID{peer.DID()}
		g, _ := startReplica(t, net, c)
		wantReady := func(want int) {
			t.Helper()
			time.Sleep(6 * time.Second)
			for _, host := range []string{"gateway.test", "design.test"} {
				reply := httptest.NewRecorder()
				g.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+host+"/readyz", nil))
				if reply.Code != want || len(reply.Body.String()) > len("not ready\n") {
					t.Fatalf("got %d %q, want %d", reply.Code, reply.Body, want)
				}
			}
		}
		wantReady(http.StatusOK)
		peer.Meet(hosted[0])
		peer.Down()
		testutil.Check(t, testutil.Must(peer.Tension(t.Context(), hosted[0], overrun, nil)).Err)

		// One tenant's probe cannot be written.
		probe := filepath.Join(c.Dir, "tenants", "design.test", layout.Probe)
		testutil.Check(t, errors.Join(os.Remove(probe), os.Mkdir(probe, 0o777)))
		wantReady(http.StatusServiceUnavailable)
		testutil.Check(t, os.Remove(probe))
		wantReady(http.StatusOK)

		got := g.Counters.Get(hosted[0].String()).String()
		for _, want := range []string{`"answers 201": 1`, `"passes": 4`, `"undelivered": {"unreachable": 1}`} {
			if !strings.Contains(got, want) {
				t.Errorf("the counters lack %s: %s", want, got)
			}
		}
	})
}

func TestTheGatewayIsShort(t *testing.T) {
	if lines := bytes.Count(testutil.Must(os.ReadFile("gateway.go")), []byte("\n")); lines > 200 {
		t.Errorf("it has %d lines", lines)
	}
}

// A gateway that has no cursor, as after an upgrade or a restore, gets every event again.
func TestAnEventThatComesAgainIsAnsweredOnce(t *testing.T) {
	net := flywaytest.New(t)
	us, peer := net.Add("us"), net.Add("peer")
	net.Acquaint(us, peer)
	testutil.Must(peer.Tension(t.Context(), us.DID(), overrun, nil))
	g := &Gateway{config: Config{Options: flyway.Options{Logger: slog.New(slog.DiscardHandler)}}}
	for range 2 {
		for _, e := range testutil.Collect(t, us.Events(t.Context(), "")) {
			testutil.Check(t, g.acknowledge(t.Context(), us.Murmuration, e))
		}
	}
	if got := peer.Received(); len(got) != 1 {
		t.Errorf("%d answers arrived", len(got))
	}
}
