package simulator

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/proof"
)

// This file notes each approval as it is given, and holds everyone to the promise that the key
// alone cannot bind. None of it asks the library who has approved, or what a key's rule is.

// required is how many of its three people each rule asks for.
const required = 2

// A person has two keys, and must still count once.
type person struct {
	name string
	keys []*testutil.Person
}

// A rule has the names of the people who approve for a key. It is nil if none do.
type rule []string

// An approval is who has signed which statement.
type approval struct {
	by string
	people.Statement
}

// hire gives a party four people, so that each rule leaves one out.
func (w *world) hire(p *party, name string) {
	for i := range 4 {
		name := fmt.Sprint(name, i)
		p.people = append(p.people, &person{name, []*testutil.Person{
			testutil.NewPerson(name + "-desk"), testutil.NewPerson(name + "-laptop"),
		}})
	}
}

func (w *world) person(name string) *person {
	for _, p := range w.parties {
		if i := slices.IndexFunc(p.people, func(each *person) bool { return each.name == name }); i >= 0 {
			return p.people[i]
		}
	}
	panic("nobody has the name " + name)
}

func (w *world) someRule(p *party) *people.Rule {
	var all []people.Person
	for _, i := range w.random.Perm(len(p.people))[:3] {
		who := p.people[i]
		all = append(all, people.Person{Name: who.name, Keys: append(who.keys[0].Entry().Keys, who.keys[1].Entry().Keys...)})
	}
	return must(people.NewRule(all, required))
}

func namesIn(r *people.Rule) (names rule) {
	for _, who := range r.People() {
		names = append(names, who.Name)
	}
	return names
}

// ruleOf returns the rule of a clone's present key.
func (w *world) ruleOf(c *clone) rule { return w.rules[string(must(c.Identity(ctx)).Key().Public)] }

// A notingApprover notes each approval that a person gives in the world's list.
type notingApprover struct {
	w   *world
	who *person
	key *testutil.Person
}

func (a notingApprover) Approve(ctx context.Context, message []byte) ([]byte, error) {
	text, err := a.key.Approve(ctx, message)
	lines := strings.Split(string(message), "\n")
	given := approval{a.who.name, people.Statement{Act: people.Act(lines[1]), KeyID: lines[2], Digest: lines[3]}}
	a.w.approvals[string(text)] = given
	a.w.approvers[given.Statement] = append(a.w.approvers[given.Statement], given.by)
	return text, err
}

// metBy reports whether enough of a rule's people are among some names.
func (r rule) metBy(names []string) bool {
	absent := func(name string) bool { return !slices.Contains(names, name) }
	return r == nil || len(slices.DeleteFunc(slices.Clone(r), absent)) >= required
}

// coSigning returns what people approve for a co-signature.
func (w *world) coSigning(b block) people.Statement {
	return people.Statement{Act: people.CoSign, KeyID: b.KeyID, Digest: w.signatures[b.Signature].digest}
}

// approves reports whether some approvals are all that a co-signature needs.
func (w *world) approves(offered []carriedApproval, b block) bool {
	var names []string
	for _, a := range offered {
		labelled := people.Statement{Act: people.Act(a.Act), KeyID: a.KeyID, Digest: a.Digest}
		if given := w.approvals[a.Signature]; given.Statement == labelled && labelled == w.coSigning(b) {
			names = append(names, given.by)
		}
	}
	return w.rules[w.signatures[b.Signature].key].metBy(names)
}

// isApproved reports whether a signal carries the approvals that its own co-signature needs, if it has one.
func (w *world) isApproved(r *record) bool {
	return r.Body.AgreementSignature == block{} || w.approves(r.Body.Approvals, r.Body.AgreementSignature)
}

// The digests of a directive, an accept and an entry are hard to work out. So those go by what people were shown.

func directiveName(title string, to flyway.DID) string { return fmt.Sprint(title, " to ", to) }

func acceptName(subjectID string, to flyway.DID) string { return fmt.Sprint(subjectID, " of ", to) }

func entryName(e peers.KeyEntry) string {
	return fmt.Sprint(e.Sequence, e.Reason, e.PublicKey, e.Recovery, e.Vouches, e.At.UnixMilli())
}

func (w *world) noteShown(d *flyway.Draft) {
	switch d.Act { //nolint:exhaustive // the other digests are noted with the signatures
	case people.Entry:
		w.shown[entryName(d.Entry.Entry)] = d.Digest
	case people.Accept:
		w.shown[acceptName(d.SubjectID, d.To[0])] = d.Digest
	case people.Propose:
		for _, to := range d.To {
			w.shown[directiveName(d.Proposal.Title, to)] = d.Digest
		}
	}
}

// noteCompleted checks what a draft has become.
func (w *world) noteCompleted(c *clone, d *flyway.Draft, done *flyway.Completed) {
	w.t.Logf("  %v completes %.6s", c, d.ID)
	if c.keyless {
		w.t.Fatalf("%v has completed a draft", c)
	}
	if done.Sent != nil {
		if !w.ruleOf(c).metBy(w.approvers[d.Statement]) {
			w.t.Fatalf("%v has sent what only %v approved: %s", c, w.approvers[d.Statement], d.Title)
		}
		id := done.Sent.Signal.ID()
		if first := c.sentAs[d.ID]; first != "" && first != id {
			w.t.Fatalf("%v has sent one draft as %s and as %s: %s", c, first, id, d.Title)
		}
		c.sentAs[d.ID] = id
	}
	if r := c.rotation; d.Act == people.End && r != nil && r.draftID != "" {
		if w.rotationWaits(c) {
			w.t.Fatalf("%v has ended something, and its rotation still waits", c)
		}
		w.reached["a rotation that an ending voided"] = true
		c.rotation = nil
	}
	w.reached[fmt.Sprint("a completed draft: ", d.Act)] = true
	if d.Entry != nil {
		w.reached["a completed draft: entry, "+d.Entry.Entry.Reason] = true
	}
	w.noteKeys(c)
}

// checkApproved holds all that a clone counts to what people have approved.
func (w *world) checkApproved(c *clone) {
	if !w.hasPeople {
		return
	}
	for _, a := range w.agreements(c) {
		for _, s := range a.Signers {
			w.checkSigner(c.String(), a.Terms.Digest(), s.Key.ID, string(s.Key.Public), s.ApprovedBy)
		}
		if a.EffectiveState == inbox.AgreementAgreed && slices.ContainsFunc(a.Signers, func(s inbox.Signer) bool {
			return s.ApprovedBy != nil
		}) {
			w.reached["approved terms in force"] = true
		}
	}
	w.checkSignals(c)
	w.checkSentOnce(c)
	for _, p := range w.parties {
		if history, err := c.KeyHistory(ctx, p.did); w.allowed(err) {
			w.checkEntries(c, p, history)
		}
	}
}

// checkSigner checks a co-signature that someone counts, and the names that they give for it.
func (w *world) checkSigner(who, digest, keyID, key string, named []string) {
	r, gave := w.rules[key], w.approvers[people.Statement{Act: people.CoSign, KeyID: keyID, Digest: digest}]
	if !r.metBy(gave) {
		w.t.Fatalf("promise 5: %s counts the signature of %s on %.4s, which only %v approved", who, keyID, digest, gave)
	}
	wrong := func(name string) bool { return !slices.Contains(gave, name) || !slices.Contains(r, name) }
	if !r.metBy(named) || slices.ContainsFunc(named, wrong) {
		w.t.Fatalf("%s names %v as the approvers for %s of %.4s, and they were %v of %v", who, named, keyID, digest, gave, r)
	}
}

// checkAudited checks the signers that an auditor finds in an export.
func (w *world) checkAudited(p *proof.Proof, digest string) {
	for _, s := range p.Signers {
		// A thief's key may have the same id as its owner's.
		var keys []string
		for _, made := range w.signatures {
			if made.by.did == s.DID && made.digest == digest && w.keyIDs[made.key] == s.KeyID {
				keys = append(keys, made.key)
			}
		}
		slices.Sort(keys)
		if keys = slices.Compact(keys); len(keys) == 1 {
			w.checkSigner("an auditor", digest, s.KeyID, keys[0], s.ApprovedBy)
			w.reached["an export that names approvers"] = w.reached["an export that names approvers"] || s.ApprovedBy != nil
		}
	}
}

// checkSignals checks each valid final proposal in a clone's inbox, and each valid accept of one.
func (w *world) checkSignals(c *clone) {
	for _, result := range testutil.Collect(w.t, c.Check(ctx, flyway.Filter{})) {
		if result.Signal == nil || result.Refusal != nil || result.Signal.Envelope().Concludes() {
			continue
		}
		r := w.read(result.Signal.Envelope().InboxFile())
		needed := people.Statement{KeyID: r.Signature.KeyID}
		switch {
		case r.Body.AgreementSignature != block{}:
			needed = w.coSigning(r.Body.AgreementSignature)
		case r.Kind == string(envelope.KindProposal):
			needed.Act, needed.Digest = people.Propose, w.shown[directiveName(r.Body.Title, c.DID())]
		case r.Body.Decision == "accept":
			needed.Act, needed.Digest = people.Accept, w.shown[acceptName(r.Refs.ProposalID, c.DID())]
		default:
			continue
		}
		if !w.rules[w.signatures[r.Signature.Signature].key].metBy(w.approvers[needed]) {
			w.t.Fatalf("promise 5: %v takes %v, which only %v approved", c, r, w.approvers[needed])
		}
	}
}

// approvedSends returns how often a clone has sent each approved proposal or accept to each peer. It
// leaves out the answers that were forced, since that is how one asks to answer again.
func (w *world) approvedSends(c *clone) map[string]int {
	counts := map[string]int{}
	for _, r := range w.records(c, "flyway/outbox") {
		if a := r.Body.Approvals; a != nil && r.Kind != "notice" && r.Body.Signatures == nil && !w.forced[r.Refs.ProposalID] {
			counts[fmt.Sprint(a[0].Act, " ", a[0].KeyID, " ", a[0].Digest, " ", r.To, " ", r.Refs.ProposalID)]++
		}
	}
	return counts
}

// checkSentOnce requires that a clone has not sent again what it had on file. Two clones that
// have not heard of each other may each send a draft.
func (w *world) checkSentOnce(c *clone) {
	counts := w.approvedSends(c)
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		if counts[what] > max(1, c.mergedSends[what]) {
			w.t.Fatalf("%v has used the same approvals %d times: %s", c, counts[what], what)
		}
	}
}

// checkEntries checks the entries of a party's key history that a clone has followed.
func (w *world) checkEntries(c *clone, p *party, history []peers.KeyEntry) {
	ruleAt := func(n int) rule {
		return w.rules[string(must(base64.RawURLEncoding.DecodeString(history[n].PublicKey)))]
	}
	for n := 1; n < len(history); n++ {
		e := history[n]
		gave := w.approvers[people.Statement{Act: people.Entry, KeyID: history[n-1].KeyID, Digest: w.shown[entryName(e)]}]
		if e.EndorsedBy != "recovery" && !ruleAt(n-1).metBy(gave) || e.Approvers != nil && !ruleAt(n).metBy(gave) {
			w.t.Fatalf("promise 5: %v has followed entry %d of %v, which only %v approved", c, n, p, gave)
		}
	}
}

// olderHidesLiar reports whether older software may be the only one of two parties to hold the
// liar's approvals of t or of an amendment of it. It passes none on, and the liar need not.
func (w *world) olderHidesLiar(m *model, t *terms) bool {
	if w.older == nil || m.us != w.older.String() {
		return false
	}
	for _, s := range w.signatures {
		signed := m.terms[s.digest]
		if s.by == w.liar && w.rules[s.key] != nil && signed != nil && (s.digest == t.digest ||
			signed.Amends.Digest == t.digest) {
			return true
		}
	}
	return false
}
