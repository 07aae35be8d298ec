package report

import (
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/inbox"
)

// A branch is a set of parties that the same agreements bind to us.
//
// The picture is a tree. Its trunk runs down from us, and each branch has a row for each
// of its members. It grows only downwards, so names keep their size however many there are.
type branch struct {
	Members    []*party // all but us
	Agreements []*agreementCard
	Disputed   bool

	Rows []row
	// Each branch is drawn as an SVG image of its own. Hub is the y at which it leaves the
	// trunk, and Trunk is the y at which its stretch of the trunk ends.
	Height, Hub, Trunk int
}

// A row is one name in the picture.
type row struct {
	Y                   int
	Anchor, Name, Aside string
}

const (
	rowHeight    = 36 // in SVG units
	branchMargin = 8  // above and below a branch's rows
	nameWidth    = 27 // in letters
)

// drawBranches builds the picture from our agreements that are in force or disputed.
// Those with the same parties and the same state share a branch.
func (p *page) drawBranches() {
	byKey := map[string]*branch{}
	for _, card := range p.Agreements {
		disputed := card.State == inbox.AgreementDisputed
		shown := disputed || card.State == inbox.AgreementAgreed
		if !shown || !slices.Contains(card.Parties, p.Parties.Us) {
			continue
		}
		members := card.others(p.Parties.Us)
		slices.SortFunc(members, byName)
		words := []string{string(card.State)}
		for _, m := range members {
			words = append(words, m.Anchor)
		}
		key := strings.Join(words, " ")
		b := byKey[key]
		if b == nil {
			b = &branch{Members: members, Disputed: disputed}
			byKey[key] = b
			p.Branches = append(p.Branches, b)
		}
		b.Agreements = append(b.Agreements, card)
	}
	slices.SortStableFunc(p.Branches, func(a, b *branch) int { return len(b.Members) - len(a.Members) })
	for i, b := range p.Branches {
		b.layOut(i == len(p.Branches)-1)
	}
}

// layOut computes the branch's coordinates. The trunk ends at the last branch.
func (b *branch) layOut(last bool) {
	for i, m := range b.Members {
		y := branchMargin + i*rowHeight + rowHeight/2
		b.Rows = append(b.Rows, row{Y: y, Anchor: m.Anchor, Name: shorten(m.Name), Aside: shorten(m.Aside)})
	}
	b.Height = len(b.Rows)*rowHeight + 2*branchMargin
	// The hub is level with the middle row, but no lower than the third.
	b.Hub = min(b.Height/2, branchMargin+5*rowHeight/2)
	b.Trunk = b.Height
	if last {
		b.Trunk = b.Hub
	}
}

// Top is our own row, above the branches.
func (p *page) Top() row { return row{Name: shorten(p.Parties.Us.Name)} }

// shorten cuts the middle out of a long name, since SVG text does not wrap.
func shorten(name string) string {
	runes := []rune(name)
	width := nameWidth
	// The scripts of East Asia start at U+2E80, and their letters are twice as wide.
	if slices.ContainsFunc(runes, func(r rune) bool { return r >= '\u2e80' }) {
		width /= 2
	}
	if len(runes) <= width {
		return name
	}
	return string(runes[:width/2]) + "…" + string(runes[len(runes)-width/2:])
}
