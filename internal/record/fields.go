package record

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

// A Field is a place in a document. Reading one notes the first mistake in the
// document and returns a zero value, so callers check for an error only once.
type Field struct {
	reader  *reader
	parent  *Field
	key     string
	item    bool
	value   any
	present bool
}

type reader struct {
	source *codec.Source
	err    error
}

// Read starts at the top of a document. With a source, mistakes name their line.
func Read(document any, source *codec.Source) *Field {
	return &Field{reader: &reader{source: source}, value: document, present: true}
}

// Err returns the first mistake noted anywhere in the document.
func (f *Field) Err() error { return f.reader.err }

// Fail notes a mistake in this field. The text follows the field's name.
func (f *Field) Fail(format string, args ...any) {
	if f.reader.err == nil {
		line, _ := f.reader.source.At(f.path()...)
		f.failAt(line, fmt.Sprintf(format, args...))
	}
}

// FailAtKey is Fail, but names the line of the field's key. Its value may start further down.
func (f *Field) FailAtKey(format string, args ...any) {
	if f.reader.err == nil {
		f.failAt(f.reader.source.KeyLine(f.path()...), fmt.Sprintf(format, args...))
	}
}

func (f *Field) failAt(line int, text string) {
	name := f.Name()
	if line > 0 {
		name = "line " + strconv.Itoa(line) + ": " + name
	}
	f.reader.err = fmt.Errorf("%s %s", name, text)
}

// Name returns the field's place as a message gives it, such as expectations[0].participant.
func (f *Field) Name() string { return cmp.Or(strings.TrimPrefix(f.name(), "."), "the document") }

// name is Name with a dot before each key, including the first.
func (f *Field) name() string {
	switch {
	case f.parent == nil:
		return ""
	case f.item:
		return f.parent.name() + "[" + f.key + "]"
	case ValidID(f.key):
		return f.parent.name() + "." + f.key
	default:
		return f.parent.name() + "." + Quote(f.key)
	}
}

func (f *Field) path() []string {
	if f.parent == nil {
		return nil
	}
	return append(f.parent.path(), f.key)
}

// Present reports whether the key is there, even as null.
func (f *Field) Present() bool { return f.present }

// Value returns the field as it is; nil if it is null or absent.
func (f *Field) Value() any { return f.value }

// Want notes that the field is missing, or is not what it should be.
func (f *Field) Want(what string) {
	switch f.value.(type) {
	case nil:
		f.Fail("is missing")
	case string:
		// A whole file that is not YAML reads as one string. It is not quoted, because
		// it may be a private key.
		if f.parent == nil {
			f.Fail("must be %s, not plain text", what)
		}
	case jsonv.Object:
		if what == "text" {
			f.Fail(`must be text, not a map: put quotes around text that holds ": "`)
		}
	}
	if f.reader.err == nil {
		f.Fail("must be %s, not %s", what, f.Found())
	}
}

// Found describes the field's value, shortly and safely enough for a message.
func (f *Field) Found() string {
	switch v := f.value.(type) {
	case string:
		return Quote(v)
	case jsonv.Object:
		return "a map"
	case []any:
		return "a list"
	default:
		return string(jsonv.Marshal(v))
	}
}

// Object requires a map.
func (f *Field) Object() jsonv.Object {
	o, ok := f.value.(jsonv.Object)
	if !ok {
		f.Want("a map")
	}
	return o
}

// Key requires a map, and steps into it.
func (f *Field) Key(key string) *Field {
	// member does the work, so that Key is small enough to inline and child can stay on the stack.
	child := f.member(key)
	return &child
}

func (f *Field) member(key string) Field {
	value, present := f.Object().Get(key)
	return Field{reader: f.reader, parent: f, key: key, value: value, present: present}
}

// Members steps into each member of a map, with its key. Any other value has none.
func (f *Field) Members() iter.Seq2[string, *Field] {
	return func(yield func(string, *Field) bool) {
		o, _ := f.value.(jsonv.Object)
		for _, m := range o {
			if !yield(m.Key, &Field{reader: f.reader, parent: f, key: m.Key, value: m.Value, present: true}) {
				return
			}
		}
	}
}

// Items requires a list, and steps into each item.
func (f *Field) Items() []*Field {
	list, ok := f.value.([]any)
	if !ok {
		f.Want("a list")
	}
	items := make([]*Field, len(list))
	for i, v := range list {
		items[i] = &Field{reader: f.reader, parent: f, key: strconv.Itoa(i), item: true, value: v, present: true}
	}
	return items
}

// SomeItems is Items for a list that may not be empty.
func (f *Field) SomeItems() []*Field {
	items := f.Items()
	if len(items) == 0 {
		f.Fail("must not be an empty list")
	}
	return items
}

// Walk visits the field and everything in it.
func (f *Field) Walk(visit func(*Field)) {
	visit(f)
	for _, member := range f.Members() {
		member.Walk(visit)
	}
	if _, isList := f.value.([]any); isList {
		for _, item := range f.Items() {
			item.Walk(visit)
		}
	}
}

// Spelled reads a number or truth value that a person typed without quotes as
// the text that they typed. It is for fields that can only be text.
func (f *Field) Spelled() *Field {
	switch f.value.(type) {
	case float64, bool:
		if _, text := f.reader.source.At(f.path()...); text != "" {
			spelled := *f
			spelled.value = text
			return &spelled
		}
	}
	return f
}

// AnyText requires a string, which may be blank.
func (f *Field) AnyText() string {
	s, ok := f.value.(string)
	if !ok {
		f.Want("text")
	}
	return s
}

// Text requires a string that is not blank.
func (f *Field) Text() string {
	s := f.AnyText()
	if Blank(s) {
		f.Fail("must not be blank")
	}
	return s
}

// ID requires an id.
func (f *Field) ID() string {
	s, _ := f.value.(string)
	if !ValidID(s) {
		f.Want("an id (" + IDRule + ")")
	}
	return s
}

// Time requires an RFC 3339 time.
func (f *Field) Time() time.Time {
	s, _ := f.value.(string)
	t, ok := ParseTime(s)
	if !ok {
		f.Want("a time such as 2026-05-25T21:10:03.480Z")
	}
	return t
}

// Date requires an ISO date, with or without a time.
func (f *Field) Date() {
	if s, _ := f.value.(string); !ValidDate(s) {
		f.Want(TimeRule)
	}
}

// Block requires a signature block.
func (f *Field) Block() Block {
	f.Object()
	b, err := parseBlock(f.value)
	if err != nil {
		f.Fail("%v", err)
	}
	return b
}

// OneOf requires one of the words.
func OneOf[T ~string](f *Field, words ...T) T {
	s, _ := f.value.(string)
	i := slices.Index(words, T(s))
	if i < 0 {
		f.Want(Choices(words))
		return ""
	}
	return words[i]
}

// Parsed requires text that parse accepts.
func Parsed[T any](f *Field, parse func(string) (T, error)) T {
	v, err := parse(f.AnyText())
	if err != nil {
		f.Fail("is not valid: %v", err)
	}
	return v
}
