package peers

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/people"
)

// A KeyEntry is one step in an identity's key history.
type KeyEntry struct {
	// Sequence is 0 for the key that the identity had when its history began.
	Sequence int `json:"sequence"`
	// Digest names the history up to here. It is empty for entry 0.
	Digest string `json:"digest,omitempty"`
	// At is the owner's claim, and is zero for entry 0.
	At time.Time `json:"createdAt,omitzero"`
	// Reason is first, rotation, stolen, lost, recovery or vouch. Later software may
	// give others.
	Reason string `json:"reason"`
	// KeyID and PublicKey, in base64url, are the key from this entry on.
	KeyID     string `json:"verificationKeyId"`
	PublicKey string `json:"publicKey"`
	// EndorsedBy is "key" for the key before it, "recovery", or empty. It is also empty if
	// the entry is Unapproved.
	EndorsedBy string `json:"endorsedBy,omitempty"`
	// Recovery is the hash of the recovery key in force from this entry on, if any.
	Recovery string `json:"recoveryCommitment,omitempty"`
	// StolenSince is the id of the first key that this entry declares stolen, if any.
	StolenSince string `json:"stolenSince,omitempty"`
	// Stolen is whether a later entry declares this entry's key stolen.
	Stolen bool `json:"stolen,omitempty"`
	// Vouches is how many digests its vouch list holds.
	Vouches int `json:"vouches"`
	// Approvers is the rule that this entry sets, if any. An empty one removes the rule before.
	Approvers *people.Rule `json:"approvers,omitempty"`
	// ApprovedBy names the people who approved the entry. Unapproved is whether a rule asks for more.
	ApprovedBy []string `json:"approvedBy,omitempty"`
	Unapproved bool     `json:"unapproved,omitempty"`
}

func keyEntries(h *keyring.History) []KeyEntry {
	all := make([]KeyEntry, len(h.Entries))
	stolenFrom := keyring.NoTheft // the earliest key that a later entry declares stolen
	for n, e := range slices.Backward(h.Entries) {
		all[n] = KeyEntry{
			Sequence:   n,
			Digest:     e.Digest.String(),
			At:         e.At,
			Reason:     e.Reason,
			KeyID:      e.Key.ID,
			PublicKey:  base64.RawURLEncoding.EncodeToString(e.Key.Public),
			EndorsedBy: string(e.Endorser),
			Recovery:   e.Recovery.String(),
			Stolen:     n >= stolenFrom,
			Vouches:    e.Vouches.Count(),
			ApprovedBy: slices.Clone(e.ApprovedBy),
			Unapproved: e.Unapproved,
		}
		if e.Unapproved {
			all[n].EndorsedBy = ""
		}
		if e.SetsRule {
			all[n].Approvers = cmp.Or(e.Rule, &people.Rule{})
		}
		if e.StolenFrom != keyring.NoTheft {
			all[n].StolenSince = h.Entries[e.StolenFrom].Key.ID
			stolenFrom = min(stolenFrom, e.StolenFrom)
		}
	}
	return all
}

func lastEntry(h *keyring.History) KeyEntry { return keyEntries(h)[h.Head().Sequence] }

// outdatedHistory returns the identity's history on file if that does not end in its key,
// as after older software has changed the key. Otherwise it returns nil.
func (id *Identity) outdatedHistory() *keyring.History {
	if h := id.files.history; id.history == nil && h != nil && h.DID == id.DID() {
		return h
	}
	return nil
}

// keys returns the identity's history, which is one key if it publishes none.
func (id *Identity) keys() *keyring.History {
	if id.history != nil {
		return id.history
	}
	return keyring.Start(id.DID(), id.key)
}

// History returns the identity's key history, oldest first. Its last entry has
// [Identity.Key]. An identity that publishes none has only entry 0.
func (id *Identity) History() []KeyEntry { return keyEntries(id.keys()) }

// History is [Identity.History] for ourselves, or for a peer as far as we have
// followed it, also one that we have unrecognized.
func (t *Trust) History(ctx context.Context, id did.DID) ([]KeyEntry, error) {
	if id == t.self.DID() {
		return t.self.History(), nil
	}
	r, err := t.knownRing(ctx, id)
	if err != nil {
		return nil, err
	}
	h, err := t.registry.withStoredApprovals(ctx, r.History)
	if err != nil {
		return nil, err
	}
	return keyEntries(h), nil
}
