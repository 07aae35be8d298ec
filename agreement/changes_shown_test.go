package agreement_test

import (
	"strings"
	"testing"
)

func TestWhatTheEyeWouldMissIsSpelledOut(t *testing.T) {
	for _, c := range []struct {
		before, after any
		want          string
	}{
		{"pay", "p\u200bay", `"pay" > "p⟨U+200B⟩ay" # adds U+200B (invisible)`},
		{"pay\u00ad", "pay", `"pay⟨U+00AD⟩" > "pay" # removes U+00AD (invisible)`},
		{"30", "\u202e03", `"30" > "⟨U+202E⟩03" # adds U+202E (invisible)`},
		{"a", "\x1b[2K", `"a" > "⟨U+001B⟩[2K" # adds U+001B (invisible)`},
		{"a", "b\U000e0041\u3164", `"a" > "b⟨U+E0041⟩⟨U+3164⟩" # adds U+E0041 (invisible), U+3164 (invisible)`},
		{"a b", "a\u00a0b", `"a⟨U+0020⟩b" > "a⟨U+00A0⟩b" # removes U+0020 (space); adds U+00A0 (space)`},
		{"a b", "a\u2800b", `"a b" > "a⟨U+2800⟩b" # adds U+2800 (invisible)`},
		{"a b", "a  b", `"a b" > "a ⟨U+0020⟩b" # adds U+0020 (space)`},
		{"a", "a ", `"a" > "a⟨U+0020⟩" # adds U+0020 (space)`},
		{"a", " a", `"a" > "⟨U+0020⟩a" # adds U+0020 (space)`},
		{"", " ", `"" > "⟨U+0020⟩" # adds U+0020 (space)`},
		{"pay 30", "p\u0430y 900", `"pay 30" > "p⟨U+0430⟩y 900" # adds U+0430 (look-alike)`},
		{"no", "yes, p\u0430y", `"no" > "yes, p⟨U+0430⟩y" # adds U+0430 (look-alike)`},
		{"OK", "\u039f\u039a", `"OK" > "⟨U+039F⟩⟨U+039A⟩" # adds U+039F (look-alike), U+039A (look-alike)`},
		{"a-b", "a\u2010b", `"a-b" > "a⟨U+2010⟩b" # adds U+2010 (look-alike)`},
		{"fine", "\ufb01ne", `"fine" > "⟨U+FB01⟩ne" # adds U+FB01 (look-alike)`},
		{"100", "1O0", `"100" > "1⟨U+004F⟩0" # adds U+004F (look-alike)`},
		{"کار", "\u0643ار", `"⟨U+06A9⟩ار" > "⟨U+0643⟩ار" # removes U+06A9 (look-alike); adds U+0643 (look-alike)`},
		{"می\u200cشود", "میشود", `"می⟨U+200C⟩شود" > "میشود" # removes U+200C (invisible)`},
		{"é", "e\u0301", `"⟨U+00E9⟩" > "e⟨U+0301⟩" # removes U+00E9 (look-alike); adds U+0301 (combining mark)`},
		{30, "30", `30 > "30" # was a number, and is now text`},
		{"null", nil, `"null" > null # was text, and is now null`},
		{"\u200b", "⟨U+200B⟩", `"⟨U+200B⟩" > "⟨U+27E8⟩U+200B⟩" # removes U+200B (invisible)`},
		{1, []any{jsonMap{"a\u200b": 1}}, `1 > [{"a⟨U+200B⟩": 1}] # adds U+200B (invisible)`},
	} {
		if got := described(compareValues(c.before, c.after)); got != "v: "+c.want {
			t.Errorf("%+q to %+q:\ngot  %s\nwant v: %s", c.before, c.after, got, c.want)
		}
	}
}

func TestOrdinaryChangesStayReadableAndGetNoNote(t *testing.T) {
	for before, after := range map[string]string{
		"30 days":                       "900 days, or 3 years",
		"30 €":                          "30 $",
		"cafe":                          "café",
		"הודעה של שלושים יום":           "הודעה של תשעים יום",
		"می\u200cشود ۳۰ روز":            "می\u200cشود ۹۰ روز نمی\u200cخواهیم",
		"срок три дня":                  "срок два дня",
		"通知期間は三十日":                      "通知期間は九十日",
		"삼십 일":                          "구십 일",
		"👩\u200d🌾 30 🍎":                 "👩\u200d🌾 90 🌽 ❤\ufe0f\u200d🔥",
		"Délai\u00a0:  trente\u00a0j. ": "Délai\u00a0:  cent\u00a0j. ",
	} {
		if got, want := described(compareValues(before, after)), `v: "`+before+`" > "`+after+`"`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWhatTheEyeWouldMissInAKeyIsSpelledOut(t *testing.T) {
	for key, want := range map[string]string{
		"cap\u200b":          `v."cap⟨U+200B⟩":  > 1 # the key has U+200B (invisible)`,
		"cap\x20":            `v."cap⟨U+0020⟩":  > 1 # the key has U+0020 (space)`,
		"c\u0430p":           `v."c⟨U+0430⟩p":  > 1 # the key has U+0430 (look-alike)`,
		"cape\u0301":         `v."cape⟨U+0301⟩":  > 1 # the key has U+0301 (combining mark)`,
		"cap\n\x1b":          `v."cap⟨new line⟩⟨U+001B⟩":  > 1 # the key has U+001B (invisible)`,
		"\u0441\u0430\u0440": `v."сар":  > 1 # the key may look like one that was removed, but is "\u0441\u0430\u0440"`,
		"תקרה":               `v."תקרה":  > 1`,
	} {
		got := described(compareValues(jsonMap{"cap": 1}, jsonMap{key: 1}))
		if got != "v.cap: 1 >\n"+want && got != want+"\nv.cap: 1 >" {
			t.Errorf("%+q: got\n%s\nwant\n%s", key, got, want)
		}
	}
}

func TestEveryDifferenceInALongLineStaysInView(t *testing.T) {
	words, letters := strings.Repeat("and so on ", 5000), strings.Repeat("x", 50_000)
	for before, after := range map[string]string{
		words + "30 days " + words + "10 euros " + words: words + "900 days " + words + "77 euros " + words,
		letters + "900" + letters + " 1 " + words:        letters + "30" + letters + " 2 " + words,
	} {
		changes := compareValues(before, after)
		was, is := changes[0].Shown()
		if len(was) > 600 || len(is) > 600 {
			t.Fatalf("the sides have %d and %d bytes", len(was), len(is))
		}
		digits := func(text string) string {
			return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r < '0' || r > '9' }), " ")
		}
		if digits(was) != digits(before) || digits(is) != digits(after) {
			t.Errorf("a difference is cut:\n%s\n%s", was, is)
		}
	}
}
