package did

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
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

// NewDocument returns a document with one key. keyID is the DID, "#" and a name;
// the DID may be left out.
func NewDocument(id DID, keyID string, pub ed25519.PublicKey) (*Document, error) {
	if id.IsZero() {
		return nil, fmt.Errorf("%w document: the DID is missing", ErrInvalid)
	}
	if name, ok := strings.CutPrefix(id.absolute(keyID), id.text+"#"); !ok || !visibleASCII(name) {
		return nil, fmt.Errorf("%w document: the key id must be like %s#key-1, not %s", ErrInvalid, id, record.Quote(keyID))
	}
	method := jsonv.Texts("id", keyID, "type", "JsonWebKey2020", "controller", id.text).
		With("publicKeyJwk", jsonv.Texts("kty", "OKP", "crv", "Ed25519", "x", base64.RawURLEncoding.EncodeToString(pub)))
	doc, err := ParseDocument(codec.JSON(jsonv.Object{}.
		With("@context", []any{"https://www.w3.org/ns/did/v1", "https://w3id.org/security/suites/jws-2020/v1"}).
		With("id", id.text).
		With("verificationMethod", []any{method}).
		With("authentication", []any{keyID})))
	if err != nil {
		return nil, err
	}
	if _, err := doc.Key(keyID); err != nil {
		return nil, err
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

// WithInbox returns a document whose one FlywayInbox service is at an HTTPS
// URL, or that has none if inboxURL is "". Every other field is kept.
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

func isInbox(service jsonv.Object) bool {
	return slices.Contains(items(service.Value("type")), any(inboxType))
}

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

func visibleASCII(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r >= utf8.RuneSelf-1 })
}

// items reads a JSON-LD set, where one value may stand for a list of one.
func items(v any) []any {
	if list, ok := v.([]any); ok || v == nil {
		return list
	}
	return []any{v}
}
