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
// says that it takes notices. It is false for a stranger, for a withdrawn peer, and
// if the profile is missing or damaged. An error is a failure to read.
func (t *Trust) TakesNotices(ctx context.Context, id did.DID) (bool, error) {
	if id != t.self.DID() && !t.Lists(id) {
		return false, nil
	}
	return t.notices.get(id, 0, func() (bool, int, error) {
		p, err := t.signedProfile(ctx, id)
		if lapsed(err) {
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
	p, err := t.recognized(ctx, id)
	if err != nil {
		return nil, err
	}
	h, err := t.registry.pinnedHistory(ctx, p)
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

// readProfile verifies a file once for each content and history.
func (r *Registry) readProfile(ctx context.Context, name string, h *keyring.History) (*keyring.SignedProfile, error) {
	data, err := source(r.store.Get).profile(ctx, name)
	if len(data) == 0 || err != nil {
		return nil, err
	}
	check := profileCheck{sha256.Sum256(data), h.Head().Digest, h.DID, h.Head().Key.String()}
	return r.profiles.get(check, limits.Cache, func() (*keyring.SignedProfile, int, error) {
		return h.LatestProfile(profilesIn(data)...), 1024 + 4*len(data), nil
	})
}

// profile reads a file of profiles. One that is missing or unusable is empty.
func (get source) profile(ctx context.Context, name string) ([]byte, error) {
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

// takeProfile keeps the profile that an identity publishes, if that counts under h
// and is later than our copy. It signs nothing.
func (r *Registry) takeProfile(ctx context.Context, id *Identity, h *keyring.History) (err error) {
	offered, name := id.profile, layout.PeerProfile(id.DID())
	if offered == nil && id.source != nil {
		if offered, err = id.source.profile(ctx, layout.Profile); err != nil {
			return err
		}
	}
	p, _ := keyring.ParseProfile(offered)
	if p == nil {
		return nil
	}
	line := append(jsonv.Marshal(p.Tree), '\n')
	for {
		old, err := r.optional(ctx, name, limits.Peers)
		if err != nil {
			return err
		}
		// The offered one is taken only if adding it changes which profile is the latest.
		kept := profilesIn(old)
		ours, latest := h.LatestProfile(kept...), h.LatestProfile(append(kept, line)...)
		if latest == nil || ours != nil && ours.Digest == latest.Digest {
			return nil
		}
		if err := store.Replace(ctx, r.store, name, old, line); !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
}

// publishProfile has the last key of h sign a profile that takes notices, unless one
// counts already. It builds on the profile on file if that counts under h or before.
func (r *Registry) publishProfile(ctx context.Context, signer sign.Signer, h, before *keyring.History) error {
	old, err := r.optional(ctx, layout.Profile, limits.Peers)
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
	if err := r.keep(ctx, layout.Replaced, ".json", old); err != nil {
		return err
	}
	return store.Replace(ctx, r.store, layout.Profile, old, data)
}

// checkProfile names a file of profiles in which none can be read.
func (m *mending) checkProfile(ctx context.Context, name, command string) error {
	data, err := m.registry.optional(ctx, name, limits.Peers)
	if data != nil && !slices.ContainsFunc(profilesIn(data), func(text []byte) bool {
		_, err := keyring.ParseProfile(text)
		return err == nil
	}) {
		m.name(name, "This profile is damaged, so its owner gets no notices. "+restoreIt+", or run: "+command)
	}
	return err
}
