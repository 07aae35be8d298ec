package peers

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// RestoreKeys takes back, from a copy of a peer's repository, the changes of our own key that a
// restored backup lacks. It reports whether there were any. It takes them only if find gives a
// signer for the key that they lead to, and stops at the entry that this key came in with. So that
// key has signed all that is taken, and neither the peer nor a thief of an older key has a say.
func (r *Registry) RestoreKeys(
	ctx context.Context, peersCopy store.Store, find func(context.Context, sign.Key) (sign.Signer, error),
) (restored bool, _ error) {
	t, err := r.Load(ctx)
	if err != nil {
		return false, err
	}
	peer := New(peersCopy, Options{})
	h, err := peer.historyPinnedFor(ctx, t.self.DID())
	if err != nil {
		if strict.Failed(err) {
			return false, err
		}
		return false, ctx.Err() // the peer does not recognize us, or its records are damaged
	}
	key := h.Head().Key
	h = h.UpTo(h.Since(key))
	if key.Equal(t.self.key) || keyring.Compare(t.self.keys(), h).Relation != keyring.Extends {
		return false, nil
	}
	signer, err := find(ctx, key)
	if strict.Failed(err) {
		return false, err
	}
	if err != nil || !key.Public.Equal(signer.Public()) {
		text := fmt.Sprintf("the peer has followed a later key of ours than our records have, %s, and that key is not here", key)
		if err != nil {
			text += fmt.Sprintf(" (%v)", err)
		}
		return false, errors.New(text + "; if we changed to it, put it in place, or start with a peer that has " +
			"followed our latest key; if we did not, our key is stolen")
	}
	for _, entry := range h.Entries {
		for _, part := range entry.Vouches {
			digests, err := readPart(ctx, peer.store.Get, layout.PeerKeys(h.DID), part)
			if err == nil {
				err = r.putByContent(ctx, layout.Part(layout.VouchLists, part.Digest), keyring.PartFile(digests))
			}
			if err != nil {
				return false, err
			}
		}
	}
	// From here on, it is like a change of key that is made now.
	c := change{Trust: t}
	pending, err := c.pendingStatement(ctx, RotateOptions{Next: signer}, h.Head())
	if err == nil {
		err = c.commitHistory(ctx, func(func()) ([]byte, error) { return h.File(pending) })
	}
	if err != nil {
		return false, err
	}
	return true, r.finishKeyChange(ctx, signer)
}

// historyPinnedFor returns the key history that we follow for a recognized peer, with its approvals.
func (r *Registry) historyPinnedFor(ctx context.Context, id did.DID) (*keyring.History, error) {
	t, err := r.Load(ctx)
	if err != nil {
		return nil, err
	}
	entry, err := t.recognized(ctx, id)
	if err != nil {
		return nil, err
	}
	h, err := r.pinnedHistory(ctx, entry)
	if err != nil {
		return nil, err
	}
	return r.withStoredApprovals(ctx, h)
}
