package peers

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A Signed names what a key signed, for [Trust.Standing].
type Signed struct {
	// Key is the one of [Trust.Keys] under which the signature verifies.
	Key sign.Key
	// Digest is the signal's digest, or the terms digest of a co-signature.
	Digest string
	// Kind is the signal's kind, or "agreement" for a co-signature.
	Kind string
	// SentAt matters only where the TypeScript implementation unrecognized
	// a peer, because it archives no digests.
	SentAt time.Time
}

// A ring is all that we know of a DID's keys.
type ring struct {
	keyring.Ring
	keys []sign.Key // Ring.Keys, worked out once
}

// Standing says what a genuine signature of a DID, which may be our own, is worth.
// The error wraps [ErrBadRecognition] if that depends on a damaged copy of a peer's
// key history, and [ErrBadIdentity] if on a damaged vouch list of ours.
func (t *Trust) Standing(ctx context.Context, id did.DID, s Signed) (sign.Standing, error) {
	if id == t.self.DID() && s.Key.Equal(t.self.key) {
		return sign.Current, nil
	}
	if entry, err := t.recognized(ctx, id); err == nil && entry.Key.Equal(s.Key) {
		return sign.Current, nil
	}
	r, err := t.ring(ctx, id)
	switch {
	case errors.Is(err, errNoKeys):
		return sign.Stray, nil
	case err != nil:
		return "", err
	case !slices.ContainsFunc(r.keys, s.Key.Equal):
		return sign.Stray, nil
	}
	return r.Standing(keyring.Signed(s), t.lists(ctx, id))
}

// Stolen reports whether a key of a DID, which may be our own, falls under a declared
// theft, so that what it signed and nobody vouches for is disowned rather than held.
// A theft covers every key before it. It is false for a key that is not one of
// [Trust.Keys], and its errors are those of [Trust.Standing].
func (t *Trust) Stolen(ctx context.Context, id did.DID, key sign.Key) (bool, error) {
	r, err := t.ring(ctx, id)
	if errors.Is(err, errNoKeys) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return slices.ContainsFunc(r.keys, key.Equal) && r.Stolen(key), nil
}

// InHistory reports whether a key is in the history that we follow for a DID, which may be
// our own. Only such a key is known to all who follow that DID.
func (t *Trust) InHistory(ctx context.Context, id did.DID, key sign.Key) (bool, error) {
	r, err := t.ring(ctx, id)
	if errors.Is(err, errNoKeys) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return r.History.Since(key) >= 0, nil
}

// Keys returns every key that we trust, or once trusted, for a DID, which may be
// our own. Several may share an id. [Trust.Standing] says what each one's
// signatures are worth.
func (t *Trust) Keys(ctx context.Context, id did.DID) ([]sign.Key, error) {
	r, err := t.knownRing(ctx, id)
	if err != nil {
		return nil, err
	}
	keys := make([]sign.Key, len(r.keys))
	for i, key := range r.keys {
		keys[i] = cloneKey(key)
	}
	return keys, nil
}

// knownRing is ring with the error for a stranger that [Trust.Peer] gives.
func (t *Trust) knownRing(ctx context.Context, id did.DID) (*ring, error) {
	r, err := t.ring(ctx, id)
	if errors.Is(err, errNoKeys) {
		_, err = t.recognized(ctx, id)
	}
	return r, err
}

var errNoKeys = errors.New("we have trusted no key")

// ring returns the keys of a DID, which may be our own. For a stranger the error is errNoKeys.
func (t *Trust) ring(ctx context.Context, id did.DID) (*ring, error) {
	return t.rings.get(id, 0, func() (*ring, int, error) {
		archives, err := t.archivesOf(ctx, id)
		if err != nil {
			return nil, 0, err
		}
		r := &ring{}
		if id == t.self.DID() {
			own, err := t.ownKeys(ctx)
			if err != nil {
				return nil, 0, err
			}
			r.Ring = *own
		} else if r.Ring, err = t.peerKeys(ctx, id, archives); err != nil {
			return nil, 0, err
		}
		for _, a := range archives {
			r.Archives = append(r.Archives, a.signatures)
		}
		r.keys = r.Keys()
		return r, 0, nil
	})
}

// peerKeys reads the histories that a peer's entry pins or, if that does not
// count, that the last entry known to our archives does.
func (t *Trust) peerKeys(ctx context.Context, id did.DID, archives []archive) (keyring.Ring, error) {
	entry, err := t.recognized(ctx, id)
	r := keyring.Ring{Unrecognized: err != nil}
	switch {
	case err == nil || errors.Is(err, ErrWithdrawn):
		// We signed the entry, so it tells the peer's keys.
	case !notRecognized(err):
		return r, err
	case len(archives) == 0:
		return r, errNoKeys
	default:
		if entry, err = t.lastTrusted(ctx, archives); err != nil {
			return r, err
		}
	}
	if r.History, err = t.registry.pinnedHistory(ctx, entry); err != nil {
		return r, err
	}
	for _, former := range entry.FormerHistories {
		h, err := t.registry.peerHistory(ctx, id, former.Head)
		if err != nil {
			return r, err
		}
		r.Left = append(r.Left, keyring.Branch{History: h, StolenFrom: former.StolenFrom})
	}
	return r, nil
}

// lists reads the parts of a DID's lists. A damaged vouch list is an error, since
// taking it for empty would disown honest signals. A damaged archive holds nothing.
func (t *Trust) lists(ctx context.Context, id did.DID) keyring.Lists {
	return keyring.Lists{
		Vouched: func(part keyring.Part) ([]keyring.Digest, error) {
			folder, kind := layout.PeerKeys(id), ErrBadRecognition
			if id == t.self.DID() {
				folder, kind = layout.VouchLists, ErrBadIdentity
			}
			digests, err := t.registry.partReader(ctx, folder)(part)
			if isDamage(err) {
				err = fmt.Errorf("%w: a vouch list of %s: %s", kind, id, err.Error())
			}
			return digests, err
		},
		Held: func(part keyring.Part) ([]keyring.Digest, error) {
			digests, err := t.registry.partReader(ctx, layout.HeldLists)(part)
			if isDamage(err) {
				return nil, nil
			}
			return digests, err
		},
	}
}

// Revision returns text that differs whenever the standing of something that a DID
// signed may differ, or [Trust.TakesNotices] does. The DID may be our own, on which
// all others depend.
func (t *Trust) Revision(ctx context.Context, id did.DID) (string, error) {
	hash := sha256.New()
	if id == t.self.DID() {
		fmt.Fprintln(hash, t.self.key, t.self.keys().Head().Digest)
	} else {
		entry, err := t.recognized(ctx, id)
		if err != nil && !notRecognized(err) {
			return "", err
		}
		// The index stores revisions, so a change in how these are printed has it judge everything again.
		var former []string
		for _, h := range entry.FormerHistories {
			former = append(former, fmt.Sprintf("{%d %d}", h.Head[:], h.StolenFrom))
		}
		fmt.Fprintln(hash, err, entry.Key, entry.Head, former, entry.RecognizedAt.UnixNano())
	}
	takes, err := t.TakesNotices(ctx, id)
	if err != nil {
		return "", err
	}
	fmt.Fprintln(hash, takes)
	archives, err := t.archivesOf(ctx, id)
	for _, a := range archives {
		fmt.Fprintln(hash, a.digest)
	}
	return keyring.Digest(hash.Sum(nil)).String(), err
}
