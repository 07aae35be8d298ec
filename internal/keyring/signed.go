package keyring

import (
	"cmp"
	"context"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// ReadJWK reads a public key in the form of [record.JWK]. Mistakes are noted in f.
func ReadJWK(f *record.Field) []byte {
	public, err := record.ParseJWK(jsonv.Marshal(f.Object()))
	if err != nil {
		f.Fail("is not valid: %v key: %v", did.ErrInvalid, err)
	}
	return public
}

// KeyTree spells a key with its id.
func KeyTree(k sign.Key) jsonv.Object {
	return jsonv.Texts("verificationKeyId", k.ID).With("publicKey", record.JWK(k.Public))
}

// ReadKey reads what [KeyTree] wrote.
func ReadKey(f *record.Field) sign.Key {
	return sign.Key{ID: f.Key("verificationKeyId").Text(), Public: ReadJWK(f.Key("publicKey"))}
}

// Sign returns a record with a signature over all of it under a new field.
func Sign(
	ctx context.Context, signer sign.Signer, keyID string, domain sign.Domain, tree jsonv.Object, field string,
) (jsonv.Object, error) {
	block, err := sign.Sign(ctx, signer, keyID, domain, jsonv.Marshal(tree))
	if err != nil {
		return nil, err
	}
	return tree.With(field, record.Block(block).Object()), nil
}

// Verify checks what [Sign] made. Its error wraps [sign.ErrInvalid].
func Verify(key sign.Key, domain sign.Domain, tree jsonv.Object, field string) error {
	f := record.Read(tree, nil).Key(field)
	block := sign.Block(f.Block())
	if err := f.Err(); err != nil {
		return fmt.Errorf("%w: %w", sign.ErrInvalid, err)
	}
	return key.Verify(domain, jsonv.Marshal(tree.Without(field)), block)
}

// DigestOf returns a record's digest.
func DigestOf(tree jsonv.Object) (Digest, error) {
	text, err := sign.Digest(jsonv.Marshal(tree))
	if err != nil {
		return Digest{}, err
	}
	return ParseDigest(text)
}

// A Statement is an entity statement that verified without a DID document.
type Statement struct {
	Name string
	Key  sign.Key
	// Fingerprint covers the signature, which no other key can have made.
	Fingerprint string
}

// ReadStatement verifies a DID's entity statement under whichever of the keys signed it.
// keys are those of the ring.
func (r *Ring) ReadStatement(file []byte, keys []sign.Key) (Statement, error) {
	id := r.History.DID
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
			return Statement{name, key, digest.String()}, cmp.Or(err, CheckRule(top.Object(), r.Rule(key)))
		}
	}
	return Statement{}, fmt.Errorf("no key of %s signed it", id)
}
