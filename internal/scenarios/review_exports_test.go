package scenarios_test

import (
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/sign"
)

func objectOf(data []byte) jsonv.Object {
	tree, _ := must(codec.ParseJSON(data, proof.MaxSize)).(jsonv.Object)
	return tree
}

// signsExport returns an export with any content, under the party's first key.
func (p party) signsExport(tree jsonv.Object) []byte {
	tree = tree.Without("signature")
	keyID := p.DID().String() + "#key-1"
	block := must(sign.Sign(ctx, p.nthKey(1), keyID, "flyway-v1:export", jsonv.MarshalSorted(tree)))
	return codec.JSON(tree.With("signature", record.Block(block).Object()))
}

// withIdentity returns an export with one more identity, which has the owner's genuine statement.
func withIdentity(export jsonv.Object, x *keyring.Excerpt, owner party) jsonv.Object {
	_, statement := must(owner.Identity(ctx)).Files()
	identities, _ := export.Value("identities").([]any)
	identity := must(x.Tree()).With("statements", jsonv.Strings([]string{string(statement)}))
	return export.With("identities", append(identities, identity))
}

// Each export's statements are checked only against its own histories. So one export brings the real
// statement, a second gives that key a history without the rule, and the real fingerprint confirms both.
func TestTwoExportsTogetherDoNotHideTheRule(t *testing.T) {
	f := strangers(t, 2)
	a, accomplice := f.parties[0].ruled(), f.parties[1]
	l := &liar{party: a}

	invented := testutil.Signer("invented")
	start := keyring.Start(a.DID(), sign.Key{ID: l.keyID(0), Public: invented.Public()})
	ruleless := must(start.Append(ctx, keyring.Change{
		At: f.clock.Now(), Reason: keyring.Rotation, Signer: l.nthKey(2), KeyID: l.keyID(2), Endorser: invented,
	}))
	must(accomplice.Recognize(ctx, must(peers.ReadIdentity(ctx, l.publishes(2, ruleless, nil))), nil))
	offer := must(accomplice.Propose(ctx, a.DID(), charter("pact", "Pay up.", a, accomplice), nil)).Signal

	x := keyring.NewExcerpt(start)
	x.Left = []keyring.Branch{{History: l.history(), StolenFrom: keyring.NoTheft}}
	first := accomplice.signsExport(withIdentity(objectOf(must(accomplice.Export(ctx, "pact", nil))), x, a))
	must(testutil.Drop(ctx, accomplice.Store, l.seal(2, acceptOf(offer)).InboxFile()))
	second := must(accomplice.Export(ctx, "pact", nil))
	must(proof.Verify(ctx, first))
	must(proof.Verify(ctx, second))

	p, err := proof.Verify(ctx, first, second)
	if err == nil && p.CheckFingerprint(a.DID(), must(a.Identity(ctx)).Fingerprint()) == nil && p.Valid {
		t.Fatalf("the real fingerprint confirms terms that nobody approved: %s, signed by %+v",
			p.EffectiveState, p.Signers[0])
	}
}
