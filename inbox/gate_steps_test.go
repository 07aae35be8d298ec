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
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestGateLeavesBothSidesTheWholeDialogue(t *testing.T) {
	d := newGateDesk(t)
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
	d := newGateDesk(t)
	subject := d.a.Receive(t, d.tension(d.b, d.a, "The door sticks."))
	refused := func(p *testutil.Party, s *inbox.Signal, want error, cause string) {
		t.Helper()
		before := testutil.Snapshot(t, p.Store)
		_, err := p.Box.Respond(d.ctx, p.Signer, s, envelope.Response{Decision: envelope.Acknowledge}, inbox.RespondOptions{})
		if !errors.Is(err, want) || !strings.Contains(err.Error(), cause) || !maps.Equal(before, testutil.Snapshot(t, p.Store)) {
			t.Errorf("want %v and no change, got %v", want, err)
		}
	}
	refused(d.c, subject, inbox.ErrNotFound, subject.ID())
	refused(d.a, nil, inbox.ErrNotFound, "gate")
	refused(d.a, &inbox.Signal{}, inbox.ErrNotFound, "gate")
	d.edit(subject.Path(), "sticks", "opens")
	refused(d.a, subject, inbox.ErrBadSignature, "tampered or stale tension")
	d.put(subject.Path(), forgeryOf(subject).set("body/effect", "Other.").signedBy(d.b))
	refused(d.a, subject, inbox.ErrConflict, subject.ID())
}

func TestGateReportsTheFirstStepThatFails(t *testing.T) {
	d := newGateDesk(t)
	f := forgeryOf(d.acknowledge(d.tension(d.a, d.b, "The door sticks.")))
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
		f = f.set(c.at, c.value)
		d.want(c.want, f.signedBy(d.b))
	}
	d.put("flyway/inbox/x.yaml", f.file())
	d.wantOnFile(inbox.ErrMisplaced, "flyway/inbox/x.yaml")
}

func TestGateComparesInstants(t *testing.T) {
	d := newGateDesk(t)
	subject := d.tension(d.a, d.b, "The door sticks.")
	recognized := testutil.Must(testutil.Must(d.a.Registry.Load(d.ctx)).Peer(d.ctx, d.b.DID)).RecognizedAt
	for _, c := range []struct {
		signal   *inbox.Signal
		earliest time.Time
		want     inbox.Code
	}{{d.tension(d.b, d.a, "x"), recognized, inbox.ErrBeforeRecognition}, {d.acknowledge(subject), subject.SentAt(), inbox.ErrBeforeSubject}} {
		for _, offset := range []int{-8 * 3600, 0, 9 * 3600} {
			at := c.earliest.In(time.FixedZone("", offset))
			d.want("", forgeryOf(c.signal).set("sentAt", at.Format(time.RFC3339Nano)).signedBy(d.b))
			d.want(c.want, forgeryOf(c.signal).set("sentAt", at.Add(-1).Format(time.RFC3339Nano)).signedBy(d.b))
		}
	}
}

func TestGateJudgesWhatAPeerSigns(t *testing.T) {
	d := newGateDesk(t)
	s := d.samples()
	tension, transfer, accept, pact, exit := forgeryOf(s[0]), forgeryOf(s[1]), forgeryOf(s[2]), forgeryOf(s[3]), forgeryOf(s[4])
	project := pact.set("body/type", "project").drop("body/agreement").drop("body/agreementSignature")
	staged := pact.set("body/stage", "draft").drop("body/agreementSignature")
	need := jsonv.Texts("id", "r", "description", "Opens.")
	ourResponse := testutil.Must(d.a.Box.Respond(d.ctx, d.a.Signer, d.a.Receive(t, s[0]), envelope.Response{Decision: envelope.Acknowledge}, inbox.RespondOptions{}))
	toAnother := d.tension(d.a, d.c, "For c.")
	answering := func(subject *inbox.Signal) forgery {
		return transfer.set("refs", jsonv.Texts("tensionId", subject.ID())).set("sentAt", "2030-01-01T00:00:00Z")
	}
	for want, forgeries := range map[inbox.Code][]forgery{
		"": {
			tension.set("body/relevance", " ").set("refs", jsonv.Texts("tensionId", "unseen")).set("extra", []any{nil, 1.5}),
			project.set("body/deadline", "next Friday").drop("body/stage"),
			project.set("body/stage", "refinement").set("body/previousStageId", "unseen"),
			project.set("body/stage", "requirements").set("body/requirements", []any{need, need}),
			staged.set("body/agreement/review", "quarterly").set("body/agreement/culture", nil),
			transfer.drop("refs/subjectDigest").drop("refs/inReplyTo"),
			accept.set("refs/tensionId", "unseen"),
			accept.set("body", jsonv.Texts("decision", "object", "reason", "Too soon.")),
			exit.set("body/targetType", "project").set("body/target", "p"),
		},
		inbox.ErrMalformed: {
			tension.set("id", "a/b"), tension.set("id", 7.0), tension.set("to", "a"), tension.drop("body"), tension.set("body", "text"),
			tension.set("sentAt", "ıııııı0:ıııZ"), tension.set("refs", "x"), tension.set("refs/tensionId", ".."), tension.set("refs/proposalId", ".."),
			tension.set("refs/inReplyTo", nil), transfer.set("refs/subjectDigest", ""),
		},
		inbox.ErrInvalidBody: {
			tension.set("body/effect", "\ufeff"), tension.set("body/relevance", 1.0), tension.set("body/proposedOwner", true),
			transfer.set("body/concernsToRecord", []any{}), accept.set("body/decision", "acknowledge"),
			project.set("body/stage", "requirements").set("body/requirements", []any{}),
			pact.drop("body/agreementSignature"), pact.set("body/agreement/purpose", "Other."), pact.drop("body/stage").drop("body/agreementSignature"),
			staged.drop("body/agreement/purpose"), staged.set("body/agreement/id", "../x"),
			staged.set("body/agreement/participants", []any{d.a.DID.String(), d.c.DID.String()}),
			staged.set("body/agreement/participants", []any{d.b.DID.String(), d.c.DID.String()}),
		},
		inbox.ErrUnknownSubject: {answering(s[0]), answering(ourResponse), answering(toAnother)},
		inbox.ErrSubjectMismatch: {
			accept.drop("body/agreementSignature"),
			accept.set("body/agreementSignature", pact.Value("body").(jsonv.Object).Value("agreementSignature")),
			accept.set("body/agreementSignature", forgeryOf(testutil.Must(d.a.Box.Get(d.ctx, d.a.DID, d.b.DID, s[2].Refs().ProposalID))).Value("body").(jsonv.Object).Value("agreementSignature")),
		},
	} {
		for _, f := range forgeries {
			d.want(want, f.signedBy(d.b))
		}
	}
	d.want(inbox.ErrMalformed, tension.set("signature/algorithm", 1.0).file())
}

func TestGateNamesTheCause(t *testing.T) {
	d := newGateDesk(t)
	f := forgeryOf(d.pact("pact", d.b, d.a))
	for cause, file := range map[string][]byte{
		`duplicate key "id"`:            append(f.file(), "id: again\n"...),
		"sentAt must be a time":         f.set("sentAt", "noon").file(),
		"content changed":               f.set("body/title", "Other").file(),
		"agreementSignature is missing": f.drop("body/agreementSignature").signedBy(d.b),
	} {
		if _, err := d.a.Box.Verify(d.ctx, file); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %s, got %v", cause, err)
		}
	}
}

func TestGateJudgesOurOutbox(t *testing.T) {
	d := newGateDesk(t)
	subject := d.tension(d.a, d.b, "The door sticks.")
	response, f := d.acknowledge(subject).Envelope().InboxFile(), forgeryOf(subject)
	for _, c := range []struct {
		want inbox.Code
		file []byte
	}{
		{inbox.ErrMalformed, nil},
		{inbox.ErrTooLarge, make([]byte, envelope.MaxSize+1)},
		{inbox.ErrMisplaced, f.set("to", d.c.DID.String()).signedBy(d.a)},
		{inbox.ErrMisplaced, f.set("id", "other").signedBy(d.a)},
		{inbox.ErrMisplaced, f.set("from", d.c.DID.String()).signedBy(d.a)},
		{inbox.ErrBadSignature, f.signedBy(d.b)},
		{inbox.ErrBadSignature, f.set("body/effect", "Other.").file()},
		{inbox.ErrInvalidBody, f.drop("body/effect").signedBy(d.a)},
	} {
		d.put(subject.Path(), c.file)
		if got := gateCode(t, testutil.Collect(t, d.a.Box.Outbox(d.ctx, inbox.Filter{}))[0]); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
		d.want(inbox.ErrUnknownSubject, response)
	}
	// Our own response needs no subject on file.
	d.put(subject.Path(), f.set("kind", "respond").set("body", jsonv.Texts("decision", "acknowledge")).set("refs/tensionId", "gone").signedBy(d.a))
	testutil.Must(d.a.Box.Get(d.ctx, d.a.DID, d.b.DID, subject.ID()))
}

func TestGateStoresASignalOnce(t *testing.T) {
	d := newGateDesk(t)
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
	other := forgeryOf(s).set("body/effect", "Other.").signedBy(d.b)
	_, _, received := d.a.Box.Receive(d.ctx, other)
	_, verified := d.a.Box.VerifyAt(d.ctx, name, other)
	_, dropped := inbox.Drop(d.ctx, d.a.Store, other)
	for _, err := range []error{received, verified, dropped} {
		if !errors.Is(err, inbox.ErrConflict) {
			t.Errorf("other content: %v", err)
		}
	}
	if testutil.Snapshot(t, d.a.Store)[name] != string(file) {
		t.Error("the first copy changed")
	}
	if _, stored, err := d.a.Box.Receive(d.ctx, forgeryOf(s).set("from", d.c.DID.String()).signedBy(d.c)); !stored {
		t.Errorf("the same id from another sender: %v", err)
	}
	d.put(name, make([]byte, envelope.MaxSize+1))
	if _, _, err := d.a.Box.Receive(d.ctx, file); !errors.Is(err, inbox.ErrConflict) {
		t.Errorf("over a huge file: %v", err)
	}
}

func TestGateLimits(t *testing.T) {
	d := newGateDesk(t)
	f := forgeryOf(d.tension(d.b, d.a, "The door sticks."))
	const name = "flyway/inbox/github.com/test/b/big.yaml"
	file := f.set("id", "big").signedBy(d.b)
	for extra, want := range []inbox.Code{"", inbox.ErrTooLarge} {
		padded := []byte(string(file) + strings.Repeat("#", envelope.MaxSize-len(file)+extra))
		d.want(want, padded)
		d.put(name, padded)
		d.wantOnFile(want, name)

		var nested any = "x"
		for range 31 + extra {
			nested = []any{nested}
		}
		d.want(want, f.set("extra", nested).signedBy(d.b))
	}
}
