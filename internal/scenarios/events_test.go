package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

// wantEvents checks the types and states of the events after a cursor, and returns them.
func wantEvents(t *testing.T, m member, after string, want ...string) []flyway.Event {
	t.Helper()
	events := testutil.Collect(t, m.Events(ctx, after))
	var got []string
	for _, e := range events {
		got = append(got, strings.TrimSpace(string(e.Type)+" "+e.State))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got the events %q, want %q", got, want)
	}
	return events
}

func lastCursor(events []flyway.Event) string { return events[len(events)-1].Cursor }

func TestEventsTellAnAgreementsLife(t *testing.T) {
	for name, records := range map[string]store.Store{"indexed": store.NewMemory(), "plain": unindexed{store.NewMemory()}} {
		t.Run(name, func(t *testing.T) {
			clock := new(testutil.Clock).Now
			a, b := create(t, profile("a"), flyway.Options{Store: records, Now: clock}), create(t, profile("b"), flyway.Options{Now: clock})
			acquaint(t, a, b)
			wantEvents(t, a, "")
			proposal := delivered(a.Propose(ctx, b.DID(), finalTerms("x", a, b), b.direct()))
			first := wantEvents(t, a, "", "sent", "delivery accepted")
			if e := first[0]; e.ID != proposal.ID() || e.Peer != b.DID() || e.Signal.ID() != e.ID || e.At.IsZero() {
				t.Errorf("got %+v", e)
			}
			wantEvents(t, a, first[0].Cursor, "delivery accepted")
			delivered(b.Respond(ctx, b.next(t), flyway.Response{Decision: flyway.Accept}, a.direct()))
			cursor := lastCursor(wantEvents(t, a, lastCursor(first), "received", "agreement agreed"))
			must(a.Conclude(ctx, "x", nil, nil))
			wantEvents(t, a, cursor)
			delivered(b.Exit(ctx, a.DID(), flyway.Exit{TargetType: "peer"}, a.direct()))
			wantEvents(t, a, cursor, "received", "agreement closed")
		})
	}
}

func TestACursorThatCannotBeResumedIsATypedError(t *testing.T) {
	a, b := inFolder(t, "a"), inFolder(t, "b")
	acquaint(t, a, b)
	delivered(b.Tension(ctx, a.DID(), overrun, a.direct()))
	own := lastCursor(wantEvents(t, a, "", "received"))
	refused := func(cursor string) {
		t.Helper()
		var failure error
		for _, failure = range a.Events(ctx, cursor) {
			break
		}
		wantError(t, failure, flyway.ErrCursor)
	}
	for _, cursor := range []string{"nonsense", "1", "0-", "0-a", "-1-a", "9-a", "0" + own, own + "\n", "\x00", wantEvents(t, b, "", "sent", "delivery accepted")[0].Cursor} {
		refused(cursor)
	}

	// The index is set back, and then counts as far again.
	head := filepath.Join(a.Dir, layout.IndexHead)
	backup := must(os.ReadFile(head))
	lost := delivered(b.Tension(ctx, a.DID(), overrun, a.direct()))
	ahead := lastCursor(wantEvents(t, a, own, "received"))
	testutil.Check(t, errors.Join(os.WriteFile(head, backup, 0o644), os.Remove(filepath.Join(a.Dir, layout.Inbox.Signal(b.DID(), lost.ID())))))
	delivered(b.Tension(ctx, a.DID(), overrun, a.direct()))
	refused(ahead)

	testutil.Check(t, os.RemoveAll(filepath.Join(a.Dir, layout.Index)))
	refused(own)
	wantEvents(t, a, "", "received", "received")
}

func TestEventsSeeAnOlderSignalThatCameByGitPull(t *testing.T) {
	a, b := inFolder(t, "a"), inFolder(t, "b")
	acquaint(t, a, b)
	commit := func(dir string) {
		testutil.Git(t, dir, "add", "-A")
		testutil.Git(t, dir, "commit", "-m", "Records")
	}
	testutil.Git(t, a.Dir, "init", "-b", "main")
	commit(a.Dir)
	clone := t.TempDir()
	testutil.Git(t, clone, "clone", a.Dir, ".")
	older := delivered(b.Tension(ctx, a.DID(), overrun, flyway.ViaDir(clone)))
	commit(clone)
	delivered(b.Tension(ctx, a.DID(), overrun, a.direct()))
	cursor := lastCursor(wantEvents(t, a, "", "received"))
	commit(a.Dir)

	testutil.Git(t, a.Dir, "pull", "--no-rebase", "--no-edit", clone, "main")
	if e := wantEvents(t, a, cursor, "received")[0]; e.Signal.ID() != older.ID() {
		t.Errorf("got %s, want %s", e.ID, older.ID())
	}
	if status := testutil.Git(t, a.Dir, "status", "--porcelain", "-uall"); strings.Contains(status, layout.Index) {
		t.Errorf("git sees the index:\n%s", status)
	}
}

func TestAnEditedSignalIsNotValidBecauseTheIndexRemembersIt(t *testing.T) {
	a, b := inFolder(t, "a"), inFolder(t, "b")
	acquaint(t, a, b)
	delivered(b.Tension(ctx, a.DID(), overrun, a.direct()))
	signal, cursor := a.next(t), lastCursor(wantEvents(t, a, "", "received"))
	file := filepath.Join(a.Dir, signal.Path())
	original := must(os.ReadFile(file))
	testutil.Check(t, os.WriteFile(file, []byte(strings.Replace(string(original), "Reviews", "Retreat", 1)), 0o644))
	if _, err := a.Thread(ctx, signal.ID()); err == nil || len(testutil.Collect(t, a.Waiting(ctx))) > 0 || wantEvents(t, a, "", "received")[0].Signal != nil {
		t.Error("the edited signal was returned")
	}
	testutil.Check(t, os.WriteFile(file, original, 0o644))
	if a.next(t).ID() != wantEvents(t, a, cursor, "received")[0].Signal.ID() {
		t.Error("the repaired signal was not returned")
	}
}

func TestASignalThatBecomesValidLaterIsAnnounced(t *testing.T) {
	a, b := create(t, profile("a"), flyway.Options{}), create(t, profile("b"), flyway.Options{})
	must(b.Recognize(ctx, must(a.Identity(ctx)), nil))
	early := must(b.Tension(ctx, a.DID(), overrun, a.direct())).Signal
	testutil.Check(t, store.Put(ctx, a.Store, layout.Inbox.Signal(b.DID(), early.ID()), early.Envelope().InboxFile()))
	wantEvents(t, a, "")
	must(a.Recognize(ctx, must(b.Identity(ctx)), &flyway.RecognizeOptions{Since: early.SentAt().Add(-time.Hour)}))
	wantEvents(t, a, "", "received")
	a.next(t)
}

// countingStore counts a store's reads and writes, or refuses the writes.
type countingStore struct {
	*store.Memory
	mu            sync.Mutex
	reads, writes int
	readOnly      bool
}

func (w *countingStore) count(n *int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if *n++; w.readOnly && n == &w.writes {
		return fs.ErrPermission
	}
	return nil
}

func (w *countingStore) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	if strings.HasPrefix(name, "flyway/") {
		_ = w.count(&w.reads)
	}
	return w.Memory.Get(ctx, name, limit)
}

func (w *countingStore) List(ctx context.Context, dir string, limit int) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		w.Memory.List(ctx, dir, limit)(func(r store.Record, err error) bool { return w.count(&w.reads) == nil && yield(r, err) })
	}
}

func (w *countingStore) Create(ctx context.Context, name string, data []byte) error {
	if err := w.count(&w.writes); err != nil {
		return err
	}
	return w.Memory.Create(ctx, name, data)
}

func (w *countingStore) Swap(ctx context.Context, name string, old, data []byte) error {
	if err := w.count(&w.writes); err != nil {
		return err
	}
	return w.Memory.Swap(ctx, name, old, data)
}

func TestQuestionsReadWhatIsOpenAndWriteNothing(t *testing.T) {
	const signals = 1200
	records, reported := &countingStore{Memory: store.NewMemory()}, 0
	a := create(t, profile("a"), flyway.Options{Store: records, Progress: func(n int) { reported = n }})
	acquaint(t, a, create(t, profile("b"), flyway.Options{}))
	for name, data := range history(signals) {
		testutil.Check(t, records.Create(ctx, name, data))
	}
	for _, records.readOnly = range []bool{true, false} {
		if open := testutil.Collect(t, must(flyway.Open(ctx, a.Options)).Waiting(ctx)); len(open) != 10 || reported < 1000 {
			t.Fatalf("%d signals wait, and progress reached %d", len(open), reported)
		}
	}
	events := testutil.Collect(t, a.Events(ctx, ""))
	if want := signals + signals/2 - 5; len(events) != want {
		t.Errorf("got %d events, want %d", len(events), want)
	}
	records.reads, records.writes = 0, 0
	m := must(flyway.Open(ctx, a.Options))
	must(m.Thread(ctx, firstTension))
	testutil.Collect(t, m.Waiting(ctx))
	testutil.Collect(t, m.Events(ctx, events[len(events)-5].Cursor))
	testutil.Collect(t, m.Undelivered(ctx))
	must(m.Agenda(ctx, nil))
	if records.reads > 150 || records.writes > 0 {
		t.Errorf("read %d records and wrote %d", records.reads, records.writes)
	}
}

// Three replicas receive while a transaction that began first stays open. Consumers
// are cut off at any moment, and the server is killed.
func TestAConsumerOnPostgreSQLMissesNoEvent(t *testing.T) {
	const each = 40
	url, restart := pgtest.Restartable(t)
	db := pgtest.Connect(t, url)
	a := create(t, profile("a"), flyway.Options{Store: must(postgres.Open(ctx, db, "a"))})
	acquaint(t, a, create(t, profile("b"), flyway.Options{}))
	deadline := time.Now().Add(2 * time.Minute)
	persist := func(try func() error) {
		for err := try(); err != nil; err = try() {
			if errors.Is(err, flyway.ErrCursor) || time.Now().After(deadline) {
				t.Error(err)
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	type consumer struct {
		cursor string
		ids    []string
	}
	consume := func(c *consumer, life time.Duration) error {
		ctx, kill := context.WithTimeout(ctx, life)
		defer kill()
		m, err := flyway.Open(ctx, a.Options)
		if err != nil {
			return err
		}
		for e, err := range m.Events(ctx, c.cursor) {
			if err != nil {
				return err
			}
			c.cursor, c.ids = e.Cursor, append(c.ids, e.Signal.ID())
		}
		return nil
	}
	var consumers [2]consumer
	round := func(first int) {
		var wg sync.WaitGroup
		for replica := range 3 {
			wg.Go(func() {
				var m *flyway.Murmuration
				persist(func() (err error) { m, err = flyway.Open(ctx, a.Options); return err })
				for n := range each {
					file := tensionFile(first + replica*each + n)
					persist(func() error { _, _, err := m.Inbox().Receive(ctx, file); return err })
				}
			})
		}
		for i := range consumers {
			wg.Go(func() {
				for n := range each {
					if err := consume(&consumers[i], time.Duration(n+1)*2*time.Millisecond); errors.Is(err, flyway.ErrCursor) {
						t.Error(err)
					}
				}
			})
		}
		if first > 1 {
			time.Sleep(100 * time.Millisecond)
			restart()
		}
		wg.Wait()
	}
	slow := must(db.BeginTx(ctx, nil))
	must(slow.ExecContext(ctx, "INSERT INTO flyway_records (murmuration, name, data) VALUES ('a', $1, $2)", layout.Inbox.Signal(profile("b").DID, firstTension), tensionFile(0)))
	round(1)
	persist(func() error { return consume(&consumers[0], time.Minute) })
	testutil.Check(t, slow.Commit())
	round(1 + 3*each)
	for i := range consumers {
		persist(func() error { return consume(&consumers[i], time.Minute) })
	}
	if !slices.Equal(consumers[0].ids, consumers[1].ids) {
		t.Error("the consumers saw different orders")
	}
	var want []string
	for n := range 1 + 6*each {
		want = append(want, fmt.Sprintf("%013d-0123abcd", n))
	}
	if got := slices.Sorted(slices.Values(consumers[0].ids)); !slices.Equal(got, want) {
		t.Errorf("got %d events for %d signals", len(got), len(want))
	}
}

func TestAPeersChangeOfKeyIsAnEvent(t *testing.T) {
	a, b := inFolder(t, "a"), inFolder(t, "b")
	acquaint(t, a, b)
	delivered(b.Tension(ctx, a.DID(), overrun, a.direct()))
	cursor := lastCursor(wantEvents(t, a, "", "received"))
	must(b.Rotate(ctx, nil))
	peer := must(a.Recognize(ctx, must(b.Identity(ctx)), nil)).Peer
	if e := wantEvents(t, a, cursor, "key-change "+string(peer.KeyChangedBy))[0]; e.ID != peer.Key.ID || e.Peer != b.DID() {
		t.Errorf("got %+v", e)
	}
	a.next(t) // vouched for
}
