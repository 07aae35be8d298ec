package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// ParseJSON reads one JSON value of at most limit bytes, keeping keys in order.
// It refuses what encoding/json would quietly change: duplicate keys, lone
// surrogates and invalid UTF-8.
func ParseJSON(data []byte, limit int) (any, error) {
	data, err := admit(data, limit)
	if err != nil {
		return nil, err
	}
	if !json.Valid(data) {
		return nil, explainJSON(data)
	}
	return readJSON(data, nil)
}

func explainJSON(data []byte) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return errEmpty
	}
	if err := conflict(data); err != nil {
		return err
	}
	err := json.Unmarshal(data, new(json.RawMessage))
	if strings.Contains(err.Error(), "exceeded max depth") {
		return errTooDeep
	}
	var syntax *json.SyntaxError
	err = fmt.Errorf("not valid JSON: %w", err)
	if errors.As(err, &syntax) {
		return atLine(lineOf(data, max(0, int(syntax.Offset)-1)), err)
	}
	return err
}

// readJSON builds the tree of data, which json.Valid has accepted.
func readJSON(data []byte, source *Source) (any, error) {
	r := jsonReader{rest: data, line: 1}
	v, err := r.value(1, source)
	if err != nil {
		return nil, atLine(r.line, err)
	}
	return v, nil
}

type jsonReader struct {
	rest []byte
	line int
}

// peek returns the first byte of the next token. The syntax is known to be
// right, so commas and colons tell us nothing.
func (r *jsonReader) peek() byte {
	for ; ; r.rest = r.rest[1:] {
		switch c := r.rest[0]; c {
		case '\n':
			r.line++
		case ' ', '\t', '\r', ',', ':':
		default:
			return c
		}
	}
}

func (r *jsonReader) value(depth int, source *Source) (any, error) {
	c := r.peek()
	switch c {
	case '"':
		s, err := r.text()
		source.note(r.line, s)
		return s, err
	case '[', '{':
		if depth > limits.Depth {
			return nil, errTooDeep
		}
		source.note(r.line, "")
		r.rest = r.rest[1:]
		if c == '[' {
			return r.list(depth, source)
		}
		return r.object(depth, source)
	}
	end := bytes.IndexAny(r.rest, ",]} \t\r\n")
	if end < 0 {
		end = len(r.rest)
	}
	word := string(r.rest[:end])
	r.rest = r.rest[end:]
	source.note(r.line, word)
	// JSON's literals and numbers are all in the core schema.
	return typePlain(word)
}

func (r *jsonReader) list(depth int, source *Source) (any, error) {
	list := []any{}
	for r.peek() != ']' {
		v, err := r.value(depth+1, source.addItem())
		if err != nil {
			return nil, err
		}
		list = append(list, v)
	}
	r.rest = r.rest[1:]
	return list, nil
}

func (r *jsonReader) object(depth int, source *Source) (any, error) {
	object := jsonv.Object{}
	var keys keySet
	for r.peek() != '}' {
		key, err := r.text()
		if err != nil {
			return nil, err
		}
		if err := keys.add(object, key); err != nil {
			return nil, err
		}
		v, err := r.value(depth+1, source.addMember(key))
		if err != nil {
			return nil, err
		}
		object = append(object, jsonv.Member{Key: key, Value: v})
	}
	r.rest = r.rest[1:]
	return object, nil
}

func (r *jsonReader) text() (string, error) {
	end, escaped := 1, false
	for ; r.rest[end] != '"'; end++ {
		if r.rest[end] != '\\' {
			continue
		}
		escaped = true
		if unit := escapedUnit(r.rest[end:]); utf16.IsSurrogate(unit) {
			if utf16.DecodeRune(unit, escapedUnit(r.rest[end+6:])) == unicode.ReplacementChar {
				return "", fmt.Errorf(`\u%04x is half of a surrogate pair`, unit)
			}
			end += 6
		}
		end++
	}
	quoted := r.rest[:end+1]
	r.rest = r.rest[end+1:]
	if !escaped {
		return string(quoted[1:end]), nil
	}
	var s string
	err := json.Unmarshal(quoted, &s)
	return s, err
}

// escapedUnit reads the \u escape that b starts with; 0 if there is none.
func escapedUnit(b []byte) rune {
	if !bytes.HasPrefix(b, []byte(`\u`)) {
		return 0
	}
	unit, _ := strconv.ParseUint(string(b[2:6]), 16, 16)
	return rune(unit)
}
