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
	"github.com/murmurations-ai/flyway-go/internal/gate"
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
	AgendaUnvouched   AgendaKind = "unvouched"   // a change of key leaves a signature or an ending of our terms unconfirmed
	AgendaKeyChange   AgendaKind = "key-change"  // a peer has changed its key
)

// An AgendaItem is one thing that needs a person.
type AgendaItem struct {
	Kind AgendaKind `json:"kind"`
	// ID is the agreement's for conclude, review, term-ends, disputed and unvouched, and for
	// an exit item that is about no one signal. It is the new key's for key-change, and otherwise the signal's.
	ID string `json:"id"`
	// AgreementID is set if the item is about an agreement.
	AgreementID string `json:"agreementId,omitempty"`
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
	// Verb is the name of the command in Action, such as "respond".
	Verb string `json:"-"`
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
			AgendaDisputed, AgendaFlagged, AgendaUndelivered, AgendaAnswer, AgendaConclude, AgendaChase,
			AgendaReview, AgendaTermEnds, AgendaExit, AgendaUnvouched, AgendaKeyChange,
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
	g := newAgenda(v, b.now(), within)
	st, err := v.story(ctx, selection{agendaFrom: g.from, agendaTo: g.to})
	if err != nil {
		return nil, err
	}
	for t := range st.Threads() {
		g.addThread(t)
	}
	for _, each := range st.Agreements() {
		if err := g.addAgreement(ctx, st, each); err != nil {
			return nil, err
		}
	}
	g.addFaults(st)
	if err := g.addNews(ctx, st); err != nil {
		return nil, err
	}
	items, err := g.undismissed(ctx)
	slices.SortStableFunc(items, AgendaItem.Compare)
	return items, err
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
	items         []pendingItem
	// told has the exits that an item about an agreement speaks for.
	told map[*gate.Signal]bool
}

// A pendingItem is on the agenda unless one of its keys has been dismissed.
type pendingItem struct {
	AgendaItem
	keys []string
}

func newAgenda(v view, now time.Time, within time.Duration) *agenda {
	return &agenda{view: v, now: now, from: now.Add(-within), to: now.Add(within), told: map[*gate.Signal]bool{}}
}

// undismissed returns the items that are left, each reminder once.
func (g *agenda) undismissed(ctx context.Context) ([]AgendaItem, error) {
	items, shown := []AgendaItem{}, map[string]bool{}
	for _, item := range g.items {
		gone := shown[item.Key]
		for _, key := range item.keys {
			dismissed, err := claim.Book{Store: g.store}.Exists(ctx, layout.Dismissed(key))
			if err != nil {
				return nil, err
			}
			gone = gone || dismissed
		}
		if !gone {
			items, shown[item.Key] = append(items, item.AgendaItem), item.Key != ""
		}
	}
	return items, nil
}

func (g *agenda) add(item AgendaItem) {
	_, end, ok := dueSpan(item.Due)
	item.Due, item.Overdue = thread.Title(item.Due), ok && g.now.After(end)
	item.Verb = strings.Fields(item.Action)[1]
	g.items = append(g.items, pendingItem{AgendaItem: item})
}

// addReminder adds an item that only a person's saying so can settle. Its key dismisses
// it, and so does each of the others.
func (g *agenda) addReminder(item AgendaItem, key string, others ...string) {
	item.Key, item.Action = key, "flyway agenda --dismiss "+key
	g.add(item)
	g.items[len(g.items)-1].keys = append([]string{key}, others...)
}

func (a AgendaItem) key() string { return reminderKey(string(a.Kind), a.Peer.String(), a.ID, a.Due) }

func reminderKey(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, " ")))
	return hex.EncodeToString(sum[:itemKeyBytes])
}

// argument keeps an id that starts with a dash from being read as a flag.
func argument(id string) string {
	if strings.HasPrefix(id, "-") {
		return "-- " + id
	}
	return id
}

func (g *agenda) addThread(t thread.Thread) {
	item := AgendaItem{Kind: AgendaAnswer, ID: t.Head, Peer: t.Peer, Title: t.Title, Due: t.Deadline, Action: "flyway withdraw " + argument(t.Head)}
	for _, step := range t.Steps {
		if step.From == t.Peer && slices.Contains(t.Waiting, step.ID) {
			// Consent is never the suggested answer.
			decision := "<DECISION>"
			if step.Kind == envelope.KindTension {
				decision = string(envelope.Acknowledge)
			}
			item.ID, item.Action = step.ID, fmt.Sprintf("flyway respond %s --subject-id %s --decision %s", t.Peer, step.ID, decision)
			g.add(item)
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
		g.add(item)
	case t.Turn == thread.Us:
		item.Title, item.Due = fmt.Sprintf("The peer has %s, so go on or withdraw: %s", t.State, t.Title), ""
		g.add(item)
	case t.Turn == thread.Them && t.State == thread.Open && dated && g.now.After(end):
		item.Kind = AgendaChase
		g.add(item)
	}
}

func (g *agenda) addFaults(st *story) {
	// A file's name is anyone's text, so it is in no command.
	for _, f := range st.faulty {
		g.add(AgendaItem{Kind: AgendaFlagged, ID: layout.ID(f.path), Peer: f.peer, Title: f.path + " is not valid: " + f.code, Action: "flyway mend"})
	}
	for _, f := range st.badFiles {
		g.add(AgendaItem{Kind: AgendaFlagged, ID: layout.ID(f.path), Title: f.path + " does not verify", Action: "flyway mend"})
	}
}

func (g *agenda) addNews(ctx context.Context, st *story) error {
	for _, exit := range st.Exits() {
		if !exit.Ours() && !exit.SentAt.Before(g.from) && exit.Env.Withdraws() == "" && !g.told[exit] {
			item := endingItem(st, exit, nil)
			g.addReminder(item, item.key())
		}
	}
	for _, id := range g.trust.Listed() {
		peer, err := g.trust.Peer(ctx, id)
		if err != nil && !untrusted(err) {
			return err
		}
		if err == nil && !peer.KeyChangedAt.IsZero() && !peer.KeyChangedAt.Before(g.from) {
			title := "Changed its key"
			if peer.KeyChangedBy == peers.FollowedTheft {
				title += ", because the old one was stolen"
			}
			item := AgendaItem{Kind: AgendaKeyChange, ID: peer.Key.ID, Peer: id, Title: title}
			g.addReminder(item, item.key())
		}
	}
	return nil
}
