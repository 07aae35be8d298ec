package flyway

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

// MakeRecoveryKey is [Murmuration.CreateKey] followed by [Murmuration.CommitRecovery].
//
// Repeating it finishes a call that was interrupted, and after one that finished it
// returns the same entry. So it takes a key that is in the file already, unless another
// user may read the file, or the key has served us in any other way.
func (m *Murmuration) MakeRecoveryKey(ctx context.Context, file string, current sign.Signer) (*peers.KeyEntry, error) {
	if _, err := m.signer(ctx); err != nil {
		return nil, err
	}
	next, err := m.CreateKey(file)
	made := err == nil
	if errors.Is(err, fs.ErrExist) {
		keyfile.Tidy(file)
		next, err = asSigner(keyfile.Adopt(file, m.opts.Dir))
	}
	if err != nil {
		return nil, err
	}
	if current != nil && current.Public().Equal(next.Public()) {
		return nil, fmt.Errorf("%s holds the recovery key that is to be replaced; name a new file", file)
	}
	if entry, err := m.committedTo(ctx, file, next.Public()); entry != nil || err != nil {
		return entry, err
	}
	entry, err := m.CommitRecovery(ctx, next.Public(), current)
	if !errors.Is(err, peers.ErrRecoveryKey) && !errors.Is(err, peers.ErrWrongSigner) {
		return entry, err // after any other error the commit may have gone through
	}
	// A racing call may have committed to the same file.
	if entry, err := m.committedTo(ctx, file, next.Public()); entry != nil || err != nil {
		return entry, err
	}
	if made {
		_ = os.Remove(file) // a file that protects nothing would mislead
	}
	return nil, err
}

// committedTo returns the entry that made a key our recovery key, or nil if none did. It
// fails if another key has replaced that one.
func (m *Murmuration) committedTo(ctx context.Context, file string, key ed25519.PublicKey) (*peers.KeyEntry, error) {
	history, err := m.KeyHistory(ctx, m.self)
	if err != nil {
		return nil, err
	}
	commitment := keyring.Commitment(key).String()
	first := slices.IndexFunc(history, func(e peers.KeyEntry) bool { return e.Recovery == commitment })
	switch {
	case first < 0:
		return nil, nil
	case history[len(history)-1].Recovery != commitment:
		return nil, fmt.Errorf("%s holds a recovery key that has been replaced; name a new file", file)
	}
	return &history[first], nil
}
