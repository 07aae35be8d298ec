// Package seqdiff finds where two sequences differ.
//
// Finding the fewest differences takes quadratic time, and the sequences may be a
// stranger's. So each search has a bound, past which the answer is longer than need be.
// It is correct either way.
package seqdiff

import (
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A Gap says that b[StartB:EndB] stands where a[StartA:EndA] stood. One may be empty.
type Gap struct{ StartA, EndA, StartB, EndB int }

// A pair is an index into each sequence.
type pair struct{ a, b int }

// Gaps returns where a and b differ, in order. All that lies outside the gaps is equal.
func Gaps[T comparable](a, b []T) []Gap {
	whole := Gap{0, len(a), 0, len(b)}
	gaps, ok := fewest(a, b, whole)
	if ok {
		return gaps
	}
	// Items that occur once on each side cut the work into smaller searches.
	whole, gaps = gaps[0], nil
	for _, part := range whole.around(anchors(a, b, whole)) {
		found, _ := fewest(a, b, part)
		gaps = append(gaps, found...)
	}
	return gaps
}

// around returns what is left of g without the given pairs, which must ascend.
func (g Gap) around(pairs []pair) (gaps []Gap) {
	for _, p := range append(pairs, pair{g.EndA, g.EndB}) {
		if p.a > g.StartA || p.b > g.StartB {
			gaps = append(gaps, Gap{g.StartA, p.a, g.StartB, p.b})
		}
		g.StartA, g.StartB = p.a+1, p.b+1
	}
	return gaps
}

// fewest returns the smallest gaps within g, by the algorithm of Myers (1986). If that
// takes too long, it returns g less its equal ends, and false.
func fewest[T comparable](a, b []T, g Gap) (gaps []Gap, ok bool) {
	for g.StartA < g.EndA && g.StartB < g.EndB && a[g.StartA] == b[g.StartB] {
		g.StartA, g.StartB = g.StartA+1, g.StartB+1
	}
	for g.StartA < g.EndA && g.StartB < g.EndB && a[g.EndA-1] == b[g.EndB-1] {
		g.EndA, g.EndB = g.EndA-1, g.EndB-1
	}
	a, b = a[g.StartA:g.EndA], b[g.StartB:g.EndB]
	if len(a) == 0 || len(b) == 0 || len(a)+len(b) == 2 {
		return g.around(nil), true
	}
	// reach[edits][removals] is how far into a one can get with so many edits, of which
	// so many are removals and the rest are additions.
	var reach [][]int
	steps := limits.DiffSteps * (len(a) + len(b))
	for edits := 0; edits <= limits.DiffEdits; edits++ {
		reach = append(reach, make([]int, edits+1))
		for removals := range edits + 1 {
			start, _ := lastEdit(reach, edits, removals)
			x, y := start, start+edits-2*removals
			for x < len(a) && y < len(b) && a[x] == b[y] {
				x, y = x+1, y+1
			}
			reach[edits][removals] = x
			if x == len(a) && y == len(b) {
				return g.around(retrace(reach, removals, g)), true
			}
			if steps -= 1 + x - start; steps < 0 {
				return []Gap{g}, false
			}
		}
	}
	return []Gap{g}, false
}

// lastEdit picks a removal or an addition, whichever gets further. It returns the index
// into a just after that edit, and the number of removals before it.
func lastEdit(reach [][]int, edits, removals int) (x, removalsBefore int) {
	if edits == 0 {
		return 0, 0
	}
	previous := reach[edits-1]
	if removals == 0 || removals < edits && previous[removals] > previous[removals-1] {
		return previous[removals], removals
	}
	return previous[removals-1] + 1, removals - 1
}

// retrace returns the equal items on the way that reached the end of g.
func retrace(reach [][]int, removals int, g Gap) (equal []pair) {
	for edits := len(reach) - 1; edits >= 0; edits-- {
		start, removalsBefore := lastEdit(reach, edits, removals)
		for x := reach[edits][removals] - 1; x >= start; x-- {
			equal = append(equal, pair{g.StartA + x, g.StartB + x + edits - 2*removals})
		}
		removals = removalsBefore
	}
	slices.Reverse(equal)
	return equal
}

// anchors returns the longest chain of items that occur once on each side of g, and in
// the same order on both.
func anchors[T comparable](a, b []T, g Gap) []pair {
	pairs := unique(a, b, []Gap{g})
	// ends[n] is the pair that ends the best chain of n+1 so far. links leads back from it.
	var ends []int
	links := make([]int, len(pairs))
	for i, p := range pairs {
		n, _ := slices.BinarySearchFunc(ends, p.b, func(end, b int) int { return pairs[end].b - b })
		if n > 0 {
			links[i] = ends[n-1]
		}
		if n == len(ends) {
			ends = append(ends, i)
		}
		ends[n] = i
	}
	chain := make([]pair, len(ends))
	for n := len(ends) - 1; n >= 0; n-- {
		chain[n] = pairs[ends[n]]
		if n > 0 {
			ends[n-1] = links[ends[n]]
		}
	}
	return chain
}

// unique returns the items that the gaps hold exactly once on each side, in a's order.
func unique[T comparable](a, b []T, gaps []Gap) (pairs []pair) {
	type tally struct{ inA, inB, indexB int }
	tallies := make([]tally, len(a))
	first := map[T]*tally{} // the tally of an item is kept where it first occurs in a
	for _, g := range gaps {
		for i := g.StartA; i < g.EndA; i++ {
			t := first[a[i]]
			if t == nil {
				t = &tallies[i]
				first[a[i]] = t
			}
			t.inA++
		}
	}
	for _, g := range gaps {
		for j := g.StartB; j < g.EndB; j++ {
			if t := first[b[j]]; t != nil {
				t.inB, t.indexB = t.inB+1, j
			}
		}
	}
	for i, t := range tallies {
		if t.inA == 1 && t.inB == 1 {
			pairs = append(pairs, pair{i, t.indexB})
		}
	}
	return pairs
}
