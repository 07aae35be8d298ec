package peers

import (
	"bytes"
	"context"
	"errors"

	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A change of our key commits with one write, to the key history. The other records
// follow afterwards, so a kill can leave them behind. Whoever signs next finishes the job.

// Signer returns the signer that find gives for our current key, after checking
// it. If a change of key was interrupted, it finishes that first.
func (r *Registry) Signer(
	ctx context.Context, find func(context.Context, sign.Key) (sign.Signer, error),
) (sign.Signer, error) {
	t, err := r.Load(ctx)
	if err != nil {
		return nil, err
	}
	signer, err := find(ctx, t.self.Key())
	if err != nil {
		return nil, err
	}
	if err := t.CheckSigner(signer); err != nil {
		return nil, err
	}
	if t.self.unfinished {
		if err := r.finishKeyChange(ctx, signer); err != nil {
			return nil, err
		}
	}
	return signer, nil
}

// finishKeyChange does what follows the commit of a new key: it signs our recognitions
// again, and brings the document and the statement up to the history.
func (r *Registry) finishKeyChange(ctx context.Context, signer sign.Signer) error {
	for {
		t, err := r.loadReconstructed(ctx, signer.Public())
		if err != nil {
			return err
		}
		if !t.self.hasKeyOf(signer) {
			return nil // a later change of key finishes this one too
		}
		if err := t.tryFinish(ctx, signer); !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
}

// tryFinish writes the statement last, so that until all is done the identity reads as unfinished.
func (t *Trust) tryFinish(ctx context.Context, signer sign.Signer) error {
	if err := t.signEntriesAgain(ctx, signer); err != nil {
		return err
	}
	self := t.self
	if !self.unfinished {
		return nil
	}
	if err := t.registry.publish(ctx, layout.Document, self.files.document, self.document.Bytes()); err != nil {
		return err
	}
	return t.registry.publish(ctx, layout.Statement, self.files.statement, self.statement)
}

// signEntriesAgain has our key sign each entry that counts and that an ended key signed.
func (t *Trust) signEntriesAgain(ctx context.Context, signer sign.Signer) error {
	trees := t.roster.Trees()
	changed := false
	for i, tree := range trees {
		if signingKeyID(tree) == t.self.key.ID {
			continue
		}
		err := t.checkOurs(ctx, sign.Recognition, &ownRecord{tree: tree})
		if errors.Is(err, sign.ErrInvalid) {
			continue
		} else if err != nil {
			return err
		}
		unsigned := tree.Without("signature")
		trees[i], err = keyring.Sign(ctx, signer, t.self.key.ID, sign.Recognition, unsigned, "signature")
		if err != nil {
			return err
		}
		changed = true
	}
	if !changed {
		return nil
	}
	return t.replaceRoster(ctx, t.roster.Encode(trees))
}

// publish replaces our document or our statement, and keeps a copy of the old one. It does
// nothing if data is nil or is there already.
func (r *Registry) publish(ctx context.Context, name string, old, data []byte) error {
	if data == nil || bytes.Equal(old, data) {
		return nil
	}
	return r.replaceKeeping(ctx, layout.Replaced, name, old, data)
}
