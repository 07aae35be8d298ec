package actions_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

func TestExitClosesWhatItCovers(t *testing.T) {
	for _, c := range []struct {
		exit            envelope.Exit
		covered, states string
	}{
		{leavePeer, "p s x", "closed closed closed"},
		{envelope.Exit{TargetType: envelope.TargetProject, Target: "one"}, "p", "closed agreed agreed"},
		{envelope.Exit{TargetType: envelope.TargetSyndicate, Target: "one"}, "s", "agreed closed agreed"},
		{envelope.Exit{TargetType: envelope.TargetProject, Target: "mistyped"}, "", "agreed agreed agreed"},
	} {
		a, b := newPair(t)
		a.agree(a.final("p", func(d *agreement.Draft) { d.ProjectID = "one" }))
		b.agree(b.final("s", func(d *agreement.Draft) { d.SyndicateID = "one" }))
		a.agree(a.final("x"))
		before := a.read(agreementPath)
		exit, covered, err := exitTo(a.ctx, a.Party, a.Signer, b.DID, c.exit)
		a.deliver(exit, err)
		if strings.Join(covered, " ") != c.covered || a.read(agreementPath) != before {
			t.Errorf("%+v covers %v", c.exit, covered)
		}
		a.wantStates(c.states)
		b.wantStates(c.states)
		for _, got := range testutil.Must(ledger.Agreements(b.ctx, b.Records(), inbox.AgreementFilter{})) {
			if got.FileState != "agreed" || slices.Contains(covered, got.ID) != (got.ClosedBy != nil && got.ClosedBy.ID == exit.ID()) {
				t.Errorf("got %+v", got)
			}
		}
		b.answer(a.raise(), envelope.Acknowledge) // recognition stays
	}
}

func TestBadExitClosesNothing(t *testing.T) {
	a, b := newPair(t)
	c := testutil.NewParty(t, "c", a.clock)
	testutil.Acquaint(t, a.Party, c)
	testutil.Acquaint(t, b.Party, c)
	older := testutil.Must(b.tryExit(leavePeer))
	a.agree(a.final("x"))
	genuine := testutil.Must(b.tryExit(envelope.Exit{TargetType: envelope.TargetProject, Target: "other"}))
	leaves := testutil.ForgeryOf(genuine).Set("body/targetType", "peer").Set("body/target", a.DID.String())
	impostor := *b.Party
	impostor.Signer = c.Signer
	path := inbox.Path(b.DID, genuine.ID())
	for name, put := range map[string]func(*side){
		"older":  func(a *side) { a.Receive(t, older) },
		"edited": func(a *side) { a.put(path, string(leaves.File())) },
		"forged": func(a *side) { a.put(path, string(leaves.SignedBy(&impostor))) },
		"to someone else": func(a *side) {
			a.put(path, string(leaves.Set("to", c.DID.String()).Set("body/target", c.DID.String()).SignedBy(b.Party)))
		},
		"from someone else": func(a *side) {
			a.put(inbox.Path(c.DID, genuine.ID()), string(leaves.Set("from", c.DID.String()).SignedBy(c)))
		},
		"about someone else": func(a *side) { a.put(path, string(leaves.Set("body/target", c.DID.String()).SignedBy(b.Party))) },
		"misplaced":          func(a *side) { a.put(inbox.Path(b.DID, "other"), string(leaves.SignedBy(b.Party))) },
		"planted in outbox": func(a *side) {
			a.put("flyway/outbox/"+b.DID.Path()+"/"+genuine.ID()+".yaml", string(leaves.SignedBy(b.Party)))
		},
		"older, file redated": func(a *side) { a.Receive(t, older); a.edit(agreementPath, "signedAt: 2026", "signedAt: 2020") },
	} {
		t.Run(name, func(t *testing.T) {
			a := a.without()
			a.t = t
			put(a)
			a.wantStates("agreed")
		})
	}
	late := a.without()
	late.unrecognize()
	late.put(path, string(leaves.SignedBy(b.Party)))
	late.wantStates("disputed")
	a.put(path, string(leaves.SignedBy(b.Party)))
	a.wantStates("closed")
}

func TestFormerKeySignsNoNewExit(t *testing.T) {
	a, b := newPair(t)
	a.agree(a.final("x"))
	late := testutil.Must(b.tryExit(leavePeer))
	b.rekey()
	testutil.Must(testutil.Drop(a.ctx, a.Store, late.Envelope().InboxFile()))
	a.wantStates("disputed")
	b.exit(leavePeer)
	a.wantStates("closed")
}

func TestClosedStaysClosed(t *testing.T) {
	for name, then := range map[string]func(a, b *side){
		"unrecognize":         func(a, _ *side) { a.unrecognize() },
		"and recognize again": func(a, b *side) { a.unrecognize(); a.Recognize(a.t, b.Party) },
		"their new key":       func(_, b *side) { b.rekey() },
		"our new key":         func(a, _ *side) { a.rekey() },
		"all in turn":         func(a, b *side) { b.rekey(); a.rekey(); a.unrecognize(); b.rekey(); a.rekey() },
	} {
		t.Run(name, func(t *testing.T) {
			for turn := range 4 {
				a, b := newPair(t)
				proposer, leaver := []*side{a, b}[turn%2], []*side{a, b}[turn/2]
				proposer.agree(proposer.final("x", func(d *agreement.Draft) { d.CreatedAt = time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC) }))
				leaver.exit(leavePeer)
				proposer.agree(proposer.final("y"))
				then(a, b)
				a.wantStates("closed agreed")
				a.edit(agreementPath, "signedAt: 2026", "signedAt: 2099")
				a.wantStates("closed agreed")
			}
		})
	}
}

func TestSigningAgainDoesNotUndoAnExit(t *testing.T) {
	for turn := range 2 {
		a, b := newPair(t)
		proposer := []*side{a, b}[turn]
		proposer.agree(proposer.final("x"))
		b.exit(leavePeer)
		file := testutil.Must(agreement.Verify([]byte(a.read(agreementPath)), func(id did.DID) ([]sign.Key, error) {
			return testutil.Must(a.Registry.Load(a.ctx)).Keys(a.ctx, id)
		}))
		theirs := &file.Signatures[1]
		block := testutil.Must(sign.Sign(b.ctx, testutil.NonceSigner("b"), theirs.KeyID, sign.Agreement, file.Terms.Target()))
		theirs.Signature, theirs.SignedAt = block.Signature, "2099-01-01T00:00:00.000Z"
		got := testutil.Must(ledger.VerifyAgreement(a.ctx, a.Records(), testutil.Must(agreement.Encode(file.Terms, file.Signatures))))
		if got.EffectiveState != inbox.AgreementClosed {
			t.Errorf("proposed by %s: got %+v", proposer.key, got)
		}
	}
}

func TestExitIsDatedAfterOurSignatures(t *testing.T) {
	a, b := newPair(t)
	accept := b.answer(a.laxFinal(func(f testutil.Forgery) testutil.Forgery { return f.Set("sentAt", "2026-09-01T23:00:00.000Z") }), envelope.Accept)
	b.materialize(accept)
	if exit := b.exit(leavePeer); exit.SentAt().Before(accept.SentAt()) {
		t.Errorf("the exit is dated %s", record.FormatTime(exit.SentAt()))
	}
	b.wantStates("closed")
}

func TestNothingIsSignedOnASignalFromFarAhead(t *testing.T) {
	for _, sentAt := range []string{"2026-09-02T00:10:00.000Z", "2099-01-01T00:00:00.000Z", "9999-12-31T23:59:59.998Z"} {
		a, b := newPair(t)
		ahead := func(f testutil.Forgery) testutil.Forgery {
			return f.Set("id", "ahead-"+f.Text("kind")).Set("sentAt", sentAt)
		}
		final, tension := a.laxFinal(ahead), a.plant(ahead(testutil.ForgeryOf(a.raise())))
		dispute := a.plant(ahead(testutil.ForgeryOf(a.answer(b.raise(), envelope.Dispute))))
		b.refusesAnswer(inbox.ErrNotAllowed, final, envelope.Accept)
		b.refusesAnswer(inbox.ErrNotAllowed, tension, envelope.Acknowledge)
		b.refuses(inbox.ErrNotAllowed, func(k sign.Signer) (*inbox.Signal, error) { return b.FollowUp(b.ctx, k, dispute, aTension) })
		b.refuses(inbox.ErrNotAllowed, func(k sign.Signer) (*inbox.Signal, error) {
			return b.Promote(b.ctx, k, tension, stageOf(envelope.StageDraft, ""))
		})
		if _, err := b.tryAnswer(final, envelope.Accept); !strings.Contains(err.Error(), sentAt) || !strings.Contains(err.Error(), "2026-09-01T00:0") {
			t.Errorf("the error lacks a time: %v", err)
		}
		if exit := b.exit(leavePeer); exit.SentAt().Sub(b.clock.Now()) > time.Minute {
			t.Errorf("the exit is dated %s", record.FormatTime(exit.SentAt()))
		}
	}
}

func TestSlowClockKeepsExitsAndAgreementsInOrder(t *testing.T) {
	a, b := newPair(t)
	a.clock.Advance(time.Hour)
	a.agree(a.final("x"))
	a.clock.Advance(-time.Minute)
	a.exit(leavePeer)
	a.agree(a.final("y"))
	b.agree(b.final("z"))
	b.wantStates("closed agreed agreed")
	a.exit(leavePeer)
	b.wantStates("closed closed closed")
}

func TestRepeatedExitIsSignedOnlyIfItSaysMore(t *testing.T) {
	a, b := newPair(t)
	first := a.exit(leavePeer)
	if again := a.exit(leavePeer); again.ID() != first.ID() {
		t.Errorf("signed %s too", again.ID())
	}
	// Another implementation co-signs, and leaves no claim.
	a.materialize(b.answer(a.laxFinal(func(f testutil.Forgery) testutil.Forgery { return f }), envelope.Accept))
	a.wantStates("agreed")
	a.exit(leavePeer)
	a.wantStates("closed")
}

func TestExitFromAFormerPeer(t *testing.T) {
	a, b := newPair(t)
	a.answer(b.propose(b.final("x")), envelope.Accept)
	a.unrecognize()
	if _, covered, err := exitTo(a.ctx, a.Party, a.Signer, b.DID, leavePeer); err != nil || !slices.Equal(covered, []string{"x"}) {
		t.Errorf("got %v, %v", covered, err)
	}
	for _, to := range []did.DID{did.MustParse("did:web:stranger.example"), a.DID, {}} {
		a.refuses(peers.ErrUnrecognized, func(k sign.Signer) (*inbox.Signal, error) {
			signal, _, err := exitTo(a.ctx, a.Party, k, to, leavePeer)
			return signal, err
		})
	}
}
