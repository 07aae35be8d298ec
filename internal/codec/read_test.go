package codec

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

func TestParseYAML(t *testing.T) {
	pad := strings.Repeat("x", 506)
	for input, want := range map[string]string{
		"2026-01-02T03:04:05.000Z":                                `"2026-01-02T03:04:05.000Z"`,
		"[010, 0o17, 0x1F, +1, 1., .5, 1e3, 0x10000000000000000]": `[10,15,31,1,1,0.5,1000,18446744073709552000]`,
		"[0b11, 1_000, -0x1F, 0X1F, 0o8, yes, ., 1e, inf, +.nan]": `["0b11","1_000","-0x1F","0X1F","0o8","yes",".","1e","inf","+.nan"]`,
		"[~, Null, TRUE, False, '1', \"null\"]":                   `[null,null,true,false,"1","null"]`,
		"[!!str 1, !!int '2', !!float 3, !!seq [], !!map {}]":     `["1",2,3,[],{}]`,
		"<<: {a: 1}\nb:":                   `{"<<":{"a":1},"b":null}`,
		"b: &a1 {c: &k d}\na: *a1\n*k : 1": `{"b":{"c":"d"},"a":{"c":"d"},"d":1}`,
		"%YAML 1.2\n---\na: 010":           `{"a":10}`,
		bom + "# 2\r\n\r\n%TAG !e! tag:yaml.org,2002:\r\n%YAML  1.2 # c\r\n---\r\n!e!str 1": `"1"`,
		"\"a\n%YAML 1.2\"":                                `"a %YAML 1.2"`,
		"---\na: 1\n...\n":                                `{"a":1}`,
		bom + "a: |\r\n  b\r\n  c\r\n":                    `{"a":"b\nc\n"}`,
		"k\u0085: a\u2028b\u2029\x7f\u009f\ufffe\uffff":   "{\"k\u0085\":\"a\u2028b\u2029\x7f\u009f\ufffe\uffff\"}",
		"a: " + pad + bom + "y":                           `{"a":"` + pad + bom + `y"}`,
		"[\U0010FFFF, \"\\U0010fffe\", \u0085]":           "[\"\U0010FFFF\",\"\U0010FFFE\",\"\u0085\"]",
		"a: |-\n  \tb\n  c":                               `{"a":"\tb\nc"}`,
		"a: >\r\n  \r\n\r\n  \tb\u2028\r\n  c\r\n  d\r\n": "{\"a\":\"\\n\\n\\tb\u2028\\nc d\\n\"}",
		"- |\n  \ta |\n  \tb\n- |\n  \tc\n":               `["\ta |\n\tb\n","\tc\n"]`,
	} {
		v, err := ParseYAML([]byte(input), limits.Record)
		if got := string(jsonv.Marshal(v)); err != nil || got != want {
			t.Errorf("%q: got %s, %v; want %s", input, got, err, want)
		}
	}
}

func TestMasksOutlastThePrivateUsePlanes(t *testing.T) {
	var text strings.Builder
	for r := rune(0xF0000); r <= 0x10FFFF; r++ {
		text.WriteRune(r)
	}
	text.WriteRune(0x2028)
	if v, err := ParseYAML([]byte(text.String()), limits.Record); err != nil || v != text.String() {
		t.Errorf("the text changed: %v", err)
	}
}

func wide(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "k%d: 1\n", i)
	}
	return b.String()
}

func refuses(t *testing.T, parse func([]byte, int) (any, error), causes map[string]string) {
	t.Helper()
	for input, cause := range causes {
		_, err := parse([]byte(input), limits.Record)
		if err == nil || errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), cause) || len(err.Error()) > 250 {
			t.Errorf("%.80q: got %.300v, want %q", input, err, cause)
		}
	}
}

func TestMalformedYAML(t *testing.T) {
	refuses(t, ParseYAML, map[string]string{
		"":                                "empty",
		"# nothing\n":                     "empty",
		"a: 1e999":                        "finite",
		"a: -.inf":                        "finite",
		"a: .NaN":                         "finite",
		"0o" + strings.Repeat("7", 9999):  "finite",
		"a: 1\n'a': 2":                    `line 2: duplicate key "a"`,
		wide(40) + "k3: 1":                "line 41: duplicate",
		wide(40) + "k30: 1":               "line 41: duplicate",
		"a: 1\n---\nb: 2":                 "line 2: not valid YAML: a second document",
		"a: !!binary aGk=":                "!!binary",
		"a: !!set {b}":                    "!!set",
		"a: !!str [b]":                    "!!str",
		"a: !!int b":                      "not a valid !!int",
		"1: a":                            "key is not text",
		"[a]: b":                          "key is not text",
		"a: *" + strings.Repeat("b", 999): "no anchor",
		"%YAML 2.0\n---\na: 1":            "%YAML directive",
		`"\ud83d\ude00"`:                  "escape",
		"a: 1\nb: c: d":                   `line 2: not valid YAML: unexpected ":"`,
		"a: 1\nb: [1\nc: 2":               "line 2 or below",
		"a:\n\tb: 1":                      "line 2",
		"a: |\n  \tb\nc: d: e":            "line 3",
		"a: |\n  \tb\na: 1":               "line 3: duplicate",
		"a: 1\nb: \x1b":                   "line 2: the control character U+001B",
		"a: 1\nb: caf\xe9":                "line 2: the file is not UTF-8: save it as UTF-8",
		"\xff\xfea\x00:\x00":              "not UTF-8",
		"a\x00:\x00":                      "not UTF-8",

		"a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2\n>>>>>>> main\n": "line 2: the file holds a Git conflict marker",
	})
}

func TestMalformedJSON(t *testing.T) {
	refuses(t, ParseJSON, map[string]string{
		" \n":                       "empty",
		"{\"a\":1,\n\"\\u0061\":2}": "line 2: duplicate",
		`"\ud800"`:                  "surrogate",
		`"\udc00\ud800"`:            "surrogate",
		`"\ud800\u0041"`:            "surrogate",
		"\"\xff\"":                  "not UTF-8",
		"{}\n{}":                    "line 2: not valid JSON",
		"[1,]":                      "not valid JSON",
		"[1 2]":                     "not valid JSON",
		bom + bom + "1":             "not valid JSON",
		"1e999":                     "finite",
	})
}

func TestLimitsAreExact(t *testing.T) {
	deep := func(n int, inner string) string { return strings.Repeat("[", n) + inner + strings.Repeat("]", n) }
	typed := func(data []byte, limit int) (any, error) {
		v, _, err := ParseTyped(data, limit)
		return v, err
	}
	check := func(parse func([]byte, int) (any, error), input string, limit int, want error) {
		t.Helper()
		if _, err := parse([]byte(input), limit); !errors.Is(err, want) {
			t.Errorf("%.80q: got %v, want %v", input, err, want)
		}
	}
	for _, parse := range []func([]byte, int) (any, error){ParseYAML, ParseJSON, typed} {
		check(parse, "[1,2]", 5, nil)
		check(parse, "[1,2]", 4, ErrTooLarge)
		check(parse, deep(limits.Depth, "1"), limits.Record, nil)
		check(parse, deep(limits.Depth, "{}"), limits.Record, ErrTooLarge)
		check(parse, deep(20000, ""), limits.Record, ErrTooLarge)
	}
	anchors := "- &a [[1]]\n- &b [*a]\n- "
	check(ParseYAML, anchors+deep(limits.Depth-4, "*b"), limits.Record, nil)
	check(ParseYAML, anchors+deep(limits.Depth-3, "*b"), limits.Record, ErrTooLarge)
	long := "- &a " + strings.Repeat("x", 900) + "\n"
	check(ParseYAML, long+strings.Repeat("- *a\n", 3), 1000, nil)
	check(ParseYAML, long+strings.Repeat("- *a\n", 4), 1000, ErrTooLarge)
}

func TestHostileYAMLIsCheapToRefuse(t *testing.T) {
	laughs := "- &a0 [x]\n"
	for i := range 25 {
		laughs += fmt.Sprintf("- &a%d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for _, input := range []string{
		laughs, "&a [*a]", "&a {b: {c: *a}}",
		strings.Repeat("[", limits.Record), strings.Repeat("- ", limits.Record/2),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := ParseYAML([]byte(input), limits.Record)
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrTooLarge) || spent > 50<<20 {
			t.Errorf("%.40q: %v, after allocating %d bytes", input, err, spent)
		}
	}
}

func TestWideMap(t *testing.T) {
	const keys = 100000
	v, err := ParseYAML([]byte(wide(keys)), limits.Record)
	if o, _ := v.(jsonv.Object); err != nil || len(o) != keys {
		t.Errorf("%d keys: %v", len(o), err)
	}
}

func TestSource(t *testing.T) {
	for _, input := range []string{
		"a: &x 1.10\nb:\n  - *x\n  - c: 'd'\n",
		bom + "{\"a\": 1.10,\r\n\"b\":\r\n[1.10,\r\n{\"c\": \"d\"}]}",
	} {
		_, source, err := ParseTyped([]byte(input), limits.Record)
		if err != nil {
			t.Fatal(err)
		}
		for path, want := range map[string]string{
			"": "1 ", "a": "1 1.10", "a x": "1 ", "b 0": "3 1.10", "b 1 c": "4 d", "b 1 x y": "4 ", "b 2": "3 ", "b -1": "3 ",
		} {
			if line, text := source.At(strings.Fields(path)...); fmt.Sprintf("%d %s", line, text) != want {
				t.Errorf("%q at %q: got %d %q, want %q", input, path, line, text, want)
			}
		}
	}
	if line, text := (*Source)(nil).At("a"); line != 0 || text != "" {
		t.Errorf("no source: got %d %q", line, text)
	}
}
