package keyring

import (
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A Statement is an entity statement that verified without a DID document.
type Statement struct {
	Name string
	Key  sign.Key
	// Fingerprint covers the signature, which no other key can have made.
	Fingerprint string
}

// ReadStatement verifies a DID's entity statement under whichever of the keys signed it.
func ReadStatement(file []byte, id did.DID, keys []sign.Key) (Statement, error) {
	tree, err := codec.ParseJSON(file, limits.Record)
	if err != nil {
		return Statement{}, err
	}
	top := record.Read(tree, nil)
	record.OneOf(top.Key("did"), id.String())
	name, keyID := top.Key("sourceName").Text(), top.Key("verificationKeyId").Text()
	if err := top.Err(); err != nil {
		return Statement{}, err
	}
	for _, key := range keys {
		if key.ID == keyID && Verify(key, sign.EntityStatement, top.Object(), "signature") == nil {
			digest, err := DigestOf(top.Object())
			return Statement{name, key, digest.String()}, err
		}
	}
	return Statement{}, fmt.Errorf("no key of %s signed it", id)
}
