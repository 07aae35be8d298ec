package flyway

import (
	"context"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// DID returns our DID.
func (m *Murmuration) DID() DID { return m.self }

// Identity returns our identity, for a peer in the same process to recognize.
func (m *Murmuration) Identity(ctx context.Context) (*peers.Identity, error) {
	return peers.ReadIdentity(ctx, strict.Wrap(m.opts.Store))
}

// Resolve fetches the identity that a DID names, over HTTPS. It is not trusted
// until it is recognized. For one in a folder, see [Murmuration.RecognizeFolder].
func (m *Murmuration) Resolve(ctx context.Context, id DID) (*peers.Identity, error) {
	return peers.Resolve(ctx, id, did.ResolveOptions{HTTPClient: m.opts.HTTPClient, AllowPrivate: m.opts.AllowPrivate})
}

// Recognize pins a peer's key, so that its signals pass the gate and we can send
// to it. Recognizing again follows the endorsed changes of its key; any other
// change is a [*peers.KeyChange] error unless forced. opts may be nil.
func (m *Murmuration) Recognize(ctx context.Context, peer *peers.Identity, opts *RecognizeOptions) (*peers.Recognition, error) {
	signer, err := m.signer(ctx)
	if err != nil {
		return nil, err
	}
	return m.registry.Recognize(ctx, signer, m.box, peer, orZero(opts))
}

// RecognizeFolder is Recognize for the murmuration whose repository is at path. That
// folder becomes a route to the peer, unless it is a stale copy. See [transport.Routes].
func (m *Murmuration) RecognizeFolder(ctx context.Context, path string, opts *RecognizeOptions) (*peers.Recognition, error) {
	dir, err := store.OpenDir(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	peer, err := peers.ReadIdentity(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r, err := m.Recognize(ctx, peer, opts)
	if err != nil || r.Stale {
		return r, err
	}
	if err := m.courier.SetFolder(ctx, r.DID, path); err != nil {
		return r, fmt.Errorf("%s is recognized, but its folder is not stored, so recognize it again: %w", r.DID, err)
	}
	return r, nil
}

// Unrecognize withdraws our trust in a peer. Nothing more from it is valid, and
// what is on file stays as history, so agreements and exits stand. reason may be empty.
func (m *Murmuration) Unrecognize(ctx context.Context, peer DID, reason string) (*peers.Withdrawal, error) {
	signer, err := m.signer(ctx)
	if err != nil {
		return nil, err
	}
	return m.registry.Unrecognize(ctx, signer, m.box, peer, reason)
}

// Peers returns the registry underneath, to look peers up or to change the
// inbox URL that we advertise.
func (m *Murmuration) Peers() *peers.Registry { return m.registry }

func orZero[T any](opts *T) T {
	if opts == nil {
		opts = new(T)
	}
	return *opts
}
