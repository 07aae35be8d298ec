package inbox_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

// A trio is three acquainted parties, of which a's gate is under test.
type trio struct {
	t       testutil.TB
	ctx     context.Context
	clock   *testutil.Clock
	a, b, c *testutil.Party
}

func newTrio(t testutil.TB) *trio {
	d := &trio{t: t, ctx: context.Background(), clock: &testutil.Clock{}}
	d.a, d.b, d.c = testutil.NewParty(t, "a", d.clock), testutil.NewParty(t, "b", d.clock), testutil.NewParty(t, "c", d.clock)
	testutil.Acquaint(t, d.a, d.b, d.c)
	return d
}

// onDisk moves a into a folder, which it returns.
func (d *trio) onDisk(t *testing.T) string {
	dir := testutil.OpenDir(t, t.TempDir())
	testutil.Must(store.Copy(d.ctx, dir, d.a.Store))
	d.a = testutil.Over(t, dir, "a", d.clock)
	return dir.Path()
}

// tension writes one to from's outbox.
func (d *trio) tension(from, to *testutil.Party, text string) *inbox.Signal {
	return testutil.Must(from.Box.Tension(d.ctx, from.Signer, to.DID, envelope.Tension{Conditions: text, Effect: "Work waits."}))
}

// answer has b receive one of a's signals and answer it.
func (d *trio) answer(subject *inbox.Signal, r envelope.Response) *inbox.Signal {
	return testutil.Must(d.b.Respond(d.ctx, d.b.Signer, d.b.Receive(d.t, subject), r, false))
}

func (d *trio) acknowledge(subject *inbox.Signal) *inbox.Signal {
	return d.answer(subject, envelope.Response{Decision: envelope.Acknowledge})
}

func (d *trio) put(name string, data []byte) {
	testutil.Check(d.t, store.Put(d.ctx, d.a.Store, name, data))
}

// edit changes text in one of a's records, and returns how to undo that.
func (d *trio) edit(name, old, replacement string) (undo func()) {
	data := testutil.Must(d.a.Store.Get(d.ctx, name, 1<<20))
	if !strings.Contains(string(data), old) {
		d.t.Fatalf("%s lacks %q", name, old)
	}
	d.put(name, []byte(strings.ReplaceAll(string(data), old, replacement)))
	return func() { d.put(name, data) }
}

// deliver puts a signal in a's inbox unjudged, and returns its name.
func (d *trio) deliver(s *inbox.Signal) string {
	return testutil.Must(testutil.Drop(d.ctx, d.a.Store, s.Envelope().InboxFile()))
}

// want checks a's verdict on a file; "" is valid.
func (d *trio) want(code inbox.Code, data []byte) {
	d.t.Helper()
	signal, err := d.a.Box.Verify(d.ctx, data)
	if code == "" && (err != nil || signal == nil) || code != "" && (!errors.Is(err, code) || signal != nil) {
		d.t.Fatalf("want %q, got %v for\n%.2000s", code, err, data)
	}
}

// verdicts returns the code of each file in a's inbox; "" is valid.
func (d *trio) verdicts() map[string]inbox.Code {
	all := map[string]inbox.Code{}
	for _, r := range testutil.Collect(d.t, d.a.Box.Check(d.ctx, inbox.Filter{})) {
		all[r.Path] = gateCode(d.t, r)
	}
	return all
}

func (d *trio) wantOnFile(code inbox.Code, name string) {
	d.t.Helper()
	if got, listed := d.verdicts()[name]; got != code || !listed {
		d.t.Fatalf("%s: want %q, got %q (listed: %v)", name, code, got, listed)
	}
}

func gateCode(t testutil.TB, r inbox.Result) inbox.Code {
	t.Helper()
	if r.Refusal == nil && r.Signal != nil {
		return ""
	}
	if r.Signal != nil || r.Refusal == nil || r.Refusal.Detail == "" || r.Refusal.Code.Remedy() == "" {
		t.Fatalf("%s has neither a signal alone nor a refusal with cause and remedy: %+v", r.Path, r)
	}
	return r.Refusal.Code
}
