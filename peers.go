package flyway

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport/git"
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
	return m.resolveAt(ctx, id, "")
}

// resolveAt is Resolve at a branch on github.com, or at the usual place if branch is "".
func (m *Murmuration) resolveAt(ctx context.Context, id DID, branch string) (*peers.Identity, error) {
	opts := did.ResolveOptions{HTTPClient: m.opts.HTTPClient, AllowPrivate: m.opts.AllowPrivate, Branch: branch}
	return peers.Resolve(ctx, id, opts)
}

// Recognize pins a peer's key, so that its signals pass the gate and we can send
// to it. Recognizing again follows the endorsed changes of its key; any other
// change is a [*peers.KeyChange] error unless forced. opts may be nil.
func (m *Murmuration) Recognize(
	ctx context.Context, peer *peers.Identity, opts *RecognizeOptions,
) (*peers.Recognition, error) {
	signer, err := m.signer(ctx)
	if err != nil {
		return nil, err
	}
	return m.registry.Recognize(ctx, signer, m.box, peer, orZero(opts))
}

// RecognizeFolder is Recognize for the murmuration whose repository is at path. That
// folder becomes a route to the peer, unless it holds an older copy of the peer's keys
// than we have. docs/delivery.md says which route a signal takes.
func (m *Murmuration) RecognizeFolder(
	ctx context.Context, path string, opts *RecognizeOptions,
) (*peers.Recognition, error) {
	peer, err := identityIn(ctx, path)
	if err != nil {
		return nil, err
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

// identityIn reads the identity of the repository in a folder.
func identityIn(ctx context.Context, folder string) (*peers.Identity, error) {
	dir, err := store.OpenDir(folder)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	identity, err := peers.ReadIdentity(ctx, strict.Wrap(dir))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", folder, err)
	}
	return identity, nil
}

// Follow takes the endorsed changes of a recognized peer's keys, and a later signed
// profile. It is safe to run without a person's say: it never forces, brings back no
// peer that we have unrecognized, and moves no inbox URL. A change that a person must
// confirm is a [*peers.KeyChange] error, and goes on the agenda. If nothing is new it
// writes nothing, and only a change in the peer's keys needs ours.
func (m *Murmuration) Follow(ctx context.Context, id DID) (*peers.Recognition, error) {
	peer, err := m.recognized(ctx, id)
	if err != nil {
		return nil, err
	}
	copies, err := m.identitiesOf(ctx, peer)
	if err != nil {
		return nil, err
	}
	var result *peers.Recognition
	for _, found := range copies {
		r, err := m.followCopy(ctx, found)
		if err != nil {
			return nil, err
		}
		if result == nil || len(r.Followed) > 0 {
			result = r
		}
	}
	return result, m.noteUnendorsed(ctx, id, nil)
}

// followCopy is Follow for one copy of a peer's identity.
func (m *Murmuration) followCopy(ctx context.Context, found *peers.Identity) (*peers.Recognition, error) {
	r, err := m.registry.Follow(ctx, m.signer, m.box, found)
	if change, ok := errors.AsType[*peers.KeyChange](err); ok {
		if noteErr := m.noteUnendorsed(ctx, found.DID(), change); noteErr != nil {
			err = errors.Join(err, noteErr)
		}
	}
	return r, err
}

// noteUnendorsed puts a change of key on the agenda or, if it is nil, takes it off.
func (m *Murmuration) noteUnendorsed(ctx context.Context, id DID, change *peers.KeyChange) error {
	// It is looked up again, since following an earlier copy may have changed it.
	peer, err := m.recognized(ctx, id)
	if err != nil {
		return err
	}
	return ledger.NoteUnendorsed(ctx, m.records, peer, change)
}

// recognized returns our recognition of a peer.
func (m *Murmuration) recognized(ctx context.Context, id DID) (peers.Peer, error) {
	trust, err := m.registry.Load(ctx)
	if err != nil {
		return peers.Peer{}, err
	}
	return trust.Peer(ctx, id)
}

// identitiesOf reads what a peer publishes now, and also the identity in its folder, since
// either copy may be the later. It fails only if it finds neither.
func (m *Murmuration) identitiesOf(ctx context.Context, peer peers.Peer) ([]*peers.Identity, error) {
	folder, err := m.courier.Folder(ctx, peer.DID)
	if err != nil {
		return nil, err
	}
	var copies []*peers.Identity
	published, err := m.fetchIdentity(ctx, peer)
	if err == nil {
		copies = append(copies, published)
	}
	if folder == "" {
		return copies, err
	}
	local, localErr := identityIn(ctx, folder)
	if localErr == nil && local.DID() == peer.DID {
		return append(copies, local), nil
	}
	if err != nil && localErr != nil {
		err = fmt.Errorf("%w; nor from its folder: %w", err, localErr)
	}
	return copies, err
}

// fetchIdentity reads a peer's identity at its git URL if we have one, and otherwise where
// its DID says.
func (m *Murmuration) fetchIdentity(ctx context.Context, peer peers.Peer) (found *peers.Identity, err error) {
	if peer.GitURL != "" {
		found, err = git.New(git.Options{Logger: m.opts.Logger}).Identity(ctx, peer.GitURL)
	} else {
		found, err = m.resolveAt(ctx, peer.DID, peer.Branch)
	}
	if err != nil {
		return nil, err
	}
	if found.DID() != peer.DID {
		return nil, fmt.Errorf("the place where we follow %s now holds the identity of %s", peer.DID, found.DID())
	}
	return found, nil
}

// Unrecognize ends our trust in a peer. Nothing more from it is valid, and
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

// orZero returns the options that a caller gave, or the defaults for nil.
func orZero[T any](opts *T) T {
	if opts == nil {
		opts = new(T)
	}
	return *opts
}
