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
	reminderSet    index.Set = "reminder"    // as dueSet, unless it is dismissed. A member is the key, then the ref
	newsSet        index.Set = "news"        // a peer's exit, with its date
	unconcludedSet index.Set = "unconcluded" // see awaitsConclusion
	owingSet       index.Set = "owing"       // a notice is owed, if there is a route for it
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
	s := &settler{view: v, tx: tx, began: b.now(), changed: tx.Unsettled()}
	refs, err := s.affected(ctx)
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
func (s *settler) affected(ctx context.Context) ([]index.Ref, error) {
	peers, err := s.trustChanges(ctx)
	if err != nil {
		return nil, err
	}
	var refs []index.Ref
	if peers[s.gate.Us] {
		for r := range s.tx.All() {
			refs = append(refs, r.Ref)
		}
		return refs, nil
	}
	refs = slices.Collect(maps.Keys(s.changed))
	if slices.ContainsFunc(refs, func(ref index.Ref) bool { return s.tx.Record(ref).Broad() }) {
		for _, peer := range s.tx.Parties() {
			for _, exit := range s.tx.Under(index.Exits(peer)) {
				if _, changed := s.changed[exit]; changed {
					peers[peer] = true
				}
			}
		}
	}
	for peer := range peers {
		with, err := s.tx.With(peer)
		if err != nil {
			return nil, err
		}
		refs = append(refs, with...)
	}
	return refs, nil
}

// trustChanges returns the parties, us included, whose signatures may be worth
// something else now. It notes peers' changes of key as events.
func (s *settler) trustChanges(ctx context.Context) (map[did.DID]bool, error) {
	// Our own document is outside what the index watches.
	rekeyed := s.tx.Note(index.RefOf(s.gate.Us.String()), "key", s.trust.Self().Key().String())
	suspects, err := s.tx.Suspects(rekeyed, func() []did.DID { return append([]did.DID{s.gate.Us}, s.trust.Listed()...) })
	if err != nil {
		return nil, err
	}
	changed := map[did.DID]bool{}
	for id, filesChanged := range suspects {
		ref := index.RefOf(id.String())
		revision, err := s.trust.Revision(ctx, id)
		if err != nil {
			return nil, err
		}
		// A revision does not show that a key history was damaged, or repaired.
		if s.tx.Count(); s.tx.Note(ref, "trust", revision) || filesChanged {
			changed[id] = true
		}
		peer, err := s.trust.Peer(ctx, id)
		if err != nil && !untrusted(err) {
			return nil, err
		}
		if err == nil && !peer.KeyChangedAt.IsZero() && s.tx.Note(ref, "pinned", fmt.Sprint(peer.Key, peer.KeyChangedAt.UnixNano())) {
			s.events = append(s.events, happening{kind: EventKeyChange, id: peer.Key.ID, peer: id, state: string(peer.KeyChangedBy), at: peer.KeyChangedAt})
		}
	}
	return changed, nil
}
