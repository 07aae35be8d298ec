package git_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// A world is a sender, and a recipient with a working tree and a bare repository.
type world struct {
	t          testing.TB
	a, b       *testutil.Party
	work, bare string
	env        []string
	opts       git.Options
	parcel     transport.Parcel
}

func newWorld(t testing.TB) *world {
	t.Helper()
	clock := &testutil.Clock{}
	w := &world{t: t, a: testutil.NewParty(t, "a", clock), b: testutil.NewParty(t, "b", clock), env: testutil.GitEnv()}
	testutil.Acquaint(t, w.a, w.b)
	w.work, w.bare = testutil.Publish(t, w.b.Store)
	w.opts = git.Options{TempDir: t.TempDir(), Environ: func() []string { return w.env }}
	w.parcel = w.tension()
	t.Cleanup(func() {
		if left := testutil.Must(os.ReadDir(w.opts.TempDir)); len(left) > 0 {
			t.Errorf("a temporary folder is left: %v", left)
		}
	})
	return w
}

func (w *world) client() *git.Client { return git.New(w.opts) }

func (w *world) tension() transport.Parcel {
	s, err := w.a.Box.Tension(w.t.Context(), w.a.Signer, w.b.DID, envelope.Tension{Conditions: "Reviews overrun.", Effect: "Retros get skipped."})
	testutil.Check(w.t, err)
	return transport.Parcel{From: s.From(), To: s.To(), ID: s.ID(), Path: inbox.Path(s.From(), s.ID()), Data: s.Envelope().InboxFile(), GitURL: w.bare}
}

func (w *world) git(args ...string) string {
	w.t.Helper()
	return testutil.Git(w.t, w.work, args...)
}

func (w *world) host(args ...string) string {
	w.t.Helper()
	return testutil.Git(w.t, w.bare, append([]string{"--git-dir=."}, args...)...)
}

func (w *world) commit(files map[string]string) {
	w.t.Helper()
	testutil.WriteFiles(w.t, w.work, files)
	w.git("add", "--all")
	w.git("commit", "--allow-empty", "-m", "Change")
}

// script writes an executable, and returns its path.
func (w *world) script(dir, name, body string) string {
	w.t.Helper()
	return testutil.Script(w.t, dir, name, body)
}

// configure gives the sender a global git configuration.
func (w *world) configure(text string) {
	dir := w.t.TempDir()
	testutil.WriteFiles(w.t, dir, map[string]string{"config": text})
	w.env = append(w.env, "GIT_CONFIG_GLOBAL="+filepath.Join(dir, "config"))
}

func (w *world) deliver(want transport.State) transport.Receipt {
	w.t.Helper()
	r, err := w.client().Deliver(w.t.Context(), w.parcel)
	if err != nil || r.State != want {
		w.t.Fatalf("got %+v, %v; want %s", r, err, want)
	}
	return r
}

// fails wants a delivery to fail with these words.
func (w *world) fails(permanent bool, words ...string) error {
	w.t.Helper()
	r, err := w.client().Deliver(w.t.Context(), w.parcel)
	if err == nil || r.State != transport.Recorded || r.Delivered {
		w.t.Fatalf("got %+v, %v; want a failure", r, err)
	}
	if e, ok := errors.AsType[*transport.Error](err); permanent != (ok && e.Permanent) {
		w.t.Errorf("permanent should be %v: %v", permanent, err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			w.t.Errorf("%q is not in: %v", word, err)
		}
	}
	return err
}

func (w *world) branch() string { return "flyway/inbox/did-web-github.com-test-a/" + w.parcel.ID }
