package did_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

func publicKey() ed25519.PublicKey {
	seed := sha256.Sum256([]byte("flyway-fixture-key:a"))
	return ed25519.PublicKey(ed25519.NewKeyFromSeed(seed[:])[ed25519.SeedSize:])
}

func jwk(x []byte, more string) string {
	return `{"kty":"OKP","crv":"Ed25519","x":"` + base64.RawURLEncoding.EncodeToString(x) + `"` + more + `}`
}

func mixedDocument() []byte {
	return []byte(strings.ReplaceAll(`{
"@context": ["https://www.w3.org/ns/did/v1", {"@base": "did:web:example.org"}],
"id": "did:web:example.org",
"verificationMethod": [
  7,
  {"id": "#relative", "controller": "", "publicKeyJwk": JWK},
  {"id": "did:web:example.org#absolute", "publicKeyJwk": JWK},
  {"id": "#twice", "publicKeyJwk": JWK},
  {"id": "#koblitz", "publicKeyJwk": {"kty": "EC", "crv": "secp256k1", "x": "AA", "y": "AA"}},
  {"id": "#multi", "type": "Multikey", "publicKeyMultibase": "z6Mk"}],
"authentication": ["#relative", {"id": "#absolute", "publicKeyJwk": JWK}],
"assertionMethod": [
  {"id": "#embedded", "publicKeyJwk": JWK},
  {"id": "#pgp", "type": "PgpVerificationKey2021", "publicKeyPgp": "a\r\nb"},
  {"id": "did:web:example.org#twice", "publicKeyMultibase": "z6Mk"}],
"keyAgreement": [{"id": "#agree", "publicKeyJwk": JWK}],
"service": [{"id": "#flyway-inbox", "type": [{}], "serviceEndpoint": {"origins": []}}]
}`, "JWK", jwk(publicKey(), "")))
}

func parse(t *testing.T, data []byte) *did.Document {
	t.Helper()
	doc, err := did.ParseDocument(data)
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestNewDocument(t *testing.T) {
	want, err := os.ReadFile("../testdata/vectors/repos/dialogue/a/.well-known/did.json")
	if err != nil {
		t.Fatal(err)
	}
	id := parse(t, want).ID()
	if doc, err := did.NewDocument(id, id.String()+"#key-1", publicKey()); err != nil || !bytes.Equal(doc.Bytes(), want) {
		t.Errorf("it differs from the vector: %v", err)
	}
	for _, c := range []struct {
		id    did.DID
		keyID string
		key   []byte
	}{
		{did.DID{}, "#k", publicKey()}, {id, "k", publicKey()}, {id, "#", publicKey()}, {id, "#\xff", publicKey()},
		{id, "did:web:example.org#k", publicKey()}, {id, "#k", nil}, {id, "#k", make([]byte, 32)},
	} {
		if _, err := did.NewDocument(c.id, c.keyID, c.key); !errors.Is(err, did.ErrInvalid) {
			t.Errorf("%v: got %v", c, err)
		}
	}
}

func TestParseDocument(t *testing.T) {
	saved := []byte("\uFEFF" + strings.ReplaceAll(string(mixedDocument()), "\n", "\r\n"))
	doc := parse(t, saved)
	doc.Bytes()[0] = 0
	if !bytes.Equal(doc.Bytes(), saved) || saved[0] == 0 || doc.ID().String() != "did:web:example.org" {
		t.Errorf("got %s: %q", doc.ID(), doc.Bytes())
	}
	for _, text := range []string{
		"", "[]", "null", "{}", "<html>", `{"ID":"did:web:a"}`, `{"id":1}`, `{"id":"did:key:z"}`,
		`{"id":"did:web:a","id":"did:web:b"}`, `{"id":"did:web:a"}` + strings.Repeat(" ", limits.Record),
	} {
		if _, err := did.ParseDocument([]byte(text)); !errors.Is(err, did.ErrInvalid) {
			t.Errorf("%.40q: got %v", text, err)
		}
	}
}

func TestKey(t *testing.T) {
	doc := parse(t, mixedDocument())
	for _, name := range []string{"#relative", "#absolute", "#embedded"} {
		for _, id := range []string{name, "did:web:example.org" + name} {
			if key, err := doc.Key(id); err != nil || !key.Equal(publicKey()) {
				t.Errorf("%s: got %x, %v", id, key, err)
			}
		}
	}
	for id, cause := range map[string]string{
		"#koblitz": "secp256k1", "#multi": "publicKeyMultibase", "#pgp": "publicKeyPgp", "#twice": "two different",
		"#agree": "no such key", "": "no such key", "did:web:example.com#relative": "no such key",
	} {
		if _, err := doc.Key(id); !errors.Is(err, did.ErrInvalid) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, which should name %s", id, err, cause)
		}
	}
}

// keyOf reads a JWK as the one key of a document.
func keyOf(jwk string) (ed25519.PublicKey, error) {
	doc, err := did.ParseDocument([]byte(`{"id":"did:web:a","verificationMethod":[{"id":"#k","publicKeyJwk":` + jwk + `}]}`))
	if err != nil {
		return nil, err
	}
	return doc.Key("#k")
}

func TestOnlyAPublicSigningJWKIsAKey(t *testing.T) {
	x := publicKey()
	for _, more := range []string{"", `,"use":"sig","alg":"EdDSA","kid":"k"`, `,"alg":"Ed25519","key_ops":["verify"]`} {
		if key, err := keyOf(jwk(x, more)); err != nil || !key.Equal(x) {
			t.Errorf("%s: got %x, %v", more, key, err)
		}
	}
	for _, text := range []string{
		"", "[]", `{"kty":"OKP","crv":"Ed25519"}`, strings.Replace(jwk(x, ""), "Ed25519", "X25519", 1),
		jwk(x, `,"d":"AA"`), jwk(x, `,"d":null`), jwk(x, `,"use":"enc"`), jwk(x, `,"use":1`), jwk(x, `,"alg":"ES256"`),
		jwk(x, `,"key_ops":["encrypt"]`), jwk(x, `,"x":"AA"`), jwk(x[:31], ""), jwk(append(x, 0), ""),
		jwk(append([]byte{1}, make([]byte, 31)...), ""), strings.Replace(jwk(x, ""), `"}`, `="}`, 1),
	} {
		if _, err := keyOf(text); !errors.Is(err, did.ErrInvalid) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestWithInbox(t *testing.T) {
	with := func(doc *did.Document, urls ...string) *did.Document {
		t.Helper()
		for _, url := range urls {
			var err error
			if doc, err = doc.WithInbox(url); err != nil || doc.InboxURL() != url {
				t.Fatalf("%q: got %v", url, err)
			}
		}
		return doc
	}
	mixed := parse(t, mixedDocument())
	text := string(with(mixed, "https://example.org/old", "https://example.org/new?a&b").Bytes())
	for part, want := range map[string]int{"FlywayInbox": 1, "/old": 0, "@base": 1, "origins": 1, "#flyway-inbox-2": 1} {
		if strings.Count(text, part) != want {
			t.Errorf("want %s %d times in %s", part, want, text)
		}
	}
	plain, _ := did.NewDocument(mixed.ID(), "#k", publicKey())
	if got := with(plain, "https://example.org/in", "", "").Bytes(); !bytes.Equal(got, plain.Bytes()) || mixed.InboxURL() != "" {
		t.Errorf("after adding and removing: %s", got)
	}
	for _, url := range []string{"http://example.org", "example.org", "https://", "https://u:p@example.org", "https://example.org/a b", "https://example.org/\u009b"} {
		if _, err := plain.WithInbox(url); !errors.Is(err, did.ErrInvalid) {
			t.Errorf("%q: got %v", url, err)
		}
		doc := parse(t, []byte(`{"id":"did:web:a","service":[{"type":"FlywayInbox","serviceEndpoint":"`+url+`"}]}`))
		if doc.InboxURL() != "" {
			t.Errorf("%q is taken for an inbox", url)
		}
	}
}

func FuzzParseDocument(f *testing.F) {
	f.Add(mixedDocument(), "#embedded")
	f.Add([]byte(`{"id":"did:web:a","service":{"type":["FlywayInbox"],"serviceEndpoint":"https://a"}}`), "")
	f.Fuzz(func(t *testing.T, data []byte, keyID string) {
		doc, err := did.ParseDocument(data)
		if err != nil {
			if !errors.Is(err, did.ErrInvalid) {
				t.Fatal(err)
			}
			return
		}
		key, err := doc.Key(keyID)
		if doc.ID().IsZero() || !bytes.Equal(doc.Bytes(), data) || err == nil && len(key) != ed25519.PublicKeySize {
			t.Fatalf("got %q with the key %x", doc.ID(), key)
		}
		// Indenting can take a document over a limit.
		const url = "https://example.org/in"
		if changed, err := doc.WithInbox(url); err == nil {
			if again, _ := changed.Key(keyID); changed.InboxURL() != url || changed.ID() != doc.ID() || !bytes.Equal(again, key) {
				t.Fatalf("setting the inbox gave %s", changed.Bytes())
			}
		}
	})
}
