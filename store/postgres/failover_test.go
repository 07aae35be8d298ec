package postgres_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/stdlib"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// held keeps signals in the outbox, for the test to post.
type held struct{}

func (held) Name() string { return "held" }
func (held) Deliver(context.Context, transport.Parcel) (transport.Receipt, error) {
	return transport.Receipt{}, nil
}

func murmuration(t *testing.T, s store.Store, name string) *flyway.Murmuration {
	t.Helper()
	profile := flyway.Profile{DID: testutil.Must(flyway.ParseDID("did:web:" + name + ".test")), Name: name}
	m, err := flyway.Init(t.Context(), flyway.Options{Store: s, Signer: testutil.Signer(name)}, profile)
	must(t, err)
	return m
}

// newSender returns a function that signs a new tension from a peer whom m recognizes.
func newSender(t *testing.T, m *flyway.Murmuration) func() (name string, data []byte) {
	peer, ctx := murmuration(t, store.NewMemory(), "peer"), t.Context()
	testutil.Must(m.Recognize(ctx, testutil.Must(peer.Identity(ctx)), nil))
	testutil.Must(peer.Recognize(ctx, testutil.Must(m.Identity(ctx)), nil))
	return func() (string, []byte) {
		sent := testutil.Must(peer.Tension(ctx, m.DID(), flyway.Tension{Conditions: "c", Effect: "e"}, &flyway.SendOptions{Via: held{}}))
		return "flyway/inbox/peer.test/" + sent.Signal.ID() + ".yaml", sent.Signal.Envelope().InboxFile()
	}
}

func post(ctx context.Context, m *flyway.Murmuration, data []byte, patience time.Duration) (status int) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	reply := httptest.NewRecorder()
	m.Handler(nil).ServeHTTP(reply, httptest.NewRequestWithContext(ctx, http.MethodPost, "/flyway/inbox", bytes.NewReader(data)))
	return reply.Code
}

func await(t *testing.T, s store.Store, name string) {
	t.Helper()
	for range 3000 {
		if _, err := s.Get(t.Context(), name, 1<<20); !errors.Is(err, store.ErrNotFound) {
			must(t, err)
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatalf("%s did not appear", name)
}

// listening connects as lib/pq does: to cancel, it asks the server and then
// waits for the answer, which for a commit is success.
func listening(t *testing.T, address string) *sql.DB {
	config := testutil.Must(pgx.ParseConfig(address))
	config.BuildContextWatcherHandler = func(c *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: c, DeadlineDelay: time.Minute}
	}
	db := stdlib.OpenDB(*config)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestEveryAcknowledgedSignalSurvivesAFailover(t *testing.T) {
	pair, ctx := pgtest.NewPair(t), t.Context()
	s := open(t, pgtest.Connect(t, pair.Primary), "a")
	m := murmuration(t, s, "service")
	sign := newSender(t, m)
	var acknowledged []string
	offer := func(name string, data []byte, patience time.Duration, wantClass int) {
		t.Helper()
		status := post(ctx, m, data, patience)
		if status/100 == 2 {
			acknowledged = append(acknowledged, name)
		}
		if status/100 != wantClass {
			t.Errorf("the inbox answered %d, want %dxx", status, wantClass)
		}
	}
	// strand leaves a signal on the primary alone, and repeats it.
	strand := func() (name string, data []byte) {
		pair.StopStandby()
		name, data = sign()
		offer(name, data, time.Second, 5)
		await(t, s, name)
		offer(name, data, 500*time.Millisecond, 5)
		return name, data
	}

	name, data := sign()
	offer(name, data, time.Minute, 2)
	name, data = strand()
	pair.StartStandby()
	offer(name, data, time.Minute, 2)
	create(t, s, "d/kept")
	kept := wantChanges(t, s, "", "d/kept")

	name, data = strand()
	other := open(t, listening(t, pair.Primary), "a")
	for what, write := range map[string]func(context.Context) error{
		"a refused swap":     func(ctx context.Context) error { return s.Swap(ctx, name, nil, nil) },
		"a cancelled commit": func(ctx context.Context) error { return other.Create(ctx, "e/cancelled", nil) },
	} {
		ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		if err := write(ctx); !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, store.ErrChanged) {
			t.Errorf("%s without a standby: got error %v", what, err)
		}
		cancel()
	}
	unsafe := open(t, pgtest.Connect(t, with(pair.Primary, "synchronous_commit=local")), "a")
	create(t, unsafe, "d/lost")
	ahead := wantChanges(t, s, kept, "d/lost")

	pair.FailOver()
	offer(name, data, time.Minute, 5) // its database is down
	promoted := open(t, pgtest.Connect(t, pair.Standby), "a")
	if _, err := promoted.Get(ctx, name, 1<<20); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("the stranded signal: got error %v, so nothing was at stake", err)
	}
	for _, name := range acknowledged {
		if _, err := promoted.Get(ctx, name, 1<<20); err != nil {
			t.Errorf("an acknowledged signal is lost: %v", err)
		}
	}

	// A position holds on the new primary, unless that never got so far.
	wantRefusal(t, promoted, ahead, store.ErrPosition)
	var added []string
	for n := range 30 {
		added = append(added, fmt.Sprint("d/", n))
	}
	create(t, promoted, added...)
	wantRefusal(t, promoted, ahead, store.ErrPosition)
	wantChanges(t, promoted, kept, added...)
}
