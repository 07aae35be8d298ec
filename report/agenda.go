package report

import (
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// A task is an item of the agenda, in plain words.
type task struct {
	Heading string
	// Subject is what it is about, and Anchor is where the page has that.
	Subject, Anchor string
	Note, Due       string
	Overdue         bool
	Tone            string
	With            []*party
}

func (p *page) addAgenda(items []inbox.AgendaItem, deals dealIndex) {
	type signal struct {
		peer *party
		id   string
	}
	holding := map[signal]*conversation{}
	for _, c := range p.Conversations {
		for _, e := range c.Entries {
			holding[signal{c.Peer, e.ID}] = c
		}
	}
	flagged, place := 0, 0
	for _, item := range items {
		// Faulty files make one item. Their names and senders are anyone's claim.
		if item.Kind == inbox.AgendaFlagged {
			if flagged++; flagged == 1 {
				place, p.Agenda = len(p.Agenda), append(p.Agenda, task{})
			}
			p.Agenda[place] = task{
				Heading: count(flagged, "file") + " failed our checks", Tone: bad,
				Note: "Such a file counts for nothing, and its text is not shown. Ask whoever keeps our records to look into it.",
			}
			continue
		}
		peer := p.Parties.get(item.Peer)
		t := task{Due: item.Due, Overdue: item.Overdue, Tone: pending, With: []*party{peer}}
		switch {
		case item.Kind == inbox.AgendaKeyChange:
			t.Heading, t.Note, t.Tone = "A group has changed its signing key", item.Title+".", quiet
		case item.ID == item.AgreementID:
			t.aboutAgreement(item, deals.named(item.ID), p.Parties.Us)
		default:
			if d := deals.named(item.AgreementID); d != nil {
				t.Subject, t.Anchor = d.Title, d.Anchor
			}
			t.aboutSignal(item, holding[signal{peer, item.ID}])
		}
		if t.Overdue {
			t.Tone = bad
		}
		p.Agenda = append(p.Agenda, t)
	}
}

func (t *task) aboutAgreement(item inbox.AgendaItem, d *deal, us *party) {
	if t.Subject = item.Title; d != nil {
		t.Subject, t.Anchor, t.With = d.Title, d.Anchor, d.others(us)
	}
	switch {
	case item.Kind == inbox.AgendaDisputed:
		t.Heading, t.Note, t.Tone = "Settle a disputed agreement", "It stays in dispute until it is amended or ended.", bad
	case item.Kind == inbox.AgendaReview:
		t.Heading = "Review an agreement"
	case item.Kind == inbox.AgendaTermEnds:
		t.Heading, t.Note = "Renew or end an agreement", "It does not end by itself when its term is up."
	case item.Kind == inbox.AgendaUnvouched:
		t.Heading, t.Note = "Ask a signer about its signature", "It seems to have changed its signing key, and we cannot confirm what it signed about this."
	case item.Kind == inbox.AgendaExit && item.Key != "" && d != nil && d.State == inbox.AgreementAgreed:
		t.Heading, t.Note = "Check that all hold an agreement in force", "A group on older software may take an earlier exit to have ended it."
	case item.Kind == inbox.AgendaExit && item.Key != "":
		t.Heading, t.Note = "An agreement has ended", "Someone left or withdrew while it was being signed. What it replaced does not come back."
	case item.Kind == inbox.AgendaExit:
		t.Heading, t.Note = "Tell the others that an agreement has ended", "One party has left it, and only we know."
	case d == nil || d.State == inbox.AgreementIncomplete && len(d.Unsigned)+len(d.Unrecognized) > 0:
		t.Heading, t.Note = "Complete an agreement", "Our copy lacks a signature that we can check."
	default:
		t.Heading, t.Note = "File a signed agreement", "Everyone has signed. It remains to be filed, or passed on to the others."
	}
	if _, err := envelope.ParseTime(item.Due); err != nil && item.Due != "" {
		t.Note = "The terms give no calendar date, so check whether it is due."
	}
}

func (t *task) aboutSignal(item inbox.AgendaItem, c *conversation) {
	var state inbox.ThreadState
	if c != nil {
		t.Subject, t.Anchor, state = c.Title, c.Anchor, c.State
	}
	switch {
	case item.Kind == inbox.AgendaUndelivered:
		// The item's title quotes a server's reply, which nobody signed.
		t.Heading, t.Tone = "A message of ours has not arrived", bad
	case item.Kind == inbox.AgendaChase:
		t.Heading = "Ask again for an answer"
	case item.Kind == inbox.AgendaExit:
		t.Heading, t.Tone = "A group has given notice", quiet
		if c != nil {
			for _, e := range c.Entries {
				if e.ID == item.ID {
					t.Note = "They " + e.Deed + "."
				}
			}
		}
	case state == inbox.ThreadAdvancing:
		t.Heading = "Take our proposal to its next stage"
	case state == inbox.ThreadObjected:
		t.Heading, t.Note = "Answer an objection", "We can improve our proposal, or withdraw it."
	case state == inbox.ThreadDisputed:
		t.Heading, t.Note = "Answer a disagreement", "We can take our concern further, or withdraw it."
	default:
		t.Heading = "Give our answer"
	}
}
