// Package sign makes and checks flyway's signatures. Most programs need only the root
// package. One that keeps its key outside a file also needs [Signer], or [FromCrypto]
// to make one.
//
// A signature is Ed25519 over a [Domain], a NUL byte and the RFC 8785 form of a JSON
// record. The domain says what kind of record it is, so a signature made for one
// purpose is useless for any other. Where a signer cannot take a whole record, and
// other implementations need not verify it, the record's digest is signed in its place.
package sign

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/gowebpki/jcs"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// A Domain names the kind of record that a signature is for.
type Domain string

// The domains of the protocol.
const (
	EntityStatement Domain = "flyway-v1:entity-statement"
	Recognition     Domain = "flyway-v1:recognition"
	Unrecognition   Domain = "flyway-v1:unrecognition"
	Tension         Domain = "flyway-v1:tension"
	Proposal        Domain = "flyway-v1:proposal"
	Respond         Domain = "flyway-v1:respond"
	Exit            Domain = "flyway-v1:exit"
	Notice          Domain = "flyway-v1:notice"
	Agreement       Domain = "flyway-v1:agreement"
	// Archive is for our own records of ended recognitions and former keys, which are never sent.
	Archive Domain = "flyway-v1:archive"
)

const (
	algorithm        = "EdDSA"
	canonicalization = "flyway-jcs-v1"
)

// ErrInvalid is wrapped by every failure to verify.
var ErrInvalid = errors.New("signature does not verify")

// A Block is a signature as records carry it.
type Block struct {
	KeyID            string `json:"verificationKeyId"`
	Algorithm        string `json:"algorithm"`
	Canonicalization string `json:"canonicalization"`
	Domain           string `json:"domain"`
	Signature        string `json:"signature"`
}

// NewBlock returns the block for an encoded signature, for records that carry
// only the key's id and the signature.
//
// Only flyway's own packages need it.
func NewBlock(keyID string, domain Domain, signature string) Block {
	return Block{keyID, algorithm, canonicalization, string(domain), signature}
}

// A Key is a public key under the id that its DID document gives it.
type Key struct {
	ID     string
	Public ed25519.PublicKey
}

// Equal reports whether both the id and the key are the same.
func (k Key) Equal(other Key) bool {
	return k.ID == other.ID && bytes.Equal(k.Public, other.Public)
}

// String returns the id, and the key as its JWK spells it.
func (k Key) String() string {
	return record.Quote(k.ID) + " (" + encode(k.Public) + ")"
}

// Matches reports whether text is this public key as flyway prints one: alone, or in
// brackets after any id. The id is not compared, since anyone can give a key any id.
func (k Key) Matches(text string) bool {
	public := encode(k.Public)
	return public != "" && (text == public || strings.HasSuffix(text, "("+public+")"))
}

// Verify checks that block is this key's signature over a JSON record, which
// does not include the block. The caller derives domain from what the record
// claims to be, never from the block.
func (k Key) Verify(domain Domain, recordJSON []byte, block Block) error {
	if forDigests := domain.forDigests(); forDigests != "" && block.Domain == string(forDigests) {
		digest, err := digestRecord(recordJSON)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrInvalid, err)
		}
		domain, recordJSON = forDigests, digest
	}
	for _, field := range [...]struct{ name, got, want string }{
		{"key id", block.KeyID, k.ID},
		{"algorithm", block.Algorithm, algorithm},
		{"canonicalization", block.Canonicalization, canonicalization},
		{"domain", block.Domain, string(domain)},
	} {
		if field.got != field.want {
			return fmt.Errorf("%w: its %s is %s, not %s",
				ErrInvalid, field.name, record.Quote(field.got), record.Quote(field.want))
		}
	}
	// Base64 has several spellings for the same bytes. Only one is accepted, because
	// each would give the signed record a different digest.
	signature, err := base64.RawURLEncoding.DecodeString(block.Signature)
	if err != nil || len(signature) != ed25519.SignatureSize || encode(signature) != block.Signature {
		return fmt.Errorf("%w: it is not 64 bytes in canonical, unpadded base64url", ErrInvalid)
	}
	if len(k.Public) != ed25519.PublicKeySize {
		return fmt.Errorf("%w: the key is not an Ed25519 key", ErrInvalid)
	}
	var buffer [2048]byte // most messages fit, which saves an allocation
	msg, err := appendMessage(buffer[:0], domain, recordJSON)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if !ed25519.Verify(k.Public, msg, signature) {
		return fmt.Errorf("%w: the content changed after it was signed, or another key signed it", ErrInvalid)
	}
	return nil
}

// Sign signs a JSON record, and verifies the result before it returns, so that a
// faulty or swapped signer is noticed before anything is stored.
//
// It signs the digest of a notice, and of another record that the signer cannot take. That is
// not allowed for an entity statement, terms, a seal or any other signal: the error is then a
// [*TooLongError].
func Sign(ctx context.Context, signer Signer, keyID string, domain Domain, recordJSON []byte) (Block, error) {
	if signer == nil {
		return Block{}, errNoSigner
	}
	signedAs, signature, err := signWholeOrDigest(ctx, signer, domain, recordJSON)
	if err != nil {
		return Block{}, err
	}
	block := NewBlock(keyID, signedAs, encode(signature))
	if err := (Key{keyID, signer.Public()}).Verify(domain, recordJSON, block); err != nil {
		return Block{}, fmt.Errorf("the signer did not return plain Ed25519 for its own key: %w", err)
	}
	return block, nil
}

// Digest returns the base64url SHA-256 of a JSON record's RFC 8785 form. Records
// with equal digests are the same record, whatever their bytes.
//
// Only flyway's own packages need it.
func Digest(recordJSON []byte) (string, error) {
	canonical, err := canonicalize(recordJSON)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(canonical)
	return encode(sum[:]), nil
}

// appendMessage appends the bytes that Ed25519 signs: the domain, a NUL and the
// canonical form of the record.
func appendMessage(msg []byte, domain Domain, recordJSON []byte) ([]byte, error) {
	canonical, err := canonicalize(recordJSON)
	if err != nil {
		return nil, err
	}
	msg = append(msg, domain...)
	msg = append(msg, 0)
	return append(msg, canonical...), nil
}

// canonicalize returns the RFC 8785 form of a record. Package jcs is slow, so it is
// skipped for JSON that is surely canonical already.
func canonicalize(recordJSON []byte) ([]byte, error) {
	if jsonv.IsCanonical(recordJSON) {
		return recordJSON, nil
	}
	canonical, err := jcs.Transform(recordJSON)
	if err != nil {
		return nil, fmt.Errorf("the record is not canonicalizable JSON: %w", err)
	}
	return canonical, nil
}

func encode(b []byte) string { return base64.RawURLEncoding.EncodeToString(b) }

// A Standing is what a genuine signature is worth, given what has become of its key.
// It does not depend on a date, because whoever holds a key can sign any date. The exception
// is [Held] for a peer that the TypeScript implementation unrecognized, which keeps no archive.
type Standing string

// The standings.
const (
	// Current means that the key is the one that we have pinned.
	Current Standing = "current"
	// Vouched means that the key has ended, and that its owner has put the signature
	// on a vouch list.
	Vouched Standing = "vouched"
	// Held means that the signature is not vouched for, but was on file while we
	// trusted its key. It keeps the effect that it had, but we sign nothing new on top
	// of it.
	Held Standing = "held"
	// Disowned is like Held, except that the key was declared stolen. The signature
	// counts for nothing.
	Disowned Standing = "disowned"
	// Stray means that the key has ended, and that none of the above applies.
	Stray Standing = "stray"
)

// Valid reports whether the standing is [Current] or [Vouched].
func (s Standing) Valid() bool { return s == Current || s == Vouched }
