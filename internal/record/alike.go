package record

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// twins maps characters to the Latin letters that they look like.
var twins = func() map[rune]rune {
	const groups = "aАаΑαɑ bВвЬьΒβ cСсϹϲς dԀԁ eЕеΕε fϜ gԌɡց hНнҺһΗհ jЈјͿϳȷ kКкΚκ lIi1|ǀıɩІіӀӏΙι mМмΜϺ " +
		"nΝηпո o0ОоΟοσՕօ pРрΡρ qԚԛ rг sЅѕՏ tТтΤτ uυμՍս vνѴѵ wԜԝω xХхΧχ yУуҮүΥγ zΖ"
	all := map[rune]rune{}
	for group := range strings.FieldsSeq(groups) {
		letters := []rune(group)
		for _, twin := range letters[1:] {
			all[twin] = letters[0]
		}
	}
	return all
}()

// Skeleton reduces a name so that names that look alike become equal. It ignores case,
// spaces and punctuation, and merges the letters that are hard to tell apart.
func Skeleton(name string) string {
	const dotAbove = '\u0307' // which cannot be seen on an i
	letters := strings.Map(func(r rune) rune {
		if latin, isTwin := twins[r]; isTwin {
			return latin
		}
		if Invisible(r) || r == dotAbove || !unicode.In(r, unicode.L, unicode.N, unicode.M) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(name))
	return strings.ReplaceAll(letters, "rn", "m")
}
