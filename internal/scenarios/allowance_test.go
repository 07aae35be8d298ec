package scenarios_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A door is a party's handler, at which signals are posted by hand.
type door struct {
	party
	handler http.Handler
}

func (p party) door(allowance int) door {
	return door{p, p.HandlerWith(flyway.HandlerOptions{Allowance: allowance})}
}

func (d door) post(file []byte) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	d.handler.ServeHTTP(reply, httptest.NewRequestWithContext(ctx, http.MethodPost, "/flyway/inbox", bytes.NewReader(file)))
	return reply
}

func (d door) says(status int, file []byte) {
	d.t.Helper()
	before := testutil.Snapshot(d.t, d.Store)
	if reply := d.post(file); reply.Code != status {
		d.t.Fatalf("got %d %s, want %d", reply.Code, reply.Body, status)
	}
	if after := testutil.Snapshot(d.t, d.Store); status == http.StatusTooManyRequests && len(after) != len(before) {
		d.t.Fatalf("a signal that was held back is stored")
	}
}

// exhaust uses up what is left of a peer's allowance.
func (d door) exhaust(from party) {
	for status := http.StatusCreated; status == http.StatusCreated; {
		status = d.post(from.seals(d.party, overrun)).Code
	}
}

// frozen returns a replica of a party whose clock stands still at the time that it also returns.
func (p party) frozen() (party, *time.Time) {
	now := p.net.clock.Now()
	p.Now = func() time.Time { return now }
	p.Murmuration = must(flyway.Open(ctx, p.Options))
	return p, &now
}

var sealedCount atomic.Int64

// seals signs a signal without asking the rules, and does not record it.
func (p party) seals(to party, body envelope.Body) []byte {
	draft := envelope.Draft{
		ID: fmt.Sprint("sealed-", sealedCount.Add(1)), From: p.DID(), To: to.DID(), SentAt: p.net.clock.Now(), Body: body,
	}
	return must(envelope.Seal(ctx, p.Signer, p.DID().String()+"#key-1", draft)).InboxFile()
}

func fileTo(to party, sent *flyway.Sent) []byte {
	for _, each := range append([]*flyway.Sent{sent}, sent.Others...) {
		if each.Signal.To() == to.DID() {
			return each.Signal.Envelope().InboxFile()
		}
	}
	panic("no signal went to " + to.DID().String())
}

func TestTheDefaultAllowanceTakesABacklogAndStopsAFlood(t *testing.T) {
	a, b, c, _ := four(t)
	a, now := a.frozen()
	d, stored := a.door(0), 0
	var last *httptest.ResponseRecorder
	for range 2500 {
		if last = d.post(b.seals(a, overrun)); last.Code == http.StatusCreated {
			stored++
		}
	}
	wait, _ := strconv.Atoi(last.Header().Get("Retry-After"))
	if stored != 2000 || last.Code != http.StatusTooManyRequests || wait != 2 {
		t.Fatalf("%d were stored, and then came %d with a wait of %d seconds", stored, last.Code, wait)
	}
	d.says(http.StatusCreated, c.seals(a, overrun))
	*now = now.Add(time.Duration(wait) * time.Second)
	d.says(http.StatusCreated, b.seals(a, overrun))
	a.door(-1).says(http.StatusCreated, b.seals(a, overrun))
}

func TestOnlyVerifiedNewSignalsSpendAnAllowance(t *testing.T) {
	a, b, _, _ := four(t)
	d, first := a.door(10), b.seals(a, overrun)
	d.says(http.StatusCreated, first)
	var created atomic.Int32
	var wg sync.WaitGroup
	for range 30 {
		forged, fresh := bytes.Replace(b.seals(a, overrun), []byte("overrun"), []byte("are fine"), 1), b.seals(a, overrun)
		wg.Go(func() {
			if replay, forgery := d.post(first).Code, d.post(forged).Code; replay != 200 || forgery != 422 {
				t.Errorf("a replay got %d, and a forgery %d", replay, forgery)
			}
			if d.post(fresh).Code == http.StatusCreated {
				created.Add(1)
			}
		})
	}
	if wg.Wait(); created.Load() != 9 {
		t.Fatalf("%d more were stored, want 9", created.Load())
	}
	d.says(http.StatusOK, first)
	a.door(10).says(http.StatusTooManyRequests, b.seals(a, overrun)) // a new handler gives no new allowance
	a.net.clock.Advance(time.Hour)
	d.says(http.StatusCreated, b.seals(a, overrun))
}

func TestAnEndingPassesASpentAllowanceOnce(t *testing.T) {
	project := flyway.Proposal{Type: "project", Title: "Website", Body: "Build it."}
	fromPeer := flyway.Exit{TargetType: envelope.TargetPeer, Target: profile("p0").DID.String()}
	for name, ending := range map[string]func(a, b, c party) []byte{
		"an exit from an agreement": func(a, b, _ party) []byte {
			a.agrees(charter("x", "Two.", a, b), b)
			return fileTo(a, must(b.Leave(ctx, nil, leaving("x"), byHand())))
		},
		"an exit from the peer, as older software sends it": func(a, b, _ party) []byte {
			a.agrees(charter("x", "Two.", a, b), b)
			a.net.clock.Advance(time.Second)
			return b.seals(a, fromPeer)
		},
		"an exit from the peer, with a project under way": func(a, b, _ party) []byte {
			must(a.Propose(ctx, b.DID(), project, nil))
			b.answers(flyway.Accept)
			return fileTo(a, must(b.Exit(ctx, a.DID(), fromPeer, byHand())))
		},
		"the withdrawal of terms that we could accept": func(a, b, _ party) []byte {
			offer := delivered(b.Propose(ctx, a.DID(), charter("x", "Two.", a, b), nil))
			return fileTo(a, must(b.Withdraw(ctx, offer.ID(), "Sorry.", nil, byHand())))
		},
		"the withdrawal of a directive": func(a, b, _ party) []byte {
			offer := delivered(b.Propose(ctx, a.DID(), directive, nil))
			return fileTo(a, must(b.Withdraw(ctx, offer.ID(), "Sorry.", nil, byHand())))
		},
		"an answer of exit to terms that we signed": func(a, b, _ party) []byte {
			must(a.Propose(ctx, b.DID(), charter("x", "Two.", a, b), nil))
			return fileTo(a, must(b.Respond(ctx, b.next(b.t), flyway.Response{Decision: flyway.Withdraw, Reason: "No."}, byHand())))
		},
		"a notice of another's exit": func(a, b, c party) []byte {
			a.agrees(charter("x", "Three.", a, b, c), b, c)
			exit := fileTo(b, must(c.Leave(ctx, nil, leaving("x"), byHand())))
			return b.seals(a, envelope.Notice{TermsDigest: must(a.Agreement(ctx, "x")).Terms.Digest(), Signals: []string{string(exit)}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, b, c, _ := four(t)
			file, d := ending(a, b, c), a.door(2)
			d.exhaust(b)
			d.says(http.StatusTooManyRequests, b.seals(a, flyway.Exit{TargetType: envelope.TargetProject, Target: "nothing"}))
			d.says(http.StatusTooManyRequests, b.seals(a, envelope.Notice{TermsDigest: "nothing", Signals: []string{"junk"}}))
			d.says(http.StatusCreated, file)
			d.says(http.StatusOK, file)
			if _, err := a.Agreement(ctx, "x"); !errors.Is(err, inbox.ErrNotFound) {
				wantState(inbox.AgreementClosed, "x", a)
			}
			// The same again, under another id, ends nothing.
			a.net.clock.Advance(time.Second)
			if body := must(a.Inbox().Verify(ctx, file)).Body(); body.Kind() != envelope.KindRespond {
				d.says(http.StatusTooManyRequests, b.seals(a, body))
			}
			d.says(http.StatusTooManyRequests, b.seals(a, fromPeer))
		})
	}
}

// limited returns two members, of whom b takes this many signals an hour from a.
func limited(t *testing.T, allowance int) (_ *flywaytest.Network, a, b *flywaytest.Member) {
	net := flywaytest.New(t)
	a, b = net.Add("a"), net.Add("b")
	net.Acquaint(a, b)
	net.Handle(b.Host, b.HandlerWith(flyway.HandlerOptions{Allowance: allowance}))
	return net, a, b
}

func termsFor(id string, a, b *flywaytest.Member) flyway.Proposal {
	return finalTerms(id, member{a.Murmuration, a.Options}, member{b.Murmuration, b.Options})
}

func TestWhatIsHeldBackArrivesLaterAndNoExitWaitsForIt(t *testing.T) {
	net, a, b := limited(t, 3)
	delivered(a.Propose(ctx, b.DID(), termsFor("x", a, b), nil))
	delivered(b.Respond(ctx, testutil.Collect(t, b.Waiting(ctx))[0], flyway.Response{Decision: flyway.Accept}, nil))
	raiseMany(a.Murmuration, b.DID(), 2)
	held := must(a.Tension(ctx, b.DID(), overrun, nil))
	if r := held.Receipt; r.Cause != transport.CauseRateLimited || r.Permanent || r.RetryAt.Sub(r.At) < 19*time.Minute {
		t.Fatalf("got %+v", r)
	}
	raiseMany(a.Murmuration, b.DID(), 3)
	b.Down()
	exit := must(a.Leave(ctx, nil, leaving("x"), nil))
	b.Up()
	if s := must(a.Sync(ctx)); len(s.Tried) != 1 || s.Tried[0].Signal.ID() != exit.Signal.ID() || len(s.Left) != 4 {
		t.Fatalf("it tried %d, and left %d", len(s.Tried), len(s.Left))
	}
	if got := must(b.Agreement(ctx, "x")).EffectiveState; got != inbox.AgreementClosed {
		t.Fatalf("the peer sees %s", got)
	}
	for range 10 {
		net.Advance(10 * time.Minute)
		must(a.Sync(ctx))
	}
	if left, got := must(a.Sync(ctx)).Left, testutil.Collect(t, b.Waiting(ctx)); len(left) > 0 || len(got) != 6 {
		t.Errorf("%d are left, and %d tensions arrived", len(left), len(got))
	}
}

func TestAWithdrawalFollowsItsProposalAtOnce(t *testing.T) {
	net, a, b := limited(t, 1)
	raiseMany(a.Murmuration, b.DID(), 1)
	offer := must(a.Propose(ctx, b.DID(), termsFor("x", a, b), nil))
	raiseMany(a.Murmuration, b.DID(), 2)
	net.Advance(30 * time.Minute)
	// The withdrawal is asked to wait for longer than its proposal.
	answerWith(net, b, http.StatusTooManyRequests, "86400")
	must(a.Withdraw(ctx, offer.Signal.ID(), "Sorry.", nil, nil))
	net.Handle(b.Host, b.HandlerWith(flyway.HandlerOptions{Allowance: 1}))
	net.Advance(31 * time.Minute)
	must(a.Sync(ctx))
	if got := must(b.Agreement(ctx, "x")).EffectiveState; got != inbox.AgreementClosed {
		t.Errorf("the peer sees %s", got)
	}
}

func TestAfterUnrecognizingOnlyEndingsAreRetried(t *testing.T) {
	net, a, b := limited(t, -1)
	answerWith(net, b, http.StatusServiceUnavailable, "86400")
	raiseMany(a.Murmuration, b.DID(), 3)
	must(a.Sync(ctx))
	b.Down()
	exit := must(a.Exit(ctx, b.DID(), flyway.Exit{TargetType: envelope.TargetPeer, Target: b.DID().String()}, nil))
	b.Up()
	must(a.Unrecognize(ctx, b.DID(), ""))
	posts := answerWith(net, b, http.StatusCreated, "")
	s := must(a.Sync(ctx))
	if len(s.Tried) != 1 || s.Tried[0].Signal.ID() != exit.Signal.ID() {
		t.Fatalf("it tried %+v", s.Tried)
	}
	net.Advance(48 * time.Hour)
	s = must(a.Sync(ctx))
	listed := append(testutil.Collect(t, a.Undelivered(ctx)), s.Left...)
	if len(listed) != 6 || posts.Load() != 1 {
		t.Fatalf("%d are listed, after %d posts", len(listed), posts.Load())
	}
	for _, d := range listed {
		if d.Receipt.Cause != transport.CauseUnrecognized {
			t.Errorf("got %+v", d.Receipt)
		}
	}
	net.Handle(b.Host, b.Handler(nil))
	a.Meet(b.DID())
	if s := must(a.Sync(ctx)); len(s.Tried) != 3 || len(s.Left) != 0 {
		t.Errorf("once it is recognized again, %d are tried and %d left", len(s.Tried), len(s.Left))
	}
}
