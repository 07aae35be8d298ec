package keyring

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// This file says which entries of a history its people have approved.
//
// Under a rule, an entry needs the endorsement of the key before it and that rule's approvals,
// or else the recovery key. An entry that sets a rule also needs the new rule's approvals.
// Without those, whoever stole the key could give it a made-up past, with a vouch list of
// their own, and still match the real fingerprint.
//
// Approvals lie outside the entries, so they change no digest and never make a fork.

// ruleField is the name of the rule in an entry, and of its digest in an entity statement.
const ruleField = "approvers"

// Needs are the approvals that one entry takes.
type Needs struct {
	Statement people.Statement
	// InForce is the rule before the entry, unless the recovery key endorses it. New is the rule
	// that it sets. Either may be nil.
	InForce, New *people.Rule
}

// Any reports whether anybody has to approve.
func (n Needs) Any() bool { return n.InForce.Required()+n.New.Required() > 0 }

// Count returns those of some approvals that count under either rule, and whether they are enough.
func (n Needs) Count(offered []people.Approval) (names []string, counted []people.Approval, enough bool) {
	enough = true
	for _, rule := range []*people.Rule{n.InForce, n.New} {
		t := rule.Count(n.Statement, offered)
		enough = enough && t.Enough()
		for i, a := range t.Approvals {
			if !slices.Contains(counted, a) {
				counted = append(counted, a)
			}
			if !slices.Contains(names, t.Names[i]) {
				names = append(names, t.Names[i])
			}
		}
	}
	return names, counted, enough
}

// NeedsOf returns what entry n takes.
func (h *History) NeedsOf(n int) Needs { return needs(h.Entries[n-1], h.Entries[n]) }

func needs(before, e Entry) Needs {
	n := Needs{Statement: people.Statement{Act: people.Entry, KeyID: before.Key.ID, Digest: e.content.String()}}
	if e.Endorser != ByRecovery {
		n.InForce = before.Rule
	}
	if e.SetsRule {
		n.New = e.Rule
	}
	return n
}

// NeedsFor returns what the entry for a change would take. It signs nothing. No approval
// makes up for a missing endorsement, so none under the rule in force is asked for then.
func (h *History) NeedsFor(c Change) (Needs, error) {
	digest, err := DigestOf(h.content(c))
	endorser := h.EndorserOf(c)
	n := needs(h.Head(), Entry{content: digest, Endorser: endorser, Rule: c.Rule, SetsRule: c.Rule != nil})
	if endorser == Nobody {
		n.InForce = nil
	}
	return n, err
}

// readRule reads the rule that an entry sets, if it sets one.
func (e *Entry) readRule(f *record.Field) {
	if !f.Present() {
		return
	}
	e.SetsRule, e.Rule = true, nil
	var rule people.Rule
	if err := rule.UnmarshalJSON(jsonv.Marshal(f.Value())); err != nil {
		f.Fail("is an %v", err)
	} else if rule.Required() > 0 {
		e.Rule = &rule
	}
}

// checkRule refuses an entry that would give a key a second rule, or approvals a second use.
func (e *Entry) checkRule(owner did.DID, sameKey bool) error {
	if e.SetsRule && sameKey {
		return errors.New("it sets a rule, which only an entry that changes the key may do")
	}
	name, ours := strings.CutPrefix(e.Key.ID, owner.String()+"#")
	if e.Rule != nil && (!ours || !record.ValidID(name)) {
		return fmt.Errorf("under a rule, the id of its key must be %s# and an id, not %s",
			owner, record.Quote(e.Key.ID))
	}
	return nil
}

// weigh gives an entry those of the offered approvals that count for it.
func (e *Entry) weigh(before Entry, offered map[people.Statement][]people.Approval) {
	n := needs(before, *e)
	var enough bool
	e.ApprovedBy, e.approvals, enough = n.Count(offered[n.Statement])
	e.Unapproved = !enough || n.InForce != nil && e.Endorser == Nobody
}

// Approvals returns those that count for the history's entries.
func (h *History) Approvals() (all []people.Approval) {
	for i := range h.Entries {
		all = append(all, h.Entries[i].approvals...)
	}
	return all
}

// WithApprovals returns the history as it is with these approvals in place of its own.
func (h *History) WithApprovals(all []people.Approval) *History {
	offered := carried.ByStatement(all)
	with := &History{DID: h.DID, Entries: slices.Clone(h.Entries), Pending: h.Pending}
	for n := 1; n < len(with.Entries); n++ {
		with.Entries[n].weigh(with.Entries[n-1], offered)
	}
	return with
}

// FirstUnapproved returns the number of the first entry that lacks approvals, or 0. trusted is
// a key that is known, with its rule, to be the identity's. It may be the zero key.
//
// A key without a rule answers for all the entries up to its own. One with a rule does not,
// since it can sign alone: its people answer for those before the entry that set their rule.
func (h *History) FirstUnapproved(trusted sign.Key) int {
	from := h.Since(trusted)
	if from < 0 || h.Entries[from].Rule == nil {
		from++
	} else {
		for !h.Entries[from].SetsRule {
			from--
		}
	}
	for _, e := range h.Entries[from:] {
		if e.Unapproved {
			return e.Sequence
		}
	}
	return 0
}

// Bypassed returns the number of an entry that a key of the history made without the approvals
// that it needed, or 0. Honest software makes none, except to replace a lost key. That removes
// the rule, and each peer has to confirm it and so all before it. So the search ends there.
func (h *History) Bypassed() (first int) {
	for _, e := range slices.Backward(h.Entries) {
		if e.Endorser == Nobody && e.SetsRule && e.Rule == nil {
			break
		}
		if e.Unapproved {
			first = e.Sequence
		}
	}
	return first
}

// Lacks says what an unapproved entry lacks, as a clause about its owner.
func Lacks(n int) string {
	return fmt.Sprintf("entry %d of its key history lacks the approvals of its people", n)
}

// Rule returns the rule of a key, or nil if it has none. That holds for the key's whole life.
func (r *Ring) Rule(key sign.Key) *people.Rule {
	if n := r.History.Since(key); n >= 0 {
		return r.History.Entries[n].Rule
	}
	for _, b := range slices.Backward(r.Left) {
		if n := b.Since(key); n >= 0 {
			return b.Entries[n].Rule
		}
	}
	return nil
}

// PosesAsTerms reports whether the JSON of a signed record is also an agreement's terms. No list
// that is made under a rule may hold such a record. A list does not say what its digests are of, so
// a key from before the rule could then co-sign those terms, and would need no approval.
func PosesAsTerms(signed []byte) bool {
	_, err := agreement.Received(signed)
	return err == nil
}

// WithRule returns an entity statement, without its signature, for a key with this rule.
func WithRule(statement jsonv.Object, rule *people.Rule) jsonv.Object {
	return statement.Without(ruleField).WithText(ruleField, rule.Digest())
}

// CheckRule refuses an entity statement unless it names the rule that a history gives its key.
// The fingerprint then covers the rule, so hiding the history cannot hide it.
func CheckRule(statement jsonv.Object, rule *people.Rule) error {
	switch named := statement.Text(ruleField); {
	case named == rule.Digest():
		return nil
	case named == "":
		return errors.New("it leaves out the rule that the key history gives its key")
	}
	return errors.New("it says that people approve for its key, but no key history gives the key that rule")
}
