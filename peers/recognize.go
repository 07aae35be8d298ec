package peers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// An Auditor knows what rests on a peer's key. An inbox.Box is one.
type Auditor interface {
	// Audit counts the signals on file that are valid under peer.Key, and returns
	// the digests of the exits among them.
	Audit(ctx context.Context, t *Trust, peer Peer) (signals int, exits []string, err error)
}

// RecognizeOptions are the choices in recognizing a peer.
type RecognizeOptions struct {
	// Note is signed into the entry. If empty, an earlier note stays.
	Note string
	// Since dates the recognition earlier, for signals that came before it.
	Since time.Time
	// Fingerprint, if set, must equal the identity's.
	Fingerprint string
	// Force accepts another key than the pinned one, or replaces a damaged entry.
	Force bool
	// KeepWithdrawn refuses, with [ErrWithdrawn], a peer that we have unrecognized.
	// Set it wherever recognizing happens without a person's say.
	KeepWithdrawn bool
	// GitURL is signed into the entry as the peer's route, and as the place to follow
	// its keys. It must hold no credentials. If empty, an earlier one stays.
	GitURL string
}

// A KeyChange is a peer presenting another key than the one that we pinned. It
// is the error when Force is not set.
type KeyChange struct {
	Peer     did.DID
	Old, New sign.Key
	// Signals is how many signals on file verify only under Old.
	Signals int
}

func (c *KeyChange) Error() string {
	return fmt.Sprintf("%s has changed its key from %s to %s; %d signals on file will stop verifying if it is accepted", c.Peer, c.Old, c.New, c.Signals)
}

// A Recognition is the outcome of recognizing a peer.
type Recognition struct {
	Peer
	// Again is whether the same key had been recognized before.
	Again bool
	// KeyChange is set if Force replaced a pinned key.
	KeyChange *KeyChange
}

// Recognize pins an identity's key, caches its files, and signs an entry in
// peers.yaml. With a key that was pinned before, it keeps the first date, so
// that earlier signals stay valid. Another key is a [*KeyChange] error unless forced.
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
	cache := cacheWrite{store: r.store, id: id, replaced: map[string][]byte{}}
	result, err := retry(ctx, r, signer, auditor, func(c change) (*Recognition, error) { return c.recognize(ctx, id, opts, cache) })
	if _, otherKey := errors.AsType[*KeyChange](err); otherKey {
		if undoErr := cache.undo(ctx); undoErr != nil {
			err = errors.Join(err, undoErr)
		}
	}
	return result, err
}

// A change is one attempt to alter peers.yaml. It fails with store.ErrChanged if
// another writer got there first.
type change struct {
	*Trust
	signer  sign.Signer
	auditor Auditor
}

func retry[T any](ctx context.Context, r *Registry, signer sign.Signer, auditor Auditor, attempt func(change) (*T, error)) (*T, error) {
	if auditor == nil {
		return nil, errors.New("the auditor is nil")
	}
	for {
		t, err := r.Load(ctx)
		if err != nil {
			return nil, err
		}
		if err := t.CheckSigner(signer); err != nil {
			return nil, err
		}
		if result, err := attempt(change{t, signer, auditor}); !errors.Is(err, store.ErrChanged) {
			return result, err
		}
	}
}

func (c change) recognize(ctx context.Context, id *Identity, opts RecognizeOptions, cache cacheWrite) (*Recognition, error) {
	if err := c.checkDistinct(id.DID()); err != nil {
		return nil, err
	}
	prior, err := c.prior(ctx, id.DID())
	damaged := errors.Is(err, ErrBadRecognition)
	if err != nil && (!damaged || !opts.Force) {
		return nil, err
	}
	if opts.KeepWithdrawn && prior != nil && !c.Lists(id.DID()) {
		return nil, fmt.Errorf("%s: %w", id.DID(), ErrWithdrawn)
	}
	result := &Recognition{Peer: Peer{
		DID: id.DID(), Name: id.name, Mode: id.mode, Key: id.Key(), Fingerprint: id.fingerprint,
		RecognizedAt: c.registry.now().UTC().Truncate(time.Millisecond), Note: opts.Note, InboxURL: id.InboxURL(), GitURL: opts.GitURL,
	}}
	if prior != nil && opts.GitURL == "" {
		result.GitURL = prior.GitURL
	}
	var exits []string
	switch {
	case prior == nil:
	case prior.Key.Equal(id.key):
		result.Again, result.RecognizedAt = true, prior.RecognizedAt
		if opts.Note == "" {
			result.Note = prior.Note
		}
	default:
		result.KeyChange = &KeyChange{Peer: id.DID(), Old: cloneKey(prior.Key), New: id.Key()}
		if result.KeyChange.Signals, exits, err = c.audit(ctx, *prior); err != nil {
			return nil, err
		}
		if !opts.Force {
			return nil, result.KeyChange
		}
	}
	if !opts.Since.IsZero() && opts.Since.Before(result.RecognizedAt) {
		result.RecognizedAt = opts.Since.UTC().Truncate(time.Millisecond)
	}
	signed, err := seal(ctx, c.signer, c.self.key, sign.Recognition, result.tree(c.self.DID()))
	if err != nil {
		return nil, err
	}
	list, err := c.roster.with(id.DID(), signed)
	if err != nil {
		return nil, err
	}

	// The entry is written last: until then, nothing new is trusted.
	if result.KeyChange != nil && !prior.archived {
		if err := c.archive(ctx, prior.Peer, exits); err != nil {
			return nil, err
		}
	}
	if damaged {
		if err := c.registry.keep(ctx, layout.Replaced, ".yaml", c.roster.data); err != nil {
			return nil, err
		}
	}
	if err := cache.write(ctx); err != nil {
		return nil, err
	}
	if err := store.Replace(ctx, c.registry.store, layout.Roster, c.roster.data, list); err != nil {
		return nil, err
	}
	return result, nil
}

// audit counts the signals that rest on a key, and returns the exits to archive.
func (c change) audit(ctx context.Context, f Former) (signals int, exits []string, err error) {
	if signals, exits, err = c.auditor.Audit(ctx, c.Trust, f.Peer); err != nil || f.until.IsZero() {
		return signals, exits, err
	}
	// An exit dated after a withdrawal did not count, and must not start to.
	f.RecognizedAt = f.until.Add(time.Nanosecond)
	_, late, err := c.auditor.Audit(ctx, c.Trust, f.Peer)
	slices.Sort(late)
	return signals, slices.DeleteFunc(exits, func(digest string) bool {
		_, found := slices.BinarySearch(late, digest)
		return found
	}), err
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

// prior returns the peer as we last trusted it, or nil. A damaged entry is
// reported along with whatever the archive knows.
func (c change) prior(ctx context.Context, id did.DID) (*Former, error) {
	var damage error
	if c.Lists(id) {
		peer, err := c.pinned(ctx, id)
		if !errors.Is(err, ErrBadRecognition) {
			return &Former{Peer: peer}, err
		}
		damage = err
	}
	former, err := c.Former(ctx, id)
	if err != nil {
		return nil, err
	}
	if len(former) == 0 {
		return nil, damage
	}
	return &former[len(former)-1], damage
}

// A Withdrawal is the outcome of unrecognizing a peer.
type Withdrawal struct {
	Peer   did.DID   `json:"peer"`
	At     time.Time `json:"unrecognizedAt"`
	Reason string    `json:"reason,omitempty"`
	// Path names the signed record.
	Path string `json:"path"`
}

const withdrawalHeader = "# flyway unrecognition record — signed evidence that this Source\n" +
	"# withdrew recognition of %s.\n" +
	"# The corresponding entry has been removed from flyway/peers.yaml;\n" +
	"# the peer cache under flyway/peers/ is intentionally retained for audit.\n"

// Unrecognize signs a withdrawal and removes the peer's entry. Its key is
// archived, so that agreements and exits go on verifying; other signals do not.
func (r *Registry) Unrecognize(ctx context.Context, signer sign.Signer, auditor Auditor, peer did.DID, reason string) (*Withdrawal, error) {
	return retry(ctx, r, signer, auditor, func(c change) (*Withdrawal, error) { return c.withdraw(ctx, peer, reason) })
}

func (c change) withdraw(ctx context.Context, id did.DID, reason string) (*Withdrawal, error) {
	if !c.Lists(id) {
		return nil, fmt.Errorf("%s is %w", id, ErrUnrecognized)
	}
	peer, err := c.pinned(ctx, id)
	if err != nil {
		return nil, err
	}
	w := &Withdrawal{Peer: id, At: c.registry.now().UTC().Truncate(time.Millisecond), Reason: reason, Path: layout.Withdrawal(id)}
	signed, err := seal(ctx, c.signer, c.self.key, sign.Unrecognition, jsonv.Texts(
		"peer", id.String(), "unrecognizedAt", record.FormatTime(w.At), "unrecognizedBy", c.self.DID().String(),
		"priorRecognizedAt", record.FormatTime(peer.RecognizedAt), "reason", reason))
	if err != nil {
		return nil, err
	}
	list, err := c.roster.with(id, nil)
	if err != nil {
		return nil, err
	}
	_, exits, err := c.auditor.Audit(ctx, c.Trust, peer)
	if err != nil {
		return nil, err
	}
	if err := c.archive(ctx, peer, exits); err != nil {
		return nil, err
	}
	// The file may hold an earlier withdrawal, even of another DID with the same name.
	earlier, err := c.registry.optional(ctx, w.Path, limits.Record)
	if err != nil {
		return nil, err
	}
	if err := c.registry.keep(ctx, layout.Withdrawals, ".yaml", earlier); err != nil {
		return nil, err
	}
	s := c.registry.store
	if err := store.Replace(ctx, s, w.Path, earlier, append(fmt.Appendf(nil, withdrawalHeader, id), codec.YAML(signed)...)); err != nil {
		return nil, err
	}
	if err := store.Replace(ctx, s, layout.Roster, c.roster.data, list); err != nil {
		return nil, err
	}
	return w, nil
}
