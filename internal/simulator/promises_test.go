package simulator

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

// privateReason is given for each exit from a peer or a project. Only that peer may learn it.
const privateReason = "Between us."

// agreements returns all that a clone shows, by id and in its list.
func (w *world) agreements(c *clone) []inbox.Agreement {
	all := must(c.Agreements(ctx, inbox.AgreementFilter{}))
	for _, id := range w.ids {
		a, err := c.Agreement(ctx, id)
		if !errors.Is(err, inbox.ErrNotFound) {
			all = append(all, must(a, err))
		}
	}
	return slices.DeleteFunc(all, func(a inbox.Agreement) bool { return a.Terms == nil })
}

// states returns the state of each terms digest that a clone shows.
func (w *world) states(c *clone) map[string]string {
	all := map[string]string{}
	for _, a := range w.agreements(c) {
		digest, state := a.Terms.Digest(), string(a.EffectiveState)
		if other := all[digest]; other != "" && other != state {
			w.t.Fatalf("%v shows %s as %s and as %s", c, a.ID, other, state)
		}
		all[digest] = state
	}
	return all
}

// over reports whether terms in this state have ended.
func over(state string) bool { return state == "closed" || state == "superseded" }

// check holds every honest clone that has changed to the first three promises, and to the model.
func (w *world) check() {
	for _, p := range w.honest() {
		for _, c := range p.clones() {
			if c.changed {
				m, states := w.modelOf(c), w.states(c)
				w.noteClosedThreads(c)
				w.checkApproved(c)
				w.checkPromises(c, m, states)
				w.checkModel(c, m, states)
				c.changed = false
			}
		}
	}
}

// noteClosedThreads counts terms as seen to end if the thread that proposed them says so.
// A thread with several rounds has the state of only one, so it is passed over.
func (w *world) noteClosedThreads(c *clone) {
	proposed := map[string]*terms{}
	for _, r := range append(w.records(c, "flyway/inbox"), w.records(c, "flyway/outbox")...) {
		proposed[r.From+r.ID] = r.Body.Agreement
	}
	for _, thread := range testutil.Collect(w.t, c.Threads(ctx, flyway.ThreadFilter{})) {
		var rounds []string
		for _, step := range thread.Steps {
			if t := proposed[step.From.String()+step.ID]; t != nil {
				rounds = append(rounds, t.digest)
			}
		}
		if len(slices.Compact(rounds)) == 1 && thread.State == "closed" {
			c.sawEnd[rounds[0]] = true
		}
	}
}

// checkPromises checks the first three promises for each agreement that a clone has in force.
func (w *world) checkPromises(c *clone, m *model, states map[string]string) {
	for digest, state := range states {
		t := m.terms[digest]
		if over(state) {
			c.sawEnd[digest] = true
		}
		if over(state) && m.complete(t) {
			c.sawEndComplete[digest] = true
		}
		w.reached[state] = true
		if state != "agreed" || !t.names(m.us) {
			continue
		}
		if c.owner.thief == nil && !w.hasSigned(c.owner, digest) {
			w.t.Fatalf("promise 1: %v is bound by %s %.4s, which it never signed", c, t.ID, digest)
		}
		// An offer that only a thief's exit from an earlier link had closed can still be signed.
		if c.sawEnd[digest] && (c.sawEndComplete[digest] || !m.amendsDubious(t)) {
			w.t.Fatalf("promise 2: %v is bound by %s %.4s, which it saw end", c, t.ID, digest)
		}
		if w.sentEnding(c, m.parent(t)) {
			w.t.Fatalf("promise 2: %v is bound by %s %.4s, though it left %s", c, t.ID, digest, t.Amends.ID)
		}
		signedByUs := func(other *terms) bool {
			return w.hasSigned(c.owner, other.digest) && m.signed[act{m.us, other.digest}]
		}
		for _, other := range m.line(t, signedByUs)[1:] {
			if states[other.digest] == "agreed" {
				w.t.Fatalf("promise 3: %v is bound by both %s %.4s and %s %.4s", c, t.ID, digest, other.ID, other.digest)
			}
		}
		for _, dropped := range t.Amends.Without {
			if !w.hasLeft(dropped, t.Amends.ID, t.Amends.Digest) {
				w.t.Fatalf("%v has %s %.4s in force without %s, which has not left", c, t.ID, digest, dropped)
			}
			w.reached["an amendment in force without a party"] = true
		}
		if parent := m.parent(t); parent != nil {
			w.reached["an amendment in force"] = true
			if m.parent(parent) != nil {
				w.reached["a second amendment in force"] = true
			}
		}
	}
}

// hasSigned reports whether the party itself, and not only a thief, has signed the terms.
func (w *world) hasSigned(p *party, digest string) bool {
	for _, s := range w.signatures {
		if s.by == p && s.digest == digest && !s.forged {
			return true
		}
	}
	return false
}

// hasLeft reports whether anyone with a party's key has sent an ending of some terms.
func (w *world) hasLeft(who, id, digest string) bool {
	return slices.ContainsFunc(slices.Concat(w.sent, w.posted), func(l letter) bool {
		r := w.read(l.data)
		lists := r.Body.Closes != nil && slices.Contains(*r.Body.Closes, digest)
		return r.From == who && (lists || r.Body.Target == "agreement:"+id)
	})
}

// sentEnding reports whether a clone has itself left terms, which may be nil.
func (w *world) sentEnding(c *clone, t *terms) bool {
	return t != nil && slices.ContainsFunc(w.records(c, "flyway/outbox"), func(r *record) bool {
		return r.Body.Closes != nil && slices.Contains(*r.Body.Closes, t.digest)
	})
}

// checkModel compares the states that a clone shows with the model's.
func (w *world) checkModel(c *clone, m *model, states map[string]string) {
	// The model does not know what was on file when a peer was unrecognized.
	if !w.recognizesAll(c) {
		return
	}
	for digest, t := range m.terms {
		want, got := m.state(t), states[digest]
		// Of several terms under one id, only those that bind have to be shown.
		hidden := got == "" && want != "agreed" && want != "disputed"
		if m.unsure(t) {
			continue
		}
		if got != want && !hidden {
			w.t.Fatalf("%v shows %s %.4s as %q, and the model has it %s", c, t.ID, digest, got, want)
		}
		if over(want) {
			c.sawEnd[digest] = true
		}
	}
}

// checkCoSigning makes a call that may co-sign, and holds an honest clone to rule 3.
func (w *world) checkCoSigning(c *clone, call func() error) {
	before := w.modelOf(c)
	if w.done(c, call()) {
		w.checkNewSignatures(c, before)
	}
}

// checkNewSignatures holds to rule 3 what an honest clone has signed since a model was made of it.
func (w *world) checkNewSignatures(c *clone, before *model) {
	if c.forges || c.owner == w.liar || !w.recognizesAll(c) {
		return
	}
	m := w.modelOf(c)
	for digest, t := range m.terms {
		ours := act{m.us, digest}
		if !m.signed[ours] || before.signed[ours] || m.unsure(t) {
			continue
		}
		if m.closed(t) {
			w.t.Fatalf("%v signed %s, which is closed", c, t.ID)
		}
		parent := m.parent(t)
		if parent != nil && parent.names(m.us) && !m.ready(parent) {
			w.t.Fatalf("rule 3: %v signed %s, whose parent has not taken effect", c, t.ID)
		}
		for _, other := range m.rivals(t) {
			if other != parent {
				w.t.Fatalf("rule 3: %v signed %s %.4s while its signature on %s %.4s stands", c, t.ID, digest, other.ID, other.digest)
			}
		}
	}
}

// comeToRest ends every theft, has everyone recognize everyone, and has the honest
// parties sync and deal with their agendas until nothing more is sent.
// The liar falls silent.
func (w *world) comeToRest() {
	w.t.Logf("coming to rest")
	w.urgent = true
	for _, p := range w.parties {
		w.mergeKeyless(p)
		w.merge(p)
		w.settle(p.main, func(*flyway.Draft) bool { return true })
		w.vouch(p)
		w.declareTheft(p)
		p.skew = 0
	}
	for _, p := range w.parties {
		for _, peer := range w.others(p) {
			w.recognize(p.main, peer.main)
		}
	}
	for round := 0; ; round++ {
		if round == 20 {
			w.t.Fatalf("the parties do not come to rest")
		}
		w.now = w.now.Add(time.Minute)
		w.deliverAll()
		w.check()
		for _, p := range w.honest() {
			w.sync(p.main)
		}
		// People are slower than syncs, so an agenda is read only when those are done.
		if len(w.posted) == 0 && !w.followAgendas() {
			return
		}
	}
}

// followAgendas has each honest party leave an agreement, if its agenda tells it to. It
// reports whether any did.
func (w *world) followAgendas() (acted bool) {
	for _, p := range w.honest() {
		for _, item := range must(p.main.Agenda(ctx, nil)) {
			if target, ok := strings.CutPrefix(item.Action, "flyway exit --target-type agreement --target"); ok {
				target = target[1:] // after a space, or an equals sign
				w.t.Logf("%v follows its agenda: %s: %s", p, item.Title, item.Action)
				_, err := p.main.Leave(ctx, nil, flyway.Exit{TargetType: "agreement", Target: target}, nil)
				if !w.done(p.main, err) {
					w.t.Fatalf("%v cannot do as its agenda says: %v", p, err)
				}
				w.reached["an exit that the agenda asked for"] = true
				p.main.changed = true
				acted = true
				break
			}
		}
	}
	return acted
}

// checkAtRest checks what must hold once nothing more is sent.
func (w *world) checkAtRest() {
	w.checkMovesAreKnown()
	w.check()
	w.checkSameInForce()
	w.checkNoneLost()
	w.checkNoReasonLeaked()
	w.checkObjectionsAreKnown()
}

// checkSameInForce checks the fourth promise: what binds one honest participant binds all.
func (w *world) checkSameInForce() {
	states, models := map[*party]map[string]string{}, map[*party]*model{}
	for _, p := range w.honest() {
		states[p], models[p] = w.states(p.main), w.modelOf(p.main)
	}
	for _, p := range w.honest() {
		for _, digest := range slices.Sorted(maps.Keys(states[p])) {
			t := models[p].terms[digest]
			for _, other := range w.honest() {
				theirs := states[other][digest]
				if states[p][digest] != "agreed" || theirs == "agreed" || !t.names(other.String()) {
					continue
				}
				// Nothing can make the liar vouch for a signature that only some had seen.
				if theirs != "closed" && (w.liarWithholds(models[p], t) || w.liarWithholds(models[other], t)) {
					continue
				}
				if theirs != "closed" && (w.olderHidesLiar(models[p], t) || w.olderHidesLiar(models[other], t)) {
					continue
				}
				// Nor can anything make it say that its offer descends from terms through a thief's.
				if theirs == "superseded" && w.liar != nil && w.thiefAmended(models[other], t) {
					continue
				}
				w.t.Fatalf("promise 4: %v has %s %.4s in force, and %v has it %q", p, t.ID, digest, other, theirs)
			}
		}
	}
}

// checkObjectionsAreKnown checks that an honest party's objection to a round that is still
// open shows in the thread of every honest participant that has that round.
func (w *world) checkObjectionsAreKnown() {
	// shown has the objectors that each party shows, by the digest of the terms.
	shown := map[*party]map[string][]flyway.DID{}
	for _, p := range w.honest() {
		shown[p] = map[string][]flyway.DID{}
		for _, thread := range testutil.Collect(w.t, p.main.Threads(ctx, flyway.ThreadFilter{})) {
			head, err := p.main.Inbox().Get(ctx, thread.Peer, p.did, thread.Head)
			open := slices.Contains([]inbox.ThreadState{"open", "objected", "incomplete"}, thread.State)
			if err != nil || !open || envelope.FinalTerms(head.Body()) == nil {
				continue
			}
			digest := envelope.FinalTerms(head.Body()).Digest()
			shown[p][digest] = []flyway.DID{}
			for _, o := range thread.Objections {
				shown[p][digest] = append(shown[p][digest], o.From)
			}
		}
	}
	for objector, rounds := range shown {
		// The key that signed an objection may have ended since, in a clone that lacked it.
		if len(objector.retired) > 0 {
			continue
		}
		for digest, objectors := range rounds {
			for other := range shown {
				theirs, hasRound := shown[other][digest]
				if !hasRound || other == objector || !slices.Contains(objectors, objector.did) {
					continue
				}
				// The liar may have sent terms to one that they do not name, or shown it a signature.
				if w.liar == nil && !slices.Contains(theirs, objector.did) {
					w.t.Fatalf("%v does not know that %v objects to %.4s", other, objector, digest)
				}
				w.reached["a shared objection"] = true
			}
		}
	}
}

// checkNoneLost checks that no gate still refuses a signal between honest parties.
func (w *world) checkNoneLost() {
	for _, l := range w.inFlight {
		r := w.read(l.data)
		_, err := w.party(l.to).main.Inbox().Verify(ctx, l.data)
		// An honest answer to a thief's signal has no subject in the owner's outbox.
		honest := w.party(l.from) != w.liar && w.party(l.to) != w.liar && !w.signatures[r.Signature.Signature].forged
		if honest && !errors.Is(err, inbox.ErrUnknownSubject) {
			w.t.Fatalf("the honest signal %v is lost: %v", r, err)
		}
	}
}

// checkNoReasonLeaked checks that privateReason is only in the exits that it was given for.
func (w *world) checkNoReasonLeaked() {
	for _, l := range w.sent {
		r := w.read(l.data)
		mayGiveReason := r.Body.Target == project || r.Body.TargetType == "peer" || w.party(l.from) == w.liar
		if !mayGiveReason && bytes.Contains(l.data, []byte(privateReason)) {
			w.t.Fatalf("%v gives away a private reason", r)
		}
	}
}

// liarWithholds reports whether the liar has not vouched for its signature on t or on an amendment of it.
func (w *world) liarWithholds(m *model, t *terms) bool {
	for _, s := range w.signatures {
		signed := m.terms[s.digest]
		if s.by == w.liar && s.unvouched && (s.digest == t.digest || signed != nil && signed.Amends.Digest == t.digest) {
			return true
		}
	}
	return false
}

// thiefAmended reports whether a thief has signed an amendment of t.
func (w *world) thiefAmended(m *model, t *terms) bool {
	for _, s := range w.signatures {
		if signed := m.terms[s.digest]; s.forged && signed != nil && signed.Amends.Digest == t.digest {
			return true
		}
	}
	return false
}

// A plainStore hides the methods that the index needs.
type plainStore struct{ store.Store }

// readWithoutIndex dismisses some reminders, and then asks the questions that the index narrows.
func (w *world) readWithoutIndex(c *clone) {
	for _, item := range must(c.Agenda(ctx, nil)) {
		// A move stays, so that it can be looked for at the end.
		if item.Key != "" && item.Kind != inbox.AgendaMoved && w.chance(1, 2) {
			testutil.Check(w.t, c.Dismiss(ctx, item.Key))
		}
	}
	opts := c.opts
	opts.Store = plainStore{opts.Store}
	answers := func(m *flyway.Murmuration) string {
		all := []any{
			testutil.Collect(w.t, m.Waiting(ctx)),
			must(m.Agenda(ctx, nil)),
			must(m.Agreements(ctx, inbox.AgreementFilter{})),
		}
		for _, id := range w.ids {
			a, _ := m.Agreement(ctx, id)
			all = append(all, a, testutil.Collect(w.t, m.Threads(ctx, flyway.ThreadFilter{ID: id})))
		}
		return string(must(json.Marshal(all)))
	}
	if got, want := answers(c.Murmuration), answers(must(flyway.Open(ctx, opts))); got != want {
		w.t.Fatalf("with the index, %v answers\n%s\nand without\n%s", c, got, want)
	}
}
