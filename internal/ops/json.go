package ops

import (
	"bytes"
	"fmt"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// EscapeUnseen returns JSON with the same value, in which each character that a reader
// would miss, or that a terminal would obey, is an escape such as \u200b.
func EscapeUnseen(data []byte) []byte {
	var out []byte
	for {
		i := bytes.IndexFunc(data, isUnseen)
		if i < 0 && out == nil {
			return data
		} else if i < 0 {
			return append(out, data...)
		}
		r, size := utf8.DecodeRune(data[i:])
		out = append(out, data[:i]...)
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
		data = data[i+size:]
	}
}

// isUnseen leaves the controls of ASCII alone: valid JSON has them only between its values.
func isUnseen(r rune) bool {
	const emptyBraille, emptyNoteHead = '\u2800', '\U0001d159'
	switch {
	case r <= '~':
		return false
	case r == emptyBraille, r == emptyNoteHead:
		return true
	}
	return !unicode.IsPrint(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
