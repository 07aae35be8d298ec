package scenarios_test

import (
	"bytes"
	"context"
	"errors"
	"expvar"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// counting is shown in docs/serving.md.
func counting(m *flyway.Murmuration, counters *expvar.Map) http.Handler {
	handler := m.HandlerWith(flyway.HandlerOptions{
		OnAnswer: func(_ context.Context, a flyway.Answer) {
			counters.Add(fmt.Sprintf("%d %s new=%t", a.Status, string(a.Code), a.New), 1)
		},
	})
	return handler
}

func TestTheManualsHookCounts(t *testing.T) {
	a, b, _, _ := four(t)
	counters := new(expvar.Map)
	d, file := door{a, counting(a.Murmuration, counters)}, b.seals(a, overrun)
	for _, body := range [][]byte{file, file, file, []byte("junk")} {
		d.post(body)
	}
	if got, want := counters.String(), `{"200  new=false": 2, "201  new=true": 1, "422 malformed new=false": 1}`; got != want {
		t.Errorf("got %s", got)
	}
}

// logging returns a replica of a party that logs to a buffer.
func (p party) logging() (party, *bytes.Buffer) {
	log := new(bytes.Buffer)
	p.Logger = slog.New(slog.NewTextHandler(log, nil))
	p.Murmuration = must(flyway.Open(ctx, p.Options))
	return p, log
}

func TestTheHookAndTheLogHearOfEveryAnswer(t *testing.T) {
	p := strangers(t, 3).parties
	a, b, stranger := p[0], p[1], p[2]
	acquaint(t, a.member, b.member)
	fickle := &fickleStore{Memory: a.Store.(*store.Memory)}
	a.Store = fickle
	a, log := a.logging()
	var heard []flyway.Answer
	var unhandled error
	handler := a.HandlerWith(flyway.HandlerOptions{
		Allowance: 2,
		OnSignal:  func(context.Context, *flyway.Signal) error { return unhandled },
		OnAnswer:  func(_ context.Context, answer flyway.Answer) { heard = append(heard, answer) },
	})
	ask := func(r *http.Request, want flyway.Answer, logged string) {
		t.Helper()
		heard = nil
		log.Reset()
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, r)
		if len(heard) != 1 || heard[0] != want || reply.Code != want.Status {
			t.Errorf("the answer was %d, and the hook heard %+v, want %+v", reply.Code, heard, want)
		}
		line := log.String()
		if logged != "" && !strings.Contains(line, logged) || line != "" && !strings.Contains(line, "tenant="+a.DID().String()) ||
			strings.Contains(line, "\nlevel=") || strings.Contains(line, "\x1b") || len(line) > 2000 {
			t.Errorf("after a %d the log has %q, want %q", want.Status, line, logged)
		}
	}
	get := func(method, path string) *http.Request { return httptest.NewRequestWithContext(ctx, method, path, nil) }
	post := func(body []byte) *http.Request {
		return httptest.NewRequestWithContext(ctx, http.MethodPost, "/flyway/inbox", bytes.NewReader(body))
	}
	first, fromB := b.seals(a, overrun), "from="+b.DID().String()
	hostile := `"\e[2J\nlevel=ERROR ` + strings.Repeat("a", 100_000) + `"`

	ask(get("GET", "/.well-known/did.json"), flyway.Answer{Status: 200}, "")
	ask(get("HEAD", "/flyway/entity-statement.json"), flyway.Answer{Status: 200}, "")
	ask(get("GET", "/flyway/key-history.json"), flyway.Answer{Status: 404, Code: "not-found"}, "")
	ask(get("POST", "/other"), flyway.Answer{Status: 404, Code: "not-found"}, "")
	ask(get("GET", "/flyway/inbox"), flyway.Answer{Status: 405, Code: "method-not-allowed"}, "")
	ask(post(make([]byte, 2<<20)), flyway.Answer{Status: 413, Code: inbox.ErrTooLarge}, "code=too-large")
	ask(httptest.NewRequestWithContext(ctx, "POST", "/flyway/inbox", iotest.ErrReader(errors.New("cut"))),
		flyway.Answer{Status: 400, Code: "incomplete-body"}, "cut")
	ask(post(bytes.Replace(first, []byte("from: "+b.DID().String()), []byte("from: "+hostile), 1)),
		flyway.Answer{Status: 422, Code: inbox.ErrMalformed}, "code=malformed")
	ask(post(stranger.seals(a, overrun)), flyway.Answer{Status: 403, Code: inbox.ErrUnrecognizedSender, From: stranger.DID()},
		"claimed="+stranger.DID().String())
	ask(post(first), flyway.Answer{Status: 201, From: b.DID(), New: true}, fromB)
	ask(post(first), flyway.Answer{Status: 200, From: b.DID()}, fromB)
	sealedCount.Add(-2) // so the next has the id of the first
	ask(post(b.seals(a, directive)), flyway.Answer{Status: 409, Code: "conflict", From: b.DID()}, fromB)
	fickle.broken.Store(".well-known")
	ask(post(b.seals(a, overrun)), flyway.Answer{Status: 500, Code: "unavailable", From: b.DID()}, "claimed="+b.DID().String())
	fickle.broken.Store("")
	unhandled = errors.New("busy")
	ask(post(b.seals(a, overrun)), flyway.Answer{Status: 503, Code: "unavailable", From: b.DID(), New: true}, fromB)
	ask(post(b.seals(a, overrun)), flyway.Answer{Status: 429, Code: "rate-limited", From: b.DID()}, fromB)
}

func TestRunTellsOfEachPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, _, _ := four(t)
		a.net.down[b.DID()] = true
		must(a.Tension(ctx, b.DID(), overrun, nil))
		fickle := &fickleStore{Memory: a.Store.(*store.Memory)}
		var passes []string
		a.Store, a.HTTPClient, a.AllowPrivate = fickle, flywaytest.New(t).Options().HTTPClient, true
		a.OnSync = func(_ context.Context, s *flyway.Synced, err error) {
			passes = append(passes, fmt.Sprint(len(s.Left), err != nil))
			if len(passes) == 2 {
				fickle.broken.Store(".well-known")
			}
		}
		a, log := a.logging()
		running, stop := context.WithTimeout(ctx, 12*time.Second)
		defer stop()
		wantError(t, a.Run(running), context.DeadlineExceeded)
		if got := strings.Join(passes, ", "); got != "1 false, 1 false, 0 true" {
			t.Errorf("the passes were: %s", got)
		}
		if lines := strings.Count(log.String(), "\n"); lines < 2 || strings.Count(log.String(), " tenant="+a.DID().String()) != lines {
			t.Errorf("the log is:\n%s", log)
		}
	})
}

func TestAnUndeliveredSignalSaysWhyAndAPermanentRefusalIsLogged(t *testing.T) {
	net := flywaytest.New(t)
	a, b := net.Add("a"), net.Add("b")
	a.Meet(b.DID())
	log := new(bytes.Buffer)
	a.Options.Logger = slog.New(slog.NewTextHandler(log, nil))
	m := must(flyway.Open(ctx, a.Options))
	want := func(cause transport.Cause, code inbox.Code, logged bool, via transport.Transport) {
		t.Helper()
		log.Reset()
		sent := must(m.Tension(ctx, b.DID(), overrun, &flyway.SendOptions{Via: via}))
		failure, _ := errors.AsType[*transport.Error](sent.Err)
		listed := testutil.Collect(t, m.Undelivered(ctx))[0].Receipt
		if failure.Cause != cause || failure.Code != code || sent.Receipt.Code != code || listed.Cause != cause || listed.Code != code {
			t.Errorf("got %+v and %+v, want %s and %q", *failure, listed, cause, string(code))
		}
		if line := log.String(); logged != (strings.Contains(line, "cause="+string(cause)) && strings.Contains(line, sent.Signal.ID())) {
			t.Errorf("after %s the log has %q", cause, line)
		}
		must(m.Abandon(ctx, sent.Signal))
	}
	want(transport.CauseRefused, inbox.ErrUnrecognizedSender, true, nil)
	want(transport.CauseHandOver, "", false, transport.None())
	want(transport.CauseNoRoute, "", false, transport.ToDir(t.TempDir()))
	want(transport.CauseTransport, "", true, transport.ToStore(a.Options.Store))
	answerWith(net, b, 413, "")
	want(transport.CauseTransport, inbox.ErrTooLarge, true, nil)
	for status, cause := range map[int]transport.Cause{
		200: transport.CauseUnavailable, 404: transport.CauseUnavailable, 503: transport.CauseUnavailable,
		429: transport.CauseRateLimited, 410: transport.CauseRefused,
	} {
		answerWith(net, b, status, "")
		want(cause, "", status == 410, nil)
	}
	b.Down()
	want(transport.CauseUnreachable, "", false, nil)
}
