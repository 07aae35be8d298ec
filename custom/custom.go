// Package custom carries an application's own typed fields in a signal or in terms.
//
// Make [Fields] of a Go value with [New], and set them as the Custom of a tension, proposal,
// response, exit or agreement.Draft. The other side reads them with [Fields.Decode].
//
// They are signed with the rest, as one map under the key "customFields". The protocol has set
// that key aside and never looks inside it, so no name of yours can be taken for one of its own.
// Older software verifies the map, keeps it, and ignores it.
package custom

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// ErrInvalid is wrapped by every error of this package.
var ErrInvalid = errors.New("invalid custom fields")

func invalid(err error) error { return fmt.Errorf("%w: %w", ErrInvalid, err) }

// Fields never change, and are equal under == if they hold the same. The zero value holds none.
type Fields struct {
	// text is JSON with sorted keys, or "" for none. A peer's may be any JSON value.
	text string
}

// New returns the fields of a struct or a map, as encoding/json spells them. They may have
// 64 KiB of JSON, nested 16 deep.
//
// It refuses what would not arrive exactly: NaN, an infinity, text that is not UTF-8, and a
// number beyond 2^53-1 or with more digits than a float64 holds. Send such a number as text, as
// the option in `json:"amount,string"` does.
func New(v any) (Fields, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return Fields{}, invalid(err)
	}
	tree, err := parseExactly(text)
	if err != nil {
		return Fields{}, invalid(err)
	}
	return of(tree), nil
}

func of(tree any) Fields {
	if members, isMap := tree.(jsonv.Object); tree == nil || isMap && len(members) == 0 {
		return Fields{}
	}
	return Fields{string(jsonv.MarshalSorted(tree))}
}

// IsZero reports whether there are no fields.
func (f Fields) IsZero() bool { return f.text == "" }

// Decode stores the fields in what v points to, as [json.Unmarshal] does. It passes over those
// that v has no place for. If there are none, it leaves v as it is.
//
// A peer may have put anything there, and its signal is valid all the same. So Decode refuses
// what [New] would, and two keys that differ only in letter case unless v keeps both.
func (f Fields) Decode(v any) error {
	if f.IsZero() {
		return nil
	}
	tree, err := parseExactly([]byte(f.text))
	if err == nil {
		err = json.Unmarshal([]byte(f.text), v)
	}
	if err == nil {
		err = checkKeptApart(tree, v)
	}
	if err != nil {
		return invalid(err)
	}
	return nil
}

// String returns the fields as JSON, or "" if there are none. A peer's are a stranger's text.
func (f Fields) String() string { return f.text }

// MarshalJSON returns the fields, with their keys sorted.
func (f Fields) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(f.text, "{}")), nil }

// UnmarshalJSON takes any JSON value, as a signal may hold any. It is checked when it is decoded or sent.
func (f *Fields) UnmarshalJSON(data []byte) error {
	tree, err := codec.ParseJSON(data, limits.Record*limits.Expansion)
	if err != nil {
		return invalid(err)
	}
	*f = of(tree)
	return nil
}
