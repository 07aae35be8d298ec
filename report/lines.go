package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/inbox"
)

// A line is an agreement with its amendments, which the page shows as one entry.
type line struct {
	// Current has the terms in force, then those in dispute, then those that are not yet in
	// force. If all are over, it has the last of them.
	Current []*agreementCard
	// Past has the rest, the latest first.
	Past []*agreementCard
}

// Lapsed reports whether the line has past terms, and none that are or may be in force.
func (l *line) Lapsed() bool {
	state := l.Current[0].State
	return len(l.Past) > 0 && state != inbox.AgreementAgreed && state != inbox.AgreementDisputed
}

// drawLines groups the cards into lines, in the order in which each line first has a card.
func (p *page) drawLines() {
	byOrigin := map[string]*line{}
	for _, card := range p.Agreements {
		card.trace()
		l := byOrigin[card.origin]
		// A file that failed our checks has no origin, and stands alone.
		if l == nil || card.origin == "" {
			l = &line{}
			byOrigin[card.origin] = l
			p.Lines = append(p.Lines, l)
		}
		if card.Over() {
			l.Past = append(l.Past, card)
		} else {
			l.Current = append(l.Current, card)
		}
	}
	for _, l := range p.Lines {
		l.arrange()
	}
}

func (l *line) arrange() {
	order := []inbox.AgreementState{inbox.AgreementAgreed, inbox.AgreementDisputed, inbox.AgreementIncomplete}
	slices.SortStableFunc(l.Current, func(a, b *agreementCard) int {
		return slices.Index(order, a.State) - slices.Index(order, b.State)
	})
	// An amendment that was given up comes after the terms that all had signed.
	slices.SortStableFunc(l.Past, func(a, b *agreementCard) int {
		return cmp.Or(min(len(a.Unsigned), 1)-min(len(b.Unsigned), 1), b.generation-a.generation)
	})
	if len(l.Current) == 0 {
		l.Current, l.Past = l.Past[:1], l.Past[1:]
	}
}

// trace finds the card's origin and generation. It ends, since an amendment names its parent
// by digest. Going by id keeps together rivals under one id, and amendments of terms that we lack.
func (c *agreementCard) trace() {
	switch {
	case c.origin != "":
	case c.Amends == nil:
		c.origin = strings.ToLower(cmp.Or(c.AmendsID, c.ID))
	default:
		c.Amends.trace()
		c.origin, c.generation = c.Amends.origin, c.Amends.generation+1
	}
}
