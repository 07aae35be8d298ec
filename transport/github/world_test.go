package github_test

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/githubtest"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

type (
	files    = map[string]githubtest.File
	settings = githubtest.Settings
)

// A world has the sender a, whose GitHub login is "sender", with one signal for
// b, whose repository is test/b.
type world struct {
	t      *testing.T
	server *githubtest.Server
	repo   *githubtest.Repo
	a, b   *testutil.Party
	signal *inbox.Signal
	parcel transport.Parcel
	branch string
	// opts reach nothing but server: no real environment, gh, clock or network.
	opts github.Options

	mu    sync.Mutex
	now   time.Time
	slept []time.Duration
}

func newWorld(t *testing.T) *world {
	t.Helper()
	clock := &testutil.Clock{}
	w := &world{
		t: t, server: githubtest.New(t), now: clock.Now(),
		a: testutil.NewParty(t, "a", clock), b: testutil.NewParty(t, "b", clock),
	}
	testutil.Acquaint(t, w.a, w.b)
	w.repo = w.server.CreateRepo("test/b", testutil.Snapshot(t, w.b.Store))
	w.signal, w.parcel = w.send("@everyone <b>look</b> ::error::x")
	w.branch = "flyway/inbox/did-web-github.com-test-a/" + w.parcel.ID
	w.opts = github.Options{
		Token: w.server.User("sender"), BaseURL: w.server.URL(), HTTPClient: w.server.Client(),
		Getenv: env(nil),
		RunGh:  func(context.Context, ...string) ([]byte, error) { return nil, exec.ErrNotFound },
		Now: func() time.Time {
			w.mu.Lock()
			defer w.mu.Unlock()
			return w.now
		},
		Sleep: func(ctx context.Context, d time.Duration) error {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.now, w.slept = w.now.Add(d), append(w.slept, d)
			return ctx.Err()
		},
	}
	return w
}

func env(vars map[string]string) func(string) string {
	return func(name string) string { return vars[name] }
}

func (w *world) send(text string) (*inbox.Signal, transport.Parcel) {
	s := testutil.Must(w.a.Box.Tension(w.t.Context(), w.a.Signer, w.b.DID, envelope.Tension{Conditions: text, Effect: "effect"}))
	return s, transport.Parcel{From: s.From(), To: s.To(), ID: s.ID(), Path: inbox.Path(s.From(), s.ID()), Data: s.Envelope().InboxFile()}
}

func (w *world) client() *github.Client { return github.New(w.opts) }

// file is the parcel as a change to commit.
func (w *world) file() files { return files{w.parcel.Path: {Content: string(w.parcel.Data)}} }

func (w *world) grantPush() {
	w.repo.Configure(func(s *settings) { s.Writers = []string{"sender"} })
}

// deliver must reach the state.
func (w *world) deliver(want transport.State) transport.Receipt {
	w.t.Helper()
	r, err := w.client().Deliver(w.t.Context(), w.parcel)
	testutil.Check(w.t, err)
	w.wantState(r, want)
	return r
}

func (w *world) wantState(r transport.Receipt, want transport.State) {
	w.t.Helper()
	if r.State != want || r.Transport != "github-pr" || r.Delivered != (want == transport.Offered || want == transport.Accepted) {
		w.t.Fatalf("got %+v, want %s", r, want)
	}
}

// fail must not deliver, and must name the cause and the remedy.
func (w *world) fail(cause error, remedy string) {
	w.t.Helper()
	r, err := w.client().Deliver(w.t.Context(), w.parcel)
	wantError(w.t, err, cause, remedy)
	w.wantState(r, transport.Recorded)
}

// wantError takes a nil cause for an error that has no sentinel.
func wantError(t *testing.T, err, cause error, words string) {
	t.Helper()
	if err == nil || cause != nil && !errors.Is(err, cause) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want %v with %q", err, cause, words)
	}
}

// onePull wants exactly one pull request, which adds exactly the parcel.
func (w *world) onePull() githubtest.Pull {
	w.t.Helper()
	pulls := w.repo.Pulls()
	if len(pulls) != 1 || len(pulls[0].Files) != 1 || pulls[0].Files[w.parcel.Path] != string(w.parcel.Data) {
		w.t.Fatalf("want one pull request with the parcel alone, got %+v", pulls)
	}
	return pulls[0]
}

// readOnly fails the test if f writes to GitHub.
func (w *world) readOnly(f func()) {
	w.t.Helper()
	before := len(w.server.Writes())
	f()
	if writes := w.server.Writes()[before:]; len(writes) > 0 {
		w.t.Fatalf("unexpected writes: %v", writes)
	}
}

func (w *world) wantSleeps(seconds ...time.Duration) {
	w.t.Helper()
	if !slices.EqualFunc(w.slept, seconds, func(d, s time.Duration) bool { return d == s*time.Second }) {
		w.t.Fatalf("slept %v, want %d seconds", w.slept, seconds)
	}
}
