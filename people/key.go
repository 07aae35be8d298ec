package people

import (
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// keyTypes has the types of key that can approve.
var keyTypes = []string{
	ssh.KeyAlgoED25519, ssh.KeyAlgoSKED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
	ssh.KeyAlgoSKECDSA256, ssh.KeyAlgoRSA,
}

// looksLikeKeyType also takes the types that cannot approve. No base64 looks like one.
func looksLikeKeyType(word string) bool {
	family, _, hasDash := strings.Cut(word, "-")
	return hasDash && slices.Contains([]string{"ssh", "sk", "ecdsa", "rsa"}, family)
}

func wrongType(kind string) error {
	switch {
	case !looksLikeKeyType(kind):
		return errors.New("it does not start with a type, such as ssh-ed25519")
	case strings.HasSuffix(kind, "-cert-v01@openssh.com"):
		return errors.New("it is a certificate, whose terms flyway does not enforce: list the plain public key")
	case kind == "ssh-dss":
		return errors.New("it is a DSA key, which is too weak: make another with ssh-keygen -t ed25519")
	}
	return fmt.Errorf("its type is %s, and must be %s", record.Quote(kind), record.Choices(keyTypes))
}

// parseKey reads a public key as [Person] spells it. secret is equal for keys with one private
// half, even if one of them is presented as a hardware key and the other is not.
func parseKey(text string) (_ ssh.PublicKey, secret string, _ error) {
	if len(text) > limits.PersonKey {
		return nil, "", fmt.Errorf("it is over %d bytes", limits.PersonKey)
	}
	kind, encoded, _ := strings.Cut(text, " ")
	if !slices.Contains(keyTypes, kind) {
		return nil, "", wrongType(kind)
	}
	wire, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, "", fmt.Errorf("what follows its type is not base64 alone: %w", err)
	}
	key, err := ssh.ParsePublicKey(wire)
	if err != nil {
		// The library's error repeats bytes of the key, which may be secret or drive a terminal.
		return nil, "", errors.New("it is damaged or cut short")
	}
	plain, isPlain := key.(ssh.CryptoPublicKey)
	if !isPlain || spellKey(key) != text || !opensshReads(key) {
		return nil, "", fmt.Errorf("it is not a key of the type %s as ssh-keygen writes one", kind)
	}
	if public, isRSA := plain.CryptoPublicKey().(*rsa.PublicKey); isRSA {
		if bits := public.N.BitLen(); bits < limits.LeastRSA {
			return nil, "", fmt.Errorf("it has %d bits, and an RSA key needs %d", bits, limits.LeastRSA)
		}
		// Whoever knows the factors of the modulus can sign under any exponent.
		return key, string(public.N.Bytes()), nil
	}
	der, err := x509.MarshalPKIXPublicKey(plain.CryptoPublicKey())
	return key, string(der), err
}

// opensshReads is false for two kinds of key that Go would verify under, though ssh-keygen could
// not repeat the check: one with a negative modulus, and one with a NUL in its application.
func opensshReads(key ssh.PublicKey) bool {
	var fields struct {
		Type, First, Second string
		Rest                []byte `ssh:"rest"`
	}
	if ssh.Unmarshal(key.Marshal(), &fields) != nil {
		return true // It has fewer fields, so it is a plain Ed25519 key.
	}
	switch key.Type() {
	case ssh.KeyAlgoRSA:
		return fields.Second < "\x80"
	case ssh.KeyAlgoSKED25519:
		return !strings.Contains(fields.Second, "\x00")
	case ssh.KeyAlgoSKECDSA256:
		const lengthBytes = 4
		return !slices.Contains(fields.Rest[lengthBytes:], 0)
	}
	return true
}

func spellKey(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// A Key is an [Approver] whose key is in this process, or behind a [crypto.Signer] as in a KMS.
// Whoever can call it approves in that person's name.
type Key struct {
	public string
	// Only a function is kept, so that printing a Key cannot print the private key.
	sign func(message []byte) (signature, error)
}

// NewKey returns the approver for an Ed25519, ECDSA or RSA key.
func NewKey(private crypto.Signer) (*Key, error) {
	if private == nil {
		return nil, errors.New("the signer is nil")
	}
	signer, err := ssh.NewSignerFromSigner(private)
	if err != nil {
		return nil, err
	}
	k := &Key{public: spellKey(signer.PublicKey())}
	if _, _, err := parseKey(k.public); err != nil {
		return nil, fmt.Errorf("the key cannot approve: %w", err)
	}
	k.sign = func(message []byte) (signature, error) { return newSignature(signer, message) }
	return k, nil
}

// Public returns the public key, for [Person].Keys.
func (k *Key) Public() string { return k.public }

// Approve implements [Approver].
func (k *Key) Approve(ctx context.Context, message []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	sig, err := k.sign(message)
	if err != nil {
		return nil, err
	}
	return []byte(sig.armored()), nil
}

// DescribeKey returns the type and the fingerprint of one of a [Person]'s keys. The fingerprint
// is the one that "ssh-keygen -l" prints.
func DescribeKey(key string) string {
	kind, encoded, _ := strings.Cut(key, " ")
	wire, _ := base64.StdEncoding.DecodeString(encoded)
	return kind + " " + fingerprint(wire)
}

func fingerprint(wire []byte) string {
	sum := sha256.Sum256(wire)
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}
