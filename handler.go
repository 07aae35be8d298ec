package flyway

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/transport/webhook"
)

type (
	// A Budget bounds what HTTP requests can cost. Murmurations may share one.
	Budget = webhook.Budget
	// A Knock is a signal that was refused, with what it claimed.
	Knock = webhook.Knock
	// An Answer is what the HTTP handler told one request.
	Answer = webhook.Answer
)

// HandlerOptions configure [Murmuration.HandlerWith]. All are optional.
type HandlerOptions struct {
	// OnSignal is as in [Murmuration.Handler].
	OnSignal func(context.Context, *Signal) error
	// OnRefusal is called for each signal that the gate refuses, before its sender
	// is told. Anyone can cause a call, and many at once: keep it quick, and bound
	// what it keeps.
	OnRefusal func(context.Context, Knock)
	// OnAnswer is called once for every request, when its answer has been written.
	// The same advice holds.
	OnAnswer func(context.Context, Answer)
	// Allowance is how many new signals each peer may send at once, and again in each
	// hour: 2,000 if zero, and any number if negative. Beyond it the answer is 429,
	// unless the signal ends an agreement or a proposal.
	Allowance int
	// Budget is shared with every handler that is given it. If nil, this
	// murmuration has 32 MiB of its own.
	Budget *Budget
	// BodyTimeout is how long a request's body may take to arrive: 20 seconds if
	// not positive.
	BodyTimeout time.Duration
}

// Handler takes signals at POST /flyway/inbox and serves our identity, under any
// prefix. It stores a signal only if it passes the gate. It bounds the memory and
// the work that strangers can cause, and answers 503 beyond that. A peer that sends
// far more than is usual gets 429.
//
// onSignal, which may be nil, is called once the signal is durable, and the
// sender hears of success only if it returns nil. So it is called at least once
// for every valid signal whose sender keeps resending, and may be called again for the
// same one. It is not called for notices. [Murmuration.Waiting] has whatever is unanswered.
func (m *Murmuration) Handler(onSignal func(context.Context, *Signal) error) http.Handler {
	return m.HandlerWith(HandlerOptions{OnSignal: onSignal})
}

// HandlerWith is [Murmuration.Handler] with options.
func (m *Murmuration) HandlerWith(opts HandlerOptions) http.Handler {
	onRefusal := func(ctx context.Context, knock Knock) {
		// The sender may have a key that we have not followed yet. Its id cannot tell:
		// a new key may reuse one, and a stranger can name any.
		if knock.Code == inbox.ErrBadSignature && knock.Unverified != nil {
			m.sawUnknownKey(knock.Unverified.From)
		}
		if opts.OnRefusal != nil {
			opts.OnRefusal(ctx, knock)
		}
	}
	return webhook.NewHandler(webhook.HandlerOptions{
		Store: m.opts.Store, Inbox: m.box, Logger: m.opts.Logger,
		OnSignal: opts.OnSignal, OnRefusal: onRefusal, OnAnswer: opts.OnAnswer, Allowance: opts.Allowance,
		Budget: cmp.Or(opts.Budget, &m.budget), BodyTimeout: opts.BodyTimeout,
	})
}
