package cli

import (
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// withReadiness answers /readyz, and passes any other request on. Anyone can ask, and a probe
// is a write. So one probe serves for a second, and only the log hears why it failed.
func withReadiness(next http.Handler, probe func(context.Context) error, log *slog.Logger) http.Handler {
	var failing atomic.Bool
	everySecond := &rate.Sometimes{Interval: time.Second}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/readyz" {
			next.ServeHTTP(w, r)
			return
		}
		everySecond.Do(func() {
			// A client that hangs up must not fail the probe for the others.
			ctx := context.WithoutCancel(r.Context())
			err := probe(ctx)
			switch failed := failing.Swap(err != nil); {
			case err != nil && !failed:
				log.ErrorContext(ctx, "not ready", "error", err)
			case err == nil && failed:
				log.InfoContext(ctx, "ready again")
			}
		})
		w.Header().Set("Cache-Control", "no-store")
		if failing.Load() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		}
	})
}
