package records

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/approvals"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/wire"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/store"
)

// An agreement's file holds no approvals, so the gate asks for those of its co-signatures. They
// are in the signals that a walk has come across, or else stored apart.

// An approvalPool has the approvals of co-signatures that one view has seen in signals. It holds
// only those that have verified, one of each person, however many a peer sends.
type approvalPool struct {
	store store.Store

	mu      sync.Mutex
	tallies map[people.Statement]people.Tally
}

func (p *approvalPool) get(of people.Statement) people.Tally {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tallies[of]
}

// add keeps a tally, unless the pool has more approvals of its statement.
func (p *approvalPool) add(t people.Tally) {
	if len(t.Approvals) == 0 || t.Approvals[0].Act != people.CoSign {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tallies == nil {
		p.tallies = map[people.Statement]people.Tally{}
	}
	if of := t.Approvals[0].Statement; len(t.Approvals) > len(p.tallies[of].Approvals) {
		p.tallies[of] = t
	}
}

// count is [gate.Gate.Approvals].
func (p *approvalPool) count(ctx context.Context, rule *people.Rule, of people.Statement) (people.Tally, error) {
	seen := rule.Count(of, p.get(of).Approvals)
	if seen.Enough() {
		return seen, nil
	}
	stored, err := approvals.Read(ctx, p.store, of)
	return rule.Count(of, slices.Concat(seen.Approvals, stored)), err
}

// poolApprovals takes the approvals of co-signatures that a signal of any standing carries. Each
// proves itself, whoever passes it on.
func (v View) poolApprovals(ctx context.Context, s *gate.Signal) error {
	v.pool.add(s.Approved)
	var digest string
	if notice, isNotice := s.Body.(envelope.Notice); isNotice {
		digest = notice.TermsDigest
	} else if s.Env.Concludes() {
		digest = s.Terms().Digest()
	} else {
		return nil
	}
	groups := carried.ByStatement(wire.Approvals(s.Env))
	if len(groups) > limits.Participants {
		return nil // no terms have so many signers, and each would cost a look-up
	}
	for of, offered := range groups {
		if of.Act != people.CoSign || of.Digest != digest {
			continue
		}
		known := v.pool.get(of).Approvals
		offered = slices.DeleteFunc(offered, func(a people.Approval) bool { return slices.Contains(known, a) })
		if len(offered) == 0 {
			continue
		}
		rule, err := v.ruleOf(ctx, of.KeyID)
		if err != nil {
			return err
		}
		v.pool.add(rule.Count(of, slices.Concat(known, offered)))
	}
	return nil
}

// ruleOf returns the rule of the latest key with this id that has one, or nil. Under a rule,
// a key's id starts with its owner's DID.
func (v View) ruleOf(ctx context.Context, keyID string) (*people.Rule, error) {
	name, _, _ := strings.Cut(keyID, "#")
	owner, _ := did.Parse(name)
	keys, err := v.Gate.Keys.Ever(ctx, owner)
	for _, key := range slices.Backward(keys) {
		if key.ID != keyID {
			continue
		}
		if rule, err := v.Gate.Keys.Rule(ctx, owner, key); rule != nil || err != nil && !gate.Refused(err) {
			return rule, err
		}
	}
	return nil, err
}

// KeepApprovals stores the approvals of a file's co-signatures. Call it before the file is
// written, so that the file verifies without the signals that brought them.
func (v View) KeepApprovals(ctx context.Context, f *gate.File) error {
	for _, s := range f.Signers {
		if err := approvals.Keep(ctx, v.store, s.Approved.Approvals...); err != nil {
			return err
		}
	}
	return nil
}
