package actions_test

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/actions"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/sign"
)

const agreementPath = "flyway/agreements/x.yaml"

func vectorSide(t *testing.T, name string) *side {
	clock := &testutil.Clock{}
	return &side{testutil.Vector(t, name, clock), t, t.Context(), name[len(name)-1:], clock, nil}
}

func TestVectorsMaterializeByteForByte(t *testing.T) {
	for name, want := range map[string][]inbox.ThreadState{
		"agreement/a": {"agreed", "accepted", "exited"}, "agreement/b": {"agreed", "accepted", "exited"},
		"exit/a": {"closed", "exited", "exited"}, "exit/b": {"closed", "exited"},
	} {
		state := string(want[0])
		t.Run(name, func(t *testing.T) {
			original := vectorSide(t, name)
			s := original.without("flyway/agreements")
			threads := s.threads(inbox.ThreadFilter{Exits: true})
			if !slices.EqualFunc(threads, want, func(t inbox.Thread, s inbox.ThreadState) bool {
				return t.State == s && t.Missing == nil && t.Issues == nil
			}) {
				t.Fatalf("got %+v", threads)
			}
			var accept inbox.Step
			for _, step := range threads[0].Steps {
				if step.Decision == envelope.Accept {
					accept = step
				}
			}
			m := s.materialize(testutil.Must(s.Box.Get(s.ctx, accept.From, accept.To, accept.ID)))
			got, want := s.read(m.Path), original.read(m.Path)
			if got != want || !m.Created || m.SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte(want))) {
				t.Errorf("%+v: got\n%s\nwant\n%s", m, got, want)
			}
			s.wantStates(state)
		})
	}
}

func TestTensionGrowsIntoAnAgreement(t *testing.T) {
	a, b := newPair(t)
	tension := a.raise()
	last := a.promote(tension, stageOf(envelope.StageDriver, ""))
	if want := (envelope.Refs{TensionID: tension.ID(), InReplyTo: tension.ID()}); last.Refs() != want {
		t.Errorf("got %+v", last.Refs())
	}
	for _, stage := range []envelope.Stage{envelope.StageRequirements, envelope.StageDraft, envelope.StageRefinement} {
		last = a.propose(stageOf(stage, last.ID()))
	}
	p := a.final("x")
	p.PreviousStageID = last.ID()
	final := a.propose(p)
	if want := (envelope.Refs{TensionID: tension.ID(), ProposalID: last.ID(), InReplyTo: last.ID()}); final.Refs() != want {
		t.Errorf("got %+v", final.Refs())
	}
	accept := b.answer(final, envelope.Accept)
	if want := (envelope.Refs{ProposalID: final.ID(), InReplyTo: final.ID(), SubjectDigest: final.Envelope().Digest()}); accept.Refs() != want {
		t.Errorf("got %+v", accept.Refs())
	}
	a.materialize(accept)
	got := testutil.Must(ledger.VerifyAgreement(b.ctx, b.Records(), []byte(a.read(agreementPath))))
	terms := got.Terms.Map()
	if got.EffectiveState != inbox.AgreementAgreed || terms["originTensionId"] != tension.ID() || terms["createdAt"] != record.FormatTime(final.SentAt()) {
		t.Errorf("got %+v with %s", got, got.Terms)
	}
	_, err := ledger.VerifyAgreement(b.ctx, b.Records(), []byte(a.read(agreementPath)+"extra: 1\n"))
	wantError(t, err, agreement.ErrInvalid)
	stranger := testutil.NewParty(t, "c", a.clock)
	_, err = ledger.VerifyAgreement(b.ctx, stranger.Records(), []byte(a.read(agreementPath)))
	wantError(t, err, agreement.ErrInvalid)
}

func TestMaterializeNeverOverwrites(t *testing.T) {
	a, b := newPair(t)
	accept := a.agree(a.final("x"))
	clean := a.read(agreementPath)
	for _, saved := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")} {
		a.put(agreementPath, saved)
		if m := a.materialize(accept); m.Created || m.SHA256 != b.materialize(accept).SHA256 || a.read(agreementPath) != saved {
			t.Errorf("got %+v", m)
		}
	}
	c, _ := newPair(t)
	c.agree(c.final("x", func(d *agreement.Draft) { d.Purpose = "Something else." }))
	for cause, text := range map[string]string{
		"does not verify":   strings.Replace(clean, "30 days", "3 days", 1),
		"same terms":        strings.Replace(clean, "signedAt: 2026", "signedAt: 2027", 1),
		"another agreement": c.read(agreementPath),
	} {
		a.put(agreementPath, text)
		_, err := actions.Materialize(a.ctx, a.Records(), ledger.Gated(accept))
		wantError(t, err, inbox.ErrAgreementExists)
		if !strings.Contains(err.Error(), cause) || a.read(agreementPath) != text {
			t.Errorf("%s: %v", cause, err)
		}
	}
}

func TestMaterializeNeedsAVerifiedAcceptOfFinalTerms(t *testing.T) {
	a, b := newPair(t)
	early := a.final("x")
	early.Stage = envelope.StageDraft
	for _, signal := range []*inbox.Signal{
		b.raise(),
		b.answer(a.propose(early), envelope.Accept),
		b.answer(a.propose(stageOf(envelope.StageFinal, "")), envelope.Accept),
		b.answer(a.propose(a.final("x")), envelope.Object),
	} {
		_, err := actions.Materialize(a.ctx, a.Records(), ledger.Gated(signal))
		wantError(t, err, inbox.ErrNotAllowed)
	}
	final := a.propose(a.final("x"))
	accept := b.own(b.answer(final, envelope.Accept))
	b.edit(final.Path(), "30 days", "3 days")
	_, err := actions.Materialize(b.ctx, b.Records(), ledger.Gated(accept))
	wantError(t, err, inbox.ErrUnknownSubject)
	a.wantStates("")
	b.wantStates("")
}

func TestEarliestAcceptCounts(t *testing.T) {
	a, b := newPair(t)
	final := a.propose(a.final("x"))
	b.answer(final, envelope.Object)
	first := b.force(final, envelope.Accept)
	second := b.force(final, envelope.Accept)
	if ours, theirs := a.materialize(second), b.materialize(first); ours.ResponseID != first.ID() || !reflect.DeepEqual(ours, theirs) {
		t.Errorf("got %+v and %+v", ours, theirs)
	}
	a.wantThread(inbox.ThreadAgreed, inbox.TurnNobody)
}

func TestInvalidAgreementFilesHideNoOther(t *testing.T) {
	a, _ := newPair(t)
	a.agree(a.final("x"))
	a.put("flyway/agreements/README.md", "")
	a.put("flyway/agreements/a-copy.yaml", a.read(agreementPath))
	a.put("flyway/agreements/z.yaml", "a: [")
	a.wantStates("invalid agreed invalid")
	a.edit(agreementPath, "state: agreed", "state: in-flight")
	if got := testutil.Must(ledger.Agreements(a.ctx, a.Records(), inbox.AgreementFilter{}))[1]; got.FileState != "in-flight" || got.Terms != nil || !strings.Contains(got.Issue, "state") {
		t.Errorf("got %+v", got)
	}
}

func TestThreeParticipantsAreIncomplete(t *testing.T) {
	a, b := newPair(t)
	third := did.MustParse("did:web:third.example")
	accept := a.agree(a.final("x", func(d *agreement.Draft) { d.Participants = append(d.Participants, third) }))
	for _, s := range []*side{a, b} {
		s.wantStates("incomplete")
		s.wantThread(inbox.ThreadIncomplete, inbox.TurnNobody)
		if got := s.materialize(accept).Unsigned; !slices.Equal(got, []did.DID{third}) {
			t.Errorf("got %v", got)
		}
	}
}

// laxFinal signs the terms "x" under rules as loose as the TypeScript
// implementation's, and puts the proposal on file on both sides.
func (s *side) laxFinal(change func(testutil.Forgery) testutil.Forgery) *inbox.Signal {
	template := testutil.Must(s.without("flyway/claims", "flyway/outbox", "flyway/agreements").Propose(s.ctx, s.Signer, s.peer.DID, s.final("x")))
	f := change(testutil.ForgeryOf(template))
	body, _ := f.Value("body").(jsonv.Object)
	terms := testutil.Must(agreement.Received(jsonv.Marshal(body.Value("agreement"))))
	block := testutil.Must(sign.Sign(s.ctx, s.Signer, s.DID.String()+"#key-1", sign.Agreement, terms.Target()))
	return s.plant(f.Set("body/agreementSignature", record.Block(block).Object()))
}

// plant signs a signal as it is, and puts it on file on both sides.
func (s *side) plant(f testutil.Forgery) *inbox.Signal {
	s.t.Helper()
	file := f.SignedBy(s.Party)
	signal, _, err := s.peer.Box.Receive(s.ctx, file)
	testutil.Check(s.t, err)
	s.put("flyway/outbox/"+s.peer.DID.Path()+"/"+signal.ID()+".yaml", string(file))
	return signal
}

func TestLaxTermsLoseNothing(t *testing.T) {
	a, b := newPair(t)
	lax := jsonv.Object{
		{Key: "review", Value: "quarterly"}, {Key: "culture", Value: nil}, {Key: "exit", Value: 30.0},
		{Key: "expectations", Value: []any{}}, {Key: "createdAt", Value: "last week"}, {Key: "purpose", Value: ""},
		{Key: "Purpose", Value: "A decoy."}, {Key: "projectId", Value: 42.0}, {Key: "budget", Value: []any{1e21, jsonv.Object{}, nil}},
	}
	final := a.laxFinal(func(f testutil.Forgery) testutil.Forgery {
		for _, m := range lax {
			f = f.Set("body/agreement/"+m.Key, m.Value)
		}
		return f
	})
	shown := envelope.FinalTerms(final.Body())
	accept := b.answer(final, envelope.Accept)
	if a.materialize(accept).SHA256 != b.materialize(accept).SHA256 {
		t.Error("the two sides wrote different files")
	}
	onFile := testutil.Must(ledger.Agreements(b.ctx, b.Records(), inbox.AgreementFilter{}))[0].Terms.Map()
	for _, m := range lax {
		if got, ok := onFile[m.Key]; !ok || !reflect.DeepEqual(got, jsonv.Plain(m.Value)) || !strings.Contains(shown.String(), "\n"+m.Key+":") {
			t.Errorf("%s is %#v on file, and shown as\n%s", m.Key, got, shown)
		}
	}
	b.exit(envelope.Exit{TargetType: envelope.TargetProject, Target: "42"})
	a.wantStates("closed")
}

func TestSecondAgreementUnderAnIDIsNotSigned(t *testing.T) {
	again := func(f testutil.Forgery) testutil.Forgery { return f.Set("body/agreement/purpose", "Something else.") }
	for name, setup := range map[string]func(a, b *side){
		"we proposed it":        func(_, b *side) { b.propose(b.final("x")) },
		"ours was accepted":     func(a, b *side) { a.answer(b.propose(b.final("x")), envelope.Accept) },
		"we accepted it":        func(a, b *side) { b.answer(a.propose(a.final("x")), envelope.Accept) },
		"only the file is left": func(a, b *side) { a.agree(a.final("x")); b.lose("flyway/claims", "flyway/outbox") },
		"it is closed":          func(a, b *side) { a.agree(a.final("x")); b.exit(leavePeer) },
		"they objected, then accepted": func(a, b *side) {
			final := b.propose(b.final("x"))
			a.answer(final, envelope.Object)
			a.force(final, envelope.Accept)
		},
		"we proposed it again": func(a, b *side) {
			a.answer(b.propose(b.final("x")), envelope.Object)
			b.propose(b.final("x"))
		},
		"we accepted theirs instead": func(a, b *side) {
			a.answer(b.propose(b.final("x")), envelope.Object)
			b.answer(a.propose(a.final("x")), envelope.Accept)
		},
		"the objection is forged": func(a, b *side) {
			b.edit(a.answer(b.propose(b.final("x")), envelope.Accept).Path(), "decision: accept", "decision: object")
		},
		"it is with another peer": func(_, b *side) {
			c := testutil.NewParty(b.t, "c", b.clock)
			b.Recognize(b.t, c)
			testutil.Must(b.Propose(b.ctx, b.Signer, c.DID, b.final("x", func(d *agreement.Draft) { d.Participants[1] = c.DID })))
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newPair(t)
			setup(a, b)
			second := a.laxFinal(again)
			for _, s := range []*side{b, b.without("flyway/claims")} {
				s.refusesProposal(inbox.ErrAgreementExists, b.final("x"))
				s.refusesAnswer(inbox.ErrAgreementExists, second, envelope.Accept)
			}
			b.answer(second, envelope.Object)
		})
	}
}

func TestObjectionFreesTheID(t *testing.T) {
	a, b := newPair(t)
	b.answer(a.propose(a.final("x")), envelope.Object)
	b.answer(a.propose(a.final("x")), envelope.Object)
	b.agree(b.final("x", func(d *agreement.Draft) { d.CreatedAt = time.Unix(0, 0) }))
	a.wantStates("agreed")
	if got := a.wantThread(inbox.ThreadAgreed, inbox.TurnNobody); len(got.Steps) != 8 { // with the withdrawal of each blocked round
		t.Errorf("got %+v", got.Steps)
	}
}
