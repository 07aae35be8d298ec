package codec

import (
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

// Each wanted layout is what npm yaml 2.9 writes.
func TestLayoutCorners(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"numbers", `{"a": [-0.0, 1e+21, 1e-07, 100]}`, "a:\n  - -0\n  - 1e+21\n  - 1e-7\n  - 100\n"},
		{"integer keys", `{"b": 1, "10": 1, "01": 1, "2": 1, "4294967295": 1}`, "\"2\": 1\n\"10\": 1\nb: 1\n\"01\": 1\n\"4294967295\": 1\n"},
		{"document marker", `{"---": {"---": "---"}}`, "\"---\":\n  ---: ---\n"},
		{"long key", `{"kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk": "lorem ipsum dolor sit amet lorem ipsum dolor sit amet lorem ipsum dolor sit amet end"}`, "kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk:\n  lorem ipsum dolor sit amet lorem ipsum dolor sit amet lorem ipsum dolor sit\n  amet end\n"},
		{"cut word", `{"a": "x: wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww"}`, "a: \"x:\n  wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww\\\n  wwwwwwwwwwwww\"\n"},
		{"cut before an escape", `{"a": "#wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww\\\\w"}`, "a: \"#wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww\\\n  \\\\\\\\w\"\n"},
		{"only a break", `{"a": "\n"}`, "a: |+\n  \n"},
		{"leading break and indent", `{"a": "\n b\n\n"}`, "a: |2+\n  \n   b\n\n"},
		{"spaces in a nested list", `{"a": "word word word word word word word word word word word word word word word word end\n  - b\n \n  - c"}`, "a: >-\n  word word word word word word word word word word word word word word word\n  word end\n    - b\n   \n    - c\n"},
		{"indented and unbreakable", `{"a": "  wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww\nb"}`, "a: |2-\n    wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww\n  b\n"},
		{"unbreakable", `{"a": "b\nwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww"}`, "a: |-\n  b\n  wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww\n"},
		{"opening code", `{"a": "    b\nlorem ipsum dolor sit amet lorem ipsum dolor sit amet lorem ipsum dolor sit amet end"}`, "a: >2-\n      b\n  lorem ipsum dolor sit amet lorem ipsum dolor sit amet lorem ipsum dolor sit\n  amet end\n"},
	} {
		v := fromJSON(t, c.value)
		if got := string(YAML(v)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
		roundTrip(t, v)
	}
}

func TestVeryLongKeyIsExplicit(t *testing.T) {
	for size, prefix := range map[int]string{longestKey: "k", longestKey + 1: "? k"} {
		v := jsonv.Object{{Key: strings.Repeat("k", size), Value: []any{"a", "b"}}}
		if got := string(YAML(v)); !strings.HasPrefix(got, prefix) {
			t.Errorf("a key of %d starts %.9q", size, got)
		}
		roundTrip(t, v)
	}
}

func TestOddTextIsOneQuotedLine(t *testing.T) {
	long := strings.Repeat("word ", 20)
	for _, text := range []string{
		"a\tb", "a\r\nb", "\x00\x1f\x7f", "\u0085\u2028\u2029", bom, " \n", long + "\n ",
		" " + long + "\nb", long + "\n  a\n \nb", "#w" + strings.Repeat("🌱", 60),
	} {
		v := jsonv.Object{{Key: "a", Value: text}}
		got := string(YAML(v))
		if !strings.HasPrefix(got, `a: "`) || strings.Count(got, "\n") != 1 || !ordinary(got) {
			t.Errorf("%q: got %q", text, got)
		}
		roundTrip(t, v)
	}
}

func TestJSONLayout(t *testing.T) {
	got := string(JSON(fromJSON(t, `{"b":[1.0,-0,1e21,[],{}],"1":{"c":"<\u2028\u001f\n"}}`)))
	want := "{\n  \"1\": {\n    \"c\": \"<\u2028\\u001f\\n\"\n  },\n  \"b\": [\n    1,\n    0,\n    1e+21,\n    [],\n    {}\n  ]\n}\n"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
