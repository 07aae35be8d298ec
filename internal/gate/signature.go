package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/sign"
)

// authorship is what the gate finds out about a genuine signature.
type authorship struct {
	key      sign.Key
	since    time.Time
	standing sign.Standing
	// refusal is set unless the standing is valid.
	refusal *Refusal
	body    envelope.Body
	bodyErr error
}

// authenticate finds the key and its standing. It fails with a refusal if no key that was ever
// trusted made the signature. The pinned key comes first, so that the common case
// reads no history.
func (g Gate) authenticate(ctx context.Context, r *reading) (authorship, error) {
	h := r.env.Header()
	pinned, since, err := g.Keys.Pinned(ctx, h.From)
	refusal, untrusted := errors.AsType[*Refusal](err)
	if err != nil && !untrusted {
		return authorship{}, err
	}
	a := authorship{key: pinned, since: since, standing: sign.Current}
	if !untrusted {
		a.body, a.bodyErr = g.Memo.open(r, pinned)
		if genuine(a.bodyErr) {
			return a, nil
		}
		refusal = Refuse(BadSignature, "%s", Cause(a.bodyErr, sign.ErrInvalid))
	}

	ever, err := g.Keys.Ever(ctx, h.From)
	if err != nil {
		return authorship{}, err
	}
	for _, key := range ever {
		if key.ID != r.env.KeyID() || key.Equal(pinned) {
			continue
		}
		a.body, a.bodyErr = g.Memo.open(r, key)
		if !genuine(a.bodyErr) {
			continue
		}
		a.key = key
		signed := keyring.Signed{Key: key, Digest: r.env.Digest(), Kind: string(h.Kind), SentAt: h.SentAt}
		if a.standing, err = g.Keys.Standing(ctx, h.From, signed); err != nil {
			return authorship{}, err
		}
		switch {
		case untrusted:
			a.refusal = refusal
			a.standing = withoutTrust(a.standing)
		case !a.standing.Valid():
			a.refusal = Refuse(BadSignature, "%s", endedKey(key, a.standing))
		}
		return a, nil
	}
	return authorship{}, refusal
}

// genuine reports whether opening a signal got past its signature.
func genuine(err error) bool { return err == nil || errors.Is(err, envelope.ErrInvalidBody) }

// withoutTrust is the best that a signature can be while its owner is not recognized.
func withoutTrust(s sign.Standing) sign.Standing {
	if s.Valid() {
		return sign.Held
	}
	return s
}

// endedKey says why a signature under a key that has ended is not valid.
func endedKey(key sign.Key, s sign.Standing) string {
	switch s {
	case sign.Held:
		return fmt.Sprintf("it is signed by the ended key %s, and was on file before that key ended", key)
	case sign.Disowned:
		return fmt.Sprintf(
			"it is signed by the key %s, which was declared stolen, and its owner does not vouch for it", key)
	default:
		return fmt.Sprintf("it is signed by the ended key %s, and its owner has not vouched for it", key)
	}
}
