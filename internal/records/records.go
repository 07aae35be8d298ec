// Package records reads what is on file, and puts it through the gate. It joins the
// gate to a store and to our recognitions, and draws no conclusions of its own.
package records

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// Records are one murmuration's files, with all that reading them needs. They are safe
// for concurrent use, also with other processes.
type Records struct {
	store    store.Store
	registry *peers.Registry
	now      func() time.Time
	memo     *gate.Memo
	index    *index.Index

	randMu sync.Mutex
	rand   io.Reader
}

// New returns the records in a store, which trust whom the registry trusts.
func New(
	s store.Store, registry *peers.Registry, now func() time.Time, rand io.Reader, memo *gate.Memo, x *index.Index,
) *Records {
	return &Records{store: strict.Wrap(s), registry: registry, now: now, rand: rand, memo: memo, index: x}
}

// Store returns the store, in which every failure to read is an error.
func (r *Records) Store() store.Store { return r.store }

// Registry returns our identity and recognitions.
func (r *Records) Registry() *peers.Registry { return r.registry }

// Index returns the index, which says which records to read for a question.
func (r *Records) Index() *index.Index { return r.index }

// Now reads the clock.
func (r *Records) Now() time.Time { return r.now() }

// NewID returns an id for a signal that is made at this time.
func (r *Records) NewID(at time.Time) (string, error) {
	var random [4]byte
	r.randMu.Lock()
	defer r.randMu.Unlock()
	if _, err := io.ReadFull(r.rand, random[:]); err != nil {
		return "", fmt.Errorf("making an id: %w", err)
	}
	return fmt.Sprintf("%013d-%x", at.UnixMilli(), random), nil
}

// A View is the records under the recognitions of one moment, so that one call judges
// all its records by the same keys.
type View struct {
	*Records
	Trust *peers.Trust
	Gate  gate.Gate
	pool  *approvalPool
}

// Current returns the view under our recognitions as they are now.
func (r *Records) Current(ctx context.Context) (View, error) {
	trust, err := r.registry.Load(ctx)
	if err != nil {
		return View{}, err
	}
	return r.Under(trust), nil
}

// Under returns the view under the given recognitions.
func (r *Records) Under(trust *peers.Trust) View {
	pool := &approvalPool{store: r.store}
	g := gate.Gate{Us: trust.Self().DID(), Keys: trustedKeys{trust}, Read: r.read, Approvals: pool.count, Memo: r.memo}
	return View{Records: r, Trust: trust, Gate: g, pool: pool}
}

// read fetches a signal's file for the gate.
func (r *Records) read(ctx context.Context, name string) (gate.Record, error) {
	data, err := r.store.Get(ctx, name, envelope.MaxSize)
	if errors.Is(err, store.ErrNotFound) {
		return gate.Record{}, fmt.Errorf("%w: %s does not exist", gate.ErrAbsent, name)
	}
	if err != nil && !store.Unusable(err) {
		return gate.Record{}, err
	}
	return ForGate(store.Record{Name: name, Data: data, Err: err}), nil
}

// ForGate converts a record that was read, or whose Err is [store.Unusable].
func ForGate(rec store.Record) gate.Record {
	r := gate.Record{Name: rec.Name, Data: rec.Data}
	if errors.Is(rec.Err, store.ErrTooLarge) {
		r.Fault = gate.Refuse(gate.TooLarge, "the file is over the limit of %d bytes", envelope.MaxSize)
	} else if rec.Err != nil {
		r.Fault = gate.Refuse(gate.Malformed, "%v", rec.Err)
	}
	return r
}

// trustedKeys answers the gate's questions about keys from our recognitions.
type trustedKeys struct{ trust *peers.Trust }

func (k trustedKeys) Pinned(ctx context.Context, id did.DID) (sign.Key, time.Time, error) {
	if self := k.trust.Self(); id == self.DID() {
		return self.Key(), time.Time{}, nil
	}
	peer, err := k.trust.Peer(ctx, id)
	return peer.Key, peer.RecognizedAt, asRefusal(err)
}

func (k trustedKeys) Ever(ctx context.Context, id did.DID) ([]sign.Key, error) {
	keys, err := k.trust.Keys(ctx, id)
	if Untrusted(err) {
		return nil, nil
	}
	return keys, err
}

func (k trustedKeys) Standing(ctx context.Context, id did.DID, s keyring.Signed) (sign.Standing, error) {
	standing, err := k.trust.Standing(ctx, id, peers.Signed(s))
	return standing, asRefusal(err)
}

func (k trustedKeys) Stolen(ctx context.Context, id did.DID, key sign.Key) (bool, error) {
	return k.trust.Stolen(ctx, id, key)
}

func (k trustedKeys) InHistory(ctx context.Context, id did.DID, key sign.Key) (bool, error) {
	return k.trust.InHistory(ctx, id, key)
}

func (k trustedKeys) Rule(ctx context.Context, id did.DID, key sign.Key) (*people.Rule, error) {
	rule, err := k.trust.Rule(ctx, id, key)
	return rule, asRefusal(err)
}

// asRefusal makes a verdict of an error about one peer's recognition.
func asRefusal(err error) error {
	switch {
	case errors.Is(err, peers.ErrUnrecognized):
		return gate.Refuse(gate.UnrecognizedSender, "%v", err)
	case errors.Is(err, peers.ErrBadRecognition):
		return gate.Refuse(gate.BadRecognition, "%s", gate.Cause(err, peers.ErrBadRecognition))
	}
	return err
}

// Untrusted reports whether err says that we have no good recognition of a peer.
func Untrusted(err error) bool {
	return errors.Is(err, peers.ErrUnrecognized) || errors.Is(err, peers.ErrBadRecognition)
}
