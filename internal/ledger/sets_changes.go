package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/records"
)

// This file finds the records that an update of the sets has to judge again.

// affected returns the records whose place in the sets may have changed.
func (u *update) affected(ctx context.Context) ([]index.Ref, error) {
	parties, err := u.trustChanges(ctx)
	if err != nil {
		return nil, err
	}
	var refs []index.Ref
	if parties[u.view.Gate.Us] {
		for r := range u.tx.All() {
			refs = append(refs, r.Ref)
		}
		return refs, nil
	}
	refs = slices.Collect(maps.Keys(u.changed))
	// An exit from a peer, a project or a syndicate may end anything that we have with that peer.
	if slices.ContainsFunc(refs, func(ref index.Ref) bool { return u.tx.Record(ref).Broad() }) {
		for _, peer := range u.tx.Parties() {
			if slices.ContainsFunc(u.tx.Under(index.Exits(peer)), u.hasChanged) {
				parties[peer] = true
			}
		}
	}
	for peer := range parties {
		with, err := u.tx.With(peer)
		if err != nil {
			return nil, err
		}
		refs = append(refs, with...)
	}
	return refs, nil
}

func (u *update) hasChanged(ref index.Ref) bool {
	_, changed := u.changed[ref]
	return changed
}

// trustChanges returns the parties, us included, whose signatures may be worth
// something else now. It notes peers' changes of key as events.
func (u *update) trustChanges(ctx context.Context) (map[did.DID]bool, error) {
	us, trust := u.view.Gate.Us, u.view.Trust
	// Our own document is outside what the index watches.
	ourKeyChanged := u.tx.Note(index.RefOf(us.String()), "key", trust.Self().Key().String())
	suspects, err := u.tx.TakeTrustChanges(ourKeyChanged, func() []did.DID { return append([]did.DID{us}, trust.Listed()...) })
	if err != nil {
		return nil, err
	}
	changed := map[did.DID]bool{}
	for id, filesChanged := range suspects {
		revision, err := trust.Revision(ctx, id)
		if err != nil {
			return nil, err
		}
		u.tx.Count()
		// A revision does not show that a key history was damaged, or repaired.
		if u.tx.Note(index.RefOf(id.String()), "trust", revision) || filesChanged {
			changed[id] = true
		}
		gitURL, err := GitURLOf(ctx, trust, id)
		if err != nil {
			return nil, err
		}
		// What was only offered at a peer's old address is undelivered again.
		if u.tx.Note(index.RefOf(id.String()), "gitUrl", gitURL) {
			changed[id] = true
		}
		if err := u.noteKeyChange(ctx, id); err != nil {
			return nil, err
		}
	}
	return changed, nil
}

func (u *update) noteKeyChange(ctx context.Context, id did.DID) error {
	peer, err := u.view.Trust.Peer(ctx, id)
	if records.Untrusted(err) {
		return nil
	}
	if err != nil || peer.KeyChangedAt.IsZero() {
		return err
	}
	if u.tx.Note(index.RefOf(id.String()), "pinned", fmt.Sprint(peer.Key, peer.KeyChangedAt.UnixNano())) {
		u.events = append(u.events, newEvent{
			kind: inbox.EventKeyChange, id: peer.Key.ID, peer: id,
			state: string(peer.KeyChangedBy), at: peer.KeyChangedAt,
		})
	}
	return nil
}
