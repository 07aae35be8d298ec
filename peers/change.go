package peers

import (
	"cmp"
	"context"
	"errors"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/fence"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// An Auditor knows what rests on a peer's key. An inbox.Box is one. Unless it is
// also a [SignatureLister], only a peer's exits and agreements outlive its key, and
// our own key cannot be rotated.
type Auditor interface {
	// Audit counts the signals on file that are valid under peer.Key, and returns
	// the digests of the exits among them.
	Audit(ctx context.Context, t *Trust, peer Peer) (signals int, exits []string, err error)
}

// A change is one attempt to alter whom or what we trust. It fails with
// store.ErrChanged if another writer got there first.
type change struct {
	*Trust
	signer  sign.Signer
	auditor Auditor
}

func retry[T any](ctx context.Context, r *Registry, signer sign.Signer, auditor Auditor, attempt func(change) (*T, error)) (*T, error) {
	if auditor == nil {
		return nil, errors.New("the auditor is nil")
	}
	uncommitted := map[string]bool{}
	for {
		t, err := r.Load(ctx)
		if err != nil {
			return nil, err
		}
		t.uncommitted = uncommitted
		if err := t.CheckSigner(signer); err != nil {
			return nil, err
		}
		if t.self.unfinished {
			if err := r.finish(ctx, signer); err != nil {
				return nil, err
			}
			continue
		}
		if result, err := attempt(change{t, signer, auditor}); !errors.Is(err, store.ErrChanged) {
			return result, err
		}
	}
}

// Settle waits for any rotation, follow or withdrawal that is under way. One
// that commits after Settle returns has seen every record written before the
// call. So a writer stores a signal, calls Settle, and judges the signal again
// by a fresh [Trust]. When nothing is under way it costs one small read.
func (r *Registry) Settle(ctx context.Context) error {
	return fence.Settle(ctx, r.store, func(target string) []byte {
		switch target {
		case layout.KeyHistory:
			return keyring.Empty()
		case layout.Roster:
			return rosterFile(nil, nil)
		}
		return nil
	})
}

// A prior is a peer as we last trusted it.
type prior struct {
	Former
	withdrawn bool
	// ended is whether we went on from it to a key that is no longer on file.
	ended bool
}

// prior returns nil for a stranger. A damaged entry is reported along with whatever
// the archive knows.
func (c change) prior(ctx context.Context, id did.DID) (*prior, error) {
	p, err := c.recognized(ctx, id)
	if err != nil && !lapsed(err) {
		return nil, err
	}
	if !p.DID.IsZero() {
		ended := errors.Is(err, errEnded)
		if errors.Is(err, ErrBadRecognition) && !ended {
			// Only our copy of its document is damaged. The entry is enough to go by.
			c.checked.values[id] = checkedPeer{pin: p}
		}
		return &prior{Former{Peer: p.Peer, pin: p}, errors.Is(err, ErrWithdrawn), ended}, nil
	}
	if !c.Lists(id) {
		err = nil
	}
	former, formerErr := c.ended(ctx, id)
	if formerErr != nil || len(former) == 0 {
		return nil, cmp.Or(formerErr, err)
	}
	last, formerErr := c.lastTrusted(ctx, former)
	if formerErr != nil {
		return nil, formerErr
	}
	return &prior{Former: last, withdrawn: !c.Lists(id)}, err
}
