package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A conversation is a thread as the page shows it.
type conversation struct {
	Anchor, Title string
	Peer          *party
	Badge         badge
	Turn          inbox.Turn
	State         inbox.ThreadState
	Entries       []*timelineEntry
	// Round counts the answers, if the thread is part of a proposal to several peers.
	Round string
	// Gaps is whether a signal is missing or does not count. The thread's issues say
	// more, but may quote what failed the gate.
	Gaps   bool
	Latest time.Time
	// Objections are those to the terms in question that the timeline does not have.
	Objections []objection
	// WaitsFor, Ends and Expired are as on the card of those terms.
	WaitsFor []*party
	Ends     string
	Expired  bool

	us      *party
	entries map[signalRef]*timelineEntry
}

// A signalRef names a signal within a conversation. Ids are unique only by sender.
type signalRef struct {
	from *party
	id   string
}

// Waits reports whether it is somebody's turn.
func (c *conversation) Waits() bool { return c.Turn != inbox.TurnNobody }

// A timelineEntry is one signal of a conversation.
type timelineEntry struct {
	ID string
	// Action is what its sender did, such as "accepted".
	Action string
	At     time.Time
	From   *party
	// Note says why the signal is only history, or has no text.
	Note   string
	Fields []field
	// Agreement is the one that the signal proposes or leaves. If it proposes terms
	// that have no card on the page, they are in Terms instead.
	Agreement *agreementCard
	Terms     *signedTerms
	// Changes and Warnings are about the terms that it proposes. Uncompared is whether
	// those amend an agreement that we lack.
	Changes    []*changeList
	Warnings   []sentence
	Uncompared bool

	offered *agreement.Terms
}

func (p *page) addConversation(t *inbox.Conversation, cards cardIndex) *conversation {
	// The issues of a disputed thread include the dispute itself, which is no gap.
	hasFaults := len(t.Issues) > 0 && t.State != inbox.ThreadDisputed
	c := &conversation{
		Anchor:  fmt.Sprint("conversation-", len(p.Conversations)+1),
		Peer:    p.Parties.get(t.Peer),
		Badge:   threadBadge(t.Thread),
		Turn:    t.Turn,
		State:   t.State,
		Round:   tally(t.Round),
		Gaps:    len(t.Missing) > 0 || hasFaults,
		Ends:    t.EndDate,
		Expired: t.Expired,
		us:      p.Parties.Us,
		entries: map[signalRef]*timelineEntry{},
	}
	withdrawn := map[signalRef]bool{}
	for _, step := range t.Steps {
		if step.TargetType == inbox.TargetSignal {
			withdrawn[signalRef{p.Parties.get(step.From), step.Target}] = true
		}
	}
	// Text comes only from a signal that has passed the gate. Those signals are in the
	// order of the steps, but some steps have none.
	signals := t.Signals
	for _, step := range t.Steps {
		e := &timelineEntry{
			ID:     step.ID,
			At:     step.SentAt,
			From:   p.Parties.get(step.From),
			Action: "is named as the sender of a message",
		}
		verified := len(signals) > 0 && signals[0].ID() == step.ID && signals[0].From() == step.From
		switch {
		case step.PassedOn:
			e.describe(step, envelope.Exit{Reason: step.Reason}, p.Parties, cards)
		case verified && step.Kind == envelope.KindTension && withdrawn[signalRef{e.From, e.ID}]:
			e.Action, e.Note = actionWords(step), "It was withdrawn, so its text is not shown."
			c.Title = cmp.Or(c.Title, withdrawnTitle)
			signals = signals[1:]
		case verified:
			c.retitle(signals[0].Body())
			e.describe(step, signals[0].Body(), p.Parties, cards)
			signals = signals[1:]
		case step.Standing == sign.Disowned:
			e.Note = "Disowned: it was signed with a key that was reported stolen. " +
				"It counts for nothing, and its text is not shown."
		default:
			e.Note = "It failed our checks, so its text is not shown."
		}
		if step.SentAt.After(c.Latest) {
			c.Latest = step.SentAt
		}
		c.Entries = append(c.Entries, e)
		c.entries[signalRef{e.From, e.ID}] = e
	}
	if first := t.Steps[0]; first.Kind == envelope.KindExit && first.Leaves != "" {
		c.Title = "Notice of leaving"
	}
	c.Title = cmp.Or(c.Title, "A conversation with no title")
	c.addHoldUps(t.Thread, p.Parties, cards)
	p.Conversations = append(p.Conversations, c)
	return c
}

const withdrawnTitle = "A concern that was withdrawn"

// retitle names the conversation after its latest proposal, or else its first tension that is
// shown. The thread's own title will not do, since it may be that of a withdrawn tension.
func (c *conversation) retitle(body envelope.Body) {
	switch b := body.(type) {
	case envelope.Proposal:
		c.Title = cmp.Or(thread.Title(b.Title), c.Title)
	case envelope.Tension:
		if c.Title == "" || c.Title == withdrawnTitle {
			c.Title = thread.Title(b.Conditions)
		}
	}
}

// tally counts the answers to a proposal that went to several peers. It names none of
// them: the line is repeated for each peer, so with names the page would grow as the
// square of their number.
func tally(round []inbox.Copy) string {
	counts := map[string]int{}
	for _, c := range round {
		switch {
		case c.ProposalID == "":
			counts["not asked yet"]++
		case c.Decision == "":
			counts["yet to answer"]++
		default:
			counts[decisionWords(c.Decision)]++
		}
	}
	var parts []string
	for _, words := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[words], " ", words))
	}
	return strings.Join(parts, ", ")
}

// sortConversations puts first those that wait for us, and then those that wait for
// others. Within each group, the newest comes first.
func (p *page) sortConversations() {
	order := []inbox.Turn{inbox.TurnUs, inbox.TurnThem, inbox.TurnNobody}
	slices.SortStableFunc(p.Conversations, func(a, b *conversation) int {
		return cmp.Or(slices.Index(order, a.Turn)-slices.Index(order, b.Turn), b.Latest.Compare(a.Latest))
	})
}

// describe fills in the entry from a signal's verified body.
func (e *timelineEntry) describe(step inbox.Step, body envelope.Body, ps *parties, cards cardIndex) {
	e.Action = actionWords(step)
	if step.Standing == sign.Held {
		e.Note = "Kept as history: it was signed with a key that we trusted then, and no longer use."
	}
	switch b := body.(type) {
	case envelope.Tension:
		e.add(ps, "Situation", b.Conditions)
		e.add(ps, "Effect", b.Effect)
		e.add(ps, "Why it matters", b.Relevance)
		e.add(ps, "Who might act", b.ProposedOwner)
	case envelope.Response:
		e.Fields = ps.reasons(b.Reason, b.Concerns)
		e.add(ps, "Passed to", b.TransferTo)
	case envelope.Proposal:
		e.describeProposal(b, ps, cards)
	case envelope.Exit:
		e.describeExit(step, ps, cards)
		e.add(ps, "Reason", b.Reason)
	}
	e.add(ps, "Approved by", strings.Join(step.ApprovedBy, ", "))
}

// appendField appends a field, unless its text is empty. A party's DID becomes a link to it.
func (ps *parties) appendField(fields []field, label, text string) []field {
	if text == "" {
		return fields
	}
	if p := ps.find(text); p != nil {
		return append(fields, field{Label: label, value: value{Party: p}})
	}
	return append(fields, field{Label: label, value: value{Text: text}})
}

func (e *timelineEntry) add(ps *parties, label, text string) {
	e.Fields = ps.appendField(e.Fields, label, text)
}

// reasons lays out the reason and the concerns that came with an answer.
func (ps *parties) reasons(reason string, concerns []string) []field {
	fields := ps.appendField(nil, "Reason", reason)
	for _, concern := range concerns {
		fields = ps.appendField(fields, "Reservation", concern)
	}
	return fields
}

func (e *timelineEntry) describeProposal(proposal envelope.Proposal, ps *parties, cards cardIndex) {
	e.add(ps, "Title", proposal.Title)
	e.add(ps, "Proposal", proposal.Body)
	e.add(ps, "Answer by", date(proposal.Deadline))
	for _, r := range proposal.Requirements {
		label := "Requirement"
		switch r.MustOrShould {
		case "must":
			label = "Must"
		case "should":
			label = "Should"
		}
		e.add(ps, label, r.Description)
		e.add(ps, "Because", r.Rationale)
	}
	terms := proposal.Agreement
	if terms == nil {
		return
	}
	e.offered, e.Agreement = terms, cards.byDigest[terms.Digest()]
	if e.Agreement != nil {
		return // its card shows the terms
	}
	var participants value
	for _, p := range ps.getAll(terms.Participants()) {
		participants.Items = append(participants.Items, value{Party: p})
	}
	e.Fields = append(e.Fields, field{Label: "Would bind", value: participants})
	e.Terms = ps.termsOf(terms)
	if amended, ok := terms.Amends(); ok {
		title := amended.ID
		if card := cards.byDigest[amended.Digest]; card != nil {
			title = card.Title
		}
		e.add(ps, "Would replace", title)
	}
}

// describeExit says what the sender of an exit has left.
func (e *timelineEntry) describeExit(step inbox.Step, ps *parties, cards cardIndex) {
	switch step.TargetType {
	case inbox.TargetSignal:
		e.Action = "withdrew an earlier message"
	case inbox.TargetProposal:
		e.Action = "declined to take part"
	case envelope.TargetPeer:
		e.Action = "ended the relationship"
	case envelope.TargetAgreement:
		e.Action = "left an agreement"
		e.Agreement = cards.withID(step.Target)
		if e.Agreement == nil {
			e.add(ps, "Reference", step.Target)
		}
	default:
		e.Action = "left a " + string(step.TargetType)
		e.add(ps, "Which", step.Target)
	}
}
