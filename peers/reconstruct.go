package peers

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"fmt"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// PublishedKey returns our DID and key, even from an identity that is half written
// or half lost. atHand, which may be nil, is the key that the caller has: a statement
// that it signed shows whose it is. The error is [ErrNoIdentity] if [Registry.Init] would
// start afresh, and wraps [ErrBadIdentity] if the key cannot be told.
func (r *Registry) PublishedKey(ctx context.Context, atHand ed25519.PublicKey) (did.DID, sign.Key, error) {
	id, _, err := r.reconstruct(ctx, atHand)
	if err != nil {
		return did.DID{}, sign.Key{}, err
	}
	return id.DID(), id.Key(), nil
}

// loadReconstructed is [Registry.Load] for an identity that may be half written or half lost.
func (r *Registry) loadReconstructed(ctx context.Context, atHand ed25519.PublicKey) (*Trust, error) {
	list, err := r.readRoster(ctx, nil)
	if err != nil {
		return nil, err
	}
	self, _, err := r.reconstruct(ctx, atHand)
	return &Trust{registry: r, self: self, roster: list}, err
}

// reconstruct works out our identity from whatever is left of its files. atHand, which
// may be nil, is the key that the caller has. The identity may lack its statement. If
// nothing of ours is there the error is [ErrNoIdentity], and the files are still returned.
func (r *Registry) reconstruct(ctx context.Context, atHand ed25519.PublicKey) (*Identity, identityFiles, error) {
	var files identityFiles
	var err error
	if files.document, err = r.readOptional(ctx, layout.Document, limits.Record); err != nil {
		return nil, files, err
	}
	if files.statement, err = r.readOptional(ctx, layout.Statement, limits.Record); err != nil {
		return nil, files, err
	}
	if err := r.readHistory(ctx, nil, &files); err != nil {
		return nil, files, err
	}
	id, err := files.identity()
	if err != nil {
		id, err = r.inferIdentity(ctx, files, atHand, err)
	}
	if err != nil {
		return nil, files, err
	}
	id.files = files
	id.get = r.store.Get
	return id, files, nil
}

// inferIdentity finds our key when the files are not an identity. cause says why they are
// not, and is the error if nothing better is known. Our key is the first of these:
//  1. The last key of the key history, unless the key at hand is the document's first and
//     the history does not know it. Older software then changed the key.
//  2. The key at hand, if it signed the statement or an entry of peers.yaml. This rule is
//     skipped if flyway alone wrote the document, because rule 3 then has the answer.
//  3. The document's first key, unless nothing suggests that the document is flyway's.
func (r *Registry) inferIdentity(
	ctx context.Context, files identityFiles, atHand ed25519.PublicKey, cause error,
) (*Identity, error) {
	doc := files.parsedDocument()
	first, onlyFlyway := firstKey(doc)
	firstIsAtHand := atHand != nil && atHand.Equal(first.Public)

	// Rule 1.
	if h := files.history; h != nil {
		sameDID := doc == nil || doc.ID() == h.DID
		outdated := firstIsAtHand && h.Find(atHand) < 0
		if sameDID && !outdated {
			return files.fromHistory(doc)
		}
	}

	// The history is all that holds a rule. Going on without it would publish an identity with none.
	if keyring.CheckRule(jsonObject(files.statement), nil) != nil {
		return nil, cause
	}

	// Rule 2.
	ifSigned := func(tree jsonv.Object, ownerField string, domain sign.Domain) *Identity {
		key := sign.Key{ID: signingKeyID(tree), Public: atHand}
		owner, err := did.Parse(tree.Text(ownerField))
		if err != nil || verifyRecord(key, domain, tree) != nil || (doc != nil && doc.ID() != owner) {
			return nil
		}
		id, _ := deriveIdentity(owner, key, doc, nil, files.statement)
		return id
	}
	if !onlyFlyway {
		if id := ifSigned(jsonObject(files.statement), "did", sign.EntityStatement); id != nil {
			return id, nil
		}
	}
	list, listErr := r.readRoster(ctx, nil)
	if listErr != nil && !isDamage(listErr) && !store.Unusable(listErr) {
		return nil, listErr
	}
	if listErr == nil && !onlyFlyway {
		for _, peer := range list.Peers {
			if id := ifSigned(peer.Tree, "recognizedBy", sign.Recognition); id != nil {
				return id, nil
			}
		}
	}

	flywayWasUsed := files.statement != nil || listErr != nil || list.Data != nil
	switch {
	case first.Public != nil && (onlyFlyway || flywayWasUsed || firstIsAtHand): // Rule 3.
		return deriveIdentity(doc.ID(), first, doc, nil)
	case files.statement == nil && (doc != nil || files.document == nil):
		return nil, ErrNoIdentity // there is nothing, or only another tool's document
	case files.document == nil:
		return nil, fmt.Errorf("%w: %s is missing, and no key here signed %s",
			ErrBadIdentity, layout.Document, layout.Statement)
	}
	return nil, cause
}

// firstKey returns a document's first key, if its type and id are like those of our keys.
// onlyFlyway is whether the document holds nothing that flyway would not have written.
func firstKey(doc *did.Document) (key sign.Key, onlyFlyway bool) {
	if doc == nil {
		return sign.Key{}, false
	}
	tree := jsonObject(doc.Bytes())
	methods := record.Read(tree, nil).Key("verificationMethod").Items()
	if len(methods) == 0 {
		return sign.Key{}, false
	}
	id := methods[0].Key("id").AnyText()
	public, err := doc.Key(id)
	if err != nil || !strings.HasPrefix(id, doc.ID().String()+"#key-") {
		return sign.Key{}, false
	}
	key = sign.Key{ID: id, Public: public}
	ours, err := did.NewDocument(doc.ID(), id, public)
	if err == nil {
		ours, err = ours.WithInbox(doc.InboxURL())
	}
	return key, err == nil && bytes.Equal(jsonv.Marshal(tree), jsonv.Marshal(jsonObject(ours.Bytes())))
}
