package inbox_test

import (
	"context"
	"crypto/ed25519"
	"crypto/sha512"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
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
		{flowLeave, "p s x", "closed closed closed"},
		{envelope.Exit{TargetType: envelope.TargetProject, Target: "one"}, "p", "closed agreed agreed"},
		{envelope.Exit{TargetType: envelope.TargetSyndicate, Target: "one"}, "s", "agreed closed agreed"},
		{envelope.Exit{TargetType: envelope.TargetProject, Target: "mistyped"}, "", "agreed agreed agreed"},
	} {
		a, b := flowPair(t)
		a.agree(a.final("p", func(d *agreement.Draft) { d.ProjectID = "one" }))
		b.agree(b.final("s", func(d *agreement.Draft) { d.SyndicateID = "one" }))
		a.agree(a.final("x"))
		before := a.read(flowFile)
		exit, covered, err := exitTo(a.ctx, a.Box, a.Signer, b.DID, c.exit)
		a.deliver(exit, err)
		if strings.Join(covered, " ") != c.covered || a.read(flowFile) != before {
			t.Errorf("%+v covers %v", c.exit, covered)
		}
		a.wantStates(c.states)
		b.wantStates(c.states)
		for _, got := range testutil.Must(b.Box.Agreements(b.ctx)) {
			if got.FileState != "agreed" || slices.Contains(covered, got.ID) != (got.ClosedBy != nil && got.ClosedBy.ID == exit.ID()) {
				t.Errorf("got %+v", got)
			}
		}
		b.answer(a.raise(), envelope.Acknowledge) // recognition stays
	}
}

func TestBadExitClosesNothing(t *testing.T) {
	a, b := flowPair(t)
	c := testutil.NewParty(t, "c", a.clock)
	testutil.Acquaint(t, a.Party, c)
	testutil.Acquaint(t, b.Party, c)
	older := testutil.Must(b.tryExit(flowLeave))
	a.agree(a.final("x"))
	genuine := testutil.Must(b.tryExit(envelope.Exit{TargetType: envelope.TargetProject, Target: "other"}))
	leaves := forgeryOf(genuine).set("body/targetType", "peer").set("body/target", a.DID.String())
	impostor := *b.Party
	impostor.Signer = c.Signer
	path := inbox.Path(b.DID, genuine.ID())
	for name, put := range map[string]func(*flowSide){
		"older":  func(a *flowSide) { a.Receive(t, older) },
		"edited": func(a *flowSide) { a.put(path, string(leaves.file())) },
		"forged": func(a *flowSide) { a.put(path, string(leaves.signedBy(&impostor))) },
		"to someone else": func(a *flowSide) {
			a.put(path, string(leaves.set("to", c.DID.String()).set("body/target", c.DID.String()).signedBy(b.Party)))
		},
		"from someone else": func(a *flowSide) {
			a.put(inbox.Path(c.DID, genuine.ID()), string(leaves.set("from", c.DID.String()).signedBy(c)))
		},
		"about someone else": func(a *flowSide) { a.put(path, string(leaves.set("body/target", c.DID.String()).signedBy(b.Party))) },
		"misplaced":          func(a *flowSide) { a.put(inbox.Path(b.DID, "other"), string(leaves.signedBy(b.Party))) },
		"planted in outbox": func(a *flowSide) {
			a.put("flyway/outbox/"+b.DID.Path()+"/"+genuine.ID()+".yaml", string(leaves.signedBy(b.Party)))
		},
		"older, file redated": func(a *flowSide) { a.Receive(t, older); a.edit(flowFile, "signedAt: 2026", "signedAt: 2020") },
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
	late.put(path, string(leaves.signedBy(b.Party)))
	late.wantStates("disputed")
	a.put(path, string(leaves.signedBy(b.Party)))
	a.wantStates("closed")
}

func TestFormerKeySignsNoNewExit(t *testing.T) {
	a, b := flowPair(t)
	a.agree(a.final("x"))
	late := testutil.Must(b.tryExit(flowLeave))
	b.rekey()
	testutil.Must(inbox.Drop(a.ctx, a.Store, late.Envelope().InboxFile()))
	a.wantStates("disputed")
	b.exit(flowLeave)
	a.wantStates("closed")
}

func TestClosedStaysClosed(t *testing.T) {
	for name, then := range map[string]func(a, b *flowSide){
		"unrecognize":         func(a, _ *flowSide) { a.unrecognize() },
		"and recognize again": func(a, b *flowSide) { a.unrecognize(); a.Recognize(a.t, b.Party) },
		"their new key":       func(_, b *flowSide) { b.rekey() },
		"our new key":         func(a, _ *flowSide) { a.rekey() },
		"all in turn":         func(a, b *flowSide) { b.rekey(); a.rekey(); a.unrecognize(); b.rekey(); a.rekey() },
	} {
		t.Run(name, func(t *testing.T) {
			for turn := range 4 {
				a, b := flowPair(t)
				proposer, leaver := []*flowSide{a, b}[turn%2], []*flowSide{a, b}[turn/2]
				proposer.agree(proposer.final("x", func(d *agreement.Draft) { d.CreatedAt = time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC) }))
				leaver.exit(flowLeave)
				proposer.agree(proposer.final("y"))
				then(a, b)
				a.wantStates("closed agreed")
				a.edit(flowFile, "signedAt: 2026", "signedAt: 2099")
				a.wantStates("closed agreed")
			}
		})
	}
}

// flowNonceSigner makes valid signatures other than the deterministic ones. It
// takes the nonce from another key, whose R is that key's public half.
type flowNonceSigner struct{ key ed25519.PrivateKey }

func (s flowNonceSigner) Public() ed25519.PublicKey { return ed25519.PublicKey(s.key[32:]) }

func (s flowNonceSigner) Sign(_ context.Context, message []byte) ([]byte, error) {
	number := func(little []byte) *big.Int {
		slices.Reverse(little)
		return new(big.Int).SetBytes(little)
	}
	scalar := func(key ed25519.PrivateKey) *big.Int {
		h := sha512.Sum512(key.Seed())
		h[0], h[31] = h[0]&248, h[31]&63|64
		return number(h[:32])
	}
	order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	nonce := testutil.Key("nonce")
	hash := sha512.Sum512(slices.Concat([]byte(nonce[32:]), []byte(s.key[32:]), message))
	sum := number(hash[:])
	proof := sum.Mul(sum, scalar(s.key)).Add(sum, scalar(nonce)).Mod(sum, order).FillBytes(make([]byte, 32))
	slices.Reverse(proof)
	return slices.Concat([]byte(nonce[32:]), proof), nil
}

func TestSigningAgainDoesNotUndoAnExit(t *testing.T) {
	for turn := range 2 {
		a, b := flowPair(t)
		proposer := []*flowSide{a, b}[turn]
		proposer.agree(proposer.final("x"))
		b.exit(flowLeave)
		file := testutil.Must(agreement.Verify([]byte(a.read(flowFile)), func(id did.DID) ([]sign.Key, error) {
			return testutil.Must(a.Registry.Load(a.ctx)).Keys(a.ctx, id)
		}))
		theirs := &file.Signatures[1]
		block := testutil.Must(sign.Sign(b.ctx, flowNonceSigner{testutil.Key("b")}, theirs.KeyID, sign.Agreement, file.Terms.Target()))
		theirs.Signature, theirs.SignedAt = block.Signature, "2099-01-01T00:00:00.000Z"
		got := testutil.Must(a.Box.VerifyAgreement(a.ctx, testutil.Must(agreement.Encode(file.Terms, file.Signatures))))
		if got.EffectiveState != inbox.AgreementClosed {
			t.Errorf("proposed by %s: got %+v", proposer.key, got)
		}
	}
}

func TestExitIsDatedAfterOurSignatures(t *testing.T) {
	a, b := flowPair(t)
	accept := b.answer(a.laxFinal(func(f forgery) forgery { return f.set("sentAt", "2026-09-01T23:00:00.000Z") }), envelope.Accept)
	b.materialize(accept)
	if exit := b.exit(flowLeave); exit.SentAt().Before(accept.SentAt()) {
		t.Errorf("the exit is dated %s", record.FormatTime(exit.SentAt()))
	}
	b.wantStates("closed")
}

func TestNothingIsSignedOnASignalFromFarAhead(t *testing.T) {
	for _, sentAt := range []string{"2026-09-02T00:10:00.000Z", "2099-01-01T00:00:00.000Z", "9999-12-31T23:59:59.998Z"} {
		a, b := flowPair(t)
		ahead := func(f forgery) forgery { return f.set("id", "ahead-"+f.Text("kind")).set("sentAt", sentAt) }
		final, tension := a.laxFinal(ahead), a.plant(ahead(forgeryOf(a.raise())))
		dispute := a.plant(ahead(forgeryOf(a.answer(b.raise(), envelope.Dispute))))
		b.refusesAnswer(inbox.ErrNotAllowed, final, envelope.Accept)
		b.refusesAnswer(inbox.ErrNotAllowed, tension, envelope.Acknowledge)
		b.refuses(inbox.ErrNotAllowed, func(k sign.Signer) (*inbox.Signal, error) { return b.Box.FollowUp(b.ctx, k, dispute, flowTension) })
		b.refuses(inbox.ErrNotAllowed, func(k sign.Signer) (*inbox.Signal, error) {
			return b.Box.Promote(b.ctx, k, tension, flowStage(envelope.StageDraft, ""))
		})
		if _, err := b.tryAnswer(final, envelope.Accept); !strings.Contains(err.Error(), sentAt) || !strings.Contains(err.Error(), "2026-09-01T00:0") {
			t.Errorf("the error lacks a time: %v", err)
		}
		if exit := b.exit(flowLeave); exit.SentAt().Sub(b.clock.Now()) > time.Minute {
			t.Errorf("the exit is dated %s", record.FormatTime(exit.SentAt()))
		}
	}
}

func TestSlowClockKeepsExitsAndAgreementsInOrder(t *testing.T) {
	a, b := flowPair(t)
	a.clock.Advance(time.Hour)
	a.agree(a.final("x"))
	a.clock.Advance(-time.Minute)
	a.exit(flowLeave)
	a.agree(a.final("y"))
	b.agree(b.final("z"))
	b.wantStates("closed agreed agreed")
	a.exit(flowLeave)
	b.wantStates("closed closed closed")
}

func TestRepeatedExitIsSignedOnlyIfItSaysMore(t *testing.T) {
	a, b := flowPair(t)
	first := a.exit(flowLeave)
	if again := a.exit(flowLeave); again.ID() != first.ID() {
		t.Errorf("signed %s too", again.ID())
	}
	// Another implementation co-signs, and leaves no claim.
	a.materialize(b.answer(a.laxFinal(func(f forgery) forgery { return f }), envelope.Accept))
	a.wantStates("agreed")
	a.exit(flowLeave)
	a.wantStates("closed")
}

func TestExitFromAFormerPeer(t *testing.T) {
	a, b := flowPair(t)
	a.answer(b.propose(b.final("x")), envelope.Accept)
	a.unrecognize()
	if _, covered, err := exitTo(a.ctx, a.Box, a.Signer, b.DID, flowLeave); err != nil || !slices.Equal(covered, []string{"x"}) {
		t.Errorf("got %v, %v", covered, err)
	}
	for _, to := range []did.DID{did.MustParse("did:web:stranger.example"), a.DID, {}} {
		a.refuses(peers.ErrUnrecognized, func(k sign.Signer) (*inbox.Signal, error) {
			signal, _, err := exitTo(a.ctx, a.Box, k, to, flowLeave)
			return signal, err
		})
	}
}
