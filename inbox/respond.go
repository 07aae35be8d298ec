package inbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// ErrAnswered matches an [*AnsweredError].
var ErrAnswered = errors.New("already answered")

// An AnsweredError means that we have answered the subject before.
type AnsweredError struct {
	// Response is the answer that stands. It is in the outbox.
	Response *Signal
	// Unfinished is whether the call that made Response may have been cut short
	// before it delivered: this call repeats it, or had to record it.
	Unfinished bool
}

func (e *AnsweredError) Error() string {
	_, subject := e.Response.Refs().Subject()
	return fmt.Sprintf("%s is already answered, with %s in %s", subject, e.Response.decision(), e.Response.ID())
}

// Unwrap returns [ErrAnswered].
func (e *AnsweredError) Unwrap() error { return ErrAnswered }

// RespondOptions are the choices in responding.
type RespondOptions struct {
	// Force answers a subject again. The latest answer counts, except that only
	// an exit ends an agreement that we have accepted.
	Force bool
}

// Respond signs an answer to a peer's tension or proposal, which it verifies
// again, and writes it to the outbox. Accepting a final agreement co-signs it.
//
// Of racing calls one answers, and the others get an [*AnsweredError]. A call
// that was interrupted is finished by the next.
func (b *Box) Respond(ctx context.Context, signer sign.Signer, subject *Signal, r envelope.Response, opts RespondOptions) (*Signal, error) {
	s, subject, err := b.senderOn(ctx, signer, subject)
	if err != nil {
		return nil, err
	}
	a := answer{sender: s, subject: subject, body: r, force: opts.Force}
	a.refs = envelope.Refs{InReplyTo: subject.ID(), SubjectDigest: subject.env.Digest()}
	switch subject.Kind() {
	case envelope.KindTension:
		a.refs.TensionID = subject.ID()
	case envelope.KindProposal:
		a.refs.ProposalID = subject.ID()
	default:
		return nil, fmt.Errorf("%w: only a tension or a proposal takes a response, and %s is of the kind %s", ErrNotAllowed, subject.ID(), subject.Kind())
	}
	if r.Decision == envelope.Accept {
		a.terms = envelope.FinalTerms(subject.body)
	}
	return untilClaimed(func() (*Signal, error) { return a.try(ctx) })
}

type answer struct {
	*sender
	subject *Signal
	body    envelope.Response
	refs    envelope.Refs
	terms   *agreement.Terms // set if the answer co-signs
	force   bool
}

func (a answer) draftAfter(follows ...*Signal) (envelope.Draft, error) {
	d, err := a.draft(a.body, a.refs, append(follows, a.subject)...)
	d.Accepts = a.terms
	return d, err
}

func (a answer) try(ctx context.Context) (*Signal, error) {
	// A mistake is reported first, before an interrupted answer is finished.
	d, err := a.draftAfter()
	if err == nil {
		err = d.Validate(a.trust.Self().Key().ID)
	}
	if err != nil {
		return nil, err
	}
	var lock, lastExit claim
	if a.terms != nil {
		if lock, err = a.claims.settled(ctx, agreementClaim(a.terms.ID())); err != nil {
			return nil, err
		}
		if lastExit, err = a.claims.read(ctx, exitClaim(a.to)); err != nil {
			return nil, err
		}
	}
	previous, err := a.claims.settled(ctx, answerClaim(a.to, a.subject.ID()))
	if err != nil {
		return nil, err
	}
	// Accepting the same proposal again signs the same terms, so it needs no new lock.
	locked := lock.signal != nil && lock.signal.answers(a.subject) && a.sameSubject(lock.signal)
	if locked && (previous.signal == nil || lock.finished) {
		previous.signal, previous.finished = lock.signal, lock.finished
	}
	if previous.signal != nil {
		repeats := a.repeats(previous.signal)
		if repeats && previous.finished {
			return previous.signal, nil
		}
		if !a.force {
			return nil, &AnsweredError{previous.signal, previous.finished || repeats && previous.data != nil}
		}
	}
	needsLock := a.terms != nil && !locked
	if needsLock {
		if err := a.checkIDFree(ctx, a.terms.ID(), lock.signal); err != nil {
			return nil, err
		}
	}
	if d, err = a.draftAfter(previous.signal, lastExit.signal); err != nil {
		return nil, err
	}
	signal, err := a.seal(ctx, d)
	if err != nil {
		return nil, err
	}
	if needsLock {
		if lock, err = a.claims.take(ctx, lock, signal, previous.id()); err != nil {
			return nil, err
		}
	}
	if _, err := a.claims.take(ctx, previous, signal, ""); err != nil {
		if needsLock && errors.Is(err, store.ErrChanged) {
			// Another answer won, and our co-signature must not lie about.
			err = errors.Join(err, a.claims.release(ctx, lock))
		}
		return nil, err
	}
	return a.record(ctx, signal)
}

func (a answer) sameSubject(earlier *Signal) bool {
	digest := earlier.Refs().SubjectDigest
	return digest == "" || digest == a.refs.SubjectDigest
}

func (a answer) repeats(earlier *Signal) bool {
	r, _ := earlier.body.(envelope.Response)
	return a.sameSubject(earlier) && r.Decision == a.body.Decision && r.Reason == a.body.Reason &&
		r.TransferTo == a.body.TransferTo && slices.Equal(r.Concerns, a.body.Concerns)
}
