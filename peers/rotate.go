package peers

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/fence"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// RotateOptions are the choices in changing our key.
type RotateOptions struct {
	// Next holds the new key.
	Next sign.Signer
	// Recovery, if set, holds the recovery key, which then endorses the change in
	// place of the old key.
	Recovery sign.Signer
	// Lost makes the change without an endorsement, so peers must force it.
	Lost bool
	// Stolen declares a theft. Whatever any earlier key signed is then disowned unless
	// a list vouches for it. With Recovery, the lists that a thief may have made are
	// void: those since the key at hand came in or, if none is at hand, since the
	// recovery key last had a say.
	Stolen bool
	// Disown has the ids of signals, or of agreements, that the thief signed under any
	// key of ours. They are left off the vouch list, with the terms that only they
	// co-sign and the signals that co-sign them. It needs Stolen.
	Disown []string
	// DryRun only reports what would be vouched for.
	DryRun bool
	// Profile, if set, is what the identity says of itself from now on. Its DID must
	// be ours. The document or the statement may then be missing or damaged.
	Profile *Profile
}

// A Rotation is the outcome of changing our key.
type Rotation struct {
	// Entry is the new entry of our key history. It is zero after a dry run.
	Entry KeyEntry `json:"entry,omitzero"`
	// Old is the key that ended.
	Old sign.Key `json:"-"`
	// Signatures is how many signals and co-signatures the new key vouches for. After
	// a theft or a dry run, Vouched lists them.
	Signatures int         `json:"signatures"`
	Vouched    []Signature `json:"vouched,omitempty"`
	Disowned   []Signature `json:"disowned,omitempty"`
	// PassedOver are not vouched for, because no signal in our outbox carries them.
	// They stay held. After a theft, such signatures are in Disowned instead.
	PassedOver []Signature `json:"passedOver,omitempty"`
	// Skipped did not count before a theft was declared either, perhaps by the thief's
	// doing. [Registry.Vouch] takes the ids of any in these three that are truly ours.
	Skipped []Signature `json:"skipped,omitempty"`
	// NotOnFile has the ids in Disown that name nothing on file. So that no earlier
	// list vouches for them, the new key then stands only by what is on file.
	NotOnFile []string `json:"notOnFile,omitempty"`
	// Peers are those whose recognition the new key signs again.
	Peers []did.DID `json:"peers"`
}

// Rotate replaces our key with opts.Next. That vouches for the signals in our outbox
// and the terms that they co-sign, carries our signed profile over, and signs our
// recognitions again. signer holds the old key. It may be nil with Recovery or Lost,
// but another key than ours is [ErrWrongSigner]: the identity may have been planted.
// Of racing calls one wins, and the rest get [ErrRotated].
//
// Replacing the key history commits the change. After a failure before that, the
// old key is still ours; after a later one, the next call that signs finishes.
func (r *Registry) Rotate(ctx context.Context, signer sign.Signer, auditor Auditor, opts RotateOptions) (*Rotation, error) {
	if err := opts.validate(); err != nil {
		return nil, err
	}
	var old sign.Key
	for {
		t, err := r.Load(ctx)
		if opts.Profile != nil && (errors.Is(err, ErrNoIdentity) || errors.Is(err, ErrBadIdentity)) {
			t, err = r.salvaged(ctx, publicOf(signer))
		}
		if err != nil {
			return nil, err
		}
		if t.self.unfinished && t.self.history != nil && t.CheckSigner(opts.Next) == nil && !opts.DryRun {
			return &Rotation{Entry: t.self.lastEntry(), Peers: t.Listed()}, r.finish(ctx, opts.Next)
		}
		if old.Public != nil && !old.Equal(t.self.key) {
			return nil, fmt.Errorf("%w, to %s", ErrRotated, t.self.key)
		}
		old = t.self.key
		result, err := change{t, signer, auditor}.rotate(ctx, opts)
		if errors.Is(err, store.ErrChanged) {
			continue
		} else if err != nil || opts.DryRun {
			return result, err
		}
		if err := r.finish(ctx, opts.Next); err != nil {
			return nil, fmt.Errorf("our key is now %s, and the next call that signs will finish the change: %w", record.Quote(result.Entry.KeyID), err)
		}
		return result, nil
	}
}

func (o RotateOptions) validate() error {
	switch {
	case o.Next == nil && !o.DryRun:
		return errors.New("the signer for the new key is nil")
	case o.Lost && o.Recovery != nil:
		return errors.New("a change that the recovery key endorses needs no declaration of loss")
	case len(o.Disown) > 0 && !o.Stolen:
		return errors.New("only what a stolen key signed can be disowned")
	case o.Profile != nil:
		return o.Profile.Validate()
	}
	return nil
}

func publicOf(signer sign.Signer) ed25519.PublicKey {
	if signer == nil {
		return nil
	}
	return signer.Public()
}

func (id *Identity) lastEntry() KeyEntry { return id.History()[id.keys().Head().Sequence] }

func (c change) rotate(ctx context.Context, opts RotateOptions) (*Rotation, error) {
	own, err := c.ownKeys(ctx)
	if err != nil {
		return nil, err
	}
	base, entry, err := c.authorize(ctx, own, opts)
	if err != nil {
		return nil, err
	}
	result := &Rotation{Old: c.self.Key()}
	if opts.DryRun {
		_, err := c.choose(ctx, base, &entry, opts, result, func() {})
		return result, err
	}
	former := own.Keys()
	if slices.ContainsFunc(former, func(k sign.Key) bool { return k.Public.Equal(opts.Next.Public()) }) {
		return nil, errors.New("the new key is, or once was, our key; a rotation needs a fresh one")
	}
	if keyring.Commitment(opts.Next.Public()) == base.Head().Recovery {
		return nil, errors.New("the new key is our recovery key, which must stay apart")
	}
	key := newKey(c.self.DID(), opts.Next.Public(), append(base.Keys(), former...), c.self.document)
	entry.At, entry.Signer, entry.KeyID = c.registry.now(), opts.Next, key.ID
	pending, err := c.restate(ctx, opts, key)
	if err != nil {
		return nil, err
	}
	return result, c.extend(ctx, func(alive func()) ([]byte, error) {
		entry := entry // a second scan starts afresh
		chosen, err := c.choose(ctx, base, &entry, opts, result, alive)
		if err != nil {
			return nil, err
		}
		if entry.Vouches, err = c.registry.writeList(ctx, layout.VouchLists, chosen.vouched, alive); err != nil {
			return nil, err
		}
		// The entry names the profile, so that one write commits both and the file stays as it is.
		if profile, err := c.signedProfile(ctx, c.self.DID()); err != nil {
			return nil, err
		} else if profile != nil {
			entry.Profile = profile.Digest
		}
		if len(chosen.archived) > 0 {
			us := pin{Peer: Peer{DID: c.self.DID(), Key: key, RecognizedAt: entry.At}}
			if err := c.archive(ctx, opts.Next, key, ending{pin: us, marks: chosen.archived, listed: true}, alive); err != nil {
				return nil, err
			}
		}
		if err := (succession{keys: former}).write(ctx, c.registry, opts.Next, key); err != nil {
			return nil, err
		}
		alive()
		longer, err := base.Append(ctx, entry)
		if err != nil {
			return nil, err
		}
		result.Entry = keyEntries(longer)[longer.Head().Sequence]
		return longer.File(pending)
	})
}

// extend commits a new file of our key history.
func (c change) extend(ctx context.Context, prepare func(alive func()) ([]byte, error)) error {
	files := c.self.files
	if files.history != nil && c.self.history == nil {
		if err := c.registry.keep(ctx, layout.Replaced, ".json", files.historyFile); err != nil {
			return err
		}
	}
	return fence.Commit(ctx, c.registry.store, layout.KeyHistory, files.historyFile, prepare)
}

// authorize checks the keys at hand. It returns the history to extend, and the new
// entry as far as they decide it.
func (c change) authorize(ctx context.Context, own *keyring.Ring, opts RotateOptions) (h *keyring.History, entry keyring.Change, err error) {
	if opts.Profile != nil && opts.Profile.DID != c.self.DID() {
		return nil, entry, fmt.Errorf("we are %s, and a rotation cannot make us %s", c.self.DID(), opts.Profile.DID)
	}
	h, holds := c.self.keys(), c.CheckSigner(c.signer) == nil
	if onFile := c.self.files.history; c.self.history == nil && onFile != nil && onFile.DID == h.DID {
		if len(own.History.Entries) == 1 {
			return nil, entry, fmt.Errorf("%w: %s has the key %s, and %s ends in %s, of which that key knows nothing",
				ErrBadIdentity, layout.Document, c.self.key, layout.KeyHistory, onFile.Head().Key)
		}
		// Older software brought our key in without an entry. It gets one now, if it can.
		if h = onFile; holds {
			if h, err = h.Append(ctx, keyring.Change{At: c.registry.now(), Reason: keyring.Lost, Signer: c.signer, KeyID: c.self.key.ID}); err != nil {
				return nil, entry, err
			}
		}
	}
	entry.Reason, entry.Endorser = keyring.Rotation, c.signer
	stolenFrom := h.Head().Sequence
	switch {
	case opts.Recovery != nil:
		if err := checkRecovery(h, opts.Recovery); err != nil {
			return nil, entry, err
		}
		if entry.Endorser = opts.Recovery; !holds {
			stolenFrom = h.LastSafe()
		}
	case opts.Lost:
		entry.Reason, entry.Endorser = keyring.Lost, nil
	case !holds:
		return nil, entry, c.CheckSigner(c.signer)
	}
	if c.signer != nil && !holds {
		// A thief may have rotated past the key at hand. But anyone can write an entry
		// without an endorsement, so the history is ours only if there is none.
		stolenFrom = h.Find(c.signer.Public())
		if opts.Recovery == nil || !opts.Stolen || stolenFrom < 0 ||
			slices.ContainsFunc(h.Entries[stolenFrom+1:], func(e keyring.Entry) bool { return e.Endorser == keyring.Nobody }) {
			return nil, entry, c.CheckSigner(c.signer)
		}
	}
	if opts.Stolen {
		entry.Reason, entry.StolenSince = keyring.Stolen, h.Entries[stolenFrom].Key.ID
	}
	return h, entry, nil
}

func checkRecovery(h *keyring.History, recovery sign.Signer) error {
	switch want, got := h.Head().Recovery, keyring.Commitment(recovery.Public()); {
	case want.IsZero():
		return fmt.Errorf("%w: our key history commits to none", ErrRecoveryKey)
	case want != got:
		return fmt.Errorf("%w: our key history commits to the one with the hash %s, and this one has %s", ErrRecoveryKey, want, got)
	}
	return nil
}

// restate has the new key sign our statement, which waits in the history until the
// file is replaced.
func (c change) restate(ctx context.Context, opts RotateOptions, key sign.Key) (pending keyring.Pending, err error) {
	parse := func(data []byte) jsonv.Object {
		tree, _ := codec.ParseJSON(data, limits.Record)
		statement, _ := tree.(jsonv.Object)
		return statement
	}
	if onFile := parse(c.self.files.statement); onFile != nil {
		digest, _ := keyring.DigestOf(onFile)
		pending.Replaces = digest.String()
	}
	statement := parse(c.self.statement).Without("signature").With("verificationKeyId", key.ID)
	if opts.Profile != nil {
		statement = c.registry.statement(*opts.Profile, key)
	}
	pending.Statement, err = seal(ctx, opts.Next, key, sign.EntityStatement, statement)
	return pending, err
}

// CommitRecovery commits our key history to a recovery key, which can later replace
// a lost or stolen key, and undo a thief's changes. Keep its private half away from
// the repository and from the working key. current must hold the recovery key in
// force, and is nil if there is none; otherwise the error is [ErrRecoveryKey].
// A peer is protected from when it next follows our keys.
func (r *Registry) CommitRecovery(ctx context.Context, signer sign.Signer, auditor Auditor, next ed25519.PublicKey, current sign.Signer) (*KeyEntry, error) {
	if len(next) != ed25519.PublicKeySize {
		return nil, errors.New("the recovery key is not an Ed25519 public key")
	}
	return retry(ctx, r, signer, auditor, func(c change) (*KeyEntry, error) {
		h, entry, err := c.sameKeyEntry(keyring.Recovery)
		switch {
		case err != nil:
		case current != nil:
			entry.Endorser, err = current, checkRecovery(h, current)
		case !h.Head().Recovery.IsZero():
			err = fmt.Errorf("%w: we have one, and only it can endorse another", ErrRecoveryKey)
		}
		if err == nil && h.Find(next) >= 0 {
			err = errors.New("the recovery key may not be a key that we sign with, or once did")
		}
		if entry.Commit = next; err != nil {
			return nil, err
		}
		return c.appendEntry(ctx, h, entry)
	})
}

// sameKeyEntry starts an entry that keeps our key.
func (c change) sameKeyEntry(reason string) (*keyring.History, keyring.Change, error) {
	if h := c.self.files.history; c.self.history == nil && h != nil && h.DID == c.self.DID() {
		return nil, keyring.Change{}, fmt.Errorf("our key is not the last one in %s, as after a change by older software; rotate it first", layout.KeyHistory)
	}
	return c.self.keys(), keyring.Change{At: c.registry.now(), Reason: reason, Signer: c.signer, KeyID: c.self.key.ID, Endorser: c.signer}, nil
}

// appendEntry commits an entry that ends no key, and so races no signal.
func (c change) appendEntry(ctx context.Context, h *keyring.History, entry keyring.Change) (*KeyEntry, error) {
	longer, err := h.Append(ctx, entry)
	if err != nil {
		return nil, err
	}
	tree, _ := codec.ParseJSON(c.self.statement, limits.Record)
	statement, _ := tree.(jsonv.Object)
	data, err := longer.File(keyring.Pending{Statement: statement})
	if err != nil {
		return nil, err
	}
	if err := c.extend(ctx, func(func()) ([]byte, error) { return data, nil }); err != nil {
		return nil, err
	}
	return &keyEntries(longer)[longer.Head().Sequence], nil
}
