// Package inbox is a murmuration's inbox and outbox: the signals that pass the
// gate, what may be signed on top of them, and the threads, agreements and agenda
// that follow.
//
// Only the gate makes a [Signal]. It needs no network and no private key, and
// it refuses with a [*Refusal] whose [Code] names the first step that failed.
// The methods that sign write the outbox and stop there; package transport
// delivers.
package inbox

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// Errors that callers may act on, besides the gate's codes.
var (
	// ErrNotFound means that no such signal is on file.
	ErrNotFound = gate.ErrAbsent
	// ErrConflict means that other content is on file under the same sender and id.
	ErrConflict = claim.ErrConflict
	// ErrNotAllowed means that a signal may not follow the one that it builds on.
	ErrNotAllowed = errors.New("not allowed")
	// ErrAgreementExists means that an agreement's id is taken.
	ErrAgreementExists = errors.New("the agreement id is taken")
	// ErrIncomplete means that an agreement lacks a signature, or a key to check one.
	ErrIncomplete = errors.New("the agreement is incomplete")
	// ErrIdempotencyKey means that a key was used before, for other content.
	ErrIdempotencyKey = errors.New("the idempotency key is taken")
)

// Options configure a [Box].
type Options struct {
	// Now is the clock; time.Now if nil.
	Now func() time.Time
	// Rand makes ids; crypto/rand if nil.
	Rand io.Reader
	// CacheBytes bounds the memory that remembers which bytes verified under which
	// key: 64 MiB if zero, none if negative. It never changes a verdict.
	CacheBytes int
	// Progress, if set, hears how many records have been read while the index is
	// rebuilt or is far behind. It must not use the box.
	Progress func(records int)
}

// A Box is the signals in one store. It is safe for concurrent use, also with
// other processes.
type Box struct {
	*shared
	// key is the idempotency key of a box from [Box.Once].
	key string
}

// shared is what a box has in common with those that [Box.Once] makes of it.
type shared struct {
	store    store.Store
	registry *peers.Registry
	now      func() time.Time
	memo     *gate.Memo
	index    *index.Index

	randMu sync.Mutex
	rand   io.Reader
}

// New returns the box in a store, which trusts whom the registry trusts.
func New(s store.Store, registry *peers.Registry, opts Options) *Box {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &Box{shared: &shared{
		store: strict.Wrap(s), registry: registry, now: opts.Now, rand: cmp.Or(opts.Rand, rand.Reader),
		memo: gate.NewMemo(cmp.Or(opts.CacheBytes, limits.Cache)), index: index.New(s, opts.Progress),
	}}
}
