package inbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// AgendaKind is why something needs a person.
type AgendaKind string

// The kinds, most urgent first. Whatever is overdue comes before all of them.
const (
	AgendaDisputed    AgendaKind = "disputed"    // an agreement is disputed
	AgendaFlagged     AgendaKind = "flagged"     // a file does not verify
	AgendaUndelivered AgendaKind = "undelivered" // a signal of ours has not reached its peer
	AgendaAnswer      AgendaKind = "answer"      // it is our turn
	AgendaConclude    AgendaKind = "conclude"    // all have signed, and the file is not written or not passed on
	AgendaChase       AgendaKind = "chase"       // our proposal is past its deadline
	AgendaReview      AgendaKind = "review"      // an agreement's review is near or past
	AgendaTermEnds    AgendaKind = "term-ends"   // so is the end of its term
	AgendaExit        AgendaKind = "exit"        // a peer has left something
	AgendaKeyChange   AgendaKind = "key-change"  // a peer has changed its key
)

// An AgendaItem is one thing that needs a person.
type AgendaItem struct {
	Kind AgendaKind `json:"kind"`
	// ID is the agreement's for conclude, review, term-ends and disputed, and for an exit
	// that others have yet to be told of. It is the new key's for key-change, and otherwise the signal's.
	ID string `json:"id"`
	// Peer is the other party, or the first of them.
	Peer did.DID `json:"peer"`
	// Title may be a peer's text.
	Title string `json:"title"`
	// Due is a date as it was written, or empty.
	Due     string `json:"due"`
	Overdue bool   `json:"overdue"`
	// Action is the command that deals with it. It holds only ids and DIDs, and
	// <WORDS> where a person has to decide.
	Action string `json:"action"`
	// Key is for [Box.Dismiss]. Only reminders and news have one.
	Key string `json:"key,omitempty"`
}

// Compare orders items by urgency, for [slices.SortStableFunc].
func (a AgendaItem) Compare(b AgendaItem) int {
	rank := func(item AgendaItem) int {
		if item.Overdue {
			return -1
		}
		return slices.Index([]AgendaKind{
			AgendaDisputed, AgendaFlagged, AgendaUndelivered, AgendaAnswer, AgendaConclude, AgendaChase, AgendaReview, AgendaTermEnds, AgendaExit, AgendaKeyChange,
		}, item.Kind)
	}
	due := func(item AgendaItem) int64 {
		if start, _, ok := dueSpan(item.Due); ok {
			return start.Unix()
		}
		return math.MaxInt64
	}
	return cmp.Or(rank(a)-rank(b), cmp.Compare(due(a), due(b)))
}

// dueSpan returns when a date starts and ends. A date with no time lasts a day.
func dueSpan(text string) (start, end time.Time, ok bool) {
	if start, ok = record.ParseTypedTime(text); len(text) == len(time.DateOnly) {
		return start, start.AddDate(0, 0, 1), ok
	}
	return start, start, ok
}

// Agenda returns all that needs a person, apart from deliveries, most urgent first.
// within is how far it looks ahead for dates, and back for news.
func (b *Box) Agenda(ctx context.Context, within time.Duration) ([]AgendaItem, error) {
	v, err := b.view(ctx)
	if err != nil {
		return nil, err
	}
	now := b.now()
	a := &agenda{view: v, now: now, from: now.Add(-within), to: now.Add(within)}
	st, err := v.story(ctx, selection{agendaFrom: a.from, agendaTo: a.to})
	if err != nil {
		return nil, err
	}
	for t := range st.Threads() {
		a.addThread(t)
	}
	for _, d := range st.Deals() {
		a.addDeal(st, d)
	}
	a.addFaults(st)
	if err := a.addNews(ctx, st); err != nil {
		return nil, err
	}
	items := []AgendaItem{}
	for _, item := range a.items {
		if item.Key != "" {
			if dismissed, err := (claim.Book{Store: b.store}).Exists(ctx, layout.Dismissed(item.Key)); err != nil {
				return nil, err
			} else if dismissed {
				continue
			}
		}
		items = append(items, item)
	}
	slices.SortStableFunc(items, AgendaItem.Compare)
	return items, nil
}

// Dismiss takes a reminder or a piece of news off the agenda, for every clone. It
// signs nothing, and changes no state.
func (b *Box) Dismiss(ctx context.Context, key string) error {
	if _, err := hex.DecodeString(key); err != nil || len(key) != 2*itemKeyBytes || key != strings.ToLower(key) {
		return fmt.Errorf("%w: %s is not the key of an item on the agenda", ErrNotAllowed, record.Quote(key))
	}
	if err := b.store.Create(ctx, layout.Dismissed(key), []byte("schema: flyway-dismissed-v0\n")); !errors.Is(err, store.ErrExists) {
		return err
	}
	return nil
}

const itemKeyBytes = 8

type agenda struct {
	view
	now, from, to time.Time
	items         []AgendaItem
}

func (a *agenda) add(item AgendaItem) {
	_, end, ok := dueSpan(item.Due)
	item.Due, item.Overdue = thread.Title(item.Due), ok && a.now.After(end)
	a.items = append(a.items, item)
}

// addReminder adds an item that only a person's saying so can settle.
func (a *agenda) addReminder(item AgendaItem) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s", item.Kind, item.Peer, item.ID, item.Due))
	item.Key = hex.EncodeToString(sum[:itemKeyBytes])
	item.Action = "flyway agenda --dismiss " + item.Key
	a.add(item)
}

// argument keeps an id that starts with a dash from being read as a flag.
func argument(id string) string {
	if strings.HasPrefix(id, "-") {
		return "-- " + id
	}
	return id
}

func (a *agenda) addThread(t thread.Thread) {
	item := AgendaItem{Kind: AgendaAnswer, ID: t.Head, Peer: t.Peer, Title: t.Title, Due: t.Deadline, Action: "flyway withdraw " + argument(t.Head)}
	for _, step := range t.Steps {
		if step.From == t.Peer && slices.Contains(t.Waiting, step.ID) {
			// Consent is never the suggested answer.
			decision := "<DECISION>"
			if step.Kind == envelope.KindTension {
				decision = string(envelope.Acknowledge)
			}
			item.ID, item.Action = step.ID, fmt.Sprintf("flyway respond %s --subject-id %s --decision %s", t.Peer, step.ID, decision)
			a.add(item)
		}
	}
	switch _, end, dated := dueSpan(t.Deadline); {
	case len(t.Waiting) > 0:
	case t.Turn == thread.Us && t.State == thread.Advancing:
		// A round goes on as one, so it is listed once, with the first peer to accept.
		if i := slices.IndexFunc(t.Round, func(c thread.Copy) bool { return c.Decision == envelope.Accept }); i >= 0 && t.Round[i].Peer != t.Peer {
			return
		}
		to := cmp.Or(strings.Join(convert(t.Round, func(c thread.Copy) string { return c.Peer.String() }), " "), t.Peer.String())
		item.Title, item.Due = "Accepted, and ready for its next stage: "+t.Title, ""
		item.Action = fmt.Sprintf("flyway propose %s --previous-stage-id %s --stage <STAGE> --type <TYPE> --title <TITLE> --body <TEXT>", to, t.Head)
		a.add(item)
	case t.Turn == thread.Us:
		item.Title, item.Due = fmt.Sprintf("The peer has %s, so go on or withdraw: %s", t.State, t.Title), ""
		a.add(item)
	case t.Turn == thread.Them && t.State == thread.Open && dated && a.now.After(end):
		item.Kind = AgendaChase
		a.add(item)
	}
}

func (a *agenda) addDeal(st *story, d *thread.Deal) {
	others := a.others(d.Terms)
	if len(others) == len(d.Terms.Participants()) {
		return
	}
	id := d.Terms.ID()
	item := AgendaItem{Kind: AgendaConclude, ID: id, Peer: others[0], Title: thread.Title(d.Terms.Purpose()), Action: "flyway conclude " + argument(id)}
	switch {
	case d.State == thread.Disputed:
		item.Kind, item.Title, item.Action = AgendaDisputed, d.Dispute, "flyway exit --target-type agreement --target "+id
		a.add(item)
	case d.Unannounced():
		item.Kind, item.Peer, item.Action = AgendaExit, d.ClosedBy.Peer(), "flyway exit --target-type agreement --target "+id
		item.Title = "Closed by an exit that its other participants have not seen: " + item.Title
		a.add(item)
	case d.State == thread.Agreed && st.Overtaken(d):
		item.Title, item.Action = "Accepted after we had proposed other terms: "+item.Title, "flyway withdraw "+argument(d.Proposals()[0].ID)
		a.add(item)
	case d.State == thread.Incomplete && len(d.Unchecked) > 0:
		item.Title, item.Action = fmt.Sprintf("Signed by %s, whom we do not recognize: %s", d.Unchecked[0], item.Title), "flyway recognize "+d.Unchecked[0].String()
		a.add(item)
	case d.State == thread.Incomplete && d.ConclusionFault != "" && d.Live():
		item.Title = "Its conclusion does not verify, as when a signer has changed its key: " + item.Title
		a.add(item)
	case a.awaitsConclusion(st, d):
		a.add(item)
	}
	if d.State != thread.Agreed {
		return
	}
	dates := []AgendaItem{{Kind: AgendaReview, Due: d.Terms.Review().NextDate}}
	if term := d.Terms.Term(); term != nil {
		dates = append(dates, AgendaItem{Kind: AgendaTermEnds, Due: term.EndDate})
	}
	for _, date := range dates {
		date.ID, date.Peer, date.Title = id, item.Peer, thread.Title(d.Terms.Purpose())
		switch start, _, ok := dueSpan(date.Due); {
		case record.Blank(date.Due):
		case !ok:
			date.Title = "Its date cannot be read: " + date.Title
			a.addReminder(date)
		case !start.After(a.to):
			a.addReminder(date)
		}
	}
}

func (a *agenda) addFaults(st *story) {
	// A file's name is anyone's text, so it is in no command.
	for _, f := range st.faulty {
		a.add(AgendaItem{Kind: AgendaFlagged, ID: layout.ID(f.path), Peer: f.peer, Title: f.path + " is not valid: " + f.code, Action: "flyway mend"})
	}
	for _, f := range st.badFiles {
		a.add(AgendaItem{Kind: AgendaFlagged, ID: layout.ID(f.path), Title: f.path + " does not verify", Action: "flyway mend"})
	}
}

func (a *agenda) addNews(ctx context.Context, st *story) error {
	// A withdrawal is news only if it ends what everyone had signed.
	ended := map[string]string{}
	for _, d := range st.Deals() {
		if d.State == thread.Closed && d.Complete() {
			ended[d.ClosedBy.Path()] = d.Terms.ID()
		}
	}
	for _, exit := range st.Exits() {
		step := thread.ExitStep(exit)
		title, withdraws := "Left "+step.Leaves, exit.Env.Withdraws() != ""
		if withdraws {
			title = "Withdrew the proposal of " + ended[exit.Path()] + ", which is closed"
		}
		if !exit.Ours() && !exit.SentAt.Before(a.from) && (!withdraws || ended[exit.Path()] != "") {
			a.addReminder(AgendaItem{Kind: AgendaExit, ID: exit.ID, Peer: exit.From, Title: thread.Title(strings.TrimSuffix(title+": "+step.Reason, ": "))})
		}
	}
	for _, id := range a.trust.Listed() {
		peer, err := a.trust.Peer(ctx, id)
		if err != nil && !untrusted(err) {
			return err
		}
		if err == nil && !peer.KeyChangedAt.IsZero() && !peer.KeyChangedAt.Before(a.from) {
			title := "Changed its key"
			if peer.KeyChangedBy == peers.FollowedTheft {
				title += ", because the old one was stolen"
			}
			a.addReminder(AgendaItem{Kind: AgendaKeyChange, ID: peer.Key.ID, Peer: id, Title: title})
		}
	}
	return nil
}
