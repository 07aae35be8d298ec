package github_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/courier"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/githubtest"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

// routes are the ways to a pull request, with the repository that gets the branch.
var routes = map[string]struct {
	setUp func(*world)
	head  string
}{
	"fork without push access": {func(*world) {}, "sender/b"},
	"branch with push access":  {(*world).grantPush, "test/b"},
	"app token":                {func(w *world) { w.opts.Token = w.server.App("courier", w.repo) }, "test/b"},
	"no permissions reported":  {func(w *world) { w.repo.Configure(func(s *settings) { s.NoPermissions = true }) }, "sender/b"},
	"slow fork":                {func(w *world) { w.repo.Configure(func(s *settings) { s.ForkLag = 1 }) }, "sender/b"},
	"fork's name is taken":     {func(w *world) { w.server.CreateRepo("sender/b", map[string]string{"x": "y"}) }, "sender/b-1"},
	"renamed fork":             {func(w *world) { w.repo.Fork("sender").Rename("sender/mine") }, "sender/mine"},
	"renamed repository":       {func(w *world) { w.repo.Rename("moved/c") }, "sender/c"},
	"other default branch":     {func(w *world) { w.repo.Configure(func(s *settings) { s.DefaultBranch = "rel/#1" }) }, "sender/b"},
	"private, with read access": {func(w *world) {
		w.repo.Configure(func(s *settings) { s.Private, s.Readers = true, []string{"sender"} })
	}, "sender/b"},
	"collaborators only, as one": {func(w *world) {
		w.grantPush()
		w.repo.Configure(func(s *settings) { s.CollaboratorsOnly = true })
	}, "test/b"},
	"stale fork with its own commits": {func(w *world) {
		fork := w.repo.Fork("sender")
		fork.Configure(func(s *settings) { s.Stale = true })
		fork.Push(map[string]string{"notes": "ours"})
		w.repo.Push(map[string]string{"news": "theirs"})
	}, "sender/b"},
	"slow branch":               {func(w *world) { w.grantPush(); w.repo.Configure(func(s *settings) { s.RefLag = 1 }) }, "test/b"},
	"branch in the way":         {func(w *world) { w.grantPush(); w.repo.Commit("flyway", nil) }, "sender/b"},
	"branch left empty":         {func(w *world) { w.repo.Fork("sender").Commit(w.branch, nil) }, "sender/b"},
	"branch left with the file": {func(w *world) { w.repo.Fork("sender").Commit(w.branch, w.file()) }, "sender/b"},
}

func TestDeliverOpensOnePullRequest(t *testing.T) {
	for name, route := range routes {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			route.setUp(w)
			before := w.repo.Files()
			r := w.deliver(transport.Offered)

			pr := w.onePull()
			owner, _, _ := strings.Cut(route.head, "/")
			if r.Ref != pr.URL || pr.Head != owner+":"+w.branch || pr.State != "open" {
				t.Errorf("receipt %+v, pull request %+v", r, pr)
			}
			for _, req := range w.server.Writes() {
				if req.Is("PUT", "") && !req.Is("PUT", "/repos/"+route.head+"/") || req.Is("POST", "/forks") && owner == "test" {
					t.Errorf("unexpected %v", req)
				}
			}
			if !maps.Equal(before, w.repo.Files()) {
				t.Error("the default branch changed")
			}
			if strings.ContainsAny(pr.Title+pr.Body, "@<") {
				t.Errorf("the sender's prose is in %q or %q", pr.Title, pr.Body)
			}
			w.readOnly(func() {
				if again := w.deliver(transport.Offered); again.Ref != r.Ref {
					t.Errorf("a resend gave %s, want %s", again.Ref, r.Ref)
				}
			})
		})
	}
}

func TestMergedFileIsWhatLocalDeliveryWrites(t *testing.T) {
	w := newWorld(t)
	w.deliver(transport.Offered)
	w.repo.Merge(1)
	testutil.Must(transport.ToStore(w.b.Store).Deliver(t.Context(), w.parcel))
	if got, want := w.repo.Files()[w.parcel.Path], testutil.Snapshot(t, w.b.Store)[w.parcel.Path]; got != want || want == "" {
		t.Errorf("merged %q, want %q", got, want)
	}
}

func TestEveryRequestMayFail(t *testing.T) {
	faults := map[string]*githubtest.Fault{
		"dropped before": {}, "dropped after": {After: true},
		"502 before": {Status: http.StatusBadGateway}, "502 after": {Status: http.StatusBadGateway, After: true},
	}
	for _, name := range []string{"slow fork", "branch with push access", "stale fork with its own commits", "renamed repository", "slow branch", "branch in the way"} {
		clean := newWorld(t)
		routes[name].setUp(clean)
		clean.deliver(transport.Offered)
		for _, req := range clean.server.Requests() {
			// A read changes nothing, so a fault after it repeats the fault before it. The
			// exception is a slow server, which counts reads until it catches up.
			hasEffect := req.Method != http.MethodGet || strings.HasPrefix(name, "slow")
			for how, fault := range faults {
				if fault.After && !hasEffect {
					continue
				}
				t.Run(fmt.Sprintf("%s/%d %s", name, req.N, how), func(t *testing.T) {
					t.Parallel()
					failFrom(t, routes[name].setUp, req.N, fault, true)
					failFrom(t, routes[name].setUp, req.N, fault, false)
				})
			}
		}
	}
}

// failFrom has request n meet the fault. In an outage every later one fails too,
// so it takes a resend; otherwise the delivery must recover by itself.
func failFrom(t *testing.T, setUp func(*world), n int, fault *githubtest.Fault, outage bool) {
	w := newWorld(t)
	setUp(w)
	w.server.Intercept(func(r githubtest.Request) *githubtest.Fault {
		if r.N == n {
			return fault
		}
		if r.N > n && outage {
			return &githubtest.Fault{}
		}
		return nil
	})
	deliver := func() (transport.Receipt, error) {
		d := courier.New(w.a.Records(), nil).Send(t.Context(), w.signal, courier.Routes{Via: w.client()})
		return d.Receipt, d.Err
	}
	outbox := testutil.Snapshot(t, w.a.Store)[w.signal.Path()]
	if outage {
		if r, err := deliver(); !errors.Is(err, github.ErrUnreachable) || r.Delivered {
			t.Fatalf("during the outage: %+v, %v", r, err)
		}
		w.server.Intercept(nil)
	}
	r, err := deliver()
	testutil.Check(t, err)
	if r.State != transport.Offered || r.Ref != w.onePull().URL {
		t.Errorf("got %+v", r)
	}
	if outbox == "" || testutil.Snapshot(t, w.a.Store)[w.signal.Path()] != outbox {
		t.Error("the outbox changed")
	}
}

func TestEachFailureHasItsCauseAndRemedy(t *testing.T) {
	configure := func(f func(*settings)) func(*world) { return func(w *world) { w.repo.Configure(f) } }
	leave := func(changes func(*world) files) func(*world) {
		return func(w *world) { w.repo.Fork("sender").Commit(w.branch, changes(w)) }
	}
	for name, tc := range map[string]struct {
		setUp  func(*world)
		cause  error
		remedy string
	}{
		"no gh": {func(w *world) { w.opts.Token = "" }, github.ErrNoGh, "install gh"},
		"no login": {func(w *world) {
			w.opts.Token, w.opts.RunGh = "", func(context.Context, ...string) ([]byte, error) { return nil, errors.New("exit status 1") }
		}, github.ErrNoLogin, "gh auth login"},
		"revoked token":       {func(w *world) { w.opts.Token = "revoked" }, github.ErrNoLogin, "replace it"},
		"garbled token":       {func(w *world) { w.opts.Token = "two\nlines" }, github.ErrNoLogin, "copy it again"},
		"no repository":       {func(w *world) { w.repo.Delete() }, github.ErrUnreachable, "check the name test/b"},
		"private":             {configure(func(s *settings) { s.Private = true }), github.ErrUnreachable, "ask its owner for access"},
		"empty":               {func(w *world) { w.server.CreateRepo("test/b", nil) }, github.ErrUnreachable, "must push one"},
		"forking disabled":    {configure(func(s *settings) { s.NoForks = true }), github.ErrForkingDisabled, "allow forks"},
		"pulls disabled":      {configure(func(s *settings) { s.NoPulls = true }), github.ErrPullsDisabled, "turn them on"},
		"collaborators only":  {configure(func(s *settings) { s.CollaboratorsOnly = true }), github.ErrPullsDisabled, "add you"},
		"archived":            {configure(func(s *settings) { s.Archived = true }), github.ErrPullsDisabled, "unarchive"},
		"fork never ready":    {configure(func(s *settings) { s.ForkLag = 1000 }), github.ErrForkNotReady, "try again"},
		"app elsewhere":       {func(w *world) { w.opts.Token = w.server.App("github-actions") }, github.ErrForbidden, "classic token"},
		"fine-grained token":  {func(w *world) { w.opts.Token = w.server.FineGrained("sender") }, github.ErrForbidden, "classic token"},
		"role without access": {func(w *world) { w.grantPush(); w.opts.Token = w.server.FineGrained("sender") }, github.ErrForbidden, "classic token"},
		"capped pulls": {func(w *world) {
			w.server.Fail("POST", "/pulls", 1, &githubtest.Fault{Status: http.StatusUnprocessableEntity, Message: "too many open"})
		}, nil, "too many open"},
		"not on github.com":     {func(w *world) { w.parcel.To = did.MustParse("did:web:example.org:o:r") }, github.ErrNotGitHub, "url-webhook"},
		"other bytes on branch": {leave(func(w *world) files { return files{w.parcel.Path: {Content: "x"}} }), github.ErrConflict, "delete that branch"},
		"other files on branch": {leave(func(*world) files { return files{"README": {Content: "x"}} }), github.ErrConflict, "delete that branch"},
		"other bytes in inbox":  {func(w *world) { w.repo.Push(map[string]string{w.parcel.Path: "x"}) }, github.ErrConflict, "remove that file"},
		"a folder in its place": {func(w *world) { w.repo.Push(map[string]string{w.parcel.Path + "/x": "x"}) }, github.ErrConflict, "remove that file"},
		"path outside inbox":    {func(w *world) { w.parcel.Path = "flyway/peers.yaml" }, nil, "not the inbox path"},
		"id with dots":          {func(w *world) { w.parcel.ID, w.parcel.Path = "a..b", inbox.Path(w.parcel.From, "a..b") }, nil, "not the inbox path"},
		"too large":             {func(w *world) { w.parcel.Data = make([]byte, envelope.MaxSize+1) }, envelope.ErrTooLarge, "limit"},
		"branch name too long":  {func(w *world) { w.from("did:web:example.org:" + strings.Repeat("x", 200)) }, nil, "255 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			tc.setUp(w)
			w.fail(tc.cause, tc.remedy)
			if pulls := w.repo.Pulls(); len(pulls) != 0 {
				t.Errorf("opened %+v", pulls)
			}
		})
	}
}

func (w *world) from(sender string) {
	w.parcel.From = did.MustParse(sender)
	w.parcel.Path = inbox.Path(w.parcel.From, w.parcel.ID)
}

func TestSendersThatGitWouldRefuseInABranchName(t *testing.T) {
	for sender, want := range map[string]string{
		"did:web:github.com:o:a...b":    "did-web-github.com-o-a--.b",
		"did:web:github.com:o:go.lock":  "did-web-github.com-o-go-lock",
		"did:web:github.com:o:.github":  "did-web-github.com-o-.github",
		"did:web:example.org%3A8443:us": "did-web-example.org-3A8443-us",
	} {
		w := newWorld(t)
		w.from(sender)
		w.deliver(transport.Offered)
		if got := w.onePull().Head; got != "sender:flyway/inbox/"+want+"/"+w.parcel.ID {
			t.Errorf("%s: head is %s", sender, got)
		}
	}
}

func TestLargestSignalIsDeliveredOnce(t *testing.T) {
	w := newWorld(t)
	_, w.parcel = w.send(strings.Repeat("x", envelope.MaxSize-4000))
	w.deliver(transport.Offered)
	w.readOnly(func() { w.deliver(transport.Offered) })
	w.onePull()
	w.wantVerdict(1, "")
}

func TestRacingDeliveriesOpenOnePullRequest(t *testing.T) {
	w := newWorld(t)
	clients := []*github.Client{w.client(), w.client()}
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if r, err := clients[i%2].Deliver(t.Context(), w.parcel); err != nil || r.State != transport.Offered {
				t.Errorf("got %+v, %v", r, err)
			}
		})
	}
	wg.Wait()
	w.onePull()
}
