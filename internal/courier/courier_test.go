package courier_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/courier"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

var ctx = context.Background()

// A post has one tension from a to b in a's outbox.
type post struct {
	a, b    *testutil.Party
	courier *courier.Courier
	signal  *inbox.Signal
}

func newPost(t testutil.TB, a, b *testutil.Party) post {
	testutil.Acquaint(t, a, b)
	signal := testutil.Must(a.Box.Tension(ctx, a.Signer, b.DID, envelope.Tension{Conditions: "Reviews overrun.", Effect: "No retrospective."}))
	return post{a, b, courier.New(a.Records(), nil), signal}
}

func inMemory(t testutil.TB) post {
	clock := &testutil.Clock{}
	return newPost(t, testutil.NewParty(t, "a", clock), testutil.NewParty(t, "b", clock))
}

func (p post) deliver(via transport.Transport) (transport.Receipt, error) {
	return p.resend(ctx, p.signal, courier.Routes{Via: via})
}

func (p post) send(ctx context.Context, s *inbox.Signal, routes courier.Routes) (transport.Receipt, error) {
	d := p.courier.Send(ctx, s, routes)
	return d.Receipt, d.Err
}

func (p post) resend(ctx context.Context, s *inbox.Signal, routes courier.Routes) (transport.Receipt, error) {
	d := p.courier.Resend(ctx, s, routes)
	return d.Receipt, d.Err
}

func (p post) want(t *testing.T, state transport.State) {
	t.Helper()
	if all := testutil.Collect(t, p.courier.Deliveries(ctx, inbox.Filter{})); len(all) != 1 || all[0].Receipt.State != state {
		t.Fatalf("the deliveries are %+v, want one that is %s", all, state)
	}
}

// A scripted transport reports whatever it is given.
type scripted struct {
	state transport.State
	err   error
}

func (scripted) Name() string { return "scripted" }

func (s scripted) Deliver(context.Context, transport.Parcel) (transport.Receipt, error) {
	return transport.Receipt{State: s.state}, s.err
}

func (s scripted) Track(ctx context.Context, p transport.Parcel, _ transport.Receipt) (transport.Receipt, error) {
	return s.Deliver(ctx, p)
}

func TestAReceiptNeverKnowsLessThanBefore(t *testing.T) {
	p := inMemory(t)
	p.want(t, transport.Recorded)
	down := errors.New("down \xff\x00" + strings.Repeat("x", 2<<20))
	for _, step := range []struct {
		via       scripted
		delivered bool
		onFile    transport.State
	}{
		{scripted{err: down}, false, transport.Recorded},
		{scripted{}, false, transport.Recorded},
		{scripted{state: transport.Offered}, true, transport.Offered},
		{scripted{state: transport.Accepted, err: down}, false, transport.Offered},
		{scripted{state: transport.Declined}, false, transport.Declined},
		{scripted{state: transport.Accepted}, true, transport.Accepted},
		{scripted{state: transport.Offered}, true, transport.Accepted},
	} {
		if r, err := p.deliver(step.via); r.Delivered != step.delivered || r.Delivered != (err == nil) {
			t.Fatalf("after %s: delivered is %v, with an error: %v", step.via.state, r.Delivered, err != nil)
		}
		p.want(t, step.onFile)
	}
}

func TestRefreshStoresWhatItLearns(t *testing.T) {
	p := inMemory(t)
	for _, state := range []transport.State{transport.Offered, transport.Declined, transport.Accepted} {
		testutil.Must(p.courier.Refresh(ctx, p.signal, scripted{state: state}))
		p.want(t, state)
	}
}

func TestADamagedReceiptLosesNothing(t *testing.T) {
	for _, damage := range []string{"", "{", "schema: flyway-receipt-v0\nstate: lost\n", "\xff\xfe", strings.Repeat("x", 2<<20)} {
		p := inMemory(t)
		name := "flyway/receipts/" + p.b.DID.Path() + "/" + p.signal.ID() + ".yaml"
		testutil.Check(t, store.Put(ctx, p.a.Store, name, []byte(damage)))
		p.want(t, transport.Recorded)
		testutil.Must(p.deliver(transport.ToStore(p.b.Store)))
		p.want(t, transport.Accepted)
	}
}

func TestAnAnsweredSignalIsAccepted(t *testing.T) {
	p := inMemory(t)
	answer := envelope.Response{Decision: envelope.Acknowledge}
	p.a.Receive(t, testutil.Must(p.b.Respond(ctx, p.b.Signer, p.b.Receive(t, p.signal), answer, false)))
	p.want(t, transport.Accepted)
}

func TestNothingLeavesThatIsNotIntactInTheOutbox(t *testing.T) {
	p := inMemory(t)
	edited := bytes.Replace(p.signal.Envelope().OutboxFile(), []byte("overrun"), []byte("are fine"), 1)
	testutil.Check(t, store.Put(ctx, p.a.Store, p.signal.Path(), edited))
	before := testutil.Snapshot(t, p.b.Store)
	if _, err := p.deliver(transport.ToStore(p.b.Store)); !errors.Is(err, inbox.ErrBadSignature) || !maps.Equal(before, testutil.Snapshot(t, p.b.Store)) {
		t.Fatalf("got %v", err)
	}
}

func TestLocalFS(t *testing.T) {
	clock := &testutil.Clock{}
	folder := testutil.CopyRepo(t, "dialogue/b")
	p := newPost(t, testutil.NewParty(t, "a", clock), testutil.Over(t, testutil.OpenDir(t, folder), "b", clock))

	stranger := testutil.CopyRepo(t, "dialogue/c")
	path := inbox.Path(p.a.DID, p.signal.ID())
	if _, err := p.deliver(transport.ToDir(stranger)); err == nil {
		t.Error("delivered into another's repository")
	}
	if _, err := os.Stat(filepath.Join(stranger, path)); err == nil {
		t.Error("wrote into another's repository")
	}

	outside, link := t.TempDir(), filepath.Join(folder, "flyway", "inbox", "github.com", "test")
	if os.Symlink(outside, link) == nil {
		if _, err := p.deliver(transport.ToDir(folder)); !errors.Is(err, store.ErrNotRegular) || len(testutil.Must(os.ReadDir(outside))) > 0 {
			t.Errorf("through a symlink: %v", err)
		}
		testutil.Check(t, os.Remove(link))
	}

	for range 2 {
		r := testutil.Must(p.deliver(transport.ToDir(folder)))
		if r.Transport != "local-fs" || r.Ref != filepath.Join(folder, path) || !bytes.Equal(testutil.Must(os.ReadFile(r.Ref)), p.signal.Envelope().InboxFile()) {
			t.Fatalf("the receipt is %+v", r)
		}
	}
	testutil.Check(t, os.WriteFile(filepath.Join(folder, path), []byte("other: content\n"), 0o644))
	if _, err := p.deliver(transport.ToDir(folder)); !errors.Is(err, inbox.ErrConflict) {
		t.Errorf("over other content: %v", err)
	}
}
