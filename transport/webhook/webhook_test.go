package webhook_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/webhook"
)

func serve(t *testing.T, h http.Handler) (*webhook.Transport, string) {
	server := httptest.NewTLSServer(h)
	t.Cleanup(server.Close)
	return webhook.New(webhook.Options{HTTPClient: server.Client(), AllowPrivate: true}), server.URL
}

func parcel(s *inbox.Signal, url string) transport.Parcel {
	return transport.Parcel{From: s.From(), To: s.To(), ID: s.ID(), Path: inbox.Path(s.From(), s.ID()), Data: file(s), InboxURL: url}
}

func TestDeliver(t *testing.T) {
	w := newWorld(t)
	mux := http.NewServeMux()
	mux.Handle("/", w.handler(nil))
	mux.Handle("/moved", http.RedirectHandler("/flyway/inbox", http.StatusPermanentRedirect))
	mux.Handle("/found", http.RedirectHandler("/did.json", http.StatusFound))
	sender, base := serve(t, mux)
	signal := tension(w.a, w.b)
	for _, url := range []string{"", base + "/found", base + "/nowhere", strings.Replace(base, "https", "http", 1)} {
		if r, err := sender.Deliver(t.Context(), parcel(signal, url)); err == nil || r.Delivered || r.State != transport.Recorded {
			t.Errorf("%q: got %+v, %v", url, r, err)
		}
	}
	p := parcel(signal, base+"/flyway/inbox")
	if _, err := webhook.New(webhook.Options{}).Deliver(t.Context(), p); !errors.Is(err, did.ErrPrivateAddress) {
		t.Errorf("loopback by default: got %v", err)
	}
	for i, url := range []string{base + "/moved", p.InboxURL} {
		r, err := sender.Deliver(t.Context(), parcel(signal, url))
		if err != nil || !r.Delivered || r.State != transport.Accepted || r.Ref != url || r.Transport != "url-webhook" || (r.Detail != "") != (i > 0) {
			t.Errorf("%s: got %+v, %v", url, r, err)
		}
	}
	if testutil.Snapshot(t, w.store)[p.Path] != string(p.Data) {
		t.Error("the inbox does not hold the bytes sent")
	}
	p.Data = rival(w.a, signal)
	for want, p := range map[error]transport.Parcel{
		inbox.ErrConflict:           p,
		inbox.ErrUnrecognizedSender: parcel(tension(w.c, w.b), p.InboxURL),
		inbox.ErrWrongRecipient:     parcel(tension(w.a, w.c), p.InboxURL),
	} {
		if r, err := sender.Deliver(t.Context(), p); !errors.Is(err, want) || r.Delivered {
			t.Errorf("got %+v, %v, want %v", r, err, want)
		}
	}
}

func TestOtherServersAreNotBelieved(t *testing.T) {
	w := newWorld(t)
	signal := tension(w.a, w.b)
	for _, c := range []struct {
		status     int
		body, says string
	}{
		{200, "<html>Welcome</html>", "did not confirm"},
		{200, "", "did not confirm"},
		{200, `{"from":"` + signal.From().String() + `","id":"another"}`, "did not confirm"},
		{202, "", "202 Accepted"},
		{413, "<html>", "too-large"},
		{502, strings.Repeat("x", 1<<20), "resend later"},
		{429, "", "resend later"},
		{422, `{"code":"\u001b[2J","detail":"a\nb` + strings.Repeat("x", 5000) + `"}`, `code "\x1b[2J", saying "a\nb`},
	} {
		sender, url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		r, err := sender.Deliver(t.Context(), parcel(signal, url))
		if err == nil || r.Delivered || !strings.Contains(err.Error(), c.says) || len(err.Error()) > 500 || strings.ContainsAny(err.Error(), "\x1b\n") {
			t.Errorf("%d %.30q: got %+v, %v", c.status, c.body, r, err)
		}
	}
}
