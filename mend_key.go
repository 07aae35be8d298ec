package flyway

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

// mendKey restores a key file that git has replaced or removed, and adds what it finds
// to r. It returns the key that is then at hand, or why there is none.
func (m *Murmuration) mendKey(ctx context.Context, registry *peers.Registry, r *Mending, dryRun bool) (sign.Signer, error) {
	signer, noKey := m.mendingSigner(ctx, registry, dryRun)
	if strict.Failed(noKey) {
		return nil, noKey
	}
	spares, err := m.sparesToRestore(ctx, registry, signer)
	if err != nil {
		return nil, err
	}
	name, restore := cmp.Or(m.opts.KeyFile, keyfile.Name), false
	if len(spares) > 0 && m.ownsKeyFile() {
		restore, err = keyfile.Restorable(m.opts.Dir)
	}
	if restore && !dryRun {
		err = keyfile.Restore(m.opts.Dir, spares[0].Key)
	}
	switch {
	case restore && err == nil:
		r.Repairs = append(r.Repairs, peers.Repair{Path: name, Text: "A commit replaced or removed it. Its spare had the key.", Mended: true})
		return sign.FromCrypto(spares[0].Key)
	case err != nil || errors.Is(noKey, ErrKeyFromGit):
		r.Repairs = append(r.Repairs, peers.Repair{Path: name, Text: cmp.Or(err, noKey).Error()})
	case len(spares) > 0:
		var paths []string
		for _, spare := range spares {
			paths = append(paths, spare.Path)
		}
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s does not hold our key, but a spare does. To sign here again, copy the spare to it; "+
			"to be rid of the key, delete each spare: %s", name, strings.Join(paths, " and ")))
	case noKey != nil && !errors.Is(noKey, ErrNoKey):
		r.Warnings = append(r.Warnings, fmt.Sprintf("the key cannot be read, so fetch it again from whoever holds it: %v", noKey))
	}
	return signer, noKey
}

// sparesToRestore returns the spares of the key that belongs in the key file, unless it
// is there. held is the key at hand, if any.
func (m *Murmuration) sparesToRestore(ctx context.Context, registry *peers.Registry, held sign.Signer) (_ []keyfile.Spare, unread error) {
	if !m.usesKeyFile() {
		return nil, nil
	}
	published := func(public ed25519.PublicKey) bool {
		_, key, err := registry.PublishedKey(ctx, public)
		if strict.Failed(err) {
			unread = err
		}
		return err == nil && public.Equal(key.Public)
	}
	if held != nil && published(held.Public()) {
		return nil, unread
	}
	spares := m.spares()
	i := slices.IndexFunc(spares, func(s keyfile.Spare) bool {
		public, _ := s.Key.Public().(ed25519.PublicKey)
		return published(public)
	})
	if i < 0 && (held != nil || len(spares) == 0) {
		return nil, unread
	}
	// If no spare fits, the identity may be planted too. Our latest key is what shows that.
	key := spares[max(i, 0)].Key
	return slices.DeleteFunc(spares, func(s keyfile.Spare) bool { return !s.Key.Equal(key) }), unread
}

// mendingSigner finds the key at hand, though our identity may not load.
func (m *Murmuration) mendingSigner(ctx context.Context, registry *peers.Registry, dryRun bool) (sign.Signer, error) {
	first, find := m.initSigner, m.atHand
	if dryRun && m.usesKeyFile() {
		// Those two would make spares.
		find = func(_ context.Context, key sign.Key) (sign.Signer, error) { return asSigner(m.keyInFile(key.Public)) }
		first = find
	}
	var public ed25519.PublicKey
	held, noKey := first(ctx, sign.Key{})
	if noKey == nil {
		public = held.Public()
	}
	_, key, err := registry.PublishedKey(ctx, public)
	if strict.Failed(err) {
		return nil, err
	}
	if err == nil && !public.Equal(key.Public) {
		if ours, err := find(ctx, key); err == nil {
			return ours, nil
		}
	}
	return held, noKey
}
