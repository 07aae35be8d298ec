package inbox

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/thread"
)

// This file has the agenda's items about one agreement.

func exitCommand(a *consent.Agreement) string {
	return "flyway exit --target-type agreement --target " + a.Handle()
}

func (g *agenda) addAgreement(ctx context.Context, st *story, a *consent.Agreement) error {
	if !a.Ours() {
		return nil
	}
	item := AgendaItem{ID: a.Terms.ID(), AgreementID: a.Terms.ID(), Peer: a.Others()[0], Title: thread.Title(a.Terms.Purpose())}
	g.addNextStep(st, a, item)
	g.addHearsay(a, item)
	switch {
	case a.Crossed():
		g.addCrossing(a, item)
	case a.State == consent.Closed && a.Signed():
		return g.addEndings(ctx, st, a)
	case a.State == consent.Agreed:
		g.addDoubts(a, item)
		g.addDates(a, item)
	}
	return nil
}

// addHearsay tells of what would end terms that we stand by, if only we could verify it.
func (g *agenda) addHearsay(a *consent.Agreement, item AgendaItem) {
	add := func(signer did.DID, claim, digest string) {
		item.Kind, item.Peer = AgendaUnvouched, signer
		item.Title = fmt.Sprintf("%s is said to have %s, with a key that we have not pinned. Recognize it again, and if this item stays, run: %s",
			signer, claim, exitCommand(a))
		g.addReminder(item, reminderKey("hearsay", digest, signer.String(), claim))
	}
	for _, signer := range a.SaidToHaveLeft() {
		add(signer, "left "+item.ID, a.Terms.Digest())
	}
	for _, amendment := range a.Amendments() {
		if signers := amendment.SaidToHaveSigned(); a.Stands() && len(signers) > 0 {
			add(signers[0], fmt.Sprintf("signed %s, which replaces %s", amendment.Terms.ID(), item.ID), amendment.Terms.Digest())
		}
	}
}

func (g *agenda) addNextStep(st *story, a *consent.Agreement, item AgendaItem) {
	item.Kind, item.Action = AgendaConclude, "flyway conclude "+argument(item.ID)
	switch {
	case a.State == consent.Disputed:
		item.Kind, item.Title, item.Action = AgendaDisputed, a.Dispute, exitCommand(a)
	case a.NeedsOurExit():
		item.Kind, item.Peer, item.Action = AgendaExit, a.ClosedBy.Peer(), exitCommand(a)
		item.Title = "Closed by an exit that we cannot pass on. Our own tells the others, and ends its amendments too: " + item.Title
	case a.State == consent.Incomplete && len(a.Unchecked) > 0:
		item.Title = fmt.Sprintf("Signed by %s, whom we do not recognize: %s", a.Unchecked[0], item.Title)
		item.Action = "flyway recognize " + a.Unchecked[0].String()
	case st.awaitsConclusion(a):
	case a.State == consent.Incomplete && a.ConclusionFault != "":
		item.Title = "Its conclusion does not verify, as when a signer has changed its key: " + item.Title
	default:
		return
	}
	g.add(item)
}

// addCrossing tells of terms that ended with nobody having simply left them.
func (g *agenda) addCrossing(a *consent.Agreement, item AgendaItem) {
	by := a.ClosedBy
	what := "an exit"
	if by.Env.Withdraws() != "" {
		what = "a withdrawal"
	}
	item.Kind, item.Title = AgendaExit, fmt.Sprintf("All have signed %s, but %s by %s has closed it", item.ID, what, by.From)
	if by.From != g.gate.Us {
		item.Peer = by.From
	}
	if a.TookEffect() {
		item.Title += fmt.Sprintf(". It had replaced %s, so that ends both", a.Parent().Terms.ID())
	}
	g.addReminder(item, reminderKey("crossed", a.Terms.Digest()))
	g.noteTold(a.Endings())
}

// addEndings tells of each peer that has ended terms which we signed, whatever the date.
// A peer's ending may reach us in several copies, and dismissing one dismisses all.
func (g *agenda) addEndings(ctx context.Context, st *story, a *consent.Agreement) error {
	advice, err := g.adviceOnUntold(ctx, a)
	if err != nil {
		return err
	}
	copies := map[did.DID][]*gate.Signal{}
	for _, e := range a.Endings() {
		if e.Counts() && e.From != g.gate.Us {
			copies[e.From] = append(copies[e.From], e)
		}
	}
	for _, peer := range a.Others() {
		all := copies[peer]
		if len(all) == 0 {
			continue
		}
		direct := max(0, slices.IndexFunc(all, func(e *gate.Signal) bool { return !e.Enclosed }))
		item := endingItem(st, all[direct], a)
		item.AgreementID, item.Title = a.Terms.ID(), item.Title+advice
		g.addReminder(item, item.key(), convert(all, func(e *gate.Signal) string { return endingItem(st, e, a).key() })...)
		g.noteTold(all)
	}
	return nil
}

// adviceOnUntold names the participants to whom nobody can pass on an ending, or returns "".
// An honest leaver has told them itself, so whether to send our own exit is left to a person.
func (g *agenda) adviceOnUntold(ctx context.Context, a *consent.Agreement) (string, error) {
	if a.NeedsOurExit() {
		return "", nil // another item asks for that
	}
	var untold []did.DID
	for _, p := range a.MayNotKnow() {
		takes, err := g.trust.TakesNotices(ctx, p)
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
	return fmt.Sprintf(" (No notice goes to %s. If the leaver has not told everyone, run: %s)", record.List(untold), exitCommand(a)), nil
}

// noteTold keeps exits from being news as well. One from a peer, a project or a syndicate
// still is, because it may end more than this agreement.
func (g *agenda) noteTold(endings []*gate.Signal) {
	for _, e := range endings {
		if body, _ := e.Body.(envelope.Exit); body.AgreementID() != "" {
			g.told[e] = true
		}
	}
}

// endingItem describes a peer's ending. closed is an agreement that it closes, and may
// be nil for an exit that is no withdrawal.
func endingItem(st *story, e *gate.Signal, closed *consent.Agreement) AgendaItem {
	step := st.EndingStep(e)
	title := "Left " + step.Leaves
	if e.Env.Withdraws() != "" {
		title = "Withdrew the proposal of " + closed.Terms.ID() + ", which is closed"
	} else if e.Kind == envelope.KindRespond {
		title = "Declined " + closed.Terms.ID() + ", which is closed"
	}
	return AgendaItem{Kind: AgendaExit, ID: e.ID, Peer: e.From, Title: thread.Title(strings.TrimSuffix(title+": "+step.Reason, ": "))}
}

// addDoubts tells of what may make another participant see terms in force differently.
func (g *agenda) addDoubts(a *consent.Agreement, item AgendaItem) {
	purpose := item.Title
	if e := a.SparedBy(); e != nil {
		item.Kind, item.Peer = AgendaExit, e.Peer()
		item.Title = fmt.Sprintf("Still in force, though older software may take the exit %s from %s to close it: %s", e.ID, e.From, purpose)
		g.addReminder(item, reminderKey("spared", a.Terms.Digest()))
	}
	for _, signer := range a.Unvouched() {
		item.Kind, item.Peer = AgendaUnvouched, signer
		item.Title = fmt.Sprintf("%s has changed its key, and does not vouch for its signature: %s", signer, purpose)
		if signer == g.gate.Us {
			item.Peer, item.Title = a.Others()[0], "An earlier key of ours signed it, and we have not vouched for that: "+purpose
		}
		g.addReminder(item, reminderKey("unvouched", a.Terms.Digest(), signer.String()))
	}
}

func (g *agenda) addDates(a *consent.Agreement, item AgendaItem) {
	dates := []AgendaItem{{Kind: AgendaReview, Due: a.Terms.Review().NextDate}}
	if term := a.Terms.Term(); term != nil {
		dates = append(dates, AgendaItem{Kind: AgendaTermEnds, Due: term.EndDate})
	}
	for _, date := range dates {
		date.ID, date.AgreementID, date.Peer, date.Title = item.ID, item.ID, item.Peer, item.Title
		switch start, _, ok := dueSpan(date.Due); {
		case record.Blank(date.Due):
		case !ok:
			date.Title = "Its date cannot be read: " + date.Title
			g.addReminder(date, date.key())
		case !start.After(g.to):
			g.addReminder(date, date.key())
		}
	}
}
