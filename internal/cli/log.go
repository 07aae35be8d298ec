package cli

import (
	"context"
	"log/slog"

	"github.com/murmurations-ai/flyway-go/transport"
)

// A commandLog fits the library's log to the command. A server's lines all name its tenant.
// A person at a terminal knows who they are, and is told of a failed delivery in the result.
type commandLog struct {
	slog.Handler
	// serving has the DID that is served, or is empty.
	serving *string
}

func (l commandLog) Handle(ctx context.Context, r slog.Record) error {
	line := slog.NewRecord(r.Time, r.Level, r.Message, r.PC)
	for attr := range r.Attrs {
		if _, undelivered := attr.Value.Any().(*transport.Error); undelivered && *l.serving == "" {
			return nil
		}
		if attr.Key != "tenant" {
			line.AddAttrs(attr)
		}
	}
	if *l.serving != "" {
		line.AddAttrs(slog.String("tenant", *l.serving))
	}
	return l.Handler.Handle(ctx, line)
}

func (l commandLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return commandLog{l.Handler.WithAttrs(attrs), l.serving}
}

func (l commandLog) WithGroup(name string) slog.Handler {
	return commandLog{l.Handler.WithGroup(name), l.serving}
}
