package proof

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// An outcome is a state that one export gives the agreement.
type outcome struct {
	agreement *consent.Agreement
	state     State
	// wordOf is the export that asserts this state without records to show it, or nil.
	wordOf *file
}

// byPrecedence sorts first the outcome that counts: the state that is furthest from
// agreed, and then one that records show before one that is only asserted. The order
// in which the exports were given never matters.
func byPrecedence(a, b outcome) int {
	if c := a.rank() - b.rank(); c != 0 {
		return c
	}
	switch {
	case a.wordOf != nil && b.wordOf != nil:
		return strings.Compare(a.wordOf.by.String(), b.wordOf.by.String())
	case a.wordOf != nil:
		return 1
	case b.wordOf != nil:
		return -1
	case a.state == Closed:
		return gate.ByDate(a.agreement.ClosedBy, b.agreement.ClosedBy)
	}
	return strings.Compare(a.agreement.Dispute, b.agreement.Dispute)
}

func (o outcome) rank() int {
	states := []State{Superseded, Closed, Disputed, Incomplete, Agreed}
	// An export that lacks an awaited exit says nothing against one that shows it.
	if o.state == Incomplete && o.agreement.Complete() {
		return len(states)
	}
	return slices.Index(states, o.state)
}

// describe makes the proof for the outcome that counts.
func describe(k keys, readings []*reading, o outcome) *Proof {
	a := o.agreement
	p := &Proof{
		ID:             a.Terms.ID(),
		Purpose:        a.Terms.Purpose(),
		Terms:          a.Terms,
		EffectiveState: o.state,
		Signers:        []Signer{},
		Unsigned:       a.Unsigned(),
		Without:        a.Terms.Without(),
		Signals:        countSignals(readings),
		ExportedBy:     readings[0].by,
		ExportedAt:     readings[0].at,
		keys:           k,
	}
	if ref, amends := a.Terms.Amends(); amends {
		p.Amends = ref.ID
	}
	if !a.Over() {
		p.WaitsFor = a.WaitsFor()
	}
	k.noteClaims(readings, a)
	for _, r := range readings {
		if r.by != p.ExportedBy && !slices.Contains(p.AlsoExportedBy, r.by) {
			p.AlsoExportedBy = append(p.AlsoExportedBy, r.by)
		}
	}
	for _, s := range a.Signers() {
		party := k[s.Participant].party()
		p.Signers = append(p.Signers, Signer{party, signature(s.Key, s.SignedAt, s.Standing), s.Approved.Names})
	}
	for party, id := range k {
		if !slices.ContainsFunc(p.Signers, func(s Signer) bool { return s.DID == party }) {
			p.Others = append(p.Others, id.party())
		}
	}
	slices.SortFunc(p.Others, func(a, b Party) int { return strings.Compare(a.DID.String(), b.DID.String()) })
	p.describeEnd(o)
	p.fault, p.doubts = cmp.Or(p.Issue, whyNotValid(a)), k.doubts()
	p.setIssue()
	return p
}

// describeEnd fills in what superseded, closed or disputes the agreement, if anything
// does.
func (p *Proof) describeEnd(o outcome) {
	if f := o.wordOf; f != nil {
		p.OnWordOf = f.by
		if o.state == Superseded {
			p.SupersededBy = f.notInForce.Digest
		}
		if o.state == Disputed {
			p.Issue = fmt.Sprintf("%s says that it is disputed, by the record with the digest %s",
				f.by, f.notInForce.Digest)
		}
		return
	}
	p.Issue = o.agreement.Dispute
	if next := o.agreement.SupersededBy; next != nil {
		p.SupersededBy = next.Terms.ID()
	} else if exit := o.agreement.ClosedBy; exit != nil {
		signed := signature(exit.Key, record.FormatTime(exit.SentAt), exit.Standing)
		p.ClosedBy = &Exit{exit.ID, exit.From, exit.Reason(), signed}
	}
}

// whyNotValid says what is wrong with the signatures, or with the exits that an amendment
// rests on, or returns "".
func whyNotValid(a *consent.Agreement) string {
	for _, s := range a.Signers() {
		if !s.Standing.Valid() {
			return fmt.Sprintf("the signature of %s is by an ended key, and it does not vouch for that signature",
				s.Participant)
		}
	}
	switch {
	case !a.AllSigned():
		return "not every participant has signed"
	case !a.Complete():
		return "all have signed, but the round was never concluded"
	case !a.Ready():
		return fmt.Sprintf("it takes effect only after the exit of %s", record.List(a.WaitsFor()))
	}
	for _, exit := range a.Departures() {
		if !exit.Standing.Valid() {
			return fmt.Sprintf("it goes on without %s, whose exit is by an ended key and is not vouched for", exit.From)
		}
	}
	return ""
}

// countSignals counts the signals that led to the agreement. Two exports may share some.
func countSignals(readings []*reading) int {
	digests := map[string]bool{}
	for _, r := range readings {
		for _, s := range r.signals {
			if s.Kind != envelope.KindExit {
				digests[s.Env.Digest()] = true
			}
		}
	}
	return len(digests)
}

func signature(key sign.Key, signedAt string, standing sign.Standing) Signature {
	return Signature{SignedAt: signedAt, KeyID: key.ID, Standing: standing, OnExportersWord: standing == sign.Held}
}

// party describes the identity by its last key. But if its history does not account
// for one of its claims, it is described by the key of that claim. Otherwise a
// forger's signature would be shown under the real owner's name and fingerprint.
func (id *identity) party() Party {
	key := id.History.Head().Key
	for _, c := range id.claims {
		if standing, _ := id.History.Standing(c.Signed, id.Vouched); standing == sign.Stray {
			key = c.Key
			break
		}
	}
	p := Party{DID: id.History.DID, Fingerprint: publicKeyText(key), Withdrawn: id.withdrawn}
	if i := slices.IndexFunc(id.statements, func(s keyring.Statement) bool { return s.Key.Equal(key) }); i >= 0 {
		p.Name, p.Fingerprint = id.statements[i].Name, id.statements[i].Fingerprint
	}
	return p
}
