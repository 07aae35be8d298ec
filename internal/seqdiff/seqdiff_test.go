package seqdiff_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/internal/seqdiff"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

// longestCommon is the textbook's quadratic answer.
func longestCommon(a, b []int) int {
	row := make([]int, len(b)+1)
	for _, x := range a {
		above := slices.Clone(row)
		for j, y := range b {
			row[j+1] = max(row[j], above[j+1])
			if x == y {
				row[j+1] = above[j] + 1
			}
		}
	}
	return row[len(b)]
}

func TestShortSequencesGetTheSmallestGaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := rapid.SliceOfN(rapid.IntRange(0, 3), 0, 10)
		a, b := items.Draw(t, "a"), items.Draw(t, "b")
		kept := len(a)
		for _, gap := range seqdiff.Gaps(a, b) {
			kept -= gap.EndA - gap.StartA
		}
		if want := longestCommon(a, b); kept != want {
			t.Fatalf("kept %d items, want %d", kept, want)
		}
	})
}

func TestEditsHoldWhenTheSearchIsGivenUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		kinds := rapid.SampledFrom([]int{2, 20, 300, 5000}).Draw(t, "kinds")
		draw := func() []string {
			items := make([]string, random.IntN(600))
			for i := range items {
				items[i] = strconv.Itoa(random.IntN(kinds))
			}
			return items
		}
		a, b := draw(), draw()
		got := slices.Clone(a)
		for _, e := range seqdiff.Edits(a, b) {
			if e.Removes {
				if got[e.B] != a[e.A] {
					t.Fatalf("%+v finds %s, want %s", e, got[e.B], a[e.A])
				}
				got = slices.Delete(got, e.B, e.B+1)
			}
			if e.Adds {
				got = slices.Insert(got, e.B, b[e.B])
			}
		}
		if !slices.Equal(got, b) {
			t.Fatalf("got %v, want %v", got, b)
		}
	})
}

func TestThousandsOfScatteredRemovalsAreFoundOneByOne(t *testing.T) {
	var a, b []string
	for i := range 30_000 {
		a = append(a, strconv.Itoa(i), "")
		if i%10 != 0 {
			b = append(b, strconv.Itoa(i))
		}
		b = append(b, "")
	}
	if got := len(seqdiff.Edits(a, b)); got != 3000 {
		t.Errorf("got %d edits, want 3000", got)
	}
}
