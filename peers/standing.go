package peers

import (
	"context"
	"errors"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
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
	// SentAt matters only where the TypeScript implementation withdrew a
	// recognition, because it archives no digests.
	SentAt time.Time
}

// Standing says what a genuine signature of a DID, which may be our own, is worth.
func (t *Trust) Standing(ctx context.Context, id did.DID, s Signed) (sign.Standing, error) {
	if id == t.self.DID() {
		if s.Key.Equal(t.self.key) {
			return sign.Current, nil
		}
		return sign.Vouched, nil
	}
	peer, err := t.Peer(ctx, id)
	if err == nil && peer.Key.Equal(s.Key) {
		return sign.Current, nil
	}
	if err != nil && !errors.Is(err, ErrUnrecognized) && !errors.Is(err, ErrBadRecognition) {
		return "", err
	}
	former, err := t.Former(ctx, id)
	for _, f := range former {
		if f.Key.Equal(s.Key) && (s.Kind == "agreement" || s.Kind == "exit" && f.Honors(s.Digest, s.SentAt)) {
			return sign.Held, nil
		}
	}
	return sign.Stray, err
}
