package webhook

import (
	"net/http"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// An Answer is what the handler told one request. It is small, and may be kept.
type Answer struct {
	// Status is the HTTP status.
	Status int
	// Code is empty for a 2xx. Otherwise it is one of the gate's, or "conflict", "rate-limited",
	// "unavailable", "incomplete-body", "not-found" or "method-not-allowed".
	Code inbox.Code
	// From is the sender that the signal names, or zero if the request had none that was
	// parsed. Anyone can name any: it is verified only if Status is 2xx, 409 or 429, or New is set.
	From did.DID
	// New is whether this request stored the signal. Status is then 201, or 503 if OnSignal failed.
	New bool
}

// An exchange is one request, with its answer so far.
type exchange struct {
	*handler
	w      http.ResponseWriter
	r      *http.Request
	answer Answer
	// verified is whether the gate has passed the signal, and so answer.From.
	verified bool
}
