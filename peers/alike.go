package peers

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/murmurations-ai/flyway-go/internal/record"
)

// This file says which names a person reads as the same, and which only look the same.

// fold reduces a name so that the ways to type it become equal. It ignores letter case, the
// encoding of accents, the kind of dash, the kind and number of spaces, and invisible characters.
func fold(name string) string {
	folded := strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case record.Invisible(r):
			return -1
		case unicode.Is(unicode.Pd, r):
			return '-'
		case r == '’': // which word processors put in place of the apostrophe
			return '\''
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, norm.NFKD.String(name))
	return strings.ReplaceAll(strings.Join(strings.Fields(folded), " "), "ß", "ss")
}

// shapes returns a name's skeletons. It can have two, because a letter may look like one
// Latin letter as a capital and like another in lower case, as the Greek Ν and ν do.
func shapes(name string) []string {
	return slices.Compact([]string{record.Skeleton(name), record.Skeleton(fold(name))})
}

// phonetic has the small capitals and other variants of Latin letters that phonetics uses.
var phonetic = &unicode.RangeTable{R16: []unicode.Range16{
	{Lo: 0x1d00, Hi: 0x1d7f, Stride: 1}, {Lo: 0xa720, Hi: 0xa7ff, Stride: 1}, {Lo: 0xab30, Hi: 0xab6f, Stride: 1},
}}

// hasUnknownLookalikes reports whether a name may imitate another with letters that
// [record.Skeleton] does not know. That is so if a word mixes Latin letters with those of another alphabet, or if the
// name uses a script with many shapes of Latin capitals.
func hasUnknownLookalikes(name string) bool {
	isLatin := func(r rune) bool { return unicode.Is(unicode.Latin, r) }
	// Chinese, Japanese and Korean are often written up against Latin words.
	isOther := func(r rune) bool {
		return unicode.In(r, unicode.L, unicode.Nd) && !unicode.In(r, unicode.Latin, unicode.Common,
			unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul)
	}
	for word := range strings.FieldsSeq(norm.NFKD.String(name)) {
		if strings.ContainsFunc(word, isLatin) && strings.ContainsFunc(word, isOther) {
			return true
		}
	}
	return strings.ContainsFunc(name, func(r rune) bool {
		return unicode.In(r, phonetic, unicode.Cherokee, unicode.Lisu, unicode.Coptic,
			unicode.Canadian_Aboriginal, unicode.Tifinagh, unicode.Deseret, unicode.Old_Italic, unicode.Carian)
	})
}
