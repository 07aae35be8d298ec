package record

import (
	"strings"
	"time"
)

// FormatTime always writes three decimals in UTC, because TypeScript peers
// compare times as text.
func FormatTime(t time.Time) string {
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

// ParseTime reads any RFC 3339 time. time.Parse alone refuses some (lower case,
// a leap second) and takes some that are not (a comma, an offset of 24 hours).
func ParseTime(s string) (time.Time, bool) {
	// This comes before the check of the length, because some letters have fewer bytes
	// in upper case.
	s = strings.ToUpper(s)
	if len(s) < len("2006-01-02T15:04:05Z") || s[13] != ':' || s[19] == ',' {
		return time.Time{}, false
	}
	if zone := s[len(s)-5:]; zone[4] != 'Z' && (zone[:2] > "23" || zone[3:] > "59") {
		return time.Time{}, false
	}
	leap := s[17:19] == "60"
	if leap {
		s = s[:17] + "59" + s[19:]
	}
	t, err := time.Parse(time.RFC3339, s)
	if err != nil {
		return time.Time{}, false
	}
	if leap {
		t = t.Truncate(time.Second).Add(time.Second - 1)
	}
	return t, true
}

// TimeRule describes a typed time to a person.
const TimeRule = "an ISO date or time such as 2026-07-01 or 2026-07-01T17:00:00Z"

// ParseTypedTime reads a time as a person types it: RFC 3339, where a space may
// stand for the T, and the seconds, the zone or the whole time of day may be
// left out. No zone means UTC, and a date alone is its first instant.
func ParseTypedTime(s string) (time.Time, bool) {
	t, _, ok := parseTyped(s)
	return t, ok
}

// NormalizeTime spells a typed time so that JavaScript's Date and the first
// release both read it as ParseTypedTime does. A date alone, and an upper-case
// time with a zone, stay as they were typed.
func NormalizeTime(s string) (string, bool) {
	_, normal, ok := parseTyped(s)
	return normal, ok
}

// ValidDate reports whether s is a typed time.
func ValidDate(s string) bool {
	_, ok := ParseTypedTime(s)
	return ok
}

// parseTyped fills in what was left out, and leaves the judging to ParseTime.
func parseTyped(s string) (t time.Time, normal string, ok bool) {
	const day, minute = len(time.DateOnly), len("2006-01-02T15:04")
	if len(s) == day {
		t, ok = ParseTime(s + "T00:00:00Z")
		return t, s, ok
	}
	if len(s) < minute || !strings.ContainsAny(s[day:day+1], "Tt ") {
		return time.Time{}, "", false
	}
	// A missing zone is written out as Z, or JavaScript would use the reader's local
	// time.
	start := s[:day] + "T" + s[day+1:minute]
	rest := strings.ToUpper(s[minute:])
	if !strings.ContainsAny(rest, "Z+-") {
		rest += "Z"
	}
	seconds := ""
	if strings.ContainsAny(rest[:1], "Z+-") {
		seconds = ":00"
	}
	t, ok = ParseTime(start + seconds + rest)
	if ok && strings.HasPrefix(rest, ":60") {
		return t, FormatTime(t), true // JavaScript knows no leap second
	}
	return t, start + rest, ok
}
