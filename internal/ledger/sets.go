package ledger

import (
	"context"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/records"
)

// This file keeps the index's sets, and its journal of events, up to date.

// The sets say which records to read for a question about state. A thread is listed by its
// first signal, and an agreement by its first proposal or else its file.
const (
	openSet        index.Set = "open"        // it is our turn
	dueSet         index.Set = "due"         // it is on the agenda, from the member's date on
	reminderSet    index.Set = "reminder"    // as dueSet, unless dismissed; a member is the key, then the ref
	newsSet        index.Set = "news"        // a peer's exit, with its date
	unconcludedSet index.Set = "unconcluded" // the agreement awaits its conclusion
	owingSet       index.Set = "owing"       // a notice is owed, if there is a route for it
	movedSet       index.Set = "moved"       // a peer's notice of a new address
	askedSet       index.Set = "asked"       // a peer's request that we have yet to answer, with its date
	undeliveredSet index.Set = "undelivered" // see [Undelivered]
)

// updateSets brings the sets and the journal up to date. It judges only the records
// that have changed, or whose signers' keys have, and those that they bear on.
func updateSets(ctx context.Context, r *records.Records, tx *index.Tx) error {
	if err := tx.CatchUp(index.Folders(did.DID{}), true); err != nil {
		return err
	}
	// Our recognitions are loaded second, so that they are no older than the changes that
	// the index now takes as seen.
	v, err := r.Current(ctx)
	if err != nil {
		return err
	}
	u := &update{view: v, tx: tx, began: r.Now(), changed: tx.TakeChanged()}
	refs, err := u.affected(ctx)
	if err != nil {
		return err
	}
	if len(refs) > limits.IndexReport {
		u.view.Gate.Memo = gate.NewMemo(-1) // most are read once, and memory is what is short
	}
	for batch := range tx.Batches(refs) {
		if err := u.judge(ctx, batch); err != nil {
			return err
		}
	}
	appendEvents(tx, u.events)
	return nil
}

// An update is one run of updateSets.
type update struct {
	view  records.View
	tx    *index.Tx
	began time.Time
	// changed has the records that are new or edited, or whose receipts are.
	changed map[index.Ref]time.Time
	// records are those being judged, sorted by name, and findings has the outcome for each.
	records  []index.Record
	findings []finding
	replies  []reply
	events   []newEvent
}

// A finding is which sets one record belongs in.
type finding struct {
	open, due, news, unconcluded, owing, undelivered bool
	asks, wasAnswered                                bool
	seen, valid, isNotice, moved                     bool
	// dueFrom is zero for what is always on the agenda.
	dueFrom, sentAt time.Time
	peer            unique.Handle[did.DID]
	// answeredAt is when its recipient's reply to a signal of ours arrived.
	answeredAt time.Time
}

// judge reads the records, and marks each in the sets where it belongs.
func (u *update) judge(ctx context.Context, affected []index.Record) error {
	u.records, u.findings, u.replies = affected, make([]finding, len(affected)), nil
	g, err := (&reader{view: u.view, see: u.noteSignal}).read(ctx, records.SourcesOf(u.tx, affected))
	if err != nil {
		return err
	}
	u.noteReplies()
	u.noteThreads(g)
	if err := u.noteAgreements(ctx, g); err != nil {
		return err
	}
	if err := u.noteDeliveries(ctx); err != nil {
		return err
	}
	for i, r := range u.records {
		f := u.findings[i]
		if !f.valid {
			u.tx.Note(r.Ref, "valid", "") // so that it is announced if it becomes valid
		}
		u.tx.Mark(openSet, r.Ref, f.open, time.Time{})
		u.tx.Mark(dueSet, r.Ref, f.due, f.dueFrom)
		u.tx.Mark(newsSet, r.Ref, f.news, f.sentAt)
		u.tx.Mark(unconcludedSet, r.Ref, f.unconcluded, time.Time{})
		u.tx.Mark(owingSet, r.Ref, f.owing, time.Time{})
		u.tx.Mark(movedSet, r.Ref, f.moved, time.Time{})
		u.tx.Mark(askedSet, r.Ref, f.asks && !f.wasAnswered, f.sentAt)
		u.tx.Mark(undeliveredSet, r.Ref, f.undelivered, time.Time{})
	}
	return nil
}

// position returns where a record is among those being judged.
func (u *update) position(name string) (int, bool) {
	return slices.BinarySearchFunc(u.records, name, func(r index.Record, name string) int {
		return strings.Compare(r.Name, name)
	})
}

// finding returns the finding on a record. For one that is not being judged, it returns a throwaway.
func (u *update) finding(name string) *finding {
	if i, ok := u.position(name); ok {
		return &u.findings[i]
	}
	return &finding{}
}

// arrival returns when the last of some records was written, or else the present.
func (u *update) arrival(names ...string) (last time.Time) {
	for _, name := range names {
		if i, ok := u.position(name); ok {
			last = laterOf(last, u.records[i].Written)
		}
	}
	if last.IsZero() {
		return u.began
	}
	return last
}

func laterOf(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
