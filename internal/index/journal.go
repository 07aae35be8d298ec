package index

import (
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// ErrCursor means that a cursor is not one of this journal's.
var ErrCursor = errors.New("not a cursor of this journal")

// An Event is one entry of the journal. Only its ID may hold white space.
//
// A cursor is the event's number and a hash of the journal up to it, which starts from
// a random value. So if the journal is rebuilt, or restored from a backup and then
// continued, an old cursor is refused and cannot skip events unnoticed.
type Event struct {
	Cursor                string
	Type, ID, Peer, State string
	At                    time.Time
}

// placeOf returns where the event with this number is kept.
func placeOf(number uint64) (group, member string) {
	return eventGroup + strconv.FormatUint(number/limits.EventPage, 36),
		fmt.Sprintf("%03d", number%limits.EventPage)
}

func splitCursor(cursor string) (number uint64, chain string, ok bool) {
	digits, chain, _ := strings.Cut(cursor, "-")
	number, err := strconv.ParseUint(digits, 10, 63)
	return number, chain, err == nil && chain != ""
}

// Append adds events to the journal, and gives them their cursors.
func (tx *Tx) Append(events iter.Seq[Event]) {
	number, chain, ok := splitCursor(tx.get(metaGroup, "cursor"))
	if !ok {
		number, chain = 0, rand.Text()
	}
	first := number
	for e := range events {
		text := strings.Join([]string{e.Type, url.PathEscape(e.ID), e.Peer, e.State, timeText(e.At)}, " ")
		number++
		chain = hash(chain+text, 12)
		group, member := placeOf(number)
		tx.put(group, member, chain+" "+text)
	}
	if number > first {
		tx.put(metaGroup, "cursor", fmt.Sprintf("%d-%s", number, chain))
	}
}

// LastCursor returns the cursor of the latest event, which is empty if there is none.
func (tx *Tx) LastCursor() string {
	tx.flush()
	return tx.get(metaGroup, "cursor")
}

func (tx *Tx) event(number uint64) (Event, bool) {
	f := strings.Split(tx.get(placeOf(number)), " ")
	if len(f) != 6 {
		return Event{}, false
	}
	id, _ := url.PathUnescape(f[2])
	return Event{fmt.Sprintf("%d-%s", number, f[0]), f[1], id, f[3], f[4], parseTime(f[5])}, true
}

// Events returns the next page after a cursor, or the first if that is empty.
func (tx *Tx) Events(after string) ([]Event, error) {
	tx.flush()
	number, _, ok := splitCursor(after)
	if after != "" && !ok {
		return nil, fmt.Errorf("%.80q is %w: it is malformed", after, ErrCursor)
	}
	if e, _ := tx.event(number); e.Cursor != after {
		return nil, fmt.Errorf("%.80q is %w: it is from another store, or from before the index was rebuilt",
			after, ErrCursor)
	}
	var page []Event
	for len(page) < limits.EventPage {
		number++
		e, ok := tx.event(number)
		if !ok {
			break
		}
		page = append(page, e)
	}
	return page, nil
}
