package flyway

import (
	"context"
	"net/http"

	"github.com/murmurations-ai/flyway-go/transport/webhook"
)

// Handler takes signals at POST /flyway/inbox and serves our two identity files,
// under any prefix. It stores a signal only if it passes the gate.
//
// onSignal, which may be nil, is called once the signal is durable, and the
// sender hears of success only if it returns nil. So it is called at least once
// for every signal whose sender keeps resending, and may be called again for the
// same one. [Murmuration.Waiting] has whatever is still unanswered.
func (m *Murmuration) Handler(onSignal func(context.Context, *Signal) error) http.Handler {
	return webhook.NewHandler(webhook.HandlerOptions{Store: m.opts.Store, Inbox: m.box, OnSignal: onSignal, Logger: m.opts.Logger})
}
