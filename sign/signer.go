package sign

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/signing"
)

var errNoSigner = errors.New("the signer is nil")

// A Signer holds an Ed25519 key, which may be in another process or a KMS. It
// must be safe for concurrent use.
//
// A signer that takes only messages up to some length should also have this method,
// which returns that length in bytes: 4096 for AWS KMS, and 255<<10 for ssh-agent.
//
//	MaxMessage() int
//
// It is then never given more. What it cannot take is signed by its digest, or is refused
// with a [*TooLongError] before anything is written. A signer without the method must take
// 4,096 bytes. It gets the same treatment, but flyway has to find out by trying, with
// messages under the domain "flyway-v1:probe", and a dry run cannot tell.
type Signer interface {
	// Public returns the public key. It does not block.
	Public() ed25519.PublicKey
	// Sign returns the 64-byte signature of the whole message, not of a hash.
	Sign(ctx context.Context, message []byte) ([]byte, error)
}

// FromCrypto adapts a [crypto.Signer] that holds an Ed25519 key, such as an
// [ed25519.PrivateKey]. A crypto.Signer cannot be cancelled once it is called;
// implement [Signer] to pass the context on. If s has a MaxMessage method, that counts.
func FromCrypto(s crypto.Signer) (Signer, error) {
	if s == nil {
		return nil, errNoSigner
	}
	limit := signing.Limit(s)
	if key, ok := s.(ed25519.PrivateKey); ok {
		if len(key) != ed25519.PrivateKeySize {
			return nil, fmt.Errorf("an Ed25519 private key has %d bytes, not %d", ed25519.PrivateKeySize, len(key))
		}
		limit = signing.None
	}
	public, ok := s.Public().(ed25519.PublicKey)
	if !ok || len(public) != ed25519.PublicKeySize {
		return nil, fmt.Errorf("flyway signs with Ed25519, but the signer's key is a %T", s.Public())
	}
	return cryptoSigner{s.Sign, public, limit}, nil
}

type cryptoSigner struct {
	// Only the method is kept, and not its receiver, so that printing a cryptoSigner
	// cannot print the private key.
	sign   func(io.Reader, []byte, crypto.SignerOpts) ([]byte, error)
	public ed25519.PublicKey
	limit  int
}

func (s cryptoSigner) MaxMessage() int { return s.limit }

func (s cryptoSigner) Public() ed25519.PublicKey { return slices.Clone(s.public) }

func (s cryptoSigner) Sign(_ context.Context, message []byte) ([]byte, error) {
	return s.sign(rand.Reader, message, crypto.Hash(0))
}
