package envelope

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/wire"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A Draft is a signal that is not signed yet.
type Draft struct {
	ID       string
	From, To did.DID
	SentAt   time.Time
	Refs     Refs
	Body     Body
	// Accepts holds the terms to co-sign, when Body accepts a final agreement.
	Accepts *agreement.Terms

	added *additions
	wireAdditions
}

type wireAdditions = wire.Additions

// Validate applies every rule that needs no earlier record, the limits included.
// Its error wraps [ErrInvalidBody], [ErrMalformed] or [ErrTooLarge].
func (d Draft) Validate(keyID string) error {
	_, err := d.build(func(domain sign.Domain, _ []byte) (sign.Block, error) {
		// A placeholder as long as a real signature shows whether the file will fit.
		return sign.NewBlock(keyID, domain, strings.Repeat("A", 86)), nil
	})
	return err
}

// Seal validates and signs a draft. An invalid one never reaches the signer.
func Seal(ctx context.Context, signer sign.Signer, keyID string, d Draft) (*Envelope, error) {
	if err := d.Validate(keyID); err != nil {
		return nil, err
	}
	return d.build(func(domain sign.Domain, recordJSON []byte) (sign.Block, error) {
		return sign.Sign(ctx, signer, keyID, domain, recordJSON)
	})
}

// build checks the draft and signs it with signWith. It then writes the file and
// parses it again, and so returns the signal exactly as its recipient will read it.
func (d Draft) build(signWith func(sign.Domain, []byte) (sign.Block, error)) (*Envelope, error) {
	body, coSigned, err := d.checkedBody()
	if err != nil {
		return nil, err
	}
	if coSigned != nil {
		block, err := signWith(sign.Agreement, coSigned.Target())
		if err != nil {
			return nil, err
		}
		if err := checkFileFits(coSigned, block.Signature, d.SentAt); err != nil {
			return nil, err
		}
		body = body.With("agreementSignature", record.Block(block).Object())
	}
	body = wire.AddTo(d.added.addTo(body, d.Body.Kind()), d.wireAdditions)
	tree := jsonv.Texts("schema", schema, "id", d.ID, "from", d.From.String(), "to", d.To.String(),
		"sentAt", record.FormatTime(d.SentAt), "kind", string(d.Body.Kind())).With("body", body)
	if r := d.Refs; r != (Refs{}) {
		tree = tree.With("refs", jsonv.Texts("tensionId", r.TensionID, "proposalId", r.ProposalID,
			"inReplyTo", r.InReplyTo, "subjectDigest", r.SubjectDigest))
	}
	top := record.Read(tree, nil)
	readHeader(top)
	top.Signable()
	if err := record.CheckNewName(d.ID); err != nil {
		top.Key("id").Fail("%v", err)
	}
	if d.SentAt.IsZero() {
		top.Key("sentAt").Fail("is missing")
	}
	if err := top.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	block, err := signWith(d.Body.Kind().domain(), jsonv.MarshalSorted(tree))
	if err != nil {
		return nil, err
	}
	signed := &Envelope{tree: tree.With("signature", record.Block(block).Object())}
	read, err := Parse(signed.InboxFile())
	if err == nil && read.Digest() != signed.Digest() {
		return nil, errors.New("the signal would not read back as it was signed; this is a bug in flyway")
	}
	return read, err
}

// checkFileFits refuses terms whose agreement file would be too large to read back once
// everyone has signed. One signature stands in for all of them.
func checkFileFits(terms *agreement.Terms, signature string, at time.Time) error {
	var all []agreement.Signature
	for _, p := range terms.Participants() {
		all = append(all, agreement.Signature{
			Participant: p, SignedAt: record.FormatTime(at), Signature: signature, KeyID: p.String() + "#key-100",
		})
	}
	if _, err := agreement.Encode(terms, all); err != nil {
		return fmt.Errorf("%w: %w", ErrTooLarge, err)
	}
	return nil
}

// checkedBody returns the body's tree, and the terms that it co-signs, if any.
func (d Draft) checkedBody() (jsonv.Object, *agreement.Terms, error) {
	body, err := d.completeBody()
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrInvalidBody, err)
	}
	tree, err := body.tree()
	if err != nil {
		return nil, nil, err
	}
	// A conclusion repeats a proposal that all have accepted, so it is too late to find fault with its text.
	concludes := d.added != nil && len(d.added.signatures) > 0
	read, err := readBody(Header{From: d.From, To: d.To, Kind: body.Kind(), Refs: d.Refs}, tree, !concludes)
	if err != nil {
		return nil, nil, err
	}
	if d.Accepts == nil {
		return tree, FinalTerms(read), nil
	}
	if r, _ := read.(Response); r.Decision != Accept {
		return nil, nil, fmt.Errorf("%w: only an accept co-signs a peer's terms", ErrInvalidBody)
	}
	return tree, d.Accepts, nil
}

// completeBody fills in what follows from the rest of the draft.
func (d Draft) completeBody() (Body, error) {
	switch b := d.Body.(type) {
	case Tension, Notice:
		return b, nil
	case Response:
		if d.Refs.TensionID != "" && d.Refs.ProposalID != "" {
			return nil, errors.New("a response answers a tension or a proposal, not both")
		}
		// The proposal may have come unjudged, by a merge or a folder.
		if d.Accepts != nil {
			if err := record.CheckNewName(d.Accepts.ID()); err != nil {
				return nil, fmt.Errorf("the agreement's id %w; object, and ask for the terms under another id", err)
			}
		}
		return b, nil
	case Exit:
		if b.TargetType == TargetAgreement && !record.ValidID(b.Target) {
			return nil, fmt.Errorf("target must be an agreement's id (%s), not %s",
				record.IDRule, record.Quote(b.Target))
		}
		return b.SignedFor(d.To), nil
	case Proposal:
		return d.completeProposal(b)
	default:
		return nil, fmt.Errorf("a body is a Tension, Proposal, Response, Exit or Notice value, not %T", b)
	}
}

// completeProposal puts the deadline in its normal form. Unless the terms are to be
// kept as they are, it also fills in their date and, at the final stage, their origin.
func (d Draft) completeProposal(p Proposal) (_ Proposal, err error) {
	if deadline, ok := record.NormalizeTime(p.Deadline); ok {
		p.Deadline = deadline
	}
	if p.Agreement == nil {
		return p, nil
	}
	if d.added != nil && d.added.keepTerms {
		return p, p.Agreement.Require(d.From, d.To)
	}
	if p.Agreement, err = p.Agreement.Dated(d.SentAt); err != nil {
		return p, err
	}
	if p.stage() == StageFinal {
		if p.Agreement, err = p.Agreement.WithOrigin(d.Refs.TensionID); err != nil {
			return p, err
		}
	}
	return p, p.Agreement.Require(d.From, d.To)
}
