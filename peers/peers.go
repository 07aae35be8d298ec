// Package peers keeps identities, ours and others', and the recognitions that
// are flyway's only act of trust.
//
// A [Registry] creates our identity and changes whom we recognize.
// [Registry.Load] returns a [Trust], which says which key counts for whom. An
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

	self     lastParse[*Identity]
	roster   lastParse[*roster]
	selfKeys lastParse[[]sign.Key]
}

// New returns the registry in a store. It reads nothing yet.
func New(s store.Store, opts Options) *Registry {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &Registry{store: s, now: opts.Now}
}

// lastParse skips parsing and verifying while the bytes stay the same. The
// files are still read each time, so a change is always noticed.
type lastParse[T any] struct {
	last atomic.Pointer[parsed[T]]
}

type parsed[T any] struct {
	inputs [2][]byte
	value  T
}

func (l *lastParse[T]) get(a, b []byte, parse func() (T, error)) (T, error) {
	if p := l.last.Load(); p != nil && bytes.Equal(p.inputs[0], a) && bytes.Equal(p.inputs[1], b) {
		return p.value, nil
	}
	value, err := parse()
	if err == nil {
		l.last.Store(&parsed[T]{[2][]byte{a, b}, value})
	}
	return value, err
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
	block, err := sign.Sign(ctx, signer, key.ID, domain, jsonv.Marshal(tree))
	if err != nil {
		return nil, err
	}
	return tree.With("signature", record.Block(block).Object()), nil
}

func signatureOf(tree jsonv.Object) (sign.Block, error) {
	field := record.Read(tree, nil).Key("signature")
	return sign.Block(field.Block()), field.Err()
}

func verify(key sign.Key, domain sign.Domain, tree jsonv.Object) error {
	block, err := signatureOf(tree)
	if err != nil {
		return fmt.Errorf("%w: %w", sign.ErrInvalid, err)
	}
	return key.Verify(domain, jsonv.Marshal(tree.Without("signature")), block)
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
