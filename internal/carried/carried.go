// Package carried reads and writes the fields that have one form in several kinds of record:
// "approvals" in a signal's body, a key history and an export, and "customFields" in a body
// and in terms. It verifies no signature.
package carried

import (
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/people"
)

// Field is the field's name.
const Field = "approvals"

// In returns the approvals in a record. Older software ignores the field, so a malformed value
// fails nothing here either: it only approves nothing.
func In(tree jsonv.Object) (all []people.Approval) {
	items, _ := tree.Value(Field).([]any)
	for _, item := range items {
		a, _ := item.(jsonv.Object)
		of := people.Statement{
			Act: people.Act(a.Text("act")), KeyID: a.Text("verificationKeyId"), Digest: a.Text("digest"),
		}
		all = append(all, people.Approval{Statement: of, Signature: a.Text("signature")})
	}
	return all
}

// With returns a record with these approvals, or as it is if there are none.
func With(tree jsonv.Object, all []people.Approval) jsonv.Object {
	if len(all) == 0 {
		return tree
	}
	return tree.With(Field, jsonv.List(all, func(a people.Approval) any {
		return jsonv.Texts(
			"act", string(a.Act), "verificationKeyId", a.KeyID, "digest", a.Digest, "signature", a.Signature,
		)
	}))
}

// ByStatement groups approvals, so that many statements can be counted in one pass.
func ByStatement(all []people.Approval) map[people.Statement][]people.Approval {
	groups := map[people.Statement][]people.Approval{}
	for _, a := range all {
		groups[a.Statement] = append(groups[a.Statement], a)
	}
	return groups
}
