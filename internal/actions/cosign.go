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
	"github.com/murmurations-ai/flyway-go/internal/drafts"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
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
// need has the call, for our people to approve before any of that. others are copies that will follow.
func (c *coSigner) decide(
	ctx context.Context, g *thread.Graph, need *drafts.Need, allowed rules.CoSigning, others ...envelope.Draft,
) (outbox.Decision, error) {
	if err := c.approveCoSigning(ctx, g, need, &allowed, others); err != nil {
		return outbox.Decision{}, err
	}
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
		signals, err := withdrawRound(ctx, sender, g, a.OurProposal(), reason, func() error { return nil })
		if err != nil {
			return outbox.Decision{}, err
		}
		c.withdrew = append(c.withdrew, signals...)
	}
	return outbox.Decision{}, store.ErrChanged
}
