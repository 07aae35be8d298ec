package courier_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/courier"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A spy is a transport that always fails, and notes that it was used.
type spy struct {
	name string
	used *[]string
}

func (s spy) Name() string { return s.name }

func (s spy) Deliver(context.Context, transport.Parcel) (transport.Receipt, error) {
	*s.used = append(*s.used, s.name)
	return transport.Receipt{}, errors.New("down")
}

func (s spy) Track(ctx context.Context, p transport.Parcel, _ transport.Receipt) (transport.Receipt, error) {
	_, _ = s.Deliver(ctx, p)
	return transport.Receipt{State: transport.Recorded}, nil
}

// A routed post has spies for all routes, and a recipient with these addresses.
type routed struct {
	post
	routes courier.Routes
	used   *[]string
}

func newRouted(t *testing.T, inboxURL, gitURL string) routed {
	r := routed{post: inMemory(t), used: new([]string)}
	r.routes = courier.Routes{Inbox: r.spy("url-webhook"), Git: r.spy("git"), GitHub: r.spy("github-pr")}
	if inboxURL != "" {
		testutil.Must(r.b.Registry.Advertise(ctx, inboxURL))
	}
	id := testutil.Must(peers.ReadIdentity(ctx, r.b.Store))
	testutil.Must(r.a.Registry.Recognize(ctx, r.a.Signer, r.a.Box, id, peers.RecognizeOptions{GitURL: gitURL}))
	return r
}

func (r routed) spy(name string) spy { return spy{name, r.used} }

func (r routed) via(via transport.Transport) courier.Routes {
	r.routes.Via = via
	return r.routes
}

func (r routed) wantUsed(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(*r.used, " "); got != want {
		t.Errorf("the transports used are %q, want %q", got, want)
	}
	*r.used = nil
}

func (p post) putReceipt(t *testing.T, content string) {
	testutil.Check(t, store.Put(ctx, p.a.Store, layout.Receipt(p.b.DID, p.signal.ID()), []byte(content)))
}

func (p post) another() *inbox.Signal {
	return testutil.Must(p.a.Box.Tension(ctx, p.a.Signer, p.b.DID, envelope.Tension{Conditions: "Again.", Effect: "The same."}))
}

// again tries every way of taking a signal up that names no transport.
func (r routed) again(t *testing.T) error {
	t.Helper()
	_, _, err := r.courier.Retry(ctx, r.routes)
	testutil.Check(t, err)
	testutil.Check(t, r.courier.RefreshAll(ctx, r.routes))
	testutil.Collect(t, r.courier.ResendAll(ctx, r.b.DID, r.routes))
	_, err = r.resend(ctx, r.signal, r.routes)
	return err
}

const inboxURL, gitURL = "https://b.test/flyway/inbox", "https://git.test/b.git"

func TestTheFirstRouteIsKept(t *testing.T) {
	for _, c := range []struct {
		inboxURL, gitURL string
		noGitHub, custom bool
		want             string
	}{
		{want: "github-pr"},
		{noGitHub: true},
		{inboxURL: inboxURL, want: "url-webhook"},
		{inboxURL: inboxURL, gitURL: gitURL, noGitHub: true, want: "git"},
		{gitURL: "git@GitHub.com:test/b.git", noGitHub: true},
		{inboxURL: inboxURL, gitURL: gitURL, custom: true, want: "queue"},
	} {
		r := newRouted(t, c.inboxURL, c.gitURL)
		if r.routes.NoGitHubDefault = c.noGitHub; c.custom {
			r.routes.Default = r.spy("queue")
		}
		_, err := r.send(ctx, r.signal, r.routes)
		if r.wantUsed(t, c.want); errors.Is(err, transport.ErrNoRoute) != (c.want == "") {
			t.Errorf("%+v: %v", c, err)
		}
		_, _ = r.resend(ctx, r.signal, r.routes)
		r.wantUsed(t, c.want)
	}
}

func TestARouteThatCannotBeRepeatedAsksForOne(t *testing.T) {
	for _, first := range []transport.Transport{scripted{}, transport.ToStore(store.NewMemory())} {
		r := newRouted(t, inboxURL, gitURL)
		r.routes.Default = r.routes.GitHub
		_, _ = r.send(ctx, r.signal, r.via(first))
		if err := r.again(t); !errors.Is(err, transport.ErrNoRoute) || !strings.Contains(err.Error(), first.Name()) {
			t.Errorf("after %s: %v", first.Name(), err)
		}
		r.wantUsed(t, "")
		testutil.Must(r.resend(ctx, r.signal, r.via(transport.ToStore(r.b.Store))))
	}
}

func TestALostRouteNeverReachesGitHub(t *testing.T) {
	for _, c := range []struct{ inboxURL, gitURL, want string }{
		{},
		{gitURL: "git@github.com:test/b.git"},
		{gitURL: gitURL, want: "git"},
		{inboxURL: inboxURL, gitURL: gitURL, want: "url-webhook"},
	} {
		for _, damaged := range []bool{false, true} {
			r := newRouted(t, c.inboxURL, c.gitURL)
			if r.routes.Default = r.routes.GitHub; damaged {
				r.putReceipt(t, "<<<<<<< HEAD\n")
			}
			if err := r.again(t); errors.Is(err, transport.ErrNoRoute) != (c.want == "") {
				t.Errorf("%+v: %v", c, err)
			}
			*r.used = slices.Compact(*r.used)
			r.wantUsed(t, c.want)
		}
	}
}

func TestASignalThatWasKeptFromAGitURLStaysSoWithoutItsReceipt(t *testing.T) {
	r := newRouted(t, "", gitURL)
	_, _ = r.send(ctx, r.signal, r.via(transport.None()))
	r.putReceipt(t, "")
	if err := r.again(t); !errors.Is(err, transport.ErrNoRoute) {
		t.Error(err)
	}
	r.wantUsed(t, "")
}

type during func()

func (during) Name() string { return "during" }

func (f during) Deliver(context.Context, transport.Parcel) (transport.Receipt, error) {
	f()
	return transport.Receipt{}, errors.New("down")
}

func TestTheRouteIsOnFileBeforeTheAttemptEvenIfTheCallerGaveUp(t *testing.T) {
	p := inMemory(t)
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	var seen transport.Receipt
	_, _ = p.send(cancelled, p.signal, courier.Routes{Via: during(func() { seen = testutil.Must(p.courier.Receipt(ctx, p.signal)) })})
	if seen.Transport != "during" || seen.Attempts != 1 || seen.State != transport.Recorded {
		t.Errorf("during the attempt, the receipt is %+v", seen)
	}
}

func TestAFailureDoesNotUndoAbandoningMeanwhile(t *testing.T) {
	p := inMemory(t)
	_, _ = p.deliver(during(func() { testutil.Must(p.courier.Abandon(ctx, p.signal)) }))
	if left := testutil.Collect(t, p.courier.Undelivered(ctx)); len(left) > 0 {
		t.Errorf("still undelivered: %+v", left)
	}
}

func TestAnEditedRouteNamesNoPlaceOfItsOwn(t *testing.T) {
	empty := t.TempDir()
	for _, folder := range []string{"relative", "/" + empty, empty} {
		r := newRouted(t, "", "")
		ref := filepath.FromSlash(folder + "/" + inbox.Path(r.a.DID, r.signal.ID()))
		r.putReceipt(t, fmt.Sprintf(`{"schema":"flyway-receipt-v0","transport":"local-fs","state":"recorded","at":"2026-09-01T00:00:00Z","ref":%q}`, ref))
		want := map[string]error{empty: peers.ErrNoIdentity}[folder]
		if err := r.again(t); !errors.Is(err, cmp.Or(want, transport.ErrNoRoute)) {
			t.Errorf("%s: %v", folder, err)
		}
		r.wantUsed(t, "")
	}
	if written := testutil.Must(filepath.Glob(filepath.Join(empty, "*"))); len(written) > 0 {
		t.Errorf("wrote %v", written)
	}
}

// folder returns a new folder that holds the recipient's repository.
func (r routed) folder(t *testing.T) string {
	folder := t.TempDir()
	testutil.Must(store.Copy(ctx, testutil.OpenDir(t, folder), r.b.Store))
	return folder
}

// wantNext sends a new signal, and requires its transport, or no route for "".
func (r routed) wantNext(t *testing.T, want string) {
	t.Helper()
	if has := testutil.Must(r.courier.HasRoute(ctx, r.b.DID, r.routes)); has != (want != "") {
		t.Errorf("HasRoute is %v, want the route %q", has, want)
	}
	got, err := r.send(ctx, r.another(), r.routes)
	if got.Transport != want || errors.Is(err, transport.ErrNoRoute) != (want == "") {
		t.Errorf("it went by %q, want %q: %v", got.Transport, want, err)
	}
}

func TestAFolderComesAfterTheURLsAndBeforeGitHub(t *testing.T) {
	for _, c := range []struct{ inboxURL, gitURL, want string }{
		{inboxURL, gitURL, "git"}, {inboxURL, "", "url-webhook"}, {"", "", "local-fs"},
	} {
		r := newRouted(t, c.inboxURL, c.gitURL)
		folder := r.folder(t)
		testutil.Must(r.send(ctx, r.signal, r.via(transport.ToDir(folder))))
		// None of these, which are each for one signal, becomes the peer's route.
		for _, once := range []transport.Transport{transport.None(), transport.ToDir(t.TempDir()), scripted{state: transport.Offered}} {
			_, _ = r.send(ctx, r.another(), r.via(once))
			r.wantNext(t, c.want)
		}
		if got := testutil.Must(r.courier.Folder(ctx, r.b.DID)); got != folder {
			t.Errorf("the folder is %q, want %q", got, folder)
		}
	}
}

func TestGitHubIsTheLastRouteOnlyIfNoFolderMayHaveBeenUsed(t *testing.T) {
	const at = "2026-09-01T00:00:00.000Z"
	for earlier, want := range map[string]string{
		releasedReceipt("github-pr", "offered", at, ""): "github-pr",
		lineReceipt("none", "recorded", at):             "github-pr",
		lineReceipt("local-fs", "accepted", at):         "",
		"a receipt that is lost":                        "",
	} {
		r := newRouted(t, "", "")
		r.putReceipt(t, earlier)
		r.wantNext(t, want)
		_, _ = r.send(ctx, r.another(), r.via(r.routes.GitHub))
		r.wantNext(t, "github-pr")
	}
}

func TestAConversationByFolderTakesNoGitURLOnGitHubUnasked(t *testing.T) {
	r := newRouted(t, "", "git@github.com:test/b.git")
	testutil.Must(r.send(ctx, r.signal, r.via(transport.ToDir(r.folder(t)))))
	r.wantNext(t, "local-fs")
	_, _ = r.send(ctx, r.another(), r.via(r.routes.Git))
	r.wantNext(t, "git")
}

func (p post) anExit() *inbox.Signal {
	return testutil.Must(p.a.Exit(ctx, p.a.Signer, p.b.DID, envelope.Exit{TargetType: envelope.TargetPeer}))
}

// Earlier releases did not note that a peer was recognized from a folder.
func TestAFirstExitIsNoPullRequestIfWeHaveOnlyUsedFolders(t *testing.T) {
	for earlier, want := range map[string]string{"local-fs": "", "url-webhook": "github-pr", "github-pr": "github-pr"} {
		r := newRouted(t, "", "")
		r.putReceipt(t, lineReceipt(earlier, "accepted", "2026-09-01T00:00:00.000Z"))
		r.b = testutil.NewParty(t, "c", &testutil.Clock{})
		testutil.Acquaint(t, r.a, r.b)
		if got, _ := r.send(ctx, r.anExit(), r.routes); got.Transport != want {
			t.Errorf("after %s to another peer it went by %q, want %q", earlier, got.Transport, want)
		}
	}
}

func TestAnEndingWhoseOfferIsGoneIsSentAgain(t *testing.T) {
	r := newRouted(t, "", "")
	exit := r.anExit()
	for s, want := range map[*inbox.Signal]transport.State{r.signal: transport.Offered, exit: transport.Recorded} {
		testutil.Must(r.send(ctx, s, r.via(scripted{state: transport.Offered})))
		if got := testutil.Must(r.courier.Refresh(ctx, s, scripted{state: transport.Recorded})); got.State != want {
			t.Errorf("the %s is %s, want %s", s.Kind(), got.State, want)
		}
	}
	tried, _, err := r.courier.Retry(ctx, courier.Routes{Default: scripted{state: transport.Offered}})
	if err != nil || len(tried) != 1 || tried[0].Signal.ID() != exit.ID() || !tried[0].Receipt.Delivered {
		t.Errorf("it tried %+v: %v", tried, err)
	}
}

func TestTheFolderIsFoundInWhatEarlierReleasesWrote(t *testing.T) {
	const early, late = "2026-09-01T00:00:00.000Z", "2026-09-02T00:00:00.000Z"
	for _, lastRoute := range []string{"", "none", "github-pr", "local-fs"} {
		r := newRouted(t, "", "")
		folder := r.folder(t)
		note := lineReceipt(lastRoute, "recorded", late)
		if lastRoute == "local-fs" {
			note = strings.Replace(note, "}", fmt.Sprintf(`,"ref":%q}`, folder), 1)
		} else {
			ref := filepath.Join(folder, inbox.Path(r.a.DID, r.signal.ID()))
			r.putReceipt(t, releasedReceipt("local-fs", "accepted", early, "ref: "+ref+"\n"))
		}
		if lastRoute != "" {
			testutil.Check(t, r.a.Store.Create(ctx, layout.LastRoute(r.b.DID), []byte(note)))
		}
		r.wantNext(t, "local-fs")
		r.wantUsed(t, "")
	}
}

func TestOnlyAFolderThatHoldsThePeerIsStored(t *testing.T) {
	r := newRouted(t, "", "")
	for _, folder := range []string{"", t.TempDir(), testutil.CopyRepo(t, "dialogue/c")} {
		if err := r.courier.SetFolder(ctx, r.b.DID, folder); !errors.Is(err, transport.ErrNoRoute) {
			t.Errorf("%q: %v", folder, err)
		}
	}
	if got := testutil.Must(r.courier.Folder(ctx, r.b.DID)); got != "" {
		t.Errorf("the folder is %q", got)
	}
}

var errDisk = errors.New("input/output error")

// An unreadable store fails to read one record, alone or in a listing.
type unreadable struct {
	store.Store
	name string
}

func (s unreadable) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	if name == s.name {
		return nil, errDisk
	}
	return s.Store.Get(ctx, name, limit)
}

func (s unreadable) List(ctx context.Context, dir string, limit int) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		if strings.HasPrefix(s.name, dir+"/") && !yield(store.Record{Name: s.name, Err: errDisk}, nil) {
			return
		}
		s.Store.List(ctx, dir, limit)(yield)
	}
}

func TestARouteThatCannotBeReadIsNotAbsent(t *testing.T) {
	r := newRouted(t, "", "")
	to, id := r.b.DID, r.signal.ID()
	for _, name := range []string{
		layout.Receipt(to, id), layout.Receipt(to, "other"), layout.LastRoute(to),
		layout.FolderNote(to), layout.FolderMark(to), layout.PullRequestMark(to, "other"),
	} {
		failing := testutil.Over(t, unreadable{r.a.Store, name}, "a", &testutil.Clock{})
		if err := courier.New(failing.Records(), nil).Send(ctx, r.signal, r.routes).Err; !errors.Is(err, errDisk) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
		r.wantUsed(t, "")
	}
}
