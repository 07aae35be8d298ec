package actions_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
)

// wantDifferences takes each as its kind and id. Reconciling must change nothing.
func (s *side) wantDifferences(other *side, want ...string) *inbox.Reconciliation {
	s.t.Helper()
	ours, theirs := testutil.Snapshot(s.t, s.Store), testutil.Snapshot(s.t, other.Store)
	r, err := ledger.Reconcile(s.ctx, s.Records(), other.Store)
	testutil.Check(s.t, err)
	var got []string
	for _, d := range r.Differences {
		got = append(got, string(d.Kind)+" "+d.ID)
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("got %+v, want %q", r.Differences, want)
	}
	s.wantRecords(ours)
	other.wantRecords(theirs)
	return &r.Reconciliation
}

func TestVectorsReconcile(t *testing.T) {
	for name, matched := range map[string]int{"agreement": 17, "exit": 5} {
		a, b := vectorSide(t, name+"/a"), vectorSide(t, name+"/b")
		if ours, theirs := a.wantDifferences(b), b.wantDifferences(a); ours.Matched != matched || theirs.Matched != matched || ours.Peer != b.DID {
			t.Errorf("%s: got %+v and %+v", name, ours, theirs)
		}
	}
}

func TestReconcileReportsEachDifference(t *testing.T) {
	a, b := newPair(t)
	tension := a.raise()
	id, ours := tension.ID(), a.own(tension).Path()
	answer := b.answer(tension, envelope.Acknowledge)
	a.agree(a.final("x"))
	twin, _ := newPair(t)
	twin.agree(twin.final("x", func(d *agreement.Draft) { d.Purpose = "Something else." }))
	for name, c := range map[string]struct {
		change func(a, b *side)
		want   []string
	}{
		"CRLF":             {func(a, b *side) { a.edit(agreementPath, "\n", "\r\n"); b.edit(tension.Path(), "\n", "\r\n") }, nil},
		"they lack":        {func(_, b *side) { b.lose(tension.Path(), agreementPath) }, []string{"they-lack " + id, "they-lack x"}},
		"we lack":          {func(a, _ *side) { a.lose(ours, answer.Path(), agreementPath) }, []string{"we-lack " + id, "we-lack " + answer.ID(), "we-lack x"}},
		"we lack a parent": {func(a, _ *side) { a.lose(ours) }, []string{"we-lack " + id}},
		"ours is edited":   {func(a, _ *side) { a.edit(ours, "Often", "Once") }, []string{"ours-invalid " + id}},
		"theirs is edited": {func(_, b *side) { b.edit(tension.Path(), "Often", "Once") }, []string{"theirs-invalid " + id}},
		"two signed texts": {func(_, b *side) {
			b.put(b.own(answer).Path(), string(testutil.ForgeryOf(answer).Set("body/decision", "dispute").SignedBy(b.Party)))
			b.put(agreementPath, twin.read(agreementPath))
		}, []string{"conflict " + answer.ID(), "conflict x"}},
		"both files are edited": {func(a, b *side) {
			a.edit(agreementPath, "30 days", "3 days")
			b.edit(agreementPath, "30 days", "3 days")
		}, []string{"ours-invalid x", "theirs-invalid x"}},
		"a file that only they have": {func(_, b *side) {
			b.put("flyway/agreements/y.yaml", strings.Replace(b.read(agreementPath), "id: x", "id: y", 1))
		}, []string{"theirs-invalid y"}},
		"a copy hides no edit": {func(_, b *side) {
			b.put("flyway/agreements/z/x.yaml", b.read(agreementPath))
			b.put(agreementPath, twin.read(agreementPath))
		}, []string{"conflict x", "theirs-invalid z/x"}},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := a.without(), b.without()
			a.t, b.t = t, t
			c.change(a, b)
			a.wantDifferences(b, c.want...)
		})
	}
}

func TestReconcileLeavesOthersAside(t *testing.T) {
	a, b := newPair(t)
	c := &side{testutil.NewParty(t, "b:team", a.clock), t, a.ctx, "b:team", a.clock, a}
	testutil.Acquaint(t, a.Party, c.Party)
	withC := *a
	withC.peer = c
	withC.agree(withC.final("x"))
	a.wantDifferences(b)
	b.wantDifferences(a)
	_, err := ledger.Reconcile(b.ctx, b.Records(), c.Store)
	wantError(t, err, peers.ErrUnrecognized)
}

func TestReconcileTrustsOnlyPinnedKeys(t *testing.T) {
	a, b := newPair(t)
	b.Signer = testutil.Signer("another")
	testutil.Must(b.Registry.Init(b.ctx, b.Signer, peers.Profile{DID: b.DID, Name: "b", Force: true}))
	signal := testutil.Must(b.Box.Tension(b.ctx, b.Signer, a.DID, aTension))
	a.wantDifferences(b, "theirs-invalid "+signal.ID())
}
