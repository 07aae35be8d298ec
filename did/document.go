package did

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

const inboxType = "FlywayInbox"

// A Document is a DID document. It never changes.
type Document struct {
	id   DID
	tree jsonv.Object
	data []byte
}

// ParseDocument reads a JSON object whose id is a did:web. Keys and services are
// judged only when asked for, so that kinds which flyway cannot use do no harm.
// The error wraps [ErrInvalid].
func ParseDocument(data []byte) (*Document, error) {
	tree, err := codec.ParseJSON(data, limits.Record)
	if err != nil {
		return nil, fmt.Errorf("%w document: %w", ErrInvalid, err)
	}
	top := record.Read(tree, nil)
	doc := &Document{id: record.Parsed(top.Key("id"), Parse), tree: top.Object(), data: bytes.Clone(data)}
	if err := top.Err(); err != nil {
		return nil, fmt.Errorf("%w document: %w", ErrInvalid, err)
	}
	return doc, nil
}

// absolute resolves a reference such as "#key-1" against the DID.
func (d DID) absolute(ref string) string {
	if strings.HasPrefix(ref, "#") {
		return d.text + ref
	}
	return ref
}

// ID returns the DID that the document describes.
func (d *Document) ID() DID { return d.id }

// Bytes returns a copy of the document, exactly as it was read or written.
func (d *Document) Bytes() []byte { return bytes.Clone(d.data) }

// InboxURL returns the first HTTPS endpoint of a FlywayInbox service, or "".
func (d *Document) InboxURL() string {
	for _, service := range items(d.tree.Value("service")) {
		o, _ := service.(jsonv.Object)
		if endpoint := o.Text("serviceEndpoint"); isInbox(o) && checkInboxURL(endpoint) == nil {
			return endpoint
		}
	}
	return ""
}

func isInbox(service jsonv.Object) bool {
	return slices.Contains(items(service.Value("type")), any(inboxType))
}

// checkInboxURL says why s is not fit to publish as the address of an inbox.
func checkInboxURL(s string) error {
	u, err := url.Parse(s)
	switch {
	case err != nil || u.Scheme != "https" || u.Hostname() == "":
		return errors.New("must be like https://example.org/flyway/inbox")
	case u.User != nil:
		return errors.New("is public, so it may not hold a user name or password")
	case !visibleASCII(s):
		return errors.New("must be ASCII with no spaces: escape other characters")
	}
	return nil
}

// visibleASCII reports whether s is ASCII, not empty, and free of spaces and control
// characters.
func visibleASCII(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r >= utf8.RuneSelf-1 })
}

// items reads a JSON-LD set, in which a single value stands for a list of one.
func items(v any) []any {
	if list, ok := v.([]any); ok || v == nil {
		return list
	}
	return []any{v}
}

// Key returns the Ed25519 key of a verification method, whether it is listed or
// embedded in a relationship. Its id, here or in the document, may be relative
// ("#key-1"). The error wraps [ErrInvalid].
func (d *Document) Key(id string) (ed25519.PublicKey, error) {
	key, err := d.key(d.id.absolute(id))
	if err != nil {
		return nil, fmt.Errorf("%w key %s: %w", ErrInvalid, record.Quote(id), err)
	}
	return key, nil
}

func (d *Document) key(id string) (ed25519.PublicKey, error) {
	method, err := d.method(id)
	if err != nil {
		return nil, err
	}
	if jwk, ok := method.Get("publicKeyJwk"); ok {
		return record.ReadJWK(jwk)
	}
	for _, member := range method {
		if strings.HasPrefix(member.Key, "publicKey") {
			return nil, fmt.Errorf("it is given as %s (type %s), and flyway reads only an Ed25519 publicKeyJwk",
				record.Quote(member.Key), record.Quote(method.Text("type")))
		}
	}
	return nil, fmt.Errorf("it has no publicKeyJwk (type %s)", record.Quote(method.Text("type")))
}

// method finds the verification method with an absolute id. A document may repeat a
// method, but may not give one id to two that differ.
func (d *Document) method(id string) (jsonv.Object, error) {
	var found jsonv.Object
	var content any
	for _, field := range signingFields() {
		for _, item := range items(d.tree.Value(field)) {
			method, _ := item.(jsonv.Object)
			if id == "" || d.id.absolute(method.Text("id")) != id {
				continue
			}
			plain := jsonv.Plain(method.Without("id"))
			if found != nil && !reflect.DeepEqual(plain, content) {
				return nil, errors.New("the document gives this id to two different methods")
			}
			found, content = method, plain
		}
	}
	if found == nil {
		return nil, fmt.Errorf("the document of %s has no such key", d.id)
	}
	return found, nil
}

// signingFields returns the fields that may hold a key for signatures. A key that is
// embedded in keyAgreement is for encryption, so that field is not among them.
func signingFields() []string {
	return []string{
		"verificationMethod", "authentication", "assertionMethod", "capabilityInvocation", "capabilityDelegation",
	}
}
