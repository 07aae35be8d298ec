// Package peers keeps identities, ours and others', and the recognitions that
// are flyway's only act of trust.
//
// A [Registry] creates our identity, changes its key, and changes whom we
// recognize. [Registry.Load] returns a [Trust], which says which key counts for
// whom, and what the signature of a key that has ended is still worth. An
// [Identity] from [ReadIdentity], [Resolve] or [ParseIdentity] is only
// consistent with itself, and a [Directory] is only a list: neither is trusted
// until it is recognized.
package peers

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// Errors that callers may act on.
var (
	ErrNoIdentity     = errors.New("no flyway identity")
	ErrBadIdentity    = errors.New("invalid identity")
	ErrInitialized    = errors.New("already initialized")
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

	self      atomic.Pointer[Identity]
	history   watched[*keyring.History]
	roster    watched[*roster]
	selfKeys  lastParse[succession]
	parts     memo[keyring.Part, []keyring.Digest]
	histories memo[keyring.Digest, *keyring.History]
	records   memo[keyring.Digest, *ownRecord]
	archives  memo[string, Former]
	profiles  memo[profileCheck, *keyring.SignedProfile]
}

// New returns the registry in a store. It reads nothing yet.
func New(s store.Store, opts Options) *Registry {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &Registry{store: s, now: opts.Now}
}

// optional returns nil for a record that does not exist, and never for one that does.
func (r *Registry) optional(ctx context.Context, name string, limit int) ([]byte, error) {
	data, err := r.store.Get(ctx, name, limit)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, nil
	case err == nil && data == nil:
		return []byte{}, nil
	}
	return data, err
}

// keep saves bytes that are about to be overwritten, named by their content.
func (r *Registry) keep(ctx context.Context, folder, extension string, data []byte) error {
	if data == nil {
		return nil
	}
	sum := sha256.Sum256(data)
	err := r.store.Create(ctx, fmt.Sprintf("%s/%x%s", folder, sum[:16], extension), data)
	if errors.Is(err, store.ErrExists) {
		return nil
	}
	return err
}

// overwrite replaces a YAML record, and keeps what it held in a folder.
func (r *Registry) overwrite(ctx context.Context, name, folder string, data []byte) error {
	old, err := r.optional(ctx, name, limits.Record)
	if err != nil || bytes.Equal(old, data) {
		return err
	}
	if err := r.keep(ctx, folder, ".yaml", old); err != nil {
		return err
	}
	return store.Replace(ctx, r.store, name, old, data)
}

// seal signs a record, unless it could not be read back.
func seal(ctx context.Context, signer sign.Signer, key sign.Key, domain sign.Domain, tree jsonv.Object) (jsonv.Object, error) {
	top := record.Read(tree, nil)
	top.Signable()
	if err := top.Err(); err != nil {
		return nil, err
	}
	limit := limits.Record
	if domain == sign.Archive {
		limit = limits.Peers
	}
	// Room for the signature block and the file's comment lines.
	if size := max(len(codec.YAML(tree)), len(codec.JSON(tree))) + 4096; size > limit {
		return nil, fmt.Errorf("the record would be about %d bytes, and the limit is %d", size, limit)
	}
	return keyring.Sign(ctx, signer, key.ID, domain, tree, "signature")
}

func verify(key sign.Key, domain sign.Domain, tree jsonv.Object) error {
	return keyring.Verify(key, domain, tree, "signature")
}

func parseObject(data []byte, limit int) (jsonv.Object, error) {
	document, err := codec.ParseYAML(data, limit)
	if err != nil {
		return nil, err
	}
	top := record.Read(document, nil)
	return top.Object(), top.Err()
}

func sameJSON(a, b jsonv.Object) bool {
	x, errX := sign.Digest(jsonv.Marshal(a))
	y, errY := sign.Digest(jsonv.Marshal(b))
	return errX == nil && errY == nil && x == y
}
