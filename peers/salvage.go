package peers

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"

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

// salvage works out our identity from whatever is left of its files. held, which
// may be nil, is the key at hand. The identity may lack its statement. If nothing
// of ours is there the error is [ErrNoIdentity], and the files are still returned.
func (r *Registry) salvage(ctx context.Context, held ed25519.PublicKey) (_ *Identity, p published, err error) {
	if p.document, err = r.optional(ctx, layout.Document, limits.Record); err != nil {
		return nil, p, err
	}
	if p.statement, err = r.optional(ctx, layout.Statement, limits.Record); err != nil {
		return nil, p, err
	}
	if err := r.readHistory(ctx, &p); err != nil {
		return nil, p, err
	}
	id, err := p.identity()
	if err != nil {
		if id, err = r.piece(ctx, p, held, err); err != nil {
			return nil, p, err
		}
	}
	id.files, id.source = p, r.store.Get
	return id, p, nil
}

// piece finds our key when the files, for the given cause, are not an identity.
func (r *Registry) piece(ctx context.Context, p published, held ed25519.PublicKey, cause error) (*Identity, error) {
	doc, _ := did.ParseDocument(p.document)
	first, plain := firstKey(doc)
	if h := p.history; h != nil && (doc == nil || doc.ID() == h.DID) && (held == nil || !held.Equal(first.Public) || h.Find(held) >= 0) {
		return p.fromHistory(doc)
	}
	signed := func(owner string, tree jsonv.Object, domain sign.Domain) (*Identity, bool) {
		block, _ := tree.Value("signature").(jsonv.Object)
		key := sign.Key{ID: block.Text("verificationKeyId"), Public: held}
		id, err := did.Parse(owner)
		if err != nil || verify(key, domain, tree) != nil || doc != nil && doc.ID() != id {
			return nil, false
		}
		found, err := derive(id, key, doc, nil, p.statement)
		return found, err == nil
	}
	tree, _ := codec.ParseJSON(p.statement, limits.Record)
	if statement, _ := tree.(jsonv.Object); !plain {
		if id, ok := signed(statement.Text("did"), statement, sign.EntityStatement); ok {
			return id, nil
		}
	}
	list, listErr := r.readRoster(ctx)
	if listErr != nil && !isDamage(listErr) && !store.Unusable(listErr) {
		return nil, listErr
	}
	if listErr == nil && !plain {
		for _, peer := range list.order {
			entry := list.entries[peer].tree
			if id, ok := signed(entry.Text("recognizedBy"), entry, sign.Recognition); ok {
				return id, nil
			}
		}
	}
	used := p.statement != nil || listErr != nil || list.data != nil
	switch {
	case first.Public != nil && (plain || used || held.Equal(first.Public)):
		return derive(doc.ID(), first, doc, nil)
	case p.statement == nil && (doc != nil || p.document == nil):
		return nil, ErrNoIdentity
	case p.document == nil:
		return nil, fmt.Errorf("%w: %s is missing, and no key here signed %s", ErrBadIdentity, layout.Document, layout.Statement)
	}
	return nil, cause
}

// firstKey returns a document's first key if it is like ours. plain is whether the
// document holds nothing that flyway would not have written.
func firstKey(doc *did.Document) (key sign.Key, plain bool) {
	if doc == nil {
		return key, false
	}
	tree, _ := codec.ParseJSON(doc.Bytes(), limits.Record)
	methods := record.Read(tree, nil).Key("verificationMethod").Items()
	if len(methods) == 0 {
		return key, false
	}
	id := methods[0].Key("id").AnyText()
	public, err := doc.Key(id)
	if err != nil || !strings.HasPrefix(id, doc.ID().String()+"#key-") {
		return key, false
	}
	ours, err := did.NewDocument(doc.ID(), id, public)
	if err == nil {
		ours, err = ours.WithInbox(doc.InboxURL())
	}
	if err == nil {
		want, _ := codec.ParseJSON(ours.Bytes(), limits.Record)
		plain = bytes.Equal(jsonv.Marshal(tree), jsonv.Marshal(want))
	}
	return sign.Key{ID: id, Public: public}, plain
}

// PublishedKey returns our DID and key, even from an identity that is half written
// or half lost. held, which may be nil, is the key at hand: a statement that it
// signed shows whose it is. The error is [ErrNoIdentity] if [Registry.Init] would
// start afresh, and wraps [ErrBadIdentity] if the key cannot be told.
func (r *Registry) PublishedKey(ctx context.Context, held ed25519.PublicKey) (did.DID, sign.Key, error) {
	id, _, err := r.salvage(ctx, held)
	if err != nil {
		return did.DID{}, sign.Key{}, err
	}
	return id.DID(), id.Key(), nil
}

// salvaged is [Registry.Load] on top of salvage.
func (r *Registry) salvaged(ctx context.Context, held ed25519.PublicKey) (*Trust, error) {
	list, err := r.readRoster(ctx)
	if err != nil {
		return nil, err
	}
	self, _, err := r.salvage(ctx, held)
	return &Trust{registry: r, self: self, roster: list}, err
}

// Signer returns the signer that find gives for our current key, after checking
// it. If a change of key was interrupted, it finishes that first.
func (r *Registry) Signer(ctx context.Context, find func(context.Context, sign.Key) (sign.Signer, error)) (sign.Signer, error) {
	t, err := r.Load(ctx)
	if err != nil {
		return nil, err
	}
	signer, err := find(ctx, t.self.Key())
	if err == nil {
		err = t.CheckSigner(signer)
	}
	if err == nil && t.self.unfinished {
		err = r.finish(ctx, signer)
	}
	if err != nil {
		return nil, err
	}
	return signer, nil
}

// finish does what follows the commit of a new key: it signs our recognitions
// again, and brings the document and the statement up to the history. The
// statement is last, so that until all is done the identity reads as unfinished.
func (r *Registry) finish(ctx context.Context, signer sign.Signer) error {
	for {
		t, err := r.salvaged(ctx, signer.Public())
		if err != nil || t.CheckSigner(signer) != nil {
			return err // a later change of key finishes this one too
		}
		if err = t.signAgain(ctx, signer); err == nil && t.self.unfinished {
			err = r.publish(ctx, t.self.files, t.self.document.Bytes(), t.self.statement)
		}
		if !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
}

// signAgain has our key sign each entry that counts and that an ended key signed.
func (t *Trust) signAgain(ctx context.Context, signer sign.Signer) error {
	items, changed := slices.Clone(t.roster.items()), false
	for i, item := range items {
		tree, _ := item.(jsonv.Object)
		if block, _ := tree.Value("signature").(jsonv.Object); block.Text("verificationKeyId") == t.self.key.ID {
			continue
		}
		err := t.checkOurs(ctx, sign.Recognition, &ownRecord{tree: tree})
		if err == nil {
			items[i], err = keyring.Sign(ctx, signer, t.self.key.ID, sign.Recognition, tree.Without("signature"), "signature")
			changed = true
		} else if errors.Is(err, sign.ErrInvalid) {
			continue
		}
		if err != nil {
			return err
		}
	}
	if !changed {
		return nil
	}
	return store.Replace(ctx, t.registry.store, layout.Roster, t.roster.data, rosterFile(t.roster.tree, items))
}

// publish replaces the document and then the statement, keeping what they held.
func (r *Registry) publish(ctx context.Context, old published, document, statement []byte) error {
	for _, file := range []struct {
		name      string
		old, data []byte
	}{{layout.Document, old.document, document}, {layout.Statement, old.statement, statement}} {
		if file.data == nil || bytes.Equal(file.old, file.data) {
			continue
		}
		if err := r.keep(ctx, layout.Replaced, ".json", file.old); err != nil {
			return err
		}
		if err := store.Replace(ctx, r.store, file.name, file.old, file.data); err != nil {
			return err
		}
	}
	return nil
}
