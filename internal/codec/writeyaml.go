package codec

import (
	"bytes"
	"math"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

// YAML returns v as a YAML document. Prose and Markdown get the layout that the
// npm package yaml gives them, so that both implementations write the same
// bytes. Any other text is one double-quoted line.
func YAML(v any) []byte {
	w := writer{out: make([]byte, 0, 1024), most: math.MaxInt}
	return w.document(v)
}

// EditableYAML is YAML for a file that [ParseTyped] will read. It puts further quotes
// and escapes around text that would otherwise be taken for a typo.
func EditableYAML(v any) []byte {
	w := writer{most: math.MaxInt, editable: true}
	return w.document(v)
}

// writesAs reports whether YAML(v) is data.
func writesAs(v any, data []byte) bool {
	w := writer{out: make([]byte, 0, len(data)), most: len(data)}
	return bytes.Equal(w.document(v), data)
}

type writer struct {
	out []byte
	// most is the length beyond which the output is known to be useless, as when it is
	// compared with a shorter file. Indenting then stops, because indentation could
	// make the output many times the size of a stranger's file.
	most int
	// editable is set for [EditableYAML].
	editable bool
}

func (w *writer) document(v any) []byte {
	if s, ok := v.(string); ok {
		w.out = appendQuoted(w.out, s) // yaml.v3 cannot read a block that is not indented
	} else {
		w.value(v, 0, 0)
	}
	return append(w.out, '\n')
}

func (w *writer) write(s string) { w.out = append(w.out, s...) }

func (w *writer) newline(indent int) {
	w.out = append(w.out, '\n')
	if len(w.out) > w.most {
		return
	}
	for range indent {
		w.out = append(w.out, ' ')
	}
}

// value writes v where the output stands, with any further lines at indent.
// If v follows a key on its line, label is the width of that key, its colon and
// a space.
func (w *writer) value(v any, indent, label int) {
	if s, ok := v.(string); ok {
		w.text(s, indent, label)
		return
	}
	if f, ok := v.(float64); ok && f == 0 && math.Signbit(f) {
		if !w.editable {
			w.write("-") // as npm writes it, though JSON drops the sign
		}
		w.write("0")
		return
	}
	if !spreads(v) {
		w.out = append(w.out, jsonv.Marshal(v)...)
		return
	}
	switch v := v.(type) {
	case []any:
		for i, item := range v {
			if i > 0 {
				w.newline(indent)
			}
			w.write("- ")
			w.value(item, indent+2, 0)
		}
	case jsonv.Object:
		for i, m := range ordered(v) {
			if i > 0 {
				w.newline(indent)
			}
			w.member(m, indent)
		}
	}
}

// spreads reports whether v is a list or map that has something in it.
func spreads(v any) bool {
	switch v := v.(type) {
	case []any:
		return len(v) > 0
	case jsonv.Object:
		return len(v) > 0
	}
	return false
}

// longestKey is the most characters that YAML allows a key without "? ".
const longestKey = 1024

func (w *writer) member(m jsonv.Member, indent int) {
	key := spellKey(m.Key, indent)
	if w.editable && passesForTypo(m.Key) {
		key = quoteSafely(m.Key)
	}
	switch size := width(key); {
	case size > longestKey:
		w.write("? " + key)
		w.newline(indent)
		w.write(": ")
		w.value(m.Value, indent+2, 0)
	case spreads(m.Value):
		w.write(key)
		w.write(":")
		w.newline(indent + 2)
		w.value(m.Value, indent+2, 0)
	default:
		w.write(key)
		w.write(": ")
		w.value(m.Value, indent+2, size+2)
	}
}
