package inbox

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// A selection says which records a question is about. Reading more than that
// changes no answer, so the zero value, which is everything, always does.
type selection struct {
	// ids selects the threads and agreements that hold a signal, a round or an
	// agreement with one of these ids. If peer is set too, only signals with that peer need match.
	ids []string
	// exitsWith adds our exits to these peers, and theirs to us, from the peer, a
	// project or a syndicate.
	exitsWith []did.DID
	// peer alone selects all that we have with that peer.
	peer did.DID
	// answersOnly narrows ids and peer to what we have sent, so that the inbox is not listed.
	answersOnly bool
	// waiting selects the threads in which it is our turn.
	waiting bool
	// agendaFrom and agendaTo, if set, select all that could be on the agenda for
	// that span.
	agendaFrom, agendaTo time.Time
	// agreements selects every agreement.
	agreements bool
	// unconcluded selects the agreements for which story.awaitsConclusion holds.
	unconcluded bool
	// owing selects the agreements about which we may owe a notice.
	owing bool
	// undelivered selects what [Box.Undelivered] yields.
	undelivered bool
}

// byState reports whether the selection depends on what the records are worth,
// and not only on what they name.
func (sel selection) byState() bool {
	return sel.waiting || sel.unconcluded || sel.owing || sel.undelivered || !sel.agendaTo.IsZero()
}

func (sel selection) everything() bool {
	return len(sel.ids)+len(sel.exitsWith) == 0 && sel.peer.IsZero() && !sel.agreements && !sel.byState()
}

// sources are the records that a story is made of.
type sources struct{ inbox, outbox, agreements lister }

// indexed reports whether a selection costs less than reading everything.
func (b *Box) indexed() bool { return canIndex(b.store) }

func canIndex(s store.Store) bool {
	_, catalogs := s.(store.Cataloger)
	_, feeds := s.(store.Feed)
	return catalogs || feeds
}

// sources returns the selected records, with every record that bears on them.
// That includes exits from a peer, a project or a syndicate, but not all else that
// those bear on, so a story may show one as a thread that it is not.
func (v view) sources(ctx context.Context, sel selection) (sources, error) {
	all := sources{v.folder(string(layout.Inbox)), v.folder(string(layout.Outbox)), v.folder(layout.Agreements)}
	if !v.indexed() || sel.everything() {
		return all, nil
	}
	var from sources
	err := v.index.Use(ctx, false, func(tx *index.Tx) error {
		refs, err := v.selected(ctx, tx, sel)
		if err != nil {
			return err
		}
		from = sourcesOf(tx.Reader(), tx.Closure(refs))
		// Only all the records tell in which threads such an exit is a step.
		if slices.ContainsFunc(tx.Under(idKeys(sel.ids)...), func(ref index.Ref) bool {
			r := tx.Record(ref)
			return r.Broad() && slices.Contains(sel.ids, layout.ID(r.Name))
		}) {
			from = all
		}
		return nil
	})
	return from, err
}

// selected brings the index up to date, as far as a selection needs, and looks it up.
func (v view) selected(ctx context.Context, tx *index.Tx, sel selection) (refs []index.Ref, err error) {
	keys := idKeys(sel.ids)
	if sel.answersOnly {
		err := tx.CatchUp([]string{layout.Outbox.Folder(sel.peer)}, false)
		return tx.Under(keys...), err
	}
	if len(keys) > 0 && !sel.peer.IsZero() {
		// A thread stays with its peer, unless it has terms or is part of a round.
		if err := tx.CatchUp(index.Folders(sel.peer), false); err != nil {
			return nil, err
		}
		if refs = tx.Under(keys...); len(sel.exitsWith) == 0 && len(keys) == 1 && tx.Alone(refs) {
			return refs, nil
		}
	}
	if sel.byState() {
		err = v.settle(ctx, tx)
	} else {
		err = tx.CatchUp(index.Folders(did.DID{}), false)
	}
	if err != nil {
		return nil, err
	}
	for _, peer := range sel.exitsWith {
		keys = append(keys, index.Exits(peer))
	}
	if sel.agreements {
		keys = append(keys, index.Terms(did.DID{}))
	}
	refs = tx.Under(keys...)
	switch {
	case sel.waiting:
		refs = append(refs, tx.Marked(openSet, nil)...)
	case sel.unconcluded:
		refs = append(refs, tx.Marked(unconcludedSet, nil)...)
	case sel.owing:
		refs = append(refs, tx.Marked(owingSet, nil)...)
	case sel.undelivered:
		refs = append(refs, tx.Marked(undeliveredSet, nil)...)
	case !sel.agendaTo.IsZero():
		until := slices.MaxFunc([]time.Time{sel.agendaTo, v.now()}, time.Time.Compare)
		due := func(from time.Time) bool { return !from.After(until) }
		reminders, err := v.undismissedRefs(ctx, tx.Marked(reminderSet, due))
		if err != nil {
			return nil, err
		}
		refs = slices.Concat(refs, tx.Marked(dueSet, due), reminders)
		// The index keeps dates to the microsecond.
		refs = append(refs, tx.Marked(newsSet, func(sent time.Time) bool { return sent.Add(time.Microsecond).After(sel.agendaFrom) })...)
	case len(sel.ids) == 0 && !sel.peer.IsZero():
		with, err := tx.With(sel.peer)
		return append(refs, with...), err
	}
	return refs, nil
}

// undismissedRefs returns the records of those members of reminderSet that are not dismissed.
func (v view) undismissedRefs(ctx context.Context, members []index.Ref) (refs []index.Ref, _ error) {
	if len(members) == 0 {
		return nil, nil
	}
	dismissed := map[string]bool{}
	for rec, err := range v.store.List(ctx, layout.Dismissals, limits.Record) {
		if err != nil {
			return nil, err
		}
		dismissed[rec.Name] = rec.Err == nil
	}
	for _, member := range members {
		if key, ref := member[:2*itemKeyBytes], member[2*itemKeyBytes:]; !dismissed[layout.Dismissed(string(key))] {
			refs = append(refs, ref)
		}
	}
	return refs, nil
}

func idKeys(ids []string) []index.Key { return convert(ids, index.ID) }

func sourcesOf(r index.Reader, records []index.Record) sources {
	in := func(dir string) lister {
		names := index.Names(records, dir)
		return func(ctx context.Context) iter.Seq2[store.Record, error] {
			return func(yield func(store.Record, error) bool) {
				for rec, err := range r.Read(ctx, dir, names) {
					if !errors.Is(rec.Err, store.ErrNotFound) && !yield(rec, err) {
						return
					}
				}
			}
		}
	}
	return sources{in(string(layout.Inbox)), in(string(layout.Outbox)), in(layout.Agreements)}
}
