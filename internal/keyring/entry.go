package keyring

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/signing"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// The history's own signature domains.
const (
	entryDomain       sign.Domain = signing.KeyEntry
	endorsementDomain sign.Domain = signing.KeyEndorsement
)

// The reasons that we know. Later software may give others.
const (
	First    = "first" // of entry 0 only
	Rotation = "rotation"
	Stolen   = "stolen"
	Lost     = "lost"
	Recovery = "recovery"
	Vouch    = "vouch"
)

// An Endorser is who, besides its own key, signed an entry.
type Endorser string

// The endorsers.
const (
	Nobody     Endorser = ""
	ByKey      Endorser = "key"
	ByRecovery Endorser = "recovery"
)

// NoTheft is the StolenFrom of an entry that declares no key stolen.
const NoTheft = math.MaxInt

// An Entry is one verified change.
type Entry struct {
	Sequence int
	Digest   Digest
	// At is the owner's claim. Nothing is judged by it.
	At     time.Time
	Reason string
	// Key is the key from this entry on.
	Key      sign.Key
	Endorser Endorser
	// Recovery is the commitment in force from this entry on, or zero.
	Recovery Digest
	// StolenFrom declares stolen the keys of that entry and all later ones before this.
	StolenFrom int
	// VoidsLists is whether a declaration of theft voids every list before its own.
	VoidsLists bool
	Vouches    List
	// Profile is the digest of the signed profile that a new key carries over, or zero.
	Profile Digest
	// Rule is that of Key, or nil if it has none. SetsRule is whether this entry gave it, or
	// took one away.
	Rule     *people.Rule
	SetsRule bool
	// Unapproved is whether the entry lacks what approved.go asks of it. It then counts as
	// unendorsed. ApprovedBy names the people who have approved it.
	Unapproved bool
	ApprovedBy []string

	approvals []people.Approval
	tree      jsonv.Object
	// content is the digest of the entry without its signatures. The entry's key can
	// sign the same entry again with different bytes. That changes Digest, but not
	// content.
	content Digest
}

// Commitment returns what an entry holds of a recovery key until it is used.
func Commitment(public ed25519.PublicKey) Digest { return sha256.Sum256(public) }

func recoveryID(id did.DID) string { return id.String() + "#recovery" }

// next verifies the entry that follows the head:
//  1. It names this DID, the next number and the head's digest.
//  2. Its key signed it, and is the head's or one that was never used.
//  3. An endorsement is by the head's key, or by the committed recovery key.
//  4. Only the recovery key changes the commitment, once there is one.
//  5. A working key declares no key stolen but itself.
//  6. Only a change of key sets a rule.
func (h *History) next(value any) (Entry, error) {
	head := h.Head()
	f := record.Read(value, nil)
	e := Entry{tree: f.Object(), Recovery: head.Recovery, Rule: head.Rule, StolenFrom: NoTheft}

	// Rule 1.
	record.OneOf(f.Key("did"), h.DID.String())
	e.Sequence = readNumber(f.Key("sequence"), len(h.Entries), len(h.Entries))
	if e.tree.Text("previous") != head.Digest.String() {
		f.Key("previous").Fail("is not the digest of the entry before it")
	}
	e.At = f.Key("createdAt").Time()
	e.Reason = f.Key("reason").ID()
	e.Key = ReadKey(f.Key("key"))
	e.Vouches = ReadList(f.Key("vouches"))
	e.readRule(f.Key(ruleField))
	if commitment := f.Key("recoveryCommitment"); commitment.Present() {
		e.Recovery = record.Parsed(commitment, ParseDigest)
		if e.Recovery.IsZero() {
			commitment.Fail("commits to no key")
		}
	}
	if since := f.Key("stolenSince"); since.Present() || e.Reason == Stolen {
		id := since.Text()
		e.StolenFrom = slices.IndexFunc(h.Entries, func(e Entry) bool { return e.Key.ID == id })
		if e.StolenFrom < 0 {
			since.Want("the id of an earlier key")
		}
	}
	// Older software ignores these two fields, so a bad value must not fail the entry here either.
	e.Profile, _ = ParseDigest(e.tree.Text("profile"))
	voids, _ := e.tree.Value("voidsLists").(bool)
	e.VoidsLists = voids && e.StolenFrom != NoTheft
	endorser := head.Key
	if e.tree.Value("endorsement") != nil {
		e.Endorser = ByKey
	}
	if jwk := f.Key("recoveryKey"); jwk.Present() {
		e.Endorser = ByRecovery
		endorser = sign.Key{ID: recoveryID(h.DID), Public: ReadJWK(jwk)}
	}
	if err := f.Err(); err != nil {
		return e, err
	}

	// Rule 2.
	if err := Verify(e.Key, entryDomain, e.tree, "signature"); err != nil {
		return e, err
	}
	sameKey := e.Key.Equal(head.Key)
	reused := func(old Entry) bool { return old.Key.ID == e.Key.ID || old.Key.Public.Equal(e.Key.Public) }
	if !sameKey && slices.ContainsFunc(h.Entries, reused) {
		return e, fmt.Errorf("the key %s, or its id, was used before", e.Key)
	}
	if Commitment(e.Key.Public) == e.Recovery {
		return e, errors.New("the recovery key may not be the working key")
	}

	// Rule 3.
	if e.Endorser == ByRecovery && Commitment(endorser.Public) != head.Recovery {
		return e, errors.New("its recovery key is not the one that the history committed to")
	}
	if e.Endorser != Nobody {
		if err := Verify(endorser, endorsementDomain, e.tree.Without("signature"), "endorsement"); err != nil {
			return e, fmt.Errorf("its endorsement: %w", err)
		}
	}

	// Rule 4.
	if e.Recovery != head.Recovery && !head.Recovery.IsZero() && e.Endorser != ByRecovery {
		return e, errors.New("it changes the recovery key without that key's endorsement")
	}

	// Rule 5.
	if e.StolenFrom != NoTheft && sameKey {
		return e, errors.New("it declares its own key stolen")
	}
	if e.Endorser == ByKey && e.StolenFrom < h.Since(head.Key) {
		return e, errors.New("it declares a key stolen that ended before its endorser began, " +
			"which takes the recovery key")
	}

	// Rule 6.
	if err := e.checkRule(h.DID, sameKey); err != nil {
		return e, err
	}

	total := e.Vouches.Count()
	for i := range h.Entries {
		total += h.Entries[i].Vouches.Count()
	}
	if total > limits.Vouched {
		return e, fmt.Errorf("with it the lists hold %d digests, and the limit is %d", total, limits.Vouched)
	}
	var err error
	if e.content, err = DigestOf(e.tree.Without("signature").Without("endorsement")); err != nil {
		return e, err
	}
	e.Digest, err = DigestOf(e.tree)
	return e, err
}

// A Change is what a new entry says, and who signs it.
type Change struct {
	At     time.Time
	Reason string
	// Signer holds the key from now on, which gets the id KeyID.
	Signer sign.Signer
	KeyID  string
	// Endorser holds the head's key or the recovery key. It may be nil.
	Endorser sign.Signer
	// Commit, if set, is the new recovery key.
	Commit ed25519.PublicKey
	// StolenSince, if set, is the id of the first stolen key.
	StolenSince string
	VoidsLists  bool
	Vouches     List
	Profile     Digest
	// Rule, if set, is the rule from now on. An empty one removes the rule in force.
	Rule *people.Rule
	// Approvals are those of the statement that [History.NeedsFor] gives.
	Approvals []people.Approval
}

// content returns the entry for a change without its signatures.
func (h *History) content(c Change) jsonv.Object {
	head := h.Head()
	tree := jsonv.Texts("did", h.DID.String()).
		With("sequence", float64(len(h.Entries))).
		WithText("previous", head.Digest.String())
	if head.Sequence == 0 {
		tree = tree.With("previousKey", KeyTree(head.Key))
	}
	tree = tree.With("createdAt", record.FormatTime(c.At)).With("reason", c.Reason).
		With("key", KeyTree(sign.Key{ID: c.KeyID, Public: c.Signer.Public()})).
		WithText("stolenSince", c.StolenSince).WithText("profile", c.Profile.String())
	if c.VoidsLists {
		tree = tree.With("voidsLists", true)
	}
	if c.Commit != nil {
		tree = tree.With("recoveryCommitment", Commitment(c.Commit).String())
	}
	if c.Vouches != nil {
		tree = tree.With("vouches", c.Vouches.Tree())
	}
	if c.Rule != nil {
		text, _ := c.Rule.MarshalJSON() // neither step can fail
		rule, _ := codec.ParseJSON(text, limits.Record)
		tree = tree.With(ruleField, rule)
	}
	if h.EndorserOf(c) == ByRecovery {
		tree = tree.With("recoveryKey", record.JWK(c.Endorser.Public()))
	}
	return tree
}

// EndorserOf returns who is to endorse the entry for a change.
func (h *History) EndorserOf(c Change) Endorser {
	switch {
	case c.Endorser == nil:
		return Nobody
	case c.Endorser.Public().Equal(h.Head().Key.Public):
		return ByKey
	}
	return ByRecovery
}

// An Endorsement is the signature of an entry's endorser.
type Endorsement struct {
	Signature []byte
	// OfDigest is whether the endorser signed the entry's digest, for want of room.
	OfDigest bool
}

// Endorse has the endorser of a change sign its entry.
func (h *History) Endorse(ctx context.Context, c Change) (Endorsement, error) {
	tree, err := h.endorse(ctx, c, c.Endorser)
	if err != nil {
		return Endorsement{}, err
	}
	block := record.Read(tree, nil).Key("endorsement").Block()
	signature, err := base64url.DecodeString(block.Signature)
	return Endorsement{signature, block.Domain != string(endorsementDomain)}, err
}

// endorse returns the entry for a change with its endorsement, if it is to have one, and
// without the signature of its key.
func (h *History) endorse(ctx context.Context, c Change, with sign.Signer) (jsonv.Object, error) {
	tree := h.content(c)
	switch h.EndorserOf(c) {
	case ByKey:
		return Sign(ctx, with, h.Head().Key.ID, endorsementDomain, tree, "endorsement")
	case ByRecovery:
		return Sign(ctx, with, recoveryID(h.DID), endorsementDomain, tree, "endorsement")
	}
	return tree, nil
}

// Rehearse signs the entry for a change with stand-ins for its two signers, and drops it.
func (h *History) Rehearse(ctx context.Context, c Change, endorser, signer sign.Signer) error {
	tree, err := h.endorse(ctx, c, endorser)
	if err == nil {
		_, err = Sign(ctx, signer, c.KeyID, entryDomain, tree, "signature")
	}
	return err
}

// Append returns the history with one more entry. It fails for an entry that
// [Parse] would refuse.
func (h *History) Append(ctx context.Context, c Change) (*History, error) {
	tree, err := h.endorse(ctx, c, c.Endorser)
	if err != nil {
		return nil, err
	}
	// The key signs last and over the endorsement, so that nobody can strip that.
	if tree, err = Sign(ctx, c.Signer, c.KeyID, entryDomain, tree, "signature"); err != nil {
		return nil, err
	}
	longer := &History{DID: h.DID, Entries: slices.Clip(h.Entries)}
	if err := longer.add(tree, carried.ByStatement(c.Approvals)); err != nil {
		return nil, err
	}
	return longer, nil
}
