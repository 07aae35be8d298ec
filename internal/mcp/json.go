package mcp

import (
	"bytes"
	"encoding/json"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/murmurations-ai/flyway-go/internal/ops"
)

// A member is a field of a JSON object, or an item of a list with its index for a
// key. Unlike a map, a slice of them keeps its order.
type member struct {
	key   string
	value json.RawMessage
}

// members splits valid JSON. Anything but an object or a list has none.
func members(raw json.RawMessage) (all []member) {
	d := json.NewDecoder(bytes.NewReader(raw))
	open, _ := d.Token()
	for (open == json.Delim('{') || open == json.Delim('[')) && d.More() {
		m := member{key: strconv.Itoa(len(all))}
		if open == json.Delim('{') {
			key, _ := d.Token()
			m.key, _ = key.(string)
		}
		if d.Decode(&m.value) != nil {
			break
		}
		all = append(all, m)
	}
	return all
}

// join undoes members. open is '{' or '['.
func join(open byte, all []member) json.RawMessage {
	out := []byte{open}
	for i, m := range all {
		if i > 0 {
			out = append(out, ',')
		}
		if open == '{' {
			out = append(append(out, encode(m.key)...), ':')
		}
		out = append(out, m.value...)
	}
	if open == '{' {
		return append(out, '}')
	}
	return append(out, ']')
}

// valueOf returns the value of the first member with this key, or nil.
func valueOf(all []member, key string) json.RawMessage {
	if i := slices.IndexFunc(all, func(m member) bool { return m.key == key }); i >= 0 {
		return all[i].value
	}
	return nil
}

// valueAt follows a JSON pointer, and returns nil if it leads nowhere.
func valueAt(value json.RawMessage, pointer string) json.RawMessage {
	if pointer == "" {
		return value
	}
	unescape := strings.NewReplacer("~1", "/", "~0", "~")
	for key := range strings.SplitSeq(strings.TrimPrefix(pointer, "/"), "/") {
		value = valueOf(members(value), unescape.Replace(key))
	}
	return value
}

// marshal returns JSON in which an agent can see every character. Sizes are measured on its result.
func marshal(v any) (json.RawMessage, error) {
	data, err := json.Marshal(v)
	return ops.EscapeUnseen(data), err
}

// encode is marshal for the types with which it cannot fail.
func encode[T string | []string | float64 | cutNote](v T) json.RawMessage {
	data, _ := marshal(v)
	return data
}

// prefix returns the longest start of a text that takes at most size bytes as JSON.
func prefix(text string, size int) string {
	start := func(n int) string {
		for n > 0 && n < len(text) && !utf8.RuneStart(text[n]) {
			n--
		}
		return text[:n]
	}
	return start(sort.Search(min(len(text), size), func(n int) bool { return len(encode(start(n+1))) > size }))
}
