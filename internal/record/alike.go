package record

import (
	"strings"
	"unicode"
)

// latinTwins maps digits, and Cyrillic and Greek letters, to the Latin letters that they look like.
var latinTwins = func() map[rune]rune {
	twins := map[rune]rune{}
	for _, group := range strings.Fields("aаα bвβ cсϲ dԁ eеε hнһ i1lіιıӏ jј kкκ mмμ nη o0оο pрρ sѕ tтτ vν xхχ yуγ") {
		letters := []rune(group)
		for _, twin := range letters[1:] {
			twins[twin] = letters[0]
		}
	}
	return twins
}()

// Skeleton reduces a name so that names that look alike become equal. It ignores case,
// spaces, punctuation and invisible characters, and merges letters that are hard to tell apart.
func Skeleton(name string) string {
	return strings.Map(func(r rune) rune {
		if '！' <= r && r <= '～' { // the full-width forms of ASCII
			r -= '！' - '!'
		}
		if !unicode.In(r, unicode.Letter, unicode.Digit) || unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r) {
			return -1
		}
		r = unicode.ToLower(r)
		if latin, ok := latinTwins[r]; ok {
			return latin
		}
		return r
	}, name)
}
