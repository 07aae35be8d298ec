package rules

import (
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/internal/wire"
)

// This file has the rules for answering a peer.

// An Answer is a response of ours, with the peer's signal that it is to.
type Answer struct {
	Subject *gate.Signal
	Body    envelope.Response
	Refs    envelope.Refs
}

// NewAnswer refuses a subject that takes no response.
func NewAnswer(subject *gate.Signal, body envelope.Response) (Answer, error) {
	refs := envelope.Refs{InReplyTo: subject.ID, SubjectDigest: subject.Env.Digest()}
	switch {
	case subject.Env.Concludes():
		return Answer{}, notAllowed("%s is a conclusion, which takes no response; conclude the agreement %s instead",
			subject.ID, subject.Terms().ID())
	case subject.Kind == envelope.KindTension:
		refs.TensionID = subject.ID
	case subject.Kind == envelope.KindProposal:
		refs.ProposalID = subject.ID
	default:
		return Answer{}, notAllowed("only a tension or a proposal takes a response, and %s is of the kind %s",
			subject.ID, subject.Kind)
	}
	return Answer{Subject: subject, Body: body, Refs: refs}, nil
}

// CoSigns returns the terms that the answer co-signs, or nil.
func (a Answer) CoSigns() *agreement.Terms {
	if a.Body.Decision != envelope.Accept {
		return nil
	}
	return a.Subject.Terms()
}

// HasSameSubject reports whether an earlier signal of ours is a response to the subject's id.
func (a Answer) HasSameSubject(earlier *gate.Signal) bool {
	kind, id := earlier.Refs.Subject()
	return earlier.Kind == envelope.KindRespond && earlier.To == a.Subject.From &&
		kind == a.Subject.Kind && id == a.Subject.ID
}

// Repeats reports whether an earlier signal of ours is this same answer.
func (a Answer) Repeats(earlier *gate.Signal) bool {
	// The peer may have swapped the text under that id since.
	digest := earlier.Refs.SubjectDigest
	if !a.HasSameSubject(earlier) || digest != "" && digest != a.Refs.SubjectDigest {
		return false
	}
	r, _ := earlier.Body.(envelope.Response)
	return r.Decision == a.Body.Decision && r.Reason == a.Body.Reason &&
		r.TransferTo == a.Body.TransferTo && slices.Equal(r.Concerns, a.Body.Concerns) && r.Custom == a.Body.Custom
}

// CheckOpen refuses to accept what has been withdrawn or closed.
func (a Answer) CheckOpen(g *thread.Graph) error {
	if ending := g.Subject(a.Subject).EndedBy; ending != nil && a.Body.Decision == envelope.Accept {
		return notAllowed("%s can no longer be accepted: %s", a.Subject.ID, describeEnding(ending))
	}
	return nil
}

// WithoutCoSigning finishes the draft of an answer that co-signs nothing. An answer of exit
// to final terms closes them, and an objection among three or more is shared, so both name them.
func (a Answer) WithoutCoSigning(g *thread.Graph, d envelope.Draft) (envelope.Draft, error) {
	terms := a.Subject.Terms()
	if terms == nil {
		return d, nil
	}
	if signed := g.Agreement(terms.Digest()); signed.Signed() {
		return d, notAllowed("we have co-signed %s, and no other answer takes that back; to leave it, run: %s",
			terms.ID(), remedy.Exit(signed.Handle()))
	}
	if a.Body.Decision == envelope.Withdraw {
		d = d.Closing([]string{terms.Digest()})
	}
	if a.Body.Decision == envelope.Object && terms.AmongMany() {
		d = wire.Objecting(d, terms.Digest())
	}
	return d, nil
}

// CheckFollowUp refuses to follow up anything but a response to a tension.
func CheckFollowUp(response *gate.Signal) error {
	if kind, _ := response.Refs.Subject(); response.Kind != envelope.KindRespond || kind != envelope.KindTension {
		return notAllowed("a follow-up answers a response to a tension, and %s is not one", response.ID)
	}
	return nil
}
