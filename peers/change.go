package peers

import (
	"cmp"
	"context"
	"errors"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/fence"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/roster"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A change is one attempt to alter whom or what we trust. It fails with
// store.ErrChanged if another writer got there first.
type change struct {
	*Trust
	signer  sign.Signer
	auditor Auditor
}

var errNilAuditor = errors.New("the auditor is nil")

// retry makes a change, and starts over from a fresh [Trust] for as long as other writers
// get there first. The signer must hold our key. An interrupted change of key is finished first.
func retry[T any](
	ctx context.Context, r *Registry, signer sign.Signer, auditor Auditor, attempt func(change) (*T, error),
) (*T, error) {
	if auditor == nil {
		return nil, errNilAuditor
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
			if err := r.finishKeyChange(ctx, signer); err != nil {
				return nil, err
			}
			continue
		}
		result, err := attempt(change{t, signer, auditor})
		if !errors.Is(err, store.ErrChanged) {
			return result, err
		}
	}
}

// AwaitChanges waits for any change of trust that is under way: a rotation, the following of a
// peer's new key, or an unrecognition. A change that commits after it returns has seen
// every record written before the call. So a writer stores a signal, waits here, and judges
// the signal again by a fresh [Trust]. When nothing is under way it costs one small read.
func (r *Registry) AwaitChanges(ctx context.Context) error {
	return fence.AwaitChanges(ctx, r.store, func(target string) []byte {
		switch target {
		case layout.KeyHistory:
			return keyring.Empty()
		case layout.Roster:
			return roster.Empty()
		}
		return nil
	})
}

// A prior is a peer's entry as we last trusted it, before the change at hand.
type prior struct {
	roster.Entry
	// unrecognized is whether we have since unrecognized the peer.
	unrecognized bool
	// ended is whether we went on from its key to one that is not on file.
	ended bool
}

// prior returns nil for a stranger. If the entry in peers.yaml is damaged, it returns
// that error along with what the archives know, if anything.
func (c change) prior(ctx context.Context, id did.DID) (*prior, error) {
	entry, entryErr := c.recognized(ctx, id)
	if entryErr != nil && !notRecognized(entryErr) {
		return nil, entryErr
	}
	if !entry.DID.IsZero() {
		p := &prior{
			Entry:        entry,
			unrecognized: errors.Is(entryErr, ErrWithdrawn),
			ended:        errors.Is(entryErr, errEnded),
		}
		if errors.Is(entryErr, ErrBadRecognition) && !p.ended {
			// Only our copy of its document is damaged. The entry is enough for this change to go by.
			c.checked.replace(id, checkedPeer{entry: entry})
		}
		return p, nil
	}
	if !c.Lists(id) {
		entryErr = nil
	}
	archives, err := c.archivesOf(ctx, id)
	if err != nil || len(archives) == 0 {
		return nil, cmp.Or(err, entryErr)
	}
	last, err := c.lastTrusted(ctx, archives)
	if err != nil {
		return nil, err
	}
	return &prior{Entry: last, unrecognized: !c.Lists(id)}, entryErr
}

// signEntry has a signer that holds our key sign an entry for peers.yaml.
func (t *Trust) signEntry(ctx context.Context, signer sign.Signer, entry roster.Entry) (jsonv.Object, error) {
	return signRecord(ctx, signer, t.self.key, sign.Recognition, entry.Tree(t.self.DID()))
}

// replaceRoster writes peers.yaml, unless it has changed since t was loaded.
func (t *Trust) replaceRoster(ctx context.Context, data []byte) error {
	return store.Replace(ctx, t.registry.store, layout.Roster, t.roster.Data, data)
}
