package report

import (
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// An agendaEntry is an item of the agenda, in plain words.
type agendaEntry struct {
	Heading string
	// Subject is what it is about, and Anchor is where the page has that.
	Subject, Anchor string
	Note, Due       string
	Overdue         bool
	Tone            string
	With            []*party
	// Who is the party whose name the note follows, if there is one.
	Who *party
}

// addAgenda puts the agenda on the page. The agreements and conversations must be there
// already, since its entries link to them.
func (p *page) addAgenda(items []inbox.AgendaItem, cards cardIndex) {
	type signal struct {
		peer *party
		id   string
	}
	conversationOf := map[signal]*conversation{}
	for _, c := range p.Conversations {
		for _, e := range c.Entries {
			conversationOf[signal{c.Peer, e.ID}] = c
		}
	}
	flagged := 0
	firstFlagged := 0 // the place in p.Agenda
	for _, item := range items {
		if item.Kind == inbox.AgendaFlagged {
			if flagged == 0 {
				firstFlagged = len(p.Agenda)
			}
			flagged++
			continue
		}
		peer := p.Parties.get(item.Peer)
		e := agendaEntry{Due: item.Due, Overdue: item.Overdue, Tone: pending, With: []*party{peer}}
		switch {
		case item.Kind == inbox.AgendaKeyChange:
			e.Heading = "A group has changed its signing key"
			e.Note = item.Title + "."
			e.Tone = quiet
		case item.Kind == inbox.AgendaUnendorsed:
			e.Heading = "Confirm a group's new signing key"
			e.Note = "The key that we trust has not endorsed it, so we refuse whatever it signs."
			e.Tone = bad
		case item.Kind == inbox.AgendaReconcile:
			e.Heading = "Our records may be incomplete"
			e.Note = "A group has answered a message that we do not have. " +
				"Until whoever keeps our records has looked into it, this page may be wrong."
			e.Tone = bad
		case item.Kind == inbox.AgendaApprove:
			e.aboutDraft(item)
		case item.Kind == inbox.AgendaMoved:
			e.Heading = "A group has moved its records"
			e.Note = "Our messages go to its old address until whoever keeps our records confirms the new one."
		case item.Kind == inbox.AgendaExit && item.Verb == "propose":
			e.Heading = "Decide whether the rest go on"
			e.aboutLeaver(peer, cards.withID(item.AgreementID),
				"has left, which ended the agreement for all. The rest can sign the same terms anew.")
		case item.Kind == inbox.AgendaUnvouched && item.Verb == "exit":
			e.Heading = "Check that everyone has heard of an exit"
			e.aboutLeaver(peer, cards.withID(item.AgreementID),
				"has left, and the new terms rest on that exit, which we cannot pass on. "+
					"A group that has not heard of it still holds the old terms.")
		case item.Kind == inbox.AgendaChase && item.AgreementID != "" && item.Verb == "exit":
			e.Heading = "Ask what became of terms that we signed"
			e.Note = "The deadline has passed, with no word that everyone has signed. " +
				"Our signature stands until we leave the agreement."
			e.linkTo(cards.withID(item.AgreementID))
		case item.Kind == inbox.AgendaChase && item.ID == item.AgreementID:
			e.Heading = "Ask a group to say that it has left"
			e.aboutLeaver(peer, cards.withID(item.AgreementID),
				"has not left the earlier agreement, which another's exit has ended. The new terms wait for that.")
		case item.ID == item.AgreementID:
			e.aboutAgreement(item, cards.withID(item.ID), p.Parties.Us)
		default:
			e.linkTo(cards.withID(item.AgreementID))
			e.aboutSignal(item, conversationOf[signal{peer, item.ID}])
		}
		if e.Overdue {
			e.Tone = bad
		}
		p.Agenda = append(p.Agenda, e)
	}
	if flagged > 0 {
		p.Agenda = slices.Insert(p.Agenda, firstFlagged, flaggedEntry(flagged))
	}
}

// flaggedEntry stands for all the files that failed the gate. It gives only their
// number, because anyone could have chosen their names and senders.
func flaggedEntry(files int) agendaEntry {
	return agendaEntry{
		Heading: count(files, "file") + " failed our checks",
		Note: "Such a file counts for nothing, and its text is not shown. " +
			"Ask whoever keeps our records to look into it.",
		Tone: bad,
	}
}

// aboutDraft fills in the entry for something that waits for our people.
func (e *agendaEntry) aboutDraft(item inbox.AgendaItem) {
	if item.Peer.IsZero() {
		e.With = nil
	}
	switch item.Verb {
	case "approve":
		e.Heading, e.Subject, e.Note = "Decide whether to approve", item.Title, "Nothing is signed until enough of us have."
	case "sync":
		e.Heading, e.Subject, e.Note = "Send what we have approved", item.Title, "Whoever holds our key does that."
	default:
		// Leave out the item's title. It may quote a file that nobody signed.
		e.Heading, e.Note = "A draft can no longer be sent", "Ask whoever keeps our records to look into it."
	}
}

// linkTo makes an agreement the entry's subject, unless its card is nil.
func (e *agendaEntry) linkTo(card *agreementCard) {
	if card != nil {
		e.Subject, e.Anchor = card.Title, card.Anchor
	}
}

// aboutLeaver fills in the entry for what follows from a party's exit. The note follows its name.
func (e *agendaEntry) aboutLeaver(leaver *party, left *agreementCard, note string) {
	e.With, e.Who, e.Note = nil, leaver, note
	e.linkTo(left)
}

// aboutAgreement fills in the entry for an item about an agreement. card is nil if that
// agreement is not on the page.
func (e *agendaEntry) aboutAgreement(item inbox.AgendaItem, card *agreementCard, us *party) {
	e.Subject = item.Title
	e.linkTo(card)
	if card != nil {
		e.With = card.others(us)
	}
	// An item about an exit is only news, unless it asks for our own.
	exitReminder := item.Kind == inbox.AgendaExit && item.Verb != "exit"
	switch {
	case item.Kind == inbox.AgendaDisputed:
		e.Heading = "Settle a disputed agreement"
		e.Note = "It stays in dispute until it is amended or ended."
		e.Tone = bad
	case item.Kind == inbox.AgendaReview:
		e.Heading = "Review an agreement"
		if card != nil && card.Review != date(item.Due) {
			card.ReviewDue = item.Due
		}
	case item.Kind == inbox.AgendaTermEnds:
		e.Heading = "Renew or end an agreement"
		e.Note = "It does not end by itself when its term is up."
	case item.Kind == inbox.AgendaUnvouched:
		e.Heading = "Ask a signer about its signature"
		e.Note = "It seems to have changed its signing key, and we cannot confirm what it signed about this."
	case exitReminder && card != nil && card.State == inbox.AgreementAgreed:
		e.Heading = "Check that all hold an agreement in force"
		e.Note = "A group on older software may take an earlier exit to have ended it."
	case exitReminder:
		e.Heading = "An agreement has ended"
		e.Note = "Someone left or withdrew while it was being signed. What it replaced does not come back."
	case item.Kind == inbox.AgendaExit:
		e.Heading = "Tell the others that an agreement has ended"
		e.Note = "One party has left it, and the others may not know."
	case card == nil || card.lacksSignature():
		e.Heading = "Complete an agreement"
		e.Note = "Our copy lacks a signature that we can check."
	default:
		e.Heading = "File a signed agreement"
		e.Note = "Everyone has signed. It remains to be filed, or passed on to the others."
	}
	if _, err := envelope.ParseTime(item.Due); err != nil && item.Due != "" {
		e.Note = "The terms give no calendar date, so check whether it is due."
	}
}

// aboutSignal fills in the entry for an item about a signal. c is
// the signal's conversation, or nil.
func (e *agendaEntry) aboutSignal(item inbox.AgendaItem, c *conversation) {
	var state inbox.ThreadState
	if c != nil {
		e.Subject, e.Anchor = c.Title, c.Anchor
		state = c.State
	}
	switch {
	case item.Kind == inbox.AgendaUndelivered:
		// Leave out the item's title. It quotes a server's reply, which nobody signed.
		e.Heading = "A message of ours has not arrived"
		e.Tone = bad
	case item.Kind == inbox.AgendaChase:
		e.Heading = "Ask again for an answer"
	case item.Kind == inbox.AgendaExit:
		e.Heading = "A group has pulled out"
		e.Tone = quiet
		if c != nil {
			for _, step := range c.Entries {
				if step.ID == item.ID {
					e.Note = "They " + step.Action + "."
				}
			}
		}
	case state == inbox.ThreadAdvancing:
		e.Heading = "Take our proposal to its next stage"
	case state == inbox.ThreadObjected:
		e.Heading = "Answer an objection"
		e.Note = "We can improve our proposal, or withdraw it."
	case state == inbox.ThreadDisputed:
		e.Heading = "Answer a disagreement"
		e.Note = "We can take our concern further, or withdraw it."
	default:
		e.Heading = "Give our answer"
		if c != nil {
			e.Note = noteOnTerms(c.offer(item.ID))
		}
	}
}

// noteOnTerms counts the changes and warnings of a proposal, which may be nil.
func noteOnTerms(offer *timelineEntry) string {
	if offer == nil {
		return ""
	}
	var counts []string
	for _, list := range offer.Changes {
		counts = append(counts, count(list.Total, "change")+" "+list.Against)
	}
	if len(offer.Warnings) > 0 {
		counts = append(counts, count(len(offer.Warnings), "warning"))
	}
	if counts == nil {
		return ""
	}
	return "The terms come with " + strings.Join(counts, ", and ") + "."
}
