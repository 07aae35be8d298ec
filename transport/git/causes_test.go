//go:build unix

package git_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/murmurations-ai/flyway-go/transport"
)

func TestAFailureSaysOfWhichKindItIs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	want := func(cause transport.Cause) {
		t.Helper()
		_, err := w.client().Deliver(t.Context(), w.parcel)
		if e, ok := errors.AsType[*transport.Error](err); !ok || e.Cause != cause {
			t.Errorf("got %#v, want the cause %s", err, cause)
		}
	}
	for status, cause := range map[int]transport.Cause{
		401: transport.CauseAccess, 403: transport.CauseAccess, 404: transport.CauseAbsent,
		429: transport.CauseRateLimited, 503: transport.CauseUnavailable,
	} {
		w.serve(func(rw http.ResponseWriter, _ *http.Request, _ http.Handler) { rw.WriteHeader(status) })
		want(cause)
	}
	w.serve(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	want(transport.CauseUnreachable)
	w.parcel.GitURL = ""
	want(transport.CauseTransport)
}
