package flyway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/courier"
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

// open wires the packages together. identify reads or creates our identity.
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
	m.registry = peers.New(strict.Wrap(opts.Store), peers.Options{Now: opts.Now})
	m.box = inbox.New(strict.Wrap(opts.Store), m.registry, inbox.Options{
		Now: opts.Now, Rand: opts.Rand, CacheBytes: opts.CacheBytes, Progress: opts.Progress,
	})
	m.records = (*records.Records)(m.box)
	m.courier = courier.New(m.records, opts.Logger)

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
