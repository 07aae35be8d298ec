package inbox_test

import (
	"errors"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
)

func TestGateLeavesBothSidesTheWholeDialogue(t *testing.T) {
	d := newTrio(t)
	subject := d.tension(d.a, d.b, "The door sticks.")
	answer := envelope.Response{Decision: envelope.Acknowledge, Concerns: []string{"The hinge is old."}}
	response := d.a.Receive(t, d.answer(subject, answer))
	for _, p := range []*testutil.Party{d.a, d.b} {
		// A box with only the store: no key, and no way to reach the peer.
		box := testutil.Over(t, p.Store, "nobody", d.clock).Box
		for _, s := range []*inbox.Signal{subject, response} {
			got := testutil.Must(box.Get(d.ctx, s.From(), s.To(), s.ID()))
			if got.Envelope().Digest() != s.Envelope().Digest() || got.Ours() != (s.From() == p.DID) {
				t.Errorf("%s holds another %s", p.DID, s.Kind())
			}
		}
	}
	got, _ := response.Body().(envelope.Response)
	got.Concerns[0] = "changed by a caller"
	if !reflect.DeepEqual(response.Body(), answer) {
		t.Errorf("the answer is %+v", response.Body())
	}
	for _, c := range []struct {
		from, to did.DID
		id       string
	}{{d.b.DID, d.c.DID, response.ID()}, {d.c.DID, d.a.DID, response.ID()}, {d.a.DID, did.DID{}, "x"}, {d.b.DID, d.a.DID, "../b/" + response.ID()}} {
		if _, err := d.a.Box.Get(d.ctx, c.from, c.to, c.id); !errors.Is(err, inbox.ErrNotFound) {
			t.Errorf("%v: %v", c, err)
		}
	}
}

func TestGateStopsAnAnswerToATamperedSubject(t *testing.T) {
	d := newTrio(t)
	subject := d.a.Receive(t, d.tension(d.b, d.a, "The door sticks."))
	refused := func(p *testutil.Party, s *inbox.Signal, want error, cause string) {
		t.Helper()
		before := testutil.Snapshot(t, p.Store)
		_, err := p.Respond(d.ctx, p.Signer, s, envelope.Response{Decision: envelope.Acknowledge}, false)
		if !errors.Is(err, want) || !strings.Contains(err.Error(), cause) || !maps.Equal(before, testutil.Snapshot(t, p.Store)) {
			t.Errorf("want %v and no change, got %v", want, err)
		}
	}
	refused(d.c, subject, inbox.ErrNotFound, subject.ID())
	refused(d.a, nil, inbox.ErrNotFound, "gate")
	refused(d.a, &inbox.Signal{}, inbox.ErrNotFound, "gate")
	d.edit(subject.Path(), "sticks", "opens")
	refused(d.a, subject, inbox.ErrBadSignature, "tampered or stale tension")
	d.put(subject.Path(), testutil.ForgeryOf(subject).Set("body/effect", "Other.").SignedBy(d.b))
	refused(d.a, subject, inbox.ErrConflict, subject.ID())
}

func TestGateReportsTheFirstStepThatFails(t *testing.T) {
	d := newTrio(t)
	f := testutil.ForgeryOf(d.acknowledge(d.tension(d.a, d.b, "The door sticks.")))
	// Each fault is added to all the earlier ones.
	for _, c := range []struct {
		want      inbox.Code
		at, value string
	}{
		{inbox.ErrBeforeSubject, "sentAt", "2026-09-01T00:00:06.000Z"},
		{inbox.ErrSubjectMismatch, "refs/subjectDigest", "other"},
		{inbox.ErrUnknownSubject, "refs/tensionId", "made-up"},
		{inbox.ErrInvalidBody, "body/decision", "dispute"},
		{inbox.ErrBeforeRecognition, "sentAt", "2020-01-01T00:00:00Z"},
		{inbox.ErrBadSignature, "from", d.c.DID.String()},
		{inbox.ErrUnrecognizedSender, "from", "did:web:example.org"},
		{inbox.ErrWrongRecipient, "to", d.c.DID.String()},
	} {
		f = f.Set(c.at, c.value)
		d.want(c.want, f.SignedBy(d.b))
	}
	d.put("flyway/inbox/x.yaml", f.File())
	d.wantOnFile(inbox.ErrMisplaced, "flyway/inbox/x.yaml")
}

func TestGateComparesInstants(t *testing.T) {
	d := newTrio(t)
	subject := d.tension(d.a, d.b, "The door sticks.")
	recognized := testutil.Must(testutil.Must(d.a.Registry.Load(d.ctx)).Peer(d.ctx, d.b.DID)).RecognizedAt
	for _, c := range []struct {
		signal   *inbox.Signal
		earliest time.Time
		want     inbox.Code
	}{{d.tension(d.b, d.a, "x"), recognized, inbox.ErrBeforeRecognition}, {d.acknowledge(subject), subject.SentAt(), inbox.ErrBeforeSubject}} {
		for _, offset := range []int{-8 * 3600, 0, 9 * 3600} {
			at := c.earliest.In(time.FixedZone("", offset))
			d.want("", testutil.ForgeryOf(c.signal).Set("sentAt", at.Format(time.RFC3339Nano)).SignedBy(d.b))
			d.want(c.want, testutil.ForgeryOf(c.signal).Set("sentAt", at.Add(-1).Format(time.RFC3339Nano)).SignedBy(d.b))
		}
	}
}

func TestGateJudgesWhatAPeerSigns(t *testing.T) {
	d := newTrio(t)
	s := d.samples()
	tension, transfer, accept, pact, exit := testutil.ForgeryOf(s[0]), testutil.ForgeryOf(s[1]), testutil.ForgeryOf(s[2]), testutil.ForgeryOf(s[3]), testutil.ForgeryOf(s[4])
	project := pact.Set("body/type", "project").Drop("body/agreement").Drop("body/agreementSignature")
	staged := pact.Set("body/stage", "draft").Drop("body/agreementSignature")
	need := jsonv.Texts("id", "r", "description", "Opens.")
	ourResponse := testutil.Must(d.a.Respond(d.ctx, d.a.Signer, d.a.Receive(t, s[0]), envelope.Response{Decision: envelope.Acknowledge}, false))
	toAnother := d.tension(d.a, d.c, "For c.")
	answering := func(subject *inbox.Signal) testutil.Forgery {
		return transfer.Set("refs", jsonv.Texts("tensionId", subject.ID())).Set("sentAt", "2030-01-01T00:00:00Z")
	}
	for want, forgeries := range map[inbox.Code][]testutil.Forgery{
		"": {
			tension.Set("body/relevance", " ").Set("refs", jsonv.Texts("tensionId", "unseen")).Set("extra", []any{nil, 1.5}),
			project.Set("body/deadline", "next Friday").Drop("body/stage"),
			project.Set("body/stage", "refinement").Set("body/previousStageId", "unseen"),
			project.Set("body/stage", "requirements").Set("body/requirements", []any{need, need}),
			staged.Set("body/agreement/review", "quarterly").Set("body/agreement/culture", nil),
			transfer.Drop("refs/subjectDigest").Drop("refs/inReplyTo"),
			accept.Set("refs/tensionId", "unseen"),
			accept.Set("body", jsonv.Texts("decision", "object", "reason", "Too soon.")),
			exit.Set("body/targetType", "project").Set("body/target", "p"),
		},
		inbox.ErrMalformed: {
			tension.Set("id", "a/b"), tension.Set("id", 7.0), tension.Set("to", "a"), tension.Drop("body"), tension.Set("body", "text"),
			tension.Set("sentAt", "ıııııı0:ıııZ"), tension.Set("refs", "x"), tension.Set("refs/tensionId", ".."), tension.Set("refs/proposalId", ".."),
			tension.Set("refs/inReplyTo", nil), transfer.Set("refs/subjectDigest", ""),
		},
		inbox.ErrInvalidBody: {
			tension.Set("body/effect", "\ufeff"), tension.Set("body/relevance", 1.0), tension.Set("body/proposedOwner", true),
			transfer.Set("body/concernsToRecord", []any{}), accept.Set("body/decision", "acknowledge"),
			project.Set("body/stage", "requirements").Set("body/requirements", []any{}),
			pact.Drop("body/agreementSignature"), pact.Set("body/agreement/purpose", "Other."), pact.Drop("body/stage").Drop("body/agreementSignature"),
			staged.Drop("body/agreement/purpose"), staged.Set("body/agreement/id", "../x"),
			staged.Set("body/agreement/participants", []any{d.a.DID.String(), d.c.DID.String()}),
			staged.Set("body/agreement/participants", []any{d.b.DID.String(), d.c.DID.String()}),
		},
		inbox.ErrUnknownSubject: {answering(s[0]), answering(ourResponse), answering(toAnother)},
		inbox.ErrSubjectMismatch: {
			accept.Drop("body/agreementSignature"),
			accept.Set("body/agreementSignature", pact.Value("body").(jsonv.Object).Value("agreementSignature")),
			accept.Set("body/agreementSignature", testutil.ForgeryOf(testutil.Must(d.a.Box.Get(d.ctx, d.a.DID, d.b.DID, s[2].Refs().ProposalID))).Value("body").(jsonv.Object).Value("agreementSignature")),
		},
	} {
		for _, f := range forgeries {
			d.want(want, f.SignedBy(d.b))
		}
	}
	d.want(inbox.ErrMalformed, tension.Set("signature/algorithm", 1.0).File())
}

func TestGateNamesTheCause(t *testing.T) {
	d := newTrio(t)
	f := testutil.ForgeryOf(d.pact("pact", d.b, d.a))
	for cause, file := range map[string][]byte{
		`duplicate key "id"`:            append(f.File(), "id: again\n"...),
		"sentAt must be a time":         f.Set("sentAt", "noon").File(),
		"content changed":               f.Set("body/title", "Other").File(),
		"agreementSignature is missing": f.Drop("body/agreementSignature").SignedBy(d.b),
	} {
		if _, err := d.a.Box.Verify(d.ctx, file); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %s, got %v", cause, err)
		}
	}
}

func TestGateJudgesOurOutbox(t *testing.T) {
	d := newTrio(t)
	subject := d.tension(d.a, d.b, "The door sticks.")
	response, f := d.acknowledge(subject).Envelope().InboxFile(), testutil.ForgeryOf(subject)
	for _, c := range []struct {
		want inbox.Code
		file []byte
	}{
		{inbox.ErrMalformed, nil},
		{inbox.ErrTooLarge, make([]byte, envelope.MaxSize+1)},
		{inbox.ErrMisplaced, f.Set("to", d.c.DID.String()).SignedBy(d.a)},
		{inbox.ErrMisplaced, f.Set("id", "other").SignedBy(d.a)},
		{inbox.ErrMisplaced, f.Set("from", d.c.DID.String()).SignedBy(d.a)},
		{inbox.ErrBadSignature, f.SignedBy(d.b)},
		{inbox.ErrBadSignature, f.Set("body/effect", "Other.").File()},
		{inbox.ErrInvalidBody, f.Drop("body/effect").SignedBy(d.a)},
	} {
		d.put(subject.Path(), c.file)
		if got := gateCode(t, resultOf(testutil.Collect(t, ledger.Outbox(d.ctx, d.a.Records(), inbox.Filter{}))[0])); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
		d.want(inbox.ErrUnknownSubject, response)
	}
	// Our own response needs no subject on file.
	d.put(subject.Path(), f.Set("kind", "respond").Set("body", jsonv.Texts("decision", "acknowledge")).Set("refs/tensionId", "gone").SignedBy(d.a))
	testutil.Must(d.a.Box.Get(d.ctx, d.a.DID, d.b.DID, subject.ID()))
}

func TestGateStoresASignalOnce(t *testing.T) {
	d := newTrio(t)
	s := d.tension(d.b, d.a, "The door sticks.")
	file, name := s.Envelope().InboxFile(), inbox.Path(s.From(), s.ID())
	for i, data := range [][]byte{file, file, testutil.Must(s.MarshalJSON())} {
		if got := testutil.Must(d.a.Box.VerifyAt(d.ctx, name, data)); got.Path() != name {
			t.Errorf("copy %d is at %s", i, got.Path())
		}
		if _, stored, err := d.a.Box.Receive(d.ctx, data); err != nil || stored != (i == 0) {
			t.Errorf("copy %d: stored %v, %v", i, stored, err)
		}
	}
	other := testutil.ForgeryOf(s).Set("body/effect", "Other.").SignedBy(d.b)
	_, _, received := d.a.Box.Receive(d.ctx, other)
	_, verified := d.a.Box.VerifyAt(d.ctx, name, other)
	_, dropped := testutil.Drop(d.ctx, d.a.Store, other)
	for _, err := range []error{received, verified, dropped} {
		if !errors.Is(err, inbox.ErrConflict) {
			t.Errorf("other content: %v", err)
		}
	}
	if testutil.Snapshot(t, d.a.Store)[name] != string(file) {
		t.Error("the first copy changed")
	}
	if _, stored, err := d.a.Box.Receive(d.ctx, testutil.ForgeryOf(s).Set("from", d.c.DID.String()).SignedBy(d.c)); !stored {
		t.Errorf("the same id from another sender: %v", err)
	}
	d.put(name, make([]byte, envelope.MaxSize+1))
	if _, _, err := d.a.Box.Receive(d.ctx, file); !errors.Is(err, inbox.ErrConflict) {
		t.Errorf("over a huge file: %v", err)
	}
}

func TestGateLimits(t *testing.T) {
	d := newTrio(t)
	f := testutil.ForgeryOf(d.tension(d.b, d.a, "The door sticks."))
	const name = "flyway/inbox/github.com/test/b/big.yaml"
	file := f.Set("id", "big").SignedBy(d.b)
	for extra, want := range []inbox.Code{"", inbox.ErrTooLarge} {
		padded := []byte(string(file) + strings.Repeat("#", envelope.MaxSize-len(file)+extra))
		d.want(want, padded)
		d.put(name, padded)
		d.wantOnFile(want, name)

		var nested any = "x"
		for range 31 + extra {
			nested = []any{nested}
		}
		d.want(want, f.Set("extra", nested).SignedBy(d.b))
	}
}

func resultOf(d transport.Delivery) inbox.Result {
	return inbox.Result{Path: d.Path, Signal: d.Signal, Refusal: d.Refusal}
}
