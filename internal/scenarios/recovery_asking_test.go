package scenarios_test

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
)

func twoServices(t *testing.T) (net *flywaytest.Network, a, b *flywaytest.Member) {
	net = flywaytest.New(t)
	return net, net.Add("a"), net.Add("b")
}

func agreeOnHall(t *testing.T, net *flywaytest.Network, a, b *flywaytest.Member) {
	net.Acquaint(a, b)
	must(b.Propose(ctx, a.DID(), termsFor("hall", a, b), nil))
	must(a.Respond(ctx, testutil.Collect(t, a.Waiting(ctx))[0], flyway.Response{Decision: flyway.Accept}, nil))
	net.Sync()
}

// askUntilDone has a ask b, which syncs in between.
func askUntilDone(t *testing.T, a, b *flywaytest.Member, ours func([]*flyway.Signal) bool) *inbox.Reconciliation {
	t.Helper()
	for range 4 {
		if r := must(a.ReconcileWith(ctx, b.DID(), &flyway.ReconcileOptions{Fetch: true, Ours: ours})); !r.Pending {
			return r
		}
		must(b.Sync(ctx))
	}
	t.Fatal("the peer always has more")
	return nil
}

func TestARestoredGroupLearnsOfAnExit(t *testing.T) {
	t.Parallel()
	for history, play := range map[string]func(t *testing.T, net *flywaytest.Network, a, b *flywaytest.Member){
		"that failed while it was down": func(t *testing.T, net *flywaytest.Network, a, b *flywaytest.Member) {
			agreeOnHall(t, net, a, b)
			backup := backUp(a.Options.Store)
			a.Down()
			must(b.Leave(ctx, nil, leaving("hall"), nil))
			for range 12 {
				net.Advance(time.Hour)
				must(b.Sync(ctx))
			}
			a.Up()
			restoreOnNetwork(net, a, backup)
		},
		"that it refused, having forgotten the peer": func(t *testing.T, net *flywaytest.Network, a, b *flywaytest.Member) {
			backup, since := backUp(a.Options.Store), net.Now()
			agreeOnHall(t, net, a, b)
			restoreOnNetwork(net, a, backup)
			must(b.Leave(ctx, nil, leaving("hall"), nil))
			must(a.Recognize(ctx, must(b.Identity(ctx)), &flyway.RecognizeOptions{Since: since}))
		},
		"though its backup has an unread answer": func(t *testing.T, net *flywaytest.Network, a, b *flywaytest.Member) {
			agreeOnHall(t, net, a, b)
			must(a.ReconcileWith(ctx, b.DID(), &flyway.ReconcileOptions{Fetch: true}))
			must(b.Sync(ctx))
			backup := backUp(a.Options.Store)
			net.Advance(limits.AnswerFresh + time.Minute)
			must(b.Leave(ctx, nil, leaving("hall"), nil))
			restoreOnNetwork(net, a, backup)
		},
	} {
		for _, route := range []string{"by asking", "from a copy"} {
			t.Run(history+", "+route, func(t *testing.T) {
				t.Parallel()
				net, a, b := twoServices(t)
				play(t, net, a, b)
				if route == "by asking" {
					askUntilDone(t, a, b, yes)
				} else {
					must(a.ReconcileWith(ctx, b.DID(), &flyway.ReconcileOptions{Copy: b.Options.Store, Fetch: true, Ours: yes}))
				}
				if state := must(a.Agreement(ctx, "hall")).EffectiveState; state != inbox.AgreementClosed {
					t.Errorf("the agreement is %s", state)
				}
			})
		}
	}
}

func TestAnOldAnswerIsReportedWithItsDateAndAskedAgain(t *testing.T) {
	t.Parallel()
	net, a, b := twoServices(t)
	net.Acquaint(a, b)
	fetch := &flyway.ReconcileOptions{Fetch: true}
	must(a.ReconcileWith(ctx, b.DID(), fetch))
	answer := must(b.Sync(ctx)).PassedOn[0].Signal
	net.Advance(24 * time.Hour)
	if r := must(a.ReconcileWith(ctx, b.DID(), fetch)); !r.Pending || !r.AnsweredAt.Equal(answer.SentAt()) {
		t.Fatalf("got %+v", r)
	}
	if len(must(b.Sync(ctx)).PassedOn) != 1 {
		t.Error("the peer was not asked again")
	}
}

func TestAskingBringsNothingThatNeverLeft(t *testing.T) {
	t.Parallel()
	for name, via := range map[string]transport.Transport{"to be handed over": transport.None(), "failed": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			net, a, b := twoServices(t)
			net.Acquaint(a, b)
			offer := termsFor("hall", a, b)
			offer.Body = "Never sent."
			a.Down()
			kept := must(b.Propose(ctx, a.DID(), offer, &flyway.SendOptions{Via: via})).Signal
			a.Up()
			if via == nil {
				must(b.Abandon(ctx, kept))
			}
			// The withdrawal tells the asker the offer's id, to which it then claims to reply.
			must(b.Withdraw(ctx, kept.ID(), "A mistake.", nil, nil))
			key := must(a.Identity(ctx)).Key()
			reply := must(envelope.Seal(ctx, must(a.Options.SignerFor(ctx, key)), key.ID, envelope.Draft{
				ID: "x", From: a.DID(), To: b.DID(), SentAt: net.Now(), Body: overrun, Refs: envelope.Refs{InReplyTo: kept.ID()},
			}))
			_, _, err := b.Inbox().Receive(ctx, reply.InboxFile())
			testutil.Check(t, err)
			askUntilDone(t, a, b, yes)
			for name, data := range testutil.Snapshot(t, a.Options.Store) {
				if strings.Contains(data, offer.Body) {
					t.Errorf("the asker has %s", name)
				}
			}
		})
	}
}

func TestAskingEndsIfWeLeaveOurOwnSignalsWithThePeer(t *testing.T) {
	t.Parallel()
	net, a, b := twoServices(t)
	net.Acquaint(a, b)
	backup := backUp(a.Options.Store)
	ours := delivered(a.Tension(ctx, b.DID(), overrun, nil))
	restoreOnNetwork(net, a, backup)
	must(b.Respond(ctx, b.Received()[0], acknowledge, nil))
	if r := askUntilDone(t, a, b, nil); !r.Stalled || len(r.Differences) != 2 || r.Differences[0].Signal.ID() != ours.ID() {
		t.Fatalf("without our own, the differences are %+v", r.Differences)
	}
	if r := askUntilDone(t, a, b, yes); r.Stalled || len(r.Differences) != 0 {
		t.Errorf("with our own, the differences are %+v", r.Differences)
	}
}

func TestAskingEndsIfWeRefuseASignalUntilWeRecognizeItsSenderSinceThen(t *testing.T) {
	t.Parallel()
	net, a, b := twoServices(t)
	must(b.Recognize(ctx, must(a.Identity(ctx)), nil))
	early := must(b.Tension(ctx, a.DID(), overrun, nil)).Signal
	net.Advance(time.Hour)
	must(a.Recognize(ctx, must(b.Identity(ctx)), nil))
	if r := askUntilDone(t, a, b, yes); !r.Stalled || len(r.Differences) != 1 || r.Differences[0].ID != early.ID() {
		t.Fatalf("got %+v", r)
	}
	must(a.Recognize(ctx, must(b.Identity(ctx)), &flyway.RecognizeOptions{Since: early.SentAt()}))
	if r := askUntilDone(t, a, b, yes); r.Stalled || len(r.Differences) != 0 {
		t.Errorf("got %+v", r)
	}
}

func TestAnswersThatWeRefuseCrowdOutNothingElse(t *testing.T) {
	t.Parallel()
	net, a, b := twoServices(t)
	agreeOnHall(t, net, a, b)
	backup := backUp(a.Options.Store)
	for range limits.AnswerSignals {
		ours := delivered(a.Tension(ctx, b.DID(), overrun, nil))
		delivered(b.Respond(ctx, must(b.Inbox().Get(ctx, a.DID(), b.DID(), ours.ID())), acknowledge, nil))
	}
	net.Advance(time.Minute)
	delivered(b.Tension(ctx, a.DID(), overrun, nil))
	must(b.Leave(ctx, nil, leaving("hall"), nil))
	restoreOnNetwork(net, a, backup)
	r := askUntilDone(t, a, b, nil)
	state, waiting := must(a.Agreement(ctx, "hall")).EffectiveState, len(testutil.Collect(t, a.Waiting(ctx)))
	if !r.Stalled || state != inbox.AgreementClosed || waiting != 1 {
		t.Errorf("stalled: %t; the agreement is %s, and %d tensions wait", r.Stalled, state, waiting)
	}
}

func TestASlowAskerHoldsUpOnePassForALimitedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net, a, b := twoServices(t)
		net.Acquaint(a, b)
		empty := backUp(a.Options.Store)
		for range 50 {
			delivered(b.Tension(ctx, a.DID(), overrun, nil))
		}
		for range 2 {
			restoreOnNetwork(net, a, backUp(empty))
			must(a.ReconcileWith(ctx, b.DID(), &flyway.ReconcileOptions{Fetch: true}))
		}
		const slowness = 2 * time.Second
		inner := a.Handler(nil)
		net.Handle(a.Host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				time.Sleep(slowness)
			}
			inner.ServeHTTP(w, r)
		}))
		timedPass := func() time.Duration {
			began := time.Now()
			must(b.Sync(ctx))
			return time.Since(began)
		}
		first := make(chan time.Duration)
		go func() { first <- timedPass() }()
		time.Sleep(limits.SyncEvery)
		if took := timedPass(); took > slowness { // it may deliver the answer itself
			t.Errorf("a second pass took %v", took)
		}
		if took := <-first; took < limits.AnswerTime || took > limits.AnswerTime+2*slowness {
			t.Errorf("the pass that answered took %v", took)
		}
	})
}

func TestAStageThatOvertakesItsEarlierOneSuggestsNoTheft(t *testing.T) {
	t.Parallel()
	net, a, b := twoServices(t)
	net.Acquaint(a, b)
	first, next := directive, directive
	first.Stage = "draft"
	a.Down()
	next.PreviousStageID = must(b.Propose(ctx, a.DID(), first, nil)).Signal.ID()
	a.Up()
	delivered(b.Propose(ctx, a.DID(), next, nil))
	if title := must(a.Agenda(ctx, nil))[0].Title; !strings.Contains(title, "on its way") || strings.Contains(title, "stolen") {
		t.Errorf("the agenda starts with: %s", title)
	}
	net.Advance(time.Hour)
	must(b.Sync(ctx))
	if items := itemsOfKind(a.Murmuration, inbox.AgendaReconcile); len(items) != 0 {
		t.Errorf("after the retry, the agenda has %+v", items)
	}
}
