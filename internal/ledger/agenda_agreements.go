package ledger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/internal/thread"
)

// This file has the agenda's entries about one agreement.

// agreementEntries returns what an agreement asks of a person, now or when a date comes.
func agreementEntries(
	g *thread.Graph, a *consent.Agreement, takesNotices func(did.DID) (bool, error),
) ([]entry, error) {
	if !a.Ours() {
		return nil, nil
	}
	entries := slices.Concat(nextStepEntry(a), chaseEntry(a), awaitedEntries(a), hearsayEntries(a))
	switch {
	case a.Crossed():
		entries = append(entries, crossedEntry(g.Us(), a))
	case a.WentOn() && a.Signed():
		entries = append(entries, endingEntries(g, a, "")...)
	case a.State == inbox.AgreementClosed && a.Signed():
		advice, err := adviceOnUntold(a, takesNotices)
		if err != nil {
			return nil, err
		}
		entries = append(entries, endingEntries(g, a, advice)...)
	case a.State == inbox.AgreementAgreed:
		entries = slices.Concat(entries, doubtEntries(g.Us(), a), dateEntries(a))
	}
	return append(entries, unprovenEntry(a)...), nil
}

// itemAbout starts an item about an agreement. Its title is the agreement's purpose.
func itemAbout(a *consent.Agreement, kind inbox.AgendaKind) inbox.AgendaItem {
	id := a.Terms.ID()
	return inbox.AgendaItem{
		Kind: kind, ID: id, AgreementID: id, Peer: a.Others()[0], Title: thread.Title(a.Terms.Purpose()),
	}
}

// nextStepEntry returns the one thing, if any, that we have to do to move the agreement on.
func nextStepEntry(a *consent.Agreement) []entry {
	item := itemAbout(a, inbox.AgendaConclude)
	command := remedy.Conclude(item.ID)
	incomplete := a.State == inbox.AgreementIncomplete
	switch {
	case a.State == inbox.AgreementDisputed:
		item.Kind, item.Title = inbox.AgendaDisputed, a.Dispute
		command = remedy.Exit(a.Handle())
		if leaver := a.UnrecognizedLeaver(); !leaver.IsZero() {
			item.Title += ". Recognizing it again makes its exit count"
			command = remedy.Recognize(leaver)
		}
	case a.NeedsOurExit() && a.UnprovenDeparture() == nil:
		item.Kind, item.Peer = inbox.AgendaExit, a.ClosedBy.Peer()
		item.Title = "Closed by an exit that we cannot pass on. " +
			"Our own tells the others, and ends its amendments too: " + item.Title
		command = remedy.Exit(a.Handle())
	case incomplete && len(a.Unchecked) > 0:
		item.Title = fmt.Sprintf("Signed by %s, whom we do not recognize: %s", a.Unchecked[0], item.Title)
		command = remedy.Recognize(a.Unchecked[0])
	case a.AwaitsConclusion():
	case incomplete && !a.Unapproved().IsZero():
		item.Peer = a.Unapproved()
		item.Title = fmt.Sprintf("All have signed, but we lack the approvals of the people of %s. "+
			"It sends them when it syncs: %s", item.Peer, item.Title)
	case incomplete && a.ConclusionFault != "":
		item.Title = "Its conclusion does not verify, as when a signer has changed its key: " + item.Title
	default:
		return nil
	}
	return []entry{task(item, command)}
}

// chaseEntry tells a signer that a round's deadline has passed with no conclusion. Its
// signature does not lapse, so only an exit frees it.
func chaseEntry(a *consent.Agreement) []entry {
	proposal := a.Unconcluded()
	if proposal == nil {
		return nil
	}
	body, _ := proposal.Body.(envelope.Proposal)
	if !record.ValidDate(body.Deadline) {
		return nil
	}
	item := itemAbout(a, inbox.AgendaChase)
	item.ID, item.Peer, item.Due = proposal.ID, proposal.From, body.Deadline
	item.Title = "We signed, and it is not concluded. Ask its proposer, or leave it: " + item.Title
	return []entry{reminder(item, keyOf(item)).offering(remedy.Exit(a.Handle()))}
}

// awaitedEntries tell of a party that an amendment waits for, although another's exit has closed
// its parent. That party sees nothing left to leave, so it has to be asked.
func awaitedEntries(a *consent.Agreement) (entries []entry) {
	parent := a.Parent()
	if parent == nil || parent.State != inbox.AgreementClosed || !a.Stands() || !a.Complete() {
		return nil
	}
	for _, party := range a.WaitsFor() {
		item := itemAbout(a, inbox.AgendaChase)
		item.Peer = party
		item.Title = fmt.Sprintf("%s is closed, and %s still waits for the exit of %s. Ask it to run: %s",
			parent.Terms.ID(), item.ID, party, remedy.Exit(parent.Terms.ID()))
		entries = append(entries, reminder(item, ReminderKey("awaited", a.Terms.Digest(), party.String())))
	}
	return entries
}

// unprovenEntry tells of an exit that others may lack. It can be dismissed, unlike the task for
// terms that simply ended, because following it also ends what the rest go on with.
func unprovenEntry(a *consent.Agreement) []entry {
	exit := a.UnprovenDeparture()
	if exit == nil {
		return nil
	}
	item := itemAbout(a, inbox.AgendaExit)
	if a.WentOn() {
		item.Kind = inbox.AgendaUnvouched
	}
	item.Peer = exit.From
	item.Title = fmt.Sprintf("We cannot pass on the exit of %s from %s. If everyone has it, dismiss this. "+
		"If not, only our own exit tells the others, and ends its amendments too", exit.From, item.ID)
	key := ReminderKey("unproven", a.Terms.Digest(), exit.From.String())
	return []entry{reminder(item, key).offering(remedy.Exit(a.Handle()))}
}

// hearsayEntries tell of what would end terms that we stand by, if only we could verify it.
func hearsayEntries(a *consent.Agreement) (entries []entry) {
	add := func(signer did.DID, claim, digest string) {
		item := itemAbout(a, inbox.AgendaUnvouched)
		item.Peer = signer
		item.Title = fmt.Sprintf("%s is said to have %s, with a key that we have not pinned. "+
			"Recognize it again, and if this item stays, run: %s", signer, claim, remedy.Exit(a.Handle()))
		entries = append(entries, reminder(item, ReminderKey("hearsay", digest, signer.String(), claim)))
	}
	for _, signer := range a.SaidToHaveLeft() {
		add(signer, "left "+a.Terms.ID(), a.Terms.Digest())
	}
	for _, amendment := range a.Amendments() {
		if signers := amendment.SaidToHaveSigned(); a.Stands() && len(signers) > 0 {
			claim := fmt.Sprintf("signed %s, which replaces %s", amendment.Terms.ID(), a.Terms.ID())
			add(signers[0], claim, amendment.Terms.Digest())
		}
	}
	return entries
}

// crossedEntry tells of terms that all have signed, but that an ending closed meanwhile.
func crossedEntry(us did.DID, a *consent.Agreement) entry {
	by, what := a.ClosedBy, "an exit"
	if by.Env.Withdraws() != "" {
		what = "a withdrawal"
	}
	item := itemAbout(a, inbox.AgendaExit)
	item.Title = fmt.Sprintf("All have signed %s, but %s by %s has closed it", item.ID, what, by.From)
	if by.From != us {
		item.Peer = by.From
	}
	if a.TookEffect() {
		item.Title += fmt.Sprintf(". It had replaced %s, so that ends both", a.Parent().Terms.ID())
	}
	e := reminder(item, ReminderKey("crossed", a.Terms.Digest()))
	e.announces = exitsFromOneAgreement(a.Endings())
	return e
}

// endingEntries tell of each peer that has ended terms which we signed, whatever the date.
// A peer's ending may reach us in several copies, and dismissing one dismisses all.
func endingEntries(g *thread.Graph, a *consent.Agreement, advice string) (entries []entry) {
	copiesFrom := map[did.DID][]*gate.Signal{}
	for _, ending := range a.Endings() {
		if ending.Counts() {
			copiesFrom[ending.From] = append(copiesFrom[ending.From], ending)
		}
	}
	leavers := a.MayGoOnWithout()
	for _, peer := range a.Others() {
		copies := copiesFrom[peer]
		if len(copies) == 0 {
			continue
		}
		var keys []string
		for _, ending := range copies {
			keys = append(keys, keyOf(endingItem(g, ending, a)))
		}
		// Show the copy that the peer sent us itself, if there is one.
		direct := max(0, slices.IndexFunc(copies, func(ending *gate.Signal) bool { return !ending.Enclosed }))
		item := endingItem(g, copies[direct], a)
		item.AgreementID = a.Terms.ID()
		item.Title += advice
		e := reminder(item, keys[direct], keys...)
		if len(leavers) > 0 {
			e.Title += " (The rest can sign the same terms anew.)"
			e = e.offering(remedy.GoOnWithout(a.Terms.ID(), leavers))
		}
		e.announces = exitsFromOneAgreement(copies)
		entries = append(entries, e)
	}
	return entries
}

// exitsFromOneAgreement leaves out exits from a peer, a project or a syndicate. Those may
// end more than one agreement, so they are still news when an entry has told of that one.
func exitsFromOneAgreement(endings []*gate.Signal) (exits []*gate.Signal) {
	for _, e := range endings {
		if body, _ := e.Body.(envelope.Exit); body.AgreementID() != "" {
			exits = append(exits, e)
		}
	}
	return exits
}

// adviceOnUntold names the participants to whom nobody can pass on an ending, or returns "".
// An honest leaver has told them itself, so whether to send our own exit is left to a person.
func adviceOnUntold(a *consent.Agreement, takesNotices func(did.DID) (bool, error)) (string, error) {
	if a.NeedsOurExit() {
		return "", nil // another entry asks for that
	}
	var untold []did.DID
	for _, p := range a.MayNotKnow() {
		takes, err := takesNotices(p)
		if err != nil {
			return "", err
		}
		if !takes {
			untold = append(untold, p)
		}
	}
	if len(untold) == 0 {
		return "", nil
	}
	return fmt.Sprintf(" (No notice goes to %s. If the leaver has not told everyone, run: %s)",
		record.List(untold), remedy.Exit(a.Handle())), nil
}

// endingItem describes a peer's ending. closed is an agreement that it closes, and may
// be nil for an exit that is not a withdrawal.
func endingItem(g *thread.Graph, e *gate.Signal, closed *consent.Agreement) inbox.AgendaItem {
	step := g.EndingStep(e)
	title := "Left " + step.Leaves
	if e.Env.Withdraws() != "" {
		title = "Withdrew the proposal of " + closed.Terms.ID() + ", which is closed"
	} else if e.Kind == envelope.KindRespond {
		title = "Declined " + closed.Terms.ID() + ", which is closed"
	}
	title = strings.TrimSuffix(title+": "+step.Reason, ": ")
	return inbox.AgendaItem{Kind: inbox.AgendaExit, ID: e.ID, Peer: e.From, Title: thread.Title(title)}
}

// doubtEntries tell of what may make another participant see terms in force differently.
func doubtEntries(us did.DID, a *consent.Agreement) (entries []entry) {
	if exit := a.SparedBy(); exit != nil {
		item := itemAbout(a, inbox.AgendaExit)
		item.Peer = exit.Peer()
		item.Title = fmt.Sprintf("Still in force, though older software may take the exit %s from %s to close it: %s",
			exit.ID, exit.From, item.Title)
		entries = append(entries, reminder(item, ReminderKey("spared", a.Terms.Digest())))
	}
	for _, signer := range a.Unvouched() {
		item := itemAbout(a, inbox.AgendaUnvouched)
		if signer == us {
			item.Title = "An earlier key of ours signed it, and we have not vouched for that: " + item.Title
		} else {
			item.Peer = signer
			item.Title = fmt.Sprintf("%s has changed its key, and does not vouch for its signature: %s",
				signer, item.Title)
		}
		entries = append(entries, reminder(item, ReminderKey("unvouched", a.Terms.Digest(), signer.String())))
	}
	return entries
}

// dateEntries remind of the review, and of the end of the term.
func dateEntries(a *consent.Agreement) (entries []entry) {
	add := func(kind inbox.AgendaKind, date string, readable bool) {
		item := itemAbout(a, kind)
		item.Due = date
		if !readable {
			item.Title = "Its date cannot be read: " + item.Title
		}
		if !record.Blank(date) {
			entries = append(entries, reminder(item, keyOf(item)))
		}
	}
	if e, ok := reviewEntry(itemAbout(a, inbox.AgendaReview), a.Terms, firstReview(a.Terms)); ok {
		entries = append(entries, e)
	} else if _, readable := a.Terms.ReviewDate(0); !readable {
		add(inbox.AgendaReview, a.Terms.Review().NextDate, false)
	}
	if end, ok := a.Terms.EndDate(); ok {
		add(inbox.AgendaTermEnds, end, true)
	} else if term := a.Terms.Term(); term != nil {
		add(inbox.AgendaTermEnds, term.EndDate, false)
	}
	return entries
}

// firstReview returns the index of the first review to remind of. An amendment often keeps
// the nextDate of its parent, whose reviews until then are not its own.
func firstReview(terms *agreement.Terms) int {
	_, amends := terms.Amends()
	_, recurs := terms.ReviewDate(1)
	if created, dated := terms.CreatedAt(); amends && recurs && dated {
		return terms.ReviewsBy(created.AddDate(0, 0, -1))
	}
	return 0
}

// reviewEntry reminds of the review with an index, if there is one.
func reviewEntry(item inbox.AgendaItem, terms *agreement.Terms, index int) (_ entry, exists bool) {
	item.Due, exists = terms.ReviewDate(index)
	e := reminder(item, keyOf(item))
	e.reviews, e.review = terms, index
	return e, exists
}
