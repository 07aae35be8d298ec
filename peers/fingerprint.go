package peers

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// This file says which identity a value stands for that a person compared, or a directory lists.

// checkFingerprint accepts the identity's fingerprint, and its current key. An ended key would
// not do, because a person gives this value to confirm a key that the ended one did not endorse.
func (id *Identity) checkFingerprint(value string) error {
	value = strings.TrimSpace(value)
	if id.key.Matches(value) && id.Rule() != nil {
		return fmt.Errorf("%w: %s names its people, and a bare key does not confirm who they are; "+
			"ask for its fingerprint", ErrFingerprint, id.DID())
	}
	if value == id.fingerprint || id.key.Matches(value) {
		return nil
	}
	err := id.errOtherFingerprint(value)
	if len(id.keys().Keys()) > 1 {
		err = fmt.Errorf("%w; its key has changed, and with it its fingerprint, so ask for the current one", err)
	}
	return err
}

func (id *Identity) errOtherFingerprint(value string) error {
	return fmt.Errorf("%w: %s has %s, not %s", ErrFingerprint, id.DID(), id.fingerprint, record.Quote(value))
}

// CheckListing returns [ErrFingerprint] unless a listing has the identity's fingerprint, or
// one that the identity had under an earlier key, with each change since endorsed.
func (id *Identity) CheckListing(l Listing) error {
	h := id.keys()
	key, found := l.signingKey(id.statement, &keyring.Ring{History: h})
	if !found {
		return id.errOtherFingerprint(l.Fingerprint)
	}
	if n := h.FirstUnapproved(key); n > 0 {
		return fmt.Errorf("%w: %s", ErrFingerprint, keyring.Lacks(n))
	}
	if !h.Reach(key).Head().Key.Equal(id.key) {
		return fmt.Errorf("%w: it is that of an earlier key of %s, and no endorsed change leads from there to %s",
			ErrFingerprint, id.DID(), id.key)
	}
	return nil
}

// Knows reports whether a listing's fingerprint is that of a key which we trust, or once
// trusted, for its DID. That may be our own. Its errors are those of [Trust.Keys].
func (t *Trust) Knows(ctx context.Context, l Listing) (bool, error) {
	r, err := t.knownRing(ctx, l.DID)
	if err != nil {
		return false, err
	}
	statements, err := t.statements(ctx, l.DID)
	return slices.ContainsFunc(statements, func(statement []byte) bool {
		_, found := l.signingKey(statement, &r.Ring)
		return found
	}), err
}

// signingKey returns which of the keys signed the statement that the listing's fingerprint is
// the digest of. That may be this statement or an earlier one. A rotation changes only the key's
// id, its rule and the signature, so with the listing's signature the earlier one can be put together again.
func (l Listing) signingKey(statement []byte, r *keyring.Ring) (sign.Key, bool) {
	tree := jsonObject(statement)
	for _, key := range slices.Backward(r.Keys()) {
		block := record.Block(sign.NewBlock(key.ID, sign.EntityStatement, l.Signature))
		earlier := keyring.WithRule(tree, r.Rule(key)).With("verificationKeyId", key.ID).
			With("signature", block.Object())
		for _, candidate := range []jsonv.Object{tree, earlier} {
			digest, err := keyring.DigestOf(candidate)
			listed := err == nil && digest.String() == l.Fingerprint && candidate.Text("did") == l.DID.String()
			if listed && verifyRecord(key, sign.EntityStatement, candidate) == nil {
				return key, true
			}
		}
	}
	return sign.Key{}, false
}
