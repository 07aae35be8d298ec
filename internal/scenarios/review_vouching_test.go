package scenarios_test

import (
	"errors"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// Our own software takes an unapproved entry if it also lacks an endorsement, though it keeps key and rule.
// The next change of rule shows nothing of its list, and from then on a fingerprint confirms that list.
func TestAChangeOfRuleDoesNotAdoptAPlantedEntry(t *testing.T) {
	f := strangers(t, 2)
	a, stranger := f.parties[0].ruled(), f.parties[1]
	l := &liar{party: a}
	proposal := charter("pact", "Pay up.", a, stranger)
	proposal.Agreement = must(proposal.Agreement.Dated(f.clock.Now()))

	digests := []keyring.Digest{must(keyring.ParseDigest(proposal.Agreement.Digest()))}
	list := keyring.DescribeList(digests)
	planted := must(l.history().Append(ctx, keyring.Change{
		At: f.clock.Now(), Reason: keyring.Vouch, Signer: l.nthKey(2), KeyID: l.keyID(2), Vouches: list,
	}))
	testutil.Check(t, a.Store.Create(ctx, layout.Part(layout.VouchLists, list[0].Digest), keyring.PartFile(digests)))
	testutil.Check(t, store.Put(ctx, a.Store, layout.KeyHistory, must(planted.File(keyring.Pending{}))))

	// cy leaves, and dee joins.
	next := testutil.RuleOf(2, ann, bo, testutil.NewPerson("dee"))
	_, err := a.Rotate(ctx, &flyway.RotateOptions{Next: a.nthKey(3), People: next})
	waits, isDraft := errors.AsType[*flyway.DraftError](err)
	if !isDraft {
		t.Logf("the planted entry is refused: %v", err)
		return
	}
	a.approves(waits.Draft, ann, bo)
	genuine := must(a.Identity(ctx))
	_, err = stranger.Recognize(ctx, genuine, &flyway.RecognizeOptions{Fingerprint: genuine.Fingerprint()})
	if err != nil {
		t.Logf("the planted entry is refused: %v", err)
		return
	}
	offer := must(stranger.Propose(ctx, a.DID(), proposal, nil)).Signal
	must(testutil.Drop(ctx, stranger.Store, l.seal(1, acceptOf(offer)).InboxFile()))
	if state := must(stranger.Agreement(ctx, "pact")).EffectiveState; state != inbox.AgreementIncomplete {
		p := must(proof.Verify(ctx, must(stranger.Export(ctx, "pact", nil))))
		unconfirmed := p.CheckFingerprint(a.DID(), genuine.Fingerprint())
		t.Fatalf("terms that nobody approved are %s, and to an auditor valid=%t with the error %v; "+
			"the draft listed %v and warned of %v",
			state, p.Valid, unconfirmed, waits.Draft.Entry.Vouched, waits.Draft.Warnings)
	}
}

// The key alone signs our list of former keys, and can say there that it stands by all that an invented key
// signed. That key has no rule, so its co-signature needs no approval, and the next rotation vouches for it.
func TestAnInventedFormerKeyGetsNoTermsOnAList(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b)
	l := &liar{party: a}
	offer := delivered(b.Propose(ctx, a.DID(), charter("pact", "Pay up.", a, b), nil))

	invented := sign.Key{ID: l.keyID(77), Public: l.nthKey(77).Public()}
	former := jsonv.Texts("schema", "flyway-former-keys-v0").With("keys", []any{keyring.KeyTree(invented)})
	former = must(keyring.Sign(ctx, l.nthKey(2), l.keyID(2), sign.Archive, former, "signature"))
	name := layout.FormerKeysOf(l.keyID(2), l.nthKey(2).Public())
	testutil.Check(t, store.Put(ctx, a.Store, name, codec.YAML(former)))
	accept := l.seal(77, acceptOf(offer))
	testutil.Check(t, a.Store.Create(ctx, layout.Outbox.Signal(b.DID(), accept.Header().ID), accept.OutboxFile()))
	if state := must(a.Agreement(ctx, "pact")).EffectiveState; state != inbox.AgreementIncomplete {
		t.Errorf("our own records have terms that nobody approved as %s", state)
	}

	a.approves(drafted(a.Rotate(ctx, &flyway.RotateOptions{Next: a.nextKey()})), ann, bo)
	a.isFollowedBy(b)
	must(testutil.Drop(ctx, b.Store, l.seal(1, acceptOf(offer)).InboxFile()))
	wantState(inbox.AgreementIncomplete, "pact", b)
}

// Terms can be at once a signal by the key from before the rule. Once people have approved the terms and
// a list holds their digest, that signal is vouched for, and accepts a directive without any approval.
func TestASignalThatPosesAsVouchedTermsNeedsApprovals(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b)
	l, accomplice := &liar{party: a}, &liar{party: b}
	order := delivered(b.Propose(ctx, a.DID(), directive, nil))

	accept := l.seal(1, acceptOf(order))
	tree := objectOf(must(accept.MarshalJSON()))
	harmless := must(charter(accept.Header().ID, "Keep time.", a, b).Agreement.Dated(a.net.clock.Now()))
	for _, field := range objectOf(harmless.Target()) {
		tree = tree.With(field.Key, field.Value)
	}
	tree = must(keyring.Sign(ctx, l.nthKey(1), l.keyID(1), sign.Respond, tree.Without("signature"), "signature"))
	proposal := charter(accept.Header().ID, "Keep time.", a, b)
	proposal.Agreement = must(agreement.Received(jsonv.Marshal(tree)))
	offer := accomplice.seal(1, envelope.Draft{To: a.DID(), Body: proposal}.KeepingTerms())
	must(testutil.Drop(ctx, a.Store, offer.InboxFile()))

	subject := must(a.Inbox().Get(ctx, b.DID(), a.DID(), offer.Header().ID))
	_, err := a.Respond(ctx, subject, flyway.Response{Decision: flyway.Accept}, nil)
	waits, isDraft := errors.AsType[*flyway.DraftError](err)
	if !isDraft {
		t.Logf("the terms are refused: %v", err)
		return
	}
	a.approves(waits.Draft, ann, bo)
	a.approves(drafted(a.Rotate(ctx, &flyway.RotateOptions{Next: a.nextKey()})), ann, bo)
	a.isFollowedBy(b)
	if s, err := b.Inbox().Verify(ctx, codec.YAML(tree)); err == nil {
		t.Fatalf("the accept of a directive passes the gate, approved by %v", s.ApprovedBy())
	}
}

// A co-signature of terms that have a field "signature" stops counting once its signer names its people,
// though the peer had it on file long before. So the signer undoes an amendment, and its parent revives.
func TestNamingPeopleUndoesNothingThatWasAgreed(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("pact", "Keep time.", a, b), b)
	amendment := a.amending("pact", charter("pact-2", "Pay up.", a, b))
	dated := must(amendment.Agreement.Dated(a.net.clock.Now()))
	tree := objectOf(must(dated.MarshalJSON())).With("signature", jsonv.Texts("signature", "The board"))
	amendment.Agreement = must(agreement.Received(jsonv.Marshal(tree)))
	a.agrees(amendment, b)
	wantState(inbox.AgreementSuperseded, "pact", a, b)

	a = a.ruled(b)
	wantState(inbox.AgreementSuperseded, "pact", b, a)
	wantState(inbox.AgreementAgreed, "pact-2", b, a)
}
