package keyring

import (
	"context"

	"github.com/murmurations-ai/flyway-go/sign"
)

// InitKeys are how peers.Registry.InitWith finds and makes keys. Every function must be set.
type InitKeys struct {
	// Find returns the signer at hand for a key of ours, though it may hold another. The key
	// is zero if we do not know it yet. If there is no signer, the error wraps peers.ErrNoKey.
	Find func(context.Context, sign.Key) (sign.Signer, error)
	// First finds or makes the key for a new identity.
	First func(context.Context) (sign.Signer, error)
	// Next makes a key to replace ours, calls change with it, and keeps it if that succeeds.
	Next func(change func(next sign.Signer) error) error
	// Chosen, if not nil, replaces our key without a call to Next. Find must return it too.
	Chosen sign.Signer
}
