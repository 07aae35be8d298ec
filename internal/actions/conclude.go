package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/rules"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Materialize writes the file of the agreement that an accept, ours or a peer's, concluded.
// Among three or more, that has the signatures that we have so far.
func Materialize(ctx context.Context, r *records.Records, accept *gate.Signal) (*inbox.Materialized, error) {
	v, err := r.Current(ctx)
	if err != nil {
		return nil, err
	}
	if accept, err = v.Rejudge(ctx, accept, records.ValidOrHeld); err != nil {
		return nil, err
	}
	if accept.Decision() != envelope.Accept {
		return nil, fmt.Errorf("%w: only an accept concludes an agreement, and %s is not one",
			inbox.ErrNotAllowed, accept.ID)
	}
	proposal, err := v.Gate.Subject(ctx, accept)
	if err != nil {
		return nil, records.Stale(envelope.KindProposal, accept.Refs.ProposalID, err)
	}
	if proposal.Terms() == nil {
		return nil, fmt.Errorf("%w: %s is not the final proposal of an agreement", inbox.ErrNotAllowed, proposal.ID)
	}
	g, err := ledger.Read(ctx, v, ledger.About(proposal), proposal, accept)
	if err != nil {
		return nil, err
	}
	a := g.Agreement(proposal.Terms().Digest())
	if err := rules.CheckNotTooLate(a); err != nil {
		return nil, err
	}
	file, err := assemble(ctx, v, a, proposal)
	if err != nil {
		return nil, err
	}
	return writeAssembled(ctx, v, g, file, proposal)
}

// Conclude writes the file of the agreement with this id, once every participant has signed.
//
// If we proposed it to two or more, it also signs a conclusion to each, which passes on all
// the signatures. Only that needs the signer, which may otherwise be nil. Repeating the call
// returns the same conclusions.
func Conclude(
	ctx context.Context, r *records.Records, signer sign.Signer, id string,
) (*inbox.Materialized, Signed, error) {
	v, g, err := ledger.ReadNow(ctx, r, ledger.Named(id))
	if err != nil {
		return nil, Signed{}, err
	}
	a, err := rules.Meant(g, id)
	if err != nil {
		return nil, Signed{}, err
	}
	if err := rules.CheckConcludable(g, a); err != nil {
		return nil, Signed{}, err
	}
	file, err := assemble(ctx, v, a, nil)
	if err != nil {
		return nil, Signed{}, err
	}

	// Every conclusion is drafted and checked first, so that a refusal writes nothing.
	conclusions, owed := a.Conclusions()
	var s *outbox.Sender
	if len(owed) > 0 {
		if s, err = outbox.NewSender(ctx, r, signer, ""); err != nil {
			return nil, Signed{}, err
		}
	}
	drafts := make([]envelope.Draft, len(owed))
	for i, proposal := range owed {
		if drafts[i], err = draftConclusion(s, g, proposal, file); err != nil {
			return nil, Signed{}, err
		}
	}

	written, err := writeAssembled(ctx, v, g, file, nil)
	if err != nil {
		return nil, Signed{}, err
	}
	for _, d := range drafts {
		conclusion, err := sendConclusion(ctx, s, d, a.Terms.Digest())
		if err != nil {
			return nil, Signed{}, err
		}
		conclusions = append(conclusions, conclusion)
	}
	return written, Signed{Signals: conclusions}, nil
}

// draftConclusion drafts the conclusion that follows our accepted proposal to one peer.
func draftConclusion(
	s *outbox.Sender, g *thread.Graph, proposal *gate.Signal, file *gate.File,
) (envelope.Draft, error) {
	body, _ := proposal.Body.(envelope.Proposal)
	body.PreviousStageID, body.Deadline = "", ""
	// It is not drafted on top of those two, which would refuse one that is dated far ahead.
	// One signer's wrong clock must not keep the others from hearing that all have signed.
	d, err := s.Draft(proposal.To, body, envelope.Refs{ProposalID: proposal.ID, InReplyTo: proposal.ID})
	if err != nil {
		return d, err
	}
	a := g.Agreement(file.Terms.Digest())
	accept, _ := a.Accept(proposal)
	d.SentAt = record.AfterAll(d.SentAt, g.Now(), proposal.SentAt, accept.SentAt)
	d = d.Concluding(file.Signatures)

	// Approvals that do not fit follow in notices.
	var fitting []people.Approval
	for _, group := range a.ApprovalsOf(file.Signatures) {
		if consent.Size(fitting)+consent.Size(group) <= limits.EnclosedTogether {
			fitting = append(fitting, group...)
		}
	}
	if with := d.Approved(fitting, nil); len(fitting) > 0 && s.Validate(with) == nil {
		return with, nil
	}
	return d, s.Validate(d)
}

func sendConclusion(ctx context.Context, s *outbox.Sender, d envelope.Draft, digest string) (*gate.Signal, error) {
	repeats := func(earlier *gate.Signal) bool {
		return earlier != nil && earlier.To == d.To && earlier.Env.Concludes() && earlier.Terms().Digest() == digest
	}
	return s.Send(ctx, outbox.Request{
		Claims:  []string{layout.ConclusionClaim(d.To, digest)},
		Repeats: repeats,
		Busy:    errBusyCoSigning,
		Decide: func(claims []outbox.Claim) (outbox.Decision, error) {
			if earlier := claims[0].Sent(); repeats(earlier) {
				return outbox.Decision{Earlier: earlier}, nil
			}
			return outbox.Decision{Draft: d}, nil
		},
	})
}

// PassOn signs the notices that we owe. One that fails holds up no other, so there may be
// both signals and an error.
func PassOn(ctx context.Context, s *outbox.Sender, owed []consent.Notice) (Signed, error) {
	var signed Signed
	var failures []error
	for _, n := range owed {
		if signal, err := sendNotice(ctx, s, n); err != nil {
			failures = append(failures, fmt.Errorf("signing a notice to %s: %w", n.To, err))
		} else if signal != nil {
			signed.Signals = append(signed.Signals, signal)
		}
	}
	return signed, errors.Join(failures...)
}

// sendNotice signs one. It returns nil if another replica has just signed the same, since
// that replica also delivers it.
func sendNotice(ctx context.Context, s *outbox.Sender, n consent.Notice) (*gate.Signal, error) {
	repeats := func(earlier *gate.Signal) bool {
		body, _ := earlier.Body.(envelope.Notice)
		return slices.Equal(body.Signatures, n.Body.Signatures) && slices.Equal(body.Signals, n.Body.Signals) &&
			slices.Equal(body.Approvals, n.Body.Approvals)
	}
	claim := layout.NoticeClaim(n.To, n.Body.TermsDigest)
	signal, isNew, err := signNotice(ctx, s, n.To, claim, n.Body, envelope.Refs{}, repeats)
	if !isNew {
		return nil, err
	}
	return signal, err
}

// signNotice signs a notice, unless the one that holds its claim repeats it, which it then returns.
func signNotice(
	ctx context.Context, s *outbox.Sender, to did.DID, claim string, body envelope.Notice, refs envelope.Refs,
	repeats func(*gate.Signal) bool,
) (_ *gate.Signal, isNew bool, _ error) {
	isNew = true
	signal, err := s.Send(ctx, outbox.Request{
		Claims:  []string{claim},
		Repeats: repeats,
		Decide: func(claims []outbox.Claim) (outbox.Decision, error) {
			if last := claims[0].Sent(); last != nil && repeats(last) {
				isNew = false
				return outbox.Decision{Earlier: last}, nil
			}
			d, err := s.Draft(to, body, refs)
			return outbox.Decision{Draft: d}, err
		},
	})
	return signal, isNew, err
}
