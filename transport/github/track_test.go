package github_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

func (w *world) track(last transport.Receipt, want transport.State) (r transport.Receipt) {
	w.t.Helper()
	w.readOnly(func() { r = testutil.Must(w.client().Track(w.t.Context(), w.parcel, last)) })
	w.wantState(r, want)
	return r
}

func TestDeclinedThenReofferedThenMerged(t *testing.T) {
	w := newWorld(t)
	var none transport.Receipt
	w.track(none, transport.Recorded)
	first := w.deliver(transport.Offered)
	w.track(none, transport.Offered)

	w.repo.Close(1)
	w.track(first, transport.Declined)
	w.readOnly(func() { w.deliver(transport.Declined) })

	w.opts.Reoffer = true
	second := w.deliver(transport.Offered)
	if got := w.track(first, transport.Offered); got.Ref != second.Ref || second.Ref == first.Ref {
		t.Errorf("tracked %s; offered %s, then %s", got.Ref, first.Ref, second.Ref)
	}

	w.repo.Merge(2)
	if got := w.track(first, transport.Accepted); got.Ref != second.Ref {
		t.Errorf("accepted at %s, want %s", got.Ref, second.Ref)
	}
	w.repo.Commit("", files{w.parcel.Path: {Delete: true}})
	w.readOnly(func() {
		if r := w.deliver(transport.Accepted); !strings.Contains(r.Detail, "not on the default branch") {
			t.Errorf("got %+v", r)
		}
	})
}

func TestSignalAlreadyInTheInbox(t *testing.T) {
	for _, newline := range []string{"\n", "\r\n"} {
		w := newWorld(t)
		w.repo.Push(map[string]string{w.parcel.Path: strings.ReplaceAll(string(w.parcel.Data), "\n", newline)})
		w.repo.Configure(func(s *settings) { s.NoPulls = true })
		w.readOnly(func() { w.deliver(transport.Accepted) })
	}
}

func TestTrackingOutlivesTheForkAndTheLogin(t *testing.T) {
	w := newWorld(t)
	r := w.deliver(transport.Offered)
	w.opts.Token = w.server.App("github-actions")
	w.track(transport.Receipt{}, transport.Recorded)
	w.track(transport.Receipt{Ref: "https://elsewhere.invalid/pull/99"}, transport.Recorded)
	w.track(r, transport.Offered)
	w.server.Repo("sender/b").Delete()
	w.track(r, transport.Declined)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestOtherPullRequestsAreNotOurs(t *testing.T) {
	w := newWorld(t)
	// GitHub returns every pull request when it does not understand the filter.
	w.opts.HTTPClient = &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		r.URL.RawQuery = strings.NewReplacer("head=", "ignored=", "per_page=100", "per_page=1").Replace(r.URL.RawQuery)
		return w.server.Client().Transport.RoundTrip(r)
	})}
	stranger, ours := w.repo.Fork("stranger"), w.repo.Fork("sender")
	stranger.Commit(w.branch, w.file())
	w.repo.Close(w.repo.OpenPull(stranger, w.branch, ""))
	w.repo.OpenPull(stranger, w.branch, "")
	ours.Commit("other", w.file())
	w.repo.OpenPull(ours, "other", "")
	w.repo.Commit(w.branch, files{w.parcel.Path: {Content: "other bytes"}})
	w.repo.OpenPull(w.repo, w.branch, "")

	r := w.deliver(transport.Offered)
	if !strings.HasSuffix(r.Ref, "/pull/5") {
		t.Errorf("got %+v", r)
	}
	w.readOnly(func() { w.deliver(transport.Offered) })
}

func TestOpenPullRequestWithOtherBytesIsAConflict(t *testing.T) {
	w := newWorld(t)
	w.deliver(transport.Offered)
	w.repo.Fork("sender").Commit(w.branch, files{w.parcel.Path: {Content: "edited"}})
	w.fail(github.ErrConflict, "delete that branch")
}
