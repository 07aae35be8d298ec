package peers

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"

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
	// Under another DID, none of our signals and agreements is ours any more.
	Force bool
}

// Validate reports a mistake in the profile, so that no key is made in vain.
func (p Profile) Validate() error {
	if p.DID.IsZero() {
		return fmt.Errorf("%w: the DID is missing", ErrBadIdentity)
	}
	top := record.Read(jsonv.Texts("sourceName", p.Name, "mode", string(p.mode())), nil)
	top.Signable()
	if name := top.Key("sourceName"); len(name.Text()) > limits.Name {
		name.Fail("is over %d bytes", limits.Name)
	}
	readMode(top.Key("mode"))
	if err := top.Err(); err != nil {
		return fmt.Errorf("%w: %w", ErrBadIdentity, err)
	}
	anyKey, _ := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public().(ed25519.PublicKey)
	_, err := p.document(sign.Key{ID: p.DID.String() + "#key-1", Public: anyKey}, nil)
	return err
}

func (p Profile) mode() Mode {
	if p.Mode == "" {
		return Interactive
	}
	return p.Mode
}

// document adds our key to base, if that is the same DID's.
func (p Profile) document(key sign.Key, base *did.Document, ended ...ed25519.PublicKey) (*did.Document, error) {
	doc, err := did.NewDocument(p.DID, key.ID, key.Public)
	if err == nil && base != nil && base.ID() == p.DID {
		doc, err = base.WithKey(key.ID, key.Public, ended...)
	}
	if err == nil && p.InboxURL != "" {
		doc, err = doc.WithInbox(p.InboxURL)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadIdentity, err)
	}
	return doc, nil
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

func (r *Registry) tryInit(ctx context.Context, signer sign.Signer, p Profile) (*Identity, error) {
	old, files, err := r.salvage(ctx, signer.Public())
	base, _ := did.ParseDocument(files.document)
	sameKey := err == nil && old.DID() == p.DID && signer.Public().Equal(old.key.Public)
	switch {
	case errors.Is(err, ErrNoIdentity):
		if base != nil && base.ID() != p.DID {
			return nil, fmt.Errorf("%s is another tool's document for %s, not for %s", layout.Document, base.ID(), p.DID)
		}
	case errors.Is(err, ErrBadIdentity) && !p.Force:
		return nil, fmt.Errorf("%w: %w", ErrInitialized, err)
	case err != nil:
		return nil, err
	case !p.Force && !old.unfinished:
		return nil, r.initAgain(ctx, signer, p, old)
	case !p.Force && !sameKey:
		return nil, fmt.Errorf("%w: %s or %s is there, but not for this DID and key", ErrInitialized, layout.Document, layout.Statement)
	}
	former := succession{unlisted: true}
	var ended []ed25519.PublicKey
	if old != nil {
		own, err := (&Trust{registry: r, self: old}).ownKeys(ctx)
		if err != nil {
			return nil, err
		}
		base, former.keys, ended = old.document, own.Keys(), append(ended, old.key.Public)
	}
	key := newKey(p.DID, signer.Public(), former.keys, base)
	if sameKey {
		key = old.key
	}
	doc, err := p.document(key, base, ended...)
	if err != nil {
		return nil, err
	}
	var statement []byte
	if sameKey && !p.Force && old.name == p.Name && old.mode == p.mode() {
		statement = old.statement // and so the fingerprint stays
	} else {
		tree, err := seal(ctx, signer, key, sign.EntityStatement, r.statement(p, key))
		if err != nil {
			return nil, err
		}
		statement = codec.JSON(tree)
	}

	// The statement comes last, so that an interruption leaves a state that salvage knows.
	if old != nil && !sameKey {
		if err := former.write(ctx, r, signer, key); err != nil {
			return nil, err
		}
	}
	if err := r.publish(ctx, files, doc.Bytes(), nil); err != nil {
		return nil, err
	}
	if err := r.initProfile(ctx, signer, keyring.Start(p.DID, key), old, p.Force); err != nil {
		return nil, err
	}
	if err := r.publish(ctx, files, nil, statement); err != nil {
		return nil, err
	}
	if sameKey && old.history != nil {
		if err := r.finish(ctx, signer); err != nil {
			return nil, err
		}
	}
	id, _, err := r.salvage(ctx, signer.Public())
	return id, err
}

// initAgain publishes the signed profile of an identity that exists, if that is due
// and p describes the identity. Its error wraps [ErrInitialized] unless that fails.
func (r *Registry) initAgain(ctx context.Context, signer sign.Signer, p Profile, self *Identity) error {
	initialized := fmt.Errorf("%w as %s", ErrInitialized, self.DID())
	if p.DID != self.DID() || p.Name != self.name || p.Mode != "" && p.Mode != self.mode {
		return initialized
	}
	if err := (&Trust{self: self}).CheckSigner(signer); err != nil {
		return fmt.Errorf("%w; %w", initialized, err)
	}
	return cmp.Or(r.publishProfile(ctx, signer, self.keys(), self.keys()), initialized)
}

// initProfile gives the key that Init is setting up a signed profile. old is the
// identity until now, if any. Forcing one that has never had a profile only changes
// its key, and does not say that all its clones are upgraded.
func (r *Registry) initProfile(ctx context.Context, signer sign.Signer, h *keyring.History, old *Identity, force bool) error {
	if old == nil || old.DID() != h.DID {
		return r.publishProfile(ctx, signer, h, h)
	}
	onFile, err := r.optional(ctx, layout.Profile, limits.Peers)
	if err != nil || onFile == nil && force {
		return err
	}
	if old.key.Equal(h.Head().Key) {
		h = old.keys()
	}
	return r.publishProfile(ctx, signer, h, old.keys())
}

func (r *Registry) statement(p Profile, key sign.Key) jsonv.Object {
	return jsonv.Texts("did", p.DID.String(), "sourceName", p.Name, "mode", string(p.mode()),
		"flywayProtocolVersion", "0.1.0", "createdAt", record.FormatTime(r.now()), "verificationKeyId", key.ID).
		With("toolsSupported", []any{
			"flyway_init", "flyway_status", "flyway_discover", "flyway_recognize", "flyway_tension",
			"flyway_propose", "flyway_respond", "flyway_check", "flyway_exit",
		}).
		With("schemasSupported", []any{"agreement@0.1.0"})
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
