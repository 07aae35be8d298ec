package flyway

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/drafts"
	"github.com/murmurations-ai/flyway-go/internal/dryrun"
	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/internal/signing"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// This file has the drafts of entries of our key history. An entry's digest covers its date and
// its list, so making the call again with the same date gives the same digest until we sign more.

// A keyChange is the result of one of the three calls that add an entry.
type keyChange struct {
	entry    *peers.KeyEntry
	rotation *peers.Rotation
	vouching *peers.Vouching
}

// keysAtHand are the signers for such a call. next and recovery are for a rotation, and recovery
// is nil once it has given its endorsement.
type keysAtHand struct{ ours, next, recovery sign.Signer }

// An asker is the auditor that stops with a need at an entry which people have to approve.
type asker struct {
	peers.Auditor
	call drafts.Call
	// approved, if it is not nil, has enough approvals for one statement.
	approved *trial
}

// ApproveEntry is what package peers calls for such an entry.
func (a asker) ApproveEntry(
	shown *peers.PlannedEntry, needs keyring.Needs, endorse func(context.Context) (keyring.Endorsement, error),
) ([]people.Approval, error) {
	if a.approved != nil && needs.Statement == a.approved.draft.Statement {
		return a.approved.approvals, nil
	}
	return nil, &drafts.Need{
		Call: a.call, Statement: needs.Statement, InForce: needs.InForce, New: shown.Entry.Approvers,
		Entry: shown, Endorse: endorse,
	}
}

// redoKeyChange makes a draft's call in a store, and dates its entry by the call. approved may be nil.
func (m *Murmuration) redoKeyChange(
	ctx context.Context, s store.Store, c drafts.Call, approved *trial, keys keysAtHand,
) (result keyChange, err error) {
	r := peers.New(s, peers.Options{Now: func() time.Time { return c.At }})
	// A draft's file may hold any other field, which would then be shown and have no effect.
	auditor := asker{m.box, drafts.Call{Verb: c.Verb, At: c.At, Keys: c.Keys}, approved}
	switch k := c.Keys; c.Verb {
	case drafts.Rotate:
		o := RotateOptions{Next: keys.next, People: k.People, Stolen: k.Stolen, Disown: k.Named}
		if o.Recovery = keys.recovery; o.Recovery == nil && k.Recovery != nil {
			o.Recovery = absentKey{k.Recovery, k.Endorsement, k.EndorsesDigest}
		}
		if result.rotation, err = r.Rotate(ctx, keys.ours, auditor, o); err == nil {
			result.entry = &result.rotation.Entry
		}
	case drafts.Vouch:
		if result.vouching, err = r.Vouch(ctx, keys.ours, auditor, VouchOptions{Only: k.Named}); err == nil {
			result.entry = &result.vouching.Entry
		}
	case drafts.Recovery:
		result.entry, err = r.CommitRecovery(ctx, keys.ours, auditor, k.Next, nil)
	default:
		err = c.Verb.Unknown()
	}
	return result, err
}

// An absentKey stands in for a key that is not here. It can repeat one signature, if it has one.
type absentKey struct {
	public    ed25519.PublicKey
	signature []byte
	ofDigest  bool
}

// MaxMessage has the key asked for the same message that it signed.
func (k absentKey) MaxMessage() int {
	if k.ofDigest {
		return limits.DigestMessage
	}
	return signing.None
}

func (k absentKey) Public() ed25519.PublicKey { return k.public }

func (k absentKey) Sign(context.Context, []byte) ([]byte, error) {
	if k.signature == nil {
		return nil, errTrial
	}
	return k.signature, nil
}

// tryKeyChange returns nil if our key history has the draft's entry.
func (m *Murmuration) tryKeyChange(ctx context.Context, self *peers.Identity, d *drafts.Draft) error {
	if made, err := m.hasEntry(ctx, d.Statement); made || err != nil {
		return err
	}
	if k := d.Call.Keys; d.Call.Verb != drafts.Vouch && len(k.Next) != ed25519.PublicKeySize {
		return errors.New("it names no new key")
	}
	keys := keysAtHand{ours: absentKey{public: self.Key().Public}, next: absentKey{public: d.Call.Keys.Next}}
	_, err := m.redoKeyChange(ctx, dryrun.Over(m.opts.Store), d.Call, nil, keys)
	return err
}

// hasEntry reports whether our key history has the entry that a statement approves.
func (m *Murmuration) hasEntry(ctx context.Context, of people.Statement) (bool, error) {
	data, err := m.records.Store().Get(ctx, layout.KeyHistory, limits.KeyHistory)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	history, err := keyring.Parse(data)
	if history == nil {
		return false, err
	}
	return slices.ContainsFunc(history.Approvals(), func(a people.Approval) bool { return a.Statement == of }), nil
}

// draftKeyChange takes up a change of keys that our people have to approve. It drafts that, or
// completes its draft. stage is set if we made a rotation's new key, and puts it on disk.
func (m *Murmuration) draftKeyChange(
	ctx context.Context, verb drafts.Verb, args drafts.Keys, keys keysAtHand, stage func() error,
) (keyChange, error) {
	c := drafts.Call{Verb: verb, At: m.records.Now().UTC().Truncate(time.Millisecond), Keys: args}
	result, err := m.redoKeyChange(ctx, m.opts.Store, c, nil, keys)
	need, stopped := errors.AsType[*drafts.Need](err)
	if !stopped {
		return result, err
	}
	if need.Call.Keys.Recovery != nil {
		endorsement, err := need.Endorse(ctx)
		if err != nil {
			return keyChange{}, err
		}
		need.Call.Keys.Endorsement, need.Call.Keys.EndorsesDigest = endorsement.Signature, endorsement.OfDigest
	}
	t, replaced, err := m.draftFor(ctx, need, drafts.Sending{}, stage != nil)
	if err != nil {
		return keyChange{}, err
	}
	if t.shown.Ready() {
		result, err := m.completeKeyChange(ctx, t, keys.next)
		if err == nil {
			_ = t.draft.Close(ctx, m.records.Store()) // or else the next sync does
		}
		return result, err
	}
	if need.Call.Verb == drafts.Rotate {
		if err := m.claimRotation(ctx, t.draft, stage); err != nil {
			return keyChange{}, err
		}
	}
	if err := m.closeAll(ctx, replaced); err != nil {
		return keyChange{}, err
	}
	return keyChange{}, m.keep(ctx, t)
}

// completeKeyChange makes the entry of a draft that is ready. next may hold a rotation's new key.
func (m *Murmuration) completeKeyChange(ctx context.Context, t trial, next sign.Signer) (keyChange, error) {
	c := t.draft.Call
	if c.Verb != drafts.Rotate {
		ours, err := m.signer(ctx)
		if err != nil {
			return keyChange{}, err
		}
		return m.redoKeyChange(ctx, m.opts.Store, c, &t, keysAtHand{ours: ours})
	}
	staged := m.hasStaged(t.draft)
	key := sign.Key{ID: t.need.Entry.Entry.KeyID, Public: c.Keys.Next}
	if staged {
		next, _ = asSigner(keyfile.Peek(m.opts.Dir, key.Public))
	} else if next == nil && m.opts.SignerFor != nil {
		next, _ = m.opts.SignerFor(ctx, key)
	}
	if next == nil || !next.Public().Equal(key.Public) {
		return keyChange{}, fmt.Errorf("%w: the new key is with whoever drafted the change", ErrNoKey)
	}
	ours, err := m.key(ctx)
	if err != nil && (c.Keys.Recovery == nil || !errors.Is(err, ErrNoKey)) {
		return keyChange{}, err
	}
	result, err := m.redoKeyChange(ctx, m.opts.Store, c, &t, keysAtHand{ours: ours, next: next})
	if err == nil && staged {
		_, err = keyfile.Promote(m.opts.Dir, key.Public)
	}
	return result, err
}

// hasStaged reports whether a draft is of a rotation whose new key waits in flyway/keys.
func (m *Murmuration) hasStaged(d *drafts.Draft) bool {
	if d.Call.Verb != drafts.Rotate || m.opts.Dir == "" {
		return false
	}
	key, err := keyfile.Peek(m.opts.Dir, d.Call.Keys.Next)
	return err == nil && d.Call.Keys.Next.Equal(key.Public())
}

// claimRotation notes that a rotation's draft is this clone's, in place of any earlier one.
func (m *Murmuration) claimRotation(ctx context.Context, d *drafts.Draft, stage func() error) error {
	earlier, err := m.waitingRotation(ctx)
	if err == nil && earlier != nil && earlier.ID != d.ID {
		err = m.discard(ctx, earlier)
	}
	if err == nil && stage != nil && !d.Saved() {
		err = stage()
	}
	if err != nil {
		return err
	}
	return store.Put(ctx, m.records.Store(), layout.RotationClaim, []byte(rotationClaim+d.ID+"\n"))
}

const rotationClaim = "draft: "

// waitingRotation returns the draft of a rotation that this clone has made, or nil if none waits.
func (m *Murmuration) waitingRotation(ctx context.Context) (*drafts.Draft, error) {
	data, err := m.records.Store().Get(ctx, layout.RotationClaim, limits.Claim)
	id, claimed := strings.CutPrefix(strings.TrimSpace(string(data)), rotationClaim)
	if !claimed {
		if store.Unusable(err) {
			err = nil
		}
		return nil, err
	}
	d, err := m.openDraft(ctx, id)
	if _, closed := errors.AsType[missingDraft](err); !closed && err != nil {
		return nil, err
	} else if !closed {
		self, err := m.registry.Self(ctx)
		if err != nil || d.Statement.KeyID == self.Key().ID {
			return d, err
		}
	}
	return nil, nil
}

// errRotationWaits holds up signing, since a new signature would be missing from the list that
// people are approving.
var errRotationWaits = errors.New("a change of our key waits for approvals, and signing anything else would void it")

func errRotationDrafted(d *drafts.Draft) error {
	return fmt.Errorf("%w; have it approved, or drop it with: %s", errRotationWaits, remedy.Discard(d.ID))
}

// discard closes a draft, and removes a new key that waited for it.
func (m *Murmuration) discard(ctx context.Context, d *drafts.Draft) error {
	self, err := m.registry.Self(ctx)
	if err := cmp.Or(err, d.Close(ctx, m.records.Store())); err != nil {
		return err
	}
	// After a kill, the key may be ours already and not yet in its place.
	if !m.hasStaged(d) || d.Call.Keys.Next.Equal(self.Key().Public) {
		return nil
	}
	return keyfile.Discard(m.opts.Dir, d.Call.Keys.Next)
}
