package webhook

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// HandlerOptions configure [NewHandler].
type HandlerOptions struct {
	// Store holds the identity to publish. It is required.
	Store store.Store
	// Inbox judges and stores signals. It is required.
	Inbox *inbox.Box
	// OnSignal, if set, is called once a signal is durable, and again each time it
	// is posted, perhaps concurrently, but not for a notice. Anyone who has seen a signal can
	// post it, so a repeat must do no harm. The sender gets a 2xx only after a call returned
	// nil, and otherwise 503. The sender waits 10 seconds at most, so queue slow work.
	OnSignal func(context.Context, *inbox.Signal) error
	// Logger gets a line for each new signal, and the causes of failure that we do not
	// tell senders: at most ten lines a minute of each kind. If nil, nothing is logged.
	Logger *slog.Logger
	// OnRefusal, if set, is called for each signal that the gate refuses, before its
	// sender is told. Anyone can cause a call, and many at once: keep it quick, and
	// bound what it keeps.
	OnRefusal func(context.Context, Knock)
	// OnAnswer, if set, is called once for every request, when its answer has been
	// written. The same advice holds.
	OnAnswer func(context.Context, Answer)
	// Allowance is how many new signals each peer may send at once, and again in each
	// hour: 2,000 if zero, and any number if negative. Beyond it the answer is 429,
	// unless the signal ends an agreement or a proposal.
	Allowance int
	// Budget bounds what requests can cost. If nil, the handler has one of its own.
	Budget *Budget
	// BodyTimeout is how long a request's body may take to arrive: 20 seconds if
	// not positive. A server's shorter ReadTimeout still holds.
	BodyTimeout time.Duration
}

// NewHandler returns a handler for the paths that end in one of these, so it can
// be mounted under any prefix, stripped or not:
//
//	POST      /flyway/inbox, or the path of the inbox URL that we advertise
//	GET, HEAD /did.json, which includes /.well-known/did.json
//	GET, HEAD /flyway/entity-statement.json and /flyway/profile.json
//	GET, HEAD /flyway/key-history.json, and its vouch lists in /flyway/key-history/
//
// It serves no other record. It bounds what a request can cost from the moment
// it is called; TLS, and connections that send no request, are the server's job.
// NewHandler panics if a required option is nil.
func NewHandler(opts HandlerOptions) http.Handler {
	if opts.Store == nil || opts.Inbox == nil {
		panic("webhook: NewHandler needs a Store and an Inbox")
	}
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.Budget = cmp.Or(opts.Budget, new(Budget))
	opts.Allowance = cmp.Or(opts.Allowance, limits.Allowance)
	if opts.BodyTimeout <= 0 {
		opts.BodyTimeout = limits.BodyTimeout
	}
	return &handler{opts, peers.New(opts.Store, peers.Options{})}
}

type handler struct {
	HandlerOptions
	// registry verifies our identity again only when it has changed.
	registry *peers.Registry
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{handler: h, w: w, r: r}
	x.serve()
	if h.OnAnswer != nil {
		h.OnAnswer(r.Context(), x.answer)
	}
}

func (x *exchange) serve() {
	route := routeOf(x.r.URL)
	name, published := publishedAt(route)
	switch {
	case strings.HasSuffix(route, "/flyway/inbox"):
		if x.allowMethods(http.MethodPost) {
			x.receive()
		}
	case published:
		// A resolver may run in a browser, and these files are public.
		x.w.Header().Set("Access-Control-Allow-Origin", "*")
		if x.allowMethods(http.MethodGet, http.MethodHead) {
			x.publish(name)
		}
	case x.r.Method == http.MethodPost:
		x.receiveIfAdvertised(route)
	default:
		x.notFound()
	}
}

// routeOf returns a URL's path without doubled or trailing slashes. It puts back the
// leading slash, which stripping a prefix may have taken.
func routeOf(u *url.URL) string { return path.Clean("/" + u.Path) }

// receiveIfAdvertised takes signals wherever we have told peers to post them.
// A proxy or a router may have stripped the start of that path.
func (x *exchange) receiveIfAdvertised(route string) {
	identity, err := x.registry.Self(x.r.Context())
	if err != nil {
		x.fail(http.StatusInternalServerError, "the identity could not be read", err)
		return
	}
	u, err := url.Parse(identity.InboxURL())
	if err != nil || u.Host == "" || !strings.HasSuffix(routeOf(u), route) {
		x.notFound()
		return
	}
	x.receive()
}

func (x *exchange) notFound() {
	x.problem(http.StatusNotFound, codeNotFound, "signals are posted to a path that ends in /flyway/inbox")
}

// allowMethods reports whether the request has one of these methods. If not, it answers 405.
func (x *exchange) allowMethods(methods ...string) bool {
	if slices.Contains(methods, x.r.Method) {
		return true
	}
	x.w.Header().Set("Allow", strings.Join(methods, ", "))
	x.problem(http.StatusMethodNotAllowed, codeMethod, "use "+strings.Join(methods, " or "))
	return false
}
