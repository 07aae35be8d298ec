package peers

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/approvals"
	"github.com/murmurations-ai/flyway-go/internal/fence"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/roster"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// RecognizeOptions are the choices in recognizing a peer.
type RecognizeOptions struct {
	// Note is signed into the entry. If empty, an earlier note stays.
	Note string
	// Since dates the recognition earlier, for signals that came before it.
	Since time.Time
	// Fingerprint, if set, must be the identity's or, unless it names its people, its current public key.
	Fingerprint string
	// Force accepts a key or a key history that does not follow from the pinned one,
	// or that its people have not approved. It also replaces a damaged entry.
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
	// else: no stranger, no unrecognized peer, no other inbox URL. It overrides Force.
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
	// Displaced are those that we had followed, and have now left.
	Displaced []KeyEntry
	// Stale is whether the identity was an older copy than ours. None of it was taken.
	Stale bool
}

// Recognize pins an identity's key, copies its files, and signs an entry in
// peers.yaml. For a peer that we have recognized before, it keeps the first date,
// so that earlier signals stay valid, and follows the endorsed changes in its key
// history. Any other change of key is a [*KeyChange] error unless forced. It keeps
// the peer's signed profile, unless ours is later; a bad one is ignored.
func (r *Registry) Recognize(
	ctx context.Context, signer sign.Signer, auditor Auditor, id *Identity, opts RecognizeOptions,
) (*Recognition, error) {
	if id == nil || id.document == nil {
		return nil, fmt.Errorf("%w: there is none to recognize", ErrBadIdentity)
	}
	if opts.Fingerprint != "" {
		if err := id.checkFingerprint(opts.Fingerprint); err != nil {
			return nil, err
		}
	}
	if opts.Since.After(r.now()) {
		return nil, fmt.Errorf("a recognition cannot start in the future, at %s", record.FormatTime(opts.Since))
	}
	if opts.Since.UTC().Year() < 0 {
		return nil, errors.New("a recognition cannot start before the year 0")
	}
	if opts.FollowOnly {
		opts.Force = false
		opts.KeepWithdrawn = true
	}
	copies := peerCopies{store: r.store, id: id, replaced: map[string][]byte{}}
	result, err := retry(ctx, r, signer, auditor, func(c change) (*Recognition, error) {
		return c.recognize(ctx, id, opts, copies)
	})
	if _, otherKey := errors.AsType[*KeyChange](err); otherKey {
		if undoErr := copies.undo(ctx); undoErr != nil {
			err = errors.Join(err, undoErr)
		}
	}
	if err != nil {
		return nil, err
	}
	return result, r.checkEntrySurvived(ctx, signer, id.DID())
}

// Follow is [Registry.Recognize] with FollowOnly, for an identity that was read
// again. It asks for the signer only if the peer's keys have changed, and writes
// nothing unless they or its signed profile have.
func (r *Registry) Follow(
	ctx context.Context, signer func(context.Context) (sign.Signer, error), auditor Auditor, id *Identity,
) (*Recognition, error) {
	if id == nil || id.document == nil {
		return nil, fmt.Errorf("%w: there is none to follow", ErrBadIdentity)
	}
	t, err := r.Load(ctx)
	if err != nil {
		return nil, err
	}
	entry, err := t.recognized(ctx, id.DID())
	if err != nil {
		return nil, err
	}
	sameKeys := entry.Key.Equal(id.key) && entry.Head == id.keys().Head().Digest
	if sameKeys && !entry.FromArchive {
		// Older software may have made our copy of its history, and kept no approvals.
		if err := cmp.Or(r.copyProfile(ctx, id), approvals.Keep(ctx, r.store, id.keys().Approvals()...)); err != nil {
			return nil, err
		}
		return &Recognition{Peer: peerOf(entry), Again: true}, nil
	}
	s, err := signer(ctx)
	if err != nil {
		return nil, err
	}
	return r.Recognize(ctx, s, auditor, id, RecognizeOptions{FollowOnly: true})
}

// checkEntrySurvived fails if a racing rotation ended our key as that signed a peer's
// entry, too late for the new key to vouch for the entry.
func (r *Registry) checkEntrySurvived(ctx context.Context, signer sign.Signer, id did.DID) error {
	if err := r.AwaitChanges(ctx); err != nil {
		return err
	}
	var files identityFiles
	if err := r.readHistory(ctx, nil, &files); err != nil {
		return err
	}
	if files.history == nil || signer.Public().Equal(files.history.Head().Key.Public) {
		return nil
	}
	t, err := r.Load(ctx)
	if err != nil || !t.Lists(id) {
		return err
	}
	_, err = t.listedEntry(ctx, id)
	return err
}

// recognize is one attempt at [Registry.Recognize].
func (c change) recognize(
	ctx context.Context, id *Identity, opts RecognizeOptions, copies peerCopies,
) (*Recognition, error) {
	if err := c.checkDistinct(id.DID()); err != nil {
		return nil, err
	}
	before, err := c.prior(ctx, id.DID())
	replacesDamage := opts.Force && errors.Is(err, ErrBadRecognition)
	switch {
	case err != nil && !replacesDamage:
		return nil, err
	case opts.FollowOnly && before == nil:
		return nil, errNotListed(id.DID())
	case opts.FollowOnly && before.ended:
		return nil, fmt.Errorf("%w: the entry for %s: %w", ErrBadRecognition, id.DID(), errEnded)
	case opts.KeepWithdrawn && before != nil && before.unrecognized:
		return nil, fmt.Errorf("%s: %w", id.DID(), ErrWithdrawn)
	}
	if before == nil && !c.Lists(id.DID()) {
		if err := c.checkNewFolders(id.DID()); err != nil {
			return nil, fmt.Errorf("%w; ask its owner to start again under another DID", err)
		}
	}
	plan, err := c.follow(ctx, before, id, opts)
	if err != nil {
		return nil, err
	}
	if err := c.applyOptions(ctx, &plan.entry, opts); err != nil {
		return nil, err
	}
	signed, err := c.signEntry(ctx, c.signer, plan.entry)
	if err != nil {
		return nil, err
	}
	list, err := c.roster.With(id.DID(), signed)
	if err != nil {
		return nil, err
	}
	if replacesDamage {
		if err := c.registry.keepCopy(ctx, layout.Replaced, ".yaml", c.roster.Data); err != nil {
			return nil, err
		}
	}
	if err := c.commitRecognition(ctx, plan, before, list, copies); err != nil {
		return nil, err
	}
	plan.result.Peer = peerOf(plan.entry)
	return &plan.result, nil
}

// applyOptions puts the caller's choices into a new entry.
func (c change) applyOptions(ctx context.Context, e *roster.Entry, opts RecognizeOptions) error {
	e.Note = cmp.Or(opts.Note, e.Note)
	e.GitURL = cmp.Or(opts.GitURL, e.GitURL)
	e.Branch = cmp.Or(opts.Branch, e.Branch)
	if !opts.Since.IsZero() && opts.Since.Before(e.RecognizedAt) {
		e.RecognizedAt = recordTime(opts.Since)
	}
	if opts.KeepWithdrawn {
		return nil
	}
	digests, err := c.unrecognitionDigests(ctx, e.DID)
	e.Undo(digests)
	return err
}

// commitRecognition writes the records that a new entry rests on, and then list, which is
// the new peers.yaml. A new key is trusted from when the old one's archive is written, since
// that names the new entry too.
func (c change) commitRecognition(
	ctx context.Context, plan *recognitionPlan, before *prior, list []byte, copies peerCopies,
) error {
	if plan.result.Stale {
		return c.replaceRoster(ctx, list)
	}
	r, id := c.registry, copies.id
	if id.history != nil {
		if err := r.copyHistory(ctx, id, id.history); err != nil {
			return err
		}
	}
	// An entry that pins no history counts only with our copy of the peer's document.
	copyFiles := func() error {
		if id.history == nil {
			if err := copies.write(ctx); err != nil {
				return err
			}
		}
		return r.copyProfile(ctx, id)
	}
	// The old key gets an archive even if unrecognizing the peer has made one already. A merge
	// can drop the new entry, and this archive is then the only record of the new key.
	archiveFirst := func(heartbeat func()) ([]byte, error) {
		draft, err := c.draftArchive(ctx, before.Entry, heartbeat)
		if err != nil {
			return nil, err
		}
		draft.next = &plan.entry
		if err := c.writeArchive(ctx, c.signer, c.self.key, draft, heartbeat); err != nil {
			return nil, err
		}
		return list, copyFiles()
	}
	if plan.endsKey {
		if err := fence.Commit(ctx, r.store, layout.Roster, c.roster.Data, archiveFirst); err != nil {
			return err
		}
	} else {
		if err := copyFiles(); err != nil {
			return err
		}
		if err := c.replaceRoster(ctx, list); err != nil {
			return err
		}
	}
	if id.history == nil {
		return nil
	}
	// An entry that pins a history needs no copies. They are replaced only now, because
	// the entry before may have needed the old ones.
	if err := copies.write(ctx); !errors.Is(err, store.ErrChanged) {
		return err
	}
	return nil
}

// checkDistinct refuses our own DID, and one that could be confused with a DID that we know.
func (c change) checkDistinct(id did.DID) error {
	if id == c.self.DID() {
		return fmt.Errorf("%s is our own DID: a murmuration does not recognize itself", id)
	}
	for _, other := range append(c.Listed(), c.self.DID()) {
		if other != id && strings.EqualFold(other.String(), id.String()) {
			return fmt.Errorf("%s differs from %s only by letter case, "+
				"so they would share a folder on macOS and Windows", id, other)
		}
	}
	return nil
}

// checkNewFolders refuses a stranger whose folders would keep our repository from being
// checked out on some system.
func (c change) checkNewFolders(id did.DID) error {
	for _, other := range c.Listed() {
		if layout.InTheWay(id, other) || layout.InTheWay(other, id) {
			return fmt.Errorf("%s cannot be used beside %s: a folder of one could have the name of a file of the other",
				id, other)
		}
	}
	return layout.CheckNewDID(id)
}

// peerCopies writes our copies of a peer's document and statement. It remembers what it
// replaced, because a racing call may win and pin another key, whose files those were.
type peerCopies struct {
	store    store.Store
	id       *Identity
	replaced map[string][]byte
}

func (p peerCopies) files() [2]store.Record {
	return [2]store.Record{
		{Name: layout.PeerDocument(p.id.DID()), Data: p.id.document.Bytes()},
		{Name: layout.PeerStatement(p.id.DID()), Data: p.id.statement},
	}
}

func (p peerCopies) write(ctx context.Context) error {
	for _, file := range p.files() {
		old, err := p.store.Get(ctx, file.Name, limits.Peers)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if bytes.Equal(old, file.Data) {
			continue
		}
		if err := store.Replace(ctx, p.store, file.Name, old, file.Data); err != nil {
			return err
		}
		p.replaced[file.Name] = old
	}
	return nil
}

// undo puts back what write replaced, unless someone has written since.
func (p peerCopies) undo(ctx context.Context) error {
	for _, file := range p.files() {
		old := p.replaced[file.Name]
		if old == nil {
			continue
		}
		err := store.Replace(ctx, p.store, file.Name, file.Data, old)
		if err != nil && !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
	return nil
}
