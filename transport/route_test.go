package transport_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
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
	routes transport.Routes
	used   *[]string
}

func newRouted(t *testing.T, inboxURL, gitURL string) routed {
	r := routed{post: inMemory(t), used: new([]string)}
	r.routes = transport.Routes{Inbox: r.spy("url-webhook"), Git: r.spy("git"), GitHub: r.spy("github-pr")}
	if inboxURL != "" {
		testutil.Must(r.b.Registry.Advertise(ctx, inboxURL))
	}
	id := testutil.Must(peers.ReadIdentity(ctx, r.b.Store))
	testutil.Must(r.a.Registry.Recognize(ctx, r.a.Signer, r.a.Box, id, peers.RecognizeOptions{GitURL: gitURL}))
	return r
}

func (r routed) spy(name string) spy { return spy{name, r.used} }

func (r routed) via(via transport.Transport) transport.Routes {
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
	_, err = r.courier.Resend(ctx, r.signal, r.routes)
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
		_, err := r.courier.Send(ctx, r.signal, r.routes)
		if r.wantUsed(t, c.want); errors.Is(err, transport.ErrNoRoute) != (c.want == "") {
			t.Errorf("%+v: %v", c, err)
		}
		_, _ = r.courier.Resend(ctx, r.signal, r.routes)
		r.wantUsed(t, c.want)
	}
}

func TestARouteThatCannotBeRepeatedAsksForOne(t *testing.T) {
	for _, first := range []transport.Transport{scripted{}, transport.ToStore(store.NewMemory())} {
		r := newRouted(t, inboxURL, gitURL)
		r.routes.Default = r.routes.GitHub
		_, _ = r.courier.Send(ctx, r.signal, r.via(first))
		if err := r.again(t); !errors.Is(err, transport.ErrNoRoute) || !strings.Contains(err.Error(), first.Name()) {
			t.Errorf("after %s: %v", first.Name(), err)
		}
		r.wantUsed(t, "")
		testutil.Must(r.courier.Resend(ctx, r.signal, r.via(transport.ToStore(r.b.Store))))
	}
}

func TestALostRouteNeverBecomesAPullRequest(t *testing.T) {
	for _, url := range []string{"", inboxURL} {
		for _, damaged := range []bool{false, true} {
			r := newRouted(t, url, gitURL)
			if r.routes.Default = r.routes.GitHub; damaged {
				r.putReceipt(t, "<<<<<<< HEAD\n")
			}
			if err := r.again(t); errors.Is(err, transport.ErrNoRoute) != (url == "") {
				t.Errorf("with the inbox URL %q: %v", url, err)
			}
			*r.used = slices.Compact(*r.used)
			r.wantUsed(t, map[string]string{inboxURL: "url-webhook"}[url])
		}
	}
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
	_, _ = p.courier.Send(cancelled, p.signal, transport.Routes{Via: during(func() { seen = testutil.Must(p.courier.Receipt(ctx, p.signal)) })})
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

func TestSendAsBeforeTakesThePeersLastRoute(t *testing.T) {
	r := newRouted(t, inboxURL, "")
	if _, err := r.courier.SendAsBefore(ctx, r.another(), r.routes); !errors.Is(err, transport.ErrNoRoute) {
		t.Errorf("with no earlier route: %v", err)
	}
	r.wantUsed(t, "")

	r.putReceipt(t, releasedReceipt("github-pr", "offered", "2026-09-01T00:00:00.000Z", ""))
	_, _ = r.courier.SendAsBefore(ctx, r.another(), r.routes)
	r.wantUsed(t, "github-pr")

	folder := t.TempDir()
	testutil.Must(store.Copy(ctx, testutil.OpenDir(t, folder), r.b.Store))
	testutil.Must(r.courier.Send(ctx, r.another(), r.via(transport.ToDir(folder))))
	last := r.another()
	if got := testutil.Must(r.courier.SendAsBefore(ctx, last, r.routes)).Folder(last); got != folder {
		t.Errorf("it went to %q", got)
	}
	r.wantUsed(t, "")
}
