package peers

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/approvals"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/roster"
	"github.com/murmurations-ai/flyway-go/store"
)

// Vouch lists, and the lists in archives, are stored in parts that are named by their
// content. We keep copies of the key history and the vouch lists of each peer.

// readPart reads and checks one part of a list. The error is a [damage] if the part is
// missing or is not the one that was asked for.
func readPart(ctx context.Context, get getter, folder string, part keyring.Part) ([]keyring.Digest, error) {
	name := layout.Part(folder, part.Digest)
	data, err := get(ctx, name, limits.Record)
	if store.Unusable(err) {
		return nil, damage{err}
	} else if err != nil {
		return nil, err
	}
	digests, err := part.Parse(data)
	if err != nil {
		return nil, damage{fmt.Errorf("%s: %w", name, err)}
	}
	return digests, nil
}

// partReader returns a reader for the parts in a folder, which reads each of them once.
func (r *Registry) partReader(ctx context.Context, folder string) keyring.Reader {
	return func(part keyring.Part) ([]keyring.Digest, error) {
		return r.parts.get(part, limits.ListCache, func() ([]keyring.Digest, int, error) {
			digests, err := readPart(ctx, r.store.Get, folder, part)
			return digests, len(digests) * len(keyring.Digest{}), err
		})
	}
}

// writeList stores digests as a list in a folder.
func (r *Registry) writeList(
	ctx context.Context, folder string, digests []keyring.Digest, heartbeat func(),
) (keyring.List, error) {
	return keyring.NewList(digests, func(part keyring.Part, data []byte) error {
		heartbeat()
		return r.putByContent(ctx, layout.Part(folder, part.Digest), data)
	})
}

// copyHistory stores a peer's history and its vouch lists, for the gate to use. It
// writes nothing until it has them all. Otherwise a peer could fill our store, by
// offering history after history that we refuse only at its last part.
func (r *Registry) copyHistory(ctx context.Context, id *Identity, h *keyring.History) error {
	data, err := h.WithApprovals(nil).File(keyring.Pending{})
	if err != nil {
		return err
	}
	folder := layout.PeerKeys(h.DID)
	missing := map[keyring.Part][]keyring.Digest{}
	for _, entry := range h.Entries {
		for _, part := range entry.Vouches {
			_, err := readPart(ctx, r.store.Get, folder, part)
			if isDamage(err) {
				missing[part], err = id.part(ctx, entry, part)
			}
			if err != nil {
				return err
			}
		}
	}
	for part, digests := range missing {
		if err := r.putByContent(ctx, layout.Part(folder, part.Digest), keyring.PartFile(digests)); err != nil {
			return err
		}
	}
	if err := approvals.Keep(ctx, r.store, h.Approvals()...); err != nil {
		return err
	}
	return r.putByContent(ctx, layout.PeerHistory(h.DID, h.Head().Digest), data)
}

// pinnedHistory returns the history that an entry pins, which is just its key if it pins none.
func (r *Registry) pinnedHistory(ctx context.Context, e roster.Entry) (*keyring.History, error) {
	if e.Head.IsZero() {
		return keyring.Start(e.DID, e.Key), nil
	}
	return r.peerHistory(ctx, e.DID, e.Head)
}

// peerHistory returns our copy of the history that ends in head.
func (r *Registry) peerHistory(ctx context.Context, id did.DID, head keyring.Digest) (*keyring.History, error) {
	return r.histories.get(head, limits.Cache, func() (*keyring.History, int, error) {
		name := layout.PeerHistory(id, head)
		data, err := r.store.Get(ctx, name, limits.KeyHistory)
		if store.Unusable(err) {
			return nil, 0, fmt.Errorf("%w: %w", ErrBadRecognition, err)
		} else if err != nil {
			return nil, 0, err
		}
		h, err := keyring.Parse(data)
		if err == nil && (h == nil || h.Head().Digest != head) {
			err = errors.New("it is not the history that we pinned")
		}
		if err != nil {
			return nil, 0, fmt.Errorf("%w: %s: %w", ErrBadRecognition, name, err)
		}
		return h, 4 * len(data), nil
	})
}
