package keyring

import (
	"context"
	"encoding/base64"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// JWK spells a public key. The order of its fields is part of the format.
func JWK(public []byte) jsonv.Object {
	return jsonv.Texts("kty", "OKP", "crv", "Ed25519", "x", base64.RawURLEncoding.EncodeToString(public))
}

// ReadJWK reads what [JWK] wrote.
func ReadJWK(f *record.Field) []byte {
	public, err := did.ParseJWK(jsonv.Marshal(f.Object()))
	if err != nil {
		f.Fail("is not valid: %v", err)
	}
	return public
}

// KeyTree spells a key with its id.
func KeyTree(k sign.Key) jsonv.Object {
	return jsonv.Texts("verificationKeyId", k.ID).With("publicKey", JWK(k.Public))
}

// ReadKey reads what [KeyTree] wrote.
func ReadKey(f *record.Field) sign.Key {
	return sign.Key{ID: f.Key("verificationKeyId").Text(), Public: ReadJWK(f.Key("publicKey"))}
}

// Sign returns a record with a signature over all of it under a new field.
func Sign(ctx context.Context, signer sign.Signer, keyID string, domain sign.Domain, tree jsonv.Object, field string) (jsonv.Object, error) {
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
