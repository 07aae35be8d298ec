package peers

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Profile is what a new identity says of itself.
type Profile struct {
	DID  did.DID
	Name string
	// Mode is Interactive if empty.
	Mode Mode
	// InboxURL, if set, tells peers where to post signals. For our handler it is
	// the whole HTTPS address, ending in /flyway/inbox.
	InboxURL string
	// Force replaces an identity that exists. Our earlier records go on verifying
	// for us, but after a change of key peers must recognize us again.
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
	_, err := p.document(sign.Key{ID: p.DID.String() + "#key-1", Public: anyKey})
	return err
}

func (p Profile) mode() Mode {
	if p.Mode == "" {
		return Interactive
	}
	return p.Mode
}

func (p Profile) document(key sign.Key) (*did.Document, error) {
	doc, err := did.NewDocument(p.DID, key.ID, key.Public)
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
	oldDocument, err := r.optional(ctx, layout.Document, limits.Record)
	if err != nil {
		return nil, err
	}
	oldStatement, err := r.optional(ctx, layout.Statement, limits.Record)
	if err != nil {
		return nil, err
	}
	owner, oldKey := publishedKey(oldDocument, oldStatement)
	if oldDocument == nil {
		owner, oldKey = statedKey(oldStatement, signer.Public())
	}
	sameKey := owner == p.DID && signer.Public().Equal(oldKey.Public)
	if (oldDocument != nil || oldStatement != nil) && !p.Force {
		if _, err := ParseIdentity(oldDocument, oldStatement); err == nil {
			return nil, fmt.Errorf("%w as %s", ErrInitialized, owner)
		}
		if !sameKey {
			return nil, fmt.Errorf("%w: %s or %s is there, but not for this DID and key", ErrInitialized, layout.Document, layout.Statement)
		}
	}
	key := oldKey
	var succession []byte
	if !sameKey {
		if key, succession, err = r.succeed(ctx, signer, p.DID, oldKey); err != nil {
			return nil, err
		}
	}
	doc, err := p.document(key)
	if err != nil {
		return nil, err
	}
	tree, err := seal(ctx, signer, key, sign.EntityStatement, r.statement(p, key))
	if err != nil {
		return nil, err
	}
	statement := codec.JSON(tree)

	// The old identity is archived before the new one shows, and the statement
	// comes last, so that an interruption leaves a state that Init recognizes.
	for _, old := range [][]byte{oldDocument, oldStatement} {
		if err := r.keep(ctx, layout.Replaced, ".json", old); err != nil {
			return nil, err
		}
	}
	if succession != nil {
		if err := store.Put(ctx, r.store, successionPath(key), succession); err != nil {
			return nil, err
		}
	}
	if err := store.Replace(ctx, r.store, layout.Document, oldDocument, doc.Bytes()); err != nil {
		return nil, err
	}
	if err := store.Replace(ctx, r.store, layout.Statement, oldStatement, statement); err != nil {
		return nil, err
	}
	return ParseIdentity(doc.Bytes(), statement)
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

// publishedKey finds our key even when the statement is missing or is from
// before an interrupted change of key. It returns zero values if there is none.
func publishedKey(document, statement []byte) (did.DID, sign.Key) {
	doc, err := did.ParseDocument(document)
	if err != nil {
		return did.DID{}, sign.Key{}
	}
	if id, err := readStatement(doc, statement); err == nil {
		return doc.ID(), id.key
	}
	tree, _ := codec.ParseJSON(document, limits.Record)
	for _, method := range record.Read(tree, nil).Key("verificationMethod").Items() {
		id := method.Key("id").AnyText()
		if public, err := doc.Key(id); err == nil {
			return doc.ID(), sign.Key{ID: id, Public: public}
		}
	}
	return doc.ID(), sign.Key{}
}

// statedKey finds our key when the document is lost, if the statement verifies
// under public. It returns zero values otherwise.
func statedKey(statement []byte, public ed25519.PublicKey) (did.DID, sign.Key) {
	document, _ := codec.ParseJSON(statement, limits.Record)
	top := record.Read(document, nil)
	owner, key := record.Parsed(top.Key("did"), did.Parse), sign.Key{ID: top.Key("verificationKeyId").Text(), Public: public}
	if top.Err() != nil || verify(key, sign.EntityStatement, top.Object()) != nil {
		return did.DID{}, sign.Key{}
	}
	return owner, key
}

const (
	successionSchema = "flyway-former-keys-v0"
	successionHeader = "# flyway former keys of this murmuration, signed by the key that replaced them.\n" +
		"# Our earlier records verify under these. Do not edit or delete.\n"
)

// successionPath depends on the new key, so that an abandoned change of key
// leaves the list in force untouched.
func successionPath(key sign.Key) string {
	sum := sha256.Sum256(append([]byte(key.ID), key.Public...))
	return fmt.Sprintf("%s/%x.yaml", layout.FormerKeys, sum[:16])
}

// succeed gives the signer's key an id that we have never used, and has it sign
// the list of the keys before it.
func (r *Registry) succeed(ctx context.Context, signer sign.Signer, owner did.DID, old sign.Key) (sign.Key, []byte, error) {
	var former []sign.Key
	if old.Public != nil {
		earlier, err := r.formerOwnKeys(ctx, old)
		if err != nil {
			return sign.Key{}, nil, err
		}
		former = append(slices.Clip(earlier), old)
	}
	key := sign.Key{Public: signer.Public()}
	for n := 1; key.ID == "" || slices.ContainsFunc(former, func(k sign.Key) bool { return k.ID == key.ID }); n++ {
		key.ID = fmt.Sprintf("%s#key-%d", owner, n)
	}
	if former == nil {
		return key, nil, nil
	}
	tree, err := seal(ctx, signer, key, sign.Archive, jsonv.Texts("schema", successionSchema).
		With("keys", jsonv.List(former, func(k sign.Key) any {
			return jsonv.Texts("verificationKeyId", k.ID).With("publicKey", jwk(k))
		})))
	if err != nil {
		return sign.Key{}, nil, err
	}
	return key, append([]byte(successionHeader), codec.YAML(tree)...), nil
}

// formerOwnKeys returns the keys that current vouches for. A list that does not
// verify vouches for none.
func (r *Registry) formerOwnKeys(ctx context.Context, current sign.Key) ([]sign.Key, error) {
	name := successionPath(current)
	data, err := r.optional(ctx, name, limits.Peers)
	if data == nil || err != nil {
		return nil, err
	}
	return r.selfKeys.get([]byte(name), data, func() (keys []sign.Key, _ error) {
		if tree, err := parseObject(data, limits.Peers); err == nil && tree.Text("schema") == successionSchema && verify(current, sign.Archive, tree) == nil {
			for _, item := range record.Read(tree, nil).Key("keys").Items() {
				keys = append(keys, readKey(item.Key("verificationKeyId"), item.Key("publicKey")))
			}
		}
		return keys, nil
	})
}

// Advertise sets the inbox URL in our DID document, or removes it if url is "".
// The key stays, so peers pick the change up by recognizing us again.
func (r *Registry) Advertise(ctx context.Context, url string) (*Identity, error) {
	document, statement, err := readIdentityFiles(ctx, r.store)
	if err != nil {
		return nil, err
	}
	self, err := ParseIdentity(document, statement)
	if err != nil {
		return nil, err
	}
	doc, err := self.document.WithInbox(url)
	if err != nil {
		return nil, err
	}
	if err := r.store.Swap(ctx, layout.Document, document, doc.Bytes()); err != nil {
		return nil, err
	}
	return ParseIdentity(doc.Bytes(), statement)
}
