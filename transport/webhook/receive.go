package webhook

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// receive takes a signal in three steps:
//
//  1. Its body is read into a share of the budget.
//  2. It waits for its turn, the gate judges it, and it is stored if its sender's
//     allowance has room. An ending for which there is none waits for a second turn.
//     While it waits it may be shed, which means dropped with a 503 to make room for others.
//  3. It is answered. A signal keeps its share while OnSignal runs. A refusal
//     gives it back first, so that a slow OnRefusal cannot fill the budget.
func (x *exchange) receive() {
	ctx, share := x.Budget.open(x.r.Context())
	defer share.close()
	weight, err := x.readBody(ctx, x.w, x.r, share)
	if err != nil {
		share.close()
		x.answerUnread(err)
		return
	}

	var a arrival
	ctx, cancel := context.WithTimeoutCause(ctx, limits.TurnTimeout, errShed)
	defer cancel()
	cause := share.parseInTurn(ctx, weight, func(body []byte) { a.note(x.r, x.judge(&a, body)) })
	if a.wait > 0 && ledger.Gated(a.signal).CarriesEnding() {
		cause = share.inTurn(ctx, x.Budget.allowanceFor(a.signal).endings, 1, func() {
			a.note(x.r, x.keepIfEnding(x.r.Context(), &a))
		})
	}

	switch {
	case cause != nil:
		x.turnAway(cause)
	case a.knock != nil:
		share.close()
		x.refuse(*a.knock)
	case errors.Is(a.err, inbox.ErrConflict):
		x.logLimited(slog.LevelWarn, "signal refused", codeConflict, "detail", a.err.Error())
		x.problem(http.StatusConflict, codeConflict, inbox.ErrConflict.Error())
	case errors.Is(a.err, context.Canceled) && x.r.Context().Err() != nil:
		x.turnAway(a.err)
	case a.err != nil:
		x.fail(http.StatusInternalServerError, "the signal could not be judged or stored", a.err)
	case a.wait > 0:
		x.holdBack(a.wait)
	default:
		x.accept(a.signal, a.stored)
	}
}

// An arrival is what has become of a posted body.
type arrival struct {
	// signal and body are set once the gate has passed it.
	signal *inbox.Signal
	body   []byte
	stored bool
	// wait is how long it will be until its sender's allowance has room, if it has none.
	wait time.Duration
	// knock is the gate's refusal, and err any other failure.
	knock *Knock
	err   error
}

// judge runs the gate on a body, notes who it says it is from, and stores it if it may.
func (x *exchange) judge(a *arrival, body []byte) (err error) {
	if a.signal, err = x.Inbox.Verify(x.r.Context(), body); err != nil {
		x.answer.From = claimedSender(body, err)
		x.records().NoteRefusal(x.r.Context(), err)
		return err
	}
	a.body, x.answer.From, x.verified = body, cloneDID(a.signal.From()), true
	return x.keepIfAllowed(x.r.Context(), a)
}

// claimedSender returns the sender that a body names which did not pass the gate, or zero.
func claimedSender(body []byte, why error) did.DID {
	var claimed *envelope.Envelope
	if refusal, ok := errors.AsType[*inbox.Refusal](why); ok {
		claimed = refusal.Claimed
	} else {
		claimed, _ = envelope.Parse(body) // the store failed, perhaps before it was parsed
	}
	if claimed == nil {
		return did.DID{}
	}
	return cloneDID(claimed.Header().From)
}

// note keeps the error of a turn. A refusal refers to the parsed body, which can be large.
// So only a small summary of it is kept, and the memory is free when the turn ends.
func (a *arrival) note(r *http.Request, err error) {
	if refusal, ok := errors.AsType[*inbox.Refusal](err); ok {
		*a = arrival{knock: new(knockOf(r, refusal))}
	} else {
		a.err = err
	}
}

// answerUnread answers a request whose body could not be read, for the reason err.
func (x *exchange) answerUnread(err error) {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		detail := fmt.Sprintf("the limit is %d bytes", envelope.MaxSize)
		x.refuse(Knock{Code: inbox.ErrTooLarge, Detail: detail, RemoteAddr: x.r.RemoteAddr})
	case errors.Is(err, errShed):
		x.turnAway(err)
	default:
		x.logLimited(slog.LevelInfo, "a signal did not arrive whole", "", "error", err)
		// A sender tries again after a 408, and not after a 400.
		if errors.Is(err, errSlowBody) || errors.Is(err, os.ErrDeadlineExceeded) {
			x.problem(http.StatusRequestTimeout, codeIncomplete, errSlowBody.Error())
		} else {
			x.problem(http.StatusBadRequest, codeIncomplete, "the request's body did not arrive whole")
		}
	}
}

// accept tells the application of a signal that is on file, and then answers its sender.
// stored is whether the signal is new.
func (x *exchange) accept(signal *inbox.Signal, stored bool) {
	ctx := x.r.Context()
	from, id := signal.From().String(), signal.ID()
	status := http.StatusOK
	x.answer.New = stored
	attrs := []any{"id", id, "kind", string(signal.Kind()), "new", stored}
	if stored {
		status = http.StatusCreated
		x.log(slog.LevelInfo, "signal received", attrs...)
	} else {
		x.logLimited(slog.LevelInfo, "signal received", "", attrs...) // anyone can repeat one
	}
	// A notice is flyway's own business, and asks nothing of the application.
	if x.OnSignal != nil && signal.Kind() != envelope.KindNotice {
		if err := x.OnSignal(ctx, signal); err != nil {
			const what = "the signal is stored, but has not been handled"
			x.fail(http.StatusServiceUnavailable, what, err, "id", id)
			return
		}
	}
	x.reply(status, "application/json", codec.JSON(jsonv.Texts("from", from, "id", id)))
}
