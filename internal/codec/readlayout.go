package codec

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// FitsLayout reports whether data is laid out as [YAML] writes it, apart from
// leading comments, a byte order mark and CRLF. [ParseYAML] reads such a file,
// and no other, without yaml.v3. Asking costs as much as reading it: time and
// memory in proportion to its size.
func FitsLayout(data []byte) bool {
	data, err := admit(data, len(data))
	if err != nil {
		return false
	}
	_, ok := readLayout(data)
	return ok
}

// readLayout is the quick reader, for a file in our writer's layout. It cannot
// disagree with the yaml.v3 path, because it only guesses:
//
//  1. It guesses a value from the text, checking next to nothing.
//  2. It has the writer write that value, and gives up unless the bytes are
//     those of the file.
//  3. Whatever the writer writes, the yaml.v3 path reads as the value written.
//
// So a wrong guess costs only time. The writer would also write a repeated key
// or too deep a tree, and never sees the comments, so those three are checked
// here. A file that is given up on goes to yaml.v3, which words every error.
func readLayout(data []byte) (any, bool) {
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	}
	whole := data
	for len(data) > 0 && data[0] == '#' {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	if comments := whole[:len(whole)-len(data)]; bytes.ContainsFunc(comments, needsEscape) {
		return nil, false
	}
	g := guesser{rest: bytes.TrimSuffix(data, []byte("\n"))}
	v := g.value(0, 1)
	if g.failed || len(g.rest) > 0 || !writesAs(v, data) {
		return nil, false
	}
	return v, true
}

// A guesser does the reverse of the writer, with one method for each of the writer's.
// Each method starts where the writer's would start, and stops before the line break
// that follows its value.
type guesser struct {
	rest   []byte
	failed bool
}

// fail drops the rest of the text, which ends every loop.
func (g *guesser) fail() { g.rest, g.failed = nil, true }

func (g *guesser) at(prefix string) bool {
	return len(g.rest) >= len(prefix) && string(g.rest[:len(prefix)]) == prefix
}

func (g *guesser) skip(prefix string) bool {
	found := g.at(prefix)
	if found {
		g.rest = g.rest[len(prefix):]
	}
	return found
}

// newline steps over a line break and indent spaces, if they come next.
func (g *guesser) newline(indent int) bool {
	if len(g.rest) <= indent || g.rest[0] != '\n' {
		return false
	}
	for _, c := range g.rest[1 : 1+indent] {
		if c != ' ' {
			return false
		}
	}
	g.rest = g.rest[1+indent:]
	return true
}

// line returns what is left of the current line, and stays where it is.
func (g *guesser) line() []byte {
	if end := bytes.IndexByte(g.rest, '\n'); end >= 0 {
		return g.rest[:end]
	}
	return g.rest
}

// take returns the next n bytes, and steps over them.
func (g *guesser) take(n int) []byte {
	taken := g.rest[:n]
	g.rest = g.rest[n:]
	return taken
}

// value reads any value. If it is a map or list, it is the depth'th from the top.
func (g *guesser) value(indent, depth int) any {
	isList := g.at("- ")
	switch {
	case !isList && !g.at("? ") && keyLength(g.line()) < 0:
		return g.scalar(indent, depth)
	case depth > limits.Depth:
		g.fail()
		return nil
	case isList:
		return g.list(indent, depth)
	}
	return g.object(indent, depth)
}

func (g *guesser) list(indent, depth int) []any {
	var list []any
	for more := true; more && g.skip("- "); more = g.newline(indent) {
		list = append(list, g.value(indent+2, depth+1))
	}
	return list
}

func (g *guesser) object(indent, depth int) jsonv.Object {
	// Gathered on the stack, so that a small map is allocated once, at its size.
	members := make(jsonv.Object, 0, 12)
	var keys keySet
	for more := true; more; more = g.newline(indent) {
		m := g.member(indent, depth)
		if keys.add(members, m.Key) != nil {
			g.fail()
		}
		members = append(members, m)
	}
	return append(jsonv.Object(nil), members...)
}

func (g *guesser) member(indent, depth int) jsonv.Member {
	if g.skip("? ") {
		key := unquote(g.take(len(g.line())))
		g.newline(indent)
		g.skip(": ")
		return jsonv.Member{Key: key, Value: g.value(indent+2, depth+1)}
	}
	n := keyLength(g.line())
	if n < 0 {
		g.fail()
		return jsonv.Member{}
	}
	key := unquote(g.take(n))
	if g.skip(": ") {
		return jsonv.Member{Key: key, Value: g.scalar(indent+2, depth+1)}
	}
	if !g.skip(":") || !g.newline(indent+2) {
		g.fail()
	}
	return jsonv.Member{Key: key, Value: g.value(indent+2, depth+1)}
}

// keyLength returns the length of the key that line starts with, or -1.
func keyLength(line []byte) int {
	i := 0
	if len(line) > 0 && (line[0] == '"' || line[0] == '\'') {
		for i = 1; i < len(line) && line[i] != line[0]; i++ {
			if line[i] == '\\' && line[0] == '"' {
				i++
			}
		}
	}
	for ; i < len(line); i++ {
		if line[i] == ':' && (i+1 == len(line) || line[i+1] == ' ') {
			return i
		}
	}
	return -1
}

// scalar reads a value that does not spread: text, a word, [] or {}.
func (g *guesser) scalar(indent, depth int) any {
	if g.at("|") || g.at(">") {
		return g.block(indent)
	}
	inQuotes, escapes := g.at(`"`) || g.at("'"), g.at(`"`)
	row := g.take(len(g.line()))
	text := append(make([]byte, 0, 256), row...)
	for g.newline(indent) {
		// An odd backslash at the end of a row cuts a word. Any other break is a space.
		backslashes := len(row) - len(bytes.TrimRight(row, `\`))
		if escapes && backslashes%2 == 1 {
			text = text[:len(text)-1]
		} else {
			text = append(text, ' ')
		}
		row = g.take(len(g.line()))
		text = append(text, row...)
	}
	switch {
	case inQuotes:
		return unquote(text)
	case string(text) == "[]" && depth <= limits.Depth:
		return []any{}
	case string(text) == "{}" && depth <= limits.Depth:
		return jsonv.Object{}
	}
	v, err := typePlain(string(text))
	if err != nil {
		g.fail()
	}
	return v
}

// block reads text in the style "|" or ">".
func (g *guesser) block(indent int) string {
	header := g.take(len(g.line()))
	var text strings.Builder
	var afterProse, afterEmpty bool // what the last row with text was, and the last row
	for first := true; g.newline(indent) || (len(g.rest) == 1 || g.at("\n\n")) && g.newline(0); first = false {
		row := g.take(len(g.line()))
		// Between rows of prose, ">" turns one break into a space, and drops one of several.
		prose := header[0] == '>' && len(row) > 0 && row[0] != ' '
		switch {
		case first, prose && afterProse && afterEmpty:
		case prose && afterProse:
			text.WriteByte(' ')
		default:
			text.WriteByte('\n')
		}
		text.Write(row)
		afterEmpty = len(row) == 0
		if !afterEmpty {
			afterProse = prose
		}
	}
	if header[len(header)-1] != '-' {
		text.WriteByte('\n')
	}
	return text.String()
}

// unquote undoes inline and appendQuoted.
func unquote(b []byte) string {
	if len(b) < 2 || b[0] != '"' && b[0] != '\'' {
		return string(b)
	}
	s := string(b[1 : len(b)-1])
	if b[0] == '\'' || !strings.Contains(s, `\`) {
		return s
	}
	text := make([]byte, 0, len(s))
	for s != "" {
		var r rune
		switch {
		case strings.HasPrefix(s, `\0`):
			r, s = 0, s[2:]
		case strings.HasPrefix(s, `\e`):
			r, s = '\x1b', s[2:]
		default: // Go spells the other escapes alike; a bad one ends the text
			r, _, s, _ = strconv.UnquoteChar(s, '"')
		}
		text = utf8.AppendRune(text, r)
	}
	return string(text)
}
