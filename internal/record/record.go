// Package record has the spellings that all signed records share: ids, times,
// text and signature blocks.
package record

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// IDRule describes an id to a person.
const IDRule = "1 to 128 letters, digits, _ or -"

// ValidID reports whether s is an id, and so safe as a file name.
func ValidID(s string) bool {
	if s == "" || len(s) > 128 {
		return false
	}
	for _, c := range []byte(s) {
		if letter := c | 0x20; (letter < 'a' || letter > 'z') && !isDigit(c) && c != '_' && c != '-' {
			return false
		}
	}
	return true
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// FormatTime always writes three decimals in UTC, because TypeScript peers
// compare times as text.
func FormatTime(t time.Time) string {
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

// ParseTime reads any RFC 3339 time. time.Parse alone refuses some (lower case,
// a leap second) and takes some that are not (a comma, an offset of 24 hours).
func ParseTime(s string) (time.Time, bool) {
	// First, because upper case can be shorter.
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

// ValidDate reports whether s is an ISO 8601 date, with or without a time.
func ValidDate(s string) bool {
	// time.Parse takes an hour of one digit.
	if len(s) > 13 && s[13] != ':' {
		return false
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05"} {
		if _, err := time.Parse(layout, s); err == nil {
			return true
		}
	}
	_, ok := ParseTime(s)
	return ok
}

// Blank reports whether JavaScript's trim would leave nothing of s, so that
// both implementations agree on what is missing.
func Blank(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool {
		return r == '\u0085' || !unicode.IsSpace(r) && r != '\ufeff'
	})
}

// Quote makes anyone's text short and safe enough for a message.
func Quote(s string) string {
	const most = 160
	if len(s) > most {
		return strconv.Quote(strings.ToValidUTF8(s[:most], "")) + "..."
	}
	return strconv.Quote(s)
}

// Choices lists words as "a, b or c".
func Choices[T ~string](words []T) string {
	var b strings.Builder
	for i, w := range words {
		switch {
		case i == 0:
		case i == len(words)-1:
			b.WriteString(" or ")
		default:
			b.WriteString(", ")
		}
		fmt.Fprint(&b, w)
	}
	return b.String()
}
