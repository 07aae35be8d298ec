package ops

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/peers"
)

// parseSince returns the zero time for empty text.
func parseSince(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := envelope.ParseTime(text)
	if err != nil {
		return t, Usagef("since: %v", err)
	}
	return t, nil
}

// daysPerUnit has the units of a span that [time.ParseDuration] lacks.
var daysPerUnit = map[string]uint64{"": 1, "d": 1, "day": 1, "days": 1, "w": 7, "week": 7, "weeks": 7, "y": 365}

// ParseSpan reads a span such as 12h, 30d or 2w, and takes a bare number as days. The
// library takes zero to mean its default, so only empty text gives zero, and "0" gives -1ns.
func ParseSpan(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	const day, maxDays = 24 * time.Hour, 36525
	unit := strings.TrimLeft(text, "0123456789")
	days := daysPerUnit[strings.TrimSpace(unit)]
	n, err := strconv.ParseUint(strings.TrimSuffix(text, unit), 10, 32)
	span := time.Duration(min(n*days, maxDays)) * day
	if days == 0 || err != nil {
		span, err = time.ParseDuration(text)
	}
	if err != nil || span < 0 {
		return 0, Usagef("within must be a span such as 12h, 30d or 2w, not %q", text)
	}
	return cmp.Or(span, -1), nil
}

// List makes a nil slice empty, so that its JSON is [] and not null.
func List[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// Count writes a number and its noun, such as "1 signal" or "2 signals".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Timestamp writes a time as the records do.
func Timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// DescribeKey sums up an entry of a key history in one line.
func DescribeKey(e peers.KeyEntry) string {
	parts := []string{fmt.Sprintf("%d %s: %s (%s)", e.Sequence, e.Reason, e.KeyID, e.PublicKey)}
	if e.Sequence > 0 {
		endorsers := map[string]string{"key": "the key before it", "recovery": "the recovery key", "": "nobody"}
		parts = append(parts, Timestamp(e.At), "endorsed by "+endorsers[e.EndorsedBy])
	}
	if e.Vouches > 0 {
		parts = append(parts, "vouches for "+Count(e.Vouches, "digest"))
	}
	if e.Stolen {
		parts = append(parts, "later declared stolen")
	}
	return strings.Join(parts, ", ")
}
