package flyway

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Init creates a murmuration, or finishes an Init that was interrupted. Unless
// there is a signer, it makes the key file. A did.json that another tool wrote for
// the DID keeps its keys and services.
//
// If the murmuration exists, Init returns [peers.ErrInitialized]. Before that, if p
// has its DID and name, Init publishes the signed profile that an identity made by
// older software lacks. Peers then send notices, which older software refuses, so
// upgrade every clone and replica first. [Status].ProfileDue says when that is due.
//
// With p.Force it changes the key, as [Murmuration.Rotate] does for a lost one, and keeps
// the old key file beside the new. A key file that does not hold the published key
// is [peers.ErrWrongSigner], since someone may have planted that identity. Under a rule
// of people it refuses to change the key. The DID never changes: see [Murmuration.Move].
func Init(ctx context.Context, opts Options, p Profile) (*Murmuration, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	if opts.Dir != "" {
		if err := os.MkdirAll(opts.Dir, 0o777); err != nil {
			return nil, err
		}
	}
	return open(opts, func(m *Murmuration) (*peers.Identity, error) {
		m.self = p.DID // for the log
		// The registry decides what becomes of the identity, and asks for the keys that it needs.
		keys := keyring.InitKeys{
			Find:   m.findSignerForInit,
			First:  func(ctx context.Context) (sign.Signer, error) { return m.firstSigner(ctx, p) },
			Next:   m.withNewKey,
			Chosen: m.opts.Signer,
		}
		return m.registry.InitWith(ctx, keys, m.box, p)
	})
}

// findSignerForInit is findSigner for when we may not know our key yet, in which case key
// is zero. It prefers Signer, because SignerFor can be asked only for a key that we know.
func (m *Murmuration) findSignerForInit(ctx context.Context, key sign.Key) (sign.Signer, error) {
	switch {
	case m.opts.Signer != nil:
		return m.opts.Signer, nil
	case m.opts.SignerFor != nil && key.ID == "":
		return nil, ErrNoKey
	}
	return m.findSigner(ctx, key)
}

// firstSigner returns the signer for a new identity. If the key belongs in a file that is
// missing, it makes one. With p.Force it also replaces a damaged file in flyway/keys.
// It refuses a DID that peers would, which an identity that exists may keep.
func (m *Murmuration) firstSigner(ctx context.Context, p Profile) (sign.Signer, error) {
	if err := layout.CheckNewDID(p.DID); err != nil {
		return nil, fmt.Errorf("%w, so no peer would recognize it; choose another DID (init --did)", err)
	}
	signer, err := m.findSignerForInit(ctx, sign.Key{ID: p.DID.String() + "#key-1"})
	missing := errors.Is(err, ErrNoKey)
	damaged := err != nil && !missing
	switch {
	case m.ownsKeyFile() && damaged && p.Force:
		return asSigner(keyfile.Replace(m.opts.Dir, m.opts.Rand))
	case m.ownsKeyFile():
		return asSigner(keyfile.Ensure(m.opts.Dir, m.opts.Rand))
	case missing && m.opts.KeyFile != "":
		return m.CreateKey(m.opts.KeyFile)
	}
	return signer, err
}
