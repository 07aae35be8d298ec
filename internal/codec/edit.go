package codec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

// This file changes one item in a file that people keep. YAML is edited as text, because
// writing its nodes out again would lose blank lines, and move comments.

var errUneditable = errors.New("its YAML cannot be changed safely at that place, " +
	"as where there is an anchor, an alias or text in a block")

// SetItem returns a file that [ParseTypedList] reads, with an item put into the list under
// a top-level key. The item's values are text, and the first says which item it is. Each item
// that has the same one takes the other values, and keeps its further keys; if there is none,
// the item is added. Empty text is not written, and makes a value that is there null.
//
// JSON is laid out anew. In YAML, all else stays byte for byte.
func SetItem(data []byte, limit int, key string, item jsonv.Object) ([]byte, error) {
	text, hasBOM := strings.CutPrefix(string(data), bom)
	newline := cmp.Or(lineBreak.FindString(text), "\n")
	if !strings.HasSuffix(text, "\n") && !strings.HasSuffix(text, "\r") {
		text += newline
	}
	tree, source, _, err := ParseTypedList([]byte(text), limit, key)
	if err != nil {
		return nil, err
	}
	top, _ := tree.(jsonv.Object)
	list, _ := top.Value(key).([]any)
	want := withItem(list, item)
	switch {
	case sameValue(list, want):
		return data, nil
	case json.Valid([]byte(text)):
		var indented bytes.Buffer
		if err := json.Indent(&indented, []byte(jsonAsTyped(top.With(key, want), source)), "", "  "); err != nil {
			return nil, err
		}
		text = strings.ReplaceAll(indented.String()+"\n", "\n", newline)
	default:
		root, err := readNodes([]byte(text), limit)
		if err != nil {
			return nil, err
		}
		e := editor{file: cursor{text: text, line: 1, column: 1}, newline: newline}
		e.setItem(root, key, list, item)
		text = e.result()
		if e.addedFirst {
			want = slices.Concat(want[len(list):], list)
		}
	}
	if hasBOM {
		text = bom + text
	}
	// The editor knows only the usual ways to write YAML, so its work is read back.
	got, _, _, err := ParseTypedList([]byte(text), limit, key)
	if errors.Is(err, ErrTooLarge) {
		return nil, err
	}
	if err != nil || !sameValue(got, top.With(key, want)) {
		return nil, errUneditable
	}
	return []byte(text), nil
}

var lineBreak = regexp.MustCompile(`\r\n?|\n`)

func sameValue(a, b any) bool { return bytes.Equal(jsonv.MarshalSorted(a), jsonv.MarshalSorted(b)) }

// jsonAsTyped writes the value at a path as compact JSON. Its numbers must all come from
// source, and keep their spelling, which may have more digits than a float64.
func jsonAsTyped(v any, source *Source, path ...string) string {
	var parts []string
	switch v := v.(type) {
	case float64:
		_, typed := source.At(path...)
		return typed
	case []any:
		for i, item := range v {
			parts = append(parts, jsonAsTyped(item, source, append(path, strconv.Itoa(i))...))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case jsonv.Object:
		for _, m := range v {
			parts = append(parts, string(jsonv.Marshal(m.Key))+":"+jsonAsTyped(m.Value, source, append(path, m.Key)...))
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	return string(jsonv.Marshal(v))
}

// isItem reports whether a value in the list is the one that item names.
func isItem(v any, item jsonv.Object) bool {
	fields, _ := v.(jsonv.Object)
	return fields.Text(item[0].Key) == item[0].Value
}

// withItem returns the list that SetItem has to write.
func withItem(list []any, item jsonv.Object) []any {
	list = slices.Clone(list)
	if !slices.ContainsFunc(list, func(v any) bool { return isItem(v, item) }) {
		list = append(list, item[:1])
	}
	for i, v := range list {
		if !isItem(v, item) {
			continue
		}
		fields, _ := v.(jsonv.Object)
		for _, m := range item {
			if m.Value != "" {
				fields = fields.With(m.Key, m.Value)
			} else if fields.Value(m.Key) != nil {
				fields = fields.With(m.Key, nil)
			}
		}
		list[i] = fields
	}
	return list
}

// An editor collects changes to the text of a YAML file, which ends in a line break.
type editor struct {
	file    cursor
	newline string
	changes []textChange
	// addedFirst is whether a new item went to the start of the list.
	addedFirst bool
}

// A textChange puts text in place of the bytes from one offset to another.
type textChange struct {
	from, to int
	text     string
}

func (e *editor) replace(from, to int, text string) {
	e.changes = append(e.changes, textChange{from, to, text})
}

func (e *editor) insert(at int, text string) { e.replace(at, at, text) }

func (e *editor) result() string {
	slices.SortStableFunc(e.changes, func(a, b textChange) int { return cmp.Compare(a.from, b.from) })
	var out strings.Builder
	done := 0
	for _, c := range e.changes {
		out.WriteString(e.file.text[done:max(done, c.from)] + c.text)
		done = c.to
	}
	return out.String() + e.file.text[done:]
}

// start returns the offset of a node. Nodes must be asked for in the order of the file.
func (e *editor) start(n *yaml.Node) int { return len(e.file.text) - len(e.file.seek(n)) }

var quotedScalar = regexp.MustCompile(`(?s)^(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)

// span returns the offsets at which a scalar starts and ends.
func (e *editor) span(n *yaml.Node) (from, to int) {
	from = e.start(n)
	typed := e.file.text[from:]
	if isPlain(n) {
		return from, len(e.file.text) - len(skipPlain(typed, n.Value))
	}
	return from, from + len(quotedScalar.FindString(typed))
}

// lineEnd returns the offset of the first line break from an offset on.
func (e *editor) lineEnd(at int) int { return at + len(firstLine(e.file.text[at:])) }

// line starts a line whose text is at a column.
func (e *editor) line(column int) string { return e.newline + strings.Repeat(" ", column-1) }

// setItem edits the list under a key of root. values are that list's items, as they were read.
func (e *editor) setItem(root *yaml.Node, key string, values []any, item jsonv.Object) {
	for i := 0; i+1 < len(root.Content); i += 2 {
		if root.Content[i].Value != key {
			continue
		}
		list := root.Content[i+1]
		for n, node := range list.Content {
			if fields, _ := values[n].(jsonv.Object); isItem(fields, item) {
				e.update(node, fields, item)
			}
		}
		if !slices.ContainsFunc(values, func(v any) bool { return isItem(v, item) }) {
			e.add(root, i+1, item)
		}
	}
}

// update gives a map the values of item. fields are its values as they were read.
func (e *editor) update(node *yaml.Node, fields, item jsonv.Object) {
	isThere := func(m jsonv.Member) bool { _, ok := fields.Get(m.Key); return ok }
	missing := spellMembers(slices.DeleteFunc(slices.Clone(item), isThere), isFlow(node))
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := node.Content[i]
		if _, ours := item.Get(key.Value); !ours {
			continue
		}
		from, to := e.span(node.Content[i+1])
		if text := item.Text(key.Value); cmp.Or(fields.Value(key.Value), any("")) != any(text) {
			spelled := spellValue(text, isFlow(node))
			if strings.HasSuffix(e.file.text[:from], ":") {
				spelled = " " + spelled
			}
			e.replace(from, to, spelled)
		}
		if key.Value != item[0].Key {
			continue
		}
		for _, member := range missing {
			if isFlow(node) {
				e.insert(to, ", "+member)
			} else {
				e.insert(e.lineEnd(to), e.line(key.Column)+member)
			}
		}
	}
}

// add puts an item into the list that is root.Content[i]: last, or first if the list is in [...].
func (e *editor) add(root *yaml.Node, i int, item jsonv.Object) {
	list := root.Content[i]
	flow := "{" + strings.Join(spellMembers(item, true), ", ") + "}"
	block := func(column int) string {
		return e.line(column) + "- " + strings.Join(spellMembers(item, false), e.line(column+2))
	}
	from := e.start(list)
	to := from + len(emptyList.FindString(e.file.text[from:]))
	afterColon := len(strings.TrimRight(e.file.text[:from], " "))
	switch {
	case len(list.Content) == 0 && isFlow(root):
		e.replace(afterColon, to, " ["+flow+"]")
	case len(list.Content) == 0:
		e.replace(afterColon, to, "")
		e.insert(e.lineEnd(to), block(root.Column+2))
	case isFlow(list):
		e.insert(from+len("["), flow+", ")
		e.addedFirst = true
	default:
		e.insert(e.endOfValue(root, i, list.Column), block(list.Column))
	}
}

var emptyList = regexp.MustCompile(`^(\[\s*\]|~|null|Null|NULL)`)

// endOfValue returns where the last line of root.Content[i] ends. Blank lines after it are not
// its own, nor are comments that start at the column or before.
func (e *editor) endOfValue(root *yaml.Node, i, column int) int {
	text := e.file.text
	if i+1 < len(root.Content) {
		text = text[:e.start(root.Content[i+1])]
	}
	for {
		text = strings.TrimRight(text, space)
		start := strings.LastIndexAny(text, "\r\n") + 1
		line := text[start:]
		words := strings.TrimLeft(line, " ")
		isComment := first(words) == "#" && len(line)-len(words) < column
		if !isComment && !strings.HasPrefix(line, "...") {
			return e.lineEnd(len(text))
		}
		text = text[:start]
	}
}

// spellMembers writes "key: value" for each text that is not empty.
func spellMembers(item jsonv.Object, inFlow bool) (members []string) {
	for _, m := range item {
		if text := item.Text(m.Key); text != "" {
			members = append(members, m.Key+": "+spellValue(text, inFlow))
		}
	}
	return members
}

// spellValue writes text on one line, or null for empty text.
func spellValue(text string, inFlow bool) string {
	switch {
	case text == "":
		return "null"
	case !inFlow && ordinary(text) && !strings.Contains(text, "\n") && plain(text):
		return text
	}
	return quoteSafely(text)
}
