package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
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
	if err == nil && len(refs) > 0 {
		err = u.judge(ctx, tx.Closure(refs))
	}
	appendEvents(tx, u.events)
	return err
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

// judge reads the records, and marks each in the sets where it belongs.
func (u *update) judge(ctx context.Context, affected []index.Record) error {
	u.records, u.findings = affected, make([]finding, len(affected))
	if len(affected) > limits.IndexReport {
		u.view.Gate.Memo = gate.NewMemo(-1) // most are read once, and memory is what is short
	}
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

func (u *update) noteSignal(j records.Judged) {
	u.tx.Count()
	f := u.finding(j.Path)
	f.valid = j.Refusal == nil
	_, f.moved = announcedMove(j)
	f.seen, f.due = true, j.Refusal.Faulty() || f.moved
	if found, ok := replyIn(j); ok {
		u.replies = append(u.replies, found)
	}
	f.asks = isPeersRequest(j)
	if request := requestAnsweredBy(j); request != "" {
		u.finding(request).wasAnswered = true
	}
	f.undelivered = j.Side == layout.Outbox // until noteDeliveries finds otherwise
	if j.Signal != nil {
		f.sentAt, f.peer = j.Signal.SentAt, unique.Make(j.Signal.Peer())
	}
	// A notice is not an event. What it changes is announced for the agreement.
	f.isNotice = f.valid && j.Signal.Kind == envelope.KindNotice
	if !f.valid || f.isNotice {
		return
	}
	kind, at := inbox.EventSent, u.arrival(j.Path)
	if !j.Signal.Ours() {
		kind = inbox.EventReceived
		if ours := u.finding(gate.RepliedTo(j.Signal.Header)); ours.answeredAt.IsZero() || at.Before(ours.answeredAt) {
			ours.answeredAt = at
		}
	}
	if u.tx.Note(index.RefOf(j.Path), "valid", j.Env.Digest()) {
		u.events = append(u.events, newEvent{
			kind: kind, id: strings.Clone(j.Signal.ID), peer: f.peer.Value(), at: at, sentAt: f.sentAt,
		})
	}
}

// noteReplies makes due each signal that follows up on one which is not on file.
func (u *update) noteReplies() {
	for _, r := range u.replies {
		if !slices.ContainsFunc(r.subjects(), func(name string) bool { return u.finding(name).seen }) {
			u.finding(layout.Inbox.Signal(r.Peer, r.ID)).due = true
		}
	}
}

func (u *update) noteThreads(g *thread.Graph) {
	for t := range g.Threads() {
		first := t.Steps[0]
		name := layout.SideOf(first.From != t.Peer).Signal(t.Peer, first.ID)
		u.finding(name).open = t.Turn == inbox.TurnUs
		u.noteEntries(name, threadEntries(t))
	}
	for _, exit := range g.Exits() {
		u.finding(exit.Path()).news = !exit.Ours()
	}
}

func (u *update) noteAgreements(ctx context.Context, g *thread.Graph) error {
	for _, a := range g.Agreements() {
		// The index does not watch routes, so it takes every peer to have one.
		owed, err := a.Notices(takesNotices(ctx, u.view))
		if err != nil {
			return err
		}
		entries, err := agreementEntries(g, a, takesNotices(ctx, u.view))
		if err != nil {
			return err
		}
		f := u.finding(a.Record())
		f.unconcluded, f.owing = a.AwaitsConclusion(), len(owed) > 0
		u.noteEntries(a.Record(), entries)
		u.noteState(a)
	}
	for _, invalid := range g.InvalidFiles() {
		u.finding(invalid.Path).due = true
	}
	return nil
}

// noteEntries makes a record due from when the first of its entries can show.
//
// A reminder is marked under its key instead, so that the records of an agreement that has
// ended are not read again once a person has dismissed that. Such a mark is never removed,
// which at worst makes the agenda read those records. A review that recurs has no one key.
func (u *update) noteEntries(name string, entries []entry) {
	for _, e := range entries {
		from := e.showsFrom()
		if e.Key != "" && !e.recurs() {
			u.tx.Mark(reminderSet, index.Ref(e.Key)+index.RefOf(name), true, from)
		} else if f := u.finding(name); !f.due || from.Before(f.dueFrom) {
			f.due, f.dueFrom = true, from
		}
	}
}

// noteState makes an event of an agreement's change of state.
func (u *update) noteState(a *consent.Agreement) {
	state := a.State
	if state == inbox.AgreementIncomplete {
		state = "" // every agreement starts incomplete, which is no news
	}
	if u.tx.Note(index.RefOf(a.Terms.Digest()), "state", string(state)) {
		u.events = append(u.events, newEvent{
			kind: inbox.EventAgreement, id: a.Terms.ID(), peer: a.Others()[0], state: string(a.State),
			at: u.arrival(u.causes(a)...),
		})
	}
}

// causes returns the changed records that gave an agreement its state.
func (u *update) causes(a *consent.Agreement) (names []string) {
	if a.SupersededBy != nil {
		a = a.SupersededBy
	}
	signals := []*gate.Signal{a.ClosedBy}
	for _, proposal := range a.Proposals {
		accept, _ := a.Accept(proposal)
		signals = append(signals, proposal, accept)
	}
	for _, s := range signals {
		if s != nil {
			names = append(names, s.Path())
		}
	}
	if len(a.Proposals) == 0 {
		names = append(names, a.Path)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !u.hasChanged(index.RefOf(name)) })
}

// noteDeliveries reads the receipts of our valid signals, and makes an event of each delivery that has ended.
func (u *update) noteDeliveries(ctx context.Context) error {
	var receipts []string
	for i, r := range u.records {
		if f := u.findings[i]; f.valid && f.undelivered {
			receipts = append(receipts, layout.ReceiptOf(r.Name))
		}
	}
	for rec, err := range u.tx.Reader().Read(ctx, layout.Receipts, receipts) {
		if err != nil {
			return err
		}
		name := layout.SignalOf(rec.Name)
		f, ref := u.finding(name), index.RefOf(name)
		r, at := transport.Receipt{State: transport.Recorded}, u.changed[ref]
		if !errors.Is(rec.Err, store.ErrNotFound) {
			r = receipt.Decode(rec.Data)
		}
		if !f.answeredAt.IsZero() && r.State != transport.Accepted {
			r.State, at = transport.Accepted, f.answeredAt
		}
		if f.undelivered, err = isPending(ctx, u.view.Trust, f.peer.Value(), r); err != nil {
			return err
		}
		outcome := receipt.Outcome(r)
		if u.tx.Note(ref, "delivery", outcome) && outcome != "" && !f.isNotice {
			u.events = append(u.events, newEvent{
				kind: inbox.EventDelivery, id: layout.ID(name), peer: f.peer.Value(), state: outcome,
				at: laterOf(at, u.arrival(name)), sentAt: f.sentAt,
			})
		}
	}
	return nil
}
