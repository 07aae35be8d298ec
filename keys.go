package flyway

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// The choices in changing our keys.
type (
	// RotateOptions are the choices in [Murmuration.Rotate].
	RotateOptions = peers.RotateOptions
	// VouchOptions are the choices in [Murmuration.Vouch].
	VouchOptions = peers.VouchOptions
)

// Rotate replaces our key. The old one endorses the new, which vouches for the
// signals in our outbox and the terms that they co-sign, so a peer only has to
// recognize us again. With opts.Recovery or opts.Lost the old key is not needed.
//
// If the key is in flyway/keys, Rotate makes the new one there and keeps the old
// beside it. Otherwise set opts.Next, and have [Options].SignerFor know that key
// first. opts may be nil. [peers.Registry.Rotate] says what a race or a kill leaves.
func (m *Murmuration) Rotate(ctx context.Context, opts *RotateOptions) (*peers.Rotation, error) {
	left, err := ledger.Left(ctx, m.records)
	if err != nil {
		return nil, err
	}
	result, err := m.rotate(ctx, orZero(opts))
	if result != nil {
		result.Left = left
	}
	return result, err
}

func (m *Murmuration) rotate(ctx context.Context, o RotateOptions) (*peers.Rotation, error) {
	self, err := m.registry.Self(ctx)
	if err != nil {
		return nil, err
	}
	old, err := m.atHand(ctx, self.Key())
	if err != nil {
		if !o.Lost && o.Recovery == nil || errors.Is(err, ErrKeyFromGit) {
			return nil, err
		}
		old = nil
	}
	if o.Next != nil || o.DryRun {
		result, err := m.registry.Rotate(ctx, old, m.box, o)
		if errors.Is(err, peers.ErrWrongSigner) && o.Next != nil && o.Next.Public().Equal(self.Key().Public) {
			err = errors.New("the new key is ours already, so an earlier rotation finished; sign with that key from now on")
		}
		return result, err
	}
	var result *peers.Rotation
	err = m.withNewKey(func(next sign.Signer) (err error) {
		o.Next = next
		result, err = m.registry.Rotate(ctx, old, m.box, o)
		return err
	})
	return result, err
}

// CommitRecovery commits to a recovery key, which can later replace a lost or
// stolen key and undo a thief's changes. current holds the recovery key in force,
// and is nil if there is none. A peer is protected once it has followed our keys.
func (m *Murmuration) CommitRecovery(ctx context.Context, next ed25519.PublicKey, current sign.Signer) (*peers.KeyEntry, error) {
	signer, err := m.signer(ctx)
	if err != nil {
		return nil, err
	}
	return m.registry.CommitRecovery(ctx, signer, m.box, next, current)
}

// Vouch vouches for what an ended key of ours signed and no list holds, as in a
// colleague's clone. Have a person check a dry run first. opts may be nil.
func (m *Murmuration) Vouch(ctx context.Context, opts *VouchOptions) (*peers.Vouching, error) {
	signer, err := m.signer(ctx)
	if err != nil {
		return nil, err
	}
	return m.registry.Vouch(ctx, signer, m.box, orZero(opts))
}

// KeyHistory returns our key history, or a peer's as far as we have followed it.
func (m *Murmuration) KeyHistory(ctx context.Context, id DID) ([]peers.KeyEntry, error) {
	trust, err := m.registry.Load(ctx)
	if err != nil {
		return nil, err
	}
	return trust.History(ctx, id)
}

// Follow takes the endorsed changes of a recognized peer's keys, and a later signed
// profile. It is safe to run without a person's say: it never forces, undoes no
// withdrawal, and moves no inbox URL. A change that a person must confirm is a
// [*peers.KeyChange] error. If nothing is new it writes nothing, and only a change
// in the peer's keys needs ours.
func (m *Murmuration) Follow(ctx context.Context, id DID) (*peers.Recognition, error) {
	trust, err := m.registry.Load(ctx)
	if err != nil {
		return nil, err
	}
	peer, err := trust.Peer(ctx, id)
	if err != nil {
		return nil, err
	}
	copies, err := m.identitiesOf(ctx, peer)
	var result *peers.Recognition
	for _, found := range copies {
		r, err := m.registry.Follow(ctx, m.signer, m.box, found)
		if err != nil {
			return nil, err
		}
		if result == nil || len(r.Followed) > 0 {
			result = r
		}
	}
	return result, err
}

// identitiesOf reads what a peer publishes now: at its git URL if we have one, and
// otherwise where its DID says. It also reads the peer's folder, since either copy
// may be the later. It fails only if it finds neither.
func (m *Murmuration) identitiesOf(ctx context.Context, peer peers.Peer) ([]*peers.Identity, error) {
	folder, err := m.courier.Folder(ctx, peer.DID)
	if err != nil {
		return nil, err
	}
	var found *peers.Identity
	if peer.GitURL != "" {
		found, err = git.New(git.Options{Logger: m.opts.Logger}).Identity(ctx, peer.GitURL)
	} else {
		found, err = peers.Resolve(ctx, peer.DID, did.ResolveOptions{HTTPClient: m.opts.HTTPClient, AllowPrivate: m.opts.AllowPrivate, Branch: peer.Branch})
	}
	if err == nil && found.DID() != peer.DID {
		err = fmt.Errorf("the place where we follow %s now holds the identity of %s", peer.DID, found.DID())
	}
	var copies []*peers.Identity
	if err == nil {
		copies = append(copies, found)
	}
	if folder != "" {
		local, localErr := identityIn(ctx, folder)
		if localErr == nil && local.DID() == peer.DID {
			return append(copies, local), nil
		}
		if err != nil && localErr != nil {
			err = fmt.Errorf("%w; nor from its folder: %w", err, localErr)
		}
	}
	return copies, err
}
