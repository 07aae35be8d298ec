package agreement_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/sign"
)

type jsonMap = map[string]any

// termsWith returns a peer's terms that have the given fields beside the required ones.
func termsWith(fields jsonMap) *agreement.Terms {
	all := jsonMap{
		"id": "charter", "schemaVersion": "0.1.0", "createdAt": "2026-09-01", "state": "proposed",
		"participants": []any{north.String(), south.String()}, "decisionRule": "s3-consent",
		"driver": "d", "purpose": "p", "expectations": "e", "review": "r", "exit": "x",
	}
	maps.Copy(all, fields)
	return testutil.Must(agreement.Received(testutil.Must(json.Marshal(all))))
}

func compareValues(before, after any) []agreement.Change {
	return agreement.Compare(termsWith(jsonMap{"v": before}), termsWith(jsonMap{"v": after}))
}

func fromJSON(text string) (value any) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(err)
	}
	return value
}

// applyChanges does what the doc comment of Compare says, and checks each Before on the way.
func applyChanges(t testutil.TB, document any, changes []agreement.Change) any {
	for _, c := range changes {
		if c.Kind == agreement.Added && c.Before != nil || c.Kind == agreement.Removed && c.After != nil {
			t.Fatalf("%+v has a value on the side that it lacks", c)
		}
		document = applyBeneath(t, document, strings.Split(c.Path, "/")[1:], c)
	}
	return document
}

func applyBeneath(t testutil.TB, value any, keys []string, c agreement.Change) any {
	if len(keys) == 0 {
		var lines []any
		for line := range strings.SplitSeq(value.(string), "\n") {
			lines = append(lines, line)
		}
		var texts []string
		for _, line := range applyToList(t, lines, c.Line-1, c) {
			texts = append(texts, line.(string))
		}
		return strings.Join(texts, "\n")
	}
	key := strings.ReplaceAll(strings.ReplaceAll(keys[0], "~1", "/"), "~0", "~")
	arrived := len(keys) == 1 && c.Line == 0
	if list, ok := value.([]any); ok {
		i := testutil.Must(strconv.Atoi(key))
		if arrived {
			return applyToList(t, list, i, c)
		}
		list[i] = applyBeneath(t, list[i], keys[1:], c)
		return list
	}
	fields := value.(jsonMap)
	old, present := fields[key]
	switch {
	case !arrived:
		fields[key] = applyBeneath(t, old, keys[1:], c)
	case present == (c.Kind == agreement.Added) || !reflect.DeepEqual(old, c.Before):
		t.Fatalf("%+v finds %#v", c, old)
	case c.Kind == agreement.Removed:
		delete(fields, key)
	default:
		fields[key] = c.After
	}
	return fields
}

func applyToList(t testutil.TB, list []any, i int, c agreement.Change) []any {
	if c.Kind != agreement.Added {
		if !reflect.DeepEqual(list[i], c.Before) {
			t.Fatalf("%+v finds %#v", c, list[i])
		}
		list = slices.Delete(list, i, i+1)
	}
	if c.Kind != agreement.Removed {
		list = slices.Insert(list, i, c.After)
	}
	return list
}

func anyText() *rapid.Generator[string] {
	piece := rapid.SampledFrom([]string{
		"a", "\u0430", "0", "O", "30", "\n", "\n", "\r", " ", "\u00a0", "\u200b", "\u200d", "\u202e", "é", "e\u0301",
		"/", "~", "~1", `"`, `\`, "⟨U+200B⟩", "⟨…⟩", "⟨new line⟩", "שלום", "null", strings.Repeat("a", 210),
	})
	joined := rapid.Map(rapid.SliceOfN(piece, 0, 8), func(pieces []string) string { return strings.Join(pieces, "") })
	return rapid.OneOf(joined, joined, testutil.Text())
}

func anyValue(depth int) *rapid.Generator[any] {
	scalar := rapid.SampledFrom([]any{nil, true, false, 0.0, 30.0, 0.5, 1e21, "30", ""})
	if depth == 0 {
		return rapid.OneOf(scalar, anyText().AsAny())
	}
	part := anyValue(depth - 1)
	return rapid.OneOf(part, rapid.SliceOfN(part, 0, 6).AsAny(), rapid.MapOfN(anyText(), part, 0, 4).AsAny())
}

// withEdits returns a copy of a value with some parts of it changed, moved, added or removed.
func withEdits(t *rapid.T, value any) any {
	oneIn := func(n int) bool { return rapid.IntRange(1, n).Draw(t, "die") == n }
	if oneIn(12) {
		return anyValue(1).Draw(t, "other")
	}
	switch value := value.(type) {
	case jsonMap:
		fields := jsonMap{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if !oneIn(8) {
				fields[key] = withEdits(t, value[key])
			}
		}
		if oneIn(4) {
			fields[anyText().Draw(t, "key")] = anyValue(1).Draw(t, "field")
		}
		return fields
	case []any:
		list := []any{}
		for _, item := range value {
			if oneIn(8) {
				list = append(list, anyValue(1).Draw(t, "item"))
			}
			if !oneIn(8) {
				list = append(list, withEdits(t, item))
			}
		}
		if oneIn(4) {
			return rapid.Permutation(list).Draw(t, "order")
		}
		return list
	case string:
		if text := []rune(value); oneIn(2) {
			from := rapid.IntRange(0, len(text)).Draw(t, "from")
			to := rapid.IntRange(from, len(text)).Draw(t, "to")
			return string(text[:from]) + anyText().Draw(t, "text") + string(text[to:])
		}
	}
	return value
}

func TestApplyingTheChangesGivesTheLaterTerms(t *testing.T) {
	testutil.RandomCases(t, testutil.Size(1000, 10_000))
	value := anyValue(3)
	rapid.Check(t, func(t *rapid.T) {
		first := value.Draw(t, "value")
		before, after := termsWith(jsonMap{"v": first}), termsWith(jsonMap{"v": withEdits(t, first)})
		changes := agreement.Compare(before, after)
		if equal := before.Digest() == after.Digest(); equal != (len(changes) == 0) {
			t.Fatalf("the terms are equal: %v, but the changes are %+v", equal, changes)
		}
		for _, c := range changes {
			wantFitToShow(t, c)
		}
		// The changes are applied as a reader of the JSON gets them.
		var read []agreement.Change
		testutil.Check(t, json.Unmarshal(testutil.Must(json.Marshal(changes)), &read))
		if !reflect.DeepEqual(read, changes) {
			t.Fatalf("%#v reads back as %#v", changes, read)
		}
		if got := applyChanges(t, before.Map(), read); !reflect.DeepEqual(got, after.Map()) {
			t.Fatalf("%+v\ngives %#v\nwant  %#v", changes, got, after.Map())
		}
	})
}

func wantFitToShow(t testutil.TB, c agreement.Change) {
	before, after := c.Shown()
	// A browser merges spaces, and draws nothing for a joiner.
	asDrawn := func(text string) string {
		return strings.Join(strings.Fields(strings.NewReplacer("\u200d", "", "\ufe0f", "").Replace(text)), " ")
	}
	if asDrawn(before) == asDrawn(after) {
		t.Fatalf("%+v is shown as %q and %q", c, before, after)
	}
	unsafe := func(r rune) bool { return !unicode.IsGraphic(r) && r != '\u200c' && r != '\u200d' }
	if all := c.Place() + before + after; strings.ContainsFunc(all, unsafe) {
		t.Fatalf("%+v is shown as %q", c, all)
	}
	if strings.ContainsFunc(c.Note, func(r rune) bool { return r < ' ' || r > '~' }) {
		t.Fatalf("the note %q is not plain ASCII", c.Note)
	}
}

// described has a line for each change: its place, its two sides, and its note.
func described(changes []agreement.Change) string {
	var lines []string
	for _, c := range changes {
		before, after := c.Shown()
		line := fmt.Sprintf("%s: %s > %s", c.Place(), before, after)
		if c.Note != "" {
			line += " # " + c.Note
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return strings.Join(lines, "\n")
}

func TestPartsAreComparedOneByOne(t *testing.T) {
	const moved = " # moved: only its place in the order differs"
	for name, c := range map[string]struct{ before, after, want string }{
		"by key":           {`{"a":1,"b":2}`, `{"b":3,"c":4}`, "v.a: 1 >\nv.b: 2 > 3\nv.c:  > 4"},
		"null and absent":  {`{"a":null}`, `{"b":null}`, "v.a: null >\nv.b:  > null"},
		"numbers as keys":  {`{}`, `{"2027":1}`, "v[2027]:  > 1"},
		"odd keys":         {`{}`, `{"a.b/~\"":[1,{}],"":1}`, `v."":  > 1` + "\n" + `v."a.b/~\"":  > [1, {}]`},
		"another type":     {`[1]`, `{"a":"b"}`, `v: [1] > {"a": "b"}`},
		"first item added": {`[1,2,3]`, `[0,1,2,3]`, "v[0]:  > 0"},
		"items removed":    {`[1,2,3,4]`, `[1,4]`, "v[1]: 2 >\nv[1]: 3 >"},
		"item moved":       {`[1,2,3]`, `[3,1,2]`, "v[0]:  > 3" + moved + "\nv[3]: 3 > " + moved},
		"item removed beside a changed one": {
			`[{"a":"north","b":1},{"a":"south","b":2}]`, `[{"a":"south","b":3}]`,
			`v[0]: {"a": "north", "b": 1} >` + "\nv[0].b: 2 > 3",
		},
		"line added beside a changed one": {
			`"a\nNotice is 30 days\nc"`, `"a\nNew\nNotice is 900 days\nc"`,
			`v, line 2:  > "New"` + "\n" + `v, line 3: "Notice is 30 days" > "Notice is 900 days"`,
		},
		"line appended": {`"a"`, `"a\nb"`, `v, line 2:  > "b"`},
		"final newline": {`"a\nb\n"`, `"a\nb"`, `v, line 3: "" >  # the line break at the end of the text`},
		"empty line":    {`"a\nb"`, `"a\n\nb"`, `v, line 2:  > "" # an empty line`},
		"line ends":     {`"a\nb"`, `"a\r\nb"`, `v, line 1: "a" > "a⟨U+000D⟩" # adds U+000D (line end)`},
		"new long text": {`{}`, `{"a":"x\n  y"}`, `v.a:  > "x⟨new line⟩  y"`},
	} {
		if got := described(compareValues(fromJSON(c.before), fromJSON(c.after))); got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, c.want)
		}
	}
}

func TestKeyOrderIsNoChange(t *testing.T) {
	before, after := parse(t, typed+"x: [{a: 1, b: 0}]"), parse(t, "x: [{b: 0, a: 1}]\n"+typed)
	if changes := agreement.Compare(before, after); len(changes) > 0 {
		t.Error(described(changes))
	}
}

func TestRoutineFieldsAreLeftOutUnlessTheyHoldText(t *testing.T) {
	const hidden = "notice is 900 days"
	before := termsWith(nil)
	signature := func(key string, value any) []any {
		item := fromJSON(string(testutil.Must(json.Marshal(signUnder(sign.Agreement, before, north))))).(jsonMap)
		item[key] = value
		return []any{item}
	}
	amends := func(digest string, more jsonMap) jsonMap {
		field := jsonMap{"id": before.ID(), "digest": digest}
		maps.Copy(field, more)
		return field
	}
	routine := jsonMap{
		"id": "charter-2", "createdAt": "2027-01-01T00:00:00.000Z", "originTensionId": "t-1", "state": "agreed",
		"signatures": signature("signedAt", "2027-01-01T00:00:00Z"), "amends": amends(before.Digest(), nil),
	}
	if changes := agreement.Compare(before, termsWith(routine)); len(changes) > 0 {
		t.Error(described(changes))
	}
	for key, values := range map[string][]any{
		"createdAt":       {hidden, "2027-01-01 " + hidden, jsonMap{"a": hidden}},
		"originTensionId": {hidden, []any{hidden}, nil},
		"state":           {hidden, 900},
		"signatures": {
			hidden, []any{hidden}, signature("note", hidden), signature("signature", hidden),
			signature("signedAt", hidden), signature("verificationKeyId", north.String()+"#"+hidden),
			signature("participant", "did:web:notice-is-900-days.example"),
		},
		"amends": {
			hidden, amends(before.Digest(), jsonMap{"note": hidden}), amends(termsWith(routine).Digest(), nil),
			amends(before.Digest(), jsonMap{"without": []any{"did:web:notice-is-900-days.example"}}),
		},
	} {
		for _, value := range values {
			odd := termsWith(jsonMap{key: value})
			for _, changes := range [][]agreement.Change{agreement.Compare(before, odd), agreement.Compare(odd, before)} {
				if len(changes) != 1 || changes[0].Path != "/"+key {
					t.Errorf("%s: %v gives %q", key, value, described(changes))
				}
			}
		}
	}
}

func TestGoingOnWithoutAPartyIsOneChange(t *testing.T) {
	draft := testutil.Draft("charter", north, south, west)
	draft.CreatedAt = noon
	signed := signedFile(testutil.Must(agreement.New(draft)), north, south, west)
	before := testutil.Must(agreement.Verify([]byte(signed), pinned)).Terms
	after := testutil.Must(before.Amendment("charter-2", south))
	if got, want := described(agreement.Compare(before, after)), `participants: "did:web:south.example" >`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
