package scenarios_test

import (
	"strings"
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
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// Whoever trusts a new rule trusts all the entries before it, and so the list of a planted one.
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
	wantError(t, err, peers.ErrBadIdentity)
}

func TestANewRulesDraftWarnsOfARuleThatWasLost(t *testing.T) {
	a, _, _, _ := four(t)
	a = a.ruled()
	must(a.Rotate(ctx, &flyway.RotateOptions{Next: a.nextKey(), Lost: true}))
	d := drafted(a.Rotate(ctx, &flyway.RotateOptions{Next: a.nextKey(), People: twoOfThree}))
	if len(d.Warnings) != 1 || !strings.Contains(d.Warnings[0], "without its people") {
		t.Fatalf("the draft warns of %q", d.Warnings)
	}
	a.approves(d, ann, bo)
	next := testutil.RuleOf(1, ann, bo)
	if d = drafted(a.Rotate(ctx, &flyway.RotateOptions{Next: a.nextKey(), People: next})); d.Warnings != nil {
		t.Fatalf("the next draft warns of %q", d.Warnings)
	}
}

// The key alone signs our record of former keys, and can claim there to stand by an invented key with no rule.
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

// These terms are also an accept by the key from before the rule. A list with their digest would vouch for it.
func TestTermsThatAreAlsoASignalAreNotCoSigned(t *testing.T) {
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
	a.refuses(inbox.ErrNotAllowed, "pass for a signal", func() error {
		_, err := a.Respond(ctx, subject, flyway.Response{Decision: flyway.Accept}, nil)
		return err
	})
}

// Odd fields in terms must give their signer no way out of them later.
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
