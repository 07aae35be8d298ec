package jsonv

import (
	"fmt"
	"strconv"

	"github.com/gowebpki/jcs"
)

// Marshal returns v as compact JSON with its keys in order. Strings and numbers
// are spelled as JavaScript spells them.
func Marshal(v any) []byte {
	return appendValue(make([]byte, 0, 512), v)
}

// Number spells f as JavaScript does.
func Number(f float64) string {
	s, err := jcs.NumberToJSON(f)
	if err != nil {
		panic("jsonv: a tree holds a number that is not finite")
	}
	return s
}

func appendValue(b []byte, v any) []byte {
	switch v := v.(type) {
	case nil:
		return append(b, "null"...)
	case bool:
		return strconv.AppendBool(b, v)
	case float64:
		return append(b, Number(v)...)
	case string:
		return appendString(b, v)
	case []any:
		b = append(b, '[')
		for i, item := range v {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendValue(b, item)
		}
		return append(b, ']')
	case Object:
		b = append(b, '{')
		for i, m := range v {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendValue(append(appendString(b, m.Key), ':'), m.Value)
		}
		return append(b, '}')
	default:
		panic(fmt.Sprintf("jsonv: a tree holds a %T", v))
	}
}

func appendString(b []byte, s string) []byte {
	b = append(b, '"')
	start := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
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
			b = fmt.Appendf(b, `\u%04x`, c)
		}
	}
	return append(append(b, s[start:]...), '"')
}
