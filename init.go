package flyway

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"os"

	"github.com/murmurations-ai/flyway-go/internal/keyfile"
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
// is [peers.ErrWrongSigner], since someone may have planted that identity. With
// p.Force and another DID, none of our signals and agreements is ours any more.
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
		held, _ := m.initSigner(ctx, sign.Key{})
		var public ed25519.PublicKey
		if held != nil {
			public = held.Public()
		}
		owner, key, err := m.registry.PublishedKey(ctx, public)
		switch {
		case errors.Is(err, peers.ErrNoIdentity):
			return m.initFirst(ctx, p)
		case errors.Is(err, peers.ErrBadIdentity) && !p.Force:
			return nil, fmt.Errorf("%w: %w", peers.ErrInitialized, err)
		case err != nil:
			return nil, err
		}
		held, err = m.initSigner(ctx, key)
		switch {
		case p.Force:
			return m.initAgain(ctx, p, owner, key, held)
		case errors.Is(err, ErrNoKey):
			return nil, fmt.Errorf("%w as %s; %w", peers.ErrInitialized, owner, err)
		case err != nil:
			return nil, err
		}
		return m.registry.Init(ctx, held, p)
	})
}

// initSigner prefers Signer, because SignerFor can be asked only for a key that we have.
func (m *Murmuration) initSigner(ctx context.Context, key sign.Key) (sign.Signer, error) {
	switch {
	case m.opts.Signer != nil:
		return m.opts.Signer, nil
	case m.opts.SignerFor != nil && key.ID == "":
		return nil, ErrNoKey
	}
	return m.atHand(ctx, key)
}

func (m *Murmuration) initFirst(ctx context.Context, p Profile) (*peers.Identity, error) {
	owner, err := peers.Owner(ctx, m.opts.Store)
	if err != nil && !errors.Is(err, peers.ErrNoIdentity) && !errors.Is(err, peers.ErrBadIdentity) {
		return nil, err
	}
	if err == nil && owner != p.DID {
		return nil, fmt.Errorf("%s is the document of %s, not of %s; use that DID, or move the file away", layout.Document, owner, p.DID)
	}
	signer, err := m.initSigner(ctx, sign.Key{ID: p.DID.String() + "#key-1"})
	switch missing := errors.Is(err, ErrNoKey); {
	case m.ownsKeyFile() && err != nil && !missing && p.Force:
		signer, err = asSigner(keyfile.Replace(m.opts.Dir, m.opts.Rand))
	case m.ownsKeyFile():
		signer, err = asSigner(keyfile.Ensure(m.opts.Dir, m.opts.Rand))
	case missing && m.opts.KeyFile != "":
		signer, err = m.CreateKey(m.opts.KeyFile)
	}
	if err != nil {
		return nil, err
	}
	p.Force = false // an identity that is there by now is a racing call's
	return m.registry.Init(ctx, signer, p)
}

// initAgain replaces the key of owner. held is the signer at hand, if any.
func (m *Murmuration) initAgain(ctx context.Context, p Profile, owner DID, key sign.Key, held sign.Signer) (*peers.Identity, error) {
	same := held != nil && held.Public().Equal(key.Public)
	replace := func(old, next sign.Signer) (err error) {
		if owner != p.DID || old == nil && same {
			_, err = m.registry.Init(ctx, next, p)
		} else if _, err = m.registry.Rotate(ctx, old, m.box, RotateOptions{Next: next, Lost: true, Profile: &p}); err == nil && p.InboxURL != "" {
			_, err = m.registry.Advertise(ctx, p.InboxURL)
		}
		return err
	}
	var err error
	switch {
	case m.opts.Signer != nil:
		err = replace(nil, held) // the caller has chosen the new key
	case held != nil && !same:
		err = fmt.Errorf("%w, %s: the key here is %s", peers.ErrWrongSigner, key, base64.RawURLEncoding.EncodeToString(held.Public()))
	default:
		err = m.withNewKey(func(next sign.Signer) error { return replace(held, next) })
	}
	if err != nil {
		return nil, err
	}
	return m.registry.Self(ctx)
}
