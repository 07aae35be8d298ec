package flyway

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/actions"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// MendOptions are the choices in mending.
type MendOptions struct {
	// DryRun reports the same, and writes no record.
	DryRun bool
}

// A Mending is what [Murmuration.Mend] found.
type Mending struct {
	// Repairs has each damaged file, mended or not.
	Repairs []peers.Repair `json:"repairs"`
	// Warnings are about what is no damage, such as a folder that git ignores.
	Warnings []string `json:"warnings"`
}

// Left counts the repairs that need a person.
func (r *Mending) Left() (n int) {
	for _, repair := range r.Repairs {
		if !repair.Mended {
			n++
		}
	}
	return n
}

// Mend is [Murmuration.Mend] for a murmuration that may be too damaged to open. If
// nothing of one is there, the error wraps [peers.ErrNoIdentity]. mend may be nil.
func Mend(ctx context.Context, opts Options, mend *MendOptions) (*Mending, error) {
	if opts.Store == nil {
		if opts.Dir == "" {
			return nil, errors.New("the options name neither a Dir nor a Store")
		}
		dir, err := store.OpenDir(opts.Dir)
		if err != nil {
			return nil, err
		}
		defer func() { _ = dir.Close() }() // writes are synced before they return
		opts.Store, opts.Dir = dir, dir.Path()
	}
	return (&Murmuration{opts: opts}).Mend(ctx, mend)
}

// Mend names each damaged file, with a remedy. It restores a key file that a commit
// replaced or removed, from its spare, and what can be derived:
// peers.yaml after a merge, did.json from the key, an outbox file from its claim, and
// an agreement's file from its signals. It changes nothing else, and keeps what it
// replaces in flyway/archive/replaced. Repeating it does no harm. opts may be nil.
//
// With an error, the result has what was done until then. A failure to read is such
// an error, and the result then also names each file that cannot be read.
func (m *Murmuration) Mend(ctx context.Context, opts *MendOptions) (*Mending, error) {
	r, err := m.mend(ctx, opts)
	if first, ok := errors.AsType[*store.ReadError](err); ok {
		r.Repairs = append(r.Repairs, unreadable(ctx, m.opts.Store, first)...)
	}
	return r, err
}

func (m *Murmuration) mend(ctx context.Context, opts *MendOptions) (*Mending, error) {
	s := m.opts.Store
	if orZero(opts).DryRun {
		s = rehearsal{s, store.NewMemory()}
	}
	registry := peers.New(strict.Wrap(s), peers.Options{Now: m.opts.Now})
	r := &Mending{Repairs: []peers.Repair{}, Warnings: []string{}}

	signer, noKey := m.mendKey(ctx, registry, r, orZero(opts).DryRun)
	if strict.Failed(noKey) {
		return r, noKey
	}
	repairs, err := registry.Mend(ctx, signer, false)
	r.Repairs = append(r.Repairs, repairs...)
	if errors.Is(err, peers.ErrWrongSigner) && noKey != nil {
		err = fmt.Errorf("two entries for one peer must be signed as one: %w", noKey)
	}
	if err != nil {
		return r, err
	}
	if dir, ok := m.opts.Store.(*store.Dir); ok {
		r.Warnings = append(r.Warnings, gitWarnings(ctx, dir.Path())...)
	}
	blocked := r.Left() > 0
	trust, err := registry.Load(ctx)
	if err == nil {
		if wrong := trust.CheckSigner(signer); signer != nil && wrong != nil {
			r.Warnings = append(r.Warnings, fmt.Sprintf("%v; unless a colleague has changed the key, restore our identity from version control before all else", wrong))
		}
		box := inbox.New(s, registry, inbox.Options{Now: m.opts.Now, CacheBytes: m.opts.CacheBytes})
		repairs, err = actions.Mend(ctx, (*records.Records)(box))
		r.Repairs = append(r.Repairs, repairs...)
		blocked = blocked && errors.Is(err, peers.ErrBadIdentity)
	}
	if err != nil && blocked && !strict.Failed(err) {
		r.Warnings = append(r.Warnings, "signals and agreements cannot be checked yet, so mend again afterwards")
		return r, ctx.Err()
	}
	return r, err
}
