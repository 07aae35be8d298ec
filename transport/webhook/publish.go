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

// publishedAt returns the record that a route names, if anyone may fetch that.
func publishedAt(route string) (name string, ok bool) {
	switch {
	case strings.HasSuffix(route, "/did.json"):
		return layout.Document, true
	case strings.HasSuffix(route, "/"+layout.Statement):
		return layout.Statement, true
	}
	return layout.OptionalFile(route)
}

func isIdentity(name string) bool { return name == layout.Document || name == layout.Statement }

// publish serves a record. A vouch list is large, so a client that reads slowly
// is charged and shed as one that writes slowly is.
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
		share.grow(min(len(file), limits.Record)) // so that the least budget can serve any file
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
		interruptible(ctx, http.NewResponseController(w).SetWriteDeadline, func() { reply(w, r, http.StatusOK, contentType, file) })
	}
}

// readPublished returns an identity file only if the two of them verify.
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
