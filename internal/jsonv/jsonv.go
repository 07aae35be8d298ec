// Package jsonv is the tree that every record is parsed into, signed from and
// read from.
//
// A value is nil, a bool, a finite float64, a valid UTF-8 string, a []any or an
// Object. Trees are shared, so nothing changes one in place.
package jsonv

import "slices"

// Member is one key of an Object.
type Member struct {
	Key   string
	Value any
}

// Object is a JSON object that keeps its keys in order, because the order is
// part of the file format.
type Object []Member

func (o Object) index(key string) int {
	for i := range o {
		if o[i].Key == key {
			return i
		}
	}
	return -1
}

// Get returns the value under exactly this key.
func (o Object) Get(key string) (any, bool) {
	if i := o.index(key); i >= 0 {
		return o[i].Value, true
	}
	return nil, false
}

// Value returns the value under key, or nil if there is none.
func (o Object) Value(key string) any {
	v, _ := o.Get(key)
	return v
}

// Text returns the string under key, or "" if there is none.
func (o Object) Text(key string) string {
	s, _ := o.Value(key).(string)
	return s
}

// With returns a copy with key set: in its place if present, else last.
func (o Object) With(key string, value any) Object {
	i := o.index(key)
	if i < 0 {
		return append(slices.Clip(o), Member{key, value})
	}
	o = slices.Clone(o)
	o[i].Value = value
	return o
}

// WithText is With for an optional field: empty text is left out.
func (o Object) WithText(key, text string) Object {
	if text == "" {
		return o
	}
	return o.With(key, text)
}

// Without returns the object less key.
func (o Object) Without(key string) Object {
	switch i := o.index(key); i {
	case -1:
		return o
	case len(o) - 1:
		return o[:i:i]
	default:
		return slices.Concat(o[:i], o[i+1:])
	}
}

// Texts makes an Object of alternating keys and text, leaving out empty text.
func Texts(pairs ...string) Object {
	o := make(Object, 0, len(pairs)/2)
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			o = append(o, Member{pairs[i], pairs[i+1]})
		}
	}
	return o
}

// List converts items to a list value.
func List[T any](items []T, convert func(T) any) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = convert(item)
	}
	return list
}

// Strings converts text to a list value.
func Strings(texts []string) []any {
	return List(texts, func(s string) any { return s })
}

// Size estimates the bytes of memory that v holds.
func Size(v any) int {
	size := 24
	switch v := v.(type) {
	case string:
		size += len(v)
	case []any:
		for _, item := range v {
			size += 16 + Size(item)
		}
	case Object:
		for _, m := range v {
			size += 32 + len(m.Key) + Size(m.Value)
		}
	}
	return size
}

// Plain copies v into the types that encoding/json uses.
func Plain(v any) any {
	switch v := v.(type) {
	case Object:
		m := make(map[string]any, len(v))
		for _, member := range v {
			m[member.Key] = Plain(member.Value)
		}
		return m
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = Plain(item)
		}
		return list
	default:
		return v
	}
}
