package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/records"
)

// A Selection says which records a question is about. Reading more than that changes no
// answer, so the zero value, which selects everything, is always right but may be slow.
type Selection struct {
	// IDs selects the threads and agreements that hold a signal, a round or an agreement
	// with one of these ids. If Peer is set too, only signals with that peer need match.
	IDs []string
	// ExitsWith adds our exits to these peers, and theirs to us, from the peer, a
	// project or a syndicate.
	ExitsWith []did.DID
	// Peer alone selects all that we have with that peer.
	Peer did.DID
	// OursOnly narrows IDs and Peer to what we have sent, so that the inbox is not listed.
	OursOnly bool

	// agreements selects every agreement.
	agreements bool
	// set selects the members of one of the index's sets.
	set index.Set
	// agenda, if set, selects all that could be on the agenda in that period.
	agenda *period
}

// About selects one signal's thread.
func About(s *gate.Signal) Selection { return Selection{Peer: s.Peer(), IDs: []string{s.ID}} }

// Named selects what has this id, with any peer.
func Named(id string) Selection { return Selection{IDs: []string{id}} }

// IDsOf returns the ids and digests of the agreements that terms, which may be nil, bear on.
func IDsOf(terms *agreement.Terms) []string {
	if terms == nil {
		return nil
	}
	ids := []string{terms.ID(), terms.Digest()}
	if parent, amends := terms.Amends(); amends {
		ids = append(ids, parent.ID, parent.Digest)
	}
	return ids
}

// byState reports whether the selection depends on what the records are worth,
// and not only on what they name.
func (sel Selection) byState() bool { return sel.set != "" || sel.agenda != nil }

func (sel Selection) everything() bool {
	return len(sel.IDs)+len(sel.ExitsWith) == 0 && sel.Peer.IsZero() && !sel.agreements && !sel.byState()
}

func (sel Selection) idKeys() (keys []index.Key) {
	for _, id := range sel.IDs {
		keys = append(keys, index.ID(id))
	}
	return keys
}

// sources returns the selected records, with every record that bears on them.
//
// That includes exits from a peer, a project or a syndicate, but not the other threads that
// those end. So the graph may show such an exit as a thread of its own, though it is not one.
func (sel Selection) sources(ctx context.Context, v records.View) (records.Sources, error) {
	if sel.everything() {
		return v.Everything(), nil
	}
	return v.Select(ctx, func(tx *index.Tx) (records.Sources, error) {
		refs, err := sel.find(ctx, v, tx)
		if err != nil {
			return records.Sources{}, err
		}
		// An exit from a peer can end any thread, and the index does not link it to them.
		// So if the question is about such an exit, read everything.
		for _, ref := range tx.Under(sel.idKeys()...) {
			if r := tx.Record(ref); r.Broad() && slices.Contains(sel.IDs, layout.ID(r.Name)) {
				return v.Everything(), nil
			}
		}
		return records.SourcesOf(tx, tx.Closure(refs)), nil
	})
}

// find brings the index up to date, as far as the selection needs, and looks it up.
func (sel Selection) find(ctx context.Context, v records.View, tx *index.Tx) (refs []index.Ref, err error) {
	keys := sel.idKeys()
	if sel.OursOnly {
		err := tx.CatchUp([]string{layout.Outbox.Folder(sel.Peer)}, false)
		return tx.Under(keys...), err
	}
	if len(keys) > 0 && !sel.Peer.IsZero() {
		// A thread stays with its peer, unless it has terms or is part of a round. So that
		// peer's folders are often all that has to be listed.
		if err := tx.CatchUp(index.Folders(sel.Peer), false); err != nil {
			return nil, err
		}
		refs = tx.Under(keys...)
		if len(sel.ExitsWith) == 0 && len(keys) == 1 && tx.Alone(refs) {
			return refs, nil
		}
	}

	if sel.byState() {
		err = updateSets(ctx, v.Records, tx)
	} else {
		err = tx.CatchUp(index.Folders(did.DID{}), false)
	}
	if err != nil {
		return nil, err
	}
	for _, peer := range sel.ExitsWith {
		keys = append(keys, index.Exits(peer))
	}
	if sel.agreements {
		keys = append(keys, index.Terms(did.DID{}))
	}
	var more []index.Ref
	switch {
	case sel.set == askedSet:
		more = latestRequests(tx, v.Now())
	case sel.set != "":
		more = tx.Marked(sel.set, nil)
	case sel.agenda != nil:
		more, err = onAgenda(ctx, v, tx, *sel.agenda)
	case len(sel.IDs) == 0 && !sel.Peer.IsZero():
		more, err = tx.With(sel.Peer)
	}
	return append(tx.Under(keys...), more...), err
}

// onAgenda returns the records that may put something on the agenda in a period.
func onAgenda(ctx context.Context, v records.View, tx *index.Tx, p period) ([]index.Ref, error) {
	until := laterOf(p.to, v.Now())
	due := func(from time.Time) bool { return !from.After(until) }
	// The index keeps dates to the microsecond.
	recent := func(sent time.Time) bool { return sent.Add(time.Microsecond).After(p.from) }
	refs := slices.Concat(tx.Marked(dueSet, due), tx.Marked(newsSet, recent))

	reminders := tx.Marked(reminderSet, due)
	if len(reminders) == 0 {
		return refs, nil
	}
	dismissed := map[string]bool{}
	for rec, err := range v.Store().List(ctx, layout.Dismissals, limits.Record) {
		if err != nil {
			return nil, err
		}
		dismissed[rec.Name] = rec.Err == nil
	}
	for _, member := range reminders {
		key, ref := member[:reminderKeyLength], member[reminderKeyLength:]
		if !dismissed[layout.Dismissed(string(key))] {
			refs = append(refs, ref)
		}
	}
	return refs, nil
}
