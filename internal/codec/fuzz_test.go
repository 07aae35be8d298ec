package codec

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func roundTrip(t failer, v any) {
	t.Helper()
	want := reordered(v)
	data := YAML(v)
	if got, ok := readLayout(data); !ok || !reflect.DeepEqual(got, want) {
		t.Fatalf("%s was written as %q, and the quick reader gave %s, %v", jsonv.Marshal(v), data, jsonv.Marshal(got), ok)
	}
	if got, err := readYAML(data, limits.Peers); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%s was written as %q and read as %s: %v", jsonv.Marshal(v), data, jsonv.Marshal(got), err)
	}
	if got, err := ParseJSON(JSON(v), limits.Peers); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%s was read from JSON as %s: %v", jsonv.Marshal(v), jsonv.Marshal(got), err)
	}
}

// everywhere holds text as a value, a list item and a key.
func everywhere(text string) any {
	pair := jsonv.Object{{Key: text, Value: text}}
	return jsonv.Object{
		{Key: text, Value: []any{text, pair, []any{text}}},
		{Key: text + "2", Value: pair},
		{Key: text + "3", Value: text},
	}
}

func nested(v any, depth int) any {
	for range depth {
		v = jsonv.Object{{Key: "k", Value: v}}
	}
	return v
}

func TestAnyTextRoundTrips(t *testing.T) {
	t.Parallel()
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		" ", " ", "  ", "\n", "\n", "\n\n", "word ", "a few ordinary words ", strings.Repeat("w", 70), "🌱🌱🌱",
		`"`, "'", `\`, ": ", " #", "- ", "?", "---", "...", "|", "1", "e3", "0x", "null", "<<",
	}))
	ordinaryPiece := piece.Filter(ordinary)
	rapid.Check(t, func(t *rapid.T) {
		for _, from := range []*rapid.Generator[string]{piece, ordinaryPiece} {
			text := strings.Join(rapid.SliceOf(from).Draw(t, "pieces"), "")
			roundTrip(t, text)
			roundTrip(t, []any{text})
			roundTrip(t, nested(everywhere(text), rapid.IntRange(0, limits.Depth-3).Draw(t, "depth")))
		}
	})
}

func FuzzRoundTrip(f *testing.F) {
	long := strings.Repeat("some words ", 9)
	for _, seed := range []string{"", "a: b", " a\n\nb\n", long + "\n  x\n", `'" ` + strings.Repeat(`w\🌱`, 30), "\t\u2028"} {
		f.Add(seed, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, depth uint8) {
		if utf8.ValidString(text) {
			roundTrip(t, nested(everywhere(text), int(depth)%(limits.Depth-2)))
		}
	})
}

func FuzzParseYAML(f *testing.F) {
	for _, seed := range []string{"a: &x [1, 0x1F, ~]\nb: *x\n", "- |\n  \ta\n- >-\n  \tb |\n  \tc\n", "? \"\\U0010FFFF\"\n: \u0085\u2028", "{a: !!str 1} # c\r\n", "a: {b: c 1,5 d, e} #f\ng: [H i, j: k, &l m., \"C:\\no\"]\r? ! p\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 1 << 14
		if v, err := ParseYAML(data, limit); err == nil {
			roundTrip(t, v)
		}
		if _, source, err := ParseTyped(data, limit); err == nil {
			if line, _ := source.At("a", "0"); line < 1 {
				t.Fatalf("line %d", line)
			}
		}
	})
}

func FuzzParseJSON(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-2.5e3,true,null],"b":{}}`, `"\ud83c\udf31\\u\n"`, bom + "[]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := ParseJSON(data, 1<<14)
		if err != nil {
			return
		}
		var want any
		if err := json.Unmarshal(bytes.TrimPrefix(data, []byte(bom)), &want); err != nil || !reflect.DeepEqual(jsonv.Plain(v), want) {
			t.Fatalf("read %s, but encoding/json read %v: %v", jsonv.Marshal(v), want, err)
		}
		roundTrip(t, v)
	})
}
