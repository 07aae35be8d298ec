package webhook_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport/webhook"
)

const secret = "/srv/secret"

// faultyStore fails on the names that start with broken, if that is set.
type faultyStore struct {
	store.Store
	broken string
	cause  error
}

func (s *faultyStore) fault(name string) error {
	if s.broken != "" && strings.HasPrefix(name, s.broken) {
		return errors.Join(errors.New(secret), s.cause)
	}
	return nil
}

func (s *faultyStore) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	if err := s.fault(name); err != nil {
		return nil, err
	}
	return s.Store.Get(ctx, name, limit)
}

func (s *faultyStore) Create(ctx context.Context, name string, data []byte) error {
	if err := s.fault(name); err != nil {
		return err
	}
	return s.Store.Create(ctx, name, data)
}

// A world has a, who recognizes b and c, and b, who recognizes a and receives.
type world struct {
	a, b, c *testutil.Party
	store   *faultyStore
	log     bytes.Buffer
}

func newWorld(t *testing.T) *world {
	clock := new(testutil.Clock)
	w := &world{a: testutil.NewParty(t, "a", clock), c: testutil.NewParty(t, "c", clock)}
	w.store = &faultyStore{Store: testutil.NewParty(t, "b", clock).Store}
	w.b = testutil.Over(t, w.store, "b", clock)
	testutil.Acquaint(t, w.a, w.b)
	w.a.Recognize(t, w.c)
	w.c.Recognize(t, w.b)
	return w
}

func (w *world) handler(onSignal func(context.Context, *inbox.Signal) error) http.Handler {
	return webhook.NewHandler(webhook.HandlerOptions{Store: w.store, Inbox: w.b.Box, OnSignal: onSignal, Logger: slog.New(slog.NewTextHandler(&w.log, nil))})
}

func tension(from, to *testutil.Party) *inbox.Signal {
	return testutil.Must(from.Box.Tension(context.Background(), from.Signer, to.DID, envelope.Tension{Conditions: "rain", Effect: "mud"}))
}

func file(s *inbox.Signal) []byte { return s.Envelope().InboxFile() }

// rival is another valid signal under the sender and id of s.
func rival(from *testutil.Party, s *inbox.Signal) []byte {
	draft := envelope.Draft{ID: s.ID(), From: s.From(), To: s.To(), SentAt: s.SentAt(), Body: envelope.Tension{Conditions: "sun", Effect: "dust"}}
	return testutil.Must(envelope.Seal(context.Background(), from.Signer, s.Envelope().KeyID(), draft)).InboxFile()
}

func call(h http.Handler, method, path string, body io.Reader) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	h.ServeHTTP(reply, httptest.NewRequestWithContext(context.Background(), method, path, body))
	return reply
}

func post(h http.Handler, data []byte) *httptest.ResponseRecorder {
	return call(h, http.MethodPost, "/flyway/inbox", bytes.NewReader(data))
}

func wantProblem(t *testing.T, reply *httptest.ResponseRecorder, status int, code string) {
	t.Helper()
	var p struct {
		Status       int
		Code, Detail string
	}
	err := json.Unmarshal(reply.Body.Bytes(), &p)
	if err != nil || reply.Code != status || p.Status != status || p.Code != code || p.Detail == "" ||
		reply.Header().Get("Content-Type") != "application/problem+json" {
		t.Errorf("got %d %s, want %d %s", reply.Code, reply.Body, status, code)
	}
	if strings.Contains(p.Detail, secret) || strings.Contains(p.Detail, ".yaml") || strings.Contains(p.Detail, ".json") {
		t.Errorf("the reply reveals a path: %s", p.Detail)
	}
}

func TestRefusalsStoreNothing(t *testing.T) {
	w := newWorld(t)
	h := w.handler(func(context.Context, *inbox.Signal) error {
		t.Error("OnSignal was called")
		return nil
	})
	first := tension(w.a, w.b)
	w.b.Receive(t, first)
	before := testutil.Snapshot(t, w.store)
	for _, c := range []struct {
		data   []byte
		status int
		code   string
	}{
		{nil, 422, "malformed"},
		{[]byte("\xff\xfe"), 422, "malformed"},
		{make([]byte, envelope.MaxSize+1), 413, "too-large"},
		{[]byte(strings.Repeat("[", 40) + strings.Repeat("]", 40)), 413, "too-large"},
		{file(tension(w.a, w.c)), 403, "wrong-recipient"},
		{file(tension(w.c, w.b)), 403, "unrecognized-sender"},
		{bytes.Replace(file(tension(w.a, w.b)), []byte("rain"), []byte("snow"), 1), 422, "bad-signature"},
		{rival(w.a, first), 409, "conflict"},
	} {
		wantProblem(t, post(h, c.data), c.status, c.code)
	}
	unsized := &io.LimitedReader{R: bytes.NewReader(make([]byte, 3*envelope.MaxSize)), N: 3 * envelope.MaxSize}
	wantProblem(t, call(h, http.MethodPost, "/flyway/inbox", unsized), 413, "too-large")
	if read := 3*envelope.MaxSize - unsized.N; read > envelope.MaxSize+1 {
		t.Errorf("%d bytes were read", read)
	}
	cut := io.MultiReader(bytes.NewReader(file(tension(w.a, w.b))), iotest.ErrReader(io.ErrUnexpectedEOF))
	wantProblem(t, call(h, http.MethodPost, "/flyway/inbox", cut), 400, "incomplete-body")
	if !maps.Equal(before, testutil.Snapshot(t, w.store)) {
		t.Error("the store changed")
	}
}

func TestStoreFaultsGoOnlyToTheLog(t *testing.T) {
	w := newWorld(t)
	h := w.handler(nil)
	subject := w.a.Receive(t, tension(w.b, w.a))
	data := file(testutil.Must(w.a.Respond(t.Context(), w.a.Signer, subject, envelope.Response{Decision: envelope.Acknowledge}, false)))
	for _, c := range []struct {
		broken string
		cause  error
		status int
		code   string
	}{
		{".well-known/", nil, 500, "unavailable"},
		{"flyway/peers.yaml", store.ErrNotRegular, 500, "unavailable"},
		{"flyway/peers/", nil, 500, "unavailable"},
		{"flyway/inbox/", nil, 500, "unavailable"},
		{"flyway/peers/", store.ErrNotRegular, 403, "bad-recognition"},
		{"flyway/outbox/", store.ErrNotRegular, 422, "unknown-subject"},
	} {
		w.log.Reset()
		w.store.broken, w.store.cause = c.broken, c.cause
		wantProblem(t, post(h, data), c.status, c.code)
		if !strings.Contains(w.log.String(), secret) {
			t.Errorf("%s: the log lacks the cause: %s", c.broken, &w.log)
		}
	}
	w.store.broken = ".well-known/"
	wantProblem(t, call(h, http.MethodGet, "/did.json", nil), 500, "unavailable")
	w.store.broken = ""
	if reply := post(h, data); reply.Code != http.StatusCreated {
		t.Errorf("once mended: got %d %s", reply.Code, reply.Body)
	}
}

func TestOnSignalIsCalledUntilItSucceeds(t *testing.T) {
	w := newWorld(t)
	data, calls := file(tension(w.a, w.b)), 0
	h := w.handler(func(ctx context.Context, s *inbox.Signal) error {
		if stored, err := w.store.Get(ctx, s.Path(), envelope.MaxSize); err != nil || !bytes.Equal(stored, data) {
			t.Errorf("the signal is not on file yet: %v", err)
		}
		if calls++; calls == 1 {
			return errors.New(secret)
		}
		return nil
	})
	wantProblem(t, post(h, data), 503, "unavailable")
	if reply := post(h, data); reply.Code != http.StatusOK || calls != 2 {
		t.Errorf("got %d after %d calls", reply.Code, calls)
	}
}

func TestRacingPostsStoreOnce(t *testing.T) {
	w := newWorld(t)
	h, data := w.handler(nil), file(tension(w.a, w.b))
	var wg sync.WaitGroup
	statuses := make([]int, 8)
	for i := range statuses {
		wg.Go(func() { statuses[i] = post(h, data).Code })
	}
	wg.Wait()
	count := map[int]int{}
	for _, status := range statuses {
		count[status]++
	}
	if count[201] != 1 || count[200] != 7 {
		t.Errorf("got %v", statuses)
	}
}

func TestRoutes(t *testing.T) {
	w := newWorld(t)
	h, files := w.handler(nil), testutil.Snapshot(t, w.store)
	mux := http.NewServeMux()
	mux.Handle("/", h)
	mux.Handle("/kept/", h)
	mux.Handle("/cut/", http.StripPrefix("/cut", h))
	mux.Handle("/slash/", http.StripPrefix("/slash/", h))
	for _, base := range []string{"/", "/kept/", "/cut/", "/slash/"} {
		signal := tension(w.a, w.b)
		if reply := call(mux, http.MethodPost, base+"flyway/inbox", bytes.NewReader(file(signal))); reply.Code != http.StatusCreated {
			t.Errorf("%s: got %d %s", base, reply.Code, reply.Body)
		}
		for path, name := range map[string]string{
			"did.json": ".well-known/did.json", ".well-known/did.json": ".well-known/did.json",
			"flyway/entity-statement.json": "flyway/entity-statement.json",
		} {
			get, head := call(mux, http.MethodGet, base+path, nil), call(mux, http.MethodHead, base+path, nil)
			if get.Code != 200 || get.Body.String() != files[name] || head.Code != 200 || head.Body.Len() != 0 {
				t.Errorf("%s%s: got %d and %d: %s", base, path, get.Code, head.Code, get.Body)
			}
		}
		for _, path := range []string{"", "flyway/peers.yaml", "flyway/keys/source.key", signal.Path(), "xdid.json", "myflyway/inbox"} {
			wantProblem(t, call(mux, http.MethodGet, base+path, nil), 404, "not-found")
		}
		for path, allowed := range map[string]string{"flyway/inbox": "POST", "did.json": "GET, HEAD"} {
			reply := call(mux, http.MethodPut, base+path, nil)
			wantProblem(t, reply, 405, "method-not-allowed")
			if got := reply.Header().Get("Allow"); got != allowed {
				t.Errorf("%s allows %q", path, got)
			}
		}
	}
}
