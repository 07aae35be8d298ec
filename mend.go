package flyway

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/actions"
	"github.com/murmurations-ai/flyway-go/internal/diagnose"
	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// MendOptions are the choices in mending.
type MendOptions struct {
	// DryRun reports the same, and writes no record.
	DryRun bool
}

// A Mending is what [Murmuration.Mend] found.
type Mending struct {
	// Repairs has each damaged file: its Path, a Text that says what was done or is left
	// to do, and whether it was Mended.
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
	m, err := openStore(opts)
	if err != nil {
		return nil, err
	}
	defer func() { _ = m.Close() }() // writes are synced before they return
	return m.Mend(ctx, mend)
}

// Mend names each damaged file, with a remedy. It restores a key file that a commit
// replaced or removed, from its spare, and what can be derived:
// peers.yaml after a merge, did.json from the key, an outbox file from its claim, and
// an agreement's file from its signals, also if it was signed twice. It changes nothing else, and keeps what it
// replaces in flyway/archive/replaced. Repeating it does no harm. opts may be nil.
//
// With an error, the result has what was done until then. A failure to read is such
// an error, and the result then also names each file that cannot be read.
func (m *Murmuration) Mend(ctx context.Context, opts *MendOptions) (*Mending, error) {
	gitWarnings := func() []string {
		if dir, ok := m.opts.Store.(*store.Dir); ok {
			return diagnose.GitWarnings(ctx, dir.Path())
		}
		return nil
	}
	// It is wired anew, so that nothing which was read earlier can hide damage.
	r, err := wire(m.opts).forRun(orZero(opts).DryRun).mend(ctx, gitWarnings)
	if first, ok := errors.AsType[*store.ReadError](err); ok {
		for _, e := range diagnose.Unreadable(ctx, m.opts.Store, first) {
			text := fmt.Sprintf("It could not be read (%v), and may well be intact. %s Then mend again.",
				e.Err, e.Remedy())
			r.Repairs = append(r.Repairs, peers.Repair{Path: e.Name, Text: text})
		}
	}
	return r, err
}

// mend goes from the key file to our identity and peers, and then to the signals, since
// each is checked by the one before.
func (m *Murmuration) mend(ctx context.Context, gitWarnings func() []string) (*Mending, error) {
	r := &Mending{Repairs: []peers.Repair{}, Warnings: []string{}}

	signer, noKey := m.mendKey(ctx, r)
	if strict.Failed(noKey) {
		return r, noKey
	}
	repairs, err := m.registry.Mend(ctx, signer)
	r.Repairs = append(r.Repairs, repairs...)
	if errors.Is(err, peers.ErrWrongSigner) && noKey != nil {
		err = fmt.Errorf("two entries for one peer must be signed as one: %w", noKey)
	}
	if err != nil {
		return r, err
	}
	r.Warnings = append(r.Warnings, gitWarnings()...)
	// Damage that is left to a person may be what keeps the signals from being checked.
	blocked := r.Left() > 0
	trust, err := m.registry.Load(ctx)
	if err == nil {
		if wrong := trust.CheckSigner(signer); signer != nil && wrong != nil {
			r.Warnings = append(r.Warnings, fmt.Sprintf("%v; unless a colleague has changed the key, "+
				"restore our identity from version control before all else", wrong))
		}
		repairs, err = actions.Mend(ctx, m.records)
		r.Repairs = append(r.Repairs, repairs...)
		blocked = blocked && errors.Is(err, peers.ErrBadIdentity)
	}
	if err != nil && blocked && !strict.Failed(err) {
		r.Warnings = append(r.Warnings, "signals and agreements cannot be checked yet, so mend again afterwards")
		return r, ctx.Err()
	}
	return r, err
}

// mendKey restores a key file that git has replaced or removed, and adds what it finds
// to r. It returns the key that is then at hand, or why there is none.
func (m *Murmuration) mendKey(ctx context.Context, r *Mending) (sign.Signer, error) {
	signer, noKey := m.findSignerForMend(ctx)
	if strict.Failed(noKey) {
		return nil, noKey
	}
	spares, err := m.sparesToRestore(ctx, signer)
	if err != nil {
		return nil, err
	}
	restore := false
	if len(spares) > 0 && m.ownsKeyFile() {
		restore, err = keyfile.Restorable(m.opts.Dir)
	}
	if restore && !m.dryRun {
		err = keyfile.Restore(m.opts.Dir, spares[0].Key)
	}
	name := cmp.Or(m.opts.KeyFile, keyfile.Name)
	switch {
	case restore && err == nil:
		const text = "A commit replaced or removed it. Its spare had the key."
		r.Repairs = append(r.Repairs, peers.Repair{Path: name, Text: text, Mended: true})
		return sign.FromCrypto(spares[0].Key)
	case err != nil || errors.Is(noKey, ErrKeyFromGit):
		r.Repairs = append(r.Repairs, peers.Repair{Path: name, Text: cmp.Or(err, noKey).Error()})
	case len(spares) > 0:
		var paths []string
		for _, spare := range spares {
			paths = append(paths, spare.Path)
		}
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s does not hold our key, but a spare does. "+
			"To sign here again, copy the spare to it; to be rid of the key, delete each spare: %s",
			name, strings.Join(paths, " and ")))
	case noKey != nil && !errors.Is(noKey, ErrNoKey):
		r.Warnings = append(r.Warnings,
			fmt.Sprintf("the key cannot be read, so fetch it again from whoever holds it: %v", noKey))
	}
	return signer, noKey
}

// findSignerForMend finds the key at hand, though our identity may not load. It takes
// whatever key there is, and then looks for the published one if that is another.
func (m *Murmuration) findSignerForMend(ctx context.Context) (sign.Signer, error) {
	var public ed25519.PublicKey
	signer, noKey := m.findSignerForInit(ctx, sign.Key{})
	if noKey == nil {
		public = signer.Public()
	}
	_, key, err := m.registry.PublishedKey(ctx, public)
	if strict.Failed(err) {
		return nil, err
	}
	if err == nil && !public.Equal(key.Public) {
		if ours, err := m.findSigner(ctx, key); err == nil {
			return ours, nil
		}
	}
	return signer, noKey
}

// sparesToRestore returns the spares of the key that belongs in the key file, unless that key
// is there. atHand is the key that is there, or nil. An error is a failure to read the store.
func (m *Murmuration) sparesToRestore(ctx context.Context, atHand sign.Signer) ([]keyfile.Spare, error) {
	if !m.usesKeyFile() {
		return nil, nil
	}
	var readErr error
	published := func(public ed25519.PublicKey) bool {
		_, key, err := m.registry.PublishedKey(ctx, public)
		if strict.Failed(err) {
			readErr = err
		}
		return err == nil && public.Equal(key.Public)
	}
	if atHand != nil && published(atHand.Public()) {
		return nil, readErr
	}
	spares := m.spares()
	i := slices.IndexFunc(spares, func(s keyfile.Spare) bool {
		public, _ := s.Key.Public().(ed25519.PublicKey)
		return published(public)
	})
	if i < 0 {
		if atHand != nil || len(spares) == 0 {
			return nil, readErr
		}
		// No key here is the published one, so the identity may be planted too. Restoring
		// our latest key lets the rest of the mending show that.
		i = 0
	}
	key := spares[i].Key
	return slices.DeleteFunc(spares, func(s keyfile.Spare) bool { return !s.Key.Equal(key) }), readErr
}
