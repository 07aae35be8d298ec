package envelope

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// Older readers refuse a kind or a target type that they do not know, and ignore
// fields. So the forms in this file are new fields on the old kinds, and a signal
// stays valid whatever those fields hold.

// An exit from one agreement, and a withdrawal, travel as an exit from a project
// whose id has one of these prefixes.
const (
	agreementTarget = "agreement:"
	signalTarget    = "signal:"
)

// AgreementID returns the one agreement that the exit leaves, or "".
func (e Exit) AgreementID() string {
	if e.TargetType == TargetAgreement {
		return e.Target
	}
	if id, ok := strings.CutPrefix(e.Target, agreementTarget); ok && e.TargetType == TargetProject && record.ValidID(id) {
		return id
	}
	return ""
}

// Withdrawal returns the exit that takes back the sender's signal with this id.
// Its refs must name that signal as InReplyTo, and its digest as SubjectDigest.
func Withdrawal(id, reason string) Exit {
	return Exit{TargetType: TargetProject, Target: signalTarget + id, Reason: cmp.Or(reason, "We take back our signal "+id+". It needs no answer.")}
}

// SignedFor returns the exit in the form in which it is signed for a recipient.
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

func (e *Envelope) body() jsonv.Object {
	body, _ := e.tree.Value("body").(jsonv.Object)
	return body
}

// Withdraws returns the id of the signal that an exit claims to take back, or "".
func (e *Envelope) Withdraws() string {
	id, body := e.header.Refs.InReplyTo, e.body()
	if e.header.Kind != KindExit || body.Text("targetType") != string(TargetProject) || body.Text("target") != signalTarget+id {
		return ""
	}
	return id
}

// Closes returns the terms digests that an exit, or an answer of exit, claims to close.
// It is nil if the signal has no such list, as from older software, and otherwise may
// be empty.
func (e *Envelope) Closes() []string {
	body := e.body()
	list, listed := body.Value("closes").([]any)
	declines := e.header.Kind == KindRespond && body.Text("decision") == string(Withdraw)
	if !listed || e.header.Kind != KindExit && !declines {
		return nil
	}
	return textsIn(list)
}

// Line returns the terms digests that a proposal of an amendment claims to descend from,
// beyond the parent that its terms name.
func (e *Envelope) Line() []string {
	list, _ := e.body().Value("line").([]any)
	return textsIn(list[:min(len(list), limits.Line)])
}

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
func (e *Envelope) Concludes() bool {
	body := e.body()
	list, _ := body.Value("signatures").([]any)
	return e.header.Kind == KindProposal && len(list) > 0 && body.Value("agreement") != nil &&
		cmp.Or(Stage(body.Text("stage")), StageFinal) == StageFinal
}

// Signatures returns the list in a conclusion. It does not verify them.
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
			Participant: record.Parsed(item.Key("participant"), did.Parse), SignedAt: item.Key("signedAt").Text(),
			Signature: item.Key("signature").Text(), KeyID: item.Key("verificationKeyId").Text(),
		})
	}
	return all, list.Err()
}

// additions are what a draft has besides its body.
type additions struct {
	closes, line []string
	signatures   []agreement.Signature
	// settled terms are signed as they are, because others have signed them so.
	settled bool
}

// Closing returns the draft of an exit, or of an answer of exit, that lists these terms
// digests as closed. An empty list is written too, to say that there are none.
func (d Draft) Closing(digests []string) Draft {
	d.added = &additions{closes: append([]string{}, digests...)}
	return d
}

// InLine returns the draft of a proposal whose terms descend from these, nearest first.
// See [Envelope.Line].
func (d Draft) InLine(digests []string) Draft {
	added := *cmp.Or(d.added, &additions{})
	added.line = slices.Clone(digests[:min(len(digests), limits.Line)])
	d.added = &added
	return d
}

// KeepingTerms returns the draft of a proposal whose terms also go to others, and
// so are not dated or tied to a tension again.
func (d Draft) KeepingTerms() Draft { return d.Concluding(nil) }

// Concluding returns the draft of a conclusion, which passes on everyone's signatures.
func (d Draft) Concluding(signatures []agreement.Signature) Draft {
	d.added = &additions{settled: true, signatures: signatures}
	return d
}

func (a *additions) to(body jsonv.Object, kind Kind) jsonv.Object {
	switch {
	case a == nil:
	case a.closes != nil:
		return body.With("closes", jsonv.Strings(a.closes))
	case kind == KindProposal && len(a.signatures) > 0:
		return withSignatures(body, a.signatures)
	case kind == KindProposal && len(a.line) > 0:
		return body.With("line", jsonv.Strings(a.line))
	}
	return body
}

func withSignatures(body jsonv.Object, signatures []agreement.Signature) jsonv.Object {
	return body.With("signatures", jsonv.List(signatures, func(s agreement.Signature) any {
		return jsonv.Texts("participant", s.Participant.String(), "signedAt", s.SignedAt, "signature", s.Signature, "verificationKeyId", s.KeyID)
	}))
}
