package peers

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/signing"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Vouching and committing to a recovery key each add an entry to our key history, and keep our key.

// VouchOptions are the choices in vouching.
type VouchOptions struct {
	// Only, if set, has the ids of the signals or agreements, or the digests, to vouch
	// for. What falls under a declared theft, and what no signal in our outbox carries,
	// is vouched for only when it is named here.
	Only []string
	// DryRun only reports what would be vouched for.
	DryRun bool
}

// A Vouching is the outcome of [Registry.Vouch].
type Vouching struct {
	// Entry is the new entry of our key history. It is zero if none was made.
	Entry KeyEntry `json:"entry,omitzero"`
	// Vouched may also hold the kinds "recognition", "archive" and "withdrawal", for
	// our own records of trust.
	Vouched []Signature `json:"vouched"`
	// Skipped fall under a declared theft, and were not named.
	Skipped []Signature `json:"skipped,omitempty"`
	// PassedOver are carried by no signal in our outbox, and were not named.
	PassedOver []Signature `json:"passedOver,omitempty"`
}

// Vouch vouches for what an ended key of ours signed and no list holds, such as
// signals that a colleague sent from a clone that had not heard of a rotation. Have
// a person check them first: anyone with the old key could have put them there.
func (r *Registry) Vouch(
	ctx context.Context, signer sign.Signer, auditor Auditor, opts VouchOptions,
) (*Vouching, error) {
	result, err := retry(ctx, r, signer, auditor, func(c change) (*Vouching, error) { return c.vouch(ctx, opts) })
	if err != nil || result.Entry.Sequence == 0 {
		return result, err
	}
	// Entries of peers.yaml that have just been vouched for are signed again by our key.
	return result, r.finishKeyChange(ctx, signer)
}

func (c change) vouch(ctx context.Context, opts VouchOptions) (*Vouching, error) {
	entry, err := c.sameKeyEntry(keyring.Vouch)
	if err != nil {
		return nil, err
	}
	result, err := c.planVouching(ctx, opts.Only)
	if err != nil {
		return nil, err
	}
	if len(result.Vouched) == 0 {
		return result, nil
	}
	var digests []keyring.Digest
	for _, s := range result.Vouched {
		digests = append(digests, s.digest())
	}
	entry.Vouches = keyring.DescribeList(digests)
	// A dry run stops here, so that our key signs nothing that a person has not yet checked.
	if opts.DryRun {
		return result, c.fitEntry(ctx, c.self.keys(), &entry, signing.RehearseDry)
	}
	if err := c.approve(ctx, c.self.keys(), &entry, PlannedEntry{Vouched: result.Vouched}); err != nil {
		return nil, err
	}
	if _, err := c.registry.writeList(ctx, layout.VouchLists, digests, noHeartbeat); err != nil {
		return nil, err
	}
	made, err := c.appendEntry(ctx, entry)
	if err != nil {
		return nil, err
	}
	result.Entry = *made
	return result, nil
}

// planVouching sorts those of our signatures that are not valid into the lists of a
// [Vouching]. It writes nothing.
func (c change) planVouching(ctx context.Context, only []string) (*Vouching, error) {
	all, err := c.ownSignatures(ctx, noHeartbeat)
	if err != nil {
		return nil, err
	}
	own, err := c.ownKeys(ctx)
	if err != nil {
		return nil, err
	}
	sent := sentAmong(all, func(s Signature) bool { return s.Standing.Valid() || !own.Stolen(s.Key) })
	invalid := slices.DeleteFunc(all, func(s Signature) bool { return s.Standing.Valid() })
	named, unknown := namedAmong(invalid, only)
	if len(unknown) > 0 {
		return nil, fmt.Errorf("nothing of ours that needs vouching for has the id %s", record.Quote(unknown[0]))
	}
	result := &Vouching{Vouched: []Signature{}}
	seen := digestSet{}
	for _, s := range invalid {
		if len(only) > 0 && !named(s) {
			continue
		}
		if !seen.add(s.mark()) {
			continue
		}
		stolen := own.Stolen(s.Key)
		switch {
		case named(s), !stolen && sent(s):
			result.Vouched = append(result.Vouched, s)
		case !stolen:
			result.PassedOver = append(result.PassedOver, s)
		case s.Standing == sign.Stray:
			result.Skipped = append(result.Skipped, s)
		}
	}
	return result, nil
}

// CommitRecovery commits our key history to a recovery key, which can later replace
// a lost or stolen key, and undo a thief's changes. Keep its private half away from
// the repository and from the working key. current must hold the recovery key in
// force, and is nil if there is none; otherwise the error is [ErrRecoveryKey].
// A peer is protected from when it next follows our keys.
func (r *Registry) CommitRecovery(
	ctx context.Context, signer sign.Signer, auditor Auditor, next ed25519.PublicKey, current sign.Signer,
) (*KeyEntry, error) {
	if len(next) != ed25519.PublicKeySize {
		return nil, errors.New("the recovery key is not an Ed25519 public key")
	}
	return retry(ctx, r, signer, auditor, func(c change) (*KeyEntry, error) {
		return c.commitRecovery(ctx, next, current)
	})
}

func (c change) commitRecovery(ctx context.Context, next ed25519.PublicKey, current sign.Signer) (*KeyEntry, error) {
	entry, err := c.sameKeyEntry(keyring.Recovery)
	if err != nil {
		return nil, err
	}
	h := c.self.keys()
	if current != nil {
		if err := checkRecovery(h, current); err != nil {
			return nil, err
		}
		entry.Endorser = current
	} else if !h.Head().Recovery.IsZero() {
		return nil, fmt.Errorf("%w: we have one, and only it can endorse another", ErrRecoveryKey)
	}
	if h.Find(next) >= 0 {
		return nil, errors.New("the recovery key may not be a key that we sign with, or once did")
	}
	entry.Commit = next
	if err := c.approve(ctx, h, &entry, PlannedEntry{}); err != nil {
		return nil, err
	}
	return c.appendEntry(ctx, entry)
}

// checkRecovery returns [ErrRecoveryKey] unless a signer holds the recovery key in force.
func checkRecovery(h *keyring.History, recovery sign.Signer) error {
	want, got := h.Head().Recovery, keyring.Commitment(recovery.Public())
	switch {
	case want.IsZero():
		return fmt.Errorf("%w: our key history commits to none", ErrRecoveryKey)
	case want != got:
		return fmt.Errorf("%w: our key history commits to the one with the hash %s, and this one has %s",
			ErrRecoveryKey, want, got)
	}
	return nil
}

// sameKeyEntry starts an entry of our key history that keeps our key.
func (c change) sameKeyEntry(reason string) (keyring.Change, error) {
	if c.self.outdatedHistory() != nil {
		return keyring.Change{}, errOutdatedHistory()
	}
	return keyring.Change{
		At:       c.registry.now(),
		Reason:   reason,
		Signer:   c.signer,
		KeyID:    c.self.key.ID,
		Endorser: c.signer,
	}, nil
}

func errOutdatedHistory() error {
	return fmt.Errorf("our key is not the last one in %s, as after a change by older software; rotate it first",
		layout.KeyHistory)
}

// appendEntry commits an entry from sameKeyEntry. That ends no key, so there is no scan
// that could miss a signal which is written meanwhile.
func (c change) appendEntry(ctx context.Context, entry keyring.Change) (*KeyEntry, error) {
	longer, err := c.self.keys().Append(ctx, entry)
	if err != nil {
		return nil, err
	}
	data, err := longer.File(keyring.Pending{Statement: jsonObject(c.self.statement)})
	if err != nil {
		return nil, err
	}
	if err := c.commitHistory(ctx, func(func()) ([]byte, error) { return data, nil }); err != nil {
		return nil, err
	}
	made := lastEntry(longer)
	return &made, nil
}
