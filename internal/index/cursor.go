package index

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A cursor has one of three forms:
//
//	NUMBER-HASH.TAG.TIME   for an event of the stored journal
//	NUMBER-HASH            for one that was stored before the journal had a tag
//	NUMBER-HASH~STORED     for one that a process has only in memory, since it may not write
//
// The hash is of the journal up to the event, the tag is random, and the time is the event's. So if
// the journal is rebuilt, or restored from a backup and then continued, an old cursor is refused and
// cannot skip events unnoticed.
//
// Another process may put the events that are only in memory in another order. So the third form
// ends with the cursor of the last stored event, if there is one. Where its hash does not fit, it
// resumes from there, which may repeat events but skips none of that journal.

// ErrCursor means that a cursor is not one of this journal's.
var ErrCursor = errors.New("not a cursor of this journal")

func splitCursor(cursor string) (number uint64, rest string, ok bool) {
	digits, rest, _ := strings.Cut(cursor, "-")
	number, err := strconv.ParseUint(digits, 10, 63)
	return number, rest, err == nil && rest != ""
}

// tag returns the journal's tag, and the number of the first event whose cursor has it.
func (tx *Tx) tag() (tag string, first uint64) {
	first, tag, _ = splitCursor(tx.get(metaGroup, "tag"))
	return tag, first
}

func (e entry) bareCursor() string { return strconv.FormatUint(e.number, 10) + "-" + e.hash }

// storedCursor returns the cursor that an event has once it is stored, or "" for the zero entry.
func (tx *Tx) storedCursor(e entry) string {
	switch tag, first := tx.tag(); {
	case e.number == 0:
		return ""
	case tag == "" || e.number < first:
		return e.bareCursor()
	default:
		return e.bareCursor() + "." + tag + "." + timeText(e.At)
	}
}

func (tx *Tx) cursor(e entry) string {
	if !tx.onlyInMemory(e.number) {
		return tx.storedCursor(e)
	}
	return e.bareCursor() + "~" + tx.storedCursor(tx.entry(tx.firstUnsaved-1))
}

func (tx *Tx) onlyInMemory(number uint64) bool {
	return tx.firstUnsaved > 0 && number >= tx.firstUnsaved
}

// resume returns the number of the event behind which a cursor resumes.
func (tx *Tx) resume(cursor string) (uint64, error) {
	if cursor == "" {
		return 0, nil
	}
	own, stored, fromMemory := strings.Cut(cursor, "~")
	number, _, ok := splitCursor(own)
	if !ok || strings.Contains(stored, "~") {
		return 0, fmt.Errorf("%.80q is %w: it is malformed", cursor, ErrCursor)
	}
	switch e := tx.entry(number); {
	case e.number > 0 && (tx.storedCursor(e) == cursor || fromMemory && e.bareCursor() == own):
		return number, nil
	case stored != "":
		return tx.resume(stored)
	case tx.mayBeAhead(cursor):
		// A standby that lags has no news yet for this reader. Only a write shows whether it is one.
		if err := tx.saveIfAllowed(); err != nil || isStandby(tx.refusal) {
			return tx.length(), err
		}
	}
	return 0, fmt.Errorf("%.80q is %w: it is from another store, or from before the index was rebuilt",
		cursor, ErrCursor)
}

// mayBeAhead reports whether a cursor may be for an event that this journal has yet to store. It
// is not if much later events are here: then the store was restored, and has gone on without it.
func (tx *Tx) mayBeAhead(cursor string) bool {
	number, rest, _ := splitCursor(cursor)
	fields, last := strings.Split(rest, "."), tx.entry(tx.length())
	tag, _ := tx.tag()
	return len(fields) == 3 && tag != "" && fields[1] == tag && (number > last.number || tx.onlyInMemory(number)) &&
		last.At.Sub(parseTime(fields[2])) < limits.EventDisorder
}

// isStandby reports whether a write was refused by a store that follows another.
func isStandby(refusal error) bool {
	follower, ok := errors.AsType[interface {
		error
		Standby() bool
	}](refusal)
	return ok && follower.Standby()
}
