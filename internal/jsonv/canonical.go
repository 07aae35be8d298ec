package jsonv

import (
	"bytes"
	"unicode/utf8"
)

// IsCanonical reports whether data is surely JSON that RFC 8785 leaves as it is.
// It knows only the usual forms: keys in ASCII, short escapes, whole numbers of
// up to 15 digits. For anything else it says no, and jcs must be asked.
func IsCanonical(data []byte) bool {
	rest, ok := skipValue(data, 0)
	return ok && len(rest) == 0 && utf8.Valid(data)
}

// Each skip function steps over the canonical value that b starts with.

func skipValue(b []byte, depth int) (rest []byte, ok bool) {
	const deepest = 64
	if len(b) == 0 || depth > deepest {
		return nil, false
	}
	switch b[0] {
	case '"':
		return skipString(b)
	case '[':
		return skipItems(b[1:], ']', depth)
	case '{':
		return skipItems(b[1:], '}', depth)
	}
	for _, word := range [...]string{"0", "null", "true", "false"} {
		if rest, ok := bytes.CutPrefix(b, []byte(word)); ok {
			return rest, true
		}
	}
	b = bytes.TrimPrefix(b, []byte("-"))
	rest = bytes.TrimLeft(b, "0123456789")
	digits := len(b) - len(rest)
	return rest, 1 <= digits && digits <= 15 && b[0] != '0'
}

// skipItems starts inside a list or object, and stops after its end.
func skipItems(b []byte, end byte, depth int) (rest []byte, ok bool) {
	if len(b) > 0 && b[0] == end {
		return b[1:], true
	}
	var before []byte
	for first := true; ; first, b = false, b[1:] {
		if end == '}' {
			var key []byte
			key, b, ok = cutKey(b)
			if !ok || !first && bytes.Compare(before, key) >= 0 {
				return nil, false
			}
			before = key
		}
		b, ok = skipValue(b, depth+1)
		if !ok || len(b) == 0 {
			return nil, false
		}
		if b[0] != ',' {
			return b[1:], b[0] == end
		}
	}
}

// cutKey steps over a key and its colon. It accepts only ASCII without escapes,
// because only then is the order of the bytes surely that of RFC 8785.
func cutKey(b []byte) (key, rest []byte, ok bool) {
	if len(b) == 0 || b[0] != '"' {
		return nil, nil, false
	}
	i := 1
	for i < len(b) && b[i] < utf8.RuneSelf && !needsEscape(b[i]) {
		i++
	}
	rest, ok = bytes.CutPrefix(b[i:], []byte(`":`))
	return b[1:i], rest, ok
}

func skipString(b []byte) (rest []byte, ok bool) {
	for i := 1; i < len(b); i++ {
		switch c := b[i]; {
		case !needsEscape(c):
		case c == '"':
			return b[i+1:], true
		case c == '\\' && i+1 < len(b) && bytes.IndexByte([]byte(`"\btnfr`), b[i+1]) >= 0:
			i++
		default:
			return nil, false
		}
	}
	return nil, false
}
