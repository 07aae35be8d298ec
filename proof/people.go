package proof

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// The gate counts the approvals of each co-signature under the rule of its key. This file has
// what keeps a key from giving itself another rule, or none.

// A doubt is a party whose signatures rest on an entry of its key history that its people have
// not approved. Whoever has only its key can make one, and so does a party that has lost its key.
type doubt struct {
	party did.DID
	entry int
}

// doubts returns them in the order of their parties. Call it once the claims are noted.
func (k keys) doubts() (all []doubt) {
	for party, id := range k {
		n := id.History.FirstUnapproved(sign.Key{})
		if n == 0 {
			continue
		}
		restsOnIt := func(c claim) bool {
			standing, _ := id.History.UpTo(n-1).Standing(c.Signed, id.Vouched)
			return !c.mayBeHeld && !standing.Valid()
		}
		if slices.ContainsFunc(id.claims, restsOnIt) {
			all = append(all, doubt{party, n})
		}
	}
	slices.SortFunc(all, func(a, b doubt) int { return strings.Compare(a.party.String(), b.party.String()) })
	return all
}

func (p *Proof) setIssue() {
	p.Issue = p.fault
	for _, d := range p.doubts {
		p.Issue = cmp.Or(p.Issue, fmt.Sprintf("a signature of %s rests on a change of its keys, and %s; "+
			"only a fingerprint from those people can confirm it", d.party, keyring.Lacks(d.entry)))
	}
	p.Valid = p.Issue == ""
}

// publishedRule returns the rule that an identity gives a key, or nil, and whether it lists that key.
func publishedRule(published *peers.Identity, key sign.Key) (rule *people.Rule, listed bool) {
	for _, e := range published.History() {
		rule = cmp.Or(e.Approvers, rule)
		if e.KeyID == key.ID && e.PublicKey == publicKeyText(key) {
			return rule, true
		}
	}
	return nil, false
}
