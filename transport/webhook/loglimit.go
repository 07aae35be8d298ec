package webhook

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A logLimit bounds the log lines that a stranger can cause. Each kind of line has its
// own allowance, so that a flood of one kind does not hide another.
type logLimit struct {
	mu    sync.Mutex
	kinds map[string]logCount
}

type logCount struct {
	since           time.Time
	logged, skipped int
}

// allow reports whether to log a line, and how many were skipped since the last.
func (l *logLimit) allow(kind string) (ok bool, skipped int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.kinds[kind]
	if now := time.Now(); now.Sub(c.since) >= limits.LogPeriod {
		c.since = now
		c.logged = 0
	}
	ok = c.logged < limits.LogLines
	if ok {
		c.logged++
		skipped = c.skipped
		c.skipped = 0
	} else {
		c.skipped++
	}
	if l.kinds == nil {
		l.kinds = map[string]logCount{}
	}
	l.kinds[kind] = c
	return ok, skipped
}

// logLimited logs a line, unless there have been too many with the same message and code.
// A sender chooses neither of those, so the number of kinds is small.
func (h *handler) logLimited(ctx context.Context, level slog.Level, message, code string, attrs ...any) {
	if !h.Logger.Enabled(ctx, level) {
		return
	}
	ok, skipped := h.Budget.log.allow(message + code)
	if !ok {
		return
	}
	if code != "" {
		attrs = append([]any{"code", code}, attrs...)
	}
	if skipped > 0 {
		attrs = append(attrs, "skipped", skipped)
	}
	h.Logger.Log(ctx, level, message, attrs...)
}
