package webhook

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// The problem codes that are not the gate's.
const (
	codeConflict    = "conflict"
	codeUnavailable = "unavailable"
	codeIncomplete  = "incomplete-body"
	codeNotFound    = "not-found"
	codeMethod      = "method-not-allowed"
)

// refuse tells the application, the log and the sender that the gate refused a signal.
func (h *handler) refuse(w http.ResponseWriter, r *http.Request, knock Knock) {
	if h.OnRefusal != nil {
		h.OnRefusal(r.Context(), knock)
	}
	// Only the details that speak of the sender's own signal go back to it. The
	// others may name our records, or quote the store.
	detail := knock.Detail
	status := http.StatusUnprocessableEntity
	level := slog.LevelInfo
	switch knock.Code {
	case inbox.ErrMalformed, inbox.ErrBadSignature, inbox.ErrBeforeRecognition,
		inbox.ErrInvalidBody, inbox.ErrSubjectMismatch, inbox.ErrBeforeSubject, inbox.ErrUnapproved:
		// These go back as they are.
	case inbox.ErrTooLarge:
		status = http.StatusRequestEntityTooLarge
	case inbox.ErrWrongRecipient, inbox.ErrUnrecognizedSender:
		status = http.StatusForbidden
	case inbox.ErrBadRecognition:
		status = http.StatusForbidden
		detail = "our recognition of the sender does not hold"
		level = slog.LevelWarn
	case inbox.ErrUnknownSubject:
		detail = "it answers no valid signal that we sent"
	default:
		detail = ""
	}
	h.logLimited(r.Context(), level, "signal refused", string(knock.Code), "detail", knock.Detail)
	problem(w, r, status, string(knock.Code), detail)
}

// turnAway answers 503 to a request that was shed, or whose client has gone.
func (h *handler) turnAway(w http.ResponseWriter, r *http.Request, cause error) {
	if errors.Is(cause, context.Canceled) {
		h.logLimited(r.Context(), slog.LevelInfo, "a client left before its answer", "")
	} else {
		h.logLimited(r.Context(), slog.LevelWarn, "a request was shed, because too many are in flight", "")
	}
	w.Header().Set("Retry-After", strconv.Itoa(int(limits.RetryAfter.Seconds())))
	problem(w, r, http.StatusServiceUnavailable, codeUnavailable, "too many requests are in flight")
}

// fail answers a request that failed through a fault of ours. The sender is told what
// failed, and only the log gets the cause.
func (h *handler) fail(w http.ResponseWriter, r *http.Request, status int, what string, cause error, attrs ...any) {
	h.logLimited(r.Context(), slog.LevelError, what, "", append(attrs, "error", cause)...)
	problem(w, r, status, codeUnavailable, what)
}

// problem answers with an RFC 9457 body. It has no "type", and the RFC then wants the
// name of the status as its title.
func problem(w http.ResponseWriter, r *http.Request, status int, code, detail string) {
	body := jsonv.Texts("title", http.StatusText(status)).With("status", float64(status)).
		With("code", code).WithText("detail", strings.ToValidUTF8(detail, "\uFFFD"))
	reply(w, r, status, "application/problem+json", codec.JSON(body))
}

func reply(w http.ResponseWriter, r *http.Request, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	if r.Method != http.MethodHead {
		_, _ = w.Write(body) // a sender that has gone will send again
	}
}
