package webhook

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// publishedAt returns the name of the record at a route, if it is one that anyone may fetch.
func publishedAt(route string) (name string, ok bool) {
	switch {
	case strings.HasSuffix(route, "/did.json"):
		return layout.Document, true
	case strings.HasSuffix(route, "/"+layout.Statement):
		return layout.Statement, true
	}
	return layout.OptionalFile(route)
}

// isIdentity reports whether a record is one of the two that every identity must have.
func isIdentity(name string) bool { return name == layout.Document || name == layout.Statement }

// publish serves a public record. A vouch list can be large, so the file is charged to
// the budget while it is sent. A slow download can then be shed, as a slow upload can.
func (h *handler) publish(w http.ResponseWriter, r *http.Request, name string) {
	ctx, share := h.Budget.open(r.Context())
	defer share.close()
	ctx, cancel := context.WithTimeoutCause(ctx, limits.TurnTimeout, errShed)
	defer cancel()
	weight := limits.KeyFileWeight
	if isIdentity(name) {
		weight = limits.LeastWeight
	}
	var file []byte
	var err error
	cause := share.inTurn(ctx, h.Budget.lanes.forFiles(), weight, func() {
		file, err = h.readPublished(r.Context(), name)
		// The charge is capped, so that even the smallest budget can serve any file.
		share.grow(min(len(file), limits.Record))
	})
	w.Header().Set("Cache-Control", "no-cache")
	switch {
	case cause != nil:
		h.turnAway(w, r, cause)
	case !share.setSheddable(true):
		h.turnAway(w, r, errShed)
	case errors.Is(err, store.ErrNotFound) && !isIdentity(name):
		problem(w, r, http.StatusNotFound, codeNotFound, "this identity has published no such file")
	case err != nil:
		h.fail(w, r, http.StatusInternalServerError, "the identity could not be read", err)
	default:
		contentType := "application/json"
		if strings.HasPrefix(name, layout.VouchLists+"/") {
			contentType = "text/plain; charset=utf-8"
		}
		interruptible(ctx, http.NewResponseController(w).SetWriteDeadline, func() {
			reply(w, r, http.StatusOK, contentType, file)
		})
	}
}

// readPublished reads a public record. It returns the DID document or the entity
// statement only if the two verify together.
func (h *handler) readPublished(ctx context.Context, name string) ([]byte, error) {
	if !isIdentity(name) {
		return h.Store.Get(ctx, name, limits.KeyHistory)
	}
	identity, err := h.registry.Self(ctx)
	if err != nil {
		return nil, err
	}
	document, statement := identity.Files()
	if name == layout.Document {
		return document, nil
	}
	return statement, nil
}
