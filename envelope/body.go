package envelope

import (
	"fmt"

	"github.com/murmurations-ai/flyway-go/custom"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// A Body is a [Tension], [Proposal], [Response], [Exit] or [Notice] value.
type Body interface {
	Kind() Kind
	tree() (jsonv.Object, error)
}

// A bodyReader reads a body and notes the first rule that it breaks. A body of ours
// must meet every rule. A peer's is let off those that the TypeScript implementation
// does not keep.
type bodyReader struct {
	*record.Field
	header Header
	ours   bool
}

// text reads a text field that is required. Ours must also have something to see.
func (r bodyReader) text(f *record.Field) string {
	if r.ours {
		return f.OwnText()
	}
	return f.Text()
}

// optional reads a text field that may be absent. A peer may also leave it blank.
func (r bodyReader) optional(f *record.Field) string {
	if r.ours {
		return ifPresent(f, r.text)
	}
	return ifPresent(f, (*record.Field).AnyText)
}

// custom reads the application's fields. A peer's may hold anything, since older software ignores them.
func (r bodyReader) custom() custom.Fields { return carried.CustomIn(r.Object()) }

// readBody returns the body of the kind that the header names. ours is set for one
// that we are about to sign.
func readBody(h Header, tree any, ours bool) (Body, error) {
	r := bodyReader{record.Read(tree, nil), h, ours}
	if ours {
		if err := carried.CheckCustom(r.custom()); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrInvalidBody, err)
		}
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
	// Custom has your application's own fields, if any.
	Custom custom.Fields
}

// Kind returns [KindTension].
func (Tension) Kind() Kind { return KindTension }

func (t Tension) tree() (jsonv.Object, error) {
	tree := jsonv.Texts("conditions", t.Conditions, "effect", t.Effect,
		"relevance", t.Relevance, "proposedOwner", t.ProposedOwner)
	return carried.WithCustom(tree, t.Custom), nil
}

func (r bodyReader) tension() Tension {
	return Tension{
		Conditions:    r.text(r.Key("conditions")),
		Effect:        r.text(r.Key("effect")),
		Relevance:     r.optional(r.Key("relevance")),
		ProposedOwner: r.optional(r.Key("proposedOwner")),
		Custom:        r.custom(),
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
	// Custom has your application's own fields, if any.
	Custom custom.Fields
}

// Kind returns [KindRespond].
func (Response) Kind() Kind { return KindRespond }

func (r Response) tree() (jsonv.Object, error) {
	tree := jsonv.Texts("decision", string(r.Decision), "reason", r.Reason, "transferTo", r.TransferTo)
	if len(r.Concerns) > 0 {
		tree = tree.With("concernsToRecord", jsonv.Strings(r.Concerns))
	}
	return carried.WithCustom(tree, r.Custom), nil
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
	b := Response{
		Decision: record.OneOf(r.Key("decision"), allowed...),
		Reason:   r.optional(r.Key("reason")),
		Custom:   r.custom(),
	}
	if b.Decision != Acknowledge && b.Decision != Accept && record.Blank(b.Reason) {
		r.Key("reason").Fail("is required when the decision is %s", b.Decision)
	}
	switch to := r.Key("transferTo"); {
	case to.Present() && b.Decision != Transfer:
		to.Fail("is only for the decision transfer")
	case to.Present():
		b.TransferTo = r.text(to)
	case b.Decision == Transfer:
		to.Fail("is required when the decision is transfer")
	}
	if concerns := r.Key("concernsToRecord"); concerns.Present() {
		for _, item := range concerns.SomeItems() {
			b.Concerns = append(b.Concerns, r.text(item))
		}
	}
	return b
}
