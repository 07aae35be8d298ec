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
	"github.com/murmurations-ai/flyway-go/internal/fetch"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// identityFiles are the three files of an identity, as they were read. Any may be nil.
type identityFiles struct {
	document, statement []byte
	historyFile         []byte
	history             *keyring.History // historyFile, parsed
}

// equal compares histories by their address, which is quick for a long one. That works
// because a [Registry] parses each content only once.
func (f identityFiles) equal(g identityFiles) bool {
	sameHistory := f.history == g.history && (f.history != nil || bytes.Equal(f.historyFile, g.historyFile))
	return sameHistory && bytes.Equal(f.document, g.document) && bytes.Equal(f.statement, g.statement)
}

// parsedDocument returns nil if the document is missing or damaged.
func (f identityFiles) parsedDocument() *did.Document {
	doc, _ := did.ParseDocument(f.document)
	return doc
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
func (f identityFiles) identity() (*Identity, error) {
	id, err := parseTwoFiles(f.document, f.statement)
	doc := f.parsedDocument()
	switch h := f.history; {
	case h == nil || doc == nil || doc.ID() != h.DID:
		// There is no history for this document.
	case err == nil && id.key.Equal(h.Head().Key):
		id.history = h
	case f.historyKnowsStatement():
		id, err = f.fromHistory(doc)
		if err == nil && id.statement == nil {
			err = fmt.Errorf("%w: entity-statement.json is not by the last key of key-history.json, %s",
				ErrBadIdentity, id.key)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := keyring.CheckRule(jsonObject(id.statement), id.Rule()); err != nil {
		return nil, fmt.Errorf("%w: entity-statement.json: %w", ErrBadIdentity, err)
	}
	id.files = f
	return id, nil
}

// historyKnowsStatement reports whether the history says that it replaces the statement,
// or has the key that signed it.
func (f identityFiles) historyKnowsStatement() bool {
	statement := jsonObject(f.statement)
	if digest, err := keyring.DigestOf(statement); err == nil && digest.String() == f.history.Pending.Replaces {
		return true
	}
	keyID := statement.Text("verificationKeyId")
	n := slices.IndexFunc(f.history.Entries, func(e keyring.Entry) bool { return e.Key.ID == keyID })
	return n >= 0 && verifyRecord(f.history.Entries[n].Key, sign.EntityStatement, statement) == nil
}

// fromHistory derives the identity for the history's last key. doc may be nil.
func (f identityFiles) fromHistory(doc *did.Document) (*Identity, error) {
	h := f.history
	var ended []ed25519.PublicKey
	for _, key := range h.Keys() {
		ended = append(ended, key.Public)
	}
	if old, err := parseTwoFiles(f.document, f.statement); err == nil {
		ended = append(ended, old.key.Public)
	}
	statements := slices.DeleteFunc([][]byte{f.statement, codec.JSON(h.Pending.Statement)}, func(s []byte) bool {
		return keyring.CheckRule(jsonObject(s), h.Head().Rule) != nil
	})
	id, err := deriveIdentity(h.DID, h.Head().Key, doc, ended, statements...)
	if err != nil {
		return nil, err
	}
	id.history = h
	return id, nil
}

// deriveIdentity returns the unfinished identity that the files should hold for a key. It
// has the first of the statements that the key signed, or none.
func deriveIdentity(
	owner did.DID, key sign.Key, base *did.Document, ended []ed25519.PublicKey, statements ...[]byte,
) (*Identity, error) {
	doc, err := makeDocument(owner, key, "", base, ended...)
	if err != nil {
		return nil, err
	}
	for _, statement := range statements {
		if id, err := readStatement(doc, statement); err == nil && id.key.Equal(key) {
			id.unfinished = true
			return id, nil
		}
	}
	return &Identity{document: doc, key: key, unfinished: true}, nil
}

func readIdentityFile(ctx context.Context, get getter, name string) ([]byte, error) {
	data, err := get(ctx, name, limits.Record)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("%w: %s is missing", ErrNoIdentity, name)
	}
	return data, err
}

// readIdentityFiles reads the document and the statement, but not the key history.
func readIdentityFiles(ctx context.Context, get getter) (identityFiles, error) {
	document, err := readIdentityFile(ctx, get, layout.Document)
	if err != nil {
		return identityFiles{}, err
	}
	statement, err := readIdentityFile(ctx, get, layout.Statement)
	return identityFiles{document: document, statement: statement}, err
}

// withHistory reads the key history, if there is one, and returns the identity. That reads
// its vouch lists through get when it needs them.
func (f identityFiles) withHistory(ctx context.Context, get getter) (*Identity, error) {
	data, err := get(ctx, layout.KeyHistory, limits.KeyHistory)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("reading the key history: %w", err)
	}
	if err == nil {
		// The copy is never nil, so an empty file is not taken for a missing one.
		if f.history, err = parseHistory(append([]byte{}, data...)); err != nil {
			return nil, err
		}
	}
	id, err := f.published()
	if err != nil {
		return nil, err
	}
	id.get = get
	return id, nil
}

// published is identity for files that someone offers now. It also refuses a key whose id is under
// another DID, with which Envelope.Open would pass a signal in that DID's name.
func (f identityFiles) published() (*Identity, error) {
	id, err := f.identity()
	if err != nil {
		return nil, err
	}
	name, _, _ := strings.Cut(id.key.ID, "#")
	if owner, err := did.Parse(name); err == nil && owner != id.DID() {
		return nil, fmt.Errorf("%w: it is that of %s, but its key's id is under %s", ErrBadIdentity, id.DID(), owner)
	}
	return id, nil
}

// part returns one part of an entry's vouch list.
func (id *Identity) part(ctx context.Context, entry keyring.Entry, part keyring.Part) ([]keyring.Digest, error) {
	if digests, ok := id.parts[part]; ok {
		return digests, nil
	}
	digests, err := readPart(ctx, id.get, layout.VouchLists, part)
	if err == nil {
		return digests, nil
	}
	err = fmt.Errorf("key-history.json: entry %d: its vouch list: %w", entry.Sequence, err)
	if isDamage(err) {
		err = fmt.Errorf("%w: %w", ErrBadIdentity, err)
	}
	return nil, err
}

// findPart is part for a caller that does not know the entry. Some entry must list the part.
func (id *Identity) findPart(ctx context.Context, part keyring.Part) ([]keyring.Digest, error) {
	entries := id.keys().Entries
	n := slices.IndexFunc(entries, func(e keyring.Entry) bool { return slices.Contains(e.Vouches, part) })
	return id.part(ctx, entries[n], part)
}

// readAhead reads the signed profile and the vouch lists, so that the identity stays usable
// after its store is closed.
func (id *Identity) readAhead(ctx context.Context) (err error) {
	if id.profile, err = readProfileFile(ctx, id.get, layout.Profile); err != nil {
		return err
	}
	id.parts = map[keyring.Part][]keyring.Digest{}
	for _, entry := range id.keys().Entries {
		for _, part := range entry.Vouches {
			if id.parts[part], err = id.part(ctx, entry, part); err != nil {
				return err
			}
		}
	}
	return nil
}

// ReadIdentity reads the identity that a repository publishes, with its signed
// profile, key history and vouch lists if it has them.
func ReadIdentity(ctx context.Context, s store.Store) (*Identity, error) {
	files, err := readIdentityFiles(ctx, s.Get)
	if err != nil {
		return nil, err
	}
	id, err := files.withHistory(ctx, s.Get)
	if err != nil {
		return nil, err
	}
	if err := id.readAhead(ctx); err != nil {
		return nil, err
	}
	return id, nil
}

// Owner returns the DID that a repository says it belongs to. It proves nothing.
func Owner(ctx context.Context, s store.Store) (did.DID, error) {
	data, err := readIdentityFile(ctx, s.Get, layout.Document)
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
		webPage := err == nil && bytes.HasPrefix(bytes.TrimSpace(data), []byte("<"))
		if webPage || errors.Is(err, fetch.ErrNotFound) {
			return nil, fmt.Errorf("%s: %w", found.Base+name, store.ErrNotFound)
		}
		return data, err
	}
	files := identityFiles{document: found.Document.Bytes(), statement: found.Statement}
	identity, err := files.withHistory(ctx, get)
	if err != nil {
		return nil, err
	}
	// A host that fails to serve the profile must not keep us from following a change
	// of key. Our copy of the profile then stays as it is.
	if identity.profile, err = readProfileFile(ctx, get, layout.Profile); err != nil {
		identity.profile = []byte{}
	}
	return identity, ctx.Err()
}
