package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// ErrAnswered matches an [*AnsweredError].
var ErrAnswered = errors.New("already answered")

// An AnsweredError means that we have answered the subject before, or that another
// call is doing so.
type AnsweredError struct {
	// Response is the answer that stands. It is in the outbox, unless the call that
	// signed it has yet to finish.
	Response *Signal
	// Unfinished is whether this call asked for that same answer, which is in the
	// outbox: the call that gave it may have been cut short before it delivered.
	Unfinished bool

	pending bool
}

func (e *AnsweredError) Error() string {
	_, subject := e.Response.Refs().Subject()
	if decision := e.Response.gated.Decision(); e.pending {
		return fmt.Sprintf("%s is being answered with %s by a call that has not finished; repeat that call, or try again in a minute", subject, decision)
	}
	return fmt.Sprintf("%s is already answered, with %s in %s", subject, e.Response.gated.Decision(), e.Response.ID())
}

// Unwrap returns [ErrAnswered].
func (e *AnsweredError) Unwrap() error { return ErrAnswered }

// RespondOptions are the choices in responding.
type RespondOptions struct {
	// Force answers a subject again. The latest answer counts, but none is taken
	// after we have co-signed terms, or have answered them with exit.
	Force bool
}

// Respond signs an answer to a peer's tension or proposal, which it verifies
// again, and writes it to the outbox. Accepting a final agreement co-signs it,
// and first withdraws any blocked proposal of ours in its line: see [Signal.Withdrew].
// Accepting what is withdrawn or closed is [ErrNotAllowed].
//
// Of racing calls one answers, and the others get an [*AnsweredError]. A call
// that was interrupted is finished by repeating it.
func (b *Box) Respond(ctx context.Context, signer sign.Signer, subject *Signal, r envelope.Response, opts RespondOptions) (*Signal, error) {
	s, theirs, err := b.senderOn(ctx, signer, subject)
	if err != nil {
		return nil, err
	}
	a := answer{sender: s, subject: theirs, body: r, force: opts.Force}
	a.refs = envelope.Refs{InReplyTo: theirs.ID, SubjectDigest: theirs.Env.Digest()}
	switch {
	case theirs.Env.Concludes():
		return nil, fmt.Errorf("%w: %s is a conclusion, which takes no response; conclude the agreement %s instead", ErrNotAllowed, theirs.ID, theirs.Terms().ID())
	case theirs.Kind == envelope.KindTension:
		a.refs.TensionID = theirs.ID
	case theirs.Kind == envelope.KindProposal:
		a.refs.ProposalID = theirs.ID
	default:
		return nil, fmt.Errorf("%w: only a tension or a proposal takes a response, and %s is of the kind %s", ErrNotAllowed, theirs.ID, theirs.Kind)
	}
	if r.Decision == envelope.Accept {
		a.terms = theirs.Terms()
	}
	// A mistake in the answer is reported before anything about earlier ones.
	d, err := a.draftAfter(nil)
	if err == nil {
		err = cmp.Or(a.checkParticipants(ctx, a.terms), a.validate(d))
	}
	if err != nil {
		return nil, err
	}
	signal, err := s.send(ctx, request{
		claims:  append(termsClaims(a.terms), layout.AnswerClaim(theirs.From, theirs.ID)),
		repeats: a.repeats, busy: a.busy,
		decide: func(held []claim.Claim) (decision, error) { return a.decide(ctx, held) },
	})
	return s.result(signal), err
}

type answer struct {
	*sender
	subject *gate.Signal
	body    envelope.Response
	refs    envelope.Refs
	terms   *agreement.Terms // set if the answer co-signs
	force   bool
}

func (a answer) draftAfter(previous *gate.Signal) (envelope.Draft, error) {
	d, err := a.draft(a.subject.From, a.body, a.refs, a.subject)
	if d.Accepts = a.terms; previous != nil {
		a.keepAfter(&d, previous.SentAt)
	}
	return d, err
}

func (a answer) decide(ctx context.Context, held []claim.Claim) (decision, error) {
	var markers []string
	if a.body.Decision == envelope.Accept {
		markers = []string{layout.ExitClaim(a.subject.From), layout.ExitReceived(a.subject.From)}
	}
	terms := a.subject.Terms()
	if untouched, err := a.untouched(ctx, held, markers...); err != nil || untouched && terms == nil {
		d, draftErr := a.draftAfter(nil)
		return decision{draft: d}, cmp.Or(err, draftErr)
	}

	sel := about(a.subject)
	// Without terms, only an earlier answer can stand in the way of anything but an accept.
	sel.ids, sel.answersOnly = slices.Concat(sel.ids, idsOf(terms), a.subject.Env.Line()), terms == nil && a.body.Decision != envelope.Accept
	st, err := a.story(ctx, sel, append(sentBy(held), a.subject)...)
	if err != nil {
		return decision{}, err
	}
	previous, err := a.previous(ctx, st, held[len(held)-1].Sent())
	if err != nil {
		return decision{}, err
	}
	if previous != nil && !a.force {
		return decision{}, &AnsweredError{Response: signalOf(previous), Unfinished: a.repeats(previous)}
	}
	if exit := st.Subject(a.subject).EndedBy; exit != nil && a.body.Decision == envelope.Accept {
		return decision{}, fmt.Errorf("%w: %s can no longer be accepted: %s", ErrNotAllowed, a.subject.ID, endedBy(exit))
	}
	d, err := a.draftAfter(previous)
	switch {
	case err != nil || terms == nil:
	case a.terms != nil:
		err = a.prepareCoSigning(ctx, st, terms, false, &d)
	case st.Agreement(terms.Digest()).Signed():
		err = fmt.Errorf("%w: we have co-signed %s, and no other answer takes that back; to leave it, run: %s",
			ErrNotAllowed, terms.ID(), exitCommand(st.Agreement(terms.Digest())))
	case a.body.Decision == envelope.Withdraw:
		d = d.Closing([]string{terms.Digest()})
	}
	return decision{draft: d}, err
}

// previous returns our latest answer to the subject, or nil.
func (a answer) previous(ctx context.Context, st *story, holder *gate.Signal) (*gate.Signal, error) {
	switch id := st.LatestAnswer(a.subject); {
	case id == "":
		return nil, nil
	case holder != nil && holder.ID == id:
		return holder, nil
	default:
		return validOrHeld(a.gate.Load(ctx, layout.Outbox, a.subject.From, id, envelope.KindRespond))
	}
}

// names reports whether a signal of ours is a response to the subject's id.
func (a answer) names(earlier *gate.Signal) bool {
	kind, id := earlier.Refs.Subject()
	return earlier.Kind == envelope.KindRespond && earlier.To == a.subject.From && kind == a.subject.Kind && id == a.subject.ID
}

func (a answer) repeats(earlier *gate.Signal) bool {
	r, _ := earlier.Body.(envelope.Response)
	// The peer may have swapped the text under that id since.
	sameSubject := a.names(earlier) && cmp.Or(earlier.Refs.SubjectDigest, a.refs.SubjectDigest) == a.refs.SubjectDigest
	return sameSubject && r.Decision == a.body.Decision && r.Reason == a.body.Reason &&
		r.TransferTo == a.body.TransferTo && slices.Equal(r.Concerns, a.body.Concerns)
}

func (a answer) busy(c claim.Claim) error {
	if a.terms == nil || a.names(c.Signal) {
		return &AnsweredError{Response: signalOf(c.Signal), pending: true}
	}
	return busyCoSigning(c)
}

// endedBy says what an exit did, with its sender's reason.
func endedBy(exit *gate.Signal) string {
	verb := "closed"
	if exit.Env.Withdraws() != "" {
		verb = "withdrawn"
	}
	text := fmt.Sprintf("it was %s by the exit %s from %s", verb, exit.ID, exit.From)
	if exit.Reason() != "" {
		text += ", which says " + record.Quote(exit.Reason())
	}
	return text
}
