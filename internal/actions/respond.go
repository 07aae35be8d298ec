package actions

import (
	"cmp"
	"context"
	"slices"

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
	"github.com/murmurations-ai/flyway-go/internal/wire"
)

// Respond answers a peer's tension or proposal. Accepting final terms co-signs them. If we
// have answered it before, the error is an [*inbox.AnsweredError], unless force is set.
func Respond(
	ctx context.Context, s *outbox.Sender, subject *gate.Signal, body envelope.Response, force bool,
) (Signed, error) {
	subject, err := peersSignal(ctx, s.View, subject)
	if err != nil {
		return Signed{}, err
	}
	answer, err := rules.NewAnswer(subject, body)
	if err != nil {
		return Signed{}, err
	}
	r := &responder{coSigner: coSigner{Sender: s}, answer: answer, force: force}

	// A mistake in the answer is reported before anything about earlier ones.
	d, err := r.draft()
	if err == nil {
		err = cmp.Or(checkParticipants(ctx, s.View, answer.CoSigns()), s.Validate(d))
	}
	if err != nil {
		return Signed{}, err
	}
	signed, err := one(s.Send(ctx, outbox.Request{
		Claims:  append(termsClaims(answer.CoSigns()), layout.AnswerClaim(subject.From, subject.ID)),
		Repeats: answer.Repeats,
		Busy:    r.errBusy,
		Decide:  func(claims []outbox.Claim) (outbox.Decision, error) { return r.decideAnswer(ctx, claims) },
	}))
	signed.Withdrew = r.withdrew
	return signed, err
}

// A responder is one call of Respond.
type responder struct {
	coSigner
	answer rules.Answer
	force  bool
}

func (r *responder) draft() (envelope.Draft, error) {
	subject := r.answer.Subject
	d, err := r.Draft(subject.From, r.answer.Body, r.answer.Refs, subject)
	d.Accepts = r.answer.CoSigns()
	return d, err
}

func (r *responder) errBusy(holder *gate.Signal) error {
	if r.answer.CoSigns() == nil || r.answer.HasSameSubject(holder) {
		return &inbox.AnsweredError{Response: ledger.Public(holder), Pending: true}
	}
	return errBusyCoSigning(holder)
}

// decideAnswer applies the rules. The last of the claims is that of the subject.
func (r *responder) decideAnswer(ctx context.Context, claims []outbox.Claim) (outbox.Decision, error) {
	subject := r.answer.Subject
	sel := ledger.About(subject)
	sel.IDs = slices.Concat(sel.IDs, ledger.IDsOf(subject.Terms()), wire.Line(subject.Env))
	// Without terms, only an earlier answer of ours can stand in the way of anything but an accept.
	sel.OursOnly = subject.Terms() == nil && r.answer.Body.Decision != envelope.Accept
	g, err := ledger.Read(ctx, r.View, sel, append(sentBy(claims), subject)...)
	if err != nil {
		return outbox.Decision{}, err
	}
	previous, err := r.previousAnswer(ctx, g, claims[len(claims)-1].Sent())
	if err != nil {
		return outbox.Decision{}, err
	}
	if previous != nil && !r.force {
		return outbox.Decision{}, &inbox.AnsweredError{
			Response: ledger.Public(previous), Unfinished: r.answer.Repeats(previous),
		}
	}
	if err := r.answer.CheckOpen(g); err != nil {
		return outbox.Decision{}, err
	}

	d, err := r.draft()
	if err != nil {
		return outbox.Decision{}, err
	}
	if previous != nil {
		d.SentAt = record.AfterAll(d.SentAt, g.Now(), previous.SentAt) // the latest answer counts
	}
	if r.answer.CoSigns() == nil {
		if d, err = r.answer.WithoutCoSigning(g, d); err == nil {
			d, err = r.approveAnswer(ctx, d)
		}
		return outbox.Decision{Draft: d}, err
	}
	allowed, err := rules.CoSign(g, r.answer.CoSigns(), d)
	if err != nil {
		return outbox.Decision{}, err
	}
	return r.decide(ctx, g, r.need(), allowed)
}

// previousAnswer returns our latest answer to the subject, or nil. claimed is the answer in
// the subject's claim, which the outbox may have lost, or nil.
func (r *responder) previousAnswer(ctx context.Context, g *thread.Graph, claimed *gate.Signal) (*gate.Signal, error) {
	switch id := g.LatestAnswer(r.answer.Subject); {
	case id == "":
		return nil, nil
	case claimed != nil && claimed.ID == id:
		return claimed, nil
	default:
		return records.ValidOrHeld(r.Gate.Load(ctx, layout.Outbox, r.answer.Subject.From, id, envelope.KindRespond))
	}
}
