package did

import (
	"crypto/ed25519"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

// methodFields are those that hold verification methods, or references to them.
func methodFields() []string {
	return []string{"verificationMethod", "authentication", "assertionMethod", "capabilityInvocation", "capabilityDelegation", "keyAgreement"}
}

// idOf returns the id that a method has, or that a reference names.
func (d *Document) idOf(item any) string {
	if ref, ok := item.(string); ok {
		return d.id.absolute(ref)
	}
	method, _ := item.(jsonv.Object)
	return d.id.absolute(method.Text("id"))
}

// Uses reports whether a method, a reference or a service has this id.
func (d *Document) Uses(id string) bool {
	return slices.ContainsFunc(append(methodFields(), "service"), func(field string) bool {
		return slices.ContainsFunc(items(d.tree.Value(field)), func(item any) bool { return d.idOf(item) == d.id.absolute(id) })
	})
}

// WithKey returns a document that lists this key first, as [NewDocument] would, and
// none of the ended ones. Every other key, service and field is kept.
func (d *Document) WithKey(keyID string, pub ed25519.PublicKey, ended ...ed25519.PublicKey) (*Document, error) {
	fresh, err := NewDocument(d.id, keyID, pub)
	if err != nil {
		return nil, err
	}
	gone := map[string]bool{d.id.absolute(keyID): true}
	for _, field := range methodFields() {
		for _, item := range items(d.tree.Value(field)) {
			method, _ := item.(jsonv.Object)
			if key, err := readJWK(method.Value("publicKeyJwk")); err == nil && slices.ContainsFunc(ended, func(e ed25519.PublicKey) bool { return e.Equal(key) }) {
				gone[d.idOf(item)] = true
			}
		}
	}
	tree := d.tree
	for _, field := range methodFields() {
		old, first := items(tree.Value(field)), items(fresh.tree.Value(field))
		kept := slices.DeleteFunc(slices.Clone(old), func(item any) bool { return gone[d.idOf(item)] })
		// Whatever the old key was allowed to do, the new one is.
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
