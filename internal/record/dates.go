package record

import (
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// DateSpan returns when a date that a person typed starts and ends. A date with no
// time lasts a day. ok is false if the text is not a date.
func DateSpan(text string) (start, end time.Time, ok bool) {
	start, ok = ParseTypedTime(text)
	if len(text) == len(time.DateOnly) {
		return start, start.AddDate(0, 0, 1), ok
	}
	return start, start, ok
}

// After returns date if it is later than t, and otherwise the first whole millisecond that is.
func After(date, t time.Time) time.Time {
	// Rounded up, because a peer's time may be finer than ours is written.
	if next := t.Add(2*time.Millisecond - 1).Truncate(time.Millisecond); next.After(date) {
		return next
	}
	return date
}

// AfterAll moves the date of a new signal past earlier events, so that a slow clock
// cannot reorder them. It passes over any that is dated far ahead of now, because
// that would drag all our later dates along.
func AfterAll(date, now time.Time, events ...time.Time) time.Time {
	for _, t := range events {
		if !FarAhead(t, now) {
			date = After(date, t)
		}
	}
	return date
}

// FarAhead reports whether a date is further ahead of now than we would date a signal.
// We build on a peer's signal that is up to limits.Ahead ahead, and date ours just after it,
// so this allows one second more.
func FarAhead(date, now time.Time) bool { return date.Sub(now) > limits.Ahead+time.Second }
