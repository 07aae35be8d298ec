package envelope

import (
	"cmp"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/custom"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// Older software refuses a target type that it does not know. So an exit from one
// agreement, and the withdrawal of a signal, are both sent as an exit from a project
// whose id has one of these prefixes.
const (
	agreementTarget = "agreement:"
	signalTarget    = "signal:"
)

// TargetType is what an exit leaves.
type TargetType string

// What can be left.
const (
	TargetPeer      TargetType = "peer"
	TargetProject   TargetType = "project"
	TargetSyndicate TargetType = "syndicate"
	// TargetAgreement is only for sending. Such an exit is signed as an exit from a
	// project, so that older peers accept it, and it reads back as one. Use
	// [Exit.AgreementID] to tell the two apart.
	TargetAgreement TargetType = "agreement"
)

// An Exit leaves a peer, or a project, syndicate or agreement shared with it.
type Exit struct {
	TargetType TargetType
	// Target is the id of the project, syndicate or agreement. For TargetPeer it is the
	// recipient's DID, and may be left empty.
	Target string
	Reason string // optional
	// Custom has your application's own fields, if any. They go to those who get the Reason.
	Custom custom.Fields
}

// Kind returns [KindExit].
func (Exit) Kind() Kind { return KindExit }

// Covers reports whether the exit is about an agreement between its sender and
// its recipient. That alone does not close the agreement: the exit must also list the
// terms, or have been sent after the signing.
func (e Exit) Covers(terms *agreement.Terms) bool {
	if agreement.SameID(e.AgreementID(), terms.ID()) {
		return true
	}
	switch e.TargetType {
	case TargetProject:
		return terms.ProjectID() == e.Target
	case TargetSyndicate:
		return terms.SyndicateID() == e.Target
	default:
		return e.TargetType == TargetPeer
	}
}

func (e Exit) tree() (jsonv.Object, error) {
	tree := jsonv.Texts("target", e.Target, "targetType", string(e.TargetType), "reason", e.Reason)
	return carried.WithCustom(tree, e.Custom), nil
}

func (r bodyReader) exit() Exit {
	b := Exit{
		TargetType: record.OneOf(r.Key("targetType"), TargetPeer, TargetProject, TargetSyndicate),
		Target:     r.text(r.Key("target")),
		Reason:     r.optional(r.Key("reason")),
		Custom:     r.custom(),
	}
	if to := r.header.To.String(); b.TargetType == TargetPeer && b.Target != to {
		r.Key("target").Want("the recipient, " + to)
	}
	return b
}

// AgreementID returns the one agreement that the exit leaves, or "".
func (e Exit) AgreementID() string {
	if e.TargetType == TargetAgreement {
		return e.Target
	}
	id, prefixed := strings.CutPrefix(e.Target, agreementTarget)
	if e.TargetType == TargetProject && prefixed && record.ValidID(id) {
		return id
	}
	return ""
}

// Withdrawal returns the exit that takes back the sender's signal with this id.
// Its refs must name that signal as InReplyTo, and its digest as SubjectDigest.
//
// Only flyway's own packages need it.
func Withdrawal(id, reason string) Exit {
	return Exit{
		TargetType: TargetProject,
		Target:     signalTarget + id,
		Reason:     cmp.Or(reason, "We take back our signal "+id+". It needs no answer."),
	}
}

// SignedFor returns the exit in the form in which it is signed for a recipient.
//
// Only flyway's own packages need it.
func (e Exit) SignedFor(to did.DID) Exit {
	switch {
	case e.TargetType == TargetPeer && e.Target == "":
		e.Target = to.String()
	case e.TargetType == TargetAgreement && record.ValidID(e.Target):
		e.Reason = cmp.Or(e.Reason, "We leave the agreement "+e.Target+", which closes it for everyone.")
		e.TargetType, e.Target = TargetProject, agreementTarget+e.Target
	}
	return e
}

// Withdraws returns the id of the signal that an exit claims to take back, or "".
//
// Only flyway's own packages need it.
func (e *Envelope) Withdraws() string {
	id := e.header.Refs.InReplyTo
	body := e.body()
	leavesProject := e.header.Kind == KindExit && body.Text("targetType") == string(TargetProject)
	if !leavesProject || body.Text("target") != signalTarget+id {
		return ""
	}
	return id
}
