// Package record has what all signed records share: the spelling of ids, times, keys
// and signature blocks, and [Field], which reads a parsed record and names its first
// mistake.
package record

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// IDRule describes an id to a person.
const IDRule = "1 to 128 letters, digits, _ or -"

// ValidID reports whether s is an id, and so one part of a path. See also [CheckNewName].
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

// Blank reports whether JavaScript's trim would leave nothing of s, so that
// both implementations agree on what is missing. The gate's verdicts rest on it,
// so the stricter rule for our own user's text is apart, in [Field.OwnText].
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

// List names things in a message, with commas between them.
func List[T fmt.Stringer](items []T) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.String()
	}
	return strings.Join(names, ", ")
}
