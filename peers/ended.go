package peers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
)

// errEnded marks an entry that an archive ended, when nothing on file says what came next.
var errEnded = errors.New("we went on to another key, so a merge or an interruption has left it there")

// ends reports whether the archive of a change of key ended an entry. It ends each
// entry with that key, whichever clone signed it, except one that came back to the
// key afterwards.
func (f Former) ends(p pin) bool {
	if !f.keyChange || !f.Key.Equal(p.Key) {
		return false
	}
	// Older software does not name the archive when a person forces a key back.
	forcedBack := f.next == nil && p.KeyChangedBy == Forced && p.KeyChangedAt.After(f.at)
	cameBack := slices.Contains(p.undoes, f.digest) || len(p.left) > len(f.pin.left) || forcedBack
	return !cameBack
}

// endedBy returns the digests of the archives that ended an entry.
func endedBy(former []Former, p pin) (digests []string) {
	for _, f := range former {
		if f.ends(p) {
			digests = append(digests, f.digest)
		}
	}
	return digests
}

// latest returns the entry that counts, given the one in peers.yaml. A merge or a
// kill can leave that file behind our archives, which no merge drops:
//  1. An entry that an archive ended gives way to the newest that an archive names
//     as the next, and that none has ended in turn.
//  2. An entry also gives way to such a one whose key follows from its own, since
//     another clone may have pinned a key that this one passed by.
//  3. The archives of older software name no next entry. If there is none, the peer
//     has no recognition, and latest returns the last archived entry with errEnded.
func (t *Trust) latest(ctx context.Context, listed pin) (pin, error) {
	former, err := t.ended(ctx, listed.DID)
	if err != nil {
		return pin{}, err
	}
	p, ended := listed, len(endedBy(former, listed)) > 0
	for _, f := range slices.Backward(former) {
		if f.next == nil || !ended && f.next.Key.Equal(p.Key) || len(endedBy(former, *f.next)) > 0 {
			continue
		}
		givesWay := ended // 1.
		if !givesWay {    // 2.
			if givesWay, err = t.registry.leadsTo(ctx, p, *f.next); err != nil && !lapsed(err) {
				return pin{}, err
			}
		}
		if givesWay {
			p, ended = f.next.with(listed), false
			p.signed, p.fromArchive = p.tree(t.self.DID()), true
		}
	}
	if ended { // 3.
		return former[len(former)-1].pin, fmt.Errorf("%w: the entry for %s in %s has the key %s, but %w. Run: flyway recognize %[2]s",
			ErrBadRecognition, listed.DID, layout.Roster, listed.Key, errEnded)
	}
	return p, nil
}

// lastTrusted returns the last that we knew of a peer that has archives and no entry that
// counts. The newest archive may be from a clone that had not followed its later keys.
func (t *Trust) lastTrusted(ctx context.Context, former []Former) (Former, error) {
	last := former[len(former)-1]
	p, err := t.latest(ctx, last.pin)
	if errors.Is(err, errEnded) || err == nil && !p.fromArchive {
		return last, nil
	}
	return Former{Peer: p.Peer, pin: p}, err
}

// leadsTo reports whether one entry's key history goes on from another's, or displaces
// it. A history that the first entry has already left does neither.
func (r *Registry) leadsTo(ctx context.Context, from, to pin) (bool, error) {
	if slices.ContainsFunc(from.left, func(b branch) bool { return b.head == to.head }) {
		return false, nil
	}
	ours, err := r.pinnedHistory(ctx, from)
	if err != nil {
		return false, err
	}
	theirs, err := r.pinnedHistory(ctx, to)
	if err != nil {
		return false, err
	}
	return leads(ours, theirs), nil
}

func leads(from, to *keyring.History) bool {
	relation := keyring.Compare(from, to).Relation
	return relation == keyring.Extends || relation == keyring.Displaces
}

// catchUp returns the entry to list in place of one that our archives have left
// behind, and whether that is another.
func (m *mending) catchUp(ctx context.Context, listed pin) (pin, bool, error) {
	p, err := m.latest(ctx, listed)
	if errors.Is(err, errEnded) {
		// An entry that is also withdrawn needs no remedy, since mend drops it.
		err = cmp.Or(m.checkWithdrawals(ctx, listed), err)
	}
	switch {
	case errors.Is(err, ErrWithdrawn):
		return listed, false, nil
	case errors.Is(err, errEnded):
		m.name(layout.Roster, fmt.Sprintf("The entry for %s has a key that we have left. Run: flyway recognize %[1]s", listed.DID))
		return listed, false, nil
	case err != nil || !p.fromArchive:
		return listed, false, err
	case m.signer == nil:
		m.name(layout.Roster, fmt.Sprintf("The entry for %s has a key that we have left. Mend again where our key is at hand.", listed.DID))
		return listed, false, nil
	}
	p.signed, err = m.sign(ctx, p)
	return p, true, err
}
