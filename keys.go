package flyway

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/drafts"
	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

// The choices in changing our keys.
type (
	// RotateOptions are the choices in [Murmuration.Rotate]. Next holds the new key. Lost and
	// Recovery do without the old key, Stolen and Disown declare a theft, and DryRun only reports.
	// People is our rule from then on.
	RotateOptions = peers.RotateOptions
	// VouchOptions are the choices in [Murmuration.Vouch]. Only names what to vouch for,
	// and DryRun only reports.
	VouchOptions = peers.VouchOptions
)

// Rotate replaces our key. The old one endorses the new, which vouches for the
// signals in our outbox and the terms that they co-sign, so a peer only has to
// recognize us again. With opts.Recovery or opts.Lost the old key is not needed.
//
// If the key is in flyway/keys, Rotate makes the new one there and keeps the old
// beside it. Otherwise set opts.Next, and have [Options].SignerFor know that key
// first. opts may be nil.
//
// opts.People names our people. That, and any rotation under a rule that the recovery key does not
// endorse, returns a [*DraftError] until enough have approved. Meanwhile this clone signs only endings.
//
// Of racing calls one wins, and the rest get [peers.ErrRotated]. After a failure or a
// kill, either the old key is still ours, or the next call that signs finishes the change.
func (m *Murmuration) Rotate(ctx context.Context, opts *RotateOptions) (*peers.Rotation, error) {
	m = m.forRun(orZero(opts).DryRun)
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
	old, err := m.findSigner(ctx, self.Key())
	if err != nil {
		needsOldKey := !o.Lost && o.Recovery == nil
		if needsOldKey || errors.Is(err, ErrKeyFromGit) {
			return nil, err
		}
		old = nil
	}
	if o.Next != nil || o.DryRun { // so there is no key to make
		result, err := m.rotateOrDraft(ctx, old, o, nil)
		nextIsOurs := o.Next != nil && o.Next.Public().Equal(self.Key().Public)
		if nextIsOurs && errors.Is(err, peers.ErrWrongSigner) {
			err = errors.New("the new key is ours already, so an earlier rotation finished; " +
				"sign with that key from now on")
		}
		return result, err
	}
	var result *peers.Rotation
	err = m.withNewKey(func(next sign.Signer) (err error) {
		o.Next = next
		staging, _ := next.(stagingSigner)
		result, err = m.rotateOrDraft(ctx, old, o, staging.stage)
		return err
	})
	return result, err
}

// rotateOrDraft rotates, or drafts that. stage is set if we made the new key, and puts it on disk.
func (m *Murmuration) rotateOrDraft(
	ctx context.Context, old sign.Signer, o RotateOptions, stage func() error,
) (*peers.Rotation, error) {
	result, err := m.registry.Rotate(ctx, old, m.box, o)
	if !errors.Is(err, ErrNeedsApproval) {
		return result, err
	}
	if o.Profile != nil {
		return nil, errors.New("a rotation that people approve cannot also change what we say of ourselves")
	}
	keys := drafts.Keys{Next: o.Next.Public(), People: o.People, Stolen: o.Stolen, Named: o.Disown}
	if o.Recovery != nil {
		keys.Recovery = o.Recovery.Public()
	}
	done, err := m.draftKeyChange(ctx, drafts.Rotate, keys, keysAtHand{old, o.Next, o.Recovery}, stage)
	return done.rotation, err
}

// CommitRecovery commits to a recovery key, which can later replace a lost or
// stolen key and undo a thief's changes. current holds the recovery key in force,
// and is nil if there is none. A peer is protected once it has followed our keys.
func (m *Murmuration) CommitRecovery(
	ctx context.Context, next ed25519.PublicKey, current sign.Signer,
) (*peers.KeyEntry, error) {
	signer, err := m.signer(ctx)
	if err != nil {
		return nil, err
	}
	entry, err := m.registry.CommitRecovery(ctx, signer, m.box, next, current)
	if !errors.Is(err, ErrNeedsApproval) {
		return entry, err
	}
	done, err := m.draftKeyChange(ctx, drafts.Recovery, drafts.Keys{Next: next}, keysAtHand{ours: signer}, nil)
	return done.entry, err
}

// MakeRecoveryKey is [Murmuration.CreateKey] followed by [Murmuration.CommitRecovery].
//
// Repeating it finishes a call that was interrupted, and after one that finished it
// returns the same entry. So it takes a key that is in the file already, unless the key has
// served us in any other way, or is not committed to yet and another user may read it.
func (m *Murmuration) MakeRecoveryKey(ctx context.Context, file string, current sign.Signer) (*peers.KeyEntry, error) {
	// Without our own key the commit must fail, so make no file.
	if _, err := m.signer(ctx); err != nil {
		return nil, err
	}
	next, err := m.CreateKey(file)
	made := err == nil
	if errors.Is(err, fs.ErrExist) {
		keyfile.Tidy(file)
		next, err = asSigner(keyfile.Adopt(file, m.opts.Dir))
	}
	if errors.Is(err, keyfile.ErrNotOnlyOurs) && m.isRecoveryKey(ctx, file) {
		// No file is private on FAT. This one is committed to already, so nothing new is trusted.
		m.warn(keyfile.Exposures(file))
		next, err = ReadKey(file)
	}
	if err != nil {
		return nil, err
	}
	if current != nil && current.Public().Equal(next.Public()) {
		return nil, fmt.Errorf("%s holds the recovery key that is to be replaced; name a new file", file)
	}
	if entry, err := m.committedTo(ctx, file, next.Public()); entry != nil || err != nil {
		return entry, err
	}
	entry, err := m.CommitRecovery(ctx, next.Public(), current)
	refused := errors.Is(err, peers.ErrRecoveryKey) || errors.Is(err, peers.ErrWrongSigner)
	if !refused {
		return entry, err // the file stays even after an error, since the commit may have gone through
	}
	// A racing call may have committed to the same file.
	if entry, err := m.committedTo(ctx, file, next.Public()); entry != nil || err != nil {
		return entry, err
	}
	if made {
		_ = os.Remove(file) // a file that protects nothing would mislead
	}
	return nil, err
}

// isRecoveryKey reports whether a file is known to hold the recovery key that is in force.
func (m *Murmuration) isRecoveryKey(ctx context.Context, file string) bool {
	key, err := ReadKey(file)
	if err != nil {
		return false
	}
	entry, _ := m.committedTo(ctx, file, key.Public())
	return entry != nil
}

// committedTo returns the entry that made a key our recovery key, or nil if none did. It
// fails if another key has replaced that one.
func (m *Murmuration) committedTo(ctx context.Context, file string, key ed25519.PublicKey) (*peers.KeyEntry, error) {
	history, err := m.KeyHistory(ctx, m.self)
	if err != nil {
		return nil, err
	}
	commitment := keyring.Commitment(key).String()
	first := slices.IndexFunc(history, func(e peers.KeyEntry) bool { return e.Recovery == commitment })
	switch {
	case first < 0:
		return nil, nil
	case history[len(history)-1].Recovery != commitment:
		return nil, fmt.Errorf("%s holds a recovery key that has been replaced; name a new file", file)
	}
	return &history[first], nil
}

// Vouch makes valid what an ended key of ours signed and no later key has vouched for, such
// as signals that a colleague sent from a clone that had not heard of a rotation. Anyone
// with the old key could have made those, so have a person check a dry run first.
// opts may be nil.
func (m *Murmuration) Vouch(ctx context.Context, opts *VouchOptions) (*peers.Vouching, error) {
	m = m.forRun(orZero(opts).DryRun)
	signer, err := m.signer(ctx)
	if err != nil {
		return nil, err
	}
	result, err := m.registry.Vouch(ctx, signer, m.box, orZero(opts))
	if !errors.Is(err, ErrNeedsApproval) {
		return result, err
	}
	args := drafts.Keys{Named: orZero(opts).Only}
	done, err := m.draftKeyChange(ctx, drafts.Vouch, args, keysAtHand{ours: signer}, nil)
	return done.vouching, err
}

// KeyHistory returns our key history, or a peer's as far as we have followed it.
func (m *Murmuration) KeyHistory(ctx context.Context, id DID) ([]peers.KeyEntry, error) {
	trust, err := m.registry.Load(ctx)
	if err != nil {
		return nil, err
	}
	return trust.History(ctx, id)
}
