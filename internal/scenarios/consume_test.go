package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

// The tests in this file run on synctest's clock, so their minutes take no time.

// recipient returns a, who recognizes b, in a store.
func recipient(t testutil.TB, s store.Store) member {
	a := create(t, profile("a"), flyway.Options{Store: s, HTTPClient: testutil.OfflineClient()})
	acquaint(t, a, create(t, profile("b"), flyway.Options{}))
	return a
}

func tensionID(n int) string { return fmt.Sprintf("%013d-0123abcd", n) }

// receives takes the tensions from b that have these numbers.
func (m member) receives(t testutil.TB, numbers ...int) {
	t.Helper()
	for _, n := range numbers {
		_, _, err := m.Inbox().Receive(ctx, tensionFile(n))
		testutil.Check(t, err)
	}
}

// replica opens the same murmuration again, through a store that has its records.
func (m member) replica(s store.Store) member {
	m.Store = s
	m.Murmuration = must(flyway.Open(ctx, m.Options))
	return m
}

// A diary has the events that handlers were given: each tension's number, or else the type.
type diary struct {
	mu      sync.Mutex
	entries []string
}

func (d *diary) note(_ context.Context, e flyway.Event) error {
	entry := string(e.Type)
	if e.Type == flyway.EventReceived {
		entry = strings.TrimLeft(e.Signal.ID()[:13], "0")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.entries = append(d.entries, entry)
	return nil
}

// wantAfter waits, and then checks and forgets the entries.
func (d *diary) wantAfter(t *testing.T, wait time.Duration, want string) {
	t.Helper()
	time.Sleep(wait)
	d.mu.Lock()
	defer d.mu.Unlock()
	if got := strings.Join(d.entries, " "); got != want {
		t.Fatalf("the handlers got %q, want %q", got, want)
	}
	d.entries = nil
}

// consuming runs Consume until stop is called or the test ends.
func (m member) consuming(
	t *testing.T, name string, handle func(context.Context, flyway.Event) error, opts *flyway.ConsumeOptions,
) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := m.Consume(ctx, name, handle, opts); !errors.Is(err, context.Canceled) {
			t.Errorf("Consume returned %v", err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func TestAConsumerResumesByNameAndCanStartFromNow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, fromNow := recipient(t, nil), &flyway.ConsumeOptions{FromNow: true}
		a.receives(t, 1, 2)
		var all, late diary
		stopAll, stopLate := a.consuming(t, "all", all.note, nil), a.consuming(t, "late", late.note, fromNow)
		all.wantAfter(t, time.Millisecond, "1 2")
		a.receives(t, 3)
		all.wantAfter(t, 2*time.Second, "3")
		late.wantAfter(t, 0, "3")
		stopAll()
		stopLate()

		a.receives(t, 4)
		a.replica(a.Store).consuming(t, "late", late.note, fromNow)
		late.wantAfter(t, time.Minute, "4")
	})
}

func TestAnIdleConsumerWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		records := &countingStore{Memory: store.NewMemory()}
		a := recipient(t, records)
		a.receives(t, 1)
		var got diary
		a.consuming(t, "c", got.note, nil)
		a.replica(records).consuming(t, "c", got.note, nil)
		got.wantAfter(t, time.Minute, "1")
		writes := func() int {
			records.mu.Lock()
			defer records.mu.Unlock()
			return records.writes
		}
		before := writes()
		got.wantAfter(t, time.Hour, "")
		if n := writes() - before; n > 0 {
			t.Errorf("an idle hour took %d writes", n)
		}
	})
}

func TestAHandlerMayOutlastTheLeaseWhateverTheClocksSay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := recipient(t, nil)
		a.receives(t, 1, 2, 3)
		var got diary
		var busy atomic.Int32
		for _, skew := range []time.Duration{0, 24 * time.Hour, time.Minute} {
			a.Now = func() time.Time { return time.Now().Add(skew) }
			a.replica(a.Store).consuming(t, "c", func(ctx context.Context, e flyway.Event) error {
				defer busy.Add(-1)
				if busy.Add(1) > 1 {
					t.Error("two replicas handle events at once")
				}
				time.Sleep(time.Minute)
				return errors.Join(ctx.Err(), got.note(ctx, e))
			}, &flyway.ConsumeOptions{Lease: time.Second + skew/24})
		}
		got.wantAfter(t, 5*time.Minute, "1 2 3")
	})
}

// A severable store fails its swaps while it is cut off. With landing, they take effect all the same.
type severable struct {
	*store.Memory
	cutOff, landing atomic.Bool
}

func (s *severable) Swap(ctx context.Context, name string, old, data []byte) (err error) {
	if !s.cutOff.Load() || s.landing.Load() {
		err = s.Memory.Swap(ctx, name, old, data)
	}
	if s.cutOff.Load() {
		return errors.New("connection lost")
	}
	return err
}

func TestAReplicaThatIsCutOffStopsFirstAndCannotMoveTheCursorBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := &severable{Memory: store.NewMemory()}
		a := recipient(t, link.Memory)
		a.receives(t, 1, 2, 3)
		var got diary
		a.replica(link).consuming(t, "c", func(ctx context.Context, e flyway.Event) error {
			link.cutOff.Store(true)
			<-ctx.Done()
			_ = got.note(ctx, flyway.Event{Type: "stopped"})
			time.Sleep(time.Minute)
			link.cutOff.Store(false)
			return got.note(ctx, e)
		}, nil)
		synctest.Wait()
		a.consuming(t, "c", got.note, nil)
		got.wantAfter(t, 12*time.Second, "stopped 1 2 3")
		got.wantAfter(t, time.Hour, "1") // it finishes, and nothing follows from that
	})
}

func TestAConsumerKeepsItsLeaseAfterAWriteThatSeemedToFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := &severable{Memory: store.NewMemory()}
		link.landing.Store(true)
		a := recipient(t, link)
		a.receives(t, 1, 2)
		var got diary
		a.consuming(t, "c", func(ctx context.Context, e flyway.Event) error {
			link.cutOff.Store(true)
			time.Sleep(3 * time.Second)
			link.cutOff.Store(false)
			return got.note(ctx, e)
		}, nil)
		got.wantAfter(t, 7*time.Second, "1 2")
		got.wantAfter(t, time.Minute, "")
	})
}

func TestAReplicaThatIsShutDownHandsOverAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := recipient(t, nil)
		a.receives(t, 1, 2)
		var got diary
		stop := a.consuming(t, "c", func(ctx context.Context, e flyway.Event) error {
			<-ctx.Done()
			time.Sleep(time.Minute)
			return got.note(ctx, e)
		}, nil)
		synctest.Wait()
		a.replica(a.Store).consuming(t, "c", got.note, nil)
		stop()
		got.wantAfter(t, 2*time.Second, "1 2")
	})
}

func TestAConsumerSaysWhenItStartsOver(t *testing.T) {
	for _, name := range []string{layout.IndexHead, layout.ConsumerPlace("c")} {
		synctest.Test(t, func(t *testing.T) {
			a := recipient(t, nil)
			a.receives(t, 1)
			var got diary
			refusals := 1
			a.consuming(t, "c", func(ctx context.Context, e flyway.Event) error {
				_ = got.note(ctx, e)
				if refusals--; refusals == 0 {
					return errors.New("not now")
				}
				return nil
			}, &flyway.ConsumeOptions{FromNow: true})
			got.wantAfter(t, time.Minute+time.Millisecond, "")
			a.receives(t, 2)
			testutil.Check(t, store.Put(ctx, a.Store, name, []byte("{}")))
			got.wantAfter(t, time.Minute, "start-over start-over 1 2")
		})
	}
}

func TestAnEventThatKeepsFailingIsSetAsideOnlyIfAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := recipient(t, nil)
		a.receives(t, 1, 2, 3)
		failing := func(d *diary) func(context.Context, flyway.Event) error {
			return func(ctx context.Context, e flyway.Event) error {
				if _ = d.note(ctx, e); e.ID == tensionID(2) {
					return errors.New("no such customer")
				}
				return nil
			}
		}
		var patient, brisk diary
		a.consuming(t, "patient", failing(&patient), nil)
		for range 2 {
			a.replica(a.Store).consuming(t, "brisk", failing(&brisk), &flyway.ConsumeOptions{MaxAttempts: 3})
		}
		brisk.wantAfter(t, time.Hour, "1 2 2 2 3")
		patient.mu.Lock()
		if n := len(patient.entries); slices.Contains(patient.entries, "3") || n < 50 || n > 70 {
			t.Errorf("without MaxAttempts, the handler got %q", patient.entries)
		}
		patient.mu.Unlock()

		failed := must(a.replica(a.Store).FailedEvents(ctx, "brisk"))
		if len(failed) != 1 || failed[0].Signal.ID() != tensionID(2) || failed[0].Cause != "no such customer" {
			t.Errorf("set aside: %+v", failed)
		}
		if failed := must(a.FailedEvents(ctx, "patient")); len(failed) > 0 {
			t.Errorf("set aside unasked: %+v", failed)
		}
	})
}

func TestConsumeNamesAWrongArgument(t *testing.T) {
	a, handle := recipient(t, nil), new(diary).note
	for want, err := range map[string]error{
		"name":        a.Consume(ctx, "", handle, nil),
		"255 bytes":   a.Consume(ctx, strings.Repeat("n", 256), handle, nil),
		"handler":     a.Consume(ctx, "c", nil, nil),
		"MaxAttempts": a.Consume(ctx, "c", handle, &flyway.ConsumeOptions{MaxAttempts: -1}),
		"Lease":       a.Consume(ctx, "c", handle, &flyway.ConsumeOptions{Lease: 10}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one about %q", err, want)
		}
	}
}

func TestConsumingAndProbingLeaveNothingForGit(t *testing.T) {
	a, b := inFolder(t, "a"), inFolder(t, "b")
	acquaint(t, a, b)
	delivered(b.Tension(ctx, a.DID(), overrun, a.direct()))
	testutil.Git(t, a.Dir, "init", "-b", "main")
	testutil.Git(t, a.Dir, "add", "-A")
	testutil.Git(t, a.Dir, "commit", "-m", "Records")
	testutil.Check(t, a.Ready(ctx))
	consuming, stop := context.WithCancel(ctx)
	wantError(t, a.Consume(consuming, "../con", func(context.Context, flyway.Event) error {
		stop()
		return nil
	}, nil), context.Canceled)
	must(os.Stat(filepath.Join(a.Dir, layout.ConsumerPlace("../con"))))
	if status := testutil.Git(t, a.Dir, "status", "--porcelain", "-uall"); status != "" {
		t.Errorf("git sees:\n%s", status)
	}
}
