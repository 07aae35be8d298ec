package github_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/testutil/githubtest"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

func TestFailuresSayWhetherAndWhenToTryAgain(t *testing.T) {
	configure := func(f func(*settings)) func(*world) { return func(w *world) { w.repo.Configure(f) } }
	meet := func(method, part string, f *githubtest.Fault) func(*world) {
		return func(w *world) { w.server.Fail(method, part, 100, f) }
	}
	for name, tc := range map[string]struct {
		setUp     func(*world)
		cause     error
		status    int
		permanent bool
		after     time.Duration
	}{
		"secondary limit": {meet("POST", "/pulls", githubtest.RateLimited(1800)), github.ErrRateLimited, 403, false, 30 * time.Minute},
		"primary limit":   {meet("GET", "", githubtest.Exhausted(newWorld(t).now.Unix()+600)), github.ErrRateLimited, 403, false, 10 * time.Minute},
		"limit while going around a branch": {func(w *world) {
			w.grantPush()
			w.repo.Commit("flyway", nil)
			w.server.Fail("POST", "/forks", 1, githubtest.RateLimited(900))
		}, github.ErrRateLimited, 403, false, 15 * time.Minute},
		"outage":           {meet("GET", "", &githubtest.Fault{Status: http.StatusBadGateway}), github.ErrUnreachable, 502, false, 0},
		"no answer":        {meet("PUT", "", &githubtest.Fault{}), github.ErrUnreachable, 0, false, 0},
		"capped pulls":     {meet("POST", "/pulls", &githubtest.Fault{Status: http.StatusUnprocessableEntity}), nil, 422, false, 0},
		"slow fork":        {configure(func(s *settings) { s.ForkLag = 1000 }), github.ErrForkNotReady, 0, false, 0},
		"slow branch":      {configure(func(s *settings) { s.RefLag = 1000 }), github.ErrUnreachable, 0, false, 0},
		"empty repository": {func(w *world) { w.server.CreateRepo("test/b", nil) }, github.ErrUnreachable, 0, false, 0},
		"no token":         {func(w *world) { w.opts.Token = "" }, github.ErrNoGh, 0, false, 0},
		"expired token":    {func(w *world) { w.opts.Token = "expired" }, github.ErrNoLogin, 401, false, 0},

		"no repository": {func(w *world) { w.repo.Delete() }, github.ErrUnreachable, 404, true, 0},
		"no permission": {func(w *world) { w.opts.Token = w.server.FineGrained("sender") }, github.ErrForbidden, 403, true, 0},
		"no forks":      {configure(func(s *settings) { s.NoForks = true }), github.ErrForkingDisabled, 403, true, 0},
		"archived":      {configure(func(s *settings) { s.Archived = true }), github.ErrPullsDisabled, 0, true, 0},
		"signed commits": {func(w *world) {
			w.grantPush()
			w.repo.Configure(func(s *settings) { s.Rule = githubtest.SignedCommits })
		}, github.ErrBranchRule, 409, true, 0},
		"branch in the way": {func(w *world) { w.repo.Fork("sender").Commit("flyway", nil) }, github.ErrConflict, 422, true, 0},
		"another host":      {func(w *world) { w.parcel.To = did.MustParse("did:web:example.org") }, github.ErrNotGitHub, 0, true, 0},
		"too large":         {func(w *world) { w.parcel.Data = make([]byte, envelope.MaxSize+1) }, envelope.ErrTooLarge, 0, true, 0},
		"name too long":     {func(w *world) { w.from("did:web:example.org:" + strings.Repeat("x", 200)) }, nil, 0, true, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			tc.setUp(w)
			_, err := w.client().Deliver(t.Context(), w.parcel)
			wantError(t, err, tc.cause, "")
			e, ok := errors.AsType[*transport.Error](err)
			if !ok || e.Status != tc.status || e.Permanent != tc.permanent || e.RetryAfter.Round(time.Minute) != tc.after {
				t.Errorf("got %#v (%v), want status %d, permanent %t, after %v", e, err, tc.status, tc.permanent, tc.after)
			}
		})
	}
}

func TestTrackReportsARateLimitWithItsTime(t *testing.T) {
	w := newWorld(t)
	last := w.deliver(transport.Offered)
	w.server.Fail("GET", "/pulls", 1, githubtest.RateLimited(1800))
	_, err := w.client().Track(t.Context(), w.parcel, last)
	if e, ok := errors.AsType[*transport.Error](err); !ok || e.Permanent || e.RetryAfter != 30*time.Minute || !errors.Is(err, github.ErrRateLimited) {
		t.Errorf("got %#v", err)
	}
}
