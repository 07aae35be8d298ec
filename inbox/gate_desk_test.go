package inbox_test

import (
	"context"
	"errors"
	"path"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A gateDesk is three acquainted parties, of which a's gate is under test.
type gateDesk struct {
	t       testutil.TB
	ctx     context.Context
	clock   *testutil.Clock
	a, b, c *testutil.Party
}

func newGateDesk(t testutil.TB) *gateDesk {
	d := &gateDesk{t: t, ctx: context.Background(), clock: &testutil.Clock{}}
	d.a, d.b, d.c = testutil.NewParty(t, "a", d.clock), testutil.NewParty(t, "b", d.clock), testutil.NewParty(t, "c", d.clock)
	testutil.Acquaint(t, d.a, d.b, d.c)
	return d
}

// onDisk moves a into a folder, which it returns.
func (d *gateDesk) onDisk(t *testing.T) string {
	dir := testutil.OpenDir(t, t.TempDir())
	testutil.Must(store.Copy(d.ctx, dir, d.a.Store))
	d.a = testutil.Over(t, dir, "a", d.clock)
	return dir.Path()
}

// tension writes one to from's outbox.
func (d *gateDesk) tension(from, to *testutil.Party, text string) *inbox.Signal {
	return testutil.Must(from.Box.Tension(d.ctx, from.Signer, to.DID, envelope.Tension{Conditions: text, Effect: "Work waits."}))
}

// answer has b receive one of a's signals and answer it.
func (d *gateDesk) answer(subject *inbox.Signal, r envelope.Response) *inbox.Signal {
	return testutil.Must(d.b.Box.Respond(d.ctx, d.b.Signer, d.b.Receive(d.t, subject), r, inbox.RespondOptions{}))
}

func (d *gateDesk) acknowledge(subject *inbox.Signal) *inbox.Signal {
	return d.answer(subject, envelope.Response{Decision: envelope.Acknowledge})
}

func (d *gateDesk) put(name string, data []byte) {
	testutil.Check(d.t, store.Put(d.ctx, d.a.Store, name, data))
}

// edit changes text in one of a's records, and returns how to undo that.
func (d *gateDesk) edit(name, old, replacement string) (undo func()) {
	data := testutil.Must(d.a.Store.Get(d.ctx, name, 1<<20))
	if !strings.Contains(string(data), old) {
		d.t.Fatalf("%s lacks %q", name, old)
	}
	d.put(name, []byte(strings.ReplaceAll(string(data), old, replacement)))
	return func() { d.put(name, data) }
}

// deliver puts a signal in a's inbox unjudged, and returns its name.
func (d *gateDesk) deliver(s *inbox.Signal) string {
	return testutil.Must(inbox.Drop(d.ctx, d.a.Store, s.Envelope().InboxFile()))
}

// want checks a's verdict on a file; "" is valid.
func (d *gateDesk) want(code inbox.Code, data []byte) {
	d.t.Helper()
	signal, err := d.a.Box.Verify(d.ctx, data)
	if code == "" && (err != nil || signal == nil) || code != "" && (!errors.Is(err, code) || signal != nil) {
		d.t.Fatalf("want %q, got %v for\n%.2000s", code, err, data)
	}
}

// verdicts returns the code of each file in a's inbox; "" is valid.
func (d *gateDesk) verdicts() map[string]inbox.Code {
	all := map[string]inbox.Code{}
	for _, r := range testutil.Collect(d.t, d.a.Box.Check(d.ctx, inbox.Filter{})) {
		all[r.Path] = gateCode(d.t, r)
	}
	return all
}

func (d *gateDesk) wantOnFile(code inbox.Code, name string) {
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

// A forgery is a signal's tree, open to any change.
type forgery struct{ jsonv.Object }

func forgeryOf(s *inbox.Signal) forgery {
	tree, _ := testutil.Must(codec.ParseJSON(testutil.Must(s.MarshalJSON()), envelope.MaxSize)).(jsonv.Object)
	return forgery{tree}
}

// set changes the value at a path such as "body/effect".
func (f forgery) set(at string, value any) forgery {
	key, rest, deeper := strings.Cut(at, "/")
	if deeper {
		inner, _ := f.Value(key).(jsonv.Object)
		value = forgery{inner}.set(rest, value).Object
	}
	return forgery{f.With(key, value)}
}

func (f forgery) drop(at string) forgery {
	key, rest, deeper := strings.Cut(at, "/")
	if !deeper {
		return forgery{f.Without(key)}
	}
	inner, _ := f.Value(key).(jsonv.Object)
	return f.set(key, forgery{inner}.drop(rest).Object)
}

// leaves returns the path of each text in the tree.
func (f forgery) leaves(under string) []string {
	var all []string
	for _, m := range f.Object {
		switch v := m.Value.(type) {
		case jsonv.Object:
			all = append(all, forgery{v}.leaves(path.Join(under, m.Key))...)
		case string:
			all = append(all, path.Join(under, m.Key))
		}
	}
	return all
}

// file keeps the signature as it is.
func (f forgery) file() []byte { return codec.YAML(f.Object) }

// signedBy signs the tree anew, whatever rules it breaks.
func (f forgery) signedBy(p *testutil.Party) []byte {
	block := testutil.Must(sign.Sign(context.Background(), p.Signer, p.DID.String()+"#key-1",
		sign.Domain("flyway-v1:"+f.Text("kind")), jsonv.Marshal(f.Without("signature"))))
	return f.set("signature", record.Block(block).Object()).file()
}
