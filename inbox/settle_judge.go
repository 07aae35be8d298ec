package inbox

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/store"
)

// A finding is which sets one record belongs in.
type finding struct {
	open, due, news, unconcluded, owing, undelivered bool
	valid, notice                                    bool
	// dueFrom is zero for what is always on the agenda.
	dueFrom, sentAt time.Time
	peer            unique.Handle[did.DID]
	// answeredAt is when its recipient's reply to a signal of ours arrived.
	answeredAt time.Time
}

// place returns where a record is among those being judged.
func (s *settler) place(name string) (int, bool) {
	return slices.BinarySearchFunc(s.records, name, func(r index.Record, name string) int { return strings.Compare(r.Name, name) })
}

func (s *settler) about(name string) *finding {
	if i, ok := s.place(name); ok {
		return &s.found[i]
	}
	return &finding{}
}

// arrival returns when the last of some records was written, or else the present.
func (s *settler) arrival(names ...string) (last time.Time) {
	for _, name := range names {
		if i, ok := s.place(name); ok {
			last = laterOf(last, s.records[i].Written)
		}
	}
	if last.IsZero() {
		return s.began
	}
	return last
}

func laterOf(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// judge tells the story of the records, and notes what follows from it.
func (s *settler) judge(ctx context.Context) error {
	s.found = make([]finding, len(s.records))
	if len(s.records) > limits.IndexReport {
		s.gate.Memo = gate.NewMemo(-1) // most are read once, and memory is what is short
	}
	st, err := s.tell(ctx, sourcesOf(s.tx.Reader(), s.records), s.noteSignal)
	if err == nil {
		err = s.finish(ctx, st)
	}
	if err != nil {
		return err
	}
	if err := s.noteStory(ctx, st); err != nil {
		return err
	}
	if err := s.noteDeliveries(ctx); err != nil {
		return err
	}
	for i, r := range s.records {
		f := s.found[i]
		if !f.valid {
			s.tx.Note(r.Ref, "valid", "") // so that it is announced if it becomes valid
		}
		s.tx.Mark(openSet, r.Ref, f.open, time.Time{})
		s.tx.Mark(dueSet, r.Ref, f.due, f.dueFrom)
		s.tx.Mark(newsSet, r.Ref, f.news, f.sentAt)
		s.tx.Mark(unconcludedSet, r.Ref, f.unconcluded, time.Time{})
		s.tx.Mark(owingSet, r.Ref, f.owing, time.Time{})
		s.tx.Mark(undeliveredSet, r.Ref, f.undelivered, time.Time{})
	}
	return nil
}

func (s *settler) noteSignal(j judged) {
	s.tx.Count()
	f := s.about(j.path)
	f.due = Result{Refusal: refusalOf(j.Verdict), Standing: j.Standing}.Faulty()
	f.undelivered = j.side == layout.Outbox
	if j.Signal != nil {
		f.sentAt, f.peer = j.Signal.SentAt, unique.Make(j.Signal.Peer())
	}
	// A notice is no event. What it changes is announced for the agreement.
	if f.valid = j.Refusal == nil; !f.valid || j.Signal.Kind == envelope.KindNotice {
		f.notice = f.valid
		return
	}
	kind, at := EventSent, s.arrival(j.path)
	if !j.Signal.Ours() {
		kind = EventReceived
		if subject := s.about(repliedTo(j.Signal)); subject.answeredAt.IsZero() || at.Before(subject.answeredAt) {
			subject.answeredAt = at
		}
	}
	if s.tx.Note(index.RefOf(j.path), "valid", j.Env.Digest()) {
		s.events = append(s.events, happening{kind: kind, id: strings.Clone(j.Signal.ID), peer: f.peer.Value(), at: at, sentAt: f.sentAt})
	}
}

func (s *settler) noteStory(ctx context.Context, st *story) error {
	// An agenda of the far future has every item that time alone can bring.
	future := time.Unix(1<<40, 0)
	g := newAgenda(s.view, future, 0)
	for t := range st.Threads() {
		side := layout.Outbox
		if t.Steps[0].From == t.Peer {
			side = layout.Inbox
		}
		f := s.about(side.Signal(t.Peer, t.Steps[0].ID))
		f.open = t.Turn == thread.Us
		g.addThread(t)
		f.takeItems(g)
	}
	for _, a := range st.Agreements() {
		// The index does not watch routes, so it takes every peer to have one.
		owed, err := a.Notices(func(peer did.DID) (bool, error) { return s.trust.TakesNotices(ctx, peer) })
		if err != nil {
			return err
		}
		f := s.about(a.Record())
		f.unconcluded, f.owing = st.awaitsConclusion(a), len(owed) > 0
		if err := g.addAgreement(ctx, st, a); err != nil {
			return err
		}
		s.markReminders(g, a.Record())
		f.takeItems(g)
		s.noteAgreement(a)
	}
	for _, f := range st.badFiles {
		s.about(f.path).due = true
	}
	for _, exit := range st.Exits() {
		s.about(exit.Path()).news = !exit.Ours()
	}
	return nil
}

// markReminders takes the reminders off the agenda, and files each under its key. So the
// records of an agreement that has ended are not read again once a person has seen that.
// A mark outlives its reminder, which at worst has the agenda read those records.
func (s *settler) markReminders(g *agenda, name string) {
	g.items = slices.DeleteFunc(g.items, func(item pendingItem) bool {
		if item.Key != "" {
			from, _, _ := dueSpan(item.Due)
			s.tx.Mark(reminderSet, index.Ref(item.Key)+index.RefOf(name), true, from)
		}
		return item.Key != ""
	})
}

// takeItems makes the record due from when the first of the agenda's items can show.
func (f *finding) takeItems(g *agenda) {
	for _, item := range g.items {
		from, _, dated := dueSpan(item.Due)
		if !dated || item.Kind == AgendaAnswer {
			from = time.Time{}
		}
		if !f.due || from.Before(f.dueFrom) {
			f.due, f.dueFrom = true, from
		}
	}
	g.items = g.items[:0]
}

func (s *settler) noteAgreement(a *consent.Agreement) {
	// Every agreement starts incomplete, which is no news.
	fact := strings.TrimPrefix(string(a.State), string(consent.Incomplete))
	if !s.tx.Note(index.RefOf(a.Terms.Digest()), "state", fact) {
		return
	}
	s.events = append(s.events, happening{
		kind: EventAgreement, id: a.Terms.ID(), peer: a.Others()[0], state: string(a.State), at: s.arrival(s.causes(a)...),
	})
}

// causes returns the changed records that gave an agreement its state.
func (s *settler) causes(a *consent.Agreement) []string {
	if a.SupersededBy != nil {
		a = a.SupersededBy
	}
	signals := []*gate.Signal{a.ClosedBy}
	for _, proposal := range a.Proposals {
		accept, _ := a.Accept(proposal)
		signals = append(signals, proposal, accept)
	}
	names := convert(slices.DeleteFunc(signals, func(s *gate.Signal) bool { return s == nil }), (*gate.Signal).Path)
	if len(a.Proposals) == 0 {
		names = append(names, a.Path)
	}
	return slices.DeleteFunc(names, func(name string) bool {
		_, changed := s.changed[index.RefOf(name)]
		return !changed
	})
}

// noteDeliveries reads the receipts of our valid signals.
func (s *settler) noteDeliveries(ctx context.Context) error {
	var names []string
	for i, r := range s.records {
		if f := s.found[i]; f.valid && f.undelivered {
			names = append(names, layout.ReceiptOf(r.Name))
		}
	}
	for rec, err := range s.tx.Reader().Read(ctx, layout.Receipts, names) {
		if err != nil {
			return err
		}
		name := layout.SignalOf(rec.Name)
		f, ref, outcome := s.about(name), index.RefOf(name), ""
		if !errors.Is(rec.Err, store.ErrNotFound) {
			outcome = receipt.Decode(rec.Data).Outcome()
		}
		at := s.changed[ref]
		if !f.answeredAt.IsZero() && outcome != receipt.Accepted {
			outcome, at = receipt.Accepted, f.answeredAt
		}
		f.undelivered = stillUndelivered(outcome)
		if s.tx.Note(ref, "delivery", outcome) && outcome != "" && !f.notice {
			at = laterOf(at, s.arrival(name))
			s.events = append(s.events, happening{EventDelivery, layout.ID(name), outcome, f.peer.Value(), at, f.sentAt})
		}
	}
	return nil
}
