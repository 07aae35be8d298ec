package flyway

import (
	"context"
	"log/slog"
)

// namingTenant returns a logger that adds our DID to each line, so that murmurations can
// share one. It returns nil for nil.
func namingTenant(log *slog.Logger, self *DID) *slog.Logger {
	if log == nil {
		return nil
	}
	if _, done := log.Handler().(tenantLog); done {
		return log
	}
	return slog.New(tenantLog{log.Handler(), self})
}

// A tenantLog looks at the DID for each line, since the logger is handed out before our
// identity has been read.
type tenantLog struct {
	slog.Handler
	self *DID
}

func (l tenantLog) Handle(ctx context.Context, r slog.Record) error {
	if !l.self.IsZero() {
		r = r.Clone()
		r.AddAttrs(slog.String("tenant", l.self.String()))
	}
	return l.Handler.Handle(ctx, r)
}

func (l tenantLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return tenantLog{l.Handler.WithAttrs(attrs), l.self}
}

func (l tenantLog) WithGroup(name string) slog.Handler {
	return tenantLog{l.Handler.WithGroup(name), l.self}
}
