package peers

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"iter"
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

// An ownRecord claims to be signed by us: an entry, an archive or an unrecognition.
type ownRecord struct {
	tree jsonv.Object
	// verified is set once a key of ours is known to have signed it.
	verified atomic.Pointer[keyring.Signed]
}

// parseOwn parses such a record, once for each content. What does not parse has no tree.
func (r *Registry) parseOwn(data []byte) *ownRecord {
	rec, _ := r.records.get(sha256.Sum256(data), limits.Cache, func() (*ownRecord, int, error) {
		tree := yamlObject(data)
		return &ownRecord{tree: tree}, jsonv.Size(tree), nil
	})
	return rec
}

// A namedRecord is an [ownRecord] on file.
type namedRecord struct {
	name string
	*ownRecord
}

// ownRecords yields the records in a folder. One that is damaged has no tree.
func (r *Registry) ownRecords(ctx context.Context, folder string) iter.Seq2[namedRecord, error] {
	return func(yield func(namedRecord, error) bool) {
		for rec, err := range r.store.List(ctx, folder, limits.Peers) {
			if err == nil && !store.Unusable(rec.Err) {
				err = rec.Err
			}
			if !yield(namedRecord{rec.Name, r.parseOwn(rec.Data)}, err) || err != nil {
				return
			}
		}
	}
}

// signedBy returns which key of ours signed a record, whatever has become of that
// key. If none did, the error wraps [sign.ErrInvalid].
func (t *Trust) signedBy(ctx context.Context, domain sign.Domain, rec *ownRecord) (keyring.Signed, error) {
	known := rec.verified.Load()
	verifiedUnder := func(key sign.Key) bool {
		return known != nil && known.Kind == string(domain) && known.Key.Equal(key)
	}
	if verifiedUnder(t.self.key) {
		return *known, nil
	}
	key, err := t.ownKey(ctx, signingKeyID(rec.tree))
	if err != nil {
		return keyring.Signed{}, err
	}
	if verifiedUnder(key) {
		return *known, nil
	}
	if err := verifyRecord(key, domain, rec.tree); err != nil {
		return keyring.Signed{}, err
	}
	digest, err := sign.Digest(jsonv.Marshal(rec.tree))
	if err != nil {
		return keyring.Signed{}, err
	}
	signed := keyring.Signed{Key: key, Digest: digest, Kind: string(domain)}
	rec.verified.Store(&signed)
	return signed, nil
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
		err = fmt.Errorf("%w: our ended key %s signed it, and we have not vouched for that; see flyway key vouch",
			sign.ErrInvalid, record.Quote(s.Key.ID))
	}
	return err
}

// ownStanding says what a signature of ours is worth. It does not read our archives, since
// verifying those calls it. So what is held or disowned by an archive comes out as stray.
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

// ownKey returns our present or former key with this id. If we have had none,
// the error wraps [sign.ErrInvalid].
func (t *Trust) ownKey(ctx context.Context, id string) (sign.Key, error) {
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
	former, err := t.registry.readFormerKeys(ctx, t.self.key)
	if err != nil {
		return nil, err
	}
	// The key alone signs that record. A key with a rule came in with a list, whatever it says there.
	unlisted := former.unlisted && t.self.Rule() == nil
	keys := &keyring.Ring{History: t.self.keys(), Outside: former.keys, Unlisted: unlisted}
	if h := t.self.outdatedHistory(); h != nil && slices.ContainsFunc(former.keys, h.Head().Key.Equal) {
		// Older software replaced the history's last key, and the new key has signed that it was ours.
		keys.History = h.Then(t.self.key)
	}
	t.own.Store(keys)
	return keys, nil
}

const (
	formerKeysSchema = "flyway-former-keys-v0"
	formerKeysHeader = "# flyway former keys of this murmuration, signed by the key that replaced them.\n" +
		"# Our earlier records verify under these. Do not edit or delete.\n"
)

// formerKeys is the record in which a key of ours lists those before it. The first release
// knows no other record of them, and it is the only one of keys that are in no history.
type formerKeys struct {
	keys []sign.Key
	// unlisted is whether the signing key came in without a vouch list.
	unlisted bool
}

// readFormerKeys returns the list that a key signed. One that does not verify is empty.
func (r *Registry) readFormerKeys(ctx context.Context, current sign.Key) (formerKeys, error) {
	name := layout.FormerKeysOf(current.ID, current.Public)
	data, err := r.readOptional(ctx, name, limits.Peers)
	if data == nil || err != nil {
		return formerKeys{}, err
	}
	return r.formerKeys.get([]byte(name), data, func() (formerKeys, error) {
		return parseFormerKeys(data, current), nil
	})
}

func parseFormerKeys(data []byte, current sign.Key) formerKeys {
	tree := yamlObject(data)
	if tree.Text("schema") != formerKeysSchema || verifyRecord(current, sign.Archive, tree) != nil {
		return formerKeys{}
	}
	former := formerKeys{unlisted: tree.Value("vouchListed") == nil}
	for _, item := range record.Read(tree, nil).Key("keys").Items() {
		former.keys = append(former.keys, keyring.ReadKey(item))
	}
	return former
}

// writeFormerKeys has a new key sign the list. The record's name depends on that key, so
// a change that is abandoned leaves the list in force untouched.
func (r *Registry) writeFormerKeys(ctx context.Context, signer sign.Signer, key sign.Key, former formerKeys) error {
	keys := jsonv.List(former.keys, func(k sign.Key) any { return keyring.KeyTree(k) })
	tree := jsonv.Texts("schema", formerKeysSchema).With("keys", keys)
	if !former.unlisted {
		tree = tree.With("vouchListed", true)
	}
	tree, err := signRecord(ctx, signer, key, sign.Archive, tree)
	if err != nil {
		return err
	}
	data := append([]byte(formerKeysHeader), codec.YAML(tree)...)
	return store.Put(ctx, r.store, layout.FormerKeysOf(key.ID, key.Public), data)
}

// newKey gives a public key an id that neither we nor the document, if any, have used.
func newKey(owner did.DID, public ed25519.PublicKey, former []sign.Key, doc *did.Document) sign.Key {
	for n := 1; ; n++ {
		id := fmt.Sprintf("%s#key-%d", owner, n)
		wasOurs := slices.ContainsFunc(former, func(k sign.Key) bool { return k.ID == id })
		inDocument := doc != nil && doc.Uses(id)
		if !wasOurs && !inDocument {
			return sign.Key{ID: id, Public: public}
		}
	}
}
