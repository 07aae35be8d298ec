package peers

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// TakesNotices reports whether the signed profile of a recognized peer, or our own,
// says that it takes notices. It is false for a stranger, for a peer that we have
// unrecognized, and if the profile is missing or damaged. An error is a failure to read.
func (t *Trust) TakesNotices(ctx context.Context, id did.DID) (bool, error) {
	if id != t.self.DID() && !t.Lists(id) {
		return false, nil
	}
	return t.notices.get(id, 0, func() (bool, int, error) {
		p, err := t.signedProfile(ctx, id)
		if notRecognized(err) {
			return false, 0, nil
		}
		return p.TakesNotices(), 0, err
	})
}

// signedProfile returns the profile that counts for a DID, or nil.
func (t *Trust) signedProfile(ctx context.Context, id did.DID) (*keyring.SignedProfile, error) {
	if id == t.self.DID() {
		return t.registry.readProfile(ctx, layout.Profile, t.self.keys())
	}
	entry, err := t.recognized(ctx, id)
	if err != nil {
		return nil, err
	}
	h, err := t.registry.pinnedHistory(ctx, entry)
	if err != nil {
		return nil, err
	}
	return t.registry.readProfile(ctx, layout.PeerProfile(id), h)
}

// A profileCheck is all that decides which profile in a file counts.
type profileCheck struct {
	file, history keyring.Digest
	owner         did.DID
	key           string
}

// readProfile returns the latest profile in a file that counts under a history, or nil.
// It verifies the file once for each content and history.
func (r *Registry) readProfile(ctx context.Context, name string, h *keyring.History) (*keyring.SignedProfile, error) {
	data, err := readProfileFile(ctx, r.store.Get, name)
	if len(data) == 0 || err != nil {
		return nil, err
	}
	check := profileCheck{sha256.Sum256(data), h.Head().Digest, h.DID, h.Head().Key.String()}
	return r.profiles.get(check, limits.Cache, func() (*keyring.SignedProfile, int, error) {
		return h.LatestProfile(profilesIn(data)...), 1024 + 4*len(data), nil
	})
}

// readProfileFile reads a file of profiles. One that is missing or unusable is empty.
func readProfileFile(ctx context.Context, get getter, name string) ([]byte, error) {
	data, err := get(ctx, name, limits.Record)
	if store.Unusable(err) {
		return []byte{}, nil
	}
	return append([]byte{}, data...), err
}

// profilesIn returns the texts in a file that may each be a profile. Our copy of a
// peer's is one line, and git merges two clones' copies by keeping both lines.
func profilesIn(data []byte) [][]byte {
	lines := slices.Collect(bytes.Lines(data))
	if len(lines) < 2 {
		return lines
	}
	return append(lines, data)
}

// copyProfile keeps the profile that a peer publishes, if that counts under the peer's
// keys and is later than our copy. It signs nothing.
func (r *Registry) copyProfile(ctx context.Context, id *Identity) error {
	offered := id.profile
	if offered == nil && id.get != nil {
		var err error
		if offered, err = readProfileFile(ctx, id.get, layout.Profile); err != nil {
			return err
		}
	}
	p, _ := keyring.ParseProfile(offered)
	if p == nil {
		return nil
	}
	line := append(jsonv.Marshal(p.Tree), '\n')
	name := layout.PeerProfile(id.DID())
	h := id.keys()
	for {
		old, err := r.readOptional(ctx, name, limits.Peers)
		if err != nil {
			return err
		}
		// The offered one is taken only if adding it changes which profile is the latest.
		kept := profilesIn(old)
		ours := h.LatestProfile(kept...)
		latest := h.LatestProfile(append(kept, line)...)
		if latest == nil || (ours != nil && ours.Digest == latest.Digest) {
			return nil
		}
		if err := store.Replace(ctx, r.store, name, old, line); !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
}

// publishProfile has the last key of h sign a profile that takes notices, unless one
// counts already. It builds on the profile on file if that counts under h, or else under
// the history before.
func (r *Registry) publishProfile(ctx context.Context, signer sign.Signer, h, before *keyring.History) error {
	old, err := r.readOptional(ctx, layout.Profile, limits.Peers)
	if err != nil {
		return err
	}
	last := h.LatestProfile(old)
	if last.TakesNotices() {
		return nil
	}
	if last == nil {
		last = before.LatestProfile(old)
	}
	data, err := keyring.NextProfile(ctx, signer, h.DID, h.Head().Key.ID, last)
	if err != nil {
		return err
	}
	return r.replaceKeeping(ctx, layout.Replaced, layout.Profile, old, data)
}
