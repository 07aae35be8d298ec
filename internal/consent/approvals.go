package consent

import (
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/wire"
	"github.com/murmurations-ai/flyway-go/people"
)

// This file passes on the approvals of co-signatures. The gate has left out each signature that
// lacks them, so no state depends on this file. But a list convinces only those who have them.

// ApprovalsOf returns, for each of some signatures that has any, its approvals. Ours are first.
func (a *Agreement) ApprovalsOf(signatures []agreement.Signature) (groups [][]people.Approval) {
	for _, s := range signatures {
		if group := a.approvals[s.KeyID]; len(group) > 0 && s.Participant == a.book.us {
			groups = slices.Insert(groups, 0, group)
		} else if len(group) > 0 {
			groups = append(groups, group)
		}
	}
	return groups
}

// addApprovals keeps a signer's approvals, unless more are known for its key.
func (a *Agreement) addApprovals(s gate.Signer) {
	if len(s.Approved.Approvals) <= len(a.approvals[s.KeyID]) {
		return
	}
	if a.approvals == nil {
		a.approvals = map[string][]people.Approval{}
	}
	a.approvals[s.KeyID] = s.Approved.Approvals
}

// ShareApprovals notes that the other party of a signal holds the approvals in it. A peer that
// makes some up only keeps itself from being sent the real ones.
func (a *Agreement) ShareApprovals(carrier *gate.Signal) {
	if !a.AmongMany() {
		return
	}
	for _, approval := range wire.Approvals(carrier.Env) {
		if approval.Digest != a.Terms.Digest() {
			continue
		}
		a.share(carrier.Peer(), fact{approvalsOf: strings.Clone(approval.KeyID)})
		if carrier.Concludes() != "" && ownsKey(a.book.us, approval.KeyID) {
			a.oursConcluded = true
		}
	}
}

func ownsKey(party did.DID, keyID string) bool { return strings.HasPrefix(keyID, party.String()+"#") }

// lackedBy returns the approvals of some signatures that a peer is not known to hold.
func (a *Agreement) lackedBy(peer did.DID, signatures []agreement.Signature) [][]people.Approval {
	return slices.DeleteFunc(a.ApprovalsOf(signatures), func(group []people.Approval) bool {
		return ownsKey(peer, group[0].KeyID) || a.shared[peer][fact{approvalsOf: group[0].KeyID}]
	})
}

// oursToSpread returns our own signature, if we have to send its approvals to everyone.
//
// A proposer on older software leaves them out of its conclusion. Then nobody may be able to
// complete the terms, and so to pass everything on, until each signer has sent its own.
func (a *Agreement) oursToSpread() []agreement.Signature {
	if !a.Signed() || a.Unapproved().IsZero() && (!a.Complete() || a.oursConcluded) {
		return nil
	}
	return []agreement.Signature{a.signatures[a.book.us].Signature}
}

// Unapproved returns a signer whose approvals we lack, if a list with everyone's signatures was
// refused for that and the terms are not complete. Otherwise it is zero.
func (a *Agreement) Unapproved() did.DID {
	if a.Complete() {
		return did.DID{}
	}
	return a.unapprovedInList
}

// Size returns about how many bytes some approvals take in a signal.
func Size(group []people.Approval) (bytes int) {
	for _, approval := range group {
		bytes += len(approval.KeyID) + len(approval.Digest) + len(approval.Signature)
	}
	return bytes
}
