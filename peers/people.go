package peers

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/approvals"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/signing"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// This file has what a rule of people changes about identities. Package people has the rule itself.

// ErrNeedsApproval means that our people have to approve what was asked for. The root package
// then makes a draft; a [Registry] alone only refuses.
var ErrNeedsApproval = errors.New("our people have to approve this")

// Rule returns the rule of the identity's key, or nil if it names no people.
func (id *Identity) Rule() *people.Rule {
	if id.history == nil {
		return nil
	}
	return id.history.Head().Rule
}

// Rule returns the rule of one of a DID's keys, or nil if that has none. The DID may be our own.
// Its errors are those of [Trust.Standing].
func (t *Trust) Rule(ctx context.Context, id did.DID, key sign.Key) (*people.Rule, error) {
	if id == t.self.DID() && key.Equal(t.self.key) {
		return t.self.Rule(), nil
	}
	// The pinned key is the common case, and needs no former history.
	if entry, err := t.recognized(ctx, id); err == nil && entry.Key.Equal(key) {
		if entry.Head.IsZero() {
			return nil, nil
		}
		h, err := t.registry.pinnedHistory(ctx, entry)
		if err != nil {
			return nil, err
		}
		return h.Head().Rule, nil
	}
	r, err := t.ring(ctx, id)
	if errors.Is(err, errNoKeys) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return r.Rule(key), nil
}

// withStoredApprovals returns a peer's history with the approvals that we hold for it. They are
// kept apart from our copy, which must have the same bytes in every clone.
func (r *Registry) withStoredApprovals(ctx context.Context, h *keyring.History) (*keyring.History, error) {
	all := h.Approvals()
	for n, e := range h.Entries {
		if !e.Unapproved {
			continue
		}
		stored, err := approvals.Read(ctx, r.store, h.NeedsOf(n).Statement)
		if err != nil {
			return nil, err
		}
		all = append(all, stored...)
	}
	return h.WithApprovals(all), nil
}

// doubtAboutStranger says why a person must confirm an identity that we have never recognized,
// or returns nil. If confirmed is set, its fingerprint has come from its owner.
func doubtAboutStranger(id *Identity, confirmed bool) *KeyChange {
	var trusted sign.Key
	if confirmed {
		trusted = id.key
	}
	change := &KeyChange{Peer: id.DID(), New: id.Key()}
	if n := id.keys().FirstUnapproved(trusted); n > 0 {
		change.Why, change.Theirs = keyring.Lacks(n), id.History()[n:]
		return change
	}
	if h := id.outdatedHistory(); h != nil && h.Head().Rule != nil && !confirmed {
		change.Why = "its key history has its people approve each new key, and does not lead to this one"
		return change
	}
	return nil
}

// checkNewRule refuses a rule that leaves a way round it, or none back in.
func checkNewRule(h *keyring.History, opts RotateOptions) error {
	switch required := opts.People.Required(); {
	case required == 0 && h.Head().Rule == nil:
		return errors.New("we name no people, so there is no rule to remove")
	case required == 0:
	case !h.Head().Recovery.IsZero() && opts.Recovery == nil:
		return fmt.Errorf("%w: whoever has it can overrule the people, so setting a rule has to show that we do",
			ErrRecoveryKey)
	case h.Head().Recovery.IsZero() && len(opts.People.People()) == required:
		return fmt.Errorf("%w: it needs everyone, so one lost key would lock us out for good; "+
			"name more people, require fewer, or first run: flyway key recovery --out <FILE>", people.ErrInvalid)
	}
	return nil
}

// withoutRule returns the rule for an entry that nothing endorses. Such an entry removes any
// rule, since no person has approved that it should go on under the new key.
func withoutRule(h *keyring.History) *people.Rule {
	if h.Head().Rule == nil {
		return nil
	}
	return &people.Rule{}
}

// A PlannedEntry is an entry of our key history that people have to approve. All of it is worked
// out from our records, together with the digest that they sign.
type PlannedEntry struct {
	// InForce is the rule whose people must approve, or nil if the recovery key stands in for
	// them or there is none. The people of any rule in Entry.Approvers must approve too.
	InForce *people.Rule `json:"-"`
	// Entry has no Digest yet.
	Entry KeyEntry `json:"entry"`
	// Vouched has what its list holds, Disowned what a declared theft leaves off it, and
	// PassedOver what a routine rotation does. Peers are those whose recognition it holds.
	Vouched    []Signature `json:"vouched,omitempty"`
	Disowned   []Signature `json:"disowned,omitempty"`
	PassedOver []Signature `json:"passedOver,omitempty"`
	Peers      []did.DID   `json:"peers,omitempty"`

	keyBefore string
}

// ChangesKey reports whether the entry brings a new key.
func (p *PlannedEntry) ChangesKey() bool { return p.Entry.KeyID != p.keyBefore }

// An entryApprover is an [Auditor] that also gets people's approvals of an entry, as the root
// package's does for a draft. With any other, an entry that needs them is [ErrNeedsApproval].
type entryApprover interface {
	// endorse has the entry's endorser sign it. A draft keeps the recovery key's signature, so
	// that the key can go back offline while people approve.
	ApproveEntry(
		shown *PlannedEntry, needs keyring.Needs, endorse func(context.Context) (keyring.Endorsement, error),
	) ([]people.Approval, error)
}

// approve checks that a new entry of h can be signed, and gives it the approvals that it needs.
// It writes and signs nothing, and comes before all that does. shown says what the entry's list holds.
func (c change) approve(ctx context.Context, h *keyring.History, entry *keyring.Change, shown PlannedEntry) error {
	if err := c.fitEntry(ctx, h, entry, signing.Rehearse); err != nil {
		return err
	}
	needs, err := h.NeedsFor(*entry)
	if err != nil || !needs.Any() {
		return err
	}
	approver, ok := c.auditor.(entryApprover)
	if !ok {
		return ErrNeedsApproval
	}
	shown.InForce, shown.keyBefore = needs.InForce, needs.Statement.KeyID
	shown.Entry = KeyEntry{
		Sequence:    len(h.Entries),
		At:          recordTime(entry.At),
		Reason:      entry.Reason,
		KeyID:       entry.KeyID,
		PublicKey:   base64.RawURLEncoding.EncodeToString(entry.Signer.Public()),
		EndorsedBy:  string(h.EndorserOf(*entry)),
		Recovery:    h.Head().Recovery.String(),
		StolenSince: entry.StolenSince,
		Vouches:     entry.Vouches.Count(),
		Approvers:   entry.Rule,
	}
	if entry.Commit != nil {
		shown.Entry.Recovery = keyring.Commitment(entry.Commit).String()
	}
	planned := *entry
	offered, err := approver.ApproveEntry(&shown, needs, func(ctx context.Context) (keyring.Endorsement, error) {
		return h.Endorse(ctx, planned)
	})
	if err != nil {
		return err
	}
	var enough bool
	if _, entry.Approvals, enough = needs.Count(offered); !enough {
		return ErrNeedsApproval
	}
	return nil
}
