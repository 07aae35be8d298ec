package did

import (
	"crypto/ed25519"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// This file makes and changes DID documents. Package peers uses it to publish our identity.

// NewDocument returns a document with one key. keyID is the DID, "#" and a name;
// the DID may be left out.
//
// Only flyway's own packages need it.
func NewDocument(id DID, keyID string, pub ed25519.PublicKey) (*Document, error) {
	if id.IsZero() {
		return nil, fmt.Errorf("%w document: the DID is missing", ErrInvalid)
	}
	if name, ok := strings.CutPrefix(id.absolute(keyID), id.text+"#"); !ok || !visibleASCII(name) {
		return nil, fmt.Errorf("%w document: the key id must be like %s#key-1, not %s",
			ErrInvalid, id, record.Quote(keyID))
	}
	method := jsonv.Texts("id", keyID, "type", "JsonWebKey2020", "controller", id.text).
		With("publicKeyJwk", record.JWK(pub))
	tree := jsonv.Object{}.
		With("@context", []any{"https://www.w3.org/ns/did/v1", "https://w3id.org/security/suites/jws-2020/v1"}).
		With("id", id.text).
		With("verificationMethod", []any{method}).
		With("authentication", []any{keyID})
	doc, err := ParseDocument(codec.JSON(tree))
	if err != nil {
		return nil, err
	}
	if _, err := doc.Key(keyID); err != nil {
		return nil, err
	}
	return doc, nil
}

// WithInbox returns a document whose one FlywayInbox service is at an HTTPS
// URL, or that has none if inboxURL is "". Every other field is kept.
//
// Only flyway's own packages need it.
func (d *Document) WithInbox(inboxURL string) (*Document, error) {
	var services []any
	var inbox jsonv.Object
	taken := map[string]bool{}
	for _, service := range items(d.tree.Value("service")) {
		o, _ := service.(jsonv.Object)
		taken[d.id.absolute(o.Text("id"))] = true
		if !isInbox(o) {
			services = append(services, service)
		} else if inbox == nil {
			inbox = o
		}
	}
	if inboxURL != "" {
		if err := checkInboxURL(inboxURL); err != nil {
			return nil, fmt.Errorf("%w document: the inbox URL %w", ErrInvalid, err)
		}
		if inbox == nil {
			id := d.id.text + "#flyway-inbox"
			for n := 2; taken[id]; n++ {
				id = fmt.Sprintf("%s#flyway-inbox-%d", d.id, n)
			}
			inbox = jsonv.Texts("id", id, "type", inboxType)
		}
		services = append(services, inbox.With("serviceEndpoint", inboxURL))
	} else if inbox == nil {
		return d, nil
	}
	if services == nil {
		return ParseDocument(codec.JSON(d.tree.Without("service")))
	}
	return ParseDocument(codec.JSON(d.tree.With("service", services)))
}

// methodFields returns the fields that hold verification methods, or references to
// them.
func methodFields() []string { return append(signingFields(), "keyAgreement") }

// idOf returns the id that a method has, or that a reference names.
func (d *Document) idOf(item any) string {
	if ref, ok := item.(string); ok {
		return d.id.absolute(ref)
	}
	method, _ := item.(jsonv.Object)
	return d.id.absolute(method.Text("id"))
}

// Uses reports whether a method, a reference or a service has this id.
//
// Only flyway's own packages need it.
func (d *Document) Uses(id string) bool {
	for _, field := range append(methodFields(), "service") {
		for _, item := range items(d.tree.Value(field)) {
			if d.idOf(item) == d.id.absolute(id) {
				return true
			}
		}
	}
	return false
}

// WithKey returns a document that lists this key first, as [NewDocument] would, and
// none of the ended ones. Every other key, service and field is kept.
//
// Only flyway's own packages need it.
func (d *Document) WithKey(keyID string, pub ed25519.PublicKey, ended ...ed25519.PublicKey) (*Document, error) {
	fresh, err := NewDocument(d.id, keyID, pub)
	if err != nil {
		return nil, err
	}
	gone := map[string]bool{d.id.absolute(keyID): true}
	for _, field := range methodFields() {
		for _, item := range items(d.tree.Value(field)) {
			method, _ := item.(jsonv.Object)
			key, err := record.ReadJWK(method.Value("publicKeyJwk"))
			if err == nil && slices.ContainsFunc(ended, func(e ed25519.PublicKey) bool { return e.Equal(key) }) {
				gone[d.idOf(item)] = true
			}
		}
	}
	tree := d.tree
	for _, field := range methodFields() {
		old := items(tree.Value(field))
		first := items(fresh.tree.Value(field))
		kept := slices.DeleteFunc(slices.Clone(old), func(item any) bool { return gone[d.idOf(item)] })
		// The new key takes over every role that a removed key had.
		if first == nil && len(kept) < len(old) {
			first = []any{keyID}
		}
		if first != nil {
			tree = tree.With(field, slices.Concat(first, kept))
		}
	}
	contexts := slices.Clone(items(tree.Value("@context")))
	for _, needed := range items(fresh.tree.Value("@context")) {
		if !slices.ContainsFunc(contexts, func(c any) bool { text, _ := c.(string); return text == needed }) {
			contexts = append(contexts, needed)
		}
	}
	return ParseDocument(codec.JSON(tree.With("@context", contexts)))
}
