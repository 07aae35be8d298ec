package github_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil/githubtest"
	"github.com/murmurations-ai/flyway-go/transport"
)

func TestAFailureSaysOfWhichKindItIs(t *testing.T) {
	for cause, setUp := range map[transport.Cause]func(*world){
		transport.CauseAccess:   func(w *world) { w.opts.Token = "revoked" },
		transport.CauseAbsent:   func(w *world) { w.server.CreateRepo("test/b", nil) },
		transport.CauseRefused:  func(w *world) { w.repo.Configure(func(s *settings) { s.NoPulls = true }) },
		transport.CauseConflict: func(w *world) { w.repo.Push(map[string]string{w.parcel.Path: "x"}) },
		transport.CauseUnavailable: func(w *world) {
			w.server.Fail("POST", "/forks", 100, &githubtest.Fault{Status: http.StatusBadGateway})
		},
	} {
		w := newWorld(t)
		setUp(w)
		_, err := w.client().Deliver(t.Context(), w.parcel)
		if e, ok := errors.AsType[*transport.Error](err); !ok || e.Cause != cause {
			t.Errorf("got %#v, want the cause %s", err, cause)
		}
	}
}
