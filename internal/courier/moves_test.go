package courier_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/courier"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/transport"
)

const newURL, newURLOnGitHub = "https://new.test/b.git", "git@github.com:test/new.git"

// renamed is a scripted transport under the name of a built-in one.
type renamed struct {
	scripted
	name string
}

func (r renamed) Name() string { return r.name }

// moveAndRetry recognizes the recipient at a git URL, and makes one pass.
func (r routed) moveAndRetry(t *testing.T, url string) {
	t.Helper()
	testutil.Collect(t, r.courier.Undelivered(ctx)) // so that the index has judged the signal as it was
	id := testutil.Must(peers.ReadIdentity(ctx, r.b.Store))
	testutil.Must(r.a.Registry.Recognize(ctx, r.a.Signer, r.a.Box, id, peers.RecognizeOptions{GitURL: url}))
	_, _, err := r.courier.Retry(ctx, r.routes)
	testutil.Check(t, err)
}

func TestWhatWaitsFollowsAMove(t *testing.T) {
	offered, accepted := scripted{state: transport.Offered}, scripted{state: transport.Accepted}
	refused := scripted{err: &transport.Error{Permanent: true, Err: errors.New("no")}}
	later := scripted{err: &transport.Error{RetryAfter: 1 << 45, Err: errors.New("busy")}}
	for _, c := range []struct {
		oldURL   string
		via      renamed
		to, want string
	}{
		{gitURL, renamed{offered, "git"}, newURL, "git"},
		{gitURL, renamed{refused, "git"}, newURL, "git"},
		{gitURL, renamed{later, "git"}, newURLOnGitHub, "git"},
		{gitURL, renamed{accepted, "git"}, newURL, ""},
		{gitURL, renamed{offered, "git"}, gitURL, ""},
		{gitURL, renamed{refused, "git"}, gitURL, ""},
		{"", renamed{offered, "github-pr"}, newURL, "git"},
		{"", renamed{refused, "github-pr"}, newURLOnGitHub, "git"},
		{"", renamed{scripted{state: transport.Declined}, "github-pr"}, newURL, ""},
		{gitURL, renamed{offered, "github-pr"}, gitURL, ""},
		{"", renamed{refused, "url-webhook"}, newURL, "git"},
		{"", renamed{refused, "none"}, newURL, ""},
		{"", renamed{offered, "queue"}, newURL, ""},
		// These may be private: the new URL is on GitHub, or the sender passed the old one over.
		{"", renamed{refused, "url-webhook"}, newURLOnGitHub, "url-webhook"},
		{gitURL, renamed{refused, "url-webhook"}, newURL, "url-webhook"},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			r := newRouted(t, inboxURL, c.oldURL)
			_, _ = r.send(ctx, r.signal, r.via(c.via))
			r.moveAndRetry(t, c.to)
			r.wantUsed(t, c.want)
		})
	}
}

func TestWhatWasAbandonedOrAnsweredDoesNotFollowAMove(t *testing.T) {
	r := newRouted(t, "", gitURL)
	testutil.Must(r.send(ctx, r.signal, r.via(renamed{scripted{state: transport.Offered}, "git"})))
	answer := envelope.Response{Decision: envelope.Acknowledge}
	r.a.Receive(t, testutil.Must(r.b.Respond(ctx, r.b.Signer, r.b.Receive(t, r.signal), answer, false)))
	abandoned := r.another()
	_, _ = r.send(ctx, abandoned, r.routes)
	r.wantUsed(t, "git")
	testutil.Must(r.courier.Abandon(ctx, abandoned))
	r.moveAndRetry(t, newURL)
	r.wantUsed(t, "")
}

func TestAnOfferThatWasLeftBehindIsRecordedAndCanBeAbandoned(t *testing.T) {
	r := newRouted(t, "", gitURL)
	testutil.Must(r.send(ctx, r.signal, r.via(renamed{scripted{state: transport.Offered}, "git"})))
	id := testutil.Must(peers.ReadIdentity(ctx, r.b.Store))
	testutil.Must(r.a.Registry.Recognize(ctx, r.a.Signer, r.a.Box, id, peers.RecognizeOptions{GitURL: newURL}))
	testutil.Check(t, r.courier.RefreshAll(ctx, r.routes))
	r.want(t, transport.Recorded)
	testutil.Must(r.courier.Abandon(ctx, r.signal))
	r.moveAndRetry(t, newURL)
	r.wantUsed(t, "")
}

func TestAReceiptThatKeptNoURLFollowsOnlyIfThatLeaksNothing(t *testing.T) {
	const at = "2026-09-01T00:00:00.000Z"
	for stored, want := range map[string]string{
		releasedReceipt("git", "offered", at, "ref: "+gitURL+"#branch\n"):   "git",
		releasedReceipt("git", "offered", at, "ref: "+newURL+"#branch\n"):   "",
		releasedReceipt("git", "recorded", at, "permanent: true\n"):         "git",
		releasedReceipt("url-webhook", "recorded", at, "permanent: true\n"): "",
	} {
		r := newRouted(t, inboxURL, gitURL)
		r.putReceipt(t, stored)
		r.moveAndRetry(t, newURL)
		r.wantUsed(t, want)
	}
}

func TestAnAbsentRecipientIsTriedAgainWithoutHammering(t *testing.T) {
	p := inMemory(t)
	absent := &transport.Error{Cause: transport.CauseAbsent, Permanent: true, Err: errors.New("not found")}
	routes := courier.Routes{Default: scripted{err: absent}}
	_, _ = p.send(ctx, p.signal, routes)
	for range 50 {
		_, _, err := p.courier.Retry(ctx, routes)
		testutil.Check(t, err)
	}
	d := testutil.Collect(t, p.courier.Deliveries(ctx, inbox.Filter{}))[0]
	if r := d.Receipt; r.Permanent || r.Cause != transport.CauseAbsent || r.Attempts < 2 || r.Attempts > 12 {
		t.Errorf("after 50 passes, the receipt is %+v", r)
	}
}
