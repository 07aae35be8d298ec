package actions

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/rules"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// This file has what proposing and accepting final terms have in common.

// termsClaims returns the names that co-signing terms claims. terms may be nil.
func termsClaims(terms *agreement.Terms) []string {
	if terms == nil {
		return nil
	}
	// Ids that differ only in letter case are one.
	names := []string{layout.AgreementClaim(strings.ToLower(terms.ID()))}
	if parent, amends := terms.Amends(); amends {
		names = append(names, layout.AmendmentClaim(parent.Digest))
	}
	return names
}

func errBusyCoSigning(holder *gate.Signal) error {
	return fmt.Errorf("%w: a call that has not finished is co-signing in the signal %s to %s; "+
		"repeat that call, or try again in a minute", inbox.ErrAgreementExists, holder.ID, holder.To)
}

// checkParticipants refuses terms with too many participants, or with two who have one key.
// terms may be nil.
func checkParticipants(ctx context.Context, v records.View, terms *agreement.Terms) error {
	if terms == nil || !terms.AmongMany() {
		return nil
	}
	if err := rules.CheckSize(terms); err != nil {
		return err
	}
	pinned := map[did.DID]sign.Key{}
	for _, p := range terms.Participants() {
		if key, _, err := v.Gate.Keys.Pinned(ctx, p); err == nil {
			pinned[p] = key
		} else if !gate.Refused(err) {
			return err
		}
	}
	return rules.CheckKeysDiffer(terms, pinned)
}

// A coSigner is a sender that may have to withdraw proposals of ours before it can co-sign.
type coSigner struct {
	*outbox.Sender
	withdrew []*gate.Signal
}

// decide turns what the rules allow into a decision. If proposals of ours are in the way, it
// withdraws them, and returns [store.ErrChanged] so that the outbox has the rules asked again.
func (c *coSigner) decide(ctx context.Context, g *thread.Graph, allowed rules.CoSigning) (outbox.Decision, error) {
	if len(allowed.WithdrawFirst) == 0 {
		return outbox.Decision{Draft: allowed.Draft}, nil
	}
	sender := c.WithoutKey()
	for _, a := range allowed.WithdrawFirst {
		// Asking again has to find it closed, or the send would go round for ever.
		if slices.ContainsFunc(c.withdrew, func(e *gate.Signal) bool { return e.Ends(a.Terms) }) {
			return outbox.Decision{}, fmt.Errorf("%w: our withdrawal of %s is not in the outbox",
				inbox.ErrNotAllowed, a.Terms.ID())
		}
		reason := "We take back these terms of " + a.Terms.ID() + ", to make way for others."
		signals, err := withdrawRound(ctx, sender, g, a.OurProposal(), reason)
		if err != nil {
			return outbox.Decision{}, err
		}
		c.withdrew = append(c.withdrew, signals...)
	}
	return outbox.Decision{}, store.ErrChanged
}

// Warnings returns what a person should know of an accept or a final proposal that we have
// just sent, though it did not stop the signal. Other signals have none.
func Warnings(ctx context.Context, r *records.Records, sent *gate.Signal) ([]string, error) {
	accepts := sent.Decision() == envelope.Accept
	if !accepts && sent.Terms() == nil {
		return nil, nil
	}
	v, err := r.Current(ctx)
	if err != nil {
		return nil, err
	}
	var warnings []string
	proposal := sent
	if accepts {
		if proposal, err = v.Gate.Subject(ctx, sent); err != nil {
			return nil, err
		}
		p, _ := proposal.Body.(envelope.Proposal)
		if _, end, ok := record.DateSpan(p.Deadline); ok && sent.SentAt.After(end) {
			warnings = append(warnings, fmt.Sprintf("the proposal's deadline, %s, has passed", p.Deadline))
		}
	}
	if proposal.Terms() == nil {
		return warnings, nil
	}
	for _, look := range []func(context.Context, records.View, *gate.Signal) ([]string, error){
		warnOfUnseenParent, warnOfUnrecognized, warnOfUnasked,
	} {
		found, err := look(ctx, v, proposal)
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, found...)
	}
	return warnings, nil
}

func warnOfUnseenParent(ctx context.Context, v records.View, proposal *gate.Signal) ([]string, error) {
	terms := proposal.Terms()
	parent, amends := terms.Amends()
	if !amends || proposal.Ours() {
		return nil, nil
	}
	g, err := ledger.Read(ctx, v, ledger.Selection{IDs: ledger.IDsOf(terms)})
	if err != nil || g.Agreement(parent.Digest) != nil {
		return nil, err
	}
	return []string{terms.ID() + " amends terms that we do not have, so it replaces nothing that we have signed"}, nil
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
