package actions

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/rules"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/internal/wire"
)

// Propose signs a copy of one proposal to each of some recognized peers, as a round. tension,
// which may be nil, is one that the proposal grows from. p.PreviousStageID may name the
// earlier stage's copy to any of the peers.
//
// A peer that has its copy of a round that is under way is not sent another: that copy is returned.
func Propose(
	ctx context.Context, s *outbox.Sender, to []did.DID, tension *gate.Signal, p envelope.Proposal,
) (Signed, error) {
	r := &round{coSigner: coSigner{Sender: s}, asked: p, tension: tension}
	if err := r.plan(ctx, to, tension, p); err != nil {
		return Signed{}, err
	}
	// The first copy takes the claims, and fixes the terms and the round's id for the rest.
	first, err := r.sendFirst(ctx)
	if err != nil {
		return Signed{}, err
	}
	rest, err := r.sendRest(ctx, first)
	if err != nil {
		return Signed{}, err
	}
	signals := append([]*gate.Signal{first}, rest...)
	return Signed{Signals: signals, Withdrew: r.withdrew, Warnings: warnOfConclusions(ctx, s, signals)}, nil
}

// A round is one call of Propose.
type round struct {
	coSigner
	// asked and tension are as the caller gave them.
	asked   envelope.Proposal
	tension *gate.Signal
	copies  []proposalCopy
	// planned has a first draft of each copy, and digests those of a final directive or project.
	planned []envelope.Draft
	digests []string
	checked bool // see takeUnchecked
	// origin is the id of the tension that the round grows from, with any of its peers.
	origin string
}

// plan checks every copy, so that a mistake in one signs none.
func (r *round) plan(ctx context.Context, to []did.DID, tension *gate.Signal, p envelope.Proposal) (err error) {
	if r.copies, err = planCopies(ctx, r.View, to, tension, p); err != nil {
		return err
	}
	for _, c := range r.copies {
		r.origin = cmp.Or(r.origin, c.refs.TensionID)
	}
	for _, c := range r.copies {
		d, err := r.draftCopy(c, nil)
		if err != nil {
			return err
		}
		if err := r.Validate(d); err != nil {
			return err
		}
		r.planned = append(r.planned, d)
	}
	return checkParticipants(ctx, r.View, envelope.FinalTerms(p))
}

// draftCopy drafts a copy with the terms of an earlier one. If those are nil, it dates the copy's own.
func (r *round) draftCopy(c proposalCopy, terms *agreement.Terms) (envelope.Draft, error) {
	d, err := r.Draft(c.to, c.body, c.refs, c.previous, c.tension)
	if err != nil {
		return d, err
	}
	final := envelope.FinalTerms(c.body) != nil
	if terms == nil && c.body.Agreement != nil {
		terms, err = c.body.Agreement.Dated(d.SentAt)
		if err == nil && final {
			terms, err = terms.WithOrigin(r.origin)
		}
		if err != nil {
			return d, fmt.Errorf("%w: %w", envelope.ErrInvalidBody, err)
		}
	}
	c.body.Agreement = terms
	// Copies of final terms need no round id, because they share the terms digest.
	if len(r.copies) > 1 && !final {
		c.body.Round = cmp.Or(c.body.Round, d.ID)
	}
	d.Body = c.body
	return d.KeepingTerms(), nil
}

func (r *round) sendFirst(ctx context.Context) (*gate.Signal, error) {
	c := r.copies[0]
	return r.Send(ctx, outbox.Request{
		Claims: termsClaims(envelope.FinalTerms(c.body)),
		Busy:   errBusyCoSigning,
		Repeats: func(earlier *gate.Signal) bool {
			// A proposal to one peer alone cannot become the start of a round.
			body, _ := earlier.Body.(envelope.Proposal)
			return c.repeatedBy(earlier) && (len(r.copies) == 1 || body.Round != "" || earlier.Terms() != nil)
		},
		Decide: func(claims []outbox.Claim) (outbox.Decision, error) { return r.decideFirst(ctx, c, claims) },
	})
}

func (r *round) sendRest(ctx context.Context, first *gate.Signal) (rest []*gate.Signal, _ error) {
	if len(r.copies) == 1 {
		return nil, nil
	}
	g, err := ledger.Read(ctx, r.View, ledger.About(first))
	if err != nil {
		return nil, err
	}
	fixed, _ := first.Body.(envelope.Proposal)
	for _, c := range r.copies[1:] {
		c.body.Agreement, c.body.Round = fixed.Agreement, fixed.Round
		r.KeyNext(c.to.String())
		signal, err := r.Send(ctx, outbox.Request{
			Repeats: c.repeatedBy,
			Decide:  func([]outbox.Claim) (outbox.Decision, error) { return r.decideCopy(ctx, g, c, first) },
		})
		if err != nil {
			return nil, fmt.Errorf("signing the copy to %s; the earlier ones are in the outbox, "+
				"and repeating the call adds the rest: %w", c.to, err)
		}
		rest = append(rest, signal)
	}
	return rest, nil
}

func (r *round) decideFirst(ctx context.Context, c proposalCopy, claims []outbox.Claim) (outbox.Decision, error) {
	terms := envelope.FinalTerms(c.body)
	if terms == nil && c.body.Round == "" {
		// Nothing on file can stand in its way, so nothing is read.
		return r.decideCopy(ctx, nil, c, nil)
	}
	sel := ledger.Selection{IDs: ledger.IDsOf(terms)}
	if terms == nil {
		sel.IDs = []string{c.body.Round}
	}
	for _, each := range r.copies {
		sel.ExitsWith = append(sel.ExitsWith, each.to)
	}
	g, err := ledger.Read(ctx, r.View, sel, sentBy(claims)...)
	if err != nil {
		return outbox.Decision{}, err
	}
	begun, err := r.findBegun(ctx, g, c)
	if err != nil {
		return outbox.Decision{}, err
	}
	if begun == nil {
		c.body.Round = ""
	}
	return r.decideCopy(ctx, g, c, begun)
}

// findBegun returns a copy from the round that this call adds to, or nil if it starts one.
func (r *round) findBegun(ctx context.Context, g *thread.Graph, c proposalCopy) (*gate.Signal, error) {
	if terms := envelope.FinalTerms(c.body); terms != nil {
		return rules.RoundUnderWay(g, terms), nil
	}
	for _, sent := range g.Round(c.body.Round) {
		earlier, err := ourProposal(ctx, r.View, sent.Peer, sent.ProposalID)
		if err != nil || rules.SameProposal(earlier, c.body) {
			return earlier, err
		}
	}
	return nil, nil
}

// decideCopy returns the peer's copy in the round that begun belongs to, or else a draft of
// one. begun is nil for a new round, and g is then needed only for final terms.
func (r *round) decideCopy(
	ctx context.Context, g *thread.Graph, c proposalCopy, begun *gate.Signal,
) (outbox.Decision, error) {
	var roundTerms *agreement.Terms
	if begun != nil {
		if id := rules.CopyTo(g, begun, c.to); id != "" {
			earlier, err := ourProposal(ctx, r.View, c.to, id)
			return outbox.Decision{Earlier: earlier}, err
		}
		body, _ := begun.Body.(envelope.Proposal)
		roundTerms = body.Agreement
	}
	d, err := r.draftCopy(c, roundTerms)
	if err == nil {
		err = r.DateAfterExit(ctx, &d)
	}
	terms := envelope.FinalTerms(d.Body)
	if err == nil && terms == nil {
		d, err = r.approveCopy(ctx, d)
	}
	if err != nil || terms == nil {
		return outbox.Decision{Draft: d}, err
	}
	allowed, err := rules.ProposeTerms(g, terms, d)
	if err != nil {
		return outbox.Decision{}, err
	}
	need, err := r.need(d.Body)
	if err != nil {
		return outbox.Decision{}, err
	}
	others := r.takeUnchecked()
	for i, other := range others {
		others[i] = wire.InLine(other, g.Line(terms, other.To))
	}
	return r.decide(ctx, g, need, allowed, others...)
}

// takeUnchecked returns a draft of every copy the first time that one is to be signed, so that
// the caller can check that the signer takes them all. After that it returns none.
func (r *round) takeUnchecked() []envelope.Draft {
	if r.checked || len(r.planned) == 1 || !r.MayNotFit() {
		return nil
	}
	r.checked = true
	return slices.Clone(r.planned)
}
