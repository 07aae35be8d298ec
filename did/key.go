package did

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// Key returns the Ed25519 key of a verification method, whether it is listed or
// embedded in a relationship. Its id, here or in the document, may be relative
// ("#key-1"). The error wraps [ErrInvalid].
func (d *Document) Key(id string) (ed25519.PublicKey, error) {
	key, err := d.key(d.id.absolute(id))
	if err != nil {
		return nil, fmt.Errorf("%w key %s: %w", ErrInvalid, record.Quote(id), err)
	}
	return key, nil
}

func (d *Document) key(id string) (ed25519.PublicKey, error) {
	method, err := d.method(id)
	if err != nil {
		return nil, err
	}
	if jwk, ok := method.Get("publicKeyJwk"); ok {
		return readJWK(jwk)
	}
	for _, member := range method {
		if strings.HasPrefix(member.Key, "publicKey") {
			return nil, fmt.Errorf("it is given as %s (type %s), and flyway reads only an Ed25519 publicKeyJwk",
				record.Quote(member.Key), record.Quote(method.Text("type")))
		}
	}
	return nil, fmt.Errorf("it has no publicKeyJwk (type %s)", record.Quote(method.Text("type")))
}

// method leaves out keyAgreement: a key embedded there is not for signatures.
func (d *Document) method(id string) (jsonv.Object, error) {
	var found jsonv.Object
	var content any
	for _, field := range []string{"verificationMethod", "authentication", "assertionMethod", "capabilityInvocation", "capabilityDelegation"} {
		for _, item := range items(d.tree.Value(field)) {
			method, _ := item.(jsonv.Object)
			if id == "" || d.id.absolute(method.Text("id")) != id {
				continue
			}
			plain := jsonv.Plain(method.Without("id"))
			if found != nil && !reflect.DeepEqual(plain, content) {
				return nil, errors.New("the document gives this id to two different methods")
			}
			found, content = method, plain
		}
	}
	if found == nil {
		return nil, fmt.Errorf("the document of %s has no such key", d.id)
	}
	return found, nil
}

// ParseJWK reads a JSON Web Key that is a public Ed25519 key for signatures. Its
// error wraps [ErrInvalid].
func ParseJWK(data []byte) (ed25519.PublicKey, error) {
	tree, err := codec.ParseJSON(data, limits.Record)
	if err != nil {
		return nil, fmt.Errorf("%w key: %w", ErrInvalid, err)
	}
	key, err := readJWK(tree)
	if err != nil {
		return nil, fmt.Errorf("%w key: %w", ErrInvalid, err)
	}
	return key, nil
}

func readJWK(v any) (ed25519.PublicKey, error) {
	jwk, ok := v.(jsonv.Object)
	if !ok {
		return nil, errors.New("the JWK is not a JSON object")
	}
	if _, private := jwk.Get("d"); private {
		return nil, errors.New(`the JWK holds a private key ("d"); if it was published, replace the key`)
	}
	if kty, crv := jwk.Text("kty"), jwk.Text("crv"); kty != "OKP" || crv != "Ed25519" {
		return nil, fmt.Errorf("the JWK has kty %s and crv %s, and flyway needs OKP and Ed25519", record.Quote(kty), record.Quote(crv))
	}
	// go-jose takes any use, alg and key_ops.
	for _, rule := range [][]string{{"use", "sig"}, {"alg", "EdDSA", "Ed25519"}} {
		name, allowed := rule[0], rule[1:]
		if _, present := jwk.Get(name); present && !slices.Contains(allowed, jwk.Text(name)) {
			return nil, fmt.Errorf("the JWK's %s must be %s, not %s", name, record.Choices(allowed), record.Quote(jwk.Text(name)))
		}
	}
	if ops, present := jwk.Get("key_ops"); present && !slices.Contains(items(ops), any("verify")) {
		return nil, errors.New("the JWK's key_ops does not allow verify")
	}
	// Only the key itself is passed on, so that no certificate chain is parsed.
	var parsed jose.JSONWebKey
	if err := parsed.UnmarshalJSON(jsonv.Marshal(jsonv.Texts("kty", "OKP", "crv", "Ed25519", "x", jwk.Text("x")))); err != nil {
		return nil, fmt.Errorf("the JWK's x is not an Ed25519 key: %w", err)
	}
	key, ok := parsed.Key.(ed25519.PublicKey)
	if !ok || len(key) != ed25519.PublicKeySize {
		return nil, errors.New("the JWK's x is not an Ed25519 key")
	}
	return key, nil
}
