package index

import (
	"crypto/rand"
	"fmt"
	"iter"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// An Event is one entry of the journal. Only its ID may hold white space.
type Event struct {
	Cursor                string
	Type, ID, Peer, State string
	At                    time.Time
}

// An entry is an event without its cursor. Entries are numbered from 1.
type entry struct {
	Event
	number uint64
	hash   string // of the journal up to it
}

// placeOf returns where the event with this number is kept.
func placeOf(number uint64) (group, member string) {
	return eventGroup + strconv.FormatUint(number/limits.EventPage, 36),
		fmt.Sprintf("%03d", number%limits.EventPage)
}

// Append adds events to the journal.
func (tx *Tx) Append(events iter.Seq[Event]) {
	number, chain, _ := splitCursor(tx.get(metaGroup, "cursor"))
	first := number + 1
	for e := range events {
		// The time is not hashed, since for some events it is only when a process noticed them.
		text := strings.Join([]string{e.Type, url.PathEscape(e.ID), e.Peer, e.State}, " ")
		number++
		chain = hash(chain+text, 12)
		group, member := placeOf(number)
		tx.put(group, member, chain+" "+text+" "+timeText(e.At))
	}
	if number < first {
		return
	}
	tx.put(metaGroup, "cursor", fmt.Sprintf("%d-%s", number, chain))
	if tag, _ := tx.tag(); tag == "" {
		tx.put(metaGroup, "tag", fmt.Sprintf("%d-%.10s", first, rand.Text()))
	}
	if tx.firstUnsaved == 0 {
		tx.firstUnsaved = first
	}
}

// length returns how many events the journal has.
func (tx *Tx) length() uint64 {
	number, _, _ := splitCursor(tx.get(metaGroup, "cursor"))
	return number
}

// entry returns the event with this number, or the zero entry.
func (tx *Tx) entry(number uint64) entry {
	f := strings.Split(tx.get(placeOf(number)), " ")
	if len(f) != 6 {
		return entry{}
	}
	id, _ := url.PathUnescape(f[2])
	return entry{Event{Type: f[1], ID: id, Peer: f[3], State: f[4], At: parseTime(f[5])}, number, f[0]}
}

// LastCursor saves the journal, and returns the cursor of its latest event, or "" if it has none.
func (tx *Tx) LastCursor() (string, error) {
	tx.flush()
	if tx.unsaved > 0 || tx.firstUnsaved > 0 {
		if err := tx.saveIfAllowed(); err != nil {
			return "", err
		}
	}
	return tx.cursor(tx.entry(tx.length())), nil
}

// Events saves the journal, and returns the next page after a cursor, or the first if that is
// empty. With insist, it asks again a store that has refused to save those events.
func (tx *Tx) Events(after string, insist bool) (page []Event, _ error) {
	tx.flush()
	if tx.unsaved > 0 {
		if err := tx.saveIfAllowed(); err != nil {
			return nil, err
		}
		insist = false
	}
	number, err := tx.resume(after)
	if err == nil && insist && tx.firstUnsaved > 0 && number < tx.length() {
		err = tx.saveIfAllowed()
	}
	if err != nil {
		return nil, err
	}
	for e := tx.entry(number + 1); e.number > 0; e = tx.entry(e.number + 1) {
		e.Cursor = tx.cursor(e)
		if page = append(page, e.Event); len(page) == limits.EventPage {
			break
		}
	}
	return page, nil
}
