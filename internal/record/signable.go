package record

import (
	"math"
	"unicode/utf8"
)

// Signable notes anything in the field that would not read back as it was
// meant: text that is not UTF-8, or a number that JSON may have rounded.
func (f *Field) Signable() {
	const maxExact = 1<<53 - 1
	f.Walk(func(f *Field) {
		text, _ := f.value.(string)
		if !utf8.ValidString(text) || !utf8.ValidString(f.key) {
			f.Fail("is not valid UTF-8")
		}
		if n, ok := f.value.(float64); ok && (math.IsNaN(n) || math.Abs(n) > maxExact) {
			f.Fail("is a number beyond 2^53-1, which cannot be signed exactly: put it in quotes")
		}
	})
}
