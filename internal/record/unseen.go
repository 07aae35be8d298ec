package record

import (
	"strings"
	"unicode"
)

// Invisible reports whether r leaves no mark: a space, a control or format character,
// a filler, a variation selector, or one of the symbols that are drawn empty.
func Invisible(r rune) bool {
	const emptyBraille, emptyNoteHead = '\u2800', '\U0001d159'
	if r == emptyBraille || r == emptyNoteHead {
		return true
	}
	return unicode.In(r, unicode.White_Space, unicode.Cc, unicode.Cf,
		unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// VisibleText is [Field.Text] for what our own user wrote, which is also blank if it has
// nothing to see. It is not for a record on file or from a peer: see [Blank].
func (f *Field) VisibleText() string {
	s := f.AnyText()
	if strings.TrimFunc(s, Invisible) == "" {
		f.Fail("must not be blank")
	}
	return s
}
