package codec

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// A proofreader finds typos. Here a typo is valid YAML that says something other than
// what its author meant, because a character of the text was taken for syntax. An
// example is "task: Fix #42", where "#42" becomes a comment.
//
// It compares yaml.v3's nodes with the file, and reports only what can be told from
// deliberate YAML: [tea, coffee] is a list, whatever was meant.
type proofreader struct {
	file    cursor
	aliased map[*yaml.Node]bool
	list    *yaml.Node // whose items are reported apart; may be nil
	item    int        // the one being read, or OutsideList
	typos   map[int]error
	// handTyped is false for a file with a list, such as a directory. Programs write those too,
	// and leave curly quotes and no-break spaces unquoted.
	handTyped bool
}

// proofread returns the first typo in each item of the list under the top-level
// key, and the first elsewhere. It takes keys that are only stray text out of
// the nodes, so that the rest can still be read.
func proofread(data []byte, root *yaml.Node, key string) map[int]error {
	p := proofreader{
		file:    cursor{text: string(data), line: 1, column: 1},
		aliased: map[*yaml.Node]bool{},
		item:    OutsideList,
		typos:   map[int]error{},

		handTyped: key == "",
	}
	eachNode(root, func(n *yaml.Node) { p.aliased[n.Alias] = true })
	for i := 0; key != "" && root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		if root.Content[i].Value == key {
			p.list = root.Content[i+1]
		}
	}
	p.node(root, nil)
	return p.typos
}

// The typos. Each names the text at fault, and the cure.
const (
	quoteIt       = ": put quotes around the whole text"
	typoAnchor    = "%s would be dropped, as an anchor that nothing uses" + quoteIt
	typoTag       = "%s would be dropped, as a tag" + quoteIt
	typoBlock     = "%s would be dropped, as the start of a block" + quoteIt
	typoComment   = "%s would be dropped, as a comment" + quoteIt + `, or a space after the "#" of a comment`
	typoMapComma  = "inside {...} a comma ends the text at %s" + quoteIt
	typoListComma = "inside [...] a comma ends the text at %s" + quoteIt
	typoListKey   = `inside [...] a ": " or "?" makes a key of %s` + quoteIt
	typoNoValue   = `inside {...}, %s is a key with no value` + quoteIt + `, or ": " after a key`
	typoEscape    = "between double quotes, the backslash after %s starts an escape: use single quotes, or double it"
)

// note records a typo, unless the current item already has one.
func (p *proofreader) note(n *yaml.Node, typo, text string) {
	if p.typos[p.item] == nil {
		p.typos[p.item] = atLine(n.Line, errors.New(strings.Replace(typo, "%s", excerpt(text), 1)))
	}
}

// node reads n and what is in it. It returns the text that follows a plain scalar.
func (p *proofreader) node(n, parent *yaml.Node) (after string) {
	typed := p.file.seek(n)
	// A map in block style starts with its first key, whose marks are not the map's.
	ownMark := n.Kind != yaml.MappingNode || isFlow(n)
	switch {
	case n.Anchor != "" && !p.aliased[n]:
		p.note(n, typoAnchor, "&"+n.Anchor)
	case ownMark && strings.HasPrefix(typed, "!") && n.Style&yaml.TaggedStyle == 0:
		p.note(n, typoTag, "!")
	}
	switch {
	case n.Kind == yaml.MappingNode:
		p.mapping(n)
	case n.Kind == yaml.SequenceNode:
		p.sequence(n)
	case isPlain(n):
		if p.handTyped {
			p.pasted(n)
		}
		after = skipPlain(typed, n.Value)
		p.comment(n, parent, after)
	case n.Style&yaml.DoubleQuotedStyle != 0:
		if path := windowsPath(typed); path != "" {
			p.note(n, typoEscape, path)
		}
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 && n.Value == "" && len(typed) > 1 && isDigit(typed[1]):
		p.note(n, typoBlock, typed[:2])
	}
	return after
}

// comment reports a comment after unquoted text that was probably meant as part of
// that text, such as "#42". It may be on the same line, or on the next one if that is
// indented as if the text went on.
func (p *proofreader) comment(n, parent *yaml.Node, after string) {
	rest := strings.TrimLeft(after, space)
	gap := after[:len(after)-len(rest)]
	if lineBreak := strings.LastIndexAny(gap, "\r\n"); lineBreak >= 0 {
		column := len(gap) - lineBreak
		if n.Value == "" || parent == nil || isFlow(parent) || column <= parent.Column || strings.Count(gap, "\n") > 1 {
			return
		}
	}
	words := strings.TrimLeft(rest, "#")
	if len(words) < len(rest) && words != "" && !strings.ContainsAny(first(words), space) {
		p.note(n, typoComment, firstLine(rest))
	}
}

// mapping reads a map. Inside {...} it reports, and removes, keys that are really the
// rest of the previous value, cut off by a comma.
func (p *proofreader) mapping(n *yaml.Node) {
	kept := n.Content[:0]
	var before *yaml.Node // the last value, if it is unquoted text in {...}
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		afterKey := p.node(key, n)
		if isPlain(key) && isPlain(value) && value.Line > key.Line {
			// The text starts below its key, and may have lost a first line.
			p.comment(key, nil, strings.TrimPrefix(afterKey, ":"))
		}
		p.node(value, n)
		noColon := isFlow(n) && isPlain(value) && value.Value == "" && !p.file.follows(":")
		switch {
		case before != nil && (noColon || isPlain(key) && (continues(before, key) || cutsNumber(before, key))):
			p.note(key, typoMapComma, before.Value)
		case noColon:
			p.note(key, typoNoValue, key.Value)
		default:
			kept = append(kept, key, value)
		}
		before = nil
		if isFlow(n) && isPlain(value) && value.Value != "" {
			before = value
		}
	}
	n.Content = kept
}

// sequence reads a list. Inside [...] it reports a number or a sentence that a comma
// has cut into several items, and text that has become a key.
func (p *proofreader) sequence(n *yaml.Node) {
	var sentence *yaml.Node // the item that began one, if it has not ended
	var after string
	for i, item := range n.Content {
		if n == p.list {
			p.item = i
		}
		if isFlow(n) && item.Kind == yaml.MappingNode && len(item.Content) > 0 &&
			!strings.ContainsAny(first(p.file.seek(item)), "{&!") {
			p.note(item, typoListKey, item.Content[0].Value)
		}
		glued := len(after) > 1 && after[0] == ',' && isDigit(after[1])
		after = p.node(item, n)
		if !isFlow(n) || !isPlain(item) {
			sentence = nil
			continue
		}
		if glued && cutsNumber(n.Content[i-1], item) {
			p.note(item, typoListComma, n.Content[i-1].Value)
		}
		start, _ := utf8.DecodeRuneInString(item.Value)
		switch ends := strings.HasSuffix(item.Value, "."); {
		case ends && sentence != nil && unicode.IsLower(start):
			p.note(sentence, typoListComma, sentence.Value)
		case ends:
			sentence = nil
		case unicode.IsUpper(start):
			sentence = item
		}
	}
	if n == p.list {
		p.item = OutsideList
	}
}

// continues reports whether a key looks like more of the text before its comma.
func continues(text, key *yaml.Node) bool {
	return strings.Contains(text.Value, " ") && !strings.HasSuffix(text.Value, ".") && strings.Contains(key.Value, " ")
}

// cutsNumber reports whether the comma between two unquoted scalars is that of
// "1,500 EUR", "$2,50" or 10,000, and not that of [100,200] or [v1,2026-07-01].
func cutsNumber(left, right *yaml.Node) bool {
	unit := strings.TrimRight(left.Value, "0123456789")
	rest, _ := skipDigits(right.Value)
	digits := len(right.Value) - len(rest)
	switch {
	case unit == left.Value || digits == 0:
		return false
	case unit == "" && rest == "": // two numbers, unless the second is padded
		return digits > 1 && right.Value[0] == '0'
	}
	// Thousands; or decimals, unless both sides are single words with digits in them.
	return digits == 3 || digits < 3 && (unit == "" || rest == "" || strings.Contains(left.Value+right.Value, " "))
}

// windowsPath returns the drive of a path such as C:\temp in the double-quoted
// scalar that typed starts with, or "".
func windowsPath(typed string) string {
	for i := 1; strings.HasPrefix(typed, `"`) && i+2 < len(typed) && typed[i] != '"'; i++ {
		if typed[i] != '\\' {
			continue
		}
		drive := i >= 3 && typed[i-1] == ':' && 'C' <= typed[i-2] && typed[i-2] <= 'Z' &&
			strings.ContainsAny(typed[i-3:i-2], `" (`)
		if drive && !strings.ContainsAny(typed[i+1:i+2], `\"`) && unicode.IsLower(rune(typed[i+2])) {
			return typed[i-2 : i]
		}
		i++
	}
	return ""
}

func isPlain(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style == 0 }
func isFlow(n *yaml.Node) bool  { return n.Style&yaml.FlowStyle != 0 }
func isDigit(c byte) bool       { return '0' <= c && c <= '9' }

// space is what YAML counts as such.
const space = " \t\r\n"

// first returns the first byte of s, or "" if s is empty.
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
		typed, found = strings.CutPrefix(strings.TrimLeft(typed, space), word)
		if !found {
			return ""
		}
	}
	return typed
}

// A cursor finds where nodes start in their file. It only moves forward, so nodes must
// be sought in the order of the file.
type cursor struct {
	text         string
	at           int
	line, column int // as yaml.v3 counts: from 1, and in characters
}

// seek returns the file from where n starts.
func (c *cursor) seek(n *yaml.Node) string {
	for c.at < len(c.text) && (c.line < n.Line || c.line == n.Line && c.column < n.Column) {
		r, size := utf8.DecodeRuneInString(c.text[c.at:])
		c.at += size
		c.column++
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
