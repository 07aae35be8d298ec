package peers

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/signing"
	"github.com/murmurations-ai/flyway-go/sign"
)

// This file refuses a change of keys, before it writes anything, if a signer cannot take a
// record that peers verify whole. Our other records can always be signed by their digest.

// A rehearser is [signing.Rehearse], or [signing.RehearseDry] in a dry run.
type rehearser func(signing.Signer) *signing.Rehearsal

// fitEntry decides how a new entry of h is signed. Older software refuses a whole history for one
// entry that is signed by its digest, so that is allowed only if every peer is known to have upgraded.
func (c change) fitEntry(ctx context.Context, h *keyring.History, entry *keyring.Change, rehearse rehearser) error {
	endorser, signer := rehearse(entry.Endorser), rehearse(entry.Signer)
	if endorser.Needless() && signer.Needless() {
		return nil
	}
	err := h.Rehearse(ctx, *entry, signing.Whole{Signer: endorser}, signing.Whole{Signer: signer})
	if err == nil {
		entry.Signer = signing.Whole{Signer: entry.Signer}
		if entry.Endorser != nil {
			entry.Endorser = signing.Whole{Signer: entry.Endorser}
		}
	}
	if _, tooLong := errors.AsType[*sign.TooLongError](err); !tooLong {
		return err
	}
	for _, peer := range c.Listed() {
		if upgraded, readErr := c.TakesNotices(ctx, peer); readErr != nil {
			return readErr
		} else if !upgraded {
			return fmt.Errorf("%s may run older software, and %w; "+
				"have it upgrade and run flyway init, and then recognize it again", peer, err)
		}
	}
	return nil
}

// fitStatement checks that the new key of a rotation can sign our statement.
func (c change) fitStatement(ctx context.Context, plan rotationPlan, key sign.Key, rehearse rehearser) error {
	opts, rehearsal := plan.opts, rehearse(plan.entry.Signer)
	if rehearsal.Needless() {
		return nil
	}
	opts.Next = rehearsal
	head := keyring.Entry{Key: key, Rule: cmp.Or(plan.entry.Rule, plan.history.Head().Rule)}
	_, err := c.pendingStatement(ctx, opts, head)
	return err
}
