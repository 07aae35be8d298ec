package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// fill puts n tensions of about size bytes from b in a's inbox.
func (d *trio) fill(n, size int) {
	f := testutil.ForgeryOf(d.tension(d.b, d.a, strings.Repeat("x", size)))
	for i := range n {
		id := fmt.Sprintf("%05d", i)
		d.put(inbox.Path(d.b.DID, id), f.Set("id", id).SignedBy(d.b))
	}
}

// join adds a peer with any DID, and returns the name of a tension from it.
func (d *trio) join(id string) (*testutil.Party, string) {
	s := store.NewMemory()
	testutil.Must(peers.New(s, peers.Options{}).Init(d.ctx, testutil.Signer(id), peers.Profile{DID: did.MustParse(id), Name: id}))
	p := testutil.Over(d.t, s, id, d.clock)
	testutil.Acquaint(d.t, d.a, p)
	return p, d.deliver(d.tension(p, d.a, "Hello."))
}

func TestGateLetsNoFileHideAnother(t *testing.T) {
	d := newTrio(t)
	dir := d.onDisk(t)
	good := d.tension(d.b, d.a, "The door sticks.")
	_, dotted := d.join("did:web:github.com:test:.github")
	want := map[string]inbox.Code{d.deliver(good): "", dotted: ""}
	file := string(good.Envelope().InboxFile())
	for name, c := range map[string]struct {
		text string
		want inbox.Code
	}{
		"0.yaml": {"{", inbox.ErrMalformed}, "big.yaml": {strings.Repeat("#", envelope.MaxSize+1), inbox.ErrTooLarge},
		".deep/er/x.yml": {file, inbox.ErrMisplaced}, "X.YAML": {file, inbox.ErrMisplaced},
		".draft.yaml": {text: "{"}, "README.md": {text: "{"}, "big.png": {text: strings.Repeat("#", envelope.MaxSize+1)},
	} {
		name = "flyway/inbox/" + name
		testutil.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		testutil.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(c.text), 0o644))
		if c.want != "" {
			want[name] = c.want
		}
	}
	if got := d.verdicts(); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestGateFollowsNoSymlink(t *testing.T) {
	d := newTrio(t)
	dir := d.onDisk(t)
	subject := d.tension(d.a, d.b, "The door sticks.")
	linked, folder := d.tension(d.b, d.a, "Linked."), "flyway/inbox/github.com/test/c"
	want := map[string]inbox.Code{d.deliver(d.acknowledge(subject)): inbox.ErrUnknownSubject, d.deliver(d.tension(d.b, d.a, "Fine.")): ""}
	d.deliver(d.tension(d.c, d.a, "In a linked folder."))
	d.put("flyway/inbox/notes", nil)
	d.put("flyway/inbox/hidden", nil)
	testutil.Check(t, os.Rename(filepath.Join(dir, "flyway/inbox/hidden"), filepath.Join(dir, "flyway/inbox/.hidden")))
	for i, name := range []string{subject.Path(), d.deliver(linked), folder, "flyway/inbox/notes", "flyway/inbox/.hidden"} {
		link, moved := filepath.Join(dir, name), filepath.Join(dir, fmt.Sprint(i))
		testutil.Check(t, os.Rename(link, moved))
		if err := os.Symlink(testutil.Must(filepath.Rel(filepath.Dir(link), moved)), link); err != nil {
			t.Skip("no symlinks here:", err)
		}
		if i > 0 {
			want[name] = inbox.ErrMalformed
		}
	}
	if got := d.verdicts(); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if _, err := d.a.Box.Get(d.ctx, d.b.DID, d.a.DID, linked.ID()); !errors.Is(err, inbox.ErrMalformed) || !strings.Contains(err.Error(), "link") {
		t.Errorf("Get: %v", err)
	}
}

// wantUnjudged checks for an error of the whole call, rather than a verdict.
func (d *trio) wantUnjudged(file []byte, cause string) {
	d.t.Helper()
	var checked error
	for _, err := range d.a.Box.Check(d.ctx, inbox.Filter{}) {
		checked = err
	}
	_, _, received := d.a.Box.Receive(d.ctx, file)
	header := testutil.Must(envelope.Parse(file)).Header()
	_, verified := d.a.Box.VerifyAt(d.ctx, inbox.Path(header.From, header.ID), file)
	for _, err := range []error{checked, received, verified} {
		if _, verdict := errors.AsType[*inbox.Refusal](err); err == nil || verdict || !strings.Contains(err.Error(), cause) {
			d.t.Fatalf("want an error about %s, got %v", cause, err)
		}
	}
}

func TestGateNeedsOurOwnFiles(t *testing.T) {
	d := newTrio(t)
	file := d.tension(d.b, d.a, "x").Envelope().InboxFile()
	d.want("", file)
	for _, c := range [][3]string{
		{"flyway/peers.yaml", "flyway-peers-v0", "flyway-peers-v9"},
		{"flyway/peers.yaml", "\n", "\n<<<<<<< HEAD\n"},
		{"flyway/entity-statement.json", "interactive", "async"},
		{".well-known/did.json", "{", "["},
	} {
		undo := d.edit(c[0], c[1], c[2])
		d.wantUnjudged(file, filepath.Base(c[0]))
		undo()
	}
	d.put("flyway/peers.yaml", nil)
	d.wantUnjudged(file, "peers.yaml")
}

// gateOutage fails to read what is under a prefix.
type gateOutage struct {
	store.Store
	prefix string
}

var errGateOutage = errors.New("the store is away")

func (s gateOutage) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	if strings.HasPrefix(name, s.prefix) {
		return nil, errGateOutage
	}
	return s.Store.Get(ctx, name, limit)
}

func (s gateOutage) List(ctx context.Context, dir string, limit int) iter.Seq2[store.Record, error] {
	if strings.HasPrefix(dir, s.prefix) {
		return func(yield func(store.Record, error) bool) { yield(store.Record{}, errGateOutage) }
	}
	return s.Store.List(ctx, dir, limit)
}

func TestGateBlamesNoSignalForAnOutage(t *testing.T) {
	d := newTrio(t)
	response, s := d.acknowledge(d.tension(d.a, d.b, "x")), d.a.Store
	d.deliver(response)
	testutil.Must(d.a.Registry.Init(d.ctx, testutil.Signer("a2"), peers.Profile{DID: d.a.DID, Name: "a", Force: true}))
	for _, prefix := range []string{"flyway/archive", "flyway/peers.yaml", "flyway/peers/", "flyway/outbox", "flyway/inbox"} {
		d.a = testutil.Over(t, gateOutage{s, prefix}, "a", d.clock)
		d.wantUnjudged(response.Envelope().InboxFile(), errGateOutage.Error())
	}
}

func TestGateFilters(t *testing.T) {
	d := newTrio(t)
	host, first := d.join("did:web:example.org")
	_, nested := d.join("did:web:example.org:team")
	last, other := d.tension(host, d.a, "Later."), d.deliver(d.tension(d.b, d.a, "x"))
	const junk, stray = "flyway/inbox/example.org/junk.yaml", "flyway/inbox/example.org/stray.yaml"
	d.put(junk, nil)
	d.put(stray, d.tension(d.c, d.a, "x").Envelope().InboxFile())
	latest := d.deliver(last)
	for filter, want := range map[inbox.Filter][]string{
		{}:                     {first, latest, junk, stray, nested, other},
		{Peer: host.DID}:       {first, latest, junk, stray},
		{Since: last.SentAt()}: {latest, junk, stray, other},
	} {
		var got []string
		for _, r := range testutil.Collect(t, d.a.Box.Check(d.ctx, filter)) {
			got = append(got, r.Path)
			if r.Listed != (r.Path != junk) {
				t.Errorf("%s: Listed is %v", r.Path, r.Listed)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%+v: got %v, want %v", filter, got, want)
		}
	}
}

// A bubble fails its test if a goroutine is left blocked in it.
func TestGateCheckKeepsOrderAndLeavesNothingRunning(t *testing.T) {
	const signals = 200
	d := newTrio(t)
	d.fill(signals, 10_000)
	synctest.Test(t, func(t *testing.T) {
		for i, r := range testutil.Collect(t, d.a.Box.Check(t.Context(), inbox.Filter{})) {
			if r.Signal == nil || r.Signal.ID() != fmt.Sprintf("%05d", i) {
				t.Fatalf("result %d is %+v", i, r)
			}
		}
		for _, err := range d.a.Box.Check(t.Context(), inbox.Filter{}) {
			testutil.Check(t, err)
			synctest.Wait() // until every queue is full
			break
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var last error
		for _, err := range d.a.Box.Check(ctx, inbox.Filter{}) {
			synctest.Wait()
			cancel()
			last = err
		}
		if !errors.Is(last, context.Canceled) {
			t.Errorf("a cancelled check ended with %v", last)
		}
	})
}

func TestGateMemoNoticesEveryChange(t *testing.T) {
	d := newTrio(t)
	subject := d.tension(d.a, d.b, "The door sticks.")
	name := d.deliver(d.acknowledge(subject))
	x := func(p *testutil.Party) string {
		_, rest, _ := strings.Cut(testutil.Must(peers.ReadIdentity(d.ctx, p.Store)).Key().String(), "(")
		return strings.TrimSuffix(rest, ")")
	}
	for _, c := range []struct {
		want           inbox.Code
		name, old, new string
	}{
		{inbox.ErrBadSignature, name, "acknowledge", "Acknowledge"},
		{inbox.ErrUnknownSubject, subject.Path(), "sticks", "stinks"},
		{inbox.ErrBadRecognition, "flyway/peers.yaml", "2026-", "2025-"},
		{inbox.ErrUnrecognizedSender, "flyway/peers.yaml", "test:b", "test:z"},
		{inbox.ErrBadRecognition, "flyway/peers/github.com/test/b/did.json", x(d.b), x(d.c)},
	} {
		d.wantOnFile("", name)
		undo := d.edit(c.name, c.old, c.new)
		d.wantOnFile(c.want, name)
		d.wantOnFile(c.want, name)
		undo()
	}

	// Another process withdraws, then pins another key under the same id.
	other := testutil.Over(t, d.a.Store, "a", d.clock)
	testutil.Must(other.Registry.Unrecognize(d.ctx, other.Signer, other.Box, d.b.DID, ""))
	d.wantOnFile(inbox.ErrUnrecognizedSender, name)
	impostor := testutil.Must(peers.New(store.NewMemory(), peers.Options{}).Init(d.ctx, d.c.Signer, peers.Profile{DID: d.b.DID, Name: "b"}))
	testutil.Must(other.Registry.Recognize(d.ctx, other.Signer, other.Box, impostor, peers.RecognizeOptions{Force: true}))
	d.wantOnFile(inbox.ErrBadSignature, name)
}

func TestGateMemoSparesWorkAndChangesNoOutcome(t *testing.T) {
	for _, cache := range []int{0, -1} {
		d := newTrio(t)
		d.a.Box = inbox.New(d.a.Store, d.a.Registry, inbox.Options{CacheBytes: cache})
		pact := d.pact("pact", d.b, d.a)
		first, second := d.a.Receive(t, pact), d.a.Receive(t, pact)
		if remembered := envelope.FinalTerms(first.Body()) == envelope.FinalTerms(second.Body()); remembered != (cache == 0) {
			t.Errorf("a cache of %d remembered: %v", cache, remembered)
		}
		testutil.Must(d.a.Respond(d.ctx, d.a.Signer, first, envelope.Response{Decision: envelope.Accept}, false))
	}
}

func TestGateAuditsUnderAKeyThatIsNoLongerTrusted(t *testing.T) {
	d := newTrio(t)
	samples := d.samples()
	for _, s := range samples {
		d.deliver(s)
	}
	d.deliver(d.tension(d.c, d.a, "Not b's."))
	testutil.Must(d.a.Registry.Unrecognize(d.ctx, d.a.Signer, d.a.Box, d.b.DID, ""))
	var got, want []string
	for _, s := range testutil.Collect(t, d.a.Box.Signatures(d.ctx, testutil.Must(d.a.Registry.Load(d.ctx)), d.b.DID)) {
		if s.AgreementID == "" {
			got = append(got, s.Digest)
		}
	}
	for _, s := range samples {
		want = append(want, s.Envelope().Digest())
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got the signatures %v, want %v", got, want)
	}
}

func TestGateMemoKeepsItsBound(t *testing.T) {
	const signals, size = 100, 40_000
	d := newTrio(t)
	d.fill(signals, size)
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	for _, c := range []struct{ cache, least, most int }{{-1, -size * signals, 1 << 19}, {size / 2, -size * signals, 1 << 19}, {1 << 20, 1 << 19, 3 << 19}, {0, signals * size * 3 / 4, 64 << 20}} {
		box, before := inbox.New(d.a.Store, d.a.Registry, inbox.Options{CacheBytes: c.cache}), heap()
		for range 2 {
			for r, err := range box.Check(d.ctx, inbox.Filter{}) {
				if err != nil || r.Signal == nil {
					t.Fatal(err, r.Refusal)
				}
			}
		}
		if held := heap() - before; held < c.least || held > c.most {
			t.Errorf("a cache of %d holds %d bytes", c.cache, held)
		}
		runtime.KeepAlive(box)
	}
}
