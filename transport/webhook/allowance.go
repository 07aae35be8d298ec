package webhook

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/records"
)

// This file bounds how many signals one peer can have us store. Only a signal that has passed
// the gate gets here, and one that is on file is free. So nobody can spend another's allowance.

// An allowance is what one peer has spent with one murmuration.
type allowance struct {
	mu sync.Mutex
	// whole is when all of it will be available again. Each signal moves that on.
	whole time.Time
	// endings is where the peer's endings queue once it is spent. Judging one may read all
	// that we have with the peer, so they go one at a time, and delay no other peer.
	endings lane
}

// allowanceFor returns the allowance that a signal is charged to.
func (b *Budget) allowanceFor(s *inbox.Signal) *allowance {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.allowances[[2]did.DID{s.From(), s.To()}]
	if a == nil {
		if b.allowances == nil {
			b.allowances = map[[2]did.DID]*allowance{}
		}
		a = &allowance{endings: newLane(1)}
		b.allowances[[2]did.DID{cloneDID(s.From()), cloneDID(s.To())}] = a
	}
	return a
}

// spend charges for one signal, which takes cost to earn back. If too little is left, it
// charges nothing, and returns how long it will be until there is enough.
func (a *allowance) spend(now time.Time, cost time.Duration) (wait time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	// The upper bound is for a clock that was set back.
	spent := min(max(a.whole.Sub(now), 0), limits.AllowancePeriod)
	if wait = spent + cost - limits.AllowancePeriod; wait <= 0 {
		spent += cost
	}
	a.whole = now.Add(spent)
	return max(wait, 0)
}

func (a *allowance) refund(cost time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.whole = a.whole.Add(-cost)
}

func (h *handler) records() *records.Records { return (*records.Records)(h.Inbox) }

// keepIfAllowed stores a valid signal, or else says how long its sender has to wait.
func (h *handler) keepIfAllowed(ctx context.Context, a *arrival) (err error) {
	onFile := false
	if h.Allowance > 0 {
		if onFile, err = records.Exists(ctx, h.records().Store(), a.signal.Path()); err != nil {
			return err
		}
	}
	if onFile || h.Allowance < 0 {
		return h.keep(ctx, a)
	}
	allowance, cost := h.Budget.allowanceFor(a.signal), limits.AllowancePeriod/time.Duration(h.Allowance)
	if a.wait = allowance.spend(h.records().Now(), cost); a.wait > 0 {
		return nil
	}
	if err = h.keep(ctx, a); !a.stored {
		allowance.refund(cost)
	}
	return err
}

// keepIfEnding stores a signal that is over the allowance, if it ends something. Anyone may
// leave at any time, and a party that is not told would go on believing that it is bound.
func (h *handler) keepIfEnding(ctx context.Context, a *arrival) error {
	// A copy of it may have been stored while this one waited.
	admit, err := records.Exists(ctx, h.records().Store(), a.signal.Path())
	if err == nil && !admit {
		admit, err = ledger.WouldEnd(ctx, h.records(), ledger.Gated(a.signal))
	}
	if err != nil || !admit {
		return err
	}
	a.wait = 0
	return h.keep(ctx, a)
}

func (h *handler) keep(ctx context.Context, a *arrival) (err error) {
	a.stored, err = h.records().Keep(ctx, ledger.Gated(a.signal), a.body)
	return err
}

// holdBack answers 429 to a signal that is over its sender's allowance.
func (x *exchange) holdBack(wait time.Duration) {
	seconds := int((wait + time.Second - 1) / time.Second)
	x.logLimited(slog.LevelWarn, "a peer has used up its allowance", codeRateLimited)
	x.w.Header().Set("Retry-After", strconv.Itoa(seconds))
	x.problem(http.StatusTooManyRequests, codeRateLimited,
		fmt.Sprintf("each peer may send %d new signals an hour", x.Allowance))
}
