package actions

import (
	"context"
	"sync"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/rules"
	"github.com/murmurations-ai/flyway-go/internal/thread"
)

// Withdraw takes back our tension or proposal with this id, from every peer that got it. The
// id of a peer's response to it does as well. Repeating it returns the first withdrawals.
func Withdraw(ctx context.Context, s *outbox.Sender, id, reason string) (Signed, error) {
	g, err := ledger.Read(ctx, s.View, ledger.Named(id))
	if err != nil {
		return Signed{}, err
	}
	subject, err := subjectToWithdraw(ctx, s.View, g, id)
	if err != nil {
		return Signed{}, err
	}
	if err := rules.CheckWithdrawable(g, subject); err != nil {
		return Signed{}, err
	}
	var signed Signed
	approve := func() error { return approveWithdrawal(ctx, s, g, subject, id, reason) }
	if signed.Signals, err = withdrawRound(ctx, s, g, subject, reason, approve); err != nil {
		return Signed{}, err
	}
	if terms := subject.Terms(); terms != nil && g.Agreement(terms.Digest()).AllSigned() {
		signed.Closed = []string{terms.ID()}
	}
	return signed, nil
}

// subjectToWithdraw returns our tension or proposal with this id, or else the one that a
// peer's response with this id answers.
func subjectToWithdraw(
	ctx context.Context, v records.View, g *thread.Graph, id string,
) (subject *gate.Signal, _ error) {
	steps, err := rules.WithdrawableSteps(g, id)
	if err != nil {
		return nil, err
	}
	for _, step := range steps {
		signal, err := records.ValidOrHeld(v.LookUp(ctx, step.From, step.To, id))
		if err != nil || signal.Ours() {
			return signal, records.Stale(step.Kind, id, err)
		}
		if subject, err = v.Gate.Subject(ctx, signal); err != nil {
			return nil, err
		}
	}
	return subject, nil
}

// withdrawRound withdraws a signal of ours, and its copies to other peers. It verifies
// all of them before it signs anything, and calls approve before it signs each.
func withdrawRound(
	ctx context.Context, s *outbox.Sender, g *thread.Graph, subject *gate.Signal, reason string, approve func() error,
) (withdrawals []*gate.Signal, _ error) {
	subjects := []*gate.Signal{subject}
	for _, c := range g.Subject(subject).Round {
		if c.ProposalID == "" || c.Peer == subject.To {
			continue
		}
		other, err := records.ValidOrHeld(s.Gate.Load(ctx, layout.Outbox, c.Peer, c.ProposalID, envelope.KindProposal))
		if err != nil {
			return nil, records.Stale(envelope.KindProposal, c.ProposalID, err)
		}
		subjects = append(subjects, other)
	}
	allFit := sync.OnceValue(func() error { return checkWithdrawals(ctx, s, g, subjects, reason) })
	mayProceed := func() error {
		if err := allFit(); err != nil {
			return err
		}
		return approve()
	}
	for _, subject := range subjects {
		signal, err := withdrawOne(ctx, s, g, subject, reason, mayProceed)
		if err != nil {
			return nil, err
		}
		withdrawals = append(withdrawals, signal)
	}
	return withdrawals, nil
}

// checkWithdrawals refuses to withdraw any of the subjects, unless the signer can take each withdrawal.
func checkWithdrawals(
	ctx context.Context, s *outbox.Sender, g *thread.Graph, subjects []*gate.Signal, reason string,
) error {
	if !s.MayNotFit() {
		return nil
	}
	for _, subject := range subjects {
		d, err := draftWithdrawal(s, subject, reason)
		if err == nil {
			err = s.CheckFit(ctx, rules.FinishWithdrawal(g, d, subject, nil))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func draftWithdrawal(s *outbox.Sender, subject *gate.Signal, reason string) (envelope.Draft, error) {
	refs := envelope.Refs{InReplyTo: subject.ID, SubjectDigest: subject.Env.Digest()}
	return s.Draft(subject.To, envelope.Withdrawal(subject.ID, reason), refs)
}

func withdrawOne(
	ctx context.Context, s *outbox.Sender, g *thread.Graph, subject *gate.Signal, reason string, approve func() error,
) (*gate.Signal, error) {
	return s.Send(ctx, outbox.Request{
		Claims:  []string{layout.ExitClaim(subject.To)},
		Repeats: func(earlier *gate.Signal) bool { return rules.Withdraws(earlier, subject) },
		Decide: func(claims []outbox.Claim) (outbox.Decision, error) {
			lastExit := claims[0]
			for _, earlier := range []*gate.Signal{g.Subject(subject).EndedBy, lastExit.Sent()} {
				if rules.Withdraws(earlier, subject) {
					return outbox.Decision{Earlier: earlier}, nil
				}
			}
			d, err := draftWithdrawal(s, subject, reason)
			if err == nil {
				err = s.Validate(d)
			}
			if err == nil {
				err = approve()
			}
			return outbox.Decision{Draft: rules.FinishWithdrawal(g, d, subject, lastExit.Signal)}, err
		},
	})
}
