package ledger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/internal/thread"
)

// This file has the agenda's entries about one conversation.

// conversationEntries returns the entries of all threads, worded for a person. The index
// needs only their dates, which [threadEntries] gives at less cost.
func conversationEntries(g *thread.Graph) (entries []entry) {
	senders := map[string]int{} // how many peers wait for an answer to each id
	for t := range g.Threads() {
		for _, id := range t.Waiting {
			senders[id]++
		}
	}
	for t := range g.Threads() {
		for _, e := range threadEntries(t) {
			if len(t.Waiting) > 0 {
				e = answerEntry(g, t, e, senders[e.ID] > 1)
			}
			entries = append(entries, e)
		}
	}
	return entries
}

// answerEntry finishes the entry that asks for an answer to one of a thread's signals.
func answerEntry(g *thread.Graph, t inbox.Thread, e entry, sharedID bool) entry {
	g.Examine(&t, e.ID)
	decision, flags, notes := e.decision, []string(nil), notesOnTerms(t, e.ID)
	switch a := g.Proposed(t.Peer, e.ID); {
	case a == nil:
	case a.YieldsTo() != nil && g.Alike(t.Peer, a.YieldsTo().Terms, a.Terms):
		decision, flags = string(envelope.Object), []string{"--reason", "duplicate"}
		notes = append(notes, "the same as "+a.YieldsTo().Terms.ID()+", which goes first")
	case a.YieldsTo() != nil:
		notes = append(notes, "we can sign either this or "+a.YieldsTo().Terms.ID()+", whose terms differ")
	case a.Displaces() != nil && a.Displaces().OurProposal() != nil:
		notes = append(notes, "accepting it withdraws our "+a.Displaces().Terms.ID()+", which gives way to it")
	case a.Displaces() != nil:
		notes = append(notes, "we can accept it once "+a.Displaces().Terms.ID()+", which gives way to it, is withdrawn")
	}
	if len(notes) > 0 {
		e.Title += " (" + strings.Join(notes, "; ") + ")"
	}
	if sharedID {
		return task(e.AgendaItem, remedy.RespondTo(t.Peer, e.ID, decision, flags...))
	}
	return task(e.AgendaItem, remedy.Respond(e.ID, decision, flags...))
}

// notesOnTerms counts the changes, objections and warnings of a proposal, for which the thread has been examined.
func notesOnTerms(t inbox.Thread, id string) (notes []string) {
	count := func(n int, noun string) string {
		if n == 1 {
			return "1 " + noun
		}
		return fmt.Sprintf("%d %ss", n, noun)
	}
	switch c := t.Compared; {
	case c == nil:
	case c.Skipped:
		notes = append(notes, "not compared here; show lists its changes")
	case c.Amends != "":
		notes = append(notes, count(len(t.Changes), "change")+" to "+c.Amends)
	default:
		notes = append(notes, count(len(t.Changes), "change")+" since the earlier round")
	}
	if len(t.Objections) > 0 && t.Head == id {
		notes = append(notes, count(len(t.Objections), "objection"))
	}
	if len(t.Warnings) > 0 {
		notes = append(notes, count(len(t.Warnings), "warning"))
	}
	return notes
}

// threadEntries returns what a conversation asks of a person.
func threadEntries(t inbox.Thread) (entries []entry) {
	item := inbox.AgendaItem{Kind: inbox.AgendaAnswer, ID: t.Head, Peer: t.Peer, Title: t.Title, Due: t.Deadline}
	if len(t.Waiting) > 0 {
		for _, step := range t.Steps {
			if step.From != t.Peer || !slices.Contains(t.Waiting, step.ID) {
				continue
			}
			// Consent is never the suggested answer.
			decision := "<DECISION>"
			if step.Kind == envelope.KindTension {
				decision = string(envelope.Acknowledge)
			}
			item.ID = step.ID
			entries = append(entries, entry{AgendaItem: item, decision: decision})
		}
		return entries
	}

	switch _, _, hasDeadline := record.DateSpan(t.Deadline); {
	case t.Turn == inbox.TurnUs && t.State == inbox.ThreadAdvancing:
		return nextStageEntry(t, item)
	case t.Turn == inbox.TurnUs:
		item.Title, item.Due = fmt.Sprintf("The peer has %s, so go on or withdraw: %s", t.State, t.Title), ""
	case t.Turn == inbox.TurnThem && t.State == inbox.ThreadOpen && hasDeadline:
		item.Kind = inbox.AgendaChase
	default:
		return nil
	}
	return []entry{task(item, remedy.Withdraw(t.Head))}
}

// nextStageEntry asks for the stage after an accepted one. A round goes on to all its peers
// at once, so it is listed only in the thread of the first peer that has accepted.
func nextStageEntry(t inbox.Thread, item inbox.AgendaItem) []entry {
	first := slices.IndexFunc(t.Round, func(c inbox.Copy) bool { return c.Decision == envelope.Accept })
	if first >= 0 && t.Round[first].Peer != t.Peer {
		return nil
	}
	var to []did.DID
	for _, c := range t.Round {
		to = append(to, c.Peer)
	}
	if to == nil {
		to = []did.DID{t.Peer}
	}
	item.Title, item.Due = "Accepted, and ready for its next stage: "+t.Title, ""
	return []entry{task(item, remedy.ProposeNextStage(to, t.Head))}
}
