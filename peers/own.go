package peers

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync/atomic"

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

// An ownRecord claims to be signed by us: an entry, an archive or a withdrawal.
type ownRecord struct {
	tree     jsonv.Object
	verified atomic.Pointer[keyring.Signed]
}

// readOwn parses such a record, once for each content. What does not parse has no tree.
func (r *Registry) readOwn(data []byte) *ownRecord {
	rec, _ := r.records.get(sha256.Sum256(data), limits.Cache, func() (*ownRecord, int, error) {
		tree, _ := parseObject(data, limits.Peers)
		return &ownRecord{tree: tree}, jsonv.Size(tree), nil
	})
	return rec
}

// signedBy returns which key of ours signed a record, whatever has become of that
// key. If none did, the error wraps [sign.ErrInvalid].
func (t *Trust) signedBy(ctx context.Context, domain sign.Domain, rec *ownRecord) (keyring.Signed, error) {
	block, _ := rec.tree.Value("signature").(jsonv.Object)
	known := rec.verified.Load()
	if known != nil && known.Kind == string(domain) && known.Key.Equal(t.self.key) {
		return *known, nil
	}
	key, err := t.OwnKey(ctx, block.Text("verificationKeyId"))
	if err != nil {
		return keyring.Signed{}, err
	}
	if known != nil && known.Kind == string(domain) && known.Key.Equal(key) {
		return *known, nil
	}
	if err := verify(key, domain, rec.tree); err != nil {
		return keyring.Signed{}, err
	}
	digest, err := sign.Digest(jsonv.Marshal(rec.tree))
	s := keyring.Signed{Key: key, Digest: digest, Kind: string(domain)}
	if err == nil {
		rec.verified.Store(&s)
	}
	return s, err
}

// checkOurs is signedBy for a record that grants trust: an ended key's signature
// counts only if we vouched for it, as on a signal.
func (t *Trust) checkOurs(ctx context.Context, domain sign.Domain, rec *ownRecord) error {
	s, err := t.signedBy(ctx, domain, rec)
	if err != nil {
		return err
	}
	standing, err := t.ownStanding(ctx, s)
	if err == nil && !standing.Valid() {
		err = fmt.Errorf("%w: our ended key %s signed it, and we have not vouched for that; see flyway key vouch", sign.ErrInvalid, record.Quote(s.Key.ID))
	}
	return err
}

// ownStanding does without our archive, so it calls stray what we have disowned.
func (t *Trust) ownStanding(ctx context.Context, s keyring.Signed) (sign.Standing, error) {
	if s.Key.Equal(t.self.key) {
		return sign.Current, nil
	}
	keys, err := t.ownKeys(ctx)
	if err != nil {
		return "", err
	}
	return keys.Standing(s, t.lists(ctx, t.self.DID()))
}

// OwnKey returns our present or former key with this id. If we have had none,
// the error wraps [sign.ErrInvalid]. What a former key's signature is worth is
// for [Trust.Standing] to say.
func (t *Trust) OwnKey(ctx context.Context, id string) (sign.Key, error) {
	if id == t.self.key.ID {
		return t.self.Key(), nil
	}
	keys, err := t.ownKeys(ctx)
	if err != nil {
		return sign.Key{}, err
	}
	for _, key := range slices.Backward(keys.Keys()) {
		if key.ID == id {
			return cloneKey(key), nil
		}
	}
	return sign.Key{}, fmt.Errorf("%w: we have had no key with the id %s", sign.ErrInvalid, record.Quote(id))
}

// ownKeys returns our own ring, less its archives, which cannot be verified without it.
func (t *Trust) ownKeys(ctx context.Context) (*keyring.Ring, error) {
	if keys := t.own.Load(); keys != nil {
		return keys, nil
	}
	former, err := t.registry.formerOwnKeys(ctx, t.self.key)
	if err != nil {
		return nil, err
	}
	keys := &keyring.Ring{History: t.self.keys(), Outside: former.keys, Unlisted: former.unlisted}
	if h := t.self.files.history; t.self.history == nil && h != nil && h.DID == t.self.DID() && slices.ContainsFunc(former.keys, h.Head().Key.Equal) {
		// Older software replaced the history's last key, and the new key stands by it.
		keys.History = h.Then(t.self.key)
	}
	t.own.Store(keys)
	return keys, nil
}

const (
	successionSchema = "flyway-former-keys-v0"
	successionHeader = "# flyway former keys of this murmuration, signed by the key that replaced them.\n" +
		"# Our earlier records verify under these. Do not edit or delete.\n"
)

// A succession lists our keys before one. The first release knows no other record
// of them, and it is the only one of keys that are in no history.
type succession struct {
	keys []sign.Key
	// unlisted is whether the key came without a vouch list.
	unlisted bool
}

// formerOwnKeys returns the succession of a key. One that does not verify is empty.
func (r *Registry) formerOwnKeys(ctx context.Context, current sign.Key) (succession, error) {
	name := layout.Succession(current.ID, current.Public)
	data, err := r.optional(ctx, name, limits.Peers)
	if data == nil || err != nil {
		return succession{}, err
	}
	return r.selfKeys.get([]byte(name), data, func() (s succession, _ error) {
		if tree, err := parseObject(data, limits.Peers); err == nil && tree.Text("schema") == successionSchema && verify(current, sign.Archive, tree) == nil {
			for _, item := range record.Read(tree, nil).Key("keys").Items() {
				s.keys = append(s.keys, keyring.ReadKey(item))
			}
			s.unlisted = tree.Value("vouchListed") == nil
		}
		return s, nil
	})
}

// write has a new key sign the succession. Its name depends on that key, so an
// abandoned change leaves the one in force untouched.
func (s succession) write(ctx context.Context, r *Registry, signer sign.Signer, key sign.Key) error {
	tree := jsonv.Texts("schema", successionSchema).With("keys", jsonv.List(s.keys, func(k sign.Key) any { return keyring.KeyTree(k) }))
	if !s.unlisted {
		tree = tree.With("vouchListed", true)
	}
	tree, err := seal(ctx, signer, key, sign.Archive, tree)
	if err != nil {
		return err
	}
	return store.Put(ctx, r.store, layout.Succession(key.ID, key.Public), append([]byte(successionHeader), codec.YAML(tree)...))
}

// newKey gives a public key an id that neither we nor the document, if any, have used.
func newKey(owner did.DID, public ed25519.PublicKey, former []sign.Key, doc *did.Document) sign.Key {
	for n := 1; ; n++ {
		id := fmt.Sprintf("%s#key-%d", owner, n)
		if !slices.ContainsFunc(former, func(k sign.Key) bool { return k.ID == id }) && (doc == nil || !doc.Uses(id)) {
			return sign.Key{ID: id, Public: public}
		}
	}
}
