package agreement

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/seqdiff"
)

// This file words a change for people: its place, its values and its note.

var pointerUnescaper = strings.NewReplacer("~1", "/", "~0", "~")

// Place says where the change is, as one line of safe text, such as "exit.notice",
// "expectations[0].description", "participants" or "purpose, line 12". A key with more in
// it than ASCII letters, digits, "-" and "_" is quoted, and spelled out as in [Change.Shown].
func (c Change) Place() string {
	keys := strings.Split(c.Path, "/")[1:]
	// Elsewhere a number may be the key of a map, and so must be shown.
	if len(keys) == 2 && keys[0] == "participants" {
		keys = keys[:1]
	}
	var place strings.Builder
	for i, key := range keys {
		key = pointerUnescaper.Replace(key)
		if i > 0 && key != "" && strings.Trim(key, "0123456789") == "" {
			place.WriteString("[" + key + "]")
			continue
		}
		if i > 0 {
			place.WriteString(".")
		}
		if !record.ValidID(key) {
			keyDiffers := i == len(keys)-1 && c.Kind != Changed && c.Line == 0
			key = quoteInner(spellKey(key, keyDiffers).String())
		}
		place.WriteString(key)
	}
	if c.Line > 0 {
		place.WriteString(", line " + strconv.Itoa(c.Line))
	}
	return place.String()
}

// Shown returns each value as one line of safe text, or "" for the side that an addition
// or a removal lacks. Text is in quotes, so that 30 differs from "30".
//
// Where the two differ, whatever is hard to see is spelled out, such as ⟨U+200B⟩. Where they
// do not, only what is unsafe to print is, and the middle of a long stretch becomes ⟨…⟩.
// Nothing that differs is ever cut, so a line may be long.
func (c Change) Shown() (before, after string) {
	a, b := contrast(c.texts())
	if c.Kind != Added {
		before = quoteIfText(c.Before, a.String())
	}
	if c.Kind != Removed {
		after = quoteIfText(c.After, b.String())
	}
	return before, after
}

func quoteIfText(value any, shown string) string {
	if _, isText := value.(string); isText {
		return `"` + shown + `"`
	}
	return shown
}

// texts returns the two values as text, which is not yet safe to print.
func (c Change) texts() (before, after string) {
	if c.Kind != Added {
		before = valueText(c.Before)
	}
	if c.Kind != Removed {
		after = valueText(c.After)
	}
	return before, after
}

func valueText(value any) string {
	if text, isText := value.(string); isText {
		return text
	}
	return string(appendValueText(nil, value))
}

// appendValueText writes a value like JSON, but leaves odd characters for a spelling to find.
func appendValueText(b []byte, value any) []byte {
	switch value := value.(type) {
	case string:
		return append(b, quoteInner(value)...)
	case []any:
		b = append(b, '[')
		for i, item := range value {
			if i > 0 {
				b = append(b, ", "...)
			}
			b = appendValueText(b, item)
		}
		return append(b, ']')
	case map[string]any:
		b = append(b, '{')
		for i, key := range slices.Sorted(maps.Keys(value)) {
			if i > 0 {
				b = append(b, ", "...)
			}
			b = appendValueText(append(b, quoteInner(key)+": "...), value[key])
		}
		return append(b, '}')
	case nil, float64:
		return append(b, jsonv.Marshal(value)...)
	default:
		return fmt.Append(b, value)
	}
}

var quoteEscaper = strings.NewReplacer(`"`, `\"`, `\`, `\\`)

// quoteInner quotes text that stands among other things, so that it cannot pass for them.
func quoteInner(text string) string { return `"` + quoteEscaper.Replace(text) + `"` }

// spellKey spells out what is hard to see in a key. A key that was added or removed has no
// counterpart to be held against, so all is spelled out that has a second way to be written.
func spellKey(key string, differs bool) *spelling {
	s := &spelling{}
	switch {
	case differs && !norm.NFKC.IsNormalString(key):
		s.write(key, func(r rune) bool { return r > unicode.MaxASCII || isUnseen(r) })
	case differs && strings.ContainsFunc(key, isJoiner):
		s.write(key, isUnseen)
	default:
		s.writeDifferent(key, false, true)
	}
	return s
}

// keyNote says what is hard to see in a key, given the outlines of keys that were removed.
func keyNote(key string, removed [][]rune) string {
	if found := spellKey(key, true).found; len(found) > 0 {
		return "the key has " + nameCharacters(found)
	}
	if own := outline(key); slices.ContainsFunc(removed, func(other []rune) bool { return mayLookAlike(own, other) }) {
		return "the key may look like one that was removed, but is " + strconv.QuoteToASCII(key)
	}
	return ""
}

// valueNote says what is hard to see in the difference between the two values.
func (c Change) valueNote() string {
	before, after := c.texts()
	var notes []string
	_, wasText := c.Before.(string)
	_, isText := c.After.(string)
	if c.Kind == Changed && wasText != isText && mayLookAlike(outline(before), outline(after)) {
		notes = append(notes, "was "+jsonTypeName(c.Before)+", and is now "+jsonTypeName(c.After))
	}
	a, b := contrast(before, after)
	if len(a.found) > 0 {
		notes = append(notes, "removes "+nameCharacters(a.found))
	}
	if len(b.found) > 0 {
		notes = append(notes, "adds "+nameCharacters(b.found))
	}
	return joinNotes(notes...)
}

func moveNote(e seqdiff.Edit) string {
	if e.Moved {
		return "moved: only its place in the order differs"
	}
	return ""
}

// lineNote is for a line that was added or removed. rest is that line and those after it.
func lineNote(e seqdiff.Edit, rest []string) string {
	switch {
	case rest[0] != "":
		return moveNote(e)
	case len(rest) == 1:
		return "the line break at the end of the text"
	default:
		return "an empty line"
	}
}

func joinNotes(notes ...string) string {
	return strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; ")
}

func jsonTypeName(value any) string {
	switch value.(type) {
	case string:
		return "text"
	case float64:
		return "a number"
	case bool:
		return "a truth value"
	case []any:
		return "a list"
	case map[string]any:
		return "a map"
	default:
		return "null"
	}
}

func nameCharacters(found []rune) string {
	names := make([]string, len(found))
	for i, r := range found {
		sort := "look-alike"
		switch {
		case r == '\r' || r == '\n':
			sort = "line end"
		case unicode.IsSpace(r):
			sort = "space"
		case isUnseen(r):
			sort = "invisible"
		case unicode.IsMark(r):
			sort = "combining mark"
		}
		names[i] = fmt.Sprintf("%U (%s)", r, sort)
	}
	return strings.Join(names, ", ")
}
