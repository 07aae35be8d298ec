// The race detector empties pools at random, which inflates what these tests measure.

//go:build !race

package codec_test

import (
	"bytes"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A shape is a recipe for a large file, since a cost that grows faster than the
// file shows only in one. The file is head, first so many times, middle, second
// until it is full, and tail. An @ in first or second is a running number.
type shape struct {
	name                string
	head, first         string
	times               uint32
	middle, second, end string
}

func (s shape) file(size int) []byte {
	file, count := []byte(s.head), 0
	repeat := func(unit string, times, upTo int) {
		for ; times > 0 && unit != "" && len(file)+7*len(unit) < upTo; times-- {
			before, after, numbered := strings.Cut(unit, "@")
			if file = append(file, before...); numbered {
				count++
				file = append(strconv.AppendInt(file, int64(count), 36), after...)
			}
		}
	}
	repeat(s.first, int(s.times%limits.Record), size/2)
	file = append(file, s.middle...)
	repeat(s.second, size, size-len(s.end))
	return append(file, s.end...)
}

func costlyShapes() []shape {
	const half = limits.Record - 1
	return []shape{
		{name: "directives", second: "%TAG !@! b\n", end: "---\na\n"},
		{name: "directives of a second document", head: "a\r...\r", second: "%TAG !@! b\r", end: "---\ra\r"},
		{"long tag prefix", "%TAG !a! ", "b", 4000, "\n---\n[", "!a!c ,", "]"},
		{"comments under deep nesting", "", "- ", 9000, "a\n", "#\n #\n", "b"},
		{name: "comments", head: "a:\n  b: c\n", second: "#\n #\n", end: "d: e"},
		{name: "dense map", head: "{", second: "a,", end: "}"},
		{name: "empty keys", second: "?\n"},
		{name: "nested flow", head: "[", second: "[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[a]]]]]]]]]]]]]]]]]]]]]]]]]]]]]],", end: "]"},
		{name: "anchors", head: "[", second: "&@ a,", end: "]"},
		{"aliases", "- &a [", "b,", 1000, "]\n", "- *a" + strings.Repeat(" ", 1000) + "\n", ""},
		{name: "digits", head: "a: ", second: "1", end: " "},
		{"tabs in blocks", "- \u0085\n", "- |\n \ta |\n \tb\n", 9000, "- |\n", " |\n \t\n", ""},
		{name: "block headers", head: "- |\n \ta\n", second: " |\n \n \n"},
		{name: "awkward characters", head: "a: ", second: "\x7f\u0080\u0081\u2028\U0010FFFF"},
		{"spaces", `a: "#`, " ", half, "b", " c", "\"\n"},
		{"breaks that the writer would indent", "", "- ", 31, `"`, `a\n`, "\"\n"},
		{name: "one word", head: `a: "#`, second: `é\\`, end: "\"\n"},
		{name: "dense in our layout", second: strings.Repeat("- ", 31) + "a\n"},
		{name: "nearly our layout", second: "- a: b\n", end: "- 'c'\n"},
		{name: "wide in our layout", second: "k@: b\n"},
	}
}

func readBothWays(file []byte) {
	_, _ = codec.ParseYAML(file, limits.Record)
	_, _, _ = codec.ParseTyped(file, limits.Record)
}

func cost(work func()) (spent time.Duration, allocated uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	work()
	spent = time.Since(start)
	runtime.ReadMemStats(&after)
	return spent, after.TotalAlloc - before.TotalAlloc
}

// FuzzCost fails on a file that costs far more than its size. Time is measured
// against a plain file that is read again before any verdict, so that a slow or busy
// machine does not fail it.
func FuzzCost(f *testing.F) {
	const size, mostBytes, mostTimes, tries = limits.Record / 2, 300 << 20, 20, 3
	for _, s := range costlyShapes() {
		f.Add(s.head, s.first, s.times, s.middle, s.second, s.end)
	}
	plain := shape{second: "- 'some more words'\n"}.file(size)
	usual, _ := cost(func() { readBothWays(plain) })
	f.Fuzz(func(t *testing.T, head, first string, times uint32, middle, second, end string) {
		file := shape{"", head, first, times, middle, second, end}.file(size)
		for try := 1; ; try++ {
			spent, allocated := cost(func() { readBothWays(file) })
			if allocated > mostBytes {
				t.Fatalf("%d bytes took %d MB", len(file), allocated>>20)
			}
			if try > 1 {
				usual, _ = cost(func() { readBothWays(plain) })
			}
			if spent < mostTimes*usual {
				return
			}
			if try == tries {
				t.Fatalf("%d bytes took %v, and a plain file %v", len(file), spent, usual)
			}
		}
	})
}

func BenchmarkCostlyMegabyte(b *testing.B) {
	for _, s := range costlyShapes() {
		file := s.file(limits.Record)
		b.Run(s.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = codec.ParseYAML(file, limits.Record)
			}
		})
	}
}

func TestCostlyFilesAreRefusedByName(t *testing.T) {
	causes := map[string]string{
		"directives": "%TAG", "directives of a second document": "%TAG", "long tag prefix": "%TAG",
		"comments under deep nesting": "deep", "comments": "comments", "dense map": "keys, values", "aliases": "aliases repeat",
	}
	for _, s := range costlyShapes() {
		if cause := causes[s.name]; cause != "" {
			var err error
			file := s.file(limits.Record)
			_, allocated := cost(func() { _, err = codec.ParseYAML(file, limits.Record) })
			if !errors.Is(err, codec.ErrTooLarge) || !strings.Contains(err.Error(), cause) || allocated > 50<<20 {
				t.Errorf("%s: %v, after %d MB", s.name, err, allocated>>20)
			}
		}
	}
}

func TestLargeHonestFilesAreRead(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		shape
		limit int
		fits  bool
	}{
		{shape{name: "a reformatted table", head: "---\nbody: |\n", second: "    1,2,[3],{4},- 5,%TAG # a: b\n"}, limits.Record, false},
		{shape{name: "a list in our layout", second: "- @x\n"}, limits.Record, true},
		{shape{name: "a compact directory", head: "entries:\n", second: "- {did: did:web:@.example, sourceName: A@}\n"}, limits.Directory, false},
		{shape{name: "many peers", head: "peers:\n", second: "  - did: did:web:@.example\n    sourceName: " + strings.Repeat("A", 60) + "\n"}, limits.Peers, true},
	} {
		file := c.file(min(c.limit, 2*limits.Record))
		if _, err := codec.ParseYAML(file, c.limit); err != nil || codec.FitsLayout(file) != c.fits {
			t.Errorf("%s: %v; it should fit: %v", c.name, err, c.fits)
		}
	}
	// Each item is two tokens.
	if _, err := codec.ParseYAML(bytes.Repeat([]byte("-  a\n"), 65_000), limits.Record); err != nil {
		t.Error(err)
	}
}
