package peers

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/fetch"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// published is the three files of an identity, as they are. Any may be nil.
type published struct {
	document, statement []byte
	historyFile         []byte
	history             *keyring.History
}

// equal relies on one history being parsed once, and so is quick for a long one.
func (p published) equal(q published) bool {
	return bytes.Equal(p.document, q.document) && bytes.Equal(p.statement, q.statement) &&
		p.history == q.history && (p.history != nil || bytes.Equal(p.historyFile, q.historyFile))
}

func parseHistory(data []byte) (*keyring.History, error) {
	if data == nil {
		return nil, nil
	}
	h, err := keyring.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%w: key-history.json: %w", ErrBadIdentity, err)
	}
	return h, nil
}

// identity makes one identity of the files. A change of key commits by replacing
// the history, so where the other two are still from before that, the history wins.
// A history that does not know their key was left behind by older software.
func (p published) identity() (*Identity, error) {
	id, err := ParseIdentity(p.document, p.statement)
	doc, _ := did.ParseDocument(p.document)
	h := p.history
	switch {
	case h == nil || doc == nil || doc.ID() != h.DID:
	case err == nil && id.key.Equal(h.Head().Key):
		id.history = h
	case p.superseded():
		if id, err = p.fromHistory(doc); err == nil && id.statement == nil {
			err = fmt.Errorf("%w: entity-statement.json is not by the last key of key-history.json, %s", ErrBadIdentity, id.key)
		}
	}
	if err != nil {
		return nil, err
	}
	id.files = p
	return id, nil
}

// superseded reports whether the statement is one that the history knows.
func (p published) superseded() bool {
	tree, _ := codec.ParseJSON(p.statement, limits.Record)
	statement, _ := tree.(jsonv.Object)
	if digest, err := keyring.DigestOf(statement); err == nil && digest.String() == p.history.Pending.Replaces {
		return true
	}
	n := slices.IndexFunc(p.history.Entries, func(e keyring.Entry) bool { return e.Key.ID == statement.Text("verificationKeyId") })
	return n >= 0 && verify(p.history.Entries[n].Key, sign.EntityStatement, statement) == nil
}

// fromHistory derives the identity for the history's last key. doc may be nil.
func (p published) fromHistory(doc *did.Document) (*Identity, error) {
	h := p.history
	var ended []ed25519.PublicKey
	for _, key := range h.Keys() {
		ended = append(ended, key.Public)
	}
	if old, err := ParseIdentity(p.document, p.statement); err == nil {
		ended = append(ended, old.key.Public)
	}
	id, err := derive(h.DID, h.Head().Key, doc, ended, p.statement, codec.JSON(h.Pending.Statement))
	if err == nil {
		id.history = h
	}
	return id, err
}

// derive returns the identity that the files should hold for a key. It has the
// first of the statements that verifies, or none.
func derive(owner did.DID, key sign.Key, base *did.Document, ended []ed25519.PublicKey, statements ...[]byte) (*Identity, error) {
	doc, err := did.NewDocument(owner, key.ID, key.Public)
	if err == nil && base != nil && base.ID() == owner {
		doc, err = base.WithKey(key.ID, key.Public, ended...)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadIdentity, err)
	}
	for _, statement := range statements {
		if id, err := readStatement(doc, statement); err == nil && id.key.Equal(key) {
			id.unfinished = true
			return id, nil
		}
	}
	return &Identity{document: doc, key: key, unfinished: true}, nil
}

func readIdentityFile(ctx context.Context, s store.Store, name string) ([]byte, error) {
	data, err := s.Get(ctx, name, limits.Record)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("%w: %s is missing", ErrNoIdentity, name)
	}
	return data, err
}

func readIdentityFiles(ctx context.Context, s store.Store) (p published, err error) {
	if p.document, err = readIdentityFile(ctx, s, layout.Document); err != nil {
		return p, err
	}
	p.statement, err = readIdentityFile(ctx, s, layout.Statement)
	return p, err
}

// with reads the history, and returns the identity. Its vouch lists stay at the source.
func (p published) with(ctx context.Context, get source) (*Identity, error) {
	data, err := get(ctx, layout.KeyHistory, limits.KeyHistory)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("reading the key history: %w", err)
	}
	if err == nil {
		if p.history, err = parseHistory(append([]byte{}, data...)); err != nil {
			return nil, err
		}
	}
	id, err := p.identity()
	if err == nil {
		id.source = get
	}
	return id, err
}

// part returns one part of an entry's vouch list.
func (id *Identity) part(ctx context.Context, entry keyring.Entry, part keyring.Part) ([]keyring.Digest, error) {
	if digests, ok := id.parts[part]; ok {
		return digests, nil
	}
	digests, err := id.source.part(ctx, layout.VouchLists, part)
	if err != nil {
		if err = fmt.Errorf("key-history.json: entry %d: its vouch list: %w", entry.Sequence, err); isDamage(err) {
			err = fmt.Errorf("%w: %w", ErrBadIdentity, err)
		}
	}
	return digests, err
}

// whole brings the profile and the vouch lists too, so that the identity outlives its source.
func (id *Identity) whole(ctx context.Context) (_ *Identity, err error) {
	if id.profile, err = id.source.profile(ctx, layout.Profile); err != nil {
		return nil, err
	}
	id.parts = map[keyring.Part][]keyring.Digest{}
	for _, entry := range id.keys().Entries {
		for _, part := range entry.Vouches {
			if id.parts[part], err = id.part(ctx, entry, part); err != nil {
				return nil, err
			}
		}
	}
	return id, nil
}

// ReadIdentity reads the identity that a repository publishes, with its signed
// profile, key history and vouch lists if it has them.
func ReadIdentity(ctx context.Context, s store.Store) (*Identity, error) {
	p, err := readIdentityFiles(ctx, s)
	if err != nil {
		return nil, err
	}
	id, err := p.with(ctx, s.Get)
	if err != nil {
		return nil, err
	}
	return id.whole(ctx)
}

// Owner returns the DID that a repository says it belongs to. It proves nothing.
func Owner(ctx context.Context, s store.Store) (did.DID, error) {
	data, err := readIdentityFile(ctx, s, layout.Document)
	if err != nil {
		return did.DID{}, err
	}
	doc, err := did.ParseDocument(data)
	if err != nil {
		return did.DID{}, fmt.Errorf("%w: did.json: %w", ErrBadIdentity, err)
	}
	return doc.ID(), nil
}

// Resolve fetches the identity that a DID names, with its signed profile and key history
// if it has them. [Registry.Recognize] fetches those of its vouch lists that we lack.
func Resolve(ctx context.Context, id did.DID, opts did.ResolveOptions) (*Identity, error) {
	found, err := did.Resolve(ctx, id, opts)
	if err != nil {
		return nil, err
	}
	client := fetch.Client{HTTP: opts.HTTPClient, AllowPrivate: opts.AllowPrivate}
	get := func(ctx context.Context, name string, limit int) ([]byte, error) {
		data, err := client.Get(ctx, found.Base+name, limit)
		// Some hosts answer every unknown path with a web page.
		if errors.Is(err, fetch.ErrNotFound) || err == nil && bytes.HasPrefix(bytes.TrimSpace(data), []byte("<")) {
			return nil, fmt.Errorf("%s: %w", found.Base+name, store.ErrNotFound)
		}
		return data, err
	}
	identity, err := published{document: found.Document.Bytes(), statement: found.Statement}.with(ctx, get)
	if err != nil {
		return nil, err
	}
	// A host that fails to serve the profile must not keep us from following a change
	// of key. Our copy of the profile then stays as it is.
	if identity.profile, err = source(get).profile(ctx, layout.Profile); err != nil {
		identity.profile = []byte{}
	}
	return identity, ctx.Err()
}
