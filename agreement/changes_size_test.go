package agreement_test

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A shape makes a value of about size bytes as JSON, for side 0 or side 1 of a comparison.
type shape func(size, side int) any

// worstShapes are those that cost a comparison the most.
func worstShapes() map[string]shape {
	random := rand.New(rand.NewPCG(1, 2))
	texts := func(n int, text func(i int) string) []string {
		all := make([]string, n)
		for i := range all {
			all[i] = text(i)
		}
		return all
	}
	name := func(i int) string { return strconv.FormatInt(int64(i), 36) }
	// Each of these is tried as lines, as items and as the words of one line.
	sequences := map[string]func(size, side int) []string{
		"different": func(size, side int) []string {
			return texts(size/7, func(i int) string { return name(2*i + side) })
		},
		"shuffled": func(size, _ int) []string {
			order := random.Perm(size / 7)
			return texts(size/7, func(i int) string { return name(order[i]) })
		},
		"alike": func(size, side int) []string {
			return texts(size/4, func(i int) string { return name(min(1, (i+side*7)%1000)) })
		},
		"coin tosses": func(size, _ int) []string {
			return texts(size/4, func(int) string { return name(random.IntN(2)) })
		},
		"small gaps": func(size, side int) []string {
			return texts(size/7, func(i int) string { return name(2*i + side*min(1, i%17)) })
		},
		"look-alikes": func(size, side int) []string {
			return texts(size/11, func(i int) string { return []string{"é", "e\u0301"}[side] + name(i) })
		},
	}
	digits := func(size int) []any {
		list := make([]any, size/2)
		for i := range list {
			list[i] = float64(random.IntN(10))
		}
		return list
	}
	nested := func(value any, depth int) any {
		for range depth {
			value = []any{value}
		}
		return value
	}
	shapes := map[string]shape{
		"digits":      func(size, _ int) any { return digits(size) },
		"empty lines": func(size, side int) any { return strings.Repeat([]string{"\n", "a\n"}[side], size/(2+side)) },
		"deep list":   func(size, _ int) any { return nested(digits(size), limits.Depth-2) },
		"list to map": func(size, side int) any { return []any{digits(size), jsonMap{"a": digits(size)}}[side] },
		"deep items": func(size, side int) any {
			list := make([]any, size/64)
			for i := range list {
				list[i] = nested(float64(2*i+side), limits.Depth-3)
			}
			return list
		},
		"long key": func(size, _ int) any { return jsonMap{strings.Repeat("k", size/2): digits(size / 2)} },
		"many long keys": func(size, _ int) any {
			fields := jsonMap{}
			for i := range size / 4096 {
				fields[strings.Repeat("k", 2048)+name(i)] = digits(2048)
			}
			return fields
		},
		"many keys": func(size, side int) any {
			fields := jsonMap{}
			for i := range size / 22 {
				fields["é"+strings.Repeat("k", 10)+name(2*i+side)] = 0.0
			}
			return fields
		},
		"one word": func(size, side int) any { return name(side) + strings.Repeat("x", size) + name(side) },
		"ligatures": func(size, side int) any {
			return name(side) + strings.Repeat("\ufdfa", size/3) + name(side) // each stands for 18 letters
		},
		"accents": func(size, side int) any { return name(side) + strings.Repeat("\u0301\u0323", size/4) },
	}
	for what, sequence := range sequences {
		shapes["lines "+what] = func(size, side int) any { return strings.Join(sequence(size, side), "\n") }
		shapes["words "+what] = func(size, side int) any { return strings.Join(sequence(size, side), " ") }
		shapes["items "+what] = func(size, side int) any { return sequence(size, side) }
	}
	return shapes
}

func (s shape) terms(size int) (before, after *agreement.Terms) {
	return termsWith(jsonMap{"v": s(size, 0)}), termsWith(jsonMap{"v": s(size, 1)})
}

func TestTheWorstShapesStillApply(t *testing.T) {
	shapes := worstShapes()
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		before, after := shapes[name].terms(5000)
		if got := applyChanges(t, before.Map(), agreement.Compare(before, after)); !reflect.DeepEqual(got, after.Map()) {
			t.Errorf("%s: the changes do not give the later terms", name)
		}
	}
}

func TestTooManyChangesBecomeOneAndHideNoOther(t *testing.T) {
	for key, lines := range map[string]int{"a": limits.Changes + 1, strings.Repeat("a", 50_000): 100} {
		before := termsWith(jsonMap{key: "", "exit": jsonMap{"notice": 30}})
		after := termsWith(jsonMap{key: strings.Repeat("\n", lines), "exit": jsonMap{"notice": 900}})
		changes := agreement.Compare(before, after)
		if len(changes) != 2 || !strings.Contains(changes[0].Note, "too many") || changes[1].Path != "/exit/notice" {
			t.Fatalf("%d lines under a key of %d bytes give %d changes", lines, len(key), len(changes))
		}
		if !reflect.DeepEqual(applyChanges(t, before.Map(), changes), after.Map()) {
			t.Error("the changes do not give the later terms")
		}
	}
}

// BenchmarkCompare compares terms of 1 MiB, and then words the changes for people.
func BenchmarkCompare(b *testing.B) {
	shapes := worstShapes()
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		before, after := shapes[name].terms(limits.Record)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			var changes []agreement.Change
			for b.Loop() {
				changes = agreement.Compare(before, after)
			}
			b.ReportMetric(float64(len(changes)), "changes")
		})
		b.Run(name+" shown", func(b *testing.B) {
			changes := agreement.Compare(before, after)
			for b.Loop() {
				for _, c := range changes {
					c.Place()
					c.Shown()
				}
			}
		})
	}
}
