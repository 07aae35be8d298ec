package record

import (
	"math"
	"unicode/utf8"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

// Signable notes anything in the field that would not read back as it was
// meant: text that is not UTF-8, a number that JSON may have rounded, or one
// that may have been typed as text.
func (f *Field) Signable() {
	const maxExact = 1<<53 - 1
	f.Walk(func(f *Field) {
		text, _ := f.value.(string)
		if !utf8.ValidString(text) || !utf8.ValidString(f.key) {
			f.Fail("is not valid UTF-8")
		}
		if n, ok := f.value.(float64); ok && (math.IsNaN(n) || math.Abs(n) > maxExact) {
			f.Fail("is a number beyond 2^53-1, which cannot be signed exactly: put it in quotes")
		} else if ok && f.reader.source != nil {
			f.asTyped(n)
		}
	})
}

// asTyped notes a number that would be signed in another spelling than it was typed
// in, such as 007, +4930123, 1.10 or 1.500. A whole number followed by ".0" or ".00"
// passes, since it cannot have been meant as anything else.
func (f *Field) asTyped(n float64) {
	typed := f.reader.source.BareNumber(f.path()...)
	if typed == "" {
		return
	}
	signed := jsonv.Number(n)
	if typed != signed && typed != signed+".0" && typed != signed+".00" {
		f.Fail("would be signed as the number %s, not as %s: put quotes around it if it is text, or type %[1]s",
			signed, Quote(typed))
	}
}
