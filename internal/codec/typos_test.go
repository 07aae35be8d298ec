package codec

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// asSaved gives a file some first lines, and the forms in which editors save it.
func asSaved(file string) []string {
	file = "# é\nfirst: 🌱\u2028\n" + file + "\n"
	return []string{file, strings.TrimSuffix(file, "\n"), bom + strings.ReplaceAll(file, "\n", "\r\n")}
}

func TestTextThatYAMLWouldCutIsRefusedAndQuotesMendIt(t *testing.T) {
	for _, c := range []struct{ around, text, cause string }{
		{"a: {é: b, c: _}", "Pays 1,500 EUR a month", "comma"},
		{"a: {c: _, d: e}", "Pays 1,500", "comma"},
		{"a: {c: _}", "1,500,500", "comma"},
		{"a: {c: _}", "Pays rent, then leaves", "comma"},
		{"a: {c: _}", `Says no, "never"`, "comma"},
		{"a: {c: _}", "Pays rent, and note: on time", "comma"},
		{"a: {c: _}", "Pays 1,500: monthly", "comma"},
		{"a: _", "{name}", "no value"},
		{"a: _", "{b:c}", "no value"},
		{"a: [_]", "Pays 1,500 EUR", "comma"},
		{"a: [b, _]", "$1,500", "comma"},
		{"a: [_]", "2,50 €", "comma"},
		{"a: [_]", "10,000", "comma"},
		{"a: [_]", "Pays rent, cleans up, and leaves.", "comma"},
		{"a: [b, _]", "Note: pay on time", "makes a key"},
		{"a: [_]", "?why", "makes a key"},
		{"a: {c: _}", "Note: pay on time", "put quotes"},
		{"a: {c: _}", "Ready? Go", "put quotes"},
		{"a: {c: _}", "Fix #42", "put quotes"},
		{"a: _", "Fix issue #42 first", `"#42 first" would be dropped`},
		{"a: _\nb: c", "#general", "comment"},
		{"a: _", "5 #1", "comment"},
		{"a: _", "C\t##2", "comment"},
		{"a: [b, _\n  ]", "Fix #42", "comment"},
		{"a: &x _\nb: *x", "Fix #42", "comment"},
		{"a: _", "Fix the\n  issue #42", "comment"},
		{"a: _", "Fix issue\n  #42 first", "comment"},
		{"a: _", "#42 comes\n  first", "comment"},
		{"a:\n  - _", "Fix #42", "comment"},
		{"a:\n  - _\n  - b", "#general", "comment"},
		{"a: _", "&Co pays", "anchor"},
		{"a: [_]", "&c", "anchor"},
		{"a: _", "! Urgent", "tag"},
		{"a: _", "!Urgent now", "put quotes"},
		{"a: _", "*Urgent", "put quotes"},
		{"a: _\nb: c", ">5", "block"},
	} {
		line := "line 3"
		if strings.HasPrefix(c.around, "a:\n") {
			line = "line 4"
		}
		for _, file := range asSaved(strings.Replace(c.around, "_", c.text, 1)) {
			_, _, err := ParseTyped([]byte(file), limits.Record)
			if err == nil || !strings.Contains(err.Error(), c.cause) || !strings.Contains(err.Error(), "quotes") ||
				!strings.HasPrefix(err.Error(), line) && c.text != "*Urgent" {
				t.Errorf("%q: %v", file, err)
			}
		}
		want := jsonv.Marshal(strings.ReplaceAll(c.text, "\n  ", " "))
		for _, file := range asSaved(strings.Replace(c.around, "_", "'"+c.text+"'", 1)) {
			if v, _, err := ParseTyped([]byte(file), limits.Record); err != nil || !strings.Contains(string(jsonv.Marshal(v)), string(want)) {
				t.Errorf("%q: %s, %v", file, jsonv.Marshal(v), err)
			}
		}
	}
}

func TestAWindowsPathIsNotTakenForEscapes(t *testing.T) {
	if _, _, err := ParseTyped([]byte(`a: "Saved in C:\new\table"`), limits.Record); err == nil || !strings.Contains(err.Error(), "single quotes") {
		t.Error(err)
	}
}

func TestDeliberateYAMLIsNoTypo(t *testing.T) {
	for _, file := range []string{
		"a: b # a comment\nc: d #\ne: f ## two\ng: # none\n#h: i\nj: k\n#####",
		"a: #glued, but it cuts nothing\n  b: c\n  #d: e\n  f:\n    #g: h\ni: 'j' #k",
		"a:\n  - b\n  #- c\n  - d: e\n    #f: g\n  - h\n    # more about h\n\n    #i",
		"a:\n- b\n#- c\nd:\n  e\n",
		"a: C# and F#\nb: http://c/#d\ne: R&D, Pays 1,500!\nf: |\n  Fix #42, &c\n  #43\ng: >2\n   h",
		"a: [b, c d, e]\nf: [b,c]\ng: [1,2,3]\nh: [100,200]\ni: [2026-07-01,2026-08-01]\nj: [v1,2fa]\nk: [tier 1, 500 seats]",
		"a: [GitHub hosting, code review]\nb: [Pays., Leaves.]\nc: [did:web:a1,did:web:b]\nd: [b, c,]",
		"a: {b: c, d: e f,}\ng: {b: , c: }\nh: {b: c,d: e}\ni: {'b c': d, 'e f': g}\nj: {b c: d}\nk: {\"b\":1}",
		"a: {b: 1, two words: 2, c: monthly, next review: Ends reviews., due date: Friday}",
		"a: [{b: c}, &x {d: e}, *x, !!map {f: g}]\nh: {\n  i: j, # k\n  l: m\n}",
		"a: &x b\nc: *x\nd: !!str 1\ne: &y\n  f: g\nh: *y\n!!str i: j",
		`a: "Terms:\none\ttwo, Plan B:\nthree, C:\\temp, Plan C:\nFour"` + "\nb: 'C:\\temp'\nc: C:\\temp",
	} {
		for _, file := range asSaved(file) {
			if _, _, err := ParseTyped([]byte(file), limits.Record); err != nil {
				t.Errorf("%q: %v", file, err)
			}
		}
	}
}

// People copy what we print, such as a peer's terms, into the files that they type.
func TestWhatWeWriteHasNoTypos(t *testing.T) {
	m := maker{rand.New(rand.NewPCG(14, 3)).IntN}
	for range 3000 {
		if file := EditableYAML(m.tree(3)); FitsLayout(file) {
			if _, _, err := ParseTyped(file, limits.Record); err != nil {
				t.Fatalf("%q: %v", file, err)
			}
		}
	}
}
