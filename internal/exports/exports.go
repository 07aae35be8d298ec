// Package exports writes an export, and has what its verifier, package proof, must know of the format.
package exports

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/signing"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// The schemas of an export.
const (
	SchemaFamily = "flyway-export-"
	Schema       = SchemaFamily + "v0"
	// ExtendedSchema marks an export that has enclosed or notInForce, or is signed by its digest.
	// A verifier that knows none of these must refuse it, or it would show ended terms as agreed,
	// or call a genuine export edited.
	ExtendedSchema = SchemaFamily + "v1"
)

// Domain is that of an export's signature.
const Domain sign.Domain = signing.Export

// Contents are the records that go into an export.
type Contents struct {
	Agreement agreement.Ref
	At        time.Time
	// Each item of these lists is the text of a file. Enclosed has endings that were
	// passed on in notices. They count only for the terms that they list, whoever they
	// were sent to.
	Agreements, Signals, Enclosed []string
	// Approvals are those of the co-signatures in Agreements.
	Approvals []people.Approval
	// NotInForce is set if those files do not show why the agreement has ended.
	NotInForce NotInForce
	// Signed has every signature in those files, by its signer.
	Signed map[did.DID][]peers.Signed
}

// NotInForce is an exporter's word that an agreement is superseded, closed or disputed.
type NotInForce struct {
	State inbox.AgreementState
	// Digest identifies the amendment, the ending or the rival terms, without
	// revealing them.
	Digest string
}

// Seal adds each signer's keys to the contents, and signs the whole with our key. It
// is the last step of flyway.Murmuration.Export.
func Seal(ctx context.Context, signer sign.Signer, trust *peers.Trust, c Contents) ([]byte, error) {
	if err := trust.CheckSigner(signer); err != nil {
		return nil, err
	}
	self := trust.Self()
	parties := append(slices.Collect(maps.Keys(c.Signed)), self.DID())
	slices.SortFunc(parties, func(a, b did.DID) int { return strings.Compare(a.String(), b.String()) })
	var identities []any
	for _, party := range slices.Compact(parties) {
		var identity any
		evidence, err := trust.Evidence(ctx, party, c.Signed[party])
		if err == nil {
			identity, err = codec.ParseJSON(evidence, limits.Export)
		}
		if err != nil {
			return nil, fmt.Errorf("the keys of %s: %w", party, err)
		}
		identities = append(identities, identity)
	}
	tree := jsonv.Texts("schema", Schema, "exportedBy", self.DID().String(), "exportedAt", record.FormatTime(c.At)).
		With("agreement", jsonv.Texts("id", c.Agreement.ID, "digest", c.Agreement.Digest)).
		With("agreements", jsonv.Strings(c.Agreements)).
		With("signals", jsonv.Strings(c.Signals)).
		With("identities", identities)
	tree = carried.With(tree, c.Approvals)
	if len(c.Enclosed) > 0 {
		tree = tree.With("schema", ExtendedSchema).With("enclosed", jsonv.Strings(c.Enclosed))
	}
	if word := c.NotInForce; word.State != "" {
		tree = tree.With("schema", ExtendedSchema).
			With("notInForce", jsonv.Texts("state", string(word.State), "digest", word.Digest))
	}
	block, err := sign.Sign(ctx, signer, self.Key().ID, Domain, jsonv.MarshalSorted(tree))
	if err == nil && block.Domain != string(Domain) && tree.Text("schema") == Schema {
		// It was signed by its digest, so an older verifier would say that someone had edited it.
		tree = tree.With("schema", ExtendedSchema)
		block, err = sign.Sign(ctx, signing.ByDigest{Signer: signer}, self.Key().ID, Domain, jsonv.MarshalSorted(tree))
	}
	if err != nil {
		return nil, err
	}
	data := codec.JSON(tree.With("signature", record.Block(block).Object()))
	if len(data) > limits.Export {
		return nil, fmt.Errorf("the export would be %d bytes, and the limit is %d MiB", len(data), limits.Export>>20)
	}
	return data, nil
}
