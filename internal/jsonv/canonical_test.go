package jsonv_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gowebpki/jcs"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

// heldToJCS fails if IsCanonical vouches for data that jcs refuses or changes.
func heldToJCS(t *testing.T, data []byte) bool {
	t.Helper()
	if !jsonv.IsCanonical(data) {
		return false
	}
	if want, err := jcs.Transform(data); err != nil || !bytes.Equal(want, data) {
		t.Fatalf("%q passed for canonical, but jcs gives %q, %v", data, want, err)
	}
	return true
}

func samples() map[string]bool {
	return map[string]bool{
		`{"":0,"a":[-1,999999999999999,null,true,false,{},[]],"a!":"é🌱\"\\\b\t\n\f\r/","b":{"a":1}}`: true,

		`{"b":1,"a":1}`: false, `{"a":1,"a":1}`: false, `{"a!":1,"a":1}`: false, `{"a": 1}`: false, `{"a":1,}`: false,
		"{\"\uFB33\":1,\"\U0001F600\":1}": false, `{"A":1,"\n":1}`: false, `[1}`: false, `[1,]`: false, `[1]]`: false,
		`-0`: false, `01`: false, `1.0`: false, `1e2`: false, `-`: false, `9007199254740993`: false, `nulls`: false, ``: false,
		`"\/"`: false, `"\u0041"`: false, `"\ud800"`: false, "\"\xff\"": false, "\"\xed\xa0\x80\"": false, "\"\t\"": false, `"\"`: false,
		strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001): false,
	}
}

func TestIsCanonical(t *testing.T) {
	for text, want := range samples() {
		if heldToJCS(t, []byte(text)) != want {
			t.Errorf("%.80q: want %v", text, want)
		}
	}
}

func TestSortedJSONAndItsNearMissesAreHeldToJCS(t *testing.T) {
	random := rand.New(rand.NewPCG(12, 4))
	texts := []string{"", "a", "A", "a!", "b", "10", "9", "\n", `"`, `\`, "\x01", "\x7f", "é", "\uFB33", "\U0001F600", "\u2028"}
	var tree func(depth int) any
	tree = func(depth int) any {
		switch kind := random.IntN(4); {
		case kind == 0 && depth > 0:
			return []any{tree(depth - 1), tree(depth - 1)}[:random.IntN(3)]
		case kind < 3 && depth > 0:
			o := jsonv.Object{}
			for range random.IntN(4) {
				o = o.With(texts[random.IntN(1+random.IntN(len(texts)))], tree(depth-1))
			}
			return o
		}
		return []any{nil, true, 0.0, -10.0, 0.5, 1e15, 1e21, texts[random.IntN(len(texts))]}[random.IntN(8)]
	}
	const rounds, marks = 20_000, `{}[]",:\-01.eu/ a`
	vouched := 0
	for range rounds {
		v := tree(3)
		data := jsonv.MarshalSorted(v)
		want, _ := jcs.Transform(jsonv.Marshal(v))
		if got, err := jcs.Transform(data); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("sorting made %s of %s: %v", data, want, err)
		}
		if heldToJCS(t, data) {
			vouched++
		}
		at := random.IntN(len(data))
		heldToJCS(t, slices.Replace(data, at, at+random.IntN(2), marks[random.IntN(len(marks))]))
	}
	if vouched < rounds/5 || vouched == rounds {
		t.Errorf("it vouched for %d of %d", vouched, rounds)
	}
}

func FuzzIsCanonical(f *testing.F) {
	for text := range samples() {
		f.Add([]byte(text[:min(200, len(text))]))
	}
	f.Fuzz(func(t *testing.T, data []byte) { heldToJCS(t, data) })
}
