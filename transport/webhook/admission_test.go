package webhook_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport/webhook"
)

func (w *world) handlerWith(opts webhook.HandlerOptions) http.Handler {
	opts.Store, opts.Inbox, opts.Logger = w.store, w.b.Box, slog.New(slog.NewTextHandler(&w.log, nil))
	return webhook.NewHandler(opts)
}

// long returns a signal from a of about size bytes.
func (w *world) long(size int) []byte {
	text := strings.Repeat("It rains. ", size/11) + "Again."
	return file(testutil.Must(w.a.Box.Tension(context.Background(), w.a.Signer, w.b.DID, envelope.Tension{Conditions: text, Effect: "mud"})))
}

func reformatted(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\n  "), []byte("\n    ")) }

// An upload is a request, in a synctest bubble, whose body comes as the test says.
// Like some middleware, its ResponseWriter has no deadlines.
type upload struct {
	*io.PipeWriter
	reply chan *httptest.ResponseRecorder
}

func startUpload(ctx context.Context, h http.Handler, start []byte) upload {
	body, writer := io.Pipe()
	u := upload{writer, make(chan *httptest.ResponseRecorder, 1)}
	go func() {
		reply := httptest.NewRecorder()
		h.ServeHTTP(reply, httptest.NewRequestWithContext(ctx, http.MethodPost, "/flyway/inbox", body))
		_ = body.Close()
		u.reply <- reply
	}()
	_, _ = u.Write(start)
	synctest.Wait()
	return u
}

func (u upload) finish(rest []byte) *httptest.ResponseRecorder {
	_, _ = u.Write(rest)
	_ = u.Close()
	return <-u.reply
}

func wantStored(t *testing.T, reply *httptest.ResponseRecorder) {
	t.Helper()
	if reply.Code != http.StatusCreated {
		t.Errorf("got %d %s", reply.Code, reply.Body)
	}
}

func wantShed(t *testing.T, reply *httptest.ResponseRecorder) {
	t.Helper()
	if wantProblem(t, reply, 503, "unavailable"); reply.Header().Get("Retry-After") != "5" {
		t.Errorf("Retry-After is %q", reply.Header().Get("Retry-After"))
	}
}

func TestASharedBudgetShedsTheLargeAndSlowFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs, opts := newWorld(t), newWorld(t), webhook.HandlerOptions{Budget: &webhook.Budget{Bytes: 2 << 20}}
		h, other := ours.handlerWith(opts), theirs.handlerWith(opts)
		small, large := ours.long(40_000), ours.long(900_000)

		honest := startUpload(t.Context(), h, small[:30_000])
		first := startUpload(t.Context(), other, make([]byte, 900_000))
		time.Sleep(time.Second)
		second := startUpload(t.Context(), other, make([]byte, 900_000))
		time.Sleep(time.Second)
		wantStored(t, post(h, large))
		wantStored(t, honest.finish(small[30_000:]))
		wantShed(t, first.finish([]byte{0}))
		wantProblem(t, second.finish(nil), 422, "malformed")
	})
}

func TestSignalsInHandAreNeverShedAndGiveTheirBytesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, release := newWorld(t), make(chan struct{})
		h := w.handlerWith(webhook.HandlerOptions{Budget: &webhook.Budget{Bytes: 1}, OnSignal: func(ctx context.Context, _ *inbox.Signal) error {
			<-release
			return ctx.Err()
		}})
		var wg sync.WaitGroup
		for range 2 {
			data := w.long(900_000)
			wg.Go(func() { wantStored(t, post(h, data)) })
			synctest.Wait()
		}
		third := w.long(900_000)
		wantShed(t, post(h, third))
		close(release)
		wg.Wait()
		wantStored(t, post(h, third))
	})
}

// heldStore holds back the first signal that is stored.
type heldStore struct {
	store.Store
	creates atomic.Int32
	release chan struct{}
}

func (s *heldStore) Create(ctx context.Context, name string, data []byte) error {
	if strings.HasPrefix(name, "flyway/inbox/") && s.creates.Add(1) == 1 {
		<-s.release
	}
	return s.Store.Create(ctx, name, data)
}

func TestWhoWaitsForABusyLane(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		held := &heldStore{Store: w.store.Store, release: make(chan struct{})}
		w.store.Store = held
		h := w.handlerWith(webhook.HandlerOptions{})
		queue := func(ctx context.Context) upload {
			u := startUpload(ctx, h, reformatted(w.long(200_000)))
			_ = u.Close()
			synctest.Wait()
			return u
		}
		busy := queue(t.Context())
		wantShed(t, <-queue(t.Context()).reply) // once it has waited too long
		ctx, hangUp := context.WithCancel(t.Context())
		gone, waiting := queue(ctx), queue(t.Context())

		start := time.Now()
		for _, data := range [][]byte{w.long(200_000), w.long(40_000), reformatted(w.long(1000))} {
			wantStored(t, post(h, data))
		}
		hangUp()
		<-gone.reply
		if waited := time.Since(start); waited > 0 || len(waiting.reply) > 0 {
			t.Errorf("the others waited %s, and %d overtook in the lane", waited, len(waiting.reply))
		}
		close(held.release)
		wantStored(t, <-busy.reply)
		wantStored(t, <-waiting.reply)
		if n := held.creates.Load(); n != 5 {
			t.Errorf("%d signals were stored, and 5 clients waited for that", n)
		}
	})
}

func TestASlowRefusalHookHoldsNoBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		h := w.handlerWith(webhook.HandlerOptions{Budget: &webhook.Budget{Bytes: 1}, OnRefusal: func(context.Context, webhook.Knock) { time.Sleep(time.Hour) }})
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() { wantProblem(t, post(h, make([]byte, 900_000)), 422, "malformed") })
			synctest.Wait()
		}
		wantStored(t, post(h, w.long(900_000)))
		wg.Wait()
	})
}

// stall posts part of a body to a server, and returns a function that waits for the reply.
func stall(t *testing.T, server *httptest.Server, size int) func() (int, http.Header) {
	conn := testutil.Must(new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String()))
	t.Cleanup(func() { _ = conn.Close() })
	testutil.Check(t, conn.SetDeadline(time.Now().Add(15*time.Second)))
	fmt.Fprintf(conn, "POST /flyway/inbox HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", size+1, make([]byte, size))
	return func() (int, http.Header) {
		reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
		testutil.Check(t, err)
		testutil.Check(t, reply.Body.Close())
		return reply.StatusCode, reply.Header
	}
}

func TestAStalledBodyIsCutOffByTheShorterDeadline(t *testing.T) {
	t.Parallel()
	const short = 50 * time.Millisecond
	for _, c := range []struct{ handler, server time.Duration }{{short, 0}, {0, short}} {
		server := httptest.NewUnstartedServer(newWorld(t).handlerWith(webhook.HandlerOptions{BodyTimeout: c.handler}))
		server.Config.ReadTimeout = c.server
		server.Start()
		t.Cleanup(server.Close)
		if status, _ := stall(t, server, 10)(); status != http.StatusRequestTimeout {
			t.Errorf("%+v: got %d", c, status)
		}
	}
}

func TestAStalledBodyIsCutOffOverHTTP2AndItsConnectionLivesOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	server := httptest.NewUnstartedServer(w.handlerWith(webhook.HandlerOptions{BodyTimeout: 500 * time.Millisecond}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	stalled, writer := io.Pipe()
	defer func() { _ = writer.Close() }()
	for i, body := range []io.Reader{stalled, bytes.NewReader(w.long(100))} {
		reply, err := server.Client().Do(testutil.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/flyway/inbox", body)))
		testutil.Check(t, err)
		if testutil.Check(t, reply.Body.Close()); reply.ProtoMajor != 2 || reply.StatusCode != []int{408, 201}[i] {
			t.Errorf("request %d got %s %s", i, reply.Proto, reply.Status)
		}
	}
}

// A watchedBody calls onRead before each read.
type watchedBody struct {
	io.ReadCloser
	onRead func()
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.onRead()
	return b.ReadCloser.Read(p)
}

func TestAShedUploadIsAnsweredAtOnce(t *testing.T) {
	h := newWorld(t).handlerWith(webhook.HandlerOptions{Budget: &webhook.Budget{Bytes: 2 << 20}})
	reading := make(chan struct{})
	onRead := sync.OnceFunc(func() { close(reading) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		watched := r.Clone(r.Context())
		watched.Body = watchedBody{r.Body, onRead}
		h.ServeHTTP(w, watched)
	}))
	t.Cleanup(server.Close)
	first := stall(t, server, 1_000_000)
	<-reading // so the first upload is both the oldest and the largest
	for range 3 {
		stall(t, server, 400_000)
	}
	if status, header := first(); status != http.StatusServiceUnavailable || header.Get("Retry-After") == "" {
		t.Errorf("got %d %v", status, header)
	}
}

func TestAFloodNeitherFillsTheLogNorHidesOtherLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		h, repeat := w.handler(nil), w.long(10)
		for range 100 {
			post(h, []byte("junk"))
			post(h, repeat)
		}
		post(h, file(tension(w.c, w.b)))
		post(h, w.long(10))
		time.Sleep(limits.LogPeriod)
		post(h, []byte("junk"))
		for text, want := range map[string]int{"code=malformed": 11, "skipped=90": 1, "new=false": 10, "new=true": 2, "code=unrecognized-sender": 1} {
			if got := strings.Count(w.log.String(), text); got != want {
				t.Errorf("%d lines have %s, want %d", got, text, want)
			}
		}
	})
}
