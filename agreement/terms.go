// Package agreement holds the terms that murmurations co-sign, and the file that
// records them. A program needs it, beside the root package, to propose an agreement
// or to read one's terms.
//
// Make [Terms] with [New] from a Go value, or with [Parse] from a file that a person
// typed. [Verify] checks an agreement file given only its signers' keys. The package
// knows nothing of the signals that carry terms and signatures.
package agreement

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// ErrInvalid is wrapped by every mistake in terms or in an agreement file.
var ErrInvalid = errors.New("invalid agreement")

func invalid(err error) error { return fmt.Errorf("%w: %w", ErrInvalid, err) }

const (
	schemaVersion = "0.1.0"
	stateProposed = "proposed"
	stateAgreed   = "agreed"
)

// states has the words that the field "state" may hold.
var states = []string{stateProposed, stateAgreed, "in-flight", "suspended", "closed"}

// Terms are the text of an agreement. They never change, and keep every field
// that they were given, known or not.
type Terms struct {
	tree         jsonv.Object
	participants []did.DID
	source       *codec.Source // for line numbers; nil unless a person typed them
	digest       *lazyDigest
	doubts       lazyDoubts
}

type lazyDigest struct {
	once  sync.Once
	value string
}

// with returns terms with another tree, which must list the same participants.
func (t *Terms) with(tree jsonv.Object) *Terms {
	return &Terms{tree: tree, participants: t.participants, source: t.source, digest: &lazyDigest{}}
}

// Parse reads terms that a person typed as YAML or JSON. A mistake names its
// field and line. A missing schemaVersion or state is filled in here, and a
// missing createdAt when the terms are proposed.
//
// A near miss of a field that flyway acts on is a mistake, as is such a field in a shape
// that it would ignore. A date that can be read in only one way, such as 25.03.2028, is
// rewritten as 2028-03-25. See also [Terms.Doubts].
func Parse(data []byte) (*Terms, error) {
	document, source, err := codec.ParseTyped(data, limits.Record)
	if err != nil {
		return nil, invalid(err)
	}
	return completeAndCheck(document, source)
}

// completeAndCheck fills in the defaults of terms that we are going to propose, and
// applies every rule to them.
func completeAndCheck(document any, source *codec.Source) (*Terms, error) {
	top := record.Read(document, source)
	tree := top.Object()
	// These are compared as text, so `projectId: 007` must not become 7.
	for _, key := range []string{"id", "originTensionId", "projectId", "syndicateId"} {
		field := top.Key(key)
		// `projectId: true` is more likely an answer than a name, so it is left to be refused.
		if _, isBool := field.Value().(bool); isBool && key != "id" {
			continue
		}
		if text, ok := field.Spelled().Value().(string); ok {
			tree = tree.With(key, text)
		}
	}
	if signatures := top.Key("signatures"); signatures.Value() != nil && len(signatures.Items()) > 0 {
		signatures.Fail("is added when everyone has signed: remove it")
	}
	if err := top.Err(); err != nil {
		return nil, invalid(err)
	}
	tree = withISODates(tree.Without("signatures"))
	tree = withDefault(tree, "schemaVersion", schemaVersion)
	tree = withDefault(tree, "state", stateProposed)
	return checked(tree, source, checkOurs)
}

func withDefault(tree jsonv.Object, key, value string) jsonv.Object {
	if tree.Value(key) != nil {
		return tree
	}
	return tree.With(key, value)
}

// checked makes terms of a document, if check notes no mistake in it. check returns
// the participants.
func checked(document any, source *codec.Source, check func(*record.Field) []did.DID) (*Terms, error) {
	top := record.Read(document, source)
	t := &Terms{tree: top.Object(), source: source, participants: check(top), digest: &lazyDigest{}}
	if err := top.Err(); err != nil {
		return nil, invalid(err)
	}
	return t, nil
}

// ID returns the agreement's id, which also names its file.
func (t *Terms) ID() string { return t.tree.Text("id") }

// SameID reports whether two ids name one agreement. Letter case does not count,
// because their files would be one file on macOS and Windows.
func SameID(a, b string) bool { return strings.EqualFold(a, b) }

// Participants returns who the agreement binds.
func (t *Terms) Participants() []did.DID { return slices.Clone(t.participants) }

// CreatedAt returns the date of the terms, unless a peer wrote something else there.
func (t *Terms) CreatedAt() (time.Time, bool) { return record.ParseTypedTime(t.tree.Text("createdAt")) }

// ProjectID returns the project that the agreement belongs to, or "".
func (t *Terms) ProjectID() string { return t.scalar("projectId") }

// SyndicateID returns the syndicate that the agreement belongs to, or "".
func (t *Terms) SyndicateID() string { return t.scalar("syndicateId") }

// scalar returns a field as text even if it is a number, so that an exit from the
// project "42" matches `projectId: 42`.
func (t *Terms) scalar(key string) string {
	if n, ok := t.tree.Value(key).(float64); ok {
		return jsonv.Number(n)
	}
	return t.tree.Text(key)
}

// Map returns a copy of every field as JSON values. A peer's terms may have any
// shape. Prefer it to unmarshalling into a struct, which matches keys without
// regard to case and so may read a field other than the one that is meant.
func (t *Terms) Map() map[string]any {
	m, _ := jsonv.Plain(t.tree).(map[string]any)
	return m
}

// String returns the terms as YAML, for a person to read, or to edit and give to [Parse].
func (t *Terms) String() string { return string(codec.EditableYAML(t.tree)) }

// MarshalJSON returns every field, in order.
func (t *Terms) MarshalJSON() ([]byte, error) { return jsonv.Marshal(t.tree), nil }

// agreed returns the tree of [Terms.Target].
func (t *Terms) agreed() jsonv.Object {
	return t.tree.Without("signatures").With("state", stateAgreed)
}

// Target returns the JSON that every participant signs under [sign.Agreement]: the
// terms with state "agreed" and no signatures.
//
// Only flyway's own packages need it.
func (t *Terms) Target() []byte { return jsonv.Marshal(t.agreed()) }

// Digest returns the terms digest: that of [Terms.Target].
func (t *Terms) Digest() string {
	if t.digest == nil {
		return "" // the zero value
	}
	// The error is dropped because a parsed tree is always valid JSON.
	t.digest.once.Do(func() { t.digest.value, _ = sign.Digest(jsonv.MarshalSorted(t.agreed())) })
	return t.digest.value
}

// AmongMany reports whether there are three participants or more. In that case each of
// them sees only the proposer's signature and its own, until the proposer concludes.
func (t *Terms) AmongMany() bool { return len(t.participants) > 2 }
