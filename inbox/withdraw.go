package inbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Withdraw takes back our tension or proposal with this id, which is also how a
// dispute is conceded, and writes the withdrawal to the outbox. The id of the peer's
// response to it does as well. A proposal that went to several peers is withdrawn
// from each, and final terms are closed even if an accept crosses this. closed has
// their id if everyone had signed them.
//
// Repeating it returns the first withdrawals. reason may be empty.
func (b *Box) Withdraw(ctx context.Context, signer sign.Signer, id, reason string) (signals []*Signal, closed []string, err error) {
	s, err := b.sender(ctx, signer)
	if err != nil {
		return nil, nil, err
	}
	st, err := s.story(ctx, selection{ids: []string{id}})
	if err != nil {
		return nil, nil, err
	}
	subject, err := s.ownSubject(ctx, st, id)
	if err == nil {
		err = checkWithdrawable(st, subject)
	}
	if err != nil {
		return nil, nil, err
	}
	all, err := s.withdrawRound(ctx, st, subject, reason)
	if err != nil {
		return nil, nil, err
	}
	if terms := subject.Terms(); terms != nil && st.Agreement(terms.Digest()).AllSigned() {
		closed = []string{terms.ID()}
	}
	return signalsOf(all), closed, nil
}

// withdrawRound withdraws a signal of ours, and its copies to other peers.
func (s *sender) withdrawRound(ctx context.Context, st *story, subject *gate.Signal, reason string) (all []*gate.Signal, _ error) {
	subjects := []*gate.Signal{subject}
	for _, c := range st.Subject(subject).Round {
		if c.ProposalID == "" || c.Peer == subject.To {
			continue
		}
		other, err := validOrHeld(s.gate.Load(ctx, layout.Outbox, c.Peer, c.ProposalID, envelope.KindProposal))
		if err != nil {
			return nil, stale(envelope.KindProposal, c.ProposalID, err)
		}
		subjects = append(subjects, other)
	}
	for _, subject := range subjects {
		signal, err := s.withdraw(ctx, st, subject, reason)
		if err != nil {
			return nil, err
		}
		all = append(all, signal)
	}
	return all, nil
}

// withdrawBlocked withdraws proposals of ours to make way for the signal that was asked
// for. That signal keeps the idempotency key.
func (s *sender) withdrawBlocked(ctx context.Context, st *story, blocked []*consent.Agreement) error {
	unkeyed := *s
	unkeyed.key = ""
	for _, a := range blocked {
		// Deciding again has to find it closed, or the send would go round for ever.
		if slices.ContainsFunc(s.withdrew, func(e *gate.Signal) bool { return slices.Contains(e.Env.Closes(), a.Terms.Digest()) }) {
			return fmt.Errorf("%w: our withdrawal of %s is not in the outbox", ErrNotAllowed, a.Terms.ID())
		}
		signals, err := unkeyed.withdrawRound(ctx, st, a.OurProposal(), "We take back these terms of "+a.Terms.ID()+", to make way for others.")
		if err != nil {
			return err
		}
		s.withdrew = append(s.withdrew, signals...)
	}
	return nil
}

func checkWithdrawable(st *story, subject *gate.Signal) error {
	terms := subject.Terms()
	if terms == nil {
		if next := st.Subject(subject).ReplacedBy; next != "" {
			return fmt.Errorf("%w: our %s has taken the place of %s; withdraw that instead", ErrNotAllowed, next, subject.ID)
		}
		return nil
	}
	// Final terms carry our signature, which can be taken back even after a new round.
	a := st.Agreement(terms.Digest())
	if a.SupersededBy != nil {
		return errSuperseded(a, "leave")
	}
	// Whoever withdraws an amendment means to keep its parent, and it is too late for that.
	if a.TookEffect() && !a.Over() {
		return fmt.Errorf("%w: everyone has signed %s, and it has replaced %s; amend it, or leave it, which ends both",
			ErrNotAllowed, terms.ID(), a.Parent().Terms.ID())
	}
	return nil
}

// ownSubject returns our tension or proposal with this id, or the one that a peer's
// response with this id answers.
func (s *sender) ownSubject(ctx context.Context, st *story, id string) (*gate.Signal, error) {
	why := fmt.Errorf("%w: we have sent no valid tension or proposal with the id %s", ErrNotFound, record.Quote(id))
	var answered *gate.Signal
	for t := range st.Threads() {
		for _, step := range t.Steps {
			if step.ID != id {
				continue
			}
			ours := step.From == s.gate.Us
			if step.Kind == envelope.KindExit || step.Conclusion || ours == (step.Kind == envelope.KindRespond) {
				why = fmt.Errorf("%w: only a tension or proposal of ours can be withdrawn, and %s is a %s from %s", ErrNotAllowed, id, describeKind(step), step.From)
				continue
			}
			signal, err := validOrHeld(s.lookUp(ctx, step.From, step.To, id))
			if ours || err != nil {
				return signal, stale(step.Kind, id, err)
			}
			if answered, err = s.subjectOf(ctx, signal); err != nil {
				return nil, err
			}
		}
	}
	if answered == nil {
		return nil, why
	}
	return answered, nil
}

func describeKind(step thread.Step) string {
	switch {
	case step.Conclusion:
		return "conclusion"
	case step.Kind == envelope.KindRespond:
		return "response"
	case step.Kind == envelope.KindExit:
		return "signal of exit"
	default:
		return string(step.Kind)
	}
}

func (s *sender) withdraw(ctx context.Context, st *story, subject *gate.Signal, reason string) (*gate.Signal, error) {
	withdraws := func(earlier *gate.Signal) bool {
		return earlier != nil && earlier.Ours() && earlier.To == subject.To && earlier.Env.Withdraws() == subject.ID
	}
	return s.send(ctx, request{
		claims: []string{layout.ExitClaim(subject.To)}, repeats: withdraws,
		decide: func(held []claim.Claim) (decision, error) {
			for _, earlier := range []*gate.Signal{st.Subject(subject).EndedBy, held[0].Sent()} {
				if withdraws(earlier) {
					return decision{earlier: earlier}, nil
				}
			}
			refs := envelope.Refs{InReplyTo: subject.ID, SubjectDigest: subject.Env.Digest()}
			d, err := s.draft(subject.To, envelope.Withdrawal(subject.ID, reason), refs)
			if s.keepAfter(&d, subject.SentAt); held[0].Signal != nil {
				s.keepAfter(&d, held[0].Signal.SentAt)
			}
			if terms := subject.Terms(); terms != nil {
				d = d.Closing([]string{terms.Digest()})
			}
			return decision{draft: d}, err
		},
	})
}
