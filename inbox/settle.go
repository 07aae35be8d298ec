package inbox

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/index"
)

// One record of a thread or an agreement stands for it in a set.
const (
	openSet        index.Set = "open"        // it is our turn
	dueSet         index.Set = "due"         // it is on the agenda, from its date on
	newsSet        index.Set = "news"        // a peer's exit, with its date
	unconcludedSet index.Set = "unconcluded" // see awaitsConclusion
	undeliveredSet index.Set = "undelivered" // see [Box.Undelivered]
)

// settle brings the sets and the journal up to date. It judges only the records
// that have changed, or whose signers' keys have, and those that they bear on.
func (b *Box) settle(ctx context.Context, tx *index.Tx) error {
	if err := tx.CatchUp(index.Folders(did.DID{}), true); err != nil {
		return err
	}
	// Trust is loaded second, so that it is no older than the changes taken as seen.
	v, err := b.view(ctx)
	if err != nil {
		return err
	}
	s := &settler{view: v, tx: tx, began: b.now()}
	var trustChanged bool
	s.changed, trustChanged = tx.Unsettled()
	refs, err := s.affected(ctx, trustChanged)
	if err == nil && len(refs) > 0 {
		s.records = tx.Closure(refs)
		err = s.judge(ctx)
	}
	s.announce()
	return err
}

type settler struct {
	view
	tx    *index.Tx
	began time.Time
	// changed has the records that are new or edited, or whose receipts are.
	changed map[index.Ref]time.Time
	// records are those being judged, by name, and found has the outcome for each.
	records []index.Record
	found   []finding
	events  []happening
}

// affected returns the records whose place in the sets may have changed.
func (s *settler) affected(ctx context.Context, trustChanged bool) ([]index.Ref, error) {
	refs := slices.Collect(maps.Keys(s.changed))
	us, all := index.RefOf(s.gate.Us.String()), false
	// Our own document is outside what the index watches.
	if s.tx.Note(us, "key", s.trust.Self().Key().String()) {
		trustChanged, all = true, true
	}
	exits := slices.DeleteFunc(slices.Clone(refs), func(ref index.Ref) bool { return !s.tx.Record(ref).Broad() })
	if !trustChanged && len(exits) == 0 {
		return refs, nil
	}
	peers := map[did.DID]bool{}
	for _, peer := range s.tx.Parties() {
		key := index.Exits(peer)
		peers[peer] = slices.ContainsFunc(s.tx.Under(key), func(ref index.Ref) bool {
			_, changed := s.changed[ref]
			return changed
		})
	}
	if trustChanged {
		if err := s.compareTrust(ctx, peers); err != nil {
			return nil, err
		}
	}
	if all || peers[s.gate.Us] {
		refs = refs[:0]
		for r := range s.tx.All() {
			refs = append(refs, r.Ref)
		}
		return refs, nil
	}
	for peer, changed := range peers {
		if changed {
			with, err := s.tx.With(peer)
			if err != nil {
				return nil, err
			}
			refs = append(refs, with...)
		}
	}
	return refs, nil
}

// compareTrust sets the parties whose signatures may be worth something else now,
// and notes changes of key.
func (s *settler) compareTrust(ctx context.Context, parties map[did.DID]bool) error {
	listed := s.trust.Listed()
	for _, id := range append([]did.DID{s.gate.Us}, listed...) {
		if _, known := parties[id]; !known {
			parties[id] = false
		}
	}
	for id := range parties {
		revision, err := s.trust.Revision(ctx, id)
		if err != nil {
			return err
		}
		if s.tx.Note(index.RefOf(id.String()), "trust", revision) {
			parties[id] = true
		}
	}
	for _, id := range listed {
		peer, err := s.trust.Peer(ctx, id)
		if err != nil && !untrusted(err) {
			return err
		}
		if err == nil && !peer.KeyChangedAt.IsZero() && s.tx.Note(index.RefOf(id.String()), "pinned", fmt.Sprint(peer.Key, peer.KeyChangedAt.Unix())) {
			s.events = append(s.events, happening{kind: EventKeyChange, id: peer.Key.ID, peer: id, state: string(peer.KeyChangedBy), at: peer.KeyChangedAt})
		}
	}
	return nil
}
