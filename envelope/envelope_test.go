package envelope_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/wire"
	"github.com/murmurations-ai/flyway-go/sign"
)

func TestMain(m *testing.M) { testutil.Main(m) }

var (
	from      = did.MustParse("did:web:github.com:xeeban:a")
	to        = did.MustParse("did:web:github.com:emergent:praxis")
	senderKey = sign.Key{ID: from.String() + "#key-1", Public: testutil.Signer("a").Public()}

	onTension  = envelope.Refs{TensionID: "t", InReplyTo: "t"}
	onProposal = envelope.Refs{ProposalID: "p", InReplyTo: "p"}
	tension    = envelope.Tension{Conditions: "The door sticks.", Effect: "Trays pile up."}
)

func draft(body envelope.Body, refs envelope.Refs) envelope.Draft {
	return envelope.Draft{ID: "s-1", From: from, To: to, SentAt: time.Date(2026, 9, 1, 0, 0, 0, 0, time.UTC), Refs: refs, Body: body}
}

func seal(t testutil.TB, d envelope.Draft) *envelope.Envelope {
	t.Helper()
	env, err := envelope.Seal(context.Background(), testutil.Signer("a"), senderKey.ID, d)
	testutil.Check(t, err)
	return env
}

func terms(participants ...did.DID) *agreement.Terms {
	return testutil.Must(agreement.New(testutil.Draft("pact", participants...)))
}

// vectorSignals returns the inbox and outbox files of some repositories, by name.
func vectorSignals(t testing.TB, repos ...string) map[string][]byte {
	files, root := map[string][]byte{}, os.DirFS(testutil.Path("testdata/vectors/repos"))
	for _, repo := range repos {
		for _, name := range testutil.Must(fs.Glob(root, repo+"/*/flyway/*box/*/*/*/*.yaml")) {
			files[name] = testutil.Must(fs.ReadFile(root, name))
		}
	}
	if len(files) == 0 {
		t.Fatal("no vectors")
	}
	return files
}

func TestVectorsAreWrittenBackUnchanged(t *testing.T) {
	for name, data := range vectorSignals(t, "dialogue", "agreement", "exit") {
		env := testutil.Must(envelope.Parse(data))
		got := env.InboxFile()
		if strings.Contains(name, "/outbox/") {
			got = env.OutboxFile()
		}
		if !bytes.Equal(got, data) {
			t.Errorf("%s became\n%s", name, got)
		}
	}
}

// Ed25519 is deterministic, so sealing the same draft must give the same file.
func TestSealReproducesTheVectors(t *testing.T) {
	compared := 0
	for name, data := range vectorSignals(t, "dialogue", "agreement", "exit") {
		if !strings.Contains(name, "/a/flyway/outbox/") {
			continue
		}
		env := testutil.Must(envelope.Parse(data))
		h, body := env.Header(), testutil.Must(env.Open(senderKey))
		if _, coSigns := env.CoSignature(); coSigns && h.Kind == envelope.KindRespond {
			continue
		}
		compared++
		again := seal(t, envelope.Draft{ID: h.ID, From: h.From, To: h.To, SentAt: h.SentAt, Refs: h.Refs, Body: body})
		if again.Digest() != env.Digest() {
			t.Errorf("%s became\n%s", name, again.OutboxFile())
		}
	}
	if compared < 10 {
		t.Errorf("compared only %d signals", compared)
	}
}

func TestAnyTextSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x, y := testutil.Text().Draw(t, "x"), testutil.Text().Draw(t, "y")
		for _, d := range []envelope.Draft{
			draft(envelope.Tension{Conditions: x, Effect: y, Relevance: x, ProposedOwner: y}, envelope.Refs{}),
			draft(envelope.Response{Decision: envelope.Transfer, Reason: x, TransferTo: y, Concerns: []string{y, x}}, onTension),
			draft(envelope.Exit{TargetType: envelope.TargetProject, Target: x, Reason: y}, envelope.Refs{}),
			draft(envelope.Proposal{
				Type: envelope.TypeProject, Title: x, Body: y, Stage: envelope.StageRequirements,
				Requirements: []envelope.Requirement{{ID: x, Description: y, MustOrShould: "must", Rationale: x}},
			}, onTension),
		} {
			sealed := seal(t, d)
			file := sealed.InboxFile()
			windows := append([]byte("\ufeff"), bytes.ReplaceAll(file, []byte("\n"), []byte("\r\n"))...)
			for _, data := range [][]byte{file, windows, sealed.OutboxFile(), testutil.Must(sealed.MarshalJSON())} {
				env, err := envelope.Parse(data)
				testutil.Check(t, err)
				body, err := env.Open(senderKey)
				testutil.Check(t, err)
				if !reflect.DeepEqual(body, d.Body) || env.Header().Refs != d.Refs || env.Digest() != sealed.Digest() {
					t.Fatalf("%#v came back as %#v", d.Body, body)
				}
			}
		}
	})
}

// watched notes whether it was asked to sign.
type watched struct {
	sign.Signer
	asked bool
}

func (w *watched) Sign(ctx context.Context, message []byte) ([]byte, error) {
	w.asked = true
	return w.Signer.Sign(ctx, message)
}

func wantUnsigned(t testutil.TB, d envelope.Draft, want error, cause string) {
	t.Helper()
	signer := &watched{Signer: testutil.Signer("a")}
	_, err := envelope.Seal(context.Background(), signer, senderKey.ID, d)
	if !errors.Is(err, want) || !strings.Contains(err.Error(), cause) || signer.asked {
		t.Fatalf("want %v about %q, got %v; signer asked: %v", want, cause, err, signer.asked)
	}
}

func TestInvalidBodyNeverReachesTheSigner(t *testing.T) {
	type (
		R = envelope.Response
		P = envelope.Proposal
	)
	rapid.Check(t, func(t *rapid.T) {
		text := testutil.Text().Draw(t, "text")
		blank := rapid.StringOfN(rapid.SampledFrom([]rune(" \t\r\n\u00a0\u2028\ufeff")), 1, 4, -1).Draw(t, "blank")
		proposal := func(change func(*P)) P {
			p := P{Type: envelope.TypeProject, Title: text, Body: text}
			change(&p)
			return p
		}
		needs := func(list ...envelope.Requirement) P {
			return proposal(func(p *P) { p.Stage, p.Requirements = envelope.StageRequirements, list })
		}
		need := envelope.Requirement{ID: "r", Description: text}
		for _, c := range []struct {
			cause string
			refs  envelope.Refs
			body  envelope.Body
		}{
			{"conditions", onTension, envelope.Tension{Conditions: blank, Effect: text}},
			{"effect", onTension, envelope.Tension{Conditions: text}},
			{"relevance", onTension, envelope.Tension{Conditions: text, Effect: text, Relevance: blank}},
			{"UTF-8", onTension, envelope.Tension{Conditions: text + "\xff", Effect: text}},
			{"not <nil>", onTension, nil},
			{"not *envelope.Tension", onTension, &tension},
			{"reason", onTension, R{Decision: envelope.Dispute}},
			{"reason", onTension, R{Decision: envelope.Dissolve, Reason: blank}},
			{"reason", onTension, R{Decision: envelope.Transfer, TransferTo: text}},
			{"reason", onProposal, R{Decision: envelope.Object}},
			{"reason", onProposal, R{Decision: envelope.Withdraw}},
			{"transferTo", onTension, R{Decision: envelope.Transfer, Reason: text}},
			{"transferTo", onTension, R{Decision: envelope.Transfer, Reason: text, TransferTo: blank}},
			{"transferTo", onTension, R{Decision: envelope.Acknowledge, TransferTo: text}},
			{"decision", onTension, R{Decision: envelope.Accept}},
			{"decision", onProposal, R{Decision: envelope.Acknowledge}},
			{"concernsToRecord[1]", onTension, R{Decision: envelope.Acknowledge, Concerns: []string{text, blank}}},
			{"no subject", envelope.Refs{InReplyTo: "t"}, R{Decision: envelope.Acknowledge}},
			{"not both", envelope.Refs{TensionID: "t", ProposalID: "p"}, R{Decision: envelope.Accept}},
			{"targetType", onTension, envelope.Exit{Target: text}},
			{"target", onTension, envelope.Exit{TargetType: envelope.TargetProject}},
			{"the recipient", onTension, envelope.Exit{TargetType: envelope.TargetPeer, Target: from.String()}},
			{"type", onTension, proposal(func(p *P) { p.Type = "wish" })},
			{"title", onTension, proposal(func(p *P) { p.Title = blank })},
			{"body is missing", onTension, proposal(func(p *P) { p.Body = "" })},
			{"stage", onTension, proposal(func(p *P) { p.Stage = "last" })},
			{"previousStageId", onTension, proposal(func(p *P) { p.Stage = envelope.StageRefinement })},
			{"deadline", onTension, proposal(func(p *P) { p.Deadline = "Friday" })},
			{"requirements", onTension, proposal(func(p *P) { p.Requirements = []envelope.Requirement{need} })},
			{"requirements", onTension, needs()},
			{"repeats", onTension, needs(need, need)},
			{"].id", onTension, needs(envelope.Requirement{Description: text})},
			{"description", onTension, needs(envelope.Requirement{ID: "r"})},
			{"mustOrShould", onTension, needs(envelope.Requirement{ID: "r", Description: text, MustOrShould: "may"})},
			{"agreement", onTension, proposal(func(p *P) { p.Type = envelope.TypeAgreement })},
			{"agreement", onTension, proposal(func(p *P) { p.Agreement = terms(from, to) })},
			{"participants", onTension, proposal(func(p *P) {
				p.Type, p.Agreement = envelope.TypeAgreement, terms(from, did.MustParse("did:web:example.org"))
			})},
		} {
			wantUnsigned(t, draft(c.body, c.refs), envelope.ErrInvalidBody, c.cause)
		}
	})
}

func TestInvalidHeaderNeverReachesTheSigner(t *testing.T) {
	for cause, change := range map[string]func(*envelope.Draft){
		"id must be":         func(d *envelope.Draft) { d.ID = "../x" },
		"from is missing":    func(d *envelope.Draft) { d.From = did.DID{} },
		"to is missing":      func(d *envelope.Draft) { d.To = did.DID{} },
		"sentAt is missing":  func(d *envelope.Draft) { d.SentAt = time.Time{} },
		"sentAt must be":     func(d *envelope.Draft) { d.SentAt = d.SentAt.AddDate(8000, 0, 0) },
		"refs.inReplyTo":     func(d *envelope.Draft) { d.Refs.InReplyTo = "a b" },
		"refs.subjectDigest": func(d *envelope.Draft) { d.Refs.SubjectDigest = "\xff" },
	} {
		d := draft(tension, envelope.Refs{})
		change(&d)
		wantUnsigned(t, d, envelope.ErrMalformed, cause)
	}
}

func TestSealStopsExactlyAtTheLimit(t *testing.T) {
	sized := func(n int) envelope.Draft {
		return draft(envelope.Tension{Conditions: strings.Repeat("x", n), Effect: "e"}, envelope.Refs{})
	}
	room := envelope.MaxSize - len(seal(t, sized(1000)).InboxFile()) + 1000
	if got := len(seal(t, sized(room)).InboxFile()); got != envelope.MaxSize {
		t.Errorf("the largest signal has %d bytes", got)
	}
	wantUnsigned(t, sized(room+1), envelope.ErrTooLarge, "limit")
}

func TestCoSignatures(t *testing.T) {
	proposal := envelope.Proposal{Type: envelope.TypeAgreement, Title: "Pact", Body: "See the terms.", Agreement: terms(from, to)}
	final := seal(t, draft(proposal, onTension))
	signed := envelope.FinalTerms(testutil.Must(final.Open(senderKey)))
	if got := signed.Map()["originTensionId"]; got != "t" {
		t.Errorf("originTensionId is %v", got)
	}
	accept := draft(envelope.Response{Decision: envelope.Accept}, onProposal)
	accept.Accepts = signed
	for _, env := range []*envelope.Envelope{final, seal(t, accept)} {
		testutil.Check(t, wire.VerifyCoSignature(env, senderKey, signed))
		if err := wire.VerifyCoSignature(env, senderKey, terms(to, from)); !errors.Is(err, sign.ErrInvalid) {
			t.Errorf("under other terms: %v", err)
		}
		if s, ok := env.CoSignature(); !ok || s.Participant != from || s.SignedAt != "2026-09-01T00:00:00.000Z" {
			t.Errorf("carries %+v", s)
		}
	}
	proposal.Stage = envelope.StageDraft
	if _, ok := seal(t, draft(proposal, onTension)).CoSignature(); ok {
		t.Error("a draft is co-signed")
	}
	accept.Body = envelope.Response{Decision: envelope.Object, Reason: "No."}
	wantUnsigned(t, accept, envelope.ErrInvalidBody, "only an accept")
}

const typedRequirements = "- id: 1.10\n  description: Opens by hand.\n  mustOrShould: must\n  owner: joiner\n- id: b\n  description: 42\n"

func TestParseRequirements(t *testing.T) {
	for _, text := range []string{
		typedRequirements,
		"\ufeff" + strings.ReplaceAll("requirements:\n"+typedRequirements, "\n", "\r\n"),
		`[{"id":"1.10","description":"Opens by hand.","mustOrShould":"must","owner":"joiner"},{"id":"b","description":"42"}]`,
	} {
		list, err := envelope.ParseRequirements([]byte(text))
		testutil.Check(t, err)
		got := testutil.Must(seal(t, requiring(list)).MarshalJSON())
		const want = `[{"id":"1.10","description":"Opens by hand.","mustOrShould":"must","owner":"joiner"},{"id":"b","description":"42"}]`
		if !bytes.Contains(got, []byte(want)) {
			t.Errorf("%q gave %s", text, got)
		}
	}
	for text, cause := range map[string]string{
		"":                                 "empty",
		"[]":                               "empty list",
		"id: a\ndescription: b\n":          "must be a list",
		typedRequirements + "- id: c\n":    "line 7: [2].description",
		"- id: a\n  description: {b: c}\n": "put quotes",
	} {
		if _, err := envelope.ParseRequirements([]byte(text)); !errors.Is(err, envelope.ErrInvalidBody) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func requiring(list []envelope.Requirement) envelope.Draft {
	return draft(envelope.Proposal{Type: envelope.TypeProject, Title: "t", Body: "b", Stage: envelope.StageRequirements, Requirements: list}, envelope.Refs{})
}

func TestAConclusionRepeatsATitleWithNothingToSee(t *testing.T) {
	body := envelope.Proposal{Type: envelope.TypeAgreement, Title: "T", Body: "B", Agreement: terms(from, to)}
	body = testutil.Must(seal(t, draft(body, envelope.Refs{})).Open(senderKey)).(envelope.Proposal)
	body.Title = "\u200b"
	d := draft(body, envelope.Refs{})
	wantUnsigned(t, d, envelope.ErrInvalidBody, "title")
	signature := agreement.Signature{Participant: from, SignedAt: "2027-01-01T00:00:00.000Z", Signature: "x"}
	if !seal(t, d.Concluding([]agreement.Signature{signature})).Concludes() {
		t.Error("it is no conclusion")
	}
}
