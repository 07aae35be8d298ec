package flyway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/courier"
	"github.com/murmurations-ai/flyway-go/internal/dryrun"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

// A Murmuration is one identity and its records. It is safe for concurrent use,
// and several processes may open the same one.
type Murmuration struct {
	opts     Options
	dir      *store.Dir // nil unless we opened it
	self     DID
	registry *peers.Registry
	box      *inbox.Box
	records  *records.Records // the box, as the inner packages take it
	courier  *courier.Courier
	budget   Budget // of the handlers that are given none
	schedule schedule
	lull     lull
	// answering is held by the pass of Sync that answers peers' requests.
	answering sync.Mutex
	dryRun    bool // see forRun
}

// Open opens a murmuration that exists, or returns [peers.ErrNoIdentity]. A
// signer that does not hold its key is [peers.ErrWrongSigner].
func Open(ctx context.Context, opts Options) (*Murmuration, error) {
	return open(opts, func(m *Murmuration) (*peers.Identity, error) {
		trust, err := m.registry.Load(ctx)
		if err != nil {
			return nil, err
		}
		if opts.Signer != nil && opts.SignerFor == nil {
			err = trust.CheckSigner(opts.Signer)
		}
		return trust.Self(), err
	})
}

// open opens the store. identify reads or creates our identity.
func open(opts Options, identify func(*Murmuration) (*peers.Identity, error)) (*Murmuration, error) {
	m, err := openStore(opts)
	if err != nil {
		return nil, err
	}
	self, err := identify(m)
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	m.self = self.DID()
	return m, nil
}

// openStore returns a murmuration of which nothing has been read yet.
func openStore(opts Options) (*Murmuration, error) {
	if opts.Store != nil {
		return wire(opts), nil
	}
	if opts.Dir == "" {
		return nil, errors.New("the options name neither a Dir nor a Store")
	}
	dir, err := store.OpenDir(opts.Dir)
	if err != nil {
		return nil, err
	}
	opts.Store, opts.Dir = dir, dir.Path()
	m := wire(opts)
	m.dir = dir
	return m, nil
}

// wire puts the packages together over opts.Store.
func wire(opts Options) *Murmuration {
	opts.Rand = cmp.Or(opts.Rand, rand.Reader)
	m := &Murmuration{}
	opts.Logger = namingTenant(opts.Logger, &m.self)
	if opts.GitHub == nil {
		opts.GitHub = github.New(github.Options{HTTPClient: opts.HTTPClient, Now: opts.Now, Logger: opts.Logger})
	}
	m.opts = opts
	m.registry = peers.New(opts.Store, peers.Options{Now: opts.Now})
	m.box = inbox.New(strict.Wrap(opts.Store), m.registry, inbox.Options{
		Now: opts.Now, Rand: opts.Rand, CacheBytes: opts.CacheBytes, Progress: opts.Progress,
	})
	m.records = (*records.Records)(m.box)
	m.courier = courier.New(m.records, opts.Logger)
	m.lull.turn, m.lull.watch = make(chan struct{}, 1), m.records.Index().Watch()
	return m
}

// forRun returns the murmuration to work on. For a dry run that is a copy, which keeps
// what it writes in memory and leaves the key files alone.
func (m *Murmuration) forRun(dryRun bool) *Murmuration {
	if !dryRun {
		return m
	}
	opts := m.opts
	opts.Store = dryrun.Over(opts.Store)
	dry := wire(opts)
	dry.self, dry.dryRun = m.self, true
	return dry
}

// Close releases the directory that [Open] or [Init] opened. A Store from the
// options stays open.
func (m *Murmuration) Close() error {
	if m.dir == nil {
		return nil
	}
	return m.dir.Close()
}
