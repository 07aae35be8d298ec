package webhook_test

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport/webhook"
)

func TestAnyInboxURLThatWeAdvertiseTakesSignals(t *testing.T) {
	w := newWorld(t)
	h := w.handler(nil)
	wantProblem(t, call(h, http.MethodPost, "/", nil), 404, "not-found")
	for _, path := range []string{
		"/flyway/inbox/", "//flyway//inbox//", "/flyway/./inbox", "/flyway/inbox/?from=did", "/Flyway/Inbox",
		"", "/", "/inbox", "/hooks/ops/", "/hooks/caf%C3%A9", "/a%2Fb",
	} {
		address := "https://b.example" + path
		testutil.Must(w.b.Registry.Advertise(t.Context(), address))
		if reply := call(h, http.MethodPost, address, bytes.NewReader(file(tension(w.a, w.b)))); reply.Code != http.StatusCreated {
			t.Errorf("%s: got %d %s", address, reply.Code, reply.Body)
		}
		wantProblem(t, call(h, http.MethodPost, "/elsewhere", nil), 404, "not-found")
	}
	testutil.Must(w.b.Registry.Advertise(t.Context(), "https://b.example/hooks/ops"))
	wantStored(t, call(http.StripPrefix("/hooks/", h), http.MethodPost, "/hooks/ops", bytes.NewReader(file(tension(w.a, w.b)))))
	w.store.broken = ".well-known/"
	wantProblem(t, call(h, http.MethodPost, "/hooks/ops", nil), 500, "unavailable")
}

func TestABrowserMayReadTheIdentityAndNothingElse(t *testing.T) {
	h := newWorld(t).handler(nil)
	for path, want := range map[string]string{"/.well-known/did.json": "*", "/ops/did.json": "*", "/flyway/entity-statement.json": "*", "/flyway/inbox": "", "/": ""} {
		for _, method := range []string{http.MethodGet, http.MethodHead} {
			if got := call(h, method, path, nil).Header().Get("Access-Control-Allow-Origin"); got != want {
				t.Errorf("%s %s allows %q", method, path, got)
			}
		}
	}
}

func TestTheHookSeesEachRefusalWithItsClaim(t *testing.T) {
	w := newWorld(t)
	var knocks []webhook.Knock
	h := w.handlerWith(webhook.HandlerOptions{OnRefusal: func(_ context.Context, k webhook.Knock) { knocks = append(knocks, k) }})
	stranger, astray, genuine := tension(w.c, w.b), tension(w.a, w.c), tension(w.a, w.b)
	for _, c := range []struct {
		data   []byte
		code   inbox.Code
		claims *inbox.Signal
	}{
		{[]byte("junk"), inbox.ErrMalformed, nil},
		{make([]byte, envelope.MaxSize+1), inbox.ErrTooLarge, nil},
		{file(stranger), inbox.ErrUnrecognizedSender, stranger},
		{reformatted(file(astray)), inbox.ErrWrongRecipient, astray},
		{bytes.Replace(file(genuine), []byte("rain"), []byte("snow"), 1), inbox.ErrBadSignature, genuine},
	} {
		knocks = nil
		post(h, c.data)
		if len(knocks) != 1 || knocks[0].Code != c.code || knocks[0].Detail == "" || knocks[0].RemoteAddr == "" || (knocks[0].Unverified == nil) != (c.claims == nil) {
			t.Fatalf("%s: got %+v", c.code, knocks)
		}
		if s := c.claims; s != nil {
			want := webhook.Claim{ID: s.ID(), From: s.From(), To: s.To(), Kind: s.Kind(), SentAt: s.SentAt(), KeyID: s.Envelope().KeyID()}
			if got := *knocks[0].Unverified; got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	}
	knocks = nil
	if wantStored(t, post(h, file(genuine))); knocks != nil {
		t.Errorf("a valid signal knocked: %+v", knocks)
	}
}

func TestAWithdrawnPeersSignalOnFileIsRefused(t *testing.T) {
	w := newWorld(t)
	var knock webhook.Knock
	h := w.handlerWith(webhook.HandlerOptions{OnRefusal: func(_ context.Context, k webhook.Knock) { knock = k }})
	data := file(tension(w.a, w.b))
	wantStored(t, post(h, data))
	testutil.Must(w.b.Registry.Unrecognize(t.Context(), w.b.Signer, w.b.Box, w.a.DID, ""))
	wantProblem(t, post(h, data), 403, "unrecognized-sender")
	if knock.Standing.Valid() || knock.Unverified == nil {
		t.Errorf("the knock is %+v", knock)
	}
}

func TestTheKeyHistoryAndItsListsAreServed(t *testing.T) {
	w := newWorld(t)
	h, part := w.handlerWith(webhook.HandlerOptions{Budget: &webhook.Budget{Bytes: 1}}), layout.Part(layout.VouchLists, [32]byte{1})
	for name, contentType := range map[string]string{layout.KeyHistory: "application/json", part: "text/plain; charset=utf-8"} {
		wantProblem(t, call(h, http.MethodGet, "/"+name, nil), 404, "not-found")
		data := bytes.Repeat([]byte("x"), limits.KeyHistory)
		testutil.Check(t, w.store.Create(t.Context(), name, data))
		reply := call(h, http.MethodGet, "/ops/"+name, nil)
		if header := reply.Header(); !bytes.Equal(reply.Body.Bytes(), data) || header.Get("Content-Type") != contentType || header.Get("Access-Control-Allow-Origin") != "*" {
			t.Errorf("%s: got %d, %d bytes and %v", name, reply.Code, reply.Body.Len(), header)
		}
	}
	for _, path := range []string{"/flyway/key-history/", "/flyway/key-history/../peers.yaml", "/flyway/key-history/%2e%2e/peers.yaml"} {
		wantProblem(t, call(h, http.MethodGet, path, nil), 404, "not-found")
	}
	// A peer must not take a failure for the absence of a history.
	w.store.broken = layout.KeyHistory
	wantProblem(t, call(h, http.MethodGet, "/"+layout.KeyHistory, nil), 500, "unavailable")
}

// An unreadReply blocks a write until its deadline is set, as a client does that never reads.
type unreadReply struct {
	http.ResponseWriter
	cut chan struct{}
}

func (u unreadReply) Write([]byte) (int, error) { <-u.cut; return 0, os.ErrDeadlineExceeded }

func (u unreadReply) SetWriteDeadline(time.Time) error { close(u.cut); return nil }

func TestClientsThatDoNotReadAreShed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		h := w.handlerWith(webhook.HandlerOptions{Budget: &webhook.Budget{Bytes: 2 << 20}})
		testutil.Check(t, w.store.Create(t.Context(), layout.KeyHistory, make([]byte, 900_000)))
		var ended atomic.Int32
		for range 10 {
			go func() {
				h.ServeHTTP(unreadReply{httptest.NewRecorder(), make(chan struct{})}, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/"+layout.KeyHistory, nil))
				ended.Add(1)
			}()
			time.Sleep(time.Second)
		}
		shed := ended.Load()
		if time.Sleep(limits.TurnTimeout); shed != 8 || ended.Load() != 10 {
			t.Errorf("%d were shed, and %d ended in all", shed, ended.Load())
		}
	})
}
