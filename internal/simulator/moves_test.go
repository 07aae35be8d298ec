package simulator

import (
	"fmt"
	"slices"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
)

// These are the moves that anyone can make through the library.

const project = "shared"

// someID returns a new agreement id, or now and then one that was used before.
func (w *world) someID() string {
	if len(w.ids) > 0 && w.chance(1, 5) {
		return pickRecent(w, w.ids)
	}
	w.ids = append(w.ids, fmt.Sprint("id", len(w.ids)))
	return w.ids[len(w.ids)-1]
}

// someParties returns p and at least one other.
func (w *world) someParties(p *party) []flyway.DID {
	others := w.others(p)
	all := []flyway.DID{p.did}
	for _, i := range w.random.Perm(len(others))[:1+w.random.IntN(len(others))] {
		all = append(all, others[i].did)
	}
	return all
}

// propose has a clone propose new terms or, mostly, an amendment of some in force.
func (w *world) propose(c *clone) {
	parties := w.someParties(c.owner)
	var parent *agreement.Terms
	known := w.agreements(c)
	if w.chance(5, 6) {
		known = slices.DeleteFunc(known, func(a inbox.Agreement) bool { return a.EffectiveState != inbox.AgreementAgreed })
	}
	if len(known) > 0 && w.chance(5, 6) {
		parent = pick(w, known).Terms
		parties = parent.Participants()
		if added := pick(w, w.parties).did; !slices.Contains(parties, added) {
			parties = append(parties, added)
		}
	}
	w.proposeAmong(c, parties, parent)
}

// proposeAmong proposes terms with these participants. parent is nil for new terms.
func (w *world) proposeAmong(c *clone, parties []flyway.DID, parent *agreement.Terms, without ...flyway.DID) {
	draft := testutil.Draft(w.someID(), parties...)
	draft.Purpose = fmt.Sprint("Purpose ", w.random.IntN(1000))
	if w.chance(1, 3) {
		draft.ProjectID = project
	}
	if w.chance(1, 6) {
		draft.CreatedAt = w.now.Truncate(24 * time.Hour)
	}
	terms := must(agreement.New(draft))
	if parent != nil && parent.ID() != draft.ID {
		terms = must(terms.Amending(parent, without...))
	}
	w.send(c, terms)
}

// send proposes terms to all their other participants.
func (w *world) send(c *clone, terms *agreement.Terms) {
	var to []flyway.Recipient
	for _, id := range terms.Participants() {
		if id != c.DID() {
			to = append(to, flyway.Recipient{DID: id})
		}
	}
	w.t.Logf("%v proposes %s to %v, without %v", c, terms.ID(), terms.Participants(), terms.Without())
	w.checkCoSigning(c, func() error {
		proposal := flyway.Proposal{Type: "agreement", Title: terms.ID(), Body: "As discussed.", Agreement: terms}
		_, err := c.ProposeToAll(ctx, to, proposal, nil)
		return err
	})
}

// proposePromptly proposes, and has the others accept at once.
func (w *world) proposePromptly(c *clone) {
	w.propose(c)
	w.acceptAndSync()
}

// objectPromptly has a clone propose terms among all, and one of the others object at once.
func (w *world) objectPromptly(c *clone) {
	w.proposeAmongAll(c)
	w.deliverAll()
	objector := pick(w, w.others(c.owner)).main
	if all := w.received(objector); len(all) > 0 {
		w.respond(objector, all[len(all)-1], flyway.Object, false)
	}
}

func (w *world) proposeAmongAll(c *clone) {
	parties := []flyway.DID{c.DID()}
	for _, p := range w.others(c.owner) {
		parties = append(parties, p.did)
	}
	w.proposeAmong(c, parties, nil)
}

// finalProposals keeps the proposals of final terms, oldest first.
func finalProposals(signals []*flyway.Signal) []*flyway.Signal {
	signals = slices.DeleteFunc(signals, func(s *flyway.Signal) bool {
		return envelope.FinalTerms(s.Body()) == nil || s.Envelope().Concludes()
	})
	slices.SortStableFunc(signals, func(a, b *flyway.Signal) int { return a.SentAt().Compare(b.SentAt()) })
	return signals
}

// received returns the final proposals in a clone's inbox.
func (w *world) received(c *clone) []*flyway.Signal {
	var signals []*flyway.Signal
	for _, r := range testutil.Collect(w.t, c.Check(ctx, flyway.Filter{})) {
		if r.Signal != nil {
			signals = append(signals, r.Signal)
		}
	}
	return finalProposals(signals)
}

// proposed returns the final proposals in a clone's outbox.
func (w *world) proposed(c *clone) []*flyway.Signal { return finalProposals(w.outbox(c)) }

// outbox returns the valid signals that a clone has sent.
func (w *world) outbox(c *clone) (signals []*flyway.Signal) {
	for _, d := range testutil.Collect(w.t, c.Outbox(ctx, flyway.Filter{})) {
		if d.Signal != nil {
			signals = append(signals, d.Signal)
		}
	}
	return signals
}

// answer answers any proposal, also one that is answered or over.
func (w *world) answer(c *clone) {
	if all := w.received(c); len(all) > 0 {
		decision := pick(w, []envelope.Decision{
			flyway.Accept, flyway.Accept, flyway.Accept, flyway.Object, flyway.Object, flyway.Withdraw,
		})
		w.respond(c, pickRecent(w, all), decision, w.chance(1, 2))
	}
}

func (w *world) respond(c *clone, subject *flyway.Signal, decision envelope.Decision, force bool) {
	w.t.Logf("%v answers %v with %s", c, w.read(subject.Envelope().InboxFile()), decision)
	c.changed = true
	w.forced[subject.ID()] = w.forced[subject.ID()] || force
	w.checkCoSigning(c, func() error {
		response := flyway.Response{Decision: decision, Reason: "Because."}
		_, err := c.Respond(ctx, subject, response, &flyway.SendOptions{Force: force})
		return err
	})
}

func (w *world) acceptAll(c *clone) {
	for _, subject := range testutil.Collect(w.t, c.Waiting(ctx)) {
		if subject.Kind() == envelope.KindProposal {
			w.respond(c, subject, flyway.Accept, false)
		}
	}
}

// sync resends first, because the time of a retry is random.
func (w *world) sync(c *clone) {
	c.changed = true
	testutil.Collect(w.t, c.ResendAll(ctx, flyway.DID{}, nil))
	waiting := w.drafts(c)
	for _, done := range must(c.Sync(ctx)).Completed {
		w.reached["a draft that sync completed"] = true
		// One that had a problem may have lost it, when an earlier one was completed.
		if i := slices.IndexFunc(waiting, func(d *flyway.Draft) bool { return d.ID == done.DraftID && d.Ready() }); i >= 0 {
			w.noteCompleted(c, waiting[i], done)
		}
	}
	w.noteKeys(c)
}

func (w *world) conclude(c *clone) {
	if len(w.ids) > 0 {
		id := pickRecent(w, w.ids)
		w.t.Logf("%v concludes %s", c, id)
		_, err := c.Conclude(ctx, id, nil, nil)
		w.done(c, err)
	}
}

// handOver writes the file that one of a clone's accepts gives, and hands it to a peer.
func (w *world) handOver(c *clone) {
	accepts := slices.DeleteFunc(w.outbox(c), func(s *flyway.Signal) bool { return s.Kind() != envelope.KindRespond })
	if len(accepts) == 0 {
		return
	}
	w.t.Logf("%v writes a file", c)
	if file, err := c.Materialize(ctx, pickRecent(w, accepts)); w.allowed(err) {
		w.handFile(pick(w, pick(w, w.others(c.owner)).clones()), must(c.opts.Store.Get(ctx, file.Path, 1<<20)))
	}
}

// leave has a clone leave a peer, the project or an agreement.
func (w *world) leave(c *clone) {
	var to []flyway.Recipient
	e := flyway.Exit{TargetType: envelope.TargetAgreement, Reason: "A reason for all."}
	proposals := append(w.received(c), w.proposed(c)...)
	switch roll := w.random.IntN(8); {
	case roll < 2 || len(proposals) == 0:
		to = []flyway.Recipient{{DID: pick(w, w.others(c.owner)).did}}
		e = pick(w, []flyway.Exit{{TargetType: envelope.TargetPeer}, {TargetType: envelope.TargetProject, Target: project}})
		e.Reason = privateReason
	case roll < 4:
		e.Target = pick(w, proposals).ID()
	default:
		e.Target = pick(w, w.ids)
	}
	w.t.Logf("%v leaves %s %s %v", c, e.TargetType, e.Target, to)
	_, err := c.Leave(ctx, to, e, nil)
	w.done(c, err)
}

func (w *world) withdraw(c *clone) {
	if all := w.proposed(c); len(all) > 0 {
		proposal := pickRecent(w, all)
		w.t.Logf("%v withdraws %v", c, w.read(proposal.Envelope().InboxFile()))
		_, err := c.Withdraw(ctx, proposal.ID(), "", nil, nil)
		w.done(c, err)
	}
}

// deliverSome offers a few letters, each to either clone of its recipient.
func (w *world) deliverSome() {
	for n := 1 + w.random.IntN(5); n > 0 && len(w.inFlight) > 0; n-- {
		i := w.random.IntN(len(w.inFlight))
		if l := w.inFlight[i]; w.offer(pick(w, w.party(l.to).clones()), l) {
			w.inFlight = slices.Delete(w.inFlight, i, i+1)
		}
	}
}

// repeat writes any earlier letter into an inbox with no check, as a merge does.
func (w *world) repeat() {
	if len(w.sent) > 0 {
		l := pickRecent(w, w.sent)
		c := pick(w, w.party(l.to).clones())
		w.t.Logf("%v finds %v", c, w.read(l.data))
		must(transport.ToStore(c.opts.Store).Deliver(ctx, transport.Parcel{From: l.from, To: l.to, Data: l.data}))
		c.changed = true
	}
}

// acceptAndSync lets everyone consent and sync for a while, so that terms often take effect.
func (w *world) acceptAndSync() {
	w.deliverAll()
	for _, p := range w.parties {
		w.acceptAll(p.main)
	}
	for range pick(w, []int{0, 1, 1, 1, 2}) {
		w.deliverAll()
		for _, p := range w.parties {
			w.sync(p.main)
		}
	}
	if w.chance(2, 3) {
		w.deliverAll()
	}
}

func (w *world) setClock() {
	p := pick(w, w.parties)
	p.skew = pick(w, []time.Duration{0, 0, -5 * time.Hour, -time.Minute, time.Minute, 5 * time.Hour, 30 * time.Hour})
	w.t.Logf("%v's clock is off by %v", p, p.skew)
}
