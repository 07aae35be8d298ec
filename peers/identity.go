package peers

import (
	"bytes"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Mode is how present a murmuration is.
type Mode string

// The modes.
const (
	Persistent  Mode = "persistent"
	Interactive Mode = "interactive"
	Async       Mode = "async"
	Ephemeral   Mode = "ephemeral"
)

func readMode(f *record.Field) Mode {
	return record.OneOf(f, Persistent, Interactive, Async, Ephemeral)
}

// An Identity is a DID document with an entity statement that verifies under it,
// and the history of its keys and its signed profile if it publishes those.
type Identity struct {
	document    *did.Document
	statement   []byte
	name        string
	mode        Mode
	key         sign.Key
	fingerprint string

	history *keyring.History // ends in key; nil if there is none that does
	parts   map[keyring.Part][]keyring.Digest
	profile []byte // the signed profile's file, unverified; empty if there is none, nil if not brought
	source  source // for what was not brought
	// files are as they were read. If unfinished, they lag behind the fields above.
	files      published
	unfinished bool
}

// DID returns the identity's DID.
func (id *Identity) DID() did.DID { return id.document.ID() }

// Name returns what the murmuration calls its Source. Anyone can claim any name.
func (id *Identity) Name() string { return id.name }

// Mode returns how present the murmuration says that it is.
func (id *Identity) Mode() Mode { return id.mode }

// Key returns the key that signed the statement.
func (id *Identity) Key() sign.Key { return cloneKey(id.key) }

// Fingerprint returns the statement's digest. Two people who read it to each
// other know that they hold the same identity.
func (id *Identity) Fingerprint() string { return id.fingerprint }

// InboxURL returns where the murmuration takes signals over HTTP, or "".
func (id *Identity) InboxURL() string { return id.document.InboxURL() }

// Files returns did.json and entity-statement.json as they were read.
func (id *Identity) Files() (document, statement []byte) {
	return bytes.Clone(id.document.Bytes()), bytes.Clone(id.statement)
}

// MarshalJSON returns did, sourceName, mode, verificationKeyId, fingerprint and
// any inboxUrl.
func (id *Identity) MarshalJSON() ([]byte, error) {
	return jsonv.Marshal(jsonv.Texts("did", id.DID().String(), "sourceName", id.name, "mode", string(id.mode),
		"verificationKeyId", id.key.ID, "fingerprint", id.fingerprint, "inboxUrl", id.InboxURL())), nil
}

func cloneKey(k sign.Key) sign.Key { return sign.Key{ID: k.ID, Public: bytes.Clone(k.Public)} }

// ParseIdentity checks that the statement verifies under the document, and that
// both name one DID. Its error wraps [ErrBadIdentity].
func ParseIdentity(document, statement []byte) (*Identity, error) {
	doc, err := did.ParseDocument(document)
	if err != nil {
		return nil, fmt.Errorf("%w: did.json: %w", ErrBadIdentity, err)
	}
	id, err := readStatement(doc, statement)
	if err != nil {
		return nil, fmt.Errorf("%w: entity-statement.json: %w", ErrBadIdentity, err)
	}
	return id, nil
}

func readStatement(doc *did.Document, statement []byte) (*Identity, error) {
	tree, err := codec.ParseJSON(statement, limits.Record)
	if err != nil {
		return nil, err
	}
	top := record.Read(tree, nil)
	if named := top.Key("did"); record.Parsed(named, did.Parse) != doc.ID() {
		named.Want(doc.ID().String() + ", as in the DID document")
	}
	id := &Identity{
		document:  doc,
		statement: bytes.Clone(statement),
		name:      top.Key("sourceName").Text(),
		mode:      readMode(top.Key("mode")),
		key:       sign.Key{ID: top.Key("verificationKeyId").Text()},
	}
	if err := top.Err(); err != nil {
		return nil, err
	}
	if id.key.Public, err = doc.Key(id.key.ID); err != nil {
		return nil, err
	}
	if err := verify(id.key, sign.EntityStatement, top.Object()); err != nil {
		return nil, err
	}
	id.fingerprint, err = sign.Digest(jsonv.Marshal(tree))
	return id, err
}
