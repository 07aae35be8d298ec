package record_test

import (
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// times maps text to the instant that it names, or to "" if it names none.
var times = map[string]string{
	"2026-05-25T21:10:03.480Z":              "2026-05-25T21:10:03.48Z",
	"2026-05-25T21:10:03Z":                  "2026-05-25T21:10:03Z",
	"2026-05-25t21:10:03z":                  "2026-05-25T21:10:03Z",
	"2026-05-25T23:40:03+02:30":             "2026-05-25T21:10:03Z",
	"2026-05-25T21:10:03-00:00":             "2026-05-25T21:10:03Z",
	"2026-05-25T21:10:03.1234567891234567Z": "2026-05-25T21:10:03.123456789Z",
	"2016-12-31T23:59:60Z":                  "2016-12-31T23:59:59.999999999Z",
	"2016-12-31T15:59:60.5-08:00":           "2016-12-31T23:59:59.999999999Z",

	"":                          "",
	"yesterday":                 "",
	"2026-05-25":                "",
	"2026-05-25T21:10:03":       "",
	"2026-05-25 21:10:03Z":      "",
	"2026-05-25T1:10:03.0Z":     "",
	"2026-05-25T21:10:03,480Z":  "",
	"2026-05-25T21:10:03.Z":     "",
	"2026-05-25T21:10:03+24:00": "",
	"2026-05-25T21:10:03+01:60": "",
	"2026-05-25T21:10:03+0100":  "",
	"2026-02-30T21:10:03Z":      "",
	"2026-05-25T21:10:61Z":      "",
	"2016-12-31T23:59:60.Z":     "",
	"2016-12-31T23:59:607Z":     "",
	"2016-12-31T23:59:60.1.2Z":  "",
	"ıııııı0:ıııZ":              "", // shorter in upper case
	"ıııııı0:ıııı000000Z":       "",
}

func TestParseTime(t *testing.T) {
	for text, want := range times {
		got := ""
		if at, ok := record.ParseTime(text); ok {
			got = at.UTC().Format(time.RFC3339Nano)
		}
		if got != want {
			t.Errorf("%q read as %q, want %q", text, got, want)
		}
	}
}

func FuzzParseTime(f *testing.F) {
	for text := range times {
		f.Add(text)
	}
	grammar := regexp.MustCompile(`^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)$`)
	f.Fuzz(func(t *testing.T, text string) {
		at, ok := record.ParseTime(text)
		if !ok {
			return
		}
		if !grammar.MatchString(text) || !record.ValidDate(text) {
			t.Fatalf("%q is not RFC 3339", text)
		}
		if year := at.UTC().Year(); year < 0 || year > 9999 {
			return
		}
		if again, _ := record.ParseTime(record.FormatTime(at)); !again.Equal(at.Truncate(time.Millisecond)) {
			t.Fatalf("%q came back as %v", text, again)
		}
	})
}

func TestFormatTime(t *testing.T) {
	at := time.Date(2026, 5, 25, 23, 10, 3, 999_999, time.FixedZone("", 7200))
	if got := record.FormatTime(at); got != "2026-05-25T21:10:03.000Z" {
		t.Error(got)
	}
}

func TestSpellings(t *testing.T) {
	for name, c := range map[string]struct {
		holds   func(string) bool
		yes, no []string
	}{
		"id": {record.ValidID,
			[]string{"a", "Z_-09", strings.Repeat("x", 128)},
			[]string{"", ".", "..", "a/b", "a b", "é", "@", "[", "`", "{", "a\n", strings.Repeat("x", 129)}},
		"date": {record.ValidDate,
			[]string{"2026-07-01", "2026-07-01T17:00", "2026-07-01T17:00+02:00", "2026-07-01T17:00:00", "2026-07-01T17:00:00.5Z"},
			[]string{"", "Friday", "2026-7-1", "2026-02-30", "2026-07-01T7:00", "01/07/2026"}},
		"blank": {record.Blank,
			[]string{"", " \t\r\n\v\f", "\u00a0\u2028\u3000\ufeff"},
			[]string{" x ", "\u0085", "\u200b", "\x00"}},
	} {
		for want, texts := range map[bool][]string{true: c.yes, false: c.no} {
			for _, text := range texts {
				if c.holds(text) != want {
					t.Errorf("%s(%q) is not %v", name, text, want)
				}
			}
		}
	}
}

func TestQuoteIsShortAndInert(t *testing.T) {
	got := record.Quote("\x1b[2J\u202e" + strings.Repeat("é", 5000))
	if len(got) > 200 || strings.ContainsAny(got, "\x1b\u202e") {
		t.Errorf("%q", got)
	}
}

func TestFirstMistakeNamesItsField(t *testing.T) {
	top := record.Read(jsonv.Object{}.With("list", []any{"fine", jsonv.Object{}.With("a\nb", 3.0)}), nil)
	top.Key("list").Items()[1].Key("a\nb").Text()
	top.Key("absent").Text()
	if got, want := top.Err().Error(), `list[1]."a\nb" must be text, not 3`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSignable(t *testing.T) {
	for _, c := range []struct {
		value any
		want  bool
	}{
		{float64(1<<53 - 1), true}, {0.1, true}, {"é", true}, {nil, true},
		{float64(1 << 53), false}, {-float64(1 << 53), false}, {math.NaN(), false}, {math.Inf(1), false},
		{"\xff", false}, {jsonv.Texts("\xff", "x"), false},
	} {
		top := record.Read(jsonv.Object{}.With("deep", []any{c.value}), nil)
		if top.Signable(); (top.Err() == nil) != c.want {
			t.Errorf("%#v: %v", c.value, top.Err())
		}
	}
}
