package flyway

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// VerifySignal puts a signal's bytes through the gate, for a component that has no store. The
// signal must be from one DID, to another, and signed under the sender's identity or key. A refusal is
// an [*inbox.Refusal], with the code [inbox.ErrUnrecognizedSender] if it claims another sender.
//
// With an identity, a signal under an earlier key passes if the identity vouches for it, which may
// take a read from where the identity came from. A final proposal, also one that concludes, must carry
// the approvals that the identity's rule asks for. With a bare key, only that key passes, and no
// approvals are checked.
//
// Without records, it cannot know:
//
//   - whether the identity or key is really the sender's, and is still so. Confirm the fingerprint,
//     and get the identity again to learn of a rotation or a theft;
//   - whether the recipient recognizes the sender, and since when;
//   - whether the signal came before, or another came under its id, or it was withdrawn since;
//   - whether a response answers anything that the recipient sent, or whether an accept co-signs
//     the terms that were proposed and has their approvals. It refuses only an accept that
//     co-signs with too few approvals for any terms;
//   - whether the signatures that a conclusion or a notice passes on are genuine, or any terms are in force.
//
// So it shows who said something. To learn what binds anyone, ask a [Murmuration].
func VerifySignal[K *peers.Identity | sign.Key](
	ctx context.Context, data []byte, from, to DID, identityOrKey K,
) (*Signal, error) {
	if from.IsZero() || to.IsZero() {
		return nil, errors.New("verifying a signal needs the DIDs of its sender and its recipient")
	}
	keys := givenKeys{owner: from}
	switch given := any(identityOrKey).(type) {
	case sign.Key:
		keys.current = given
	case *peers.Identity:
		if given == nil {
			return nil, errors.New("the sender's identity is nil")
		}
		if given.DID() != from {
			return nil, fmt.Errorf("the identity is that of %s, and the sender is to be %s", given.DID(), from)
		}
		keys.current, keys.identity = given.Key(), given
	}
	g := gate.Gate{Us: to, Keys: keys, Memo: gate.NewMemo(-1)}
	signal, err := records.Valid(g.Judge(ctx, layout.Inbox, gate.Record{Data: data}))
	if err != nil {
		return nil, err
	}
	return ledger.Public(signal), nil
}

// givenKeys answers the gate's questions about keys from what the caller gave for one sender.
type givenKeys struct {
	owner   DID
	current sign.Key
	// identity is nil for a bare key.
	identity *peers.Identity
}

func (k givenKeys) Pinned(_ context.Context, id DID) (sign.Key, time.Time, error) {
	if id != k.owner {
		return sign.Key{}, time.Time{},
			gate.Refuse(gate.UnrecognizedSender, "it claims to be from %s, and not from %s", id, k.owner)
	}
	return k.current, time.Time{}, nil
}

func (k givenKeys) history(id DID) []peers.KeyEntry {
	if id != k.owner || k.identity == nil {
		return nil
	}
	return k.identity.History()
}

func keyOf(e peers.KeyEntry) sign.Key {
	public, _ := base64.RawURLEncoding.DecodeString(e.PublicKey) // package peers has just encoded it
	return sign.Key{ID: e.KeyID, Public: public}
}

func (k givenKeys) Ever(_ context.Context, id DID) (keys []sign.Key, _ error) {
	for _, e := range k.history(id) {
		keys = append(keys, keyOf(e))
	}
	return keys, nil
}

func (k givenKeys) Standing(ctx context.Context, _ DID, s keyring.Signed) (sign.Standing, error) {
	return k.identity.Standing(ctx, peers.Signed(s))
}

func (k givenKeys) Stolen(_ context.Context, id DID, key sign.Key) (bool, error) {
	stolen := func(e peers.KeyEntry) bool { return e.Stolen && keyOf(e).Equal(key) }
	return slices.ContainsFunc(k.history(id), stolen), nil
}

func (k givenKeys) InHistory(ctx context.Context, id DID, key sign.Key) (bool, error) {
	ever, err := k.Ever(ctx, id)
	return slices.ContainsFunc(ever, key.Equal), err
}

func (k givenKeys) Rule(_ context.Context, id DID, key sign.Key) (rule *people.Rule, _ error) {
	for _, e := range k.history(id) {
		// A rule holds from the entry that sets it, and an empty one removes it.
		if rule = cmp.Or(e.Approvers, rule); keyOf(e).Equal(key) && rule.Required() > 0 {
			return rule, nil
		}
	}
	return nil, nil
}
