package actions

import (
	"context"
	"fmt"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/internal/wire"
)

// This file finds what a person should know of a signal that we have just sent, though it
// did not stop the signal.

// Warnings returns those for a proposal, an accept or an objection. Other signals have none.
func Warnings(ctx context.Context, r *records.Records, sent *gate.Signal) ([]string, error) {
	if wire.ObjectsTo(sent.Env) != "" && !consent.Shareable(sent) {
		return []string{fmt.Sprintf("the objection has more than %d bytes, so only the proposer gets it; "+
			"to tell the other participants, object again in fewer words", limits.Enclosed)}, nil
	}
	if sent.Kind == envelope.KindProposal && sent.Terms() == nil {
		return warnOfText(sent, sent), nil
	}
	if sent.Kind != envelope.KindProposal && sent.Decision() != envelope.Accept {
		return nil, nil
	}
	v, err := r.Current(ctx)
	if err != nil {
		return nil, err
	}
	proposal := sent
	if sent.Kind == envelope.KindRespond {
		if proposal, err = v.Gate.Subject(ctx, sent); err != nil {
			return nil, err
		}
	}
	warnings := warnOfText(proposal, sent)
	if proposal.Terms() == nil {
		return warnings, nil
	}
	for _, look := range []func(context.Context, records.View, *gate.Signal) ([]string, error){
		warnOfParent, warnOfUnrecognized, warnOfUnasked,
	} {
		found, err := look(ctx, v, proposal)
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, found...)
	}
	return warnings, nil
}

// warnOfText looks at the proposal alone. sent is that proposal, or our accept of it.
func warnOfText(proposal, sent *gate.Signal) (warnings []string) {
	p, _ := proposal.Body.(envelope.Proposal)
	if _, end, ok := record.DateSpan(p.Deadline); ok && sent.SentAt.After(end) {
		warnings = append(warnings, fmt.Sprintf("the proposal's deadline, %s, has passed", p.Deadline))
	}
	if p.Agreement != nil {
		warnings = append(warnings, thread.Warnings(p.Agreement, sent.SentAt)...)
	}
	return warnings
}

// warnOfParent says if an amendment will not replace its parent once all have signed it.
func warnOfParent(ctx context.Context, v records.View, proposal *gate.Signal) ([]string, error) {
	terms := proposal.Terms()
	parent, amends := terms.Amends()
	if !amends || proposal.Ours() && terms.Without() == nil {
		return nil, nil
	}
	g, err := ledger.Read(ctx, v, ledger.Selection{IDs: ledger.IDsOf(terms)}, proposal)
	if err != nil {
		return nil, err
	}
	if g.Agreement(parent.Digest) == nil {
		const why = " amends terms that we do not have, so it replaces nothing that we have signed"
		return []string{terms.ID() + why}, nil
	}
	if awaited := g.Agreement(terms.Digest()).WaitsFor(); len(awaited) > 0 {
		return []string{fmt.Sprintf("%s takes effect only after the exit of %s from %s",
			terms.ID(), record.List(awaited), parent.ID)}, nil
	}
	return nil, nil
}

func warnOfUnrecognized(ctx context.Context, v records.View, proposal *gate.Signal) (warnings []string, _ error) {
	terms := proposal.Terms()
	if !terms.AmongMany() {
		return nil, nil
	}
	for _, p := range ledger.Others(v, terms) {
		if _, err := v.Trust.Peer(ctx, p); records.Untrusted(err) {
			warnings = append(warnings,
				fmt.Sprintf("%s stays incomplete for us until we recognize the participant %s", terms.ID(), p))
		} else if err != nil {
			return nil, err
		}
	}
	return warnings, nil
}

func warnOfUnasked(ctx context.Context, v records.View, proposal *gate.Signal) (warnings []string, _ error) {
	if !proposal.Terms().AmongMany() || !proposal.Ours() {
		return nil, nil
	}
	g, err := ledger.Read(ctx, v, ledger.About(proposal))
	if err != nil {
		return nil, err
	}
	for _, c := range g.Subject(proposal).Round {
		if c.ProposalID == "" {
			warnings = append(warnings,
				fmt.Sprintf("the participant %s has not been asked yet; propose the same terms to it", c.Peer))
		}
	}
	return warnings, nil
}
