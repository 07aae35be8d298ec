package peers

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Profile is what a new identity says of itself in its statement and document.
// It is not the signed profile, flyway/profile.json, which says what the identity
// takes: see [Trust.TakesNotices].
type Profile struct {
	DID  did.DID
	Name string
	// Mode is Interactive if empty.
	Mode Mode
	// InboxURL, if set, tells peers where to post signals. For our handler it is
	// the whole HTTPS address, ending in /flyway/inbox.
	InboxURL string
	// Force replaces an identity that exists. Our earlier records go on verifying
	// for us, but after a change of key peers must force their recognition of us.
	// It never changes the DID.
	Force bool
}

// Validate reports a mistake in the profile, so that no key is made in vain.
func (p Profile) Validate() error {
	if p.DID.IsZero() {
		return fmt.Errorf("%w: the DID is missing", ErrBadIdentity)
	}
	top := record.Read(jsonv.Texts("sourceName", p.Name, "mode", string(p.mode())), nil)
	top.Signable()
	if name := top.Key("sourceName"); len(name.OwnText()) > limits.Name {
		name.Fail("is over %d bytes", limits.Name)
	}
	readMode(top.Key("mode"))
	if err := top.Err(); err != nil {
		return fmt.Errorf("%w: %w", ErrBadIdentity, err)
	}
	// Making a document checks the inbox URL. Any key will do for that.
	anyKey, _ := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public().(ed25519.PublicKey)
	_, err := makeDocument(p.DID, newKey(p.DID, anyKey, nil, nil), p.InboxURL, nil)
	return err
}

func (p Profile) mode() Mode { return cmp.Or(p.Mode, Interactive) }

// statement returns the entity statement for the profile and a key, without its signature.
func (p Profile) statement(key sign.Key, now time.Time) jsonv.Object {
	tree := jsonv.Texts(
		"did", p.DID.String(),
		"sourceName", p.Name,
		"mode", string(p.mode()),
		"flywayProtocolVersion", "0.1.0",
		"createdAt", record.FormatTime(now),
		"verificationKeyId", key.ID,
	)
	tools := []any{
		"flyway_init", "flyway_status", "flyway_discover", "flyway_recognize", "flyway_tension",
		"flyway_propose", "flyway_respond", "flyway_check", "flyway_exit",
	}
	return tree.With("toolsSupported", tools).With("schemasSupported", []any{"agreement@0.1.0"})
}

// InitWith is [Registry.Init] for a caller whose key may not exist yet, and is what
// flyway.Init does. It has a key made only once it knows that one is needed:
//  1. If there is no identity, it creates one for the first key.
//  2. If there is one and p.Force is not set, it is Init with the key at hand.
//  3. With p.Force, a new key replaces ours as [Registry.Rotate] replaces a
//     lost one, so that peers can tell which of our signals to keep.
//  4. With p.Force and our own key chosen, it is Init with p.Force.
//
// Only flyway's own packages need it.
func (r *Registry) InitWith(
	ctx context.Context, keys keyring.InitKeys, auditor Auditor, p Profile,
) (*Identity, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	// A key at hand helps to tell whose a half-written identity is. Without one we go on.
	atHand, _ := keys.Find(ctx, sign.Key{})
	old, files, err := r.existingIdentity(ctx, publicOf(atHand), p)
	if err != nil {
		return nil, err
	}
	if old == nil { // Case 1.
		if owner, foreign := files.belongToOtherThan(p.DID); foreign {
			return nil, fmt.Errorf("%s is the document of %s, not of %s; use that DID, or move the file away",
				layout.Document, owner, p.DID)
		}
		first, err := keys.First(ctx)
		if err != nil {
			return nil, err
		}
		p.Force = false // an identity that is there by now is a racing call's
		return r.Init(ctx, first, p)
	}

	atHand, err = keys.Find(ctx, old.Key())
	if !p.Force { // Case 2.
		if errors.Is(err, ErrNoKey) {
			return nil, fmt.Errorf("%w; %w", errInitializedAs(old), err)
		} else if err != nil {
			return nil, err
		}
		return r.Init(ctx, atHand, p)
	}

	// Cases 3 and 4. They need no old key, so a failure to find it does not matter.
	switch {
	case old.hasKeyOf(keys.Chosen):
		_, err = r.Init(ctx, keys.Chosen, p)
	case old.Rule() != nil && !old.unfinished:
		err = errForceUnderRule
	case keys.Chosen != nil:
		err = r.forceKey(ctx, nil, keys.Chosen, auditor, p)
	case atHand != nil && !old.hasKeyOf(atHand):
		err = errOtherKey(old.key, atHand) // someone may have planted the identity
	default:
		err = keys.Next(func(next sign.Signer) error { return r.forceKey(ctx, atHand, next, auditor, p) })
	}
	if err != nil {
		return nil, err
	}
	return r.Self(ctx)
}

// errForceUnderRule keeps a rule from ending as the side effect of a command that does not speak of it.
var errForceUnderRule = fmt.Errorf("%w, and we name our people, whose rule a forced init would remove; "+
	"change the key with: flyway key rotate, or if it is gone: flyway key rotate --lost", ErrInitialized)

// forceKey makes next our key. signer holds the old key, or is nil.
func (r *Registry) forceKey(ctx context.Context, signer, next sign.Signer, auditor Auditor, p Profile) error {
	_, err := r.Rotate(ctx, signer, auditor, RotateOptions{Next: next, Lost: true, Profile: &p})
	if err == nil && p.InboxURL != "" {
		_, err = r.Advertise(ctx, p.InboxURL)
	}
	return err
}

// existingIdentity returns the identity that an init meets, even a half-written one, or nil
// if there is none. It fails if there is one whose key cannot be told, or that p would force
// to another DID.
func (r *Registry) existingIdentity(
	ctx context.Context, atHand ed25519.PublicKey, p Profile,
) (*Identity, identityFiles, error) {
	old, files, err := r.reconstruct(ctx, atHand)
	switch {
	case errors.Is(err, ErrNoIdentity):
		err = nil
	case errors.Is(err, ErrBadIdentity) && !p.Force:
		err = fmt.Errorf("%w: %w", ErrInitialized, err)
	case err == nil && p.Force && old.DID() != p.DID:
		// None of our signals and agreements would be ours any more.
		err = fmt.Errorf("we are %s, and a DID never changes, so it cannot become %s; if the repository has moved, "+
			"run: flyway move --url <URL>. For a new murmuration, use an empty folder", old.DID(), p.DID)
	}
	return old, files, err
}

// belongToOtherThan reports whether the files have a DID document for another DID than id.
func (f identityFiles) belongToOtherThan(id did.DID) (owner did.DID, foreign bool) {
	doc := f.parsedDocument()
	if doc == nil {
		return did.DID{}, false
	}
	return doc.ID(), doc.ID() != id
}

func errInitializedAs(self *Identity) error {
	return fmt.Errorf("%w as %s", ErrInitialized, self.DID())
}

// Init creates our identity for the signer's key, or finishes an interrupted
// Init. It returns [ErrInitialized] if there is one and p.Force is not set.
// A did.json that another tool wrote for the DID keeps its keys and services.
//
// A new identity has a signed profile, which asks peers for notices. If p and the
// signer are those of an identity that has none, Init publishes it, changes nothing
// else, and still returns [ErrInitialized].
//
// With p.Force and another key, Init makes no entry in the key history, so peers
// cannot tell which of our signals to keep. [Registry.Rotate] does.
func (r *Registry) Init(ctx context.Context, signer sign.Signer, p Profile) (*Identity, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	if signer == nil {
		return nil, errors.New("the signer is nil")
	}
	for {
		id, err := r.tryInit(ctx, signer, p)
		if !errors.Is(err, store.ErrChanged) {
			return id, err
		}
	}
}

// tryInit is one attempt at Init. It fails with store.ErrChanged if it loses a race.
func (r *Registry) tryInit(ctx context.Context, signer sign.Signer, p Profile) (*Identity, error) {
	old, files, err := r.existingIdentity(ctx, signer.Public(), p)
	if err != nil {
		return nil, err
	}
	switch {
	case old == nil:
		if owner, foreign := files.belongToOtherThan(p.DID); foreign {
			return nil, fmt.Errorf("%s is another tool's document for %s, not for %s", layout.Document, owner, p.DID)
		}
		if err := layout.CheckNewDID(p.DID); err != nil {
			return nil, err
		}
	case p.Force && old.Rule() != nil && !old.hasKeyOf(signer):
		return nil, errForceUnderRule
	case p.Force:
		// Whatever is there is replaced.
	case !old.unfinished:
		return nil, r.initAgain(ctx, signer, p, old)
	case old.DID() != p.DID || !old.hasKeyOf(signer):
		// Only its owner may finish a half-written identity.
		return nil, fmt.Errorf("%w: %s or %s is there, but not for this DID and key",
			ErrInitialized, layout.Document, layout.Statement)
	}
	if err := r.writeIdentity(ctx, signer, p, old, files); err != nil {
		return nil, err
	}
	id, _, err := r.reconstruct(ctx, signer.Public())
	return id, err
}

// writeIdentity publishes the identity for a profile and the signer's key, over the files
// that are there. old is the identity in those files, or nil.
func (r *Registry) writeIdentity(
	ctx context.Context, signer sign.Signer, p Profile, old *Identity, files identityFiles,
) error {
	base := files.parsedDocument()
	former := formerKeys{unlisted: true}
	var ended []ed25519.PublicKey
	if old != nil {
		own, err := (&Trust{registry: r, self: old}).ownKeys(ctx)
		if err != nil {
			return err
		}
		base = old.document
		former.keys = own.Keys()
		ended = append(ended, old.key.Public)
	}
	key := newKey(p.DID, signer.Public(), former.keys, base)
	sameKey := old != nil && old.hasKeyOf(signer)
	if sameKey {
		key = old.key
	}
	doc, err := makeDocument(p.DID, key, p.InboxURL, base, ended...)
	if err != nil {
		return err
	}
	var statement []byte
	if sameKey && !p.Force && old.name == p.Name && old.mode == p.mode() {
		statement = old.statement // and so the fingerprint stays
	} else {
		tree := p.statement(key, r.now())
		if sameKey {
			tree = keyring.WithRule(tree, old.Rule())
		}
		tree, err := signRecord(ctx, signer, key, sign.EntityStatement, tree)
		if err != nil {
			return err
		}
		statement = codec.JSON(tree)
	}

	// The statement comes last, so that an interruption leaves files that reconstruct can read.
	if old != nil && !sameKey {
		if err := r.writeFormerKeys(ctx, signer, key, former); err != nil {
			return err
		}
	}
	if err := r.publish(ctx, layout.Document, files.document, doc.Bytes()); err != nil {
		return err
	}
	if err := r.initProfile(ctx, signer, keyring.Start(p.DID, key), old, p.Force); err != nil {
		return err
	}
	if err := r.publish(ctx, layout.Statement, files.statement, statement); err != nil {
		return err
	}
	if sameKey && old.history != nil {
		return r.finishKeyChange(ctx, signer)
	}
	return nil
}

// initAgain publishes the signed profile of an identity that exists, if that is due
// and p describes the identity. Its error wraps [ErrInitialized] unless publishing fails.
func (r *Registry) initAgain(ctx context.Context, signer sign.Signer, p Profile, self *Identity) error {
	initialized := errInitializedAs(self)
	sameMode := p.Mode == "" || p.Mode == self.mode
	if p.DID != self.DID() || p.Name != self.name || !sameMode {
		return initialized
	}
	if err := self.checkSigner(signer); err != nil {
		return fmt.Errorf("%w; %w", initialized, err)
	}
	// One clone may have signed the profile on file while another changed the key. What it says still holds.
	h, before := self.keys(), self.keys()
	if n := h.Since(h.Head().Key); n > 0 && !h.Stolen(h.Entries[n-1].Key) {
		before = h.UpTo(n - 1)
	}
	if err := r.publishProfile(ctx, signer, h, before); err != nil {
		return err
	}
	return initialized
}

// initProfile gives the key that Init is setting up a signed profile. old is the identity
// until now, if any. If that has never had a profile, Force gives it none either: a profile
// tells peers that all our clones take notices, and a change of key does not show that.
func (r *Registry) initProfile(
	ctx context.Context, signer sign.Signer, h *keyring.History, old *Identity, force bool,
) error {
	if old == nil {
		return r.publishProfile(ctx, signer, h, h)
	}
	onFile, err := r.readOptional(ctx, layout.Profile, limits.Peers)
	if err != nil {
		return err
	}
	if onFile == nil && force {
		return nil
	}
	if old.key.Equal(h.Head().Key) {
		h = old.keys()
	}
	return r.publishProfile(ctx, signer, h, old.keys())
}

// Advertise sets the inbox URL in our DID document, or removes it if url is "".
// The key stays, so peers pick the change up by recognizing us again.
func (r *Registry) Advertise(ctx context.Context, url string) (*Identity, error) {
	self, err := r.Self(ctx)
	if err != nil {
		return nil, err
	}
	doc, err := self.document.WithInbox(url)
	if err != nil {
		return nil, err
	}
	if err := r.store.Swap(ctx, layout.Document, self.files.document, doc.Bytes()); err != nil {
		return nil, err
	}
	return r.Self(ctx)
}
