package actions

import (
	"context"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/drafts"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/rules"
	"github.com/murmurations-ai/flyway-go/internal/signing"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/internal/wire"
	"github.com/murmurations-ai/flyway-go/people"
)

// This file says what each action asks our people to approve, and makes a draft's call again.

// Redo makes the call of a draft of signals.
func Redo(ctx context.Context, s *outbox.Sender, c drafts.Call) (Signed, error) {
	var subject *gate.Signal
	if ref := c.Subject; c.Verb != drafts.Withdraw && ref != (drafts.Signal{}) {
		var err error
		if subject, err = records.Valid(s.LookUp(ctx, ref.From, ref.To, ref.ID)); err != nil {
			return Signed{}, records.Stale("signal", ref.ID, err)
		}
	}
	switch c.Verb {
	case drafts.Propose:
		p, err := c.Proposal.Read()
		if err != nil {
			return Signed{}, err
		}
		return Propose(ctx, s, c.To, subject, p)
	case drafts.Respond:
		answer := envelope.Response{Decision: c.Decision, Reason: c.Reason, Concerns: c.Concerns, Custom: c.Custom}
		return Respond(ctx, s, subject, answer, c.Force)
	case drafts.Withdraw:
		return Withdraw(ctx, s, c.Subject.ID, c.Reason)
	case drafts.Exit:
		e := envelope.Exit{TargetType: c.TargetType, Target: c.Target, Reason: c.Reason, Custom: c.Custom}
		return Leave(ctx, s, c.To, e)
	default:
		return Signed{}, c.Verb.Unknown()
	}
}

// approveCoSigning adds the approvals to a co-signature that the rules allow. need has the call and the
// terms, and others has the drafts of any copies that are still to come.
func (c *coSigner) approveCoSigning(
	ctx context.Context, g *thread.Graph, need *drafts.Need, allowed *rules.CoSigning, others []envelope.Draft,
) (err error) {
	// Our next vouch list will hold their digest, and so would vouch for a signal with that digest too.
	if c.UnderRule() {
		if fields := need.Terms.Map(); fields["from"] != nil && fields["signature"] != nil {
			return fmt.Errorf(`%w: terms with the fields "from" and "signature" could also pass for a signal of `+
				"ours, which nobody has approved; they need other names for those fields", inbox.ErrNotAllowed)
		}
	}
	need.Statement = people.Statement{Act: people.CoSign, Digest: need.Terms.Digest()}
	need.Withdraws = consent.IDs(allowed.WithdrawFirst)
	if ref, _ := need.Terms.Amends(); g.Agreement(ref.Digest) != nil {
		need.Parent = g.Agreement(ref.Digest).Terms
	}
	allowed.Draft, err = c.WithApprovals(ctx, need, allowed.Draft, others...)
	return err
}

// need starts what a round asks for, given the body of one of its copies as that is drafted.
func (r *round) need(drafted envelope.Body) (*drafts.Need, error) {
	p := r.asked
	p.Agreement = envelope.FinalTerms(drafted)
	need := &drafts.Need{Terms: p.Agreement, Undated: r.asked.Agreement}
	for _, c := range r.copies {
		need.Told = append(need.Told, c.to)
	}
	held, err := drafts.Final(p)
	need.Call = drafts.Call{Verb: drafts.Propose, To: need.Told, Subject: drafts.Named(r.tension), Proposal: held}
	return need, err
}

// approveCopy adds the approvals to a copy of a final directive or project. They are of all its copies.
func (r *round) approveCopy(ctx context.Context, d envelope.Draft) (envelope.Draft, error) {
	others := r.takeUnchecked()
	if !r.UnderRule() || !gate.IsFinal(d.Body) {
		return d, r.CheckFit(ctx, others...)
	}
	need, err := r.need(d.Body)
	if err != nil {
		return d, err
	}
	copies, err := r.copyDigests(ctx)
	if err != nil {
		return d, err
	}
	for i := range others {
		others[i] = wire.AmongCopies(others[i], copies)
	}
	need.Statement = people.Statement{Act: people.Propose, Digest: wire.DigestOfCopies(copies)}
	return r.WithApprovals(ctx, need, wire.AmongCopies(d, copies), others...)
}

// copyDigests returns the sorted digests of the round's copies, as their recipients will work them out.
func (r *round) copyDigests(ctx context.Context) ([]string, error) {
	for _, d := range r.planned[len(r.digests):] {
		env, err := envelope.Seal(ctx, signing.RehearseDry(nil), r.Trust.Self().Key().ID, d)
		if err != nil {
			return nil, err
		}
		r.digests = append(r.digests, wire.CopyDigest(env))
	}
	return slices.Sorted(slices.Values(r.digests)), nil
}

// need starts what an answer asks for.
func (r *responder) need() *drafts.Need {
	subject, body := r.answer.Subject, r.answer.Body
	return &drafts.Need{
		Call: drafts.Call{
			Verb: drafts.Respond, Subject: drafts.Named(subject),
			Decision: body.Decision, Reason: body.Reason, Concerns: body.Concerns, Custom: body.Custom, Force: r.force,
		},
		Told: []did.DID{subject.From}, Subject: subject, Terms: r.answer.CoSigns(),
	}
}

// approveAnswer is the step for an answer that co-signs nothing. Only two such need approvals:
// the accept of a final directive or project, and an answer of exit to final terms, which ends them.
func (r *responder) approveAnswer(ctx context.Context, d envelope.Draft) (envelope.Draft, error) {
	need, subject, decision := r.need(), r.answer.Subject, r.answer.Body.Decision
	if decision == envelope.Withdraw && subject.Terms() != nil {
		need.Call.Closes = []string{subject.Terms().Digest()}
		return d, approveEnding(ctx, r.Sender, need, d)
	}
	statement, binds := gate.Accepting("", subject)
	if decision != envelope.Accept || !binds {
		return d, nil
	}
	need.Statement = statement
	return r.WithApprovals(ctx, need, d)
}

// approveEnding is the step for an ending. Its approvals stay with us, since a signed ending always counts.
// Nobody is asked to approve if the signer cannot take one of the drafts.
func approveEnding(ctx context.Context, s *outbox.Sender, need *drafts.Need, all ...envelope.Draft) error {
	if err := s.CheckFit(ctx, all...); err != nil {
		return err
	}
	need.Statement.Act = people.End
	_, err := s.Approved(need)
	return err
}

// approveWithdrawal is the step for the withdrawal of a subject, which a person has named by id.
func approveWithdrawal(
	ctx context.Context, s *outbox.Sender, g *thread.Graph, subject *gate.Signal, id, reason string,
) error {
	if subject.Terms() == nil {
		return nil
	}
	call := drafts.Call{
		Verb: drafts.Withdraw, Subject: drafts.Signal{ID: id}, Reason: reason,
		Closes: []string{subject.Terms().Digest()},
	}
	told := g.Agreement(subject.Terms().Digest()).Others()
	return approveEnding(ctx, s, &drafts.Need{Call: call, Told: told, Subject: subject})
}

// approve is the step for all the exits of one call. People approve the closing of what we have
// signed. Otherwise a peer could spoil their approvals, by offering us further terms.
func (l *leaver) approve(ctx context.Context) error {
	if l.approved || !l.UnderRule() && !l.MayNotFit() {
		return nil
	}
	e, foreseen := l.asked, &leaver{Sender: l.Sender, plan: l.plan}
	if foreseen.plan == nil {
		if err := foreseen.foreseeFromPeers(ctx, l.named, e); err != nil {
			return err
		}
	}
	need := &drafts.Need{Told: slices.Clone(l.named), Call: drafts.Call{
		Verb: drafts.Exit, To: l.named, TargetType: e.TargetType, Target: e.Target, Reason: e.Reason, Custom: e.Custom,
		Closes: consent.Digests(consent.Keep(foreseen.plan.Closed, (*consent.Agreement).Signed)),
	}}
	for _, a := range foreseen.plan.Closed {
		for _, peer := range a.Others() {
			if !slices.Contains(need.Told, peer) {
				need.Told = append(need.Told, peer)
			}
		}
	}
	exits, err := foreseen.foreseeExits()
	if err == nil {
		err = approveEnding(ctx, l.Sender, need, exits...)
	}
	l.approved = err == nil
	return err
}
