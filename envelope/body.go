package envelope

import (
	"fmt"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// A Body is a [Tension], [Proposal], [Response], [Exit] or [Notice] value.
type Body interface {
	Kind() Kind
	tree() (jsonv.Object, error)
}

// bodyReader applies the rules of a body. Ours must meet all of them; a peer's
// gets the slack that the TypeScript implementation's output needs.
type bodyReader struct {
	*record.Field
	header Header
	ours   bool
}

func (r bodyReader) optional(f *record.Field) string {
	if r.ours {
		return ifPresent(f, (*record.Field).Text)
	}
	return ifPresent(f, (*record.Field).AnyText)
}

func readBody(h Header, tree any, ours bool) (Body, error) {
	r := bodyReader{record.Read(tree, nil), h, ours}
	if ours {
		r.Signable()
	}
	var body Body
	switch h.Kind {
	case KindTension:
		body = r.tension()
	case KindProposal:
		body = r.proposal()
	case KindRespond:
		body = r.response()
	case KindExit:
		body = r.exit()
	case KindNotice:
		body = r.notice()
	}
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidBody, err)
	}
	return body, nil
}

// A Tension tells a peer that something between us needs attention.
type Tension struct {
	Conditions    string // what is happening
	Effect        string // what that leads to
	Relevance     string // why it matters to both; optional
	ProposedOwner string // a DID or a role that might take it up; optional
}

// Kind returns [KindTension].
func (Tension) Kind() Kind { return KindTension }

func (t Tension) tree() (jsonv.Object, error) {
	return jsonv.Texts("conditions", t.Conditions, "effect", t.Effect, "relevance", t.Relevance, "proposedOwner", t.ProposedOwner), nil
}

func (r bodyReader) tension() Tension {
	return Tension{
		Conditions:    r.Key("conditions").Text(),
		Effect:        r.Key("effect").Text(),
		Relevance:     r.optional(r.Key("relevance")),
		ProposedOwner: r.optional(r.Key("proposedOwner")),
	}
}

// A Decision is the answer in a response.
type Decision string

// Answers to a tension.
const (
	Acknowledge Decision = "acknowledge" // we see it too
	Dispute     Decision = "dispute"     // we see it differently
	Dissolve    Decision = "dissolve"    // it needs no action
	Transfer    Decision = "transfer"    // it belongs with someone else
)

// Answers to a proposal.
const (
	Accept   Decision = "accept" // we consent
	Object   Decision = "object" // it would do harm as it stands
	Withdraw Decision = "exit"   // we take no further part in it
)

// A Response answers a tension or a proposal.
type Response struct {
	Decision Decision
	// Reason is required unless the decision is Acknowledge or Accept.
	Reason string
	// TransferTo is a DID or a role, given exactly when the decision is Transfer.
	TransferTo string
	// Concerns go on the record without blocking anything.
	Concerns []string
}

// Kind returns [KindRespond].
func (Response) Kind() Kind { return KindRespond }

func (r Response) tree() (jsonv.Object, error) {
	tree := jsonv.Texts("decision", string(r.Decision), "reason", r.Reason, "transferTo", r.TransferTo)
	if len(r.Concerns) > 0 {
		tree = tree.With("concernsToRecord", jsonv.Strings(r.Concerns))
	}
	return tree, nil
}

func (r bodyReader) response() Response {
	kind, subject := r.header.Refs.Subject()
	if subject == "" {
		r.Fail("is a response with no subject: refs has neither tensionId nor proposalId")
	}
	allowed := []Decision{Acknowledge, Dispute, Dissolve, Transfer}
	if kind == KindProposal {
		allowed = []Decision{Accept, Object, Withdraw}
	}
	b := Response{Decision: record.OneOf(r.Key("decision"), allowed...), Reason: r.optional(r.Key("reason"))}
	if b.Decision != Acknowledge && b.Decision != Accept && record.Blank(b.Reason) {
		r.Key("reason").Fail("is required when the decision is %s", b.Decision)
	}
	switch to := r.Key("transferTo"); {
	case to.Present() && b.Decision != Transfer:
		to.Fail("is only for the decision transfer")
	case to.Present():
		b.TransferTo = to.Text()
	case b.Decision == Transfer:
		to.Fail("is required when the decision is transfer")
	}
	if concerns := r.Key("concernsToRecord"); concerns.Present() {
		for _, item := range concerns.SomeItems() {
			b.Concerns = append(b.Concerns, item.Text())
		}
	}
	return b
}

// TargetType is what an exit leaves.
type TargetType string

// What can be left.
const (
	TargetPeer      TargetType = "peer"
	TargetProject   TargetType = "project"
	TargetSyndicate TargetType = "syndicate"
	// TargetAgreement is for sending. It is signed, and reads back, as an exit from a
	// project, which older peers accept; [Exit.AgreementID] tells it from one.
	TargetAgreement TargetType = "agreement"
)

// An Exit leaves a peer, or a project, syndicate or agreement shared with it.
type Exit struct {
	TargetType TargetType
	// Target is the id of the project, syndicate or agreement. For TargetPeer it is the
	// recipient's DID, and may be left empty.
	Target string
	Reason string // optional
}

// Kind returns [KindExit].
func (Exit) Kind() Kind { return KindExit }

// Covers reports whether the exit is about an agreement between its sender and
// its recipient. It closes the agreement only if it was sent after the signing.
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
	return jsonv.Texts("target", e.Target, "targetType", string(e.TargetType), "reason", e.Reason), nil
}

func (r bodyReader) exit() Exit {
	b := Exit{
		TargetType: record.OneOf(r.Key("targetType"), TargetPeer, TargetProject, TargetSyndicate),
		Target:     r.Key("target").Text(),
		Reason:     r.optional(r.Key("reason")),
	}
	if to := r.header.To.String(); b.TargetType == TargetPeer && b.Target != to {
		r.Key("target").Want("the recipient, " + to)
	}
	return b
}
