package jsonv

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gowebpki/jcs"
)

// Marshal returns v as compact JSON with its keys in order. Strings and numbers
// are spelled as JavaScript spells them.
func Marshal(v any) []byte {
	return appendValue(make([]byte, 0, estimate(v)), v, false)
}

// MarshalSorted is Marshal with keys in the order of their bytes. That is nearly
// always the canonical form, which is then cheap to sign, verify or digest.
func MarshalSorted(v any) []byte {
	return appendValue(make([]byte, 0, estimate(v)), v, true)
}

// estimate is the length of v as JSON, with room for a few escapes, so that
// Marshal usually allocates once.
func estimate(v any) int {
	size := 8
	switch v := v.(type) {
	case string:
		size += len(v) + len(v)/16
	case []any:
		for _, item := range v {
			size += estimate(item)
		}
	case Object:
		for _, m := range v {
			size += len(m.Key) + 4 + estimate(m.Value)
		}
	}
	return size
}

// Number spells f as JavaScript does.
func Number(f float64) string {
	s, err := jcs.NumberToJSON(f)
	if err != nil {
		panic("jsonv: a tree holds a number that is not finite")
	}
	return s
}

// maxExact bounds the range in which a float64 holds every integer.
const maxExact = 1 << 53

func appendValue(b []byte, v any, sorted bool) []byte {
	switch v := v.(type) {
	case nil:
		return append(b, "null"...)
	case bool:
		return strconv.AppendBool(b, v)
	case float64:
		if -maxExact <= v && v <= maxExact && v == math.Trunc(v) {
			return strconv.AppendInt(b, int64(v), 10)
		}
		return append(b, Number(v)...)
	case string:
		return appendString(b, v)
	case []any:
		b = append(b, '[')
		for i, item := range v {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendValue(b, item, sorted)
		}
		return append(b, ']')
	case Object:
		if sorted {
			v = append(make(Object, 0, 12), v...) // on the stack, if it is small
			slices.SortFunc(v, func(a, b Member) int { return strings.Compare(a.Key, b.Key) })
		}
		b = append(b, '{')
		for i, m := range v {
			if i > 0 {
				b = append(b, ',')
			}
			b = append(appendString(b, m.Key), ':')
			b = appendValue(b, m.Value, sorted)
		}
		return append(b, '}')
	default:
		panic(fmt.Sprintf("jsonv: a tree holds a %T", v))
	}
}

func needsEscape(c byte) bool { return c < ' ' || c == '"' || c == '\\' }

func appendString(b []byte, s string) []byte {
	b = append(b, '"')
	start := 0
	for i := range len(s) {
		c := s[i]
		if !needsEscape(c) {
			continue
		}
		b = append(b, s[start:i]...)
		start = i + 1
		switch c {
		case '"', '\\':
			b = append(b, '\\', c)
		case '\b', '\t', '\n', '\f', '\r':
			b = append(b, '\\', "btn.fr"[c-'\b'])
		default:
			b = append(b, '\\', 'u', '0', '0', '0'+c>>4, "0123456789abcdef"[c&0xF])
		}
	}
	return append(append(b, s[start:]...), '"')
}
