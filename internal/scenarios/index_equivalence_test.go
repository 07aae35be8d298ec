package scenarios_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// unindexed hides a store's optional methods, so that every question reads everything.
type unindexed struct{ store.Store }

// deletableStore is a store without a feed from which records can vanish, as from a folder.
type deletableStore struct {
	store.Store
	deleted map[string]bool
}

func (e deletableStore) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	if e.deleted[name] {
		return nil, store.ErrNotFound
	}
	return e.Store.Get(ctx, name, limit)
}

func (e deletableStore) Create(ctx context.Context, name string, data []byte) error {
	if e.deleted[name] {
		delete(e.deleted, name)
		return store.Put(ctx, e.Store, name, data)
	}
	return e.Store.Create(ctx, name, data)
}

func (e deletableStore) List(ctx context.Context, dir string, limit int) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		e.Store.List(ctx, dir, limit)(func(r store.Record, err error) bool { return e.deleted[r.Name] || yield(r, err) })
	}
}

func (e deletableStore) Catalog(ctx context.Context, dir string) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		e.Store.(store.Cataloger).Catalog(ctx, dir)(func(r store.Entry, err error) bool { return e.deleted[r.Name] || yield(r, err) })
	}
}

// An indexWorld is three murmurations. The first is the one that is questioned.
type indexWorld struct {
	all     []member
	now     time.Time
	lossy   bool
	serial  int
	deleted map[string]bool // nil if the store has a feed
	// originals has what was in the records that are now edited.
	originals map[string][]byte
	// cursor and announced are a consumer's.
	cursor    string
	announced map[string]bool
}

func (*indexWorld) Name() string { return "test" }

func (w *indexWorld) Deliver(ctx context.Context, p transport.Parcel) (transport.Receipt, error) {
	to := w.all[slices.IndexFunc(w.all, func(m member) bool { return m.DID() == p.To })]
	_, _, err := to.Inbox().Receive(ctx, p.Data)
	if err == nil && w.lossy {
		err = os.ErrDeadlineExceeded
	}
	return transport.Receipt{State: transport.Accepted}, err
}

func newIndexWorld(t *rapid.T) *indexWorld {
	w := &indexWorld{now: time.Date(2026, 9, 1, 0, 0, 0, 0, time.UTC), originals: map[string][]byte{}, announced: map[string]bool{}}
	for i, name := range []string{"a", "b", "c"} {
		opts := flyway.Options{Transport: w, Now: func() time.Time { return w.now }}
		if i == 0 && rapid.Bool().Draw(t, "like a folder") {
			w.deleted = map[string]bool{}
			opts.Store = deletableStore{store.NewMemory(), w.deleted}
		}
		w.all = append(w.all, create(t, profile(name), opts))
	}
	acquaint(t, w.all...)
	return w
}

// pair returns the first murmuration and another, in either order.
func (w *indexWorld) pair(t *rapid.T) (from, to member) {
	w.now, w.lossy = w.now.Add(time.Minute), rapid.IntRange(0, 4).Draw(t, "luck") == 4
	other := w.all[rapid.IntRange(1, 2).Draw(t, "peer")]
	if rapid.Bool().Draw(t, "theirs") {
		return other, w.all[0]
	}
	return w.all[0], other
}

func (w *indexWorld) others(m member) (to []flyway.Recipient) {
	for _, other := range w.all {
		if other.DID() != m.DID() {
			to = append(to, flyway.Recipient{DID: other.DID()})
		}
	}
	return to
}

func pick[T any](t *rapid.T, label string, items []T) T {
	if len(items) == 0 {
		t.Skip("no " + label)
	}
	return items[rapid.IntRange(0, len(items)-1).Draw(t, label)]
}

// names lists the records in some folders, oldest first, so that rapid can replay a choice.
func (w *indexWorld) names(t *rapid.T, dirs ...string) (names []string) {
	for _, dir := range dirs {
		entries := testutil.Collect(t, w.all[0].Store.(store.Cataloger).Catalog(ctx, dir))
		slices.SortStableFunc(entries, func(a, b store.Entry) int { return a.Written.Compare(b.Written) })
		for _, e := range entries {
			names = append(names, e.Name)
		}
	}
	return names
}

// acts are what the murmurations do. Many are refused, which is as good as any outcome.
func (w *indexWorld) acts() map[string]func(*rapid.T) {
	thread := func(t *rapid.T, m member) inbox.Thread {
		return pick(t, "thread", testutil.Collect(t, m.Threads(ctx, flyway.ThreadFilter{})))
	}
	propose := func(t *rapid.T) {
		from, to := w.pair(t)
		parties, recipients := []flyway.DID{from.DID(), to.DID()}, []flyway.Recipient{{DID: to.DID()}}
		if rapid.Bool().Draw(t, "among three") {
			parties, recipients = []flyway.DID{w.all[0].DID(), w.all[1].DID(), w.all[2].DID()}, w.others(from)
		}
		p := flyway.Proposal{Type: "directive", Title: "Cap reviews", Body: "An hour.", Deadline: pick(t, "deadline", []string{"", "2026-09-20"})}
		if id := pick(t, "agreement", []string{"x", "", "X", "y", "z"}); id != "" {
			draft := testutil.Draft(id, parties...)
			draft.ProjectID, draft.Review.NextDate = pick(t, "project", []string{"", "site"}), pick(t, "review", []string{"", "2026-11-01"})
			p.Type, p.Agreement = "agreement", must(agreement.New(draft))
			if earlier, err := from.Agreement(ctx, "x"); err == nil && earlier.Terms != nil && id == "y" {
				if amending, err := p.Agreement.Amending(earlier.Terms); err == nil {
					p.Agreement = amending
				}
			}
		}
		_, _ = from.ProposeToAll(ctx, recipients, p, nil)
	}
	respond := func(t *rapid.T) {
		w.pair(t)
		agreeable := rapid.IntRange(0, 3).Draw(t, "mood") < 3
		for _, m := range w.all {
			for _, s := range testutil.Collect(t, m.Waiting(ctx)) {
				answer := map[bool]flyway.Response{true: acknowledge, false: {Decision: flyway.Dispute, Reason: "No."}}[agreeable]
				if s.Kind() == envelope.KindProposal {
					answer.Decision = map[bool]envelope.Decision{true: flyway.Accept, false: flyway.Object}[agreeable]
				}
				if rapid.IntRange(0, 3).Draw(t, "idle") < 3 {
					_, _ = m.Respond(ctx, s, answer, nil)
				}
			}
		}
	}
	return map[string]func(*rapid.T){
		"propose": propose, "respond": respond,
		"agree": func(t *rapid.T) {
			propose(t)
			respond(t)
		},
		"tension": func(t *rapid.T) {
			from, to := w.pair(t)
			_, _ = from.Tension(ctx, to.DID(), overrun, nil)
		},
		"promote": func(t *rapid.T) {
			from, _ := w.pair(t)
			if c := must(from.Thread(ctx, thread(t, from).ID)); len(c.Signals) > 0 {
				_, _ = from.Promote(ctx, c.Signals[0], flyway.Proposal{Type: "project", Title: "Retime", Body: "Soon."}, nil)
			}
		},
		"conclude": func(t *rapid.T) {
			from, _ := w.pair(t)
			_, _ = from.Conclude(ctx, pick(t, "agreement", []string{"x", "y", "z"}), nil, nil)
		},
		"withdraw": func(t *rapid.T) {
			from, _ := w.pair(t)
			_, _ = from.Withdraw(ctx, thread(t, from).ID, "", nil, nil)
		},
		"exit": func(t *rapid.T) {
			from, to := w.pair(t)
			_, _ = from.Exit(ctx, to.DID(), pick(t, "exit", []flyway.Exit{
				{TargetType: "project", Target: "site"}, {TargetType: "agreement", Target: "x"}, {TargetType: "peer"},
			}), nil)
		},
		"trust": func(t *rapid.T) {
			w.pair(t)
			if peer := pick(t, "peer", w.all[1:]); rapid.IntRange(0, 2).Draw(t, "withdraws") == 2 {
				_, _ = w.all[0].Unrecognize(ctx, peer.DID(), "")
			} else {
				_, _ = w.all[0].Recognize(ctx, must(peer.Identity(ctx)), &flyway.RecognizeOptions{Force: true, Since: w.now.AddDate(-1, 0, 0)})
			}
		},
		"rotate": func(t *rapid.T) {
			from, to := w.pair(t)
			w.serial++
			next := testutil.Signer(fmt.Sprint("key ", w.serial))
			if _, err := from.Rotate(ctx, &flyway.RotateOptions{Next: next, Lost: rapid.IntRange(0, 3).Draw(t, "lost") == 3}); err != nil {
				return
			}
			from.Signer = next
			from.Murmuration = must(flyway.Open(ctx, from.Options))
			w.all[slices.IndexFunc(w.all, func(m member) bool { return m.DID() == from.DID() })] = from
			for _, m := range w.all {
				if m.DID() == to.DID() || rapid.IntRange(0, 3).Draw(t, "lags") < 3 {
					_, _ = m.Recognize(ctx, must(from.Identity(ctx)), &flyway.RecognizeOptions{Force: true})
				}
			}
		},
		"wait": func(*rapid.T) { w.now = w.now.AddDate(0, 0, 25) },
	}
}

// accidents are what happens to the first murmuration's records.
func (w *indexWorld) accidents() map[string]func(*rapid.T) {
	records := w.all[0].Store
	damage := func(t *rapid.T, name string) {
		old := must(records.Get(ctx, name, 1<<30))
		if w.deleted != nil && rapid.Bool().Draw(t, "deletes") {
			w.deleted[name] = true
			return
		}
		edited := pick(t, "edit", []string{strings.Replace(string(old), "Z\n", "+01:00\n", 1) + "x: y\n", "", string(old[:len(old)/2])})
		testutil.Check(t, records.Swap(ctx, name, old, []byte(edited)))
	}
	return map[string]func(*rapid.T){
		"edit": func(t *rapid.T) {
			name := pick(t, "record", w.names(t, string(layout.Inbox), string(layout.Outbox), layout.Agreements, layout.Receipts, layout.PeerCache))
			if w.originals[name] == nil {
				w.originals[name] = must(records.Get(ctx, name, 1<<30))
			}
			damage(t, name)
			if strings.HasPrefix(name, layout.PeerCache) {
				// A running process keeps the key histories that it has verified.
				w.all[0].Murmuration = must(flyway.Open(ctx, w.all[0].Options))
			}
		},
		"repair": func(t *rapid.T) {
			for name, data := range w.originals {
				testutil.Check(t, store.Put(ctx, records, name, data))
			}
			clear(w.originals)
		},
		"damage the index": func(t *rapid.T) {
			damage(t, pick(t, "part", w.names(t, layout.Index)))
			w.all[0].Murmuration = must(flyway.Open(ctx, w.all[0].Options))
		},
		"restart": func(*rapid.T) { w.all[0].Murmuration = must(flyway.Open(ctx, w.all[0].Options)) },
	}
}

// ask returns a murmuration's answers to one kind of question, as text.
func ask(t *rapid.T, m *flyway.Murmuration, question string, ids []string) string {
	var answers []any
	switch question {
	case "by id":
		for _, id := range ids {
			found, err := m.Agreement(ctx, id)
			answers = append(answers, id, testutil.Collect(t, m.Threads(ctx, flyway.ThreadFilter{ID: id})), found, fmt.Sprint(err))
		}
	case "by peer":
		for _, name := range []string{"b", "c"} {
			answers = append(answers, testutil.Collect(t, m.Threads(ctx, flyway.ThreadFilter{Peer: profile(name).DID, Exits: true})))
		}
		answers = append(answers, must(m.Agreements(ctx, inbox.AgreementFilter{})))
	default:
		answers = append(answers, testutil.Collect(t, m.Waiting(ctx)), testutil.Collect(t, m.Threads(ctx, flyway.ThreadFilter{Open: true})),
			must(m.Agenda(ctx, nil)), testutil.Collect(t, m.Undelivered(ctx)))
	}
	return string(must(json.MarshalIndent(answers, "", " ")))
}

func (w *indexWorld) compare(t *rapid.T, questions ...string) {
	opts := w.all[0].Options
	opts.Store = unindexed{opts.Store}
	plain, ids := must(flyway.Open(ctx, opts)), []string{"x", "y", "z"}
	for _, name := range w.names(t, string(layout.Inbox), string(layout.Outbox)) {
		ids = append(ids, layout.ID(name))
	}
	for _, question := range questions {
		if got, want := ask(t, w.all[0].Murmuration, question, ids), ask(t, plain, question, ids); got != want {
			t.Fatalf("%s: with the index:\n%s\nwithout:\n%s", question, got, want)
		}
	}
}

// compareSync checks that Sync concludes the same agreements with the index as on a copy
// of the records without one. Neither delivers anything, so the peers stay as they are.
func (w *indexWorld) compareSync(t *rapid.T) {
	concluded := func(records store.Store) []string {
		opts := w.all[0].Options
		opts.Store, opts.Transport, opts.HTTPClient = records, sink{}, testutil.OfflineClient()
		synced, _ := must(flyway.Open(ctx, opts)).Sync(ctx) // an edited record may fail a part of it
		return synced.Concluded
	}
	plain := unindexed{store.NewMemory()}
	for name, data := range testutil.Snapshot(t, w.all[0].Store) {
		testutil.Check(t, plain.Create(ctx, name, []byte(data)))
	}
	if got, want := concluded(w.all[0].Store), concluded(plain); !slices.Equal(got, want) {
		t.Fatalf("sync concludes %q with the index, and %q without", got, want)
	}
}

// consume checks that the events so far name every valid signal, and no other as valid.
// Notices, which Sync signs, have no events.
func (w *indexWorld) consume(t *rapid.T) {
	for e, err := range w.all[0].Events(ctx, w.cursor) {
		if errors.Is(err, flyway.ErrCursor) && w.cursor != "" {
			w.cursor, w.announced = "", map[string]bool{}
			w.consume(t)
			return
		}
		if w.cursor = must(e, err).Cursor; e.Signal != nil && e.Type != flyway.EventDelivery {
			w.announced[must(w.all[0].Inbox().Get(ctx, e.Signal.From(), e.Signal.To(), e.ID)).Path()] = true
		}
	}
	wantAnnounced := func(valid *flyway.Signal) {
		if valid != nil && valid.Kind() != envelope.KindNotice && !w.announced[valid.Path()] {
			t.Fatalf("no event announced %s", valid.Path())
		}
	}
	for _, r := range testutil.Collect(t, w.all[0].Check(ctx, flyway.Filter{})) {
		wantAnnounced(r.Signal)
	}
	for _, d := range testutil.Collect(t, w.all[0].Outbox(ctx, flyway.Filter{})) {
		wantAnnounced(d.Signal)
	}
}

func TestTheIndexChangesNoAnswer(t *testing.T) {
	testutil.RandomCases(t, testutil.Size(10, 100))
	rapid.Check(t, func(t *rapid.T) {
		w := newIndexWorld(t)
		steps := w.acts()
		for name, step := range w.accidents() {
			steps[name] = step
		}
		steps["consume"] = w.consume
		steps["sync"] = w.compareSync
		steps[""] = func(t *rapid.T) {
			if rapid.IntRange(0, 2).Draw(t, "asks") == 0 {
				w.compare(t, "by state")
			}
		}
		t.Repeat(steps)
		w.compare(t, "by id", "by peer", "by state")
		w.compareSync(t)
		w.consume(t)
	})
}
