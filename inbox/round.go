package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// ProposeToAll signs one proposal to each of several recognized peers, as a round,
// and returns the signals in their order. Terms are dated once, so that everyone
// signs the same. tension, which may be nil, is one that the proposal grows from.
// p.PreviousStageID may name the earlier stage's copy to any of the peers.
//
// Participants can be asked later, with the same terms. A peer that has its copy of
// a live round is not sent another: that copy is returned.
func (b *Box) ProposeToAll(ctx context.Context, signer sign.Signer, to []did.DID, tension *Signal, p envelope.Proposal) ([]*Signal, error) {
	s, err := b.sender(ctx, signer)
	if err != nil {
		return nil, err
	}
	r := &round{sender: s}
	if err := r.plan(ctx, to, tension, p); err != nil {
		return nil, err
	}
	// The first copy takes the claims, and settles the terms and the round's id.
	first, err := r.sendFirst(ctx)
	if err != nil || len(to) == 1 {
		return []*Signal{s.result(first)}, err
	}
	st, err := s.story(ctx, about(first))
	if err != nil {
		return nil, err
	}
	settled, _ := first.Body.(envelope.Proposal)
	all := []*Signal{s.result(first)}
	for _, c := range r.copies[1:] {
		c.body.Agreement, c.body.Round = settled.Agreement, settled.Round
		s.keyNext(c.to.String())
		signal, err := s.send(ctx, request{
			repeats: c.repeatedBy,
			decide:  func([]claim.Claim) (decision, error) { return r.decideCopy(ctx, st, c, first) },
		})
		if err != nil {
			return nil, fmt.Errorf("signing the copy to %s; the earlier ones are in the outbox, and repeating the call adds the rest: %w", c.to, err)
		}
		all = append(all, signalOf(signal))
	}
	return all, nil
}

type round struct {
	*sender
	copies []proposalCopy
	// origin is the tension that the round grows from, with any of its peers.
	origin string
}

// plan checks every copy, so that a mistake in one signs none.
func (r *round) plan(ctx context.Context, to []did.DID, held *Signal, p envelope.Proposal) (err error) {
	var tension *gate.Signal
	if held != nil {
		if tension, err = r.promotable(ctx, held); err != nil {
			return err
		}
		if !slices.Contains(to, tension.Peer()) {
			return fmt.Errorf("%w: the tension %s is with %s, so the proposal must go to it too", ErrNotAllowed, tension.ID, tension.Peer())
		}
	}
	if err := checkRecipients(to); err != nil {
		return err
	}
	for _, peer := range to {
		if _, err := r.trust.Peer(ctx, peer); err != nil {
			return err
		}
	}
	previous, err := r.previousCopies(ctx, to, p.PreviousStageID)
	if err != nil {
		return err
	}
	for _, peer := range to {
		from := tension
		if p.PreviousStageID = previous[peer]; tension != nil && tension.Peer() != peer {
			from = nil
		}
		c, err := r.copyFor(ctx, peer, p, from)
		if err != nil {
			return err
		}
		r.copies, r.origin = append(r.copies, c), cmp.Or(r.origin, c.refs.TensionID)
	}
	for _, c := range r.copies {
		d, err := r.draftCopy(c, nil)
		if err == nil {
			err = r.validate(d)
		}
		if err != nil {
			return err
		}
	}
	return r.checkParticipants(ctx, envelope.FinalTerms(p))
}

func checkRecipients(to []did.DID) error {
	if len(to) == 0 || len(to) >= limits.Participants {
		return fmt.Errorf("%w: one step goes to 1 to %d peers, not %d", ErrNotAllowed, limits.Participants-1, len(to))
	}
	for i, peer := range to {
		if slices.Contains(to[:i], peer) {
			return fmt.Errorf("%w: %s is named twice", ErrNotAllowed, peer)
		}
	}
	return nil
}

// previousCopies returns each peer's copy of the earlier stage with this id. A peer
// that joins the round now has none.
func (r *round) previousCopies(ctx context.Context, to []did.DID, id string) (map[did.DID]string, error) {
	if id == "" || len(to) == 1 {
		return map[did.DID]string{to[0]: id}, nil
	}
	for _, peer := range to {
		stage, err := valid(r.gate.Load(ctx, layout.Outbox, peer, id, envelope.KindProposal))
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return nil, stale(envelope.KindProposal, id, err)
		}
		st, err := r.story(ctx, about(stage))
		if err != nil {
			return nil, err
		}
		ids := map[did.DID]string{peer: id}
		for _, c := range st.Subject(stage).Round {
			ids[c.Peer] = c.ProposalID
		}
		return ids, nil
	}
	return nil, fmt.Errorf("%w: an earlier stage must be a proposal of ours to one of the peers, and %s is not", ErrNotFound, record.Quote(id))
}

// draftCopy drafts a copy with settled terms, or if those are nil, dates the terms.
func (r *round) draftCopy(c proposalCopy, settled *agreement.Terms) (envelope.Draft, error) {
	d, err := r.draft(c.to, c.body, c.refs, c.previous, c.tension)
	if err != nil {
		return d, err
	}
	final := envelope.FinalTerms(c.body) != nil
	if settled == nil && c.body.Agreement != nil {
		if settled, err = c.body.Agreement.Dated(d.SentAt); err == nil && final {
			settled, err = settled.WithOrigin(r.origin)
		}
		if err != nil {
			return d, fmt.Errorf("%w: %w", envelope.ErrInvalidBody, err)
		}
	}
	if c.body.Agreement = settled; len(r.copies) > 1 && !final {
		// Copies of final terms need no id: they share the terms digest.
		c.body.Round = cmp.Or(c.body.Round, d.ID)
	}
	d.Body = c.body
	return d.KeepingTerms(), nil
}

func (r *round) sendFirst(ctx context.Context) (*gate.Signal, error) {
	c := r.copies[0]
	return r.send(ctx, request{
		claims: termsClaims(envelope.FinalTerms(c.body)), busy: busyCoSigning,
		repeats: func(earlier *gate.Signal) bool {
			// A proposal to one peer alone cannot become the start of a round.
			body, _ := earlier.Body.(envelope.Proposal)
			return c.repeatedBy(earlier) && (len(r.copies) == 1 || body.Round != "" || earlier.Terms() != nil)
		},
		decide: func(held []claim.Claim) (decision, error) { return r.decideFirst(ctx, c, held) },
	})
}

func (c proposalCopy) repeatedBy(earlier *gate.Signal) bool {
	return earlier.To == c.to && earlier.Refs == c.refs && signalOf(earlier).Repeats(c.body)
}

func (r *round) decideFirst(ctx context.Context, c proposalCopy, held []claim.Claim) (decision, error) {
	terms := envelope.FinalTerms(c.body)
	if terms == nil && c.body.Round == "" {
		d, err := r.draftCopy(c, nil)
		if err == nil {
			err = r.keepAfterExit(ctx, &d)
		}
		return decision{draft: d}, err
	}

	sel := selection{ids: idsOf(terms), exitsWith: r.recipients()}
	if terms == nil {
		sel.ids = []string{c.body.Round}
	}
	st, err := r.story(ctx, sel, sentBy(held)...)
	if err != nil {
		return decision{}, err
	}
	begun, err := r.begun(ctx, st, c)
	if err != nil {
		return decision{}, err
	}
	if begun == nil {
		c.body.Round = ""
	}
	return r.decideCopy(ctx, st, c, begun)
}

func (r *round) recipients() []did.DID {
	var all []did.DID
	for _, c := range r.copies {
		all = append(all, c.to)
	}
	return all
}

// begun returns a copy from the round that this call adds to, or nil if it starts one.
func (r *round) begun(ctx context.Context, st *story, c proposalCopy) (*gate.Signal, error) {
	terms := envelope.FinalTerms(c.body)
	if terms == nil {
		for _, sent := range st.Round(c.body.Round) {
			earlier, err := valid(r.gate.Load(ctx, layout.Outbox, sent.Peer, sent.ProposalID, envelope.KindProposal))
			if err != nil || signalOf(earlier).Repeats(c.body) {
				return earlier, err
			}
		}
		return nil, nil
	}
	for _, a := range st.Under(terms.ID()) {
		if a.AmongMany() && !a.Over() && a.Blocker().IsZero() && terms.WereSentAs(a.Terms) && a.OurProposal() != nil {
			return a.OurProposal(), nil
		}
	}
	return nil, nil
}

// decideCopy returns the peer's copy in the round that begun belongs to, or a draft
// of one. begun may be nil.
func (r *round) decideCopy(ctx context.Context, st *story, c proposalCopy, begun *gate.Signal) (decision, error) {
	var settled *agreement.Terms
	if begun != nil {
		for _, sent := range st.Subject(begun).Round {
			if turnedDown := sent.Decision != "" && sent.Decision != envelope.Accept; sent.Peer == c.to && sent.ProposalID != "" && (!turnedDown || begun.Terms() == nil) {
				earlier, err := valid(r.gate.Load(ctx, layout.Outbox, c.to, sent.ProposalID, envelope.KindProposal))
				return decision{earlier: earlier}, err
			}
		}
		body, _ := begun.Body.(envelope.Proposal)
		settled = body.Agreement
	}
	d, err := r.draftCopy(c, settled)
	if err == nil {
		err = r.keepAfterExit(ctx, &d)
	}
	if terms := envelope.FinalTerms(d.Body); err == nil && terms != nil {
		// A new round comes after the last under its id, whatever our clock says.
		for _, other := range st.Under(terms.ID()) {
			for _, p := range other.Proposals {
				r.keepAfter(&d, p.SentAt)
			}
		}
		err = r.prepareCoSigning(ctx, st, terms, true, &d)
	}
	return decision{draft: d}, err
}
