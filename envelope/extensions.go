package envelope

import (
	"cmp"
	"fmt"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/wire"
)

// Older software refuses a kind of signal that it does not know, but ignores unknown
// fields. So later features travel as extra fields in the old kinds, and a signal stays
// valid whatever those fields hold. This file and package wire read and write them. A
// program that uses the root package needs nothing in it.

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
	return wire.TextsIn(list)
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
	closes     []string
	signatures []agreement.Signature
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
	case kind == KindProposal && len(a.signatures) > 0:
		return withSignatures(body, a.signatures)
	}
	return body
}

func withSignatures(body jsonv.Object, signatures []agreement.Signature) jsonv.Object {
	return body.With("signatures", jsonv.List(signatures, func(s agreement.Signature) any {
		return jsonv.Texts("participant", s.Participant.String(), "signedAt", s.SignedAt,
			"signature", s.Signature, "verificationKeyId", s.KeyID)
	}))
}
