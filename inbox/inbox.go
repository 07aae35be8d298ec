// Package inbox is a murmuration's inbox and outbox: the gate that judges every
// signal, what may be signed on top of one that passed, and the threads and
// agreements that follow from them.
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

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// Errors that callers may act on, besides the gate's codes.
var (
	// ErrNotFound means that no such signal is on file.
	ErrNotFound = errors.New("no such signal")
	// ErrConflict means that other content is on file under the same sender and id.
	ErrConflict = errors.New("another signal is on file under this sender and id")
	// ErrNotAllowed means that a signal may not follow the one that it builds on.
	ErrNotAllowed = errors.New("not allowed")
	// ErrAgreementExists means that an agreement's id is taken.
	ErrAgreementExists = errors.New("the agreement id is taken")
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
}

// A Box is the signals in one store. It is safe for concurrent use, also with
// other processes.
type Box struct {
	store    store.Store
	registry *peers.Registry
	now      func() time.Time
	memo     memo

	randMu sync.Mutex
	rand   io.Reader
}

// New returns the box in a store, which trusts whom the registry trusts.
func New(s store.Store, registry *peers.Registry, opts Options) *Box {
	b := &Box{store: s, registry: registry, now: opts.Now, rand: cmp.Or(opts.Rand, rand.Reader)}
	if b.now == nil {
		b.now = time.Now
	}
	b.memo.capacity = cmp.Or(opts.CacheBytes, limits.Cache)
	return b
}

// A side is the inbox or the outbox.
type side string

const (
	received side = "flyway/inbox"
	sent     side = "flyway/outbox"
)

func (s side) opposite() side {
	if s == received {
		return sent
	}
	return received
}

// folder holds the signals with one peer, or with all if peer is zero.
func (s side) folder(peer did.DID) string {
	if peer.IsZero() {
		return string(s)
	}
	return string(s) + "/" + peer.Path()
}

func (s side) path(peer did.DID, id string) string {
	return string(s) + "/" + peer.Path() + "/" + id + ".yaml"
}
