package simulator

import (
	"errors"
	"slices"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// These are the moves by which a federation goes on without a party.

// charters returns the agreements among three or more that a clone takes part in, and has in one of these states.
func (w *world) charters(c *clone, states ...inbox.AgreementState) []inbox.Agreement {
	return slices.DeleteFunc(w.agreements(c), func(a inbox.Agreement) bool {
		return !a.Terms.AmongMany() || a.Terms.Require(c.DID()) != nil || !slices.Contains(states, a.EffectiveState)
	})
}

// proposeWithout has a clone propose to drop one or two parties, whether or not they have left.
func (w *world) proposeWithout(c *clone) {
	all := w.charters(c, inbox.AgreementAgreed, inbox.AgreementClosed)
	if len(all) == 0 {
		w.proposeAmongAll(c)
		return
	}
	parent := pick(w, all).Terms
	rest, without := parent.Participants(), []flyway.DID(nil)
	for len(rest) > 2 && (without == nil || w.chance(1, 5)) {
		if i := w.random.IntN(len(rest)); rest[i] != c.DID() {
			without = append(without, rest[i])
			rest = slices.Delete(rest, i, i+1)
		}
	}
	w.proposeAmong(c, rest, parent, without...)
}

func (w *world) proposeWithoutPromptly(c *clone) {
	w.proposeWithout(c)
	w.acceptAndSync()
}

// leaveAsAwaited has a party leave, for whose exit an amendment at this clone is waiting.
func (w *world) leaveAsAwaited(c *clone) {
	waiting := slices.DeleteFunc(w.agreements(c), func(a inbox.Agreement) bool { return len(a.WaitsFor) == 0 })
	if len(waiting) > 0 {
		a := pick(w, waiting)
		w.leaveAgreement(pick(w, w.party(pick(w, a.WaitsFor)).clones()), a.Amends)
	}
}

// leaveSuddenly has a clone leave a charter that is in force.
func (w *world) leaveSuddenly(c *clone) {
	if all := w.charters(c, inbox.AgreementAgreed); len(all) > 0 {
		w.leaveAgreement(c, pick(w, all).ID)
	}
}

// leaveAgreement also holds the exit to what a dry run of it foretold.
func (w *world) leaveAgreement(c *clone, id string) {
	w.t.Logf("%v leaves %s", c, id)
	c.changed = true
	e := flyway.Exit{TargetType: envelope.TargetAgreement, Target: id}
	foretold, dryErr := c.WouldClose(ctx, nil, e)
	sent, err := c.Leave(ctx, nil, e, nil)
	if !w.done(c, err) {
		return
	}
	for _, a := range must(foretold, dryErr) {
		if sent != nil && !slices.Contains(sent.Covers, a.ID) {
			w.t.Fatalf("the dry run said that %s would close, and the exit closed %v", a.ID, sent.Covers)
		}
	}
	if w.chance(2, 3) {
		w.deliverAll()
	}
}

// goOn has some parties, at the same time, do as their agendas offer after an exit.
func (w *world) goOn() {
	w.deliverAll()
	for _, p := range w.parties {
		items := must(p.main.Agenda(ctx, nil))
		i := slices.IndexFunc(items, func(item inbox.AgendaItem) bool { return strings.Contains(item.Action, "--without") })
		if i < 0 || w.chance(1, 3) {
			continue
		}
		var without []flyway.DID
		for _, text := range strings.Split(items[i].Action, " --without ")[1:] {
			without = append(without, must(flyway.ParseDID(text)))
		}
		p.main.changed = true
		w.proposeAmendment(p.main, items[i].AgreementID, without)
	}
	w.acceptAndSync()
	w.acceptAndSync()
}

// proposeAmendment proposes the same terms without the leavers, or new ones if those need editing.
func (w *world) proposeAmendment(c *clone, id string, without []flyway.DID) {
	// Other terms may share the id, and be those that it names.
	terms, err := c.Amendment(ctx, id, without...)
	if errors.Is(err, agreement.ErrInvalid) || !w.allowed(err) {
		return
	}
	w.reached["an amendment that the agenda offered"] = true
	if _, err := terms.Dated(w.now); err != nil {
		w.proposeAmong(c, terms.Participants(), must(c.Agreement(ctx, id)).Terms, without...)
		return
	}
	if !slices.Contains(w.ids, terms.ID()) {
		w.ids = append(w.ids, terms.ID())
	}
	w.send(c, terms)
}
