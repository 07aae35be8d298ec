package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// The problem codes that are not the gate's.
const (
	codeConflict    = "conflict"
	codeUnavailable = "unavailable"
	codeIncomplete  = "incomplete-body"
	codeNotFound    = "not-found"
	codeMethod      = "method-not-allowed"
)

// HandlerOptions configure [NewHandler].
type HandlerOptions struct {
	// Store holds the identity to publish. It is required.
	Store store.Store
	// Inbox judges and stores signals. It is required.
	Inbox *inbox.Box
	// OnSignal, if set, is called once a signal is durable, and again each time it
	// is posted, perhaps concurrently. Anyone who has seen a signal can post it, so
	// a repeat must do no harm. The sender gets a 2xx only after a call returned
	// nil, and otherwise 503. It waits 10 seconds at most: queue slow work.
	OnSignal func(context.Context, *inbox.Signal) error
	// Logger gets the causes that are kept from senders. If nil, nothing is logged.
	Logger *slog.Logger
}

// NewHandler returns a handler for the paths that end in one of these, so it can
// be mounted under any prefix, stripped or not:
//
//	POST      /flyway/inbox
//	GET, HEAD /did.json, which includes /.well-known/did.json
//	GET, HEAD /flyway/entity-statement.json
//
// It serves no other record. Timeouts, TLS and rate limits are the server's job.
// NewHandler panics if a required option is nil.
func NewHandler(opts HandlerOptions) http.Handler {
	if opts.Store == nil || opts.Inbox == nil {
		panic("webhook: NewHandler needs a Store and an Inbox")
	}
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	return &handler{opts}
}

type handler struct{ HandlerOptions }

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Stripping a prefix that ends in a slash leaves none in front.
	path := "/" + r.URL.Path
	document := strings.HasSuffix(path, "/did.json")
	switch {
	case strings.HasSuffix(path, "/flyway/inbox"):
		if allow(w, r, http.MethodPost) {
			h.receive(w, r)
		}
	case document, strings.HasSuffix(path, "/flyway/entity-statement.json"):
		if allow(w, r, http.MethodGet, http.MethodHead) {
			h.publish(w, r, document)
		}
	default:
		problem(w, r, http.StatusNotFound, codeNotFound, "signals are posted to a path that ends in /flyway/inbox")
	}
}

func allow(w http.ResponseWriter, r *http.Request, methods ...string) bool {
	if slices.Contains(methods, r.Method) {
		return true
	}
	w.Header().Set("Allow", strings.Join(methods, ", "))
	problem(w, r, http.StatusMethodNotAllowed, codeMethod, "use "+strings.Join(methods, " or "))
	return false
}

func (h *handler) publish(w http.ResponseWriter, r *http.Request, wantDocument bool) {
	identity, err := peers.ReadIdentity(r.Context(), h.Store)
	if err != nil {
		h.fail(w, r, http.StatusInternalServerError, "the identity could not be read", err)
		return
	}
	document, file := identity.Files()
	if wantDocument {
		file = document
	}
	w.Header().Set("Cache-Control", "no-cache")
	reply(w, r, http.StatusOK, "application/json", file)
}

func (h *handler) receive(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	data, err := readBody(w, r)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		h.refuse(w, r, &inbox.Refusal{Code: inbox.ErrTooLarge, Detail: fmt.Sprintf("the limit is %d bytes", envelope.MaxSize)})
		return
	}
	if err != nil {
		h.Logger.InfoContext(ctx, "a signal did not arrive whole", "error", err)
		problem(w, r, http.StatusBadRequest, codeIncomplete, "the request's body did not arrive whole")
		return
	}
	signal, stored, err := h.Inbox.Receive(ctx, data)
	if refusal, ok := errors.AsType[*inbox.Refusal](err); ok {
		h.refuse(w, r, refusal)
		return
	}
	if errors.Is(err, inbox.ErrConflict) {
		h.Logger.WarnContext(ctx, "signal refused", "code", codeConflict, "detail", err.Error())
		problem(w, r, http.StatusConflict, codeConflict, inbox.ErrConflict.Error())
		return
	}
	if err != nil {
		h.fail(w, r, http.StatusInternalServerError, "the signal could not be judged or stored", err)
		return
	}
	from, id := signal.From().String(), signal.ID()
	h.Logger.InfoContext(ctx, "signal received", "from", from, "id", id, "kind", string(signal.Kind()), "new", stored)
	if h.OnSignal != nil {
		if err := h.OnSignal(ctx, signal); err != nil {
			h.fail(w, r, http.StatusServiceUnavailable, "the signal is stored, but has not been handled", err, "from", from, "id", id)
			return
		}
	}
	status := http.StatusOK
	if stored {
		status = http.StatusCreated
	}
	reply(w, r, status, "application/json", codec.JSON(jsonv.Texts("from", from, "id", id)))
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > envelope.MaxSize {
		return nil, &http.MaxBytesError{Limit: envelope.MaxSize}
	}
	return io.ReadAll(http.MaxBytesReader(w, r.Body, envelope.MaxSize))
}

func (h *handler) refuse(w http.ResponseWriter, r *http.Request, refusal *inbox.Refusal) {
	// Only the details that speak of the sender's own signal go back to it. The
	// others may name our records, or quote the store.
	status, detail, level := http.StatusUnprocessableEntity, refusal.Detail, slog.LevelInfo
	switch refusal.Code {
	case inbox.ErrMalformed, inbox.ErrBadSignature, inbox.ErrBeforeRecognition,
		inbox.ErrInvalidBody, inbox.ErrSubjectMismatch, inbox.ErrBeforeSubject:
	case inbox.ErrTooLarge:
		status = http.StatusRequestEntityTooLarge
	case inbox.ErrWrongRecipient, inbox.ErrUnrecognizedSender:
		status = http.StatusForbidden
	case inbox.ErrBadRecognition:
		status, detail, level = http.StatusForbidden, "our recognition of the sender does not hold", slog.LevelWarn
	case inbox.ErrUnknownSubject:
		detail = "it answers no valid signal that we sent"
	default:
		detail = ""
	}
	h.Logger.Log(r.Context(), level, "signal refused", "code", string(refusal.Code), "detail", refusal.Detail)
	problem(w, r, status, string(refusal.Code), detail)
}

// fail is for a fault of ours. Only the log gets the cause.
func (h *handler) fail(w http.ResponseWriter, r *http.Request, status int, what string, cause error, attrs ...any) {
	h.Logger.With(attrs...).ErrorContext(r.Context(), what, "error", cause)
	problem(w, r, status, codeUnavailable, what)
}

// problem leaves out "type", which then means about:blank: the title is the status.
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
