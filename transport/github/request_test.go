package github_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/githubtest"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

func TestRateLimitsAreWaitedOut(t *testing.T) {
	start := newWorld(t).now
	for name, tc := range map[string]struct {
		fault   *githubtest.Fault
		seconds []time.Duration
	}{
		"retry-after": {githubtest.RateLimited(7), []time.Duration{7, 7}},
		"reset":       {githubtest.Exhausted(start.Unix() + 90), []time.Duration{90, 2}},
		"secondary":   {githubtest.RateLimited(0), []time.Duration{60, 120}},
		"bare 429":    {&githubtest.Fault{Status: http.StatusTooManyRequests}, []time.Duration{60, 120}},
		"too quickly": {&githubtest.Fault{Status: http.StatusUnprocessableEntity, Message: "was submitted too quickly"}, []time.Duration{60, 120}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.server.Fail("POST", "/pulls", 2, tc.fault)
			w.deliver(transport.Offered)
			w.onePull()
			w.wantSleeps(tc.seconds...)
		})
	}
}

func TestLongRateLimitFailsAtOnceAndHoldsBackLaterCalls(t *testing.T) {
	w := newWorld(t)
	w.server.Fail("GET", "", 1, githubtest.RateLimited(1800))
	c := w.client()
	for range 3 {
		_, err := c.Deliver(t.Context(), w.parcel)
		wantError(t, err, github.ErrRateLimited, w.now.Add(30*time.Minute).Format(time.RFC3339))
	}
	w.wantSleeps()
	if requests := w.server.Requests(); len(requests) != 1 {
		t.Errorf("kept asking: %v", requests)
	}
	w.now = w.now.Add(30 * time.Minute)
	w.wantState(testutil.Must(c.Deliver(t.Context(), w.parcel)), transport.Offered)
}

func TestEndlessRateLimitEndsWithinMaxWait(t *testing.T) {
	w := newWorld(t)
	w.opts.MaxWait = 10 * time.Second
	w.server.Fail("GET", "", 1000, githubtest.Exhausted(0))
	w.fail(github.ErrRateLimited, "try again after")
	w.wantSleeps(1, 2, 4)
}

func TestWaitObeysTheContext(t *testing.T) {
	w := newWorld(t)
	w.opts.Sleep = nil
	w.server.Fail("GET", "", 1, githubtest.RateLimited(200))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := w.client().Deliver(ctx, w.parcel)
	wantError(t, err, context.DeadlineExceeded, "")
}

func TestWritesAreSpaced(t *testing.T) {
	w := newWorld(t)
	w.opts.BaseURL = "" // api.github.com, which the server's client takes to loopback
	w.deliver(transport.Offered)
	w.wantSleeps(1, 1, 1)
}

func TestTokenStaysAtTheAPI(t *testing.T) {
	var reached atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer other.Close()

	t.Run("redirect", func(t *testing.T) {
		w := newWorld(t)
		w.opts.HTTPClient = nil
		w.server.Fail("GET", "", 1, &githubtest.Fault{Status: http.StatusFound, Header: http.Header{"Location": {other.URL}}})
		w.fail(nil, "redirect")
	})
	t.Run("write turned into a read", func(t *testing.T) {
		w := newWorld(t)
		w.server.Fail("POST", "/pulls", 1, &githubtest.Fault{Status: http.StatusMovedPermanently, Header: http.Header{"Location": {"/user"}}})
		w.fail(nil, "redirect")
	})
	for words, next := range map[string]func(*http.Request) string{
		"not at GitHub's API": func(*http.Request) string { return other.URL },
		"over the limit":      func(r *http.Request) string { return r.URL.String() },
	} {
		t.Run("next page "+words, func(t *testing.T) {
			w := newWorld(t)
			w.opts.HTTPClient = &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
				resp, err := other.Client().Transport.RoundTrip(r)
				if err == nil {
					resp.Header.Set("Link", "<"+next(r)+`>; rel="next"`)
				}
				return resp, err
			})}
			w.fail(nil, words)
		})
	}
	if reached.Load() {
		t.Error("another host was contacted")
	}
}

func TestTokenIsNeverShown(t *testing.T) {
	for _, status := range []int{0, 400, 401, 403, 404, 422, 500} {
		w := newWorld(t)
		var log bytes.Buffer
		w.opts.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		echo := "you sent " + w.opts.Token + "\x1b[2J"
		w.server.Fail("POST", "", 100, &githubtest.Fault{Status: status, Message: echo})
		if status == 0 {
			w.opts.HTTPClient = &http.Client{Transport: roundTripper(func(*http.Request) (*http.Response, error) { return nil, fmt.Errorf("%s", echo) })}
		}
		c := w.client()
		r, err := c.Deliver(t.Context(), w.parcel)
		shown := fmt.Sprintf("%v %+v %+v %s", err, r, c, &log)
		if err == nil || log.Len() == 0 || strings.Contains(shown, w.opts.Token) || strings.Contains(shown, "\x1b") {
			t.Errorf("status %d: %q", status, shown)
		}
	}
}

func TestAnswersThatAreNotGitHubs(t *testing.T) {
	for words, body := range map[string]string{
		"over the limit":            strings.Repeat(" ", limits.GitHubResponse+1),
		"not what GitHub's API":     "<html>",
		"not a GitHub repository's": `{"full_name":"a/.."}`,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }))
		defer server.Close()
		w := newWorld(t)
		w.opts.BaseURL, w.opts.HTTPClient = server.URL, nil
		w.fail(nil, words)
	}
}
