package flyway_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A world is four murmurations, the thieves of their keys, and a network that
// delivers when rapid says so.
type world struct {
	t        *rapid.T
	clock    *testutil.Clock
	citizens []*citizen
	inFlight []transport.Parcel
	keys     map[string]sign.Signer // by public key
	// signed has the terms digests that each owner really co-signed.
	signed map[flyway.DID]map[string]bool
	// forged has the digests of thieves' signals, and of the terms that they touch.
	forged map[string]bool
	ids    []string
}

type citizen struct {
	member
	recovery sign.Signer
	// thief, if set, has a copy of the records and the key, and has not been found out.
	thief *flyway.Murmuration
	// retired are copies that hold an ended key.
	retired []*flyway.Murmuration
}

func (*world) Name() string { return "test" }

func (w *world) Deliver(_ context.Context, p transport.Parcel) (transport.Receipt, error) {
	w.inFlight = append(w.inFlight, p)
	return transport.Receipt{State: transport.Accepted}, nil
}

func newWorld(t *rapid.T) *world {
	w := &world{t: t, clock: &testutil.Clock{}, keys: map[string]sign.Signer{}, signed: map[flyway.DID]map[string]bool{}, forged: map[string]bool{}}
	var members []member
	for _, name := range []string{"a", "b", "c", "d"} {
		m := create(t, profile(name), flyway.Options{Signer: w.newKey(), Transport: w, Now: w.clock.Now})
		m.Signer, m.SignerFor = nil, func(_ context.Context, key sign.Key) (sign.Signer, error) { return w.keys[string(key.Public)], nil }
		m.Murmuration = must(flyway.Open(ctx, m.Options))
		c := &citizen{member: m, recovery: w.newKey()}
		must(c.CommitRecovery(ctx, c.recovery.Public(), nil))
		w.citizens, members, w.signed[c.DID()] = append(w.citizens, c), append(members, m), map[string]bool{}
	}
	acquaint(t, members...)
	return w
}

func (w *world) newKey() sign.Signer {
	key := testutil.Signer(fmt.Sprint("machine ", len(w.keys)))
	w.keys[string(key.Public())] = key
	return key
}

func (w *world) pick(label string) *citizen { return rapid.SampledFrom(w.citizens).Draw(w.t, label) }

func (w *world) others(c *citizen) []*citizen {
	return slices.DeleteFunc(slices.Clone(w.citizens), func(other *citizen) bool { return other == c })
}

func (w *world) pair() (from, to *citizen) {
	from = w.pick("from")
	return from, rapid.SampledFrom(w.others(from)).Draw(w.t, "to")
}

func (w *world) citizen(id flyway.DID) *citizen {
	return w.citizens[slices.IndexFunc(w.citizens, func(c *citizen) bool { return c.DID() == id })]
}

// allowed fails the test unless a step worked, or was refused by a rule.
func (w *world) allowed(err error) bool {
	w.t.Helper()
	for _, rule := range []error{inbox.ErrNotAllowed, inbox.ErrAgreementExists, inbox.ErrIncomplete, inbox.ErrNotFound, peers.ErrUnrecognized} {
		if errors.Is(err, rule) {
			return false
		}
	}
	testutil.Check(w.t, err)
	return true
}

func (c *citizen) copy() *flyway.Murmuration {
	opts := c.Options
	opts.Store = store.NewMemory()
	must(store.Copy(ctx, opts.Store, c.Store))
	return must(flyway.Open(ctx, opts))
}

// states is all that a murmuration reports of its threads and agreements.
func (w *world) states(m *flyway.Murmuration) string {
	var all []string
	for _, t := range testutil.Collect(w.t, m.Threads(ctx, flyway.ThreadFilter{Exits: true})) {
		all = append(all, fmt.Sprintln(t.ID, t.Peer, t.State, t.Turn, t.Waiting))
	}
	for _, a := range must(m.Agreements(ctx, inbox.AgreementFilter{})) {
		all = append(all, fmt.Sprintln(a.ID, a.EffectiveState))
	}
	return strings.Join(all, "")
}

func (w *world) terms(parties []flyway.DID) flyway.Proposal {
	id := fmt.Sprint("id", len(w.ids))
	w.ids = append(w.ids, id)
	return flyway.Proposal{Type: "agreement", Title: id, Body: "As discussed.", Agreement: must(agreement.New(testutil.Draft(id, parties...)))}
}

// propose starts an agreement among some, or amends one.
func (w *world) propose(*rapid.T) {
	c := w.pick("proposer")
	parties := []flyway.DID{c.DID()}
	for _, other := range rapid.Permutation(w.others(c)).Draw(w.t, "others")[:rapid.IntRange(1, 3).Draw(w.t, "count")] {
		parties = append(parties, other.DID())
	}
	p := w.terms(parties)
	if held := must(c.Agreements(ctx, inbox.AgreementFilter{})); len(held) > 0 && rapid.Bool().Draw(w.t, "amends") {
		if earlier := rapid.SampledFrom(held).Draw(w.t, "earlier"); earlier.Terms != nil {
			parties, p = earlier.Participants, w.terms(earlier.Participants)
			p.Agreement = must(p.Agreement.Amending(earlier.Terms))
		}
	}
	var to []flyway.Recipient
	for _, id := range parties {
		if id != c.DID() {
			to = append(to, flyway.Recipient{DID: id})
		}
	}
	if sent, err := c.ProposeToAll(ctx, to, p, nil); w.allowed(err) {
		w.signed[c.DID()][envelope.FinalTerms(sent.Signal.Body()).Digest()] = true
	}
	if rapid.Bool().Draw(w.t, "promptly") {
		w.runOn()
	}
}

// answer has a murmuration answer what waits for it, and returns the terms that it co-signed.
func (w *world) answer(m *flyway.Murmuration, consent bool) (sent []*flyway.Signal, terms []string) {
	for _, subject := range testutil.Collect(w.t, m.Waiting(ctx)) {
		r := flyway.Response{Decision: flyway.Dispute, Reason: "No."}
		if subject.Kind() == envelope.KindProposal {
			r.Decision = map[bool]envelope.Decision{true: flyway.Accept, false: flyway.Object}[consent]
		}
		if s, err := m.Respond(ctx, subject, r, nil); w.allowed(err) {
			if sent = append(sent, s.Signal); r.Decision == flyway.Accept {
				terms = append(terms, envelope.FinalTerms(subject.Body()).Digest())
			}
		}
	}
	return sent, terms
}

func (w *world) respond(c *citizen, consent bool) {
	_, terms := w.answer(c.Murmuration, consent)
	for _, digest := range terms {
		w.signed[c.DID()][digest] = true
	}
}

// deliver offers a parcel to its recipient's gate. One that is refused stays in flight.
func (w *world) deliver(i int) {
	p := w.inFlight[i]
	_, _, err := w.citizen(p.To).Inbox().Receive(ctx, p.Data)
	if _, refused := errors.AsType[*inbox.Refusal](err); !refused {
		testutil.Check(w.t, err)
		w.inFlight = slices.Delete(w.inFlight, i, i+1)
	}
}

func (w *world) deliverAll() {
	for i := len(w.inFlight) - 1; i >= 0; i-- {
		w.deliver(i)
	}
}

func (w *world) concludeAll() {
	for _, c := range w.citizens {
		for _, id := range must(c.Inbox().Unconcluded(ctx)) {
			_, err := c.Conclude(ctx, id, nil, nil)
			w.allowed(err)
		}
	}
}

// runOn lets everyone consent and conclude, so that agreements are often in force.
func (w *world) runOn() {
	w.deliverAll()
	for _, c := range w.citizens {
		w.respond(c, true)
	}
	for range 2 {
		w.deliverAll()
		w.concludeAll()
	}
}

func (w *world) recognizes(c, peer *citizen) bool {
	_, err := must(c.Peers().Load(ctx)).Peer(ctx, peer.DID())
	return err == nil
}

// follow has everyone who recognizes a citizen recognize it again, with no force.
func (w *world) follow(c *citizen) {
	for _, peer := range w.others(c) {
		if w.recognizes(peer, c) {
			must(peer.Recognize(ctx, must(c.Identity(ctx)), nil))
		}
	}
}

func (w *world) rotate(t *rapid.T) {
	c := w.pick("rotating")
	if c.thief != nil {
		return
	}
	w.follow(c)
	var before []string
	for _, each := range w.citizens {
		before = append(before, w.states(each.Murmuration))
	}
	c.retired = append(c.retired, c.copy())
	must(c.Rotate(ctx, &flyway.RotateOptions{Next: w.newKey()}))
	if rapid.Bool().Draw(t, "followed at once") {
		w.follow(c)
	}
	for i, each := range w.citizens {
		if after := w.states(each.Murmuration); after != before[i] {
			t.Fatalf("after %s rotated, %s went from\n%sto\n%s", c.DID(), each.DID(), before[i], after)
		}
	}
}

// forge has a copy of a citizen sign what it can, and notes all of it.
func (w *world) forge(m *flyway.Murmuration, peer flyway.DID) (sent []*flyway.Signal) {
	sent, terms := w.answer(m, true)
	note := func(s *flyway.Sent, err error) {
		if w.allowed(err) {
			for _, each := range append(s.Others, s) {
				sent = append(sent, each.Signal)
			}
		}
	}
	note(m.Propose(ctx, peer, w.terms([]flyway.DID{m.DID(), peer}), nil))
	if rapid.Bool().Draw(w.t, "and exits") {
		note(m.Exit(ctx, peer, flyway.Exit{TargetType: "peer", Reason: "Forged."}, nil))
	}
	for _, s := range sent {
		if final := envelope.FinalTerms(s.Body()); final != nil {
			terms = append(terms, final.Digest())
		}
		w.forged[s.Envelope().Digest()] = true
		if s.Kind() == envelope.KindExit {
			w.forged["an exit by "+m.DID().String()] = true
		}
	}
	for _, digest := range terms {
		w.forged[digest] = true
	}
	return sent
}

func (w *world) steal(t *rapid.T) {
	c, peer := w.pair()
	if c.thief == nil {
		w.follow(c)
		c.thief = c.copy()
	}
	if rapid.Bool().Draw(t, "the thief rotates") && w.recognizes(peer, c) {
		must(c.thief.Rotate(ctx, &flyway.RotateOptions{Next: w.newKey()}))
		must(peer.Recognize(ctx, must(c.thief.Identity(ctx)), nil))
	}
	w.forge(c.thief, peer.DID())
	if rapid.Bool().Draw(t, "promptly") {
		w.runOn()
	}
}

// takeBack has an owner return with the recovery key.
func (w *world) takeBack(c *citizen) {
	must(c.Rotate(ctx, &flyway.RotateOptions{Next: w.newKey(), Recovery: c.recovery, Stolen: true}))
	w.follow(c)
	must(c.thief.Rotate(ctx, &flyway.RotateOptions{Next: w.newKey()}))
	for _, peer := range w.others(c) {
		if !w.recognizes(peer, c) {
			continue
		}
		_, _ = peer.Recognize(ctx, must(c.thief.Identity(ctx)), nil) // refused, or taken for a stale copy
		if pinned := must(must(peer.Peers().Load(ctx)).Peer(ctx, c.DID())); !pinned.Key.Equal(must(c.Identity(ctx)).Key()) {
			w.t.Fatalf("the thief took %s back from its owner", c.DID())
		}
	}
	c.retired, c.thief = append(c.retired, c.thief), nil
}

// useEndedKey writes straight into a peer's inbox, as a merge would.
func (w *world) useEndedKey(t *rapid.T) {
	c, peer := w.pair()
	if len(c.retired) == 0 || c.thief != nil || !w.recognizes(peer, c) {
		return
	}
	w.follow(c)
	flying := len(w.inFlight)
	for _, s := range w.forge(rapid.SampledFrom(c.retired).Draw(t, "copy"), peer.DID()) {
		if to := w.citizen(s.To()); w.recognizes(to, c) {
			must(inbox.Drop(ctx, to.Store, s.Envelope().InboxFile()))
			if got, err := to.Inbox().Get(ctx, c.DID(), to.DID(), s.ID()); err == nil {
				t.Fatalf("an ended key signed %s, and it is %s", s.ID(), got.Standing())
			}
		}
	}
	w.inFlight = w.inFlight[:flying]
}

// A plainStore hides the methods that the index needs.
type plainStore struct{ store.Store }

func (w *world) actions() map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"propose": w.propose, "propose more": w.propose, "rotate": w.rotate, "steal": w.steal, "use an ended key": w.useEndedKey,
		"work in two clones": w.workApart,
		"tension": func(*rapid.T) {
			from, to := w.pair()
			_, err := from.Tension(ctx, to.DID(), overrun, nil)
			w.allowed(err)
		},
		"respond":  func(t *rapid.T) { w.respond(w.pick("responder"), rapid.IntRange(0, 3).Draw(t, "mood") > 0) },
		"conclude": func(*rapid.T) { w.concludeAll() },
		"deliver": func(t *rapid.T) {
			for n := rapid.IntRange(1, 4).Draw(t, "parcels"); n > 0 && len(w.inFlight) > 0; n-- {
				w.deliver(rapid.IntRange(0, len(w.inFlight)-1).Draw(t, "parcel"))
			}
		},
		"exit": func(t *rapid.T) {
			from, to := w.pair()
			e := flyway.Exit{TargetType: "peer"}
			if len(w.ids) > 0 && rapid.Bool().Draw(t, "from one agreement") {
				e = flyway.Exit{TargetType: "agreement", Target: rapid.SampledFrom(w.ids).Draw(t, "id")}
			}
			_, err := from.Exit(ctx, to.DID(), e, nil)
			w.allowed(err)
		},
		"withdraw": func(t *rapid.T) {
			c := w.pick("withdrawing")
			if sent := testutil.Collect(t, c.Outbox(ctx, flyway.Filter{})); len(sent) > 0 {
				// Ids are random, so the choice goes by date.
				slices.SortFunc(sent, func(a, b transport.Delivery) int { return a.Signal.SentAt().Compare(b.Signal.SentAt()) })
				_, err := c.Withdraw(ctx, sent[rapid.IntRange(0, len(sent)-1).Draw(t, "signal")].Signal.ID(), "", nil, nil)
				w.allowed(err)
			}
		},
		"recover": func(*rapid.T) {
			if c := w.pick("owner"); c.thief != nil {
				w.takeBack(c)
			}
		},
		"unrecognize or recognize": func(t *rapid.T) {
			c, peer := w.pair()
			if !w.recognizes(c, peer) {
				if peer.thief == nil {
					must(c.Recognize(ctx, must(peer.Identity(ctx)), nil))
				}
				return
			}
			before := must(json.Marshal(effectiveStates(c.Murmuration)))
			must(c.Unrecognize(ctx, peer.DID(), ""))
			if after := must(json.Marshal(effectiveStates(c.Murmuration))); !bytes.Equal(before, after) {
				t.Fatalf("a withdrawal took %s from %s to %s", c.DID(), before, after)
			}
		},
		"read without the index": func(t *rapid.T) {
			c := w.pick("reader")
			opts := c.Options
			opts.Store = plainStore{c.Store}
			plain := must(flyway.Open(ctx, opts))
			for _, read := range []func(*flyway.Murmuration) string{w.states, w.lookUps} {
				if got, want := read(c.Murmuration), read(plain); got != want {
					t.Fatalf("with the index\n%s\nand without\n%s", got, want)
				}
			}
		},
	}
}

func effectiveStates(m *flyway.Murmuration) map[string]inbox.AgreementState {
	all := map[string]inbox.AgreementState{}
	for _, a := range must(m.Agreements(ctx, inbox.AgreementFilter{})) {
		all[a.ID] = a.EffectiveState
	}
	return all
}

// lookUps asks the questions that the index narrows.
func (w *world) lookUps(m *flyway.Murmuration) string {
	answers := []any{testutil.Collect(w.t, m.Waiting(ctx)), must(m.Agenda(ctx, nil))}
	for _, id := range w.ids {
		a, _ := m.Agreement(ctx, id)
		answers = append(answers, a, testutil.Collect(w.t, m.Threads(ctx, flyway.ThreadFilter{ID: id})))
	}
	return string(must(json.Marshal(answers)))
}

// settle finds every thief out, restores all trust, and delivers all that can be.
func (w *world) settle() {
	for _, c := range w.citizens {
		if c.thief != nil {
			w.takeBack(c)
		}
	}
	for _, c := range w.citizens {
		for _, peer := range w.others(c) {
			must(peer.Recognize(ctx, must(c.Identity(ctx)), nil))
		}
	}
	for range 2 {
		for _, c := range w.citizens {
			testutil.Collect(w.t, c.ResendAll(ctx, flyway.DID{}, nil))
		}
		w.deliverAll()
		w.concludeAll()
	}
	w.deliverAll()
}

func (w *world) checkSignals() {
	for _, c := range w.citizens {
		for _, r := range testutil.Collect(w.t, c.Check(ctx, flyway.Filter{})) {
			forged := w.forged[r.Unverified.Digest()]
			if forged && r.Standing != sign.Disowned && r.Standing != sign.Stray && r.Standing != sign.Held && r.Standing != "" || !forged && r.Signal == nil {
				w.t.Fatalf("%s has %s as %q (%v); forged: %v", c.DID(), r.Path, r.Standing, r.Refusal, forged)
			}
		}
	}
	for _, p := range w.inFlight {
		// An honest answer to a thief's signal has no subject in the owner's outbox.
		if _, err := w.citizen(p.To).Inbox().Verify(ctx, p.Data); !w.forged[must(envelope.Parse(p.Data)).Digest()] && !errors.Is(err, inbox.ErrUnknownSubject) {
			w.t.Fatalf("the honest signal %s from %s is lost: %v", p.ID, p.From, err)
		}
	}
}

func (w *world) checkAgreements() {
	for _, c := range w.citizens {
		for _, a := range must(c.Agreements(ctx, inbox.AgreementFilter{})) {
			if a.Terms == nil {
				w.t.Fatalf("%s has the invalid %s: %s", c.DID(), a.ID, a.Issue)
			}
			touched := false
			for _, id := range a.Participants {
				if a.EffectiveState == inbox.AgreementAgreed && !w.signed[id][a.Terms.Digest()] {
					w.t.Fatalf("%s holds %s bound by %s, which it never signed", c.DID(), id, a.ID)
				}
				touched = touched || w.forged["an exit by "+id.String()]
			}
			// A thief's signals reach some parties and not others.
			if touched || w.touchedByThief(c, a) {
				continue
			}
			for _, id := range a.Participants {
				if theirs := must(w.citizen(id).Agreement(ctx, a.ID)); theirs.EffectiveState != a.EffectiveState {
					w.t.Fatalf("%s sees %s as %s, and %s as %s", c.DID(), a.ID, a.EffectiveState, id, theirs.EffectiveState)
				}
			}
		}
	}
}

// touchedByThief reports whether a thief signed an agreement, or another in its line of amendments.
func (w *world) touchedByThief(c *citizen, a inbox.Agreement) bool {
	root := func(c *citizen, a inbox.Agreement) string {
		for a.Amends != "" {
			earlier, err := c.Agreement(ctx, a.Amends)
			if err != nil {
				return a.Amends
			}
			a = earlier
		}
		return a.ID
	}
	for _, holder := range w.citizens {
		for _, id := range w.ids {
			if other, err := holder.Agreement(ctx, id); err == nil && w.forged[other.Terms.Digest()] && root(holder, other) == root(c, a) {
				return true
			}
		}
	}
	return false
}

func TestFourMurmurationsThroughRotationsTheftsAndWithdrawals(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		actions := w.actions()
		names := slices.Sorted(maps.Keys(actions))
		for range rapid.IntRange(4, 16).Draw(t, "steps") {
			actions[rapid.SampledFrom(names).Draw(t, "action")](t)
		}
		w.settle()
		w.checkSignals()
		w.checkAgreements()
	})
}
