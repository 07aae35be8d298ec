// Package peers keeps identities, ours and others', and the recognitions that
// are flyway's only act of trust.
//
// Most programs need only package flyway, which calls this one. They meet this
// package's errors and result types there, and need none of its functions.
//
// A [Registry] creates our identity, changes its key, and changes whom we
// recognize. [Registry.Load] returns a [Trust], which says which key counts for
// whom, and what the signature of a key that has ended is still worth. An
// [Identity] from [ReadIdentity], [Resolve] or [ParseIdentity] is only
// consistent with itself, and a [Directory] is only a list: neither is trusted
// until it is recognized.
package peers

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/store"
)

// Errors that callers may act on.
var (
	ErrNoIdentity     = errors.New("no flyway identity")
	ErrBadIdentity    = errors.New("invalid identity")
	ErrInitialized    = errors.New("already initialized")
	ErrNoKey          = errors.New("no signing key")
	ErrWrongSigner    = errors.New("the signing key is not the one in our DID document")
	ErrUnrecognized   = errors.New("not a recognized peer")
	ErrBadRecognition = errors.New("the recognition does not hold")
	ErrWithdrawn      = errors.New("we have withdrawn our recognition")
	ErrRotated        = errors.New("another call has just changed our key")
	ErrRecoveryKey    = errors.New("this needs our recovery key")
	ErrFingerprint    = errors.New("the fingerprint does not match")
)

// Options configure a [Registry].
type Options struct {
	// Now is the clock; time.Now if nil.
	Now func() time.Time
}

// A Registry is the identity and recognitions in one store. It is safe for
// concurrent use, also with other processes.
type Registry struct {
	store store.Store
	now   func() time.Time

	// These only save parsing and verifying the same bytes again.
	self       atomic.Pointer[Identity]
	history    watched[*keyring.History]
	roster     watched[*peerList]
	formerKeys lastParse[formerKeys]
	parts      memo[keyring.Part, []keyring.Digest]
	histories  memo[keyring.Digest, *keyring.History]
	records    memo[keyring.Digest, *ownRecord]
	archives   memo[string, archive]
	profiles   memo[profileCheck, *keyring.SignedProfile]
}

// New returns the registry in a store. It reads nothing yet.
func New(s store.Store, opts Options) *Registry {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &Registry{store: strict.Wrap(s), now: opts.Now}
}
