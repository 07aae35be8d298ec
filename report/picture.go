package report

import (
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/inbox"
)

// A circle is a set of parties that the same agreements bind. The picture is a line
// that runs down from us, with a branch for each circle and a row for each of its
// members. It grows only downwards, so names keep their size however many there are.
type circle struct {
	Members  []*party // all but us
	Deals    []*deal
	Disputed bool

	Rows []row
	// Hub is the height at which the branch leaves the line, and Trunk is where the line ends.
	Height, Hub, Trunk int
}

type row struct {
	Y                   int
	Anchor, Name, Aside string
}

const rowHeight, circleMargin, nameWidth = 36, 8, 27

func (d *deal) others(us *party) []*party {
	return slices.DeleteFunc(slices.Clone(d.Parties), func(p *party) bool { return p == us })
}

func (p *page) drawCircles() {
	byMembers := map[string]*circle{}
	for _, d := range p.Agreements {
		disputed := d.State == inbox.AgreementDisputed
		if d.State != inbox.AgreementAgreed && !disputed || !slices.Contains(d.Parties, p.Parties.Us) {
			continue
		}
		members, key := d.others(p.Parties.Us), []string{string(d.State)}
		slices.SortFunc(members, byName)
		for _, m := range members {
			key = append(key, m.Anchor)
		}
		c := byMembers[strings.Join(key, " ")]
		if c == nil {
			c = &circle{Members: members, Disputed: disputed}
			byMembers[strings.Join(key, " ")], p.Circles = c, append(p.Circles, c)
		}
		c.Deals = append(c.Deals, d)
	}
	slices.SortStableFunc(p.Circles, func(a, b *circle) int { return len(b.Members) - len(a.Members) })
	for i, c := range p.Circles {
		for j, m := range c.Members {
			c.Rows = append(c.Rows, row{circleMargin + j*rowHeight + rowHeight/2, m.Anchor, shorten(m.Name), shorten(m.Aside)})
		}
		c.Height = len(c.Rows)*rowHeight + 2*circleMargin
		c.Hub = min(c.Height/2, circleMargin+5*rowHeight/2)
		if c.Trunk = c.Height; i == len(p.Circles)-1 {
			c.Trunk = c.Hub
		}
	}
}

// Top is our own row, above the circles.
func (p *page) Top() row { return row{Name: shorten(p.Parties.Us.Name)} }

// shorten cuts the middle out of a long name, since SVG text does not wrap.
func shorten(name string) string {
	runes, width := []rune(name), nameWidth
	// From here on are the scripts of East Asia, whose letters are twice as wide.
	if slices.ContainsFunc(runes, func(r rune) bool { return r >= '\u2e80' }) {
		width /= 2
	}
	if len(runes) <= width {
		return name
	}
	return string(runes[:width/2]) + "…" + string(runes[len(runes)-width/2:])
}
