package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/store"
)

// Agenda returns all that needs a person, apart from deliveries and drafts. within is how far
// it looks ahead for dates, and back for news. If peer is set, it keeps only what concerns that peer.
func Agenda(ctx context.Context, r *records.Records, within time.Duration, peer did.DID) ([]inbox.AgendaItem, error) {
	v, err := r.Current(ctx)
	if err != nil {
		return nil, err
	}
	now := r.Now()
	p := period{from: now.Add(-within), now: now, to: now.Add(within)}
	var faults []entry
	moves := latestMoves{}
	var replies []reply
	see := func(j records.Judged) {
		if j.Refusal.Faulty() {
			faults = append(faults, flagged(j.Path, j.Peer(), "is not valid: "+string(j.Refusal.Code)))
		}
		moves.see(j)
		if found, ok := replyIn(j); ok {
			replies = append(replies, found)
		}
	}
	g, err := (&reader{view: v, see: see}).readSelected(ctx, Selection{agenda: &p})
	if err != nil {
		return nil, err
	}

	entries := conversationEntries(g)
	announced := map[*gate.Signal]bool{}
	for _, a := range g.Agreements() {
		found, err := agreementEntries(g, a, takesNotices(ctx, v))
		if err != nil {
			return nil, err
		}
		for i, e := range found {
			found[i].among = a.Others()
			for _, exit := range e.announces {
				announced[exit] = true
			}
		}
		entries = append(entries, found...)
	}
	entries = append(entries, faults...)
	for _, invalid := range g.InvalidFiles() {
		entries = append(entries, flagged(invalid.Path, did.DID{}, "does not verify"))
	}
	keyChanges, err := keyChangeEntries(ctx, v.Trust, p.from)
	if err != nil {
		return nil, err
	}
	moved, err := moves.entries(ctx, v.Trust)
	if err != nil {
		return nil, err
	}
	lost, err := lossEntries(ctx, v, replies)
	if err != nil {
		return nil, err
	}
	unendorsed, err := unendorsedEntries(ctx, v)
	if err != nil {
		return nil, err
	}
	entries = slices.Concat(entries, exitEntries(g, p.from, announced), keyChanges, moved, lost, unendorsed)
	entries = slices.DeleteFunc(entries, func(e entry) bool {
		return !peer.IsZero() && e.Peer != peer && !slices.Contains(e.among, peer)
	})

	return shown(ctx, v.Store(), entries, p)
}

// A period is the time that an agenda covers: news since from, and dates until to.
type period struct{ from, now, to time.Time }

func takesNotices(ctx context.Context, v records.View) func(did.DID) (bool, error) {
	return func(peer did.DID) (bool, error) { return v.Trust.TakesNotices(ctx, peer) }
}

// An entry is an item that is on the agenda, or will be when its date comes. Entries do not
// depend on the clock, so the index can note once from when each one shows.
type entry struct {
	inbox.AgendaItem
	// among has the other participants, in an entry about an agreement.
	among []did.DID
	// dismissedBy has the keys of which any takes a reminder off the agenda.
	dismissedBy []string
	// announces has the exits that the entry tells of, which therefore are not news as well.
	announces []*gate.Signal
	// decision is the answer to suggest, in an entry that asks for one.
	decision string
	// reviews is set for a review of some terms, and review is its index. Later ones take its place in turn.
	reviews *agreement.Terms
	review  int
}

// Suggest returns an item with the command that deals with it.
func Suggest(item inbox.AgendaItem, c remedy.Command) inbox.AgendaItem {
	item.Verb, item.Action = c.Verb, c.String()
	return item
}

// task makes an entry that goes once a person has done what the command does.
func task(item inbox.AgendaItem, c remedy.Command) entry { return entry{AgendaItem: Suggest(item, c)} }

// reminder makes an entry that goes only when a person dismisses its key, or one of the others.
func reminder(item inbox.AgendaItem, key string, others ...string) entry {
	item.Key = key
	return entry{AgendaItem: Suggest(item, remedy.Dismiss(key)), dismissedBy: append([]string{key}, others...)}
}

// offering returns a reminder whose command is not to dismiss it, though its key still does that.
func (e entry) offering(c remedy.Command) entry {
	e.AgendaItem = Suggest(e.AgendaItem, c)
	return e
}

// recurs reports whether dismissing the entry brings another.
func (e entry) recurs() bool {
	if e.reviews == nil {
		return false
	}
	_, recurs := e.reviews.ReviewDate(e.review + 1)
	return recurs
}

// waitsForDate returns the span of the entry's date, if the entry shows only when that is near or past.
func (e entry) waitsForDate() (start, end time.Time, waits bool) {
	if e.Kind == inbox.AgendaAnswer {
		return start, end, false // our turn is now, whatever the deadline
	}
	return record.DateSpan(e.Due)
}

// showsFrom returns a time before which no agenda's period has the entry, or zero.
func (e entry) showsFrom() time.Time {
	if start, _, waits := e.waitsForDate(); waits {
		return start
	}
	return time.Time{}
}

func (e entry) showsIn(p period) bool {
	switch start, end, waits := e.waitsForDate(); {
	case !waits:
		return true
	case e.Kind == inbox.AgendaChase:
		return p.now.After(end)
	default:
		return !start.After(p.to)
	}
}

// shown returns the items of the entries that show in a period and are not dismissed, each reminder once.
func shown(ctx context.Context, s store.Store, entries []entry, p period) ([]inbox.AgendaItem, error) {
	items, listed := []inbox.AgendaItem{}, map[string]bool{}
	for _, e := range entries {
		e, shows, err := firstUndismissed(ctx, s, e, p)
		if err != nil {
			return nil, err
		}
		if !shows || listed[e.Key] {
			continue
		}
		_, end, dated := record.DateSpan(e.Due)
		e.Overdue = dated && p.now.After(end)
		e.Due = thread.Title(e.Due) // a peer wrote it, and it may be any text
		items = append(items, e.AgendaItem)
		listed[e.Key] = e.Key != ""
	}
	return items, nil
}

// firstUndismissed returns the entry, or the later review that has taken its place, unless
// that is dismissed too or does not show in the period.
//
// After the first review comes the last one that is past, since nobody holds several at once.
func firstUndismissed(ctx context.Context, s store.Store, e entry, p period) (_ entry, shows bool, _ error) {
	for exists := true; exists && e.showsIn(p); {
		dismissed, err := e.isDismissed(ctx, s)
		if err != nil || !dismissed || e.reviews == nil {
			return e, !dismissed, err
		}
		e, exists = reviewEntry(e.AgendaItem, e.reviews, max(e.review+1, e.reviews.ReviewsBy(p.now)-1))
	}
	return e, false, nil
}

func (e entry) isDismissed(ctx context.Context, s store.Store) (bool, error) {
	for _, key := range e.dismissedBy {
		if dismissed, err := records.Exists(ctx, s, layout.Dismissed(key)); dismissed || err != nil {
			return dismissed, err
		}
	}
	return false, nil
}

const reminderKeyLength = 16 // hex digits

// ReminderKey names a reminder, in the same way in every clone. Dismissals are stored under
// it, so a change here would bring back what users have dismissed.
func ReminderKey(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, " ")))
	return hex.EncodeToString(sum[:])[:reminderKeyLength]
}

func keyOf(item inbox.AgendaItem) string {
	return ReminderKey(string(item.Kind), item.Peer.String(), item.ID, item.Due)
}

// Dismiss takes a reminder off the agenda, for every clone.
func Dismiss(ctx context.Context, r *records.Records, key string) error {
	if _, err := hex.DecodeString(key); err != nil || len(key) != reminderKeyLength || key != strings.ToLower(key) {
		return fmt.Errorf("%w: %s is not the key of an item on the agenda", inbox.ErrNotAllowed, record.Quote(key))
	}
	return records.CreateOnce(ctx, r.Store(), layout.Dismissed(key), []byte("schema: flyway-dismissed-v0\n"))
}

// flagged makes the entry for a damaged file. Anyone may have chosen its name, so that is in no command.
func flagged(path string, peer did.DID, problem string) entry {
	item := inbox.AgendaItem{Kind: inbox.AgendaFlagged, ID: layout.ID(path), Peer: peer, Title: path + " " + problem}
	return task(item, remedy.Mend())
}

// exitEntries returns the news of peers' recent exits, apart from those that are announced already.
func exitEntries(g *thread.Graph, since time.Time, announced map[*gate.Signal]bool) (entries []entry) {
	for _, exit := range g.Exits() {
		if !exit.Ours() && !exit.SentAt.Before(since) && exit.Env.Withdraws() == "" && !announced[exit] {
			item := endingItem(g, exit, nil)
			entries = append(entries, reminder(item, keyOf(item)))
		}
	}
	return entries
}
