package peers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A KeyChange is a peer presenting a key, or a key history, that does not follow
// from the one that we pinned. It is the error when Force is not set.
type KeyChange struct {
	Peer     did.DID
	Old, New sign.Key
	// Signals is how many signals on file are valid now, and would not be after it.
	// They would stay as history.
	Signals int
	// Why says what keeps us from following it.
	Why string
	// Ours and Theirs are the two key histories from where they part. Ours is empty
	// unless there is a fork.
	Ours, Theirs []KeyEntry
}

func (c *KeyChange) Error() string {
	text := fmt.Sprintf("%s has changed its key from %s to %s; %d signals on file will stop verifying if it is accepted", c.Peer, c.Old, c.New, c.Signals)
	if c.Old.Equal(c.New) {
		text = fmt.Sprintf("%s has changed its key history, though its key is still %s", c.Peer, c.Old)
	}
	if c.Why != "" {
		text += "; " + c.Why
	}
	return text
}

// A step is what recognizing an identity would change.
type step struct {
	Recognition
	next pin
	// ends is whether something that is valid now may not be afterwards.
	ends bool
}

// follow works out the entry for an identity, given the one before it, if any.
// The rules are in [keyring.Compare].
func (c change) follow(ctx context.Context, before *prior, id *Identity, opts RecognizeOptions) (*step, error) {
	now, offered := c.registry.now().UTC().Truncate(time.Millisecond), id.keys()
	s := &step{next: pin{Peer: Peer{RecognizedAt: now}}}
	if before == nil {
		s.next.take(id)
		return s, nil
	}
	ours, err := c.followed(ctx, before.pin, id)
	if err != nil {
		return nil, err
	}
	move := keyring.Compare(ours, offered)
	s.next = before.pin
	if move.Relation == keyring.Stale {
		if before.withdrawn || before.ended {
			return nil, fmt.Errorf("this copy of %s is older than the one that we followed, which has the key %s; recognize a current copy", id.DID(), before.Key)
		}
		s.Stale, s.Again = true, true
		return s, nil
	}
	s.next.take(id)
	if opts.FollowOnly {
		// Nothing signs a DID document, so whoever runs its host could move the inbox.
		s.next.InboxURL = before.InboxURL
	}
	s.Again = before.Key.Equal(id.key)
	s.Followed = keyEntries(offered)[max(move.Shared, 0)+1:]
	leaves := len(ours.Entries) > 1 && move.Relation != keyring.Same && move.Relation != keyring.Extends
	if leaves {
		s.Displaced = keyEntries(ours)[max(move.Shared, 0)+1:]
		left := branch{before.pin.head, keyring.NoTheft}
		if move.Theft {
			left.stolenFrom = move.Shared
		}
		if move.Doubt == "" && len(s.next.left) >= limits.FormerHistories {
			move.Doubt = fmt.Sprintf("it has already replaced the key history that we followed %d times", len(s.next.left))
		}
		s.next.left = append(slices.Clip(s.next.left), left)
	}
	if s.ends = leaves || !s.Again; s.ends {
		s.next.KeyChangedAt, s.next.KeyChangedBy = now, Followed
		if move.Theft || slices.ContainsFunc(s.Followed, func(e KeyEntry) bool { return e.StolenSince != "" }) {
			s.next.KeyChangedBy = FollowedTheft
		}
	}
	former, err := c.ended(ctx, id.DID())
	if err != nil {
		return nil, err
	}
	if archives := endedBy(former, s.next); len(archives) > 0 {
		move.Doubt = cmp.Or(move.Doubt, "we had gone on from that key to another, and it may be stolen")
		s.next.undoes = union(s.next.undoes, archives)
	}
	if move.Doubt == "" {
		return s, nil
	}
	s.KeyChange = &KeyChange{Peer: id.DID(), Old: cloneKey(before.Key), New: id.Key(), Why: move.Doubt, Ours: s.Displaced, Theirs: s.Followed}
	if s.KeyChange.Signals, err = c.losses(ctx, before.Former, id); err != nil {
		return nil, err
	}
	if !opts.Force {
		return nil, s.KeyChange
	}
	if s.ends {
		s.next.KeyChangedBy = Forced
	}
	return s, nil
}

// take pins what an identity says of itself.
func (p *pin) take(id *Identity) {
	p.head = id.keys().Head().Digest
	p.DID, p.Name, p.Mode, p.Key, p.Fingerprint = id.DID(), id.name, id.mode, id.Key(), id.fingerprint
	p.InboxURL, p.KeyHistory = id.InboxURL(), p.head.String()
}

// followed returns the history that an entry pins. If the offered one holds it, any
// damage to our copy is mended from there.
func (c change) followed(ctx context.Context, p pin, id *Identity) (*keyring.History, error) {
	if h := id.keys().Through(p.head); h != nil {
		return h, c.registry.copyHistory(ctx, id, h)
	}
	return c.registry.pinnedHistory(ctx, p)
}

// losses counts the signals that would stop being valid if we pinned an identity.
func (c change) losses(ctx context.Context, before Former, id *Identity) (int, error) {
	lister, ok := c.auditor.(SignatureLister)
	if !ok {
		signals, _, err := c.audit(ctx, before)
		return signals, err
	}
	var parts memo[keyring.Part, []keyring.Digest]
	read := func(part keyring.Part) ([]keyring.Digest, error) {
		return parts.get(part, limits.ListCache, func() ([]keyring.Digest, int, error) {
			n := slices.IndexFunc(id.history.Entries, func(e keyring.Entry) bool { return slices.Contains(e.Vouches, part) })
			digests, err := id.part(ctx, id.history.Entries[n], part)
			return digests, 0, err
		})
	}
	after, lost := keyring.Ring{History: id.keys()}, 0
	for s, err := range lister.Signatures(ctx, c.Trust, before.DID) {
		if err != nil {
			return 0, err
		}
		if s.Kind == kindCoSignature || !s.Standing.Valid() && !s.Key.Equal(before.Key) {
			continue
		}
		standing, err := after.Standing(s.signed(), keyring.Lists{Vouched: read})
		if err != nil {
			return 0, err
		}
		if !standing.Valid() {
			lost++
		}
	}
	return lost, nil
}
