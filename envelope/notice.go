package envelope

import (
	"math"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/people"
)

// A Notice passes on the signatures, approvals and endings that its sender has for one set of
// terms. It asks for no answer. Its own signature proves nothing about them, so the
// reader verifies each one. A notice with an Address says instead that its sender has moved,
// and one with a Request or a Redelivery is about lost records.
// Older software refuses this kind of signal, so it goes only to peers whose profile asks for it.
type Notice struct {
	TermsDigest string
	// Signatures is the list from the agreement's file, or empty.
	Signatures []agreement.Signature
	// Signals are the files of signed endings, whoever they were addressed to, and of the
	// sender's own objection.
	Signals []string
	// Approvals are those of the signers' people.
	Approvals []people.Approval
	// Address is the sender's new git URL, and Revision that of the profile which records it.
	Address  string
	Revision int
	// Request is set if its sender asks for what it has lost, and Redelivery if it answers that.
	Request    *Request
	Redelivery *Redelivery
}

// Kind returns [KindNotice].
func (Notice) Kind() Kind { return KindNotice }

func (n Notice) tree() (jsonv.Object, error) {
	switch {
	case n.Request != nil:
		return jsonv.Object{}.With("request", n.Request.tree()), nil
	case n.Redelivery != nil:
		return jsonv.Object{}.With("redelivery", n.Redelivery.tree()), nil
	case n.Address != "":
		return jsonv.Texts("address", n.Address).With("revision", float64(n.Revision)), nil
	}
	tree := jsonv.Texts("termsDigest", n.TermsDigest)
	if len(n.Signatures) > 0 {
		tree = withSignatures(tree, n.Signatures)
	}
	if len(n.Signals) > 0 {
		tree = tree.With("signals", jsonv.Strings(n.Signals))
	}
	return carried.With(tree, n.Approvals), nil
}

// notice reads a notice's body. It leaves out whatever is malformed or over a limit,
// and refuses nothing, because a refused signal shows up on a person's agenda.
func (r bodyReader) notice() Notice {
	body := r.Object()
	// Each of these stands alone, so that leaving it out of a comparison of records hides nothing.
	if tree, ok := body.Value("request").(jsonv.Object); ok {
		return Notice{Request: readRequest(tree)}
	}
	if tree, ok := body.Value("redelivery").(jsonv.Object); ok {
		return Notice{Redelivery: readRedelivery(tree)}
	}
	n := Notice{TermsDigest: body.Text("termsDigest"), Approvals: carried.In(body)}
	if revision, _ := body.Value("revision").(float64); revision >= 1 && revision <= math.MaxInt32 {
		n.Address, n.Revision = body.Text("address"), int(revision)
	}
	if signatures, err := readSignatures(body); err == nil {
		n.Signatures = signatures
	}
	enclosed, _ := body.Value("signals").([]any)
	for _, item := range enclosed[:min(len(enclosed), limits.Participants)] {
		if text, ok := item.(string); ok && len(text) <= limits.Enclosed {
			n.Signals = append(n.Signals, text)
		}
	}
	return n
}
