package peers

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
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

	// history ends in key. It is nil if there is none that does.
	history *keyring.History
	// parts has the parts of its vouch lists, if they were read ahead.
	parts map[keyring.Part][]keyring.Digest
	// profile is the unverified file of its signed profile. It is empty if there is none,
	// and nil if it was not read ahead.
	profile []byte
	// get reads what was not read ahead.
	get getter

	// files are as they were read.
	files identityFiles
	// unfinished is whether the files lag behind the fields above, as after an interrupted
	// Init or rotation. The statement may then be nil.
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
	return jsonv.Marshal(jsonv.Texts(
		"did", id.DID().String(),
		"sourceName", id.name,
		"mode", string(id.mode),
		"verificationKeyId", id.key.ID,
		"fingerprint", id.fingerprint,
		"inboxUrl", id.InboxURL(),
	)), nil
}

// hasKeyOf reports whether a signer, which may be nil, holds the identity's key.
func (id *Identity) hasKeyOf(signer sign.Signer) bool {
	return signer != nil && signer.Public().Equal(id.key.Public)
}

// checkSigner is hasKeyOf with an error, which wraps [ErrWrongSigner].
func (id *Identity) checkSigner(signer sign.Signer) error {
	switch {
	case id.hasKeyOf(signer):
		return nil
	case signer == nil:
		return fmt.Errorf("%w, %s", ErrWrongSigner, id.key)
	case id.keys().Find(signer.Public()) >= 0:
		return fmt.Errorf("%w, which has been replaced", errOtherKey(id.key, signer))
	}
	return errOtherKey(id.key, signer)
}

func errOtherKey(ours sign.Key, signer sign.Signer) error {
	other := base64.RawURLEncoding.EncodeToString(signer.Public())
	return fmt.Errorf("%w, %s: the key here is %s", ErrWrongSigner, ours, other)
}

func publicOf(signer sign.Signer) ed25519.PublicKey {
	if signer == nil {
		return nil
	}
	return signer.Public()
}

func cloneKey(k sign.Key) sign.Key { return sign.Key{ID: k.ID, Public: bytes.Clone(k.Public)} }

// ParseIdentity checks that the statement verifies under the document, and that
// both name one DID. Its error wraps [ErrBadIdentity]. An identity that names its people
// cannot be read without its key history: see [ReadIdentity].
func ParseIdentity(document, statement []byte) (*Identity, error) {
	return identityFiles{document: document, statement: statement}.published()
}

// parseTwoFiles is [ParseIdentity], but does not ask whether the statement names a rule.
func parseTwoFiles(document, statement []byte) (*Identity, error) {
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

// readStatement verifies a statement under a document, and returns the identity of the two.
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
	if err := verifyRecord(id.key, sign.EntityStatement, top.Object()); err != nil {
		return nil, err
	}
	id.fingerprint, err = sign.Digest(jsonv.Marshal(tree))
	return id, err
}

// makeDocument returns a DID document with a key, and with an inbox URL unless that is "".
// If base is a document for the same DID, all else in it is kept, except the ended keys.
func makeDocument(
	owner did.DID, key sign.Key, inboxURL string, base *did.Document, ended ...ed25519.PublicKey,
) (*did.Document, error) {
	doc, err := did.NewDocument(owner, key.ID, key.Public)
	if err == nil && base != nil && base.ID() == owner {
		doc, err = base.WithKey(key.ID, key.Public, ended...)
	}
	if err == nil && inboxURL != "" {
		doc, err = doc.WithInbox(inboxURL)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadIdentity, err)
	}
	return doc, nil
}
