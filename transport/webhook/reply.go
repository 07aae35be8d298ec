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
	codeConflict    inbox.Code = "conflict"
	codeRateLimited inbox.Code = "rate-limited"
	codeUnavailable inbox.Code = "unavailable"
	codeIncomplete  inbox.Code = "incomplete-body"
	codeNotFound    inbox.Code = "not-found"
	codeMethod      inbox.Code = "method-not-allowed"
)

// refuse tells the application, the log and the sender that the gate refused a signal.
func (x *exchange) refuse(knock Knock) {
	if x.OnRefusal != nil {
		x.OnRefusal(x.r.Context(), knock)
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
	x.logLimited(level, "signal refused", knock.Code, "detail", knock.Detail)
	x.problem(status, knock.Code, detail)
}

// turnAway answers 503 to a request that was shed, or whose client has gone.
func (x *exchange) turnAway(cause error) {
	if errors.Is(cause, context.Canceled) {
		x.logLimited(slog.LevelInfo, "a client left before its answer", "")
	} else {
		x.logLimited(slog.LevelWarn, "a request was shed, because too many are in flight", "")
	}
	x.w.Header().Set("Retry-After", strconv.Itoa(int(limits.RetryAfter.Seconds())))
	x.problem(http.StatusServiceUnavailable, codeUnavailable, "too many requests are in flight")
}

// fail answers a request that failed through a fault of ours. The sender is told what
// failed, and only the log gets the cause.
func (x *exchange) fail(status int, what string, cause error, attrs ...any) {
	x.logLimited(slog.LevelError, what, "", append(attrs, "error", cause)...)
	x.problem(status, codeUnavailable, what)
}

// problem answers with an RFC 9457 body. It has no "type", and the RFC then wants the
// name of the status as its title.
func (x *exchange) problem(status int, code inbox.Code, detail string) {
	x.answer.Code = code
	body := jsonv.Texts("title", http.StatusText(status)).With("status", float64(status)).
		With("code", string(code)).WithText("detail", strings.ToValidUTF8(detail, "\uFFFD"))
	x.reply(status, "application/problem+json", codec.JSON(body))
}

func (x *exchange) reply(status int, contentType string, body []byte) {
	x.answer.Status = status
	x.w.Header().Set("Content-Type", contentType)
	x.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	x.w.Header().Set("X-Content-Type-Options", "nosniff")
	x.w.WriteHeader(status)
	if x.r.Method != http.MethodHead {
		_, _ = x.w.Write(body) // a sender that has gone will send again
	}
}
