package peers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/fence"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// RecognizeOptions are the choices in recognizing a peer.
type RecognizeOptions struct {
	// Note is signed into the entry. If empty, an earlier note stays.
	Note string
	// Since dates the recognition earlier, for signals that came before it.
	Since time.Time
	// Fingerprint, if set, must equal the identity's.
	Fingerprint string
	// Force accepts a key or a key history that does not follow from the pinned one,
	// or replaces a damaged entry.
	Force bool
	// KeepWithdrawn refuses, with [ErrWithdrawn], a peer that we have unrecognized.
	// Set it wherever recognizing happens without a person's say.
	KeepWithdrawn bool
	// GitURL is signed into the entry as the peer's route, and as the place to follow
	// its keys. It must hold no credentials. If empty, an earlier one stays.
	GitURL string
	// Branch is signed into the entry as the place to follow its keys on github.com.
	// If empty, an earlier one stays.
	Branch string
	// FollowOnly takes the endorsed changes of a recognized peer's keys, and nothing
	// else: no stranger, no withdrawn peer, no other inbox URL. It overrides Force.
	FollowOnly bool
}

// A Recognition is the outcome of recognizing a peer.
type Recognition struct {
	Peer
	// Again is whether the same key had been recognized before.
	Again bool
	// KeyChange is set if Force replaced a pinned key or history.
	KeyChange *KeyChange
	// Followed are the entries of the peer's key history that were new to us.
	Followed []KeyEntry
	// Displaced are those that we had followed, and no longer do.
	Displaced []KeyEntry
	// Stale is whether the identity was an older copy than ours. None of it was taken.
	Stale bool
}

// Recognize pins an identity's key, caches its files, and signs an entry in
// peers.yaml. For a peer that we have recognized before, it keeps the first date,
// so that earlier signals stay valid, and follows the endorsed changes in its key
// history. Any other change of key is a [*KeyChange] error unless forced. It keeps
// the peer's signed profile, unless ours is later; a bad one is ignored.
func (r *Registry) Recognize(ctx context.Context, signer sign.Signer, auditor Auditor, id *Identity, opts RecognizeOptions) (*Recognition, error) {
	if id == nil || id.document == nil {
		return nil, fmt.Errorf("%w: there is none to recognize", ErrBadIdentity)
	}
	if want := strings.TrimSpace(opts.Fingerprint); opts.Fingerprint != "" && want != id.fingerprint {
		return nil, fmt.Errorf("%w: %s has %s, not %s", ErrFingerprint, id.DID(), id.fingerprint, record.Quote(want))
	}
	if opts.Since.After(r.now()) {
		return nil, fmt.Errorf("a recognition cannot start in the future, at %s", record.FormatTime(opts.Since))
	}
	if opts.Since.UTC().Year() < 0 {
		return nil, errors.New("a recognition cannot start before the year 0")
	}
	if opts.FollowOnly {
		opts.Force, opts.KeepWithdrawn = false, true
	}
	cache := cacheWrite{store: r.store, id: id, replaced: map[string][]byte{}}
	result, err := retry(ctx, r, signer, auditor, func(c change) (*Recognition, error) { return c.recognize(ctx, id, opts, cache) })
	if _, otherKey := errors.AsType[*KeyChange](err); otherKey {
		if undoErr := cache.undo(ctx); undoErr != nil {
			err = errors.Join(err, undoErr)
		}
	}
	if err != nil {
		return nil, err
	}
	return result, r.checkSurvived(ctx, signer, id.DID())
}

// Follow is [Registry.Recognize] with FollowOnly, for an identity that was read
// again. It asks for the signer only if the peer's keys have changed, and writes
// nothing unless they or its signed profile have.
func (r *Registry) Follow(ctx context.Context, signer func(context.Context) (sign.Signer, error), auditor Auditor, id *Identity) (*Recognition, error) {
	if id == nil || id.document == nil {
		return nil, fmt.Errorf("%w: there is none to follow", ErrBadIdentity)
	}
	t, err := r.Load(ctx)
	if err != nil {
		return nil, err
	}
	p, err := t.recognized(ctx, id.DID())
	if err != nil {
		return nil, err
	}
	if !p.fromArchive && p.Key.Equal(id.key) && p.head == id.keys().Head().Digest {
		if err := r.takeProfile(ctx, id, id.keys()); err != nil {
			return nil, err
		}
		p.Key = cloneKey(p.Key)
		return &Recognition{Peer: p.Peer, Again: true}, nil
	}
	s, err := signer(ctx)
	if err != nil {
		return nil, err
	}
	return r.Recognize(ctx, s, auditor, id, RecognizeOptions{FollowOnly: true})
}

// checkSurvived tells if our own key ended as it signed a peer's entry, too late
// for its successor to vouch for that.
func (r *Registry) checkSurvived(ctx context.Context, signer sign.Signer, id did.DID) error {
	if err := r.Settle(ctx); err != nil {
		return err
	}
	var p published
	if err := r.readHistory(ctx, &p); err != nil || p.history == nil || signer.Public().Equal(p.history.Head().Key.Public) {
		return err
	}
	t, err := r.Load(ctx)
	if err == nil && t.Lists(id) {
		_, err = t.pinned(ctx, id)
	}
	return err
}

func (c change) recognize(ctx context.Context, id *Identity, opts RecognizeOptions, cache cacheWrite) (*Recognition, error) {
	if err := c.checkDistinct(id.DID()); err != nil {
		return nil, err
	}
	before, err := c.prior(ctx, id.DID())
	damaged := errors.Is(err, ErrBadRecognition)
	switch {
	case err != nil && (!damaged || !opts.Force):
		return nil, err
	case before != nil && before.ended && opts.FollowOnly:
		return nil, fmt.Errorf("%w: the entry for %s: %w", ErrBadRecognition, id.DID(), errEnded)
	case before == nil && opts.FollowOnly:
		return nil, fmt.Errorf("%s is %w", id.DID(), ErrUnrecognized)
	case before != nil && before.withdrawn && opts.KeepWithdrawn:
		return nil, fmt.Errorf("%s: %w", id.DID(), ErrWithdrawn)
	}
	step, err := c.follow(ctx, before, id, opts)
	if err != nil {
		return nil, err
	}
	next := step.next
	next.Note, next.GitURL, next.Branch = cmp.Or(opts.Note, next.Note), cmp.Or(opts.GitURL, next.GitURL), cmp.Or(opts.Branch, next.Branch)
	if !opts.Since.IsZero() && opts.Since.Before(next.RecognizedAt) {
		next.RecognizedAt = opts.Since.UTC().Truncate(time.Millisecond)
	}
	if !opts.KeepWithdrawn {
		undone, err := c.withdrawals(ctx, id.DID())
		if err != nil {
			return nil, err
		}
		next.undoes = union(next.undoes, undone)
	}
	step.next = next
	signed, err := seal(ctx, c.signer, c.self.key, sign.Recognition, next.tree(c.self.DID()))
	if err != nil {
		return nil, err
	}
	list, err := c.roster.with(id.DID(), signed)
	if err != nil {
		return nil, err
	}
	if damaged {
		if err := c.registry.keep(ctx, layout.Replaced, ".yaml", c.roster.data); err != nil {
			return nil, err
		}
	}
	if err := c.commit(ctx, step, before, list, cache); err != nil {
		return nil, err
	}
	step.Peer = next.Peer
	step.Key = cloneKey(step.Key)
	return &step.Recognition, nil
}

// commit writes what an entry rests on, and then peers.yaml. A new key is trusted
// from when the old one's archive is written, since that names the new entry too.
func (c change) commit(ctx context.Context, step *step, before *prior, list []byte, cache cacheWrite) (err error) {
	r, history := c.registry, cache.id.history
	if step.Stale {
		return store.Replace(ctx, r.store, layout.Roster, c.roster.data, list)
	}
	needed := func(ctx context.Context) error {
		if history == nil {
			if err := cache.write(ctx); err != nil {
				return err
			}
		}
		return r.takeProfile(ctx, cache.id, cache.id.keys())
	}
	if history != nil {
		if err := r.copyHistory(ctx, cache.id, history); err != nil {
			return err
		}
	}
	// Even after a withdrawal, which has its own archive: a merge can drop the new entry,
	// and this archive is then the only record of the new key.
	if step.ends {
		err = fence.Commit(ctx, r.store, layout.Roster, c.roster.data, func(alive func()) ([]byte, error) {
			end, err := c.survey(ctx, before.Former, alive)
			if err == nil {
				end.next = &step.next
				err = c.archive(ctx, c.signer, c.self.key, end, alive)
			}
			if err == nil {
				err = needed(ctx)
			}
			return list, err
		})
	} else if err = needed(ctx); err == nil {
		err = store.Replace(ctx, r.store, layout.Roster, c.roster.data, list)
	}
	if err != nil || history == nil {
		return err
	}
	// This entry does not need the copies, but the one before it may have.
	if err := cache.write(ctx); !errors.Is(err, store.ErrChanged) {
		return err
	}
	return nil
}

func (c change) checkDistinct(id did.DID) error {
	if id == c.self.DID() {
		return fmt.Errorf("%s is our own DID: a murmuration does not recognize itself", id)
	}
	for _, other := range append(c.Listed(), c.self.DID()) {
		if other != id && strings.EqualFold(other.String(), id.String()) {
			return fmt.Errorf("%s differs from %s only by letter case, so they would share a folder on macOS and Windows", id, other)
		}
	}
	return nil
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
