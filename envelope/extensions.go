package envelope

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/people"
)

// Older software refuses a kind of signal that it does not know, but ignores unknown
// fields. So later features travel as extra fields in the old kinds, and a signal stays
// valid whatever those fields hold. This file reads and writes them. A program that
// uses the root package needs nothing in it.

// Closes returns the terms digests that the signal claims to close, if it is an exit
// or a response with the decision "exit". It returns nil if the signal has no such
// list, as is so with older software. An empty list says that the signal closes
// nothing.
//
// Only flyway's own packages need it.
func (e *Envelope) Closes() []string {
	body := e.body()
	list, listed := body.Value("closes").([]any)
	declines := e.header.Kind == KindRespond && body.Text("decision") == string(Withdraw)
	mayClose := e.header.Kind == KindExit || declines
	if !listed || !mayClose {
		return nil
	}
	return textsIn(list)
}

// ObjectsTo returns the terms digest in an objection that its sender shares with all the
// participants, or "". An objection without it was meant for the proposer alone.
//
// Only flyway's own packages need it.
func (e *Envelope) ObjectsTo() string {
	if body := e.body(); e.header.Kind == KindRespond && body.Text("decision") == string(Object) {
		return body.Text("objectsTo")
	}
	return ""
}

// Line returns the digests of the earlier terms that a proposed amendment claims to
// descend from, nearest first. The terms that it amends directly are not among them,
// since its own terms name those.
//
// Only flyway's own packages need it.
func (e *Envelope) Line() []string {
	list, _ := e.body().Value("line").([]any)
	return textsIn(list[:min(len(list), limits.Line)])
}

// textsIn returns the items of a list that are text. The result is never nil.
func textsIn(list []any) []string {
	texts := []string{}
	for _, item := range list {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// Concludes reports whether the signal claims to be a conclusion: a final
// proposal sent again with everyone's signatures. It asks for no answer.
//
// Only flyway's own packages need it.
func (e *Envelope) Concludes() bool {
	if e.header.Kind != KindProposal {
		return false
	}
	body := e.body()
	list, _ := body.Value("signatures").([]any)
	stage := cmp.Or(Stage(body.Text("stage")), StageFinal)
	return len(list) > 0 && body.Value("agreement") != nil && stage == StageFinal
}

// Signatures returns the list in a conclusion. It does not verify them.
//
// Only flyway's own packages need it.
func (e *Envelope) Signatures() ([]agreement.Signature, error) {
	return readSignatures(e.body())
}

func readSignatures(body jsonv.Object) ([]agreement.Signature, error) {
	list := record.Read(body, nil).Key("signatures")
	if items, _ := list.Value().([]any); len(items) > limits.Participants {
		return nil, fmt.Errorf("it lists %d signatures, and the limit is %d", len(items), limits.Participants)
	}
	var all []agreement.Signature
	for _, item := range list.SomeItems() {
		all = append(all, agreement.Signature{
			Participant: record.Parsed(item.Key("participant"), did.Parse),
			SignedAt:    item.Key("signedAt").Text(),
			Signature:   item.Key("signature").Text(),
			KeyID:       item.Key("verificationKeyId").Text(),
		})
	}
	return all, list.Err()
}

// additions are the extra fields that a draft adds to its body.
type additions struct {
	closes, line []string
	objectsTo    string
	signatures   []agreement.Signature
	approvals    []people.Approval
	copies       []string
	// keepTerms has the terms signed exactly as they are, because others sign the same
	// ones.
	keepTerms bool
}

// Closing returns the draft with a list of the terms digests that it closes. It is for
// an exit, or a response with the decision "exit". An empty list is written too, to
// say that there are none. See [Envelope.Closes].
//
// Only flyway's own packages need it.
func (d Draft) Closing(digests []string) Draft {
	d.added = &additions{closes: append([]string{}, digests...)}
	return d
}

// Objecting returns the draft of an objection to the terms with this digest, which is to
// be shared. See [Envelope.ObjectsTo].
//
// Only flyway's own packages need it.
func (d Draft) Objecting(digest string) Draft {
	d.added = &additions{objectsTo: digest}
	return d
}

// InLine returns the draft of a proposal whose terms descend from these, nearest first.
// See [Envelope.Line].
//
// Only flyway's own packages need it.
func (d Draft) InLine(digests []string) Draft {
	added := *cmp.Or(d.added, &additions{})
	added.line = slices.Clone(digests[:min(len(digests), limits.Line)])
	d.added = &added
	return d
}

// KeepingTerms returns the draft of a proposal whose terms are signed exactly as they
// are, with no date or origin filled in. It is for terms that go to several peers.
//
// Only flyway's own packages need it.
func (d Draft) KeepingTerms() Draft { return d.Concluding(nil) }

// Concluding returns the draft of a conclusion, which passes on everyone's signatures.
//
// Only flyway's own packages need it.
func (d Draft) Concluding(signatures []agreement.Signature) Draft {
	d.added = &additions{keepTerms: true, signatures: signatures}
	return d
}

// addTo returns body with the extra fields. a may be nil.
func (a *additions) addTo(body jsonv.Object, kind Kind) jsonv.Object {
	switch {
	case a == nil:
	case a.closes != nil:
		return body.With("closes", jsonv.Strings(a.closes))
	case a.objectsTo != "":
		return body.With("objectsTo", a.objectsTo)
	case kind == KindProposal && len(a.signatures) > 0:
		return withSignatures(body, a.signatures)
	case kind == KindProposal && len(a.line) > 0:
		return body.With("line", jsonv.Strings(a.line))
	}
	return body
}

func withSignatures(body jsonv.Object, signatures []agreement.Signature) jsonv.Object {
	return body.With("signatures", jsonv.List(signatures, func(s agreement.Signature) any {
		return jsonv.Texts("participant", s.Participant.String(), "signedAt", s.SignedAt,
			"signature", s.Signature, "verificationKeyId", s.KeyID)
	}))
}
