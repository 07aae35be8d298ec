package inbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Materialize writes the agreement that an accept, ours or a peer's, concluded.
// It verifies both signals and both co-signatures, and needs no key. Among three or
// more, it writes the signatures that we have so far; see [Box.Conclude]. A different
// agreement under the same id is [ErrAgreementExists].
func (b *Box) Materialize(ctx context.Context, accept *Signal) (*Materialized, error) {
	v, err := b.view(ctx)
	if err != nil {
		return nil, err
	}
	response, err := v.again(ctx, accept, validOrHeld)
	if err != nil {
		return nil, err
	}
	if response.Decision() != envelope.Accept {
		return nil, fmt.Errorf("%w: only an accept concludes an agreement, and %s is not one", ErrNotAllowed, response.ID)
	}
	proposal, err := v.subjectOf(ctx, response)
	if err != nil {
		return nil, stale(envelope.KindProposal, response.Refs.ProposalID, err)
	}
	if proposal.Terms() == nil {
		return nil, fmt.Errorf("%w: %s is not the final proposal of an agreement", ErrNotAllowed, proposal.ID)
	}
	st, err := v.story(ctx, about(proposal), proposal, response)
	if err != nil {
		return nil, err
	}
	a := st.Agreement(proposal.Terms().Digest())
	if a.TooLateForFile() {
		return nil, errOver(a, "concluded")
	}
	file, err := v.fileOf(ctx, a, proposal)
	if err != nil {
		return nil, err
	}
	return v.writeFile(ctx, st, a, proposal, file)
}

// errOver says why something cannot be done to terms that are over.
func errOver(a *consent.Agreement, done string) error {
	if a.SupersededBy != nil {
		return fmt.Errorf("%w: %s cannot be %s: it is superseded by %s", ErrNotAllowed, a.Terms.ID(), done, a.SupersededBy.Terms.ID())
	}
	return fmt.Errorf("%w: %s cannot be %s: %s", ErrNotAllowed, a.Terms.ID(), done, endedBy(a.ClosedBy))
}

// fileOf puts together an agreement's file as every participant does. proposal may be nil.
func (v view) fileOf(ctx context.Context, a *consent.Agreement, proposal *gate.Signal) (*gate.File, error) {
	terms, signatures := a.List(proposal)
	return v.gate.List(ctx, terms, signatures)
}

func (v view) writeFile(ctx context.Context, st *story, a *consent.Agreement, proposal *gate.Signal, file *gate.File) (*Materialized, error) {
	m, err := v.write(ctx, st, file)
	if err != nil {
		return nil, err
	}
	if accept, of := a.Accept(proposal); accept != nil {
		m.ProposalID, m.ResponseID = of.ID, accept.ID
	}
	return m, nil
}

// Conclude writes the file of the agreement with this id, once every participant has
// signed; until then the error wraps [ErrIncomplete], and names who has not.
//
// If we proposed it to two or more, it also signs a conclusion to each, which passes
// on all the signatures, and returns those. Only that needs the signer, which may
// otherwise be nil. Repeating the call returns the same conclusions.
func (b *Box) Conclude(ctx context.Context, signer sign.Signer, id string) (*Materialized, []*Signal, error) {
	v, err := b.view(ctx)
	if err != nil {
		return nil, nil, err
	}
	st, err := v.story(ctx, selection{ids: []string{id}})
	if err != nil {
		return nil, nil, err
	}
	a, err := st.named(id)
	if err == nil {
		err = v.checkConcludable(a)
	}
	if err != nil {
		return nil, nil, err
	}
	file, err := v.fileOf(ctx, a, nil)
	if err != nil {
		return nil, nil, err
	}
	conclusions, owed := a.Conclusions()
	var s *sender
	if len(owed) > 0 {
		if s, err = b.sender(ctx, signer); err != nil {
			return nil, nil, err
		}
	}
	// Every conclusion is checked first, so that a refusal writes nothing.
	drafts := make([]envelope.Draft, len(owed))
	for i, proposal := range owed {
		if drafts[i], err = s.draftConclusion(a, proposal, file); err != nil {
			return nil, nil, err
		}
	}
	m, err := v.writeFile(ctx, st, a, nil, file)
	if err != nil {
		return nil, nil, err
	}
	for _, draft := range drafts {
		conclusion, err := s.conclude(ctx, draft, a.Terms.Digest())
		if err != nil {
			return nil, nil, err
		}
		conclusions = append(conclusions, conclusion)
	}
	return m, signalsOf(conclusions), nil
}

// Unconcluded returns the ids of the agreements that everyone has signed, and whose
// file is not written or not passed on.
func (b *Box) Unconcluded(ctx context.Context) ([]string, error) {
	v, err := b.view(ctx)
	if err != nil {
		return nil, err
	}
	st, err := v.story(ctx, selection{unconcluded: true})
	if err != nil {
		return nil, err
	}
	return agreementIDs(slices.DeleteFunc(st.Agreements(), func(a *consent.Agreement) bool { return !st.awaitsConclusion(a) })), nil
}

func (s *story) awaitsConclusion(a *consent.Agreement) bool {
	if !a.AwaitsConclusion() || s.badFile(a.Terms.ID()) != nil {
		return false
	}
	// Concluding goes by id, so of several terms under one it reaches only these.
	meant, _ := s.named(a.Terms.ID())
	return meant == a
}

func (v view) checkConcludable(a *consent.Agreement) error {
	id := a.Terms.ID()
	missing := slices.DeleteFunc(a.Unsigned(), func(p did.DID) bool { return slices.Contains(a.Unchecked, p) })
	switch {
	case a.TooLateForFile():
		return errOver(a, "concluded")
	case a.State == consent.Disputed:
		return fmt.Errorf("%w: %s is disputed: %s; an exit or an amendment settles it", ErrNotAllowed, id, a.Dispute)
	case len(missing) == 0:
		return nil
	case a.ConclusionFault != "":
		return fmt.Errorf("%w: %s lacks the signature of %s, and %s; if a signer has changed its key, recognize it again",
			ErrIncomplete, id, record.List(missing), a.ConclusionFault)
	case !a.Blocker().IsZero():
		return fmt.Errorf("%w: %s is not signed by %s, and %s has turned it down; its id is free for new terms", ErrIncomplete, id, record.List(missing), a.Blocker())
	case a.OurProposal() == nil && a.AmongMany() && !slices.Contains(missing, v.gate.Us):
		return fmt.Errorf("%w: we have no signature of %s on %s; its proposer passes them on when it concludes", ErrIncomplete, record.List(missing), id)
	default:
		return fmt.Errorf("%w: %s is not signed by %s; conclude it once all have accepted", ErrIncomplete, id, record.List(missing))
	}
}

func (s *sender) draftConclusion(a *consent.Agreement, proposal *gate.Signal, file *gate.File) (envelope.Draft, error) {
	body, _ := proposal.Body.(envelope.Proposal)
	body.PreviousStageID, body.Deadline = "", ""
	draft, err := s.draft(proposal.To, body, envelope.Refs{ProposalID: proposal.ID, InReplyTo: proposal.ID})
	if err != nil {
		return draft, err
	}
	// One signer's wrong clock must not keep the others from hearing that all have signed.
	accept, _ := a.Accept(proposal)
	s.keepAfter(&draft, proposal.SentAt, accept.SentAt)
	draft = draft.Concluding(file.Signatures)
	return draft, s.validate(draft)
}

func (s *sender) conclude(ctx context.Context, d envelope.Draft, digest string) (*gate.Signal, error) {
	concludes := func(earlier *gate.Signal) bool {
		return earlier != nil && earlier.To == d.To && earlier.Env.Concludes() && earlier.Terms().Digest() == digest
	}
	return s.send(ctx, request{
		claims: []string{layout.ConclusionClaim(d.To, digest)}, repeats: concludes, busy: busyCoSigning,
		decide: func(held []claim.Claim) (decision, error) {
			if earlier := held[0].Sent(); concludes(earlier) {
				return decision{earlier: earlier}, nil
			}
			return decision{draft: d}, nil
		},
	})
}
