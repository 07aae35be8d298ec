package sign_test

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"testing"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/sign"
)

func TestMain(m *testing.M) { testutil.Main(m) }

const keyID = "did:web:example.org#key-1"

func keyOf(name string) sign.Key { return sign.Key{ID: keyID, Public: testutil.Signer(name).Public()} }

func TestSignedBytesAndDigest(t *testing.T) {
	const loose, canonical = "{ \"b\": 1.0, \"\ufb33\": 1e21, \"😀\": \"\\u003c\" }", "{\"b\":1,\"😀\":\"<\",\"\ufb33\":1e+21}"
	got := testutil.Must(sign.Sign(t.Context(), testutil.Signer("a"), keyID, sign.Tension, []byte(loose)))
	want := sign.Block{
		KeyID: keyID, Algorithm: "EdDSA", Canonicalization: "flyway-jcs-v1", Domain: "flyway-v1:tension",
		Signature: base64.RawURLEncoding.EncodeToString(ed25519.Sign(testutil.Key("a"), []byte("flyway-v1:tension\x00"+canonical))),
	}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	sum := sha256.Sum256([]byte(canonical))
	if digest := testutil.Must(sign.Digest([]byte(loose))); digest != base64.RawURLEncoding.EncodeToString(sum[:]) {
		t.Errorf("digest %s", digest)
	}
}

func TestSignatureHoldsUnderOneDomain(t *testing.T) {
	domains := []sign.Domain{
		sign.EntityStatement, sign.Recognition, sign.Unrecognition, sign.Tension, sign.Proposal,
		sign.Respond, sign.Exit, sign.Agreement, sign.Archive,
	}
	rapid.Check(t, func(t *rapid.T) {
		record := jsonv.Marshal(jsonv.Texts("text", testutil.Text().Draw(t, "text")))
		signed := rapid.IntRange(0, len(domains)-1).Draw(t, "domain")
		block := testutil.Must(sign.Sign(t.Context(), testutil.Signer("a"), keyID, domains[signed], record))
		for i, domain := range domains {
			for _, b := range []sign.Block{block, sign.NewBlock(keyID, domain, block.Signature)} {
				if err := keyOf("a").Verify(domain, record, b); errors.Is(err, sign.ErrInvalid) == (i == signed) {
					t.Fatalf("signed under %s, verified under %s: %v", domains[signed], domain, err)
				}
			}
		}
	})
}

func TestVerifyRefuses(t *testing.T) {
	type input struct {
		sign.Block
		key    sign.Key
		record string
	}
	good := input{key: keyOf("a"), record: `{"a":1}`}
	good.Block = testutil.Must(sign.Sign(t.Context(), testutil.Signer("a"), keyID, sign.Exit, []byte(good.record)))
	testutil.Check(t, good.key.Verify(sign.Exit, []byte(good.record), good.Block))
	for name, change := range map[string]func(*input){
		"key id":           func(in *input) { in.KeyID += "0" },
		"algorithm":        func(in *input) { in.Algorithm = "none" },
		"canonicalization": func(in *input) { in.Canonicalization = "jcs" },
		"domain":           func(in *input) { in.Domain = string(sign.Tension) },
		"padding":          func(in *input) { in.Signature += "==" },
		"line break":       func(in *input) { in.Signature += "\n" },
		"spare bits":       func(in *input) { in.Signature = in.Signature[:85] + string(in.Signature[85]+1) },
		"no signature":     func(in *input) { in.Signature = "" },
		"other key":        func(in *input) { in.key = keyOf("b") },
		"short key":        func(in *input) { in.key.Public = in.key.Public[:31] },
		"other content":    func(in *input) { in.record = `{"a":2}` },
		"repeated key":     func(in *input) { in.record = `{"a":1,"a":1}` },
		"not JSON":         func(in *input) { in.record = `{"a":1} {}` },
	} {
		in := good
		change(&in)
		if err := in.key.Verify(sign.Exit, []byte(in.record), in.Block); !errors.Is(err, sign.ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// remote claims the key of "a" and signs as it is told.
type remote func(context.Context, []byte) ([]byte, error)

func (remote) Public() ed25519.PublicKey { return keyOf("a").Public }

func (r remote) Sign(ctx context.Context, message []byte) ([]byte, error) { return r(ctx, message) }

func TestSignNoticesAFaultySigner(t *testing.T) {
	offline := errors.New("offline")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for name, c := range map[string]struct {
		ctx    context.Context
		signer sign.Signer
		want   error
	}{
		"other key": {t.Context(), remote(testutil.Signer("b").Sign), sign.ErrInvalid},
		"nothing":   {t.Context(), remote(func(context.Context, []byte) ([]byte, error) { return nil, nil }), sign.ErrInvalid},
		"failure":   {t.Context(), remote(func(context.Context, []byte) ([]byte, error) { return nil, offline }), offline},
		"cancelled": {cancelled, testutil.Signer("a"), context.Canceled},
	} {
		if _, err := sign.Sign(c.ctx, c.signer, keyID, sign.Exit, []byte("{}")); !errors.Is(err, c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := sign.Sign(t.Context(), nil, keyID, sign.Exit, []byte("{}")); err == nil {
		t.Error("signed without a signer")
	}
}

func TestFromCrypto(t *testing.T) {
	for _, key := range []crypto.Signer{nil, ed25519.PrivateKey{1}, testutil.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))} {
		if _, err := sign.FromCrypto(key); err == nil {
			t.Errorf("took a %T", key)
		}
	}
	signer := testutil.Signer("a")
	clear(signer.Public())
	if !signer.Public().Equal(keyOf("a").Public) {
		t.Error("a caller changed the signer's key")
	}
}

func TestKeyEqual(t *testing.T) {
	a := keyOf("a")
	if !a.Equal(keyOf("a")) || a.Equal(keyOf("b")) || a.Equal(sign.Key{ID: "#key-2", Public: a.Public}) {
		t.Error("keys are equal exactly when their ids and bytes are")
	}
}
