package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/sign"
)

type conversation struct {
	Anchor, Title string
	Peer          *party
	Badge         badge
	Turn          inbox.Turn
	State         inbox.ThreadState
	Entries       []entry
	Round         string
	// Gaps is whether a signal is missing or does not count. The thread's issues say
	// more, but may quote what failed the gate.
	Gaps   bool
	Latest time.Time
}

// Waits reports whether it is somebody's turn.
func (c *conversation) Waits() bool { return c.Turn != inbox.TurnNobody }

// An entry is one signal on a timeline.
type entry struct {
	ID, Deed string
	At       time.Time
	From     *party
	// Note says why the signal is only history, or has no text.
	Note   string
	Fields []field
	// Deal is the agreement that it proposes or leaves. Terms that are no
	// agreement on the page are in Terms instead.
	Deal  *deal
	Terms *signedTerms
}

func (p *page) addConversation(t *inbox.Conversation, deals dealIndex) {
	c := &conversation{
		Anchor: fmt.Sprint("conversation-", len(p.Conversations)+1), Title: cmp.Or(t.Title, "A conversation with no title"), Peer: p.Parties.get(t.Peer),
		Badge: threadBadge(t.Thread), Turn: t.Turn, State: t.State,
		Round: tally(t.Round), Gaps: len(t.Missing) > 0 || len(t.Issues) > 0 && t.State != inbox.ThreadDisputed,
	}
	signals := t.Signals
	for _, step := range t.Steps {
		e := entry{ID: step.ID, At: step.SentAt, From: p.Parties.get(step.From), Deed: "is named as the sender of a message"}
		// Text comes only from a signal that has passed the gate.
		switch {
		case step.PassedOn:
			e.describe(step, envelope.Exit{Reason: step.Reason}, p.Parties, deals)
		case len(signals) > 0 && signals[0].ID() == step.ID && signals[0].From() == step.From:
			e.describe(step, signals[0].Body(), p.Parties, deals)
			signals = signals[1:]
		case step.Standing == sign.Disowned:
			e.Note = "Disowned: it was signed with a key that was reported stolen. It counts for nothing, and its text is not shown."
		default:
			e.Note = "It failed our checks, so its text is not shown."
		}
		if step.SentAt.After(c.Latest) {
			c.Latest = step.SentAt
		}
		c.Entries = append(c.Entries, e)
	}
	if first := t.Steps[0]; first.Kind == envelope.KindExit && first.Leaves != "" {
		c.Title = "Notice of leaving"
	}
	p.Conversations = append(p.Conversations, c)
}

// tally counts the answers to a proposal to several. Each peer's conversation has
// this line, so naming them all would make the page grow as their square.
func tally(round []inbox.Copy) string {
	counts := map[string]int{}
	for _, c := range round {
		switch {
		case c.ProposalID == "":
			counts["not asked yet"]++
		case c.Decision == "":
			counts["yet to answer"]++
		default:
			counts[deed(inbox.Step{Decision: c.Decision})]++
		}
	}
	var parts []string
	for _, words := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[words], " ", words))
	}
	return strings.Join(parts, ", ")
}

// sortConversations puts first what waits for us, then for others; then the newest.
func (p *page) sortConversations() {
	order := []inbox.Turn{inbox.TurnUs, inbox.TurnThem, inbox.TurnNobody}
	slices.SortStableFunc(p.Conversations, func(a, b *conversation) int {
		return cmp.Or(slices.Index(order, a.Turn)-slices.Index(order, b.Turn), b.Latest.Compare(a.Latest))
	})
}

func (e *entry) describe(step inbox.Step, body envelope.Body, ps *parties, deals dealIndex) {
	if e.Deed = deed(step); step.Standing == sign.Held {
		e.Note = "Kept as history: it was signed with a key that we trusted then, and no longer use."
	}
	add := func(label, text string) {
		if id, err := did.Parse(text); err == nil && ps.byDID[id] != nil {
			e.Fields = append(e.Fields, field{Label: label, value: value{Party: ps.get(id)}})
		} else if text != "" {
			e.Fields = append(e.Fields, field{Label: label, value: value{Text: text}})
		}
	}
	switch b := body.(type) {
	case envelope.Tension:
		add("Situation", b.Conditions)
		add("Effect", b.Effect)
		add("Why it matters", b.Relevance)
		add("Who might act", b.ProposedOwner)
	case envelope.Response:
		add("Reason", b.Reason)
		add("Passed to", b.TransferTo)
		for _, concern := range b.Concerns {
			add("Reservation", concern)
		}
	case envelope.Proposal:
		add("Title", b.Title)
		add("Proposal", b.Body)
		add("Answer by", date(b.Deadline))
		for _, r := range b.Requirements {
			add(cmp.Or(map[string]string{"must": "Must", "should": "Should"}[r.MustOrShould], "Requirement"), r.Description)
			add("Because", r.Rationale)
		}
		if b.Agreement != nil {
			if e.Deal = deals.byDigest[b.Agreement.Digest()]; e.Deal == nil {
				var list value
				for _, p := range ps.each(b.Agreement.Participants()) {
					list.Items = append(list.Items, value{Party: p})
				}
				e.Fields, e.Terms = append(e.Fields, field{Label: "Would bind", value: list}), ps.termsOf(b.Agreement)
				if ref, amends := b.Agreement.Amends(); amends {
					add("Would replace", cmp.Or(deals.byDigest[ref.Digest], &deal{Title: ref.ID}).Title)
				}
			}
		}
	case envelope.Exit:
		switch step.TargetType {
		case inbox.TargetSignal:
			e.Deed = "withdrew an earlier message"
		case inbox.TargetProposal:
			e.Deed = "declined to take part"
		case envelope.TargetPeer:
			e.Deed = "ended the relationship"
		case envelope.TargetAgreement:
			if e.Deed, e.Deal = "left an agreement", deals.named(step.Target); e.Deal == nil {
				add("Reference", step.Target)
			}
		default:
			e.Deed = "left a " + string(step.TargetType)
			add("Which", step.Target)
		}
		add("Reason", b.Reason)
	}
}
