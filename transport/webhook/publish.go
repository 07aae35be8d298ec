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
func (x *exchange) publish(name string) {
	ctx, share := x.Budget.open(x.r.Context())
	defer share.close()
	ctx, cancel := context.WithTimeoutCause(ctx, limits.TurnTimeout, errShed)
	defer cancel()
	weight := limits.KeyFileWeight
	if isIdentity(name) {
		weight = limits.LeastWeight
	}
	var file []byte
	var err error
	cause := share.inTurn(ctx, x.Budget.lanes.forFiles(), weight, func() {
		file, err = x.readPublished(x.r.Context(), name)
		// The charge is capped, so that even the smallest budget can serve any file.
		share.grow(min(len(file), limits.Record))
	})
	x.w.Header().Set("Cache-Control", "no-cache")
	switch {
	case cause != nil:
		x.turnAway(cause)
	case !share.setSheddable(true):
		x.turnAway(errShed)
	case errors.Is(err, store.ErrNotFound) && !isIdentity(name):
		x.problem(http.StatusNotFound, codeNotFound, "this identity has published no such file")
	case err != nil:
		x.fail(http.StatusInternalServerError, "the identity could not be read", err)
	default:
		contentType := "application/json"
		if strings.HasPrefix(name, layout.VouchLists+"/") {
			contentType = "text/plain; charset=utf-8"
		}
		interruptible(ctx, http.NewResponseController(x.w).SetWriteDeadline, func() {
			x.reply(http.StatusOK, contentType, file)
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
