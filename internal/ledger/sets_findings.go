package ledger

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unique"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// This file says which sets each judged record belongs in, and which events it makes.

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
				kind: inbox.EventDelivery, id: strings.Clone(layout.ID(name)), peer: f.peer.Value(),
				state: outcome, at: laterOf(at, u.arrival(name)), sentAt: f.sentAt,
			})
		}
	}
	return nil
}
