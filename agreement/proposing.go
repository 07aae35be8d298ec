package agreement

import (
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// This file has the steps that flyway takes on terms as it sends and receives proposals.
// A program that uses the root package never calls them.

// Received reads the JSON of terms that a peer signed. It asks only for what
// every implementation guarantees, and changes nothing.
//
// Only flyway's own packages need it.
func Received(termsJSON []byte) (*Terms, error) {
	document, err := codec.ParseJSON(termsJSON, limits.Record*limits.Expansion)
	if err != nil {
		return nil, invalid(err)
	}
	return checked(document, nil, checkReceived)
}

// Dated returns terms that are fit for us to propose, with createdAt set to now
// if they had none.
//
// Only flyway's own packages need it.
func (t *Terms) Dated(now time.Time) (*Terms, error) {
	return checked(withDefault(t.tree, "createdAt", record.FormatTime(now)), t.source, checkOurs)
}

// WithOrigin returns the terms with originTensionId set to the tension that the
// proposal grew from, or "" if there was none. Terms that claim another are refused.
//
// Only flyway's own packages need it.
func (t *Terms) WithOrigin(tensionID string) (*Terms, error) {
	field := record.Read(t.tree, t.source).Key("originTensionId")
	switch claimed := field.Value(); {
	case claimed == nil:
	case tensionID == "":
		field.Fail("names a tension, but this proposal does not grow from one: " +
			"promote that tension, or remove the field")
	case claimed != tensionID:
		field.Fail("is not %s, the tension that this proposal grows from: remove the field", tensionID)
	}
	if err := field.Err(); err != nil {
		return nil, invalid(err)
	}
	return t.with(t.tree.WithText("originTensionId", tensionID)), nil
}

// WereSentAs reports whether sent is the same as these terms, apart from the fields
// that proposing fills in: createdAt and originTensionId.
//
// Only flyway's own packages need it.
func (t *Terms) WereSentAs(sent *Terms) bool {
	tree := t.tree
	for _, key := range []string{"createdAt", "originTensionId"} {
		if value := sent.tree.Value(key); tree.Value(key) == nil && value != nil {
			tree = tree.With(key, value)
		}
	}
	return t.with(tree).Digest() == sent.Digest()
}

// Require returns an error unless every party is a participant.
//
// Only flyway's own packages need it.
func (t *Terms) Require(parties ...did.DID) error {
	for _, party := range parties {
		if !slices.Contains(t.participants, party) {
			field := record.Read(t.tree, t.source).Key("participants")
			field.Fail("must include %s", party)
			return invalid(field.Err())
		}
	}
	return nil
}
