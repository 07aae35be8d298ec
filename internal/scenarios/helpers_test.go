package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

func TestMain(m *testing.M) {
	// The tests keep little in memory, so by default they would collect garbage all the
	// time. Benchmarks must measure with the default.
	if !strings.Contains(strings.Join(os.Args, " "), "-test.bench") {
		debug.SetGCPercent(400)
	}
	testutil.Main(m)
}

var (
	ctx         = context.Background()
	overrun     = flyway.Tension{Conditions: "Reviews overrun.", Effect: "Retrospectives get skipped."}
	acknowledge = flyway.Response{Decision: flyway.Acknowledge}
)

// A member is a murmuration, with the options that opened it.
type member struct {
	*flyway.Murmuration
	flyway.Options
}

func profile(name string) flyway.Profile {
	return flyway.Profile{DID: did.MustParse("did:web:github.com:test:" + name), Name: name}
}

// create keeps the murmuration in memory with a fixture key, unless opts say otherwise.
func create(t testutil.TB, p flyway.Profile, opts flyway.Options) member {
	t.Helper()
	if opts.Dir == "" && opts.Store == nil {
		opts.Store = store.NewMemory()
	}
	if opts.Dir == "" && opts.Signer == nil {
		opts.Signer = testutil.Signer(p.Name)
	}
	m, err := flyway.Init(ctx, opts, p)
	testutil.Check(t, err)
	return member{m, opts}
}

func inFolder(t *testing.T, name string) member {
	t.Helper()
	m := create(t, profile(name), flyway.Options{Dir: t.TempDir()})
	t.Cleanup(func() { testutil.Check(t, m.Close()) })
	return m
}

func (m member) direct() *flyway.SendOptions {
	if m.Store == nil {
		return flyway.ViaDir(m.Dir)
	}
	return &flyway.SendOptions{Via: transport.ToStore(m.Store)}
}

func (m member) next(t testutil.TB) *flyway.Signal {
	t.Helper()
	waiting := testutil.Collect(t, m.Waiting(ctx))
	if len(waiting) != 1 {
		t.Fatalf("%d signals wait for %s, want 1", len(waiting), m.DID())
	}
	return waiting[0]
}

func acquaint(t testutil.TB, members ...member) {
	t.Helper()
	for _, m := range members {
		for _, other := range members {
			if m.DID() != other.DID() {
				_, err := m.Recognize(ctx, must(other.Identity(ctx)), nil)
				testutil.Check(t, err)
			}
		}
	}
}

func delivered(sent *flyway.Sent, err error) *flyway.Signal {
	sent = testutil.Must(sent, err)
	return testutil.Must(sent.Signal, sent.Err)
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func wantOutbox(t *testing.T, m member, want map[transport.State]int) {
	t.Helper()
	if got := must(m.Status(ctx)).Outbox; !maps.Equal(got, want) {
		t.Fatalf("the outbox has %v, want %v", got, want)
	}
}

// converse has a raise a tension and b acknowledge it.
func converse(t *testing.T, a, b member) {
	t.Helper()
	acquaint(t, a, b)
	delivered(a.Tension(ctx, b.DID(), overrun, b.direct()))
	delivered(b.Respond(ctx, b.next(t), acknowledge, a.direct()))
	if threads := testutil.Collect(t, a.Threads(ctx, flyway.ThreadFilter{})); len(threads) != 1 || threads[0].State != inbox.ThreadAcknowledged {
		t.Fatalf("the threads are %+v", threads)
	}
}

func must[T any](v T, err error) T { return testutil.Must(v, err) }

// A party is a member of a federation, which delivers straight into its peers' stores.
type party struct {
	member
	t   testutil.TB
	net *federation
}

type federation struct {
	clock   *testutil.Clock
	parties []party
	// down has the parties whose mail is refused.
	down map[flyway.DID]bool
}

func (*federation) Name() string { return "test" }

func (f *federation) Deliver(ctx context.Context, p transport.Parcel) (transport.Receipt, error) {
	i := slices.IndexFunc(f.parties, func(to party) bool { return to.DID() == p.To })
	if i < 0 || f.down[p.To] {
		return transport.Receipt{}, errors.New("it is down")
	}
	return transport.ToStore(f.parties[i].Store).Deliver(ctx, p)
}

// strangers returns parties that have yet to recognize each other.
func strangers(t testutil.TB, n int) *federation {
	f := &federation{clock: &testutil.Clock{}, down: map[flyway.DID]bool{}}
	for i := range n {
		f.parties = append(f.parties, party{create(t, profile(fmt.Sprint("p", i)), flyway.Options{Transport: f, Now: f.clock.Now}), t, f})
	}
	return f
}

func four(t testutil.TB) (a, b, c, d party) {
	p := strangers(t, 4).parties
	acquaint(t, p[0].member, p[1].member, p[2].member, p[3].member)
	return p[0], p[1], p[2], p[3]
}

func to(parties ...party) (all []flyway.Recipient) {
	for _, p := range parties {
		all = append(all, flyway.Recipient{DID: p.DID()})
	}
	return all
}

func charter(id, purpose string, parties ...party) flyway.Proposal {
	var ids []flyway.DID
	for _, p := range parties {
		ids = append(ids, p.DID())
	}
	d := testutil.Draft(id, ids...)
	d.Purpose = purpose
	return flyway.Proposal{Type: "agreement", Title: id, Body: "As discussed.", Agreement: must(agreement.New(d))}
}

func (p party) amending(id string, proposal flyway.Proposal) flyway.Proposal {
	proposal.Agreement = must(proposal.Agreement.Amending(must(p.Agreement(ctx, id)).Terms))
	return proposal
}

func (p party) answers(d envelope.Decision) *flyway.Sent {
	p.t.Helper()
	return must(p.Respond(ctx, p.next(p.t), flyway.Response{Decision: d, Reason: "We talked it over."}, nil))
}

// agrees takes a proposal all the way to everyone's file.
func (p party) agrees(proposal flyway.Proposal, others ...party) {
	p.t.Helper()
	must(p.ProposeToAll(ctx, to(others...), proposal, nil))
	for _, other := range others {
		other.answers(flyway.Accept)
	}
	want := must(p.Conclude(ctx, proposal.Agreement.ID(), nil, nil)).SHA256
	for _, other := range others {
		if got := must(other.Conclude(ctx, proposal.Agreement.ID(), nil, nil)); got.SHA256 != want || len(got.Sent) > 0 {
			p.t.Fatalf("%s concluded %+v", other.DID(), got)
		}
	}
}

func wantState(want inbox.AgreementState, id string, parties ...party) {
	for _, p := range parties {
		p.t.Helper()
		if got := must(p.Agreement(ctx, id)); got.EffectiveState != want {
			p.t.Fatalf("%s sees %s as %s (%s), want %s", p.DID(), id, got.EffectiveState, got.Issue, want)
		}
	}
}

// refuses shows that a step fails, names what is at fault, and writes nothing.
func (p party) refuses(want error, naming string, step func() error) {
	p.t.Helper()
	before := testutil.Snapshot(p.t, p.Store)
	if err := step(); !errors.Is(err, want) || !strings.Contains(err.Error(), naming) {
		p.t.Fatalf("got %v, want %v naming %s", err, want, naming)
	}
	if !maps.Equal(before, testutil.Snapshot(p.t, p.Store)) {
		p.t.Fatalf("a refused step changed a record")
	}
}

func (p party) concluding(id string) func() error {
	return func() error { _, err := p.Conclude(ctx, id, nil, nil); return err }
}

func (p party) proposing(proposal flyway.Proposal, peers ...party) func() error {
	return func() error { _, err := p.ProposeToAll(ctx, to(peers...), proposal, nil); return err }
}

func (p party) accepting(subject *flyway.Signal) func() error {
	return func() error {
		_, err := p.Respond(ctx, subject, flyway.Response{Decision: flyway.Accept}, nil)
		return err
	}
}

func (p party) sentCount() int { return len(testutil.Collect(p.t, p.Outbox(ctx, flyway.Filter{}))) }

// clone returns a copy of the party that knows nothing of what the original does next.
func (p party) clone() party {
	records := store.NewMemory()
	must(store.Copy(ctx, records, p.Store))
	p.Store = records
	p.Murmuration = must(flyway.Open(ctx, p.Options))
	return p
}

func (p party) file(id string) []byte {
	return must(p.Store.Get(ctx, "flyway/agreements/"+id+".yaml", 1<<20))
}
