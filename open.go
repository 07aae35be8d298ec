package flyway

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

// ErrNoKey means that something had to be signed, and there is neither a signer
// nor a key file.
var ErrNoKey = errors.New("no signing key")

// A Murmuration is one identity and its records. It is safe for concurrent use,
// and several processes may open the same one.
type Murmuration struct {
	opts     Options
	dir      *store.Dir // nil unless we opened it
	self     DID
	registry *peers.Registry
	box      *inbox.Box
	courier  *transport.Courier
	budget   Budget // of the handlers that are given none
	schedule schedule
}

// Open opens a murmuration that exists, or returns [peers.ErrNoIdentity]. A
// signer that does not hold its key is [peers.ErrWrongSigner].
func Open(ctx context.Context, opts Options) (*Murmuration, error) {
	return open(opts, func(m *Murmuration) (*peers.Identity, error) {
		trust, err := m.registry.Load(ctx)
		if err != nil {
			return nil, err
		}
		if opts.Signer != nil {
			err = trust.CheckSigner(opts.Signer)
		}
		return trust.Self(), err
	})
}

// Init creates a murmuration, or finishes an Init that was interrupted. Unless
// there is a Signer, it makes the key file. If the murmuration exists it returns
// [peers.ErrInitialized]; with p.Force it makes a new key instead, and keeps the
// old one beside it.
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
		signer, err := m.firstSigner(ctx, p.Force)
		if err != nil {
			return nil, err
		}
		return m.registry.Init(ctx, signer, p)
	})
}

func open(opts Options, identify func(*Murmuration) (*peers.Identity, error)) (*Murmuration, error) {
	m := &Murmuration{}
	if opts.Store == nil {
		if opts.Dir == "" {
			return nil, errors.New("the options name neither a Dir nor a Store")
		}
		var err error
		if m.dir, err = store.OpenDir(opts.Dir); err != nil {
			return nil, err
		}
		opts.Store, opts.Dir = m.dir, m.dir.Path()
	}
	opts.Rand = cmp.Or(opts.Rand, rand.Reader)
	if opts.GitHub == nil {
		opts.GitHub = github.New(github.Options{HTTPClient: opts.HTTPClient, Now: opts.Now, Logger: opts.Logger})
	}
	m.opts = opts
	m.registry = peers.New(opts.Store, peers.Options{Now: opts.Now})
	m.box = inbox.New(opts.Store, m.registry, inbox.Options{Now: opts.Now, Rand: opts.Rand, CacheBytes: opts.CacheBytes, Progress: opts.Progress})
	m.courier = transport.NewCourier(opts.Store, m.registry, m.box, transport.Options{Now: opts.Now, Logger: opts.Logger})
	self, err := identify(m)
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	m.self = self.DID()
	return m, nil
}

// Close releases the directory that [Open] or [Init] opened. A Store from the
// options stays open.
func (m *Murmuration) Close() error {
	if m.dir == nil {
		return nil
	}
	return m.dir.Close()
}

// signer reads the key file each time, so that the key is in memory only while
// it is needed, and a new one is noticed.
func (m *Murmuration) signer() (sign.Signer, error) { return m.signerFrom(keyfile.Load) }

func (m *Murmuration) signerFrom(load func(dir string) (ed25519.PrivateKey, error)) (sign.Signer, error) {
	if m.opts.Signer != nil {
		return m.opts.Signer, nil
	}
	if m.opts.Dir == "" {
		return nil, fmt.Errorf("%w: the options have neither a Signer nor a Dir", ErrNoKey)
	}
	key, err := load(m.opts.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s is missing; git ignores it, so a clone needs its own copy", ErrNoKey, keyfile.Name)
	}
	if err != nil {
		return nil, err
	}
	return sign.FromCrypto(key)
}

// firstSigner makes no key for an identity that is there already, as in a clone.
func (m *Murmuration) firstSigner(ctx context.Context, force bool) (sign.Signer, error) {
	owner, err := peers.Owner(ctx, m.opts.Store)
	fresh := errors.Is(err, peers.ErrNoIdentity)
	if err != nil && !fresh && !errors.Is(err, peers.ErrBadIdentity) {
		return nil, err
	}
	return m.signerFrom(func(dir string) (ed25519.PrivateKey, error) {
		switch {
		case force:
			return keyfile.Replace(dir, m.opts.Rand)
		case fresh:
			return keyfile.Ensure(dir, m.opts.Rand)
		case err != nil:
			return nil, fmt.Errorf("%w: %w", peers.ErrInitialized, err)
		}
		key, err := keyfile.Load(dir)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w as %s", peers.ErrInitialized, owner)
		}
		return key, err
	})
}
