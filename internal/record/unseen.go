package record

import (
	"regexp"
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

// privateKey matches the start of a private key in PEM, and not a mere mention of one.
var privateKey = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----(\s|\\[nr])+[A-Za-z0-9+/]{32}`)

// OwnText is [Field.Text] for what our own user wrote. That is also blank if it has nothing
// to see, and must not hold a private key, as after naming the wrong file. It is not for a
// record on file or from a peer: see [Blank].
func (f *Field) OwnText() string {
	s := f.AnyText()
	if strings.TrimFunc(s, Invisible) == "" {
		f.Fail("must not be blank")
	}
	if HoldsPrivateKey(s) {
		f.Fail("holds a private key, which must never be sent")
	}
	return s
}

// HoldsPrivateKey reports whether a text has a private key in PEM, also one that is indented, or
// whose line breaks are escaped.
func HoldsPrivateKey(s string) bool {
	return strings.Contains(s, "PRIVATE KEY") && privateKey.MatchString(s)
}
