package envelope

import (
	"cmp"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// This file has the fields in which a signal carries people's approvals. Like those in
// extensions.go, older software ignores them.

// Approvals returns the people's approvals that the signal carries. It does not verify them.
func (e *Envelope) Approvals() []people.Approval { return carried.In(e.body()) }

// ProposalDigest returns the digest that people approve for a final directive or project.
//
// The signal lists the digest of each recipient's copy, so that no recipient learns of the
// others. If its own is not among them, the result is "".
//
// Only flyway's own packages need it.
func (e *Envelope) ProposalDigest() string {
	list, _ := e.body().Value("copies").([]any)
	copies := textsIn(list)
	if !slices.Contains(copies, copyDigest(e.header.To, e.body())) {
		return ""
	}
	return digestOfCopies(copies)
}

// A round's id is that of its first signal, which is not known until that is signed.
func copyDigest(to did.DID, body jsonv.Object) string {
	body = body.Without(carried.Field).Without("copies").Without("roundId")
	// The error is dropped because a tree is always valid JSON.
	digest, _ := sign.Digest(jsonv.Marshal(jsonv.Texts("to", to.String()).With("body", body)))
	return digest
}

func digestOfCopies(copies []string) string {
	digest, _ := sign.Digest(jsonv.Marshal(jsonv.Object{{Key: "copies", Value: jsonv.Strings(copies)}}))
	return digest
}

// Copies returns the digests of the copies of a final directive or project, for
// [Draft.Approved], and the digest that people approve for them all.
//
// Only flyway's own packages need it.
func Copies(drafts []Draft) (copies []string, digest string, _ error) {
	for _, d := range drafts {
		body, _, err := d.checkedBody()
		if err != nil {
			return nil, "", err
		}
		copies = append(copies, copyDigest(d.To, body))
	}
	slices.Sort(copies)
	return copies, digestOfCopies(copies), nil
}

// Approved returns the draft with people's approvals. copies are for a final directive or project.
//
// Only flyway's own packages need it, as the last step before signing.
func (d Draft) Approved(approvals []people.Approval, copies []string) Draft {
	added := *cmp.Or(d.added, &additions{})
	added.approvals, added.copies = approvals, copies
	d.added = &added
	return d
}

func (a *additions) withApprovals(body jsonv.Object) jsonv.Object {
	if len(a.copies) > 0 {
		body = body.With("copies", jsonv.Strings(a.copies))
	}
	return carried.With(body, a.approvals)
}
