package webhook

import (
	"log/slog"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/inbox"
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
func (x *exchange) logLimited(level slog.Level, message string, code inbox.Code, attrs ...any) {
	if !x.Logger.Enabled(x.r.Context(), level) {
		return
	}
	ok, skipped := x.Budget.log.allow(message + string(code))
	if !ok {
		return
	}
	if code != "" {
		attrs = append([]any{"code", string(code)}, attrs...)
	}
	if skipped > 0 {
		attrs = append(attrs, "skipped", skipped)
	}
	x.log(level, message, attrs...)
}

// log logs a line that names the request's sender, if there is one: as "from" if the gate has
// passed its signal, and otherwise as "claimed". A DID is short, and has no control characters.
func (x *exchange) log(level slog.Level, message string, attrs ...any) {
	if from := x.answer.From; x.verified {
		attrs = append([]any{"from", from.String()}, attrs...)
	} else if !from.IsZero() {
		attrs = append([]any{"claimed", from.String()}, attrs...)
	}
	x.Logger.Log(x.r.Context(), level, message, attrs...)
}
