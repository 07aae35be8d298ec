package scenarios_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
	"github.com/murmurations-ai/flyway-go/transport"
)

func TestWhatASyncCostsOnPostgreSQL(t *testing.T) {
	db, statements := pgtest.Counting(t, pgtest.URL(t))
	net := flywaytest.New(t)
	a, b, c := net.AddOn("a", must(postgres.Open(ctx, db, "a"))), net.Add("b"), net.Add("c")
	net.Acquaint(a, b, c)
	costs := func(what string, m *flyway.Murmuration, most, left int) int {
		t.Helper()
		var s *flyway.Synced
		got := statements(func() { s = must(m.Sync(ctx)) })
		t.Logf("%s: %d statements", what, got)
		if got > most || len(s.Left) != left {
			t.Errorf("%s: %d statements and %d left, want at most %d, and %d", what, got, len(s.Left), most, left)
		}
		return got
	}
	must(a.Sync(ctx))
	must(a.Sync(ctx))
	costs("idle", a.Murmuration, 3, 0)

	answerWith(net, b, http.StatusTooManyRequests, "1800")
	// Now and then a pass also saves the index, so this is the cheapest of three.
	busy := func(left int) (least int) {
		least = 1000
		for i := range 3 {
			delivered(c.Tension(ctx, a.DID(), overrun, nil))
			raiseMany(a.Murmuration, b.DID(), 1)
			least = min(least, costs("after a signal in and one out", a.Murmuration, 1000, left+i+1))
		}
		return least
	}
	withFew := busy(0)
	raiseMany(a.Murmuration, b.DID(), 997)
	must(a.Sync(ctx))
	net.Advance(time.Minute)
	testutil.Check(t, a.Ready(ctx))
	costs("idle, with 1,000 waiting", a.Murmuration, 3, 1000)

	if withMany := busy(1000); withMany > withFew+10 {
		t.Errorf("a pass with news costs %d statements with 1,000 waiting, and %d without", withMany, withFew)
	}
	costs("the first pass of a process", must(flyway.Open(ctx, a.Options)), 500, 1003)

	must(a.Unrecognize(ctx, b.DID(), ""))
	must(a.Sync(ctx))
	net.Advance(40 * time.Minute)
	costs("idle, with 1,000 for a former peer", a.Murmuration, 3, 1003)
}

// rested returns another replica of a party, whose passes have come to rest if they can.
func (p party) rested() party {
	p.Murmuration = must(flyway.Open(ctx, p.Options))
	for range 3 {
		must(p.Sync(ctx))
	}
	return p
}

func TestARestingReplicaSeesWhatAnotherWrites(t *testing.T) {
	a, b, c, _ := four(t)
	replica := a.rested()
	wantLeft := func(want int) {
		t.Helper()
		for range 2 {
			if got := must(replica.Sync(ctx)).Left; len(got) != want {
				t.Fatalf("%d are left, want %d", len(got), want)
			}
		}
	}
	a.net.down[b.DID()] = true
	var sent []*flyway.Sent
	for range 3 {
		sent = append(sent, must(a.Tension(ctx, b.DID(), overrun, nil)))
	}
	wantLeft(3)
	must(a.Abandon(ctx, sent[2].Signal))
	wantLeft(2)
	b.gets(sent[1])
	b.answers(flyway.Acknowledge) // so it has arrived, whatever its receipt says
	wantLeft(1)
	a.net.down[b.DID()] = false
	a.net.clock.Advance(time.Minute)
	wantLeft(0)

	must(a.Propose(ctx, c.DID(), charter("x", "Two.", a, c), nil))
	wantLeft(0)
	c.answers(flyway.Accept)
	if s := must(replica.Sync(ctx)); len(s.Concluded) != 1 {
		t.Errorf("got %+v", s)
	}
}

// withLateKey returns a replica that has no key until the function is called.
func (p party) withLateKey() (party, func()) {
	var has atomic.Bool
	first := p.withKeys()
	p.Signer, p.SignerFor = nil, func(ctx context.Context, key sign.Key) (sign.Signer, error) {
		if !has.Load() {
			return nil, flyway.ErrNoKey
		}
		return first.SignerFor(ctx, key)
	}
	return p.rested(), func() { has.Store(true) }
}

func TestWorkThatWaitsForTheKeyIsDoneWhenThatComes(t *testing.T) {
	t.Run("a notice", func(t *testing.T) {
		a, b, c, _ := four(t)
		a.agrees(charter("x", "Three.", a, b, c), b, c)
		b.gets(must(a.Leave(ctx, nil, leaving("x"), byHand())))
		replica, giveKey := b.withLateKey()
		giveKey()
		must(replica.Sync(ctx))
		wantState(inbox.AgreementClosed, "x", c)
	})
	t.Run("a draft", func(t *testing.T) {
		a, b, _, _ := four(t)
		a = a.ruled(b)
		d := drafted(a.Propose(ctx, b.DID(), directive, nil))
		keyless, giveKey := a.withLateKey()
		keyless.approves(d, ann, bo)
		for range 3 {
			must(keyless.Sync(ctx))
		}
		giveKey()
		if s := must(keyless.Sync(ctx)); len(s.Completed) != 1 {
			t.Errorf("got %+v", s)
		}
	})
}

// A fickleStore fails to read or write under a folder while that is set.
type fickleStore struct {
	*store.Memory
	broken atomic.Value
}

func (s *fickleStore) fault(name string) error {
	if folder, _ := s.broken.Load().(string); folder != "" && strings.HasPrefix(name, folder) {
		return errors.New("the disk has failed")
	}
	return nil
}

func (s *fickleStore) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	if err := s.fault(name); err != nil {
		return nil, err
	}
	return s.Memory.Get(ctx, name, limit)
}

func (s *fickleStore) Create(ctx context.Context, name string, data []byte) error {
	if err := s.fault(name); err != nil {
		return err
	}
	return s.Memory.Create(ctx, name, data)
}

func TestAPassThatFailedIsMadeUpForWithoutNews(t *testing.T) {
	for _, folder := range []string{"flyway/agreements", "flyway/receipts", "flyway/outbox", "flyway/peers"} {
		a, b, c, _ := four(t)
		fickle := &fickleStore{Memory: a.Store.(*store.Memory)}
		replica := a
		replica.Store = fickle
		replica = replica.rested()
		must(a.Propose(ctx, c.DID(), charter("x", "Two.", a, c), nil))
		c.answers(flyway.Accept)
		a.net.down[b.DID()] = true
		must(a.Tension(ctx, b.DID(), overrun, nil))
		a.net.down[b.DID()] = false

		fickle.broken.Store(folder)
		for range 3 {
			if _, err := replica.Sync(ctx); err == nil {
				t.Fatalf("with %s broken, a pass did not fail", folder)
			}
		}
		fickle.broken.Store("")
		if s := must(replica.Sync(ctx)); len(s.Left) > 0 || len(s.Concluded) != 1 {
			t.Errorf("after %s was broken, got %+v", folder, s)
		}
		b.next(t)
	}
}

// unreachable is a transport that counts its attempts, none of which gets an answer.
type unreachable struct{ attempts *int }

func (unreachable) Name() string { return "test" }

func (u unreachable) Deliver(context.Context, transport.Parcel) (transport.Receipt, error) {
	*u.attempts++
	return transport.Receipt{}, &transport.Error{Cause: transport.CauseUnreachable}
}

func TestNoticesToAPeerThatIsDownBackOffTogether(t *testing.T) {
	a, b, c, _ := four(t)
	for _, id := range strings.Fields("k l m n o p q r") {
		a.agrees(charter(id, "Three.", a, b, c), b, c)
	}
	attempts := 0
	b.Transport = unreachable{&attempts}
	b, _ = b.frozen()
	b = b.rested()
	before := attempts
	for range 20 {
		must(b.Sync(ctx))
	}
	if before < 8 || attempts != before {
		t.Errorf("%d attempts were made, and then %d more while backing off", before, attempts-before)
	}
}

func TestSyncWithoutTheKeyLeavesAConclusionToAReplicaThatHasIt(t *testing.T) {
	a, b, c, _ := four(t)
	must(a.ProposeToAll(ctx, to(b, c), charter("hall", "Keep the hall.", a, b, c), nil))
	b.answers(flyway.Accept)
	c.answers(flyway.Accept)
	opts := a.Options
	opts.Signer, opts.SignerFor = nil, nil
	if s := must(must(flyway.Open(ctx, opts)).Sync(ctx)); len(s.Concluded) != 0 {
		t.Errorf("without the key, it concluded %v", s.Concluded)
	}
	if s := must(a.Sync(ctx)); len(s.Concluded) != 1 {
		t.Errorf("with the key, it concluded %v", s.Concluded)
	}
}
