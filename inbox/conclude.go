package inbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/thread"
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
	d := st.Deal(proposal.Terms().Digest())
	if takenBack(d) {
		return nil, fmt.Errorf("%w: %s cannot be concluded: %s", ErrNotAllowed, d.Terms.ID(), endedBy(d.ClosedBy))
	}
	data, file, err := v.fileOf(ctx, d, proposal)
	if err != nil {
		return nil, err
	}
	return v.writeDeal(ctx, st, d, proposal, data, file)
}

// takenBack reports whether a deal's proposal was withdrawn before anyone that we
// know of wrote its file.
func takenBack(d *thread.Deal) bool {
	return d.State == thread.Closed && d.File == nil && d.Conclusion == nil && d.ClosedBy.Env.Withdraws() != ""
}

// fileOf puts together the file of a deal as every participant does. Between two
// parties it comes from one proposal, by default the first that was accepted, and
// its earliest accept. Among more, the conclusion decides, once there is one.
func (v view) fileOf(ctx context.Context, d *thread.Deal, proposal *gate.Signal) ([]byte, *gate.File, error) {
	terms, signatures := d.Terms, convert(d.Signers(), func(s gate.Signer) agreement.Signature { return s.Signature })
	accept, proposal := d.Accept(proposal)
	switch {
	case len(terms.Participants()) > 2 && d.Conclusion != nil:
		file, data, err := v.gate.Conclusion(ctx, d.Conclusion)
		return data, file, err
	case len(terms.Participants()) == 2 && accept != nil:
		proposed, _ := proposal.Env.CoSignature()
		accepted, _ := accept.Env.CoSignature()
		terms, signatures = proposal.Terms(), []agreement.Signature{proposed, accepted}
	case d.File != nil && len(d.File.Signatures) == len(terms.Participants()):
		terms, signatures = d.File.Terms, d.File.Signatures
	case proposal != nil:
		terms = proposal.Terms() // for the order of its keys
	}
	data, err := agreement.Encode(terms, signatures)
	if err != nil {
		return nil, nil, err
	}
	file, err := v.gate.Agreement(ctx, data)
	return data, file, err
}

func (v view) writeDeal(ctx context.Context, st *story, d *thread.Deal, proposal *gate.Signal, data []byte, file *gate.File) (*Materialized, error) {
	m, err := v.write(ctx, st, data, file)
	if err != nil {
		return nil, err
	}
	if accept, of := d.Accept(proposal); accept != nil {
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
	d, err := st.dealNamed(id)
	if err == nil {
		err = v.checkConcludable(st, d)
	}
	if err != nil {
		return nil, nil, err
	}
	data, file, err := v.fileOf(ctx, d, nil)
	if err != nil {
		return nil, nil, err
	}
	conclusions, owed := v.conclusionsOf(d)
	var s *sender
	if len(owed) > 0 {
		if s, err = b.sender(ctx, signer); err != nil {
			return nil, nil, err
		}
	}
	// Every conclusion is checked first, so that a refusal writes nothing.
	drafts := make([]envelope.Draft, len(owed))
	for i, proposal := range owed {
		if drafts[i], err = s.draftConclusion(d, proposal, file); err != nil {
			return nil, nil, err
		}
	}
	m, err := v.writeDeal(ctx, st, d, nil, data, file)
	if err != nil {
		return nil, nil, err
	}
	for _, draft := range drafts {
		conclusion, err := s.conclude(ctx, draft, d.Terms.Digest())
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
	return dealIDs(slices.DeleteFunc(st.Deals(), func(d *thread.Deal) bool { return !v.awaitsConclusion(st, d) })), nil
}

func (v view) awaitsConclusion(st *story, d *thread.Deal) bool {
	if d.State != thread.Agreed || d.Terms.Require(v.gate.Us) != nil || st.badFile(d.Terms.ID()) != nil || st.Overtaken(d) {
		return false
	}
	_, owed := v.conclusionsOf(d)
	return d.File == nil || len(d.File.Unsigned) > 0 || len(owed) > 0
}

func (v view) checkConcludable(st *story, d *thread.Deal) error {
	id := d.Terms.ID()
	missing := slices.DeleteFunc(d.Unsigned(), func(p did.DID) bool { return slices.Contains(d.Unchecked, p) })
	_, owed := v.conclusionsOf(d)
	proposer := slices.ContainsFunc(d.Proposals(), (*gate.Signal).Ours)
	switch {
	case takenBack(d), d.State == thread.Closed && (len(missing) > 0 || d.Conclusion == nil && len(owed) > 0):
		return fmt.Errorf("%w: %s cannot be concluded: %s", ErrNotAllowed, id, endedBy(d.ClosedBy))
	case d.State == thread.Disputed:
		return fmt.Errorf("%w: %s is disputed: %s; an exit or an amendment settles it", ErrNotAllowed, id, d.Dispute)
	case len(missing) == 0 && st.Overtaken(d):
		return fmt.Errorf("%w: all have accepted our proposal %s, but we have proposed other terms as %s since; withdraw one of the two",
			ErrNotAllowed, d.Proposals()[0].ID, id)
	case len(missing) == 0:
		return nil
	case d.ConclusionFault != "":
		return fmt.Errorf("%w: %s lacks the signature of %s, and %s; if a signer has changed its key, recognize it again",
			ErrIncomplete, id, record.List(missing), d.ConclusionFault)
	case !d.Blocker().IsZero() && d.File != nil:
		return fmt.Errorf("%w: %s is not signed by %s, and %s has turned it down; for new terms, remove %s or use a new id", ErrIncomplete, id, record.List(missing), d.Blocker(), d.Path)
	case !d.Blocker().IsZero():
		return fmt.Errorf("%w: %s is not signed by %s, and %s has turned it down; its id is free for new terms", ErrIncomplete, id, record.List(missing), d.Blocker())
	case !proposer && len(d.Terms.Participants()) > 2 && !slices.Contains(missing, v.gate.Us):
		return fmt.Errorf("%w: we have no signature of %s on %s; its proposer passes them on when it concludes", ErrIncomplete, record.List(missing), id)
	default:
		return fmt.Errorf("%w: %s is not signed by %s; conclude it once all have accepted", ErrIncomplete, id, record.List(missing))
	}
}

// conclusionsOf returns the conclusions that we have sent for a deal, and our
// accepted proposals whose recipients are still owed one.
func (v view) conclusionsOf(d *thread.Deal) (sent, owed []*gate.Signal) {
	if len(d.Terms.Participants()) == 2 {
		return nil, nil
	}
	told := map[did.DID]bool{}
	for _, p := range d.Proposals() {
		if p.Ours() && p.Standing.Valid() && p.Env.Concludes() && !told[p.To] {
			sent, told[p.To] = append(sent, p), true
		}
	}
	for _, p := range d.Proposals() {
		if accept, _ := d.Accept(p); p.Ours() && p.Counts() && accept != nil && !told[p.To] {
			owed, told[p.To] = append(owed, p), true
		}
	}
	return sent, owed
}

func (s *sender) draftConclusion(d *thread.Deal, proposal *gate.Signal, file *gate.File) (envelope.Draft, error) {
	body, _ := proposal.Body.(envelope.Proposal)
	body.PreviousStageID, body.Deadline = "", ""
	accept, _ := d.Accept(proposal)
	draft, err := s.draft(proposal.To, body, envelope.Refs{ProposalID: proposal.ID, InReplyTo: proposal.ID}, proposal, accept)
	if err != nil {
		return draft, err
	}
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
