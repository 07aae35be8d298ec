package report

import (
	"cmp"
	"context"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// This file adds to a conversation what the library has found out about the terms in question.

const tooManyToExamine = "Too many proposals wait here for us to list the changes and warnings of each."

// An objection is one that a participant has shared.
type objection struct {
	From   *party
	Fields []field
}

// examineOffers adds the changes and warnings to the proposal in question, and to each other
// one that waits for our answer.
func (p *page) examineOffers(ctx context.Context, m *flyway.Murmuration, c *conversation, t inbox.Thread) error {
	if head := c.offer(t.Head); head != nil {
		head.addFindings(t, p.Parties)
	}
	examined := 0
	for _, id := range t.Waiting {
		e := c.offer(id)
		if e == nil || id == t.Head {
			continue
		}
		// Each of these reads the thread again, so a flood of them must not hold up the page.
		if examined == limits.ReportExamined {
			e.Note = tooManyToExamine
			continue
		}
		examined++
		for again, err := range m.Threads(ctx, flyway.ThreadFilter{Peer: t.Peer, ID: id}) {
			if err != nil {
				return err
			}
			if again.ID == t.ID {
				e.addFindings(again, p.Parties)
			}
		}
	}
	return nil
}

// offer returns the entry that proposes terms and has this id, or nil. As in the library, the
// peer's comes before ours with the same id.
func (c *conversation) offer(id string) *timelineEntry {
	for _, from := range []*party{c.Peer, c.us} {
		if e := c.entries[signalRef{from, id}]; e != nil && e.offered != nil {
			return e
		}
	}
	return nil
}

// addFindings takes the changes and warnings of a thread that was examined for this entry's
// terms. If those have a card, it gets the changes too.
func (e *timelineEntry) addFindings(t inbox.Thread, ps *parties) {
	for _, warning := range t.Warnings {
		e.Warnings = append(e.Warnings, isolateQuotes(warning))
	}
	compared := cmp.Or(t.Compared, &inbox.Comparison{})
	if compared.Skipped {
		e.Note = tooManyToExamine
		return
	}
	sinceRound := t.Changes
	if compared.Amends != "" {
		e.Changes = append(e.Changes, ps.listChanges(againstAmended, t.Changes, e.offered))
		sinceRound = t.Revisions
	} else if _, amends := e.offered.Amends(); amends {
		e.Uncompared = true
	}
	if compared.Revises != "" {
		e.Changes = append(e.Changes, ps.listChanges(againstRound, sinceRound, e.offered))
	}
	if e.Agreement != nil && len(e.Changes) > len(e.Agreement.Changes) {
		e.Agreement.Changes = e.Changes
	}
}

// addHoldUps says who has objected to the terms in question and whose exit they wait for.
// It tells their card too or, if they have none, that of the agreement which they would amend.
func (c *conversation) addHoldUps(t inbox.Thread, ps *parties, cards cardIndex) {
	c.WaitsFor = ps.getAll(t.WaitsFor)
	var objectors []*party
	for _, o := range t.Objections {
		from := ps.get(o.From)
		objectors = append(objectors, from)
		// A round of ours has a conversation with each objector, whose timeline has the reason.
		if t.Round == nil && c.entries[signalRef{from, o.SignalID}] == nil {
			c.Objections = append(c.Objections, objection{from, ps.reasons(o.Reason, o.Concerns)})
		}
	}
	head := c.offer(t.Head)
	if head == nil {
		return
	}
	if head.Agreement != nil {
		head.Agreement.Objectors = objectors
		return
	}
	amended, _ := head.offered.Amends()
	if parent := cards.byDigest[amended.Digest]; parent != nil && c.Waits() {
		parent.Proposed[head.offered.Digest()] = c
	}
}
