package webhook

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

// receive takes a signal in three steps:
//
//  1. Its body is read into a share of the budget.
//  2. It waits for its turn, and the gate judges it. Until then it may be shed,
//     which means dropped with a 503 to make room for others.
//  3. It is answered. A signal keeps its share while OnSignal runs. A refusal
//     gives it back first, so that a slow OnRefusal cannot fill the budget.
func (h *handler) receive(w http.ResponseWriter, r *http.Request) {
	ctx, share := h.Budget.open(r.Context())
	defer share.close()
	weight, err := h.readBody(ctx, w, r, share)
	if err != nil {
		share.close()
		h.answerUnread(w, r, err)
		return
	}

	var signal *inbox.Signal
	var stored bool
	var knock *Knock
	judge := func(body []byte) {
		signal, stored, err = h.Inbox.Receive(r.Context(), body)
		// A refusal refers to the parsed body, which can be large. Keep only a small
		// summary, so that the memory is free when this turn ends.
		if refusal, ok := errors.AsType[*inbox.Refusal](err); ok {
			knock = new(knockOf(r, refusal))
			err = nil
		}
	}
	if cause := share.parseInTurn(ctx, weight, judge); cause != nil {
		h.turnAway(w, r, cause)
		return
	}

	switch {
	case knock != nil:
		share.close()
		h.refuse(w, r, *knock)
	case errors.Is(err, inbox.ErrConflict):
		h.logLimited(ctx, slog.LevelWarn, "signal refused", codeConflict, "detail", err.Error())
		problem(w, r, http.StatusConflict, codeConflict, inbox.ErrConflict.Error())
	case errors.Is(err, context.Canceled) && r.Context().Err() != nil:
		h.turnAway(w, r, err)
	case err != nil:
		h.fail(w, r, http.StatusInternalServerError, "the signal could not be judged or stored", err)
	default:
		h.accept(w, r, signal, stored)
	}
}

// answerUnread answers a request whose body could not be read, for the reason err.
func (h *handler) answerUnread(w http.ResponseWriter, r *http.Request, err error) {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		detail := fmt.Sprintf("the limit is %d bytes", envelope.MaxSize)
		h.refuse(w, r, Knock{Code: inbox.ErrTooLarge, Detail: detail, RemoteAddr: r.RemoteAddr})
	case errors.Is(err, errShed):
		h.turnAway(w, r, err)
	default:
		h.logLimited(r.Context(), slog.LevelInfo, "a signal did not arrive whole", "", "error", err)
		// A sender tries again after a 408, and not after a 400.
		if errors.Is(err, errSlowBody) || errors.Is(err, os.ErrDeadlineExceeded) {
			problem(w, r, http.StatusRequestTimeout, codeIncomplete, errSlowBody.Error())
		} else {
			problem(w, r, http.StatusBadRequest, codeIncomplete, "the request's body did not arrive whole")
		}
	}
}

// accept tells the application of a signal that is on file, and then answers its sender.
// stored is whether the signal is new.
func (h *handler) accept(w http.ResponseWriter, r *http.Request, signal *inbox.Signal, stored bool) {
	ctx := r.Context()
	from, id := signal.From().String(), signal.ID()
	status := http.StatusOK
	attrs := []any{"from", from, "id", id, "kind", string(signal.Kind()), "new", stored}
	if stored {
		status = http.StatusCreated
		h.Logger.InfoContext(ctx, "signal received", attrs...)
	} else {
		h.logLimited(ctx, slog.LevelInfo, "signal received", "", attrs...) // anyone can repeat one
	}
	// A notice is flyway's own business, and asks nothing of the application.
	if h.OnSignal != nil && signal.Kind() != envelope.KindNotice {
		if err := h.OnSignal(ctx, signal); err != nil {
			const what = "the signal is stored, but has not been handled"
			h.fail(w, r, http.StatusServiceUnavailable, what, err, "from", from, "id", id)
			return
		}
	}
	reply(w, r, status, "application/json", codec.JSON(jsonv.Texts("from", from, "id", id)))
}
