package testutil

import (
	"context"
	"errors"

	"github.com/murmurations-ai/flyway-go/sign"
)

// KMSLimit is the most bytes that AWS KMS signs with Ed25519.
const KMSLimit = 4096

// Limited returns a signer that fails for a message of over [KMSLimit] bytes. says is whether
// it gives that limit, in which case being offered more is a fault, and panics.
func Limited(signer sign.Signer, says bool) sign.Signer {
	if says {
		return sayingSigner{signer}
	}
	return silentSigner{signer}
}

type silentSigner struct{ sign.Signer }

func (s silentSigner) Sign(ctx context.Context, message []byte) ([]byte, error) {
	if len(message) > KMSLimit {
		return nil, errors.New("ValidationException: the message is too long")
	}
	return s.Signer.Sign(ctx, message)
}

type sayingSigner struct{ sign.Signer }

func (sayingSigner) MaxMessage() int { return KMSLimit }

func (s sayingSigner) Sign(ctx context.Context, message []byte) ([]byte, error) {
	if len(message) > KMSLimit {
		panic("a signer was offered more than it said that it takes")
	}
	return s.Signer.Sign(ctx, message)
}
