package wire

import (
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/people"
)

// Additions are the fields that a draft adds to its body.
type Additions struct {
	// fields is a pointer so that drafts stay comparable. What it points to never changes.
	fields *fields
}

type fields struct {
	objectsTo    string
	line, copies []string
	approvals    []people.Approval
}

// draft is an *envelope.Draft, where D is envelope.Draft.
type draft[D any] interface {
	*D
	// unshare gives the draft a copy of its fields to change.
	unshare() *fields
}

func (a *Additions) unshare() *fields {
	if a.fields == nil {
		a.fields = &fields{}
	} else {
		a.fields = new(*a.fields)
	}
	return a.fields
}

// Objecting returns the draft of an objection to the terms with this digest, which is to
// be shared. See [ObjectsTo].
func Objecting[D any, P draft[D]](d D, digest string) D {
	P(&d).unshare().objectsTo = digest
	return d
}

// InLine returns the draft of a proposal whose terms descend from these, nearest first. See [Line].
func InLine[D any, P draft[D]](d D, digests []string) D {
	P(&d).unshare().line = slices.Clone(digests[:min(len(digests), limits.Line)])
	return d
}

// AmongCopies returns the draft of a final directive or project that lists the [CopyDigest] of each copy.
func AmongCopies[D any, P draft[D]](d D, copies []string) D {
	P(&d).unshare().copies = copies
	return d
}

// Approved returns the draft with people's approvals.
func Approved[D any, P draft[D]](d D, approvals []people.Approval) D {
	P(&d).unshare().approvals = approvals
	return d
}

// AddTo returns a body with the additions.
func AddTo(body jsonv.Object, a Additions) jsonv.Object {
	f := a.fields
	if f == nil {
		return body
	}
	body = body.WithText("objectsTo", f.objectsTo)
	if len(f.line) > 0 {
		body = body.With("line", jsonv.Strings(f.line))
	}
	if len(f.copies) > 0 {
		body = body.With("copies", jsonv.Strings(f.copies))
	}
	return carried.With(body, f.approvals)
}
