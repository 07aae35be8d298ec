package inbox_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func (d *trio) pact(id string, from, to *testutil.Party) *inbox.Signal {
	terms := testutil.Must(agreement.New(testutil.Draft(id, from.DID, to.DID)))
	return testutil.Must(from.Propose(d.ctx, from.Signer, to.DID, envelope.Proposal{Type: envelope.TypeAgreement, Title: "Pact", Body: "See the terms.", Agreement: terms}))
}

// samples returns valid signals of every kind from b, which a has verified, so
// that its memo holds them.
func (d *trio) samples() []*inbox.Signal {
	all := []*inbox.Signal{
		d.tension(d.b, d.a, "The door sticks."),
		d.answer(d.tension(d.a, d.b, "The roof leaks."), envelope.Response{Decision: envelope.Transfer, Reason: "Not ours.", TransferTo: "roofer"}),
		d.answer(d.pact("ours", d.a, d.b), envelope.Response{Decision: envelope.Accept}),
		d.pact("theirs", d.b, d.a),
	}
	exit, err := d.b.Exit(d.ctx, d.b.Signer, d.a.DID, envelope.Exit{TargetType: envelope.TargetPeer, Reason: "Done."})
	testutil.Check(d.t, err)
	all = append(all, exit)
	for _, s := range all {
		d.want("", testutil.ForgeryOf(s).File())
	}
	return all
}

func wantGateRefusal(t testutil.TB, err error) {
	t.Helper()
	if refusal, ok := errors.AsType[*inbox.Refusal](err); !ok || refusal.Detail == "" || strings.ContainsAny(refusal.Detail, "\x1b\r\n\x00") {
		t.Fatalf("want a refusal with a printable cause, got %q", err)
	}
}

func TestGateGivesBackAnyText(t *testing.T) {
	d := newTrio(t)
	rapid.Check(t, func(t *rapid.T) {
		text := testutil.Text().Draw(t, "text")
		id := d.a.Receive(t, d.tension(d.b, d.a, text)).ID()
		if got, _ := testutil.Must(d.a.Box.Get(d.ctx, d.b.DID, d.a.DID, id)).Body().(envelope.Tension); got.Conditions != text {
			t.Fatalf("got %q", got.Conditions)
		}
	})
}

func TestGateRefusesAnyChange(t *testing.T) {
	d := newTrio(t)
	samples := d.samples()
	rapid.Check(t, func(t *rapid.T) {
		f := testutil.ForgeryOf(samples[rapid.IntRange(0, len(samples)-1).Draw(t, "sample")])
		text := rapid.OneOf(testutil.Text(), rapid.SampledFrom([]string{"x", d.c.DID.String(), "2027-01-01T00:00:00.000Z"})).Draw(t, "text")
		at := rapid.SampledFrom(f.Leaves("")).Draw(t, "field")
		for _, changed := range []testutil.Forgery{f.Set(at, text), f.Set(at, nil), f.Drop(at), f.Set(at+"2", text)} {
			if slices.Equal(changed.File(), f.File()) {
				continue
			}
			_, err := d.a.Box.Verify(d.ctx, changed.File())
			wantGateRefusal(t, err)
		}
	})
	for _, s := range samples {
		f := testutil.ForgeryOf(s)
		for _, at := range f.Leaves("") {
			_, err := d.a.Box.Verify(d.ctx, f.Drop(at).File())
			wantGateRefusal(t, err)
		}
		d.want(inbox.ErrBadSignature, f.Set("sentAt", strings.Replace(f.Text("sentAt"), "Z", "+00:00", 1)).File())
	}
}

func TestGateRefusesAnotherKindOrDomain(t *testing.T) {
	d := newTrio(t)
	for _, s := range d.samples() {
		f := testutil.ForgeryOf(s)
		if signature, _ := f.Value("signature").(jsonv.Object); signature.Text("domain") != "flyway-v1:"+string(s.Kind()) {
			t.Errorf("a %s is signed under %s", s.Kind(), signature.Text("domain"))
		}
		for _, kind := range []string{"tension", "proposal", "respond", "exit"} {
			if kind != string(s.Kind()) {
				d.want(inbox.ErrBadSignature, f.Set("kind", kind).File())
				d.want(inbox.ErrBadSignature, f.Set("signature/domain", "flyway-v1:"+kind).File())
				d.want(inbox.ErrBadSignature, f.Set("kind", kind).Set("signature/domain", "flyway-v1:"+kind).File())
			}
		}
	}
}

func TestGateRefusesReplays(t *testing.T) {
	d := newTrio(t)
	samples := d.samples()
	rapid.Check(t, func(t *rapid.T) {
		s := samples[rapid.IntRange(0, len(samples)-1).Draw(t, "sample")]
		file, home := s.Envelope().InboxFile(), inbox.Path(s.From(), s.ID())
		word := rapid.StringMatching(`[A-Za-z0-9_-]{1,9}`).Draw(t, "word")
		for _, elsewhere := range []string{
			"", s.Path(), "./" + home, strings.ToUpper(home), strings.TrimSuffix(home, "yaml") + "yml",
			inbox.Path(d.c.DID, s.ID()), inbox.Path(s.From(), word), strings.Replace(home, "/b/", "/b/"+word+"/", 1),
		} {
			if _, err := d.a.Box.VerifyAt(d.ctx, elsewhere, file); !errors.Is(err, inbox.ErrMisplaced) {
				t.Fatalf("at %q: %v", elsewhere, err)
			}
		}
		for _, other := range []*testutil.Party{d.b, d.c} {
			if _, _, err := other.Box.Receive(d.ctx, file); !errors.Is(err, inbox.ErrWrongRecipient) {
				t.Fatalf("to %s: %v", other.DID, err)
			}
		}
		if _, err := d.c.Box.Verify(d.ctx, testutil.ForgeryOf(s).Set("to", d.c.DID.String()).File()); !errors.Is(err, inbox.ErrBadSignature) {
			t.Fatalf("readdressed: %v", err)
		}
	})
}

func TestGateBindsAResponseToItsSubject(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := newTrio(t)
		text := testutil.Text().Draw(t, "text")
		subject, other := d.tension(d.a, d.b, text), d.tension(d.a, d.b, text)
		response := d.acknowledge(subject)
		if want := (envelope.Refs{TensionID: subject.ID(), InReplyTo: subject.ID(), SubjectDigest: subject.Envelope().Digest()}); response.Refs() != want {
			t.Fatalf("refs are %+v", response.Refs())
		}
		f := testutil.ForgeryOf(response)
		d.want("", f.File())
		for _, ref := range []string{"tensionId", "proposalId", "inReplyTo", "subjectDigest"} {
			d.want(inbox.ErrBadSignature, f.Set("refs/"+ref, other.ID()).File())
		}
		d.want(inbox.ErrSubjectMismatch, f.Set("refs/tensionId", other.ID()).SignedBy(d.b))
		// Even its sender cannot put another text under the subject's id.
		d.put(subject.Path(), testutil.ForgeryOf(subject).Set("body/conditions", text+"!").SignedBy(d.a))
		d.want(inbox.ErrSubjectMismatch, f.File())
	})
}

func TestGateSurvivesAnyBytes(t *testing.T) {
	d := newTrio(t)
	samples := d.samples()
	before := testutil.Snapshot(t, d.a.Store)
	rapid.Check(t, func(t *rapid.T) {
		s := samples[rapid.IntRange(0, len(samples)-1).Draw(t, "sample")]
		file := s.Envelope().InboxFile()
		noise := rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.Map(testutil.Text(), func(s string) []byte { return []byte(s) })).Draw(t, "noise")
		cut := rapid.IntRange(0, len(file)).Draw(t, "cut")
		for _, data := range [][]byte{noise, file[:cut], slices.Concat(file[:cut], noise, file[cut:])} {
			if !s.Envelope().Matches(data) {
				_, _, err := d.a.Box.Receive(d.ctx, data)
				wantGateRefusal(t, err)
			}
		}
	})
	if !maps.Equal(before, testutil.Snapshot(t, d.a.Store)) {
		t.Error("a refusal changed the store")
	}
}
