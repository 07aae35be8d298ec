package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store/postgres"
	"github.com/murmurations-ai/flyway-go/transport"
)

// raiseMany sends n tensions, whether or not they arrive, and returns their ids.
func raiseMany(m *flyway.Murmuration, to flyway.DID, n int) (ids []string) {
	for range n {
		ids = append(ids, must(m.Tension(ctx, to, overrun, nil)).Signal.ID())
	}
	return ids
}

func wantArrivals(t *testing.T, m *flywaytest.Member, want []string) {
	t.Helper()
	var got []string
	for _, s := range m.Received() {
		got = append(got, s.ID())
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s received %v, want %v", m.Host, got, want)
	}
}

// answerWith has a member's host give one answer to everything, and counts the posts.
func answerWith(net *flywaytest.Network, m *flywaytest.Member, status int, retryAfter string) *atomic.Int32 {
	posts := new(atomic.Int32)
	net.Handle(m.Host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			posts.Add(1)
		}
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
	}))
	return posts
}

func syncTogether(replicas []*flyway.Murmuration) {
	var wg sync.WaitGroup
	for _, m := range replicas {
		wg.Go(func() { must(m.Sync(ctx)) })
	}
	wg.Wait()
}

func TestAPeerThatIsDownForADayGetsEachSignalOnceAndInOrder(t *testing.T) {
	net := flywaytest.New(t)
	a, down, up := net.Add("a"), net.Add("down"), net.Add("up")
	net.Acquaint(a, down, up)
	replicas := []*flyway.Murmuration{a.Murmuration, must(flyway.Open(ctx, a.Options)), must(flyway.Open(ctx, a.Options))}

	down.Down()
	var late, prompt []string
	for hour := range 24 {
		// These are signed within one millisecond, so their dates do not order them.
		opts, now := a.Options, net.Now()
		opts.Now = func() time.Time { return now }
		late = append(late, raiseMany(must(flyway.Open(ctx, opts)), down.DID(), 1+hour%3/2*2)...)
		up.Down()
		prompt = append(prompt, raiseMany(replicas[hour%3], up.DID(), 1)...)
		up.Up()
		for range 6 {
			net.Advance(10 * time.Minute)
			syncTogether(replicas)
			wantArrivals(t, up, prompt)
		}
	}
	left := must(a.Sync(ctx)).Left
	if len(left) != len(late) || left[0].Receipt.Attempts < 40 || left[0].Receipt.Attempts > 90 || left[1].Receipt.Attempts != 1 {
		t.Fatalf("%d are left; the first was tried %d times and the second %d", len(left), left[0].Receipt.Attempts, left[1].Receipt.Attempts)
	}

	down.Up()
	net.Advance(30 * time.Minute)
	syncTogether(replicas)
	syncTogether(replicas)
	wantArrivals(t, down, late)
}

func TestRetriesBackOffWithJitter(t *testing.T) {
	net := flywaytest.New(t)
	a, b := net.Add("a"), net.Add("b")
	net.Acquaint(a, b)
	b.Down()
	raiseMany(a.Murmuration, b.DID(), 1)
	longest := map[time.Duration]bool{}
	for i := range 20 {
		d := must(a.Sync(ctx)).Tried[0]
		wait, full := d.Receipt.RetryAt.Sub(d.Receipt.At), min(time.Second<<i, 30*time.Minute)
		if d.Receipt.Attempts != i+2 || wait < full/2 || wait > full {
			t.Fatalf("after attempt %d the wait is %s", d.Receipt.Attempts, wait)
		}
		if wait > time.Minute && len(must(a.Sync(ctx)).Tried) > 0 {
			t.Fatal("it was tried before it was due")
		}
		if full == 30*time.Minute {
			longest[wait] = true
		}
		net.Advance(wait)
	}
	if len(longest) < 3 {
		t.Errorf("the longest waits hardly vary: %v", longest)
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	for _, c := range []struct {
		header string
		want   time.Duration
	}{
		{"7200", 2 * time.Hour},
		{time.Now().Add(51 * time.Hour).UTC().Format(http.TimeFormat), 3 * time.Hour},
		{"99999999999999999999999", 24 * time.Hour},
		{"-5", 0},
		{"soon", 0},
	} {
		net := flywaytest.New(t)
		a, b := net.Add("a"), net.Add("b")
		net.Acquaint(a, b)
		net.Advance(48 * time.Hour)
		posts := answerWith(net, b, http.StatusTooManyRequests, c.header)
		failure, _ := errors.AsType[*transport.Error](must(a.Tension(ctx, b.DID(), overrun, nil)).Err)
		if failure.Status != http.StatusTooManyRequests || failure.Permanent || failure.RetryAfter.Round(time.Hour) != c.want {
			t.Fatalf("%s: %+v", c.header, *failure)
		}
		if c.want > 0 {
			net.Advance(failure.RetryAfter - time.Minute)
			must(a.Sync(ctx))
		}
		early := posts.Load()
		net.Advance(time.Minute)
		if must(a.Sync(ctx)); early != 1 || posts.Load() != 2 {
			t.Errorf("%s: %d posts before the time, and %d after", c.header, early, posts.Load())
		}
	}
}

func TestWhichAnswersArePermanent(t *testing.T) {
	net := flywaytest.New(t)
	a, b := net.Add("a"), net.Add("b")
	net.Acquaint(a, b)
	for status, want := range map[int]bool{200: false, 400: true, 403: true, 404: false, 408: false, 409: true, 410: true, 413: true, 422: true, 429: false, 500: false, 503: false} {
		answerWith(net, b, status, "")
		sent := must(a.Tension(ctx, b.DID(), overrun, nil))
		if failure, _ := errors.AsType[*transport.Error](sent.Err); failure.Status != status || failure.Permanent != want || sent.Receipt.Permanent != want {
			t.Errorf("%d: %+v", status, *failure)
		}
	}
}

func TestAPermanentRefusalWaitsForAPersonAndHoldsUpNothing(t *testing.T) {
	net := flywaytest.New(t)
	a, b := net.Add("a"), net.Add("b")
	a.Meet(b.DID())
	first, second := must(a.Tension(ctx, b.DID(), overrun, nil)), must(a.Tension(ctx, b.DID(), overrun, nil))
	wantError(t, first.Err, inbox.ErrUnrecognizedSender)
	must(b.Recognize(ctx, must(a.Identity(ctx)), &flyway.RecognizeOptions{Since: first.Signal.SentAt()}))
	b.Down()
	arrived := raiseMany(a.Murmuration, b.DID(), 1)
	b.Up()
	net.Advance(48 * time.Hour)
	if s := must(a.Sync(ctx)); len(s.Tried) != 1 || len(s.Left) != 2 || !s.Left[0].Receipt.Permanent {
		t.Fatalf("%+v", s)
	}
	wantArrivals(t, b, arrived)

	must(a.Abandon(ctx, first.Signal))
	testutil.Collect(t, a.ResendAll(ctx, flyway.DID{}, nil))
	wantArrivals(t, b, append(arrived, second.Signal.ID()))
	if left := testutil.Collect(t, a.Undelivered(ctx)); len(left) > 0 {
		t.Errorf("still undelivered: %+v", left)
	}
	_, err := a.Abandon(ctx, second.Signal)
	wantError(t, err, inbox.ErrNotAllowed)
	delivered(a.Resend(ctx, first.Signal, nil))
}

func TestSyncTakesUpWhatACrashLeftButNotWhatIsToBeHandedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := flywaytest.New(t)
		a, b := net.Add("a"), net.Add("b")
		net.Acquaint(a, b)
		held := must(a.Tension(ctx, b.DID(), overrun, &flyway.SendOptions{Via: transport.None()}))
		wantError(t, held.Err, transport.ErrHandOver)
		unrouted := must(a.Inbox().Tension(ctx, must(a.Options.SignerFor(ctx, must(a.Identity(ctx)).Key())), b.DID(), overrun))
		if s := must(a.Sync(ctx)); len(s.Left) > 0 {
			t.Errorf("left: %+v", s.Left)
		}
		wantArrivals(t, b, []string{unrouted.ID()})
	})
}

func TestRunServesOtherPeersWhileOneHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := flywaytest.New(t)
		a, up := net.Add("a"), net.Add("up")
		net.Acquaint(a, up)
		for i := range 3 {
			dead := net.Add(fmt.Sprint("dead", i))
			a.Meet(dead.DID())
			dead.Down()
			raiseMany(a.Murmuration, dead.DID(), 3)
			net.Handle(dead.Host, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
			dead.Up()
		}
		running, stop := context.WithCancel(ctx)
		stopped := make(chan error)
		go func() { stopped <- a.Run(running) }()
		var want []string
		for range 10 {
			time.Sleep(time.Second)
			up.Down()
			want = append(want, raiseMany(a.Murmuration, up.DID(), 1)...)
			up.Up()
			time.Sleep(5 * time.Second)
			synctest.Wait()
			wantArrivals(t, up, want)
		}
		stop()
		wantError(t, <-stopped, context.Canceled)
	})
}

func TestRunWorksBehindPgBouncerWithARoleThatLacksCreate(t *testing.T) {
	admin := pgtest.URL(t)
	must(postgres.Open(ctx, pgtest.Connect(t, admin), "a"))
	pooled := pgtest.Pooled(t, pgtest.Restricted(t, admin))
	connect := func() *postgres.Store { return must(postgres.Open(ctx, pgtest.Connect(t, pooled), "a")) }

	net := flywaytest.New(t)
	a, b := net.AddOn("a", connect()), net.Add("b")
	net.Acquaint(a, b)
	b.Down()
	want := raiseMany(a.Murmuration, b.DID(), 20)
	b.Up()

	var logged strings.Builder
	log := slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelWarn}))
	running, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()
	b.OnSignal(func(_ context.Context, s *flyway.Signal) error {
		if s.ID() == want[len(want)-1] {
			time.AfterFunc(100*time.Millisecond, stop)
		}
		return nil
	})
	var wg sync.WaitGroup
	for range 3 {
		opts := a.Options
		opts.Store, opts.Logger = connect(), log
		replica := must(flyway.Open(ctx, opts))
		wg.Go(func() { _ = replica.Run(running) })
	}
	wg.Wait()
	wantArrivals(t, b, want)
	if s := must(a.Sync(ctx)); len(s.Left) > 0 || logged.Len() > 0 {
		t.Errorf("%d signals are left, and the log has:\n%s", len(s.Left), &logged)
	}
}

func TestSyncConcludesWhatAllHaveSigned(t *testing.T) {
	net := flywaytest.New(t)
	a, b, c := net.Add("a"), net.Add("b"), net.Add("c")
	net.Acquaint(a, b, c)
	terms := must(agreement.New(testutil.Draft("charter", a.DID(), b.DID(), c.DID())))
	must(a.ProposeToAll(ctx, []flyway.Recipient{{DID: b.DID()}, {DID: c.DID()}}, flyway.Proposal{Type: "agreement", Title: "Charter", Body: "Ours.", Agreement: terms}, nil))
	for _, m := range []*flywaytest.Member{b, c} {
		if early := must(a.Sync(ctx)).Concluded; len(early) > 0 {
			t.Fatalf("concluded %v before %s had signed", early, m.Host)
		}
		delivered(m.Respond(ctx, m.Received()[0], flyway.Response{Decision: flyway.Accept}, nil))
	}
	c.Down()
	syncTogether([]*flyway.Murmuration{a.Murmuration, must(flyway.Open(ctx, a.Options))})
	c.Up()
	net.Advance(time.Minute)
	net.Sync()
	const file = "flyway/agreements/charter.yaml"
	for _, m := range []*flywaytest.Member{a, b, c} {
		if got := testutil.Snapshot(t, m.Options.Store)[file]; got == "" || got != testutil.Snapshot(t, a.Options.Store)[file] {
			t.Errorf("%s holds %q", m.Host, got)
		}
		if again := must(m.Sync(ctx)).Concluded; len(again) > 0 {
			t.Errorf("%s concluded %v again", m.Host, again)
		}
	}
}

func TestASignalUnderANewKeyArrivesWithoutAPerson(t *testing.T) {
	net := flywaytest.New(t)
	a, b := net.Add("a"), net.Add("b")
	net.Acquaint(a, b)
	net.Sync()
	a.RotateKey()
	sent := must(a.Tension(ctx, b.DID(), overrun, nil))
	if wantError(t, sent.Err, inbox.ErrBadSignature); sent.Receipt.Permanent {
		t.Fatal("the refusal stops the retries")
	}
	net.Advance(time.Minute)
	if s := must(b.Sync(ctx)); len(s.Followed) != 1 {
		t.Fatalf("%+v", s)
	}
	net.Sync()
	wantArrivals(t, b, []string{sent.Signal.ID()})
}

func TestBadSignaturesCauseAtMostOneLookAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := flywaytest.New(t)
		a, b := net.Add("a"), net.Add("b")
		net.Acquaint(a, b)
		b.Down()
		edited := strings.Replace(string(must(a.Tension(ctx, b.DID(), overrun, nil)).Signal.Envelope().InboxFile()), "overrun", "are fine", 1)
		b.Up()
		net.Handle(a.Host, http.NotFoundHandler())
		looks := func(steps int, step time.Duration, post bool) (n int) {
			for range steps {
				if post {
					reply, err := b.Options.HTTPClient.Do(must(http.NewRequestWithContext(ctx, http.MethodPost, "https://b.test/flyway/inbox", strings.NewReader(edited))))
					testutil.Check(t, err)
					testutil.Check(t, reply.Body.Close())
				}
				n += len(must(b.Sync(ctx)).NotFollowed)
				net.Advance(step)
			}
			return n
		}
		if quiet, noisy := looks(18, 10*time.Minute, false), looks(18, 10*time.Second, true); quiet != 3 || noisy != 3 {
			t.Errorf("%d looks in three quiet hours, and %d in three noisy minutes", quiet, noisy)
		}
	})
}
