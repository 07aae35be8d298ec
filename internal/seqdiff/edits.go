package seqdiff

import "github.com/murmurations-ai/flyway-go/internal/limits"

// An Edit removes a[A], adds b[B], or does both, which changes the one into the other.
// Once the edits before it are made, B is also the index at which it applies.
type Edit struct {
	A, B          int
	Removes, Adds bool
	Moved         bool // another edit adds what this one removes, or the reverse
}

// Edits returns the edits that turn a into b, in order.
func Edits(a, b []string) []Edit {
	gaps := Gaps(a, b)
	expected := 0
	for _, g := range gaps {
		expected += max(g.EndA-g.StartA, g.EndB-g.StartB)
	}
	edits := make([]Edit, 0, expected)
	movedA, movedB := make([]bool, len(a)), make([]bool, len(b))
	for _, p := range unique(a, b, gaps) {
		movedA[p.a], movedB[p.b] = true, true
	}
	score := func(i, j int) int {
		if movedA[i] || movedB[j] {
			return 0
		}
		return 1 + sharedEnds(a[i], b[j])
	}
	for _, g := range gaps {
		i, j := g.StartA, g.StartB
		for _, p := range append(g.counterparts(score), pair{g.EndA, g.EndB}) {
			for ; i < p.a; i++ {
				edits = append(edits, Edit{A: i, B: j, Removes: true, Moved: movedA[i]})
			}
			for ; j < p.b; j++ {
				edits = append(edits, Edit{A: i, B: j, Adds: true, Moved: movedB[j]})
			}
			// A gap holds equal items if the search for them was given up.
			if i < g.EndA && a[i] != b[j] {
				edits = append(edits, Edit{A: i, B: j, Removes: true, Adds: true})
			}
			i, j = i+1, j+1
		}
	}
	return edits
}

// sharedEnds counts the bytes that two texts share at their start and at their end.
func sharedEnds(a, b string) int {
	most := min(len(a), len(b), limits.DiffEnds)
	head, tail := 0, 0
	for head < most && a[head] == b[head] {
		head++
	}
	for tail < most && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head + tail
}

// counterparts says which item of a gap was changed into which: it returns the ascending
// pairs with the highest total score. Items that score 0 are never paired. In a large
// gap, items are paired in turn.
func (g Gap) counterparts(score func(i, j int) int) (pairs []pair) {
	n, m := g.EndA-g.StartA, g.EndB-g.StartB
	if n == 0 || m == 0 || n > limits.DiffPairs*(n+m)/m {
		for i := range min(n, m) {
			if score(g.StartA+i, g.StartB+i) > 0 {
				pairs = append(pairs, pair{g.StartA + i, g.StartB + i})
			}
		}
		return pairs
	}
	// best(i, j) is the highest total for the gap's items from i and from j on.
	table := make([]int32, (n+1)*(m+1))
	best := func(i, j int) int { return int(table[i*(m+1)+j]) }
	paired := func(i, j int) int { return score(g.StartA+i, g.StartB+j) + best(i+1, j+1) }
	for i := n - 1; i >= 0; i-- {
		for j := m - 1; j >= 0; j-- {
			table[i*(m+1)+j] = int32(max(paired(i, j), best(i+1, j), best(i, j+1)))
		}
	}
	for i, j := 0, 0; best(i, j) > 0; {
		switch {
		case best(i, j) == paired(i, j) && best(i, j) > best(i+1, j+1):
			pairs = append(pairs, pair{g.StartA + i, g.StartB + j})
			i, j = i+1, j+1
		case best(i, j) == best(i+1, j):
			i++
		default:
			j++
		}
	}
	return pairs
}
