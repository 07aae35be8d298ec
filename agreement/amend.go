package agreement

import (
	"encoding/base64"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// A Ref names one agreement by its id and its terms digest.
type Ref struct {
	ID     string `json:"id"`
	Digest string `json:"digest"`
}

// Amends returns the agreement that these terms replace. A field "amends" of any
// shape but {id, digest} is an ordinary term.
func (t *Terms) Amends() (Ref, bool) {
	o, _ := t.tree.Value("amends").(jsonv.Object)
	ref := Ref{o.Text("id"), o.Text("digest")}
	if sum, err := base64.RawURLEncoding.DecodeString(ref.Digest); err != nil || len(sum) != 32 || len(o) != 2 || !record.ValidID(ref.ID) {
		return Ref{}, false
	}
	return ref, true
}

// Amending returns the terms as an amendment of earlier ones. They need an id of
// their own, and may add participants but not drop any.
func (t *Terms) Amending(earlier *Terms) (*Terms, error) {
	top, want := record.Read(t.tree, t.source), Ref{earlier.ID(), earlier.Digest()}
	if ref, _ := t.Amends(); ref != want && top.Key("amends").Value() != nil {
		top.Key("amends").Fail("is filled in when you amend %s: remove the field", want.ID)
	}
	if SameID(t.ID(), want.ID) {
		top.Key("id").Fail("is that of the agreement that it amends: an amendment needs a new id")
	}
	if err := top.Err(); err != nil {
		return nil, invalid(err)
	}
	if err := t.Require(earlier.participants...); err != nil {
		return nil, err
	}
	return t.with(t.tree.With("amends", jsonv.Texts("id", want.ID, "digest", want.Digest))), nil
}
