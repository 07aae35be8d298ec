package peers

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// A damage is a lasting fault of one record, as opposed to a failure of the store.
type damage struct{ error }

func (d damage) Unwrap() error { return d.error }

func isDamage(err error) bool {
	_, ok := errors.AsType[damage](err)
	return ok
}

// A source reads one record of an identity, from a store or from its host.
type source func(ctx context.Context, name string, limit int) ([]byte, error)

func (get source) part(ctx context.Context, folder string, part keyring.Part) ([]keyring.Digest, error) {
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

// list returns a reader for the parts in a folder, which reads each of them once.
func (r *Registry) list(ctx context.Context, folder string) keyring.Reader {
	return func(part keyring.Part) ([]keyring.Digest, error) {
		return r.parts.get(part, limits.ListCache, func() ([]keyring.Digest, int, error) {
			digests, err := source(r.store.Get).part(ctx, folder, part)
			return digests, len(digests) * len(keyring.Digest{}), err
		})
	}
}

// writeList stores digests as a list in a folder.
func (r *Registry) writeList(ctx context.Context, folder string, digests []keyring.Digest, alive func()) (keyring.List, error) {
	return keyring.NewList(digests, func(part keyring.Part, data []byte) error {
		alive()
		return r.putByContent(ctx, layout.Part(folder, part.Digest), data)
	})
}

// putByContent writes a record whose name follows from its content. One that is
// there with other bytes is damaged, or has had its line ends changed.
func (r *Registry) putByContent(ctx context.Context, name string, data []byte) error {
	if err := r.store.Create(ctx, name, data); !errors.Is(err, store.ErrExists) {
		return err
	}
	old, err := r.store.Get(ctx, name, limits.Peers)
	if err != nil || bytes.Equal(bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n")), data) {
		return err
	}
	return store.Put(ctx, r.store, name, data)
}

// copyHistory stores a peer's history and its vouch lists, for the gate to use. It
// writes nothing until it has them all, or a history that is refused for its last
// part could fill the store, again and again.
func (r *Registry) copyHistory(ctx context.Context, id *Identity, h *keyring.History) error {
	data, err := h.File(keyring.Pending{})
	if err != nil {
		return err
	}
	folder, missing := layout.PeerKeys(h.DID), map[keyring.Part][]keyring.Digest{}
	for _, entry := range h.Entries {
		for _, part := range entry.Vouches {
			_, err := source(r.store.Get).part(ctx, folder, part)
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
	return r.putByContent(ctx, layout.PeerHistory(h.DID, h.Head().Digest), data)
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
