package codec

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	columns   = 80
	narrowest = 20 // columns left for text, however deep it is indented
)

// ordinary reports whether s can be written without escapes, and still be read alike
// by the Go and the TypeScript implementations.
func ordinary(s string) bool {
	return printableASCII(s) || !strings.ContainsFunc(s, needsEscape)
}

func needsEscape(r rune) bool { return r < ' ' && r != '\n' || r > '~' && awkward(r) }

// printableASCII reports whether s is the commonest text: one ordinary line,
// whose width is its length.
func printableASCII(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

// plain reports whether one ordinary line reads back as itself without quotes.
func plain(s string) bool {
	if kindOf(s) != kindText || strings.IndexByte(" ,[]{}#&*!|>'\"%@`", s[0]) >= 0 {
		return false
	}
	if (s[0] == '-' || s[0] == '?') && (len(s) == 1 || s[1] == ' ') {
		return false
	}
	if last := s[len(s)-1]; last == ' ' || last == ':' {
		return false
	}
	// Looking for " #" at once would stop at every space.
	return !strings.Contains(s, ": ") && (strings.IndexByte(s, '#') < 0 || !strings.Contains(s, " #"))
}

// inline spells one ordinary line with the lightest quoting that will do.
func inline(s string) string {
	if plain(s) {
		return s
	}
	return quoted(s)
}

// quoted puts one line in double quotes, or in single quotes if that saves escapes.
func quoted(s string) string {
	if strings.Contains(s, `"`) && !strings.Contains(s, "'") {
		return "'" + s + "'"
	}
	return string(appendQuoted(make([]byte, 0, 256), s))
}

// appendQuoted writes any text as one double-quoted line.
func appendQuoted(b []byte, s string) []byte {
	const short, letters = "\"\\\x00\a\b\t\n\v\f\r\x1b", `"\0abtnvfre`
	b = append(b, '"')
	for _, r := range s {
		switch i := strings.IndexRune(short, r); {
		case i >= 0:
			b = append(b, '\\', letters[i])
		case r < ' ':
			b = fmt.Appendf(b, `\x%02x`, r)
		case awkward(r):
			b = fmt.Appendf(b, `\u%04x`, r)
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return append(b, '"')
}

// spellKey returns a map's key as it is written at this indentation.
func spellKey(key string, indent int) string {
	switch {
	case !ordinary(key) || strings.Contains(key, "\n"):
		return string(appendQuoted(nil, key))
	case indent == 0 && (strings.HasPrefix(key, "---") || strings.HasPrefix(key, "...")):
		return quoted(key) // it could pass for the start or end of a document
	}
	return inline(key)
}

// text writes a string; see value for indent and label.
func (w *writer) text(s string, indent, label int) {
	multiline := strings.Contains(s, "\n")
	if multiline && ordinary(s) && w.block(s, indent) {
		return
	}
	if w.editable && passesForTypo(s) {
		w.write(quoteSafely(s))
		return
	}
	if multiline || !ordinary(s) || !w.line(s, indent, label) {
		w.out = appendQuoted(w.out, s)
	}
}

// passesForTypo reports whether the proofreader might object to s as it is usually written.
func passesForTypo(s string) bool {
	return standInOf(s, true) != nil || windowsPath(string(appendQuoted(nil, s))) != ""
}

// quoteSafely writes any text as one double-quoted line. It escapes a colon before another
// escape, since "C:" and a line break would look like the start of a Windows path.
func quoteSafely(s string) string {
	return strings.ReplaceAll(string(appendQuoted(nil, s)), `:\`, `\x3a\`)
}

// line writes text that has no line break, and reports whether it could.
func (w *writer) line(s string, indent, label int) bool {
	s = inline(s)
	room := max(narrowest, columns-indent)
	if width(s) <= room+1 {
		w.write(s)
		return true
	}
	// The key's own indentation is not counted against the first line.
	first := columns - indent
	below := label > columns-narrowest // the key is so long that the text starts on the next line
	if label > 0 && !below {
		first = columns - label
	}
	rows, fits := wrap(s, first, room, s[0] == '"')
	if !fits && s[0] == '"' {
		return false
	}
	if below {
		w.out = w.out[:len(w.out)-len(" ")]
		w.newline(indent)
	}
	for i, row := range rows {
		if i > 0 {
			w.newline(indent)
		}
		w.write(row)
	}
	return true
}

// block writes text that has line breaks, and reports whether it could.
func (w *writer) block(s string, indent int) bool {
	content := strings.TrimRight(s, " \n")
	tail := s[len(content):]
	if strings.Contains(tail, " ") && (content == "" || strings.Contains(tail, "\n") && strings.HasSuffix(tail, " ")) {
		return false // a last line of spaces would pass for indentation
	}
	body := strings.TrimSuffix(s, "\n")
	style, rows := "|", body
	if hasLongLine(body, columns-indent) {
		switch folded, outcome := foldBlock(body, indent); outcome {
		case foldable:
			style, rows = ">", folded
		case fragile:
			return false
		case unbreakable:
		}
	}
	w.write(style)
	if strings.HasPrefix(strings.TrimLeft(s, "\n"), " ") {
		w.write("2")
	}
	switch breaks := strings.Count(tail, "\n"); {
	case breaks == 0:
		w.write("-")
	case breaks > 1 || content == "":
		w.write("+")
	}
	first := true
	for row := range strings.SplitSeq(rows, "\n") {
		if row == "" && !first {
			w.newline(0)
			continue
		}
		w.newline(indent)
		w.write(row)
		first = false
	}
	return true
}

func hasLongLine(s string, room int) bool {
	for line := range strings.SplitSeq(s, "\n") {
		if width(line) > max(0, room) {
			return true
		}
	}
	return false
}
