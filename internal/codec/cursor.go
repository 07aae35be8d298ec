package codec

import (
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// space is what YAML counts as such.
const space = " \t\r\n"

func first(s string) string { return s[:min(1, len(s))] }

func firstLine(s string) string {
	if end := strings.IndexAny(s, "\r\n"); end >= 0 {
		return s[:end]
	}
	return s
}

// skipPlain returns what follows the plain scalar that typed starts with. Its
// words are those of value, though the space between them may differ.
func skipPlain(typed, value string) string {
	if first(typed) == "&" && value != "" {
		typed = typed[max(0, strings.IndexAny(typed, space)):]
	}
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(space, r) }) {
		var found bool
		if typed, found = strings.CutPrefix(strings.TrimLeft(typed, space), word); !found {
			return ""
		}
	}
	return typed
}

// A cursor finds nodes in their file. It only moves on, as they come in order.
type cursor struct {
	text         string
	at           int
	line, column int // as yaml.v3 counts: from 1, and in characters
}

// seek returns the file from where n starts.
func (c *cursor) seek(n *yaml.Node) string {
	for c.at < len(c.text) && (c.line < n.Line || c.line == n.Line && c.column < n.Column) {
		r, size := utf8.DecodeRuneInString(c.text[c.at:])
		c.at, c.column = c.at+size, c.column+1
		if r == '\n' || r == '\r' && first(c.text[c.at:]) != "\n" {
			c.line, c.column = c.line+1, 1
		}
	}
	return c.text[c.at:]
}

// follows reports whether mark is the last thing before the cursor.
func (c *cursor) follows(mark string) bool {
	return strings.HasSuffix(strings.TrimRight(c.text[:c.at], space), mark)
}
