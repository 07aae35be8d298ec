package record_test

import (
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

func TestTypedTimes(t *testing.T) {
	for typed, want := range map[string]struct{ instant, signed string }{
		"2026-07-01":                  {"2026-07-01T00:00:00.000Z", "2026-07-01"},
		"2028-02-29":                  {"2028-02-29T00:00:00.000Z", "2028-02-29"},
		"2026-07-01T17:00":            {"2026-07-01T17:00:00.000Z", "2026-07-01T17:00Z"},
		"2026-07-01T17:00Z":           {"2026-07-01T17:00:00.000Z", "2026-07-01T17:00Z"},
		"2026-07-01t17:00:05z":        {"2026-07-01T17:00:05.000Z", "2026-07-01T17:00:05Z"},
		"2026-07-01 17:00":            {"2026-07-01T17:00:00.000Z", "2026-07-01T17:00Z"},
		"2026-07-01 17:00-02:30":      {"2026-07-01T19:30:00.000Z", "2026-07-01T17:00-02:30"},
		"2026-07-01 17:00:05.25":      {"2026-07-01T17:00:05.250Z", "2026-07-01T17:00:05.25Z"},
		"2026-07-01T17:00:05.5+02:00": {"2026-07-01T15:00:05.500Z", "2026-07-01T17:00:05.5+02:00"},
		"2016-12-31T23:59:60Z":        {"2016-12-31T23:59:59.999Z", "2016-12-31T23:59:59.999Z"},
	} {
		at, ok := record.ParseTypedTime(typed)
		signed, _ := record.NormalizeTime(typed)
		if !ok || record.FormatTime(at) != want.instant || signed != want.signed {
			t.Errorf("%q is %v, %v, and is signed as %q", typed, at, ok, signed)
		}
	}
	for _, typed := range []string{
		"2026-02-29", "2026-04-31 10:00", "2026-13-01", "2026-07-01T24:00", "2026-07-01T17:60", "2026-07-01T17", "2026-07-01T",
		"2026-07-01T17:00+24:60", "2026-07-01T17:00:00+24:00", "2026-07-01T17:00+02:60", "2026-07-01T17:00+2", "2026-07-01T7:00Z",
		"2026-07-01T17:00.5", "2026-07-01T17:00:00,5Z", "2026-07-01_17:00", "2026-07-01Z", "2026-07-01T17:00ZZ", "2026-07-01T17:00 CET",
	} {
		if at, ok := record.ParseTypedTime(typed); ok {
			t.Errorf("%q is %v", typed, at)
		}
	}
}

func FuzzTypedTime(f *testing.F) {
	for _, seed := range []string{"2026-07-01", "2026-07-01 17:00", "2016-12-31t23:59:60.5+02:00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		at, ok := record.ParseTypedTime(typed)
		if year := at.UTC().Year(); !ok || year < 0 || year > 9999 {
			return
		}
		signed, _ := record.NormalizeTime(typed)
		if again, ok := record.ParseTypedTime(signed); !ok || at.Sub(again).Abs() >= time.Millisecond {
			t.Fatalf("%q is %v, but is signed as %q", typed, at, signed)
		}
	})
}

func TestANumberIsSignedOnlyAsItWasTyped(t *testing.T) {
	signable := func(file string) error {
		document, source, err := codec.ParseTyped([]byte(file), limits.Record)
		if err != nil {
			t.Fatal(err)
		}
		top := record.Read(document, source)
		top.Signable()
		return top.Err()
	}
	for _, typed := range []string{"007", "+4930123", "1.10", "1.500", "1.000", "0x1F", "12e3"} {
		if err := signable("a:\n  - " + typed); err == nil || !strings.HasPrefix(err.Error(), "line 2: a[0] ") || !strings.Contains(err.Error(), "quotes") {
			t.Errorf("%s: %v", typed, err)
		}
	}
	for _, file := range []string{"a: [0, -7, 1.5, 2.0, 1500.00, '007', !!float 1.10]", `{"a": [1.10, 1e3]}`} {
		if err := signable(file); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
}
