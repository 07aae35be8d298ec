package record

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// JWK returns a public key as a JSON Web Key. The order of its fields is part of the format.
func JWK(public []byte) jsonv.Object { return jwkOf(base64.RawURLEncoding.EncodeToString(public)) }

func jwkOf(x string) jsonv.Object { return jsonv.Texts("kty", "OKP", "crv", "Ed25519", "x", x) }

// ParseJWK is [ReadJWK] for JSON text.
func ParseJWK(data []byte) (ed25519.PublicKey, error) {
	tree, err := codec.ParseJSON(data, limits.Record)
	if err != nil {
		return nil, err
	}
	return ReadJWK(tree)
}

// ReadJWK reads a JSON Web Key, which must be a public Ed25519 key for signatures.
func ReadJWK(v any) (ed25519.PublicKey, error) {
	jwk, ok := v.(jsonv.Object)
	if !ok {
		return nil, errors.New("the JWK is not a JSON object")
	}
	if _, private := jwk.Get("d"); private {
		return nil, errors.New(`the JWK holds a private key ("d"); if it was published, replace the key`)
	}
	if kty, crv := jwk.Text("kty"), jwk.Text("crv"); kty != "OKP" || crv != "Ed25519" {
		return nil, fmt.Errorf("the JWK has kty %s and crv %s, and flyway needs OKP and Ed25519",
			Quote(kty), Quote(crv))
	}
	// go-jose accepts any use, alg and key_ops, so they are checked here.
	if err := checkJWKField(jwk, "use", "sig"); err != nil {
		return nil, err
	}
	if err := checkJWKField(jwk, "alg", "EdDSA", "Ed25519"); err != nil {
		return nil, err
	}
	if ops, present := jwk.Get("key_ops"); present && !allowsVerify(ops) {
		return nil, errors.New("the JWK's key_ops does not allow verify")
	}
	// Only the key itself is passed on, so that no certificate chain is parsed.
	var parsed jose.JSONWebKey
	if err := parsed.UnmarshalJSON(jsonv.Marshal(jwkOf(jwk.Text("x")))); err != nil {
		return nil, fmt.Errorf("the JWK's x is not an Ed25519 key: %w", err)
	}
	key, ok := parsed.Key.(ed25519.PublicKey)
	if !ok || len(key) != ed25519.PublicKeySize {
		return nil, errors.New("the JWK's x is not an Ed25519 key")
	}
	return key, nil
}

// checkJWKField requires an optional field to be absent, or one of the allowed values.
func checkJWKField(jwk jsonv.Object, name string, allowed ...string) error {
	if _, present := jwk.Get(name); present && !slices.Contains(allowed, jwk.Text(name)) {
		return fmt.Errorf("the JWK's %s must be %s, not %s", name, Choices(allowed), Quote(jwk.Text(name)))
	}
	return nil
}

// allowsVerify reports whether a key_ops value is "verify", or a list that has it.
func allowsVerify(ops any) bool {
	list, _ := ops.([]any)
	return ops == "verify" || slices.Contains(list, any("verify"))
}
