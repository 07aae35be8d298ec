package flyway

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/index"
)

// This file lets Sync skip the steps that would find nothing to do.
//
// What those steps owe follows from the records and the clock. So once a pass has found that
// nothing is owed, nothing is until a record is written, or until a time that the pass knows.
// Work that is owed, but waits for something outside the store such as a key, keeps every
// pass awake. A new step must say so too, through the fields of [pass].

// A lull remembers the last pass that left nothing owed.
type lull struct {
	// turn is a lock, which a caller can stop waiting for. It guards watch and epoch.
	turn  chan struct{}
	watch *index.Watch
	// epoch counts the looks at the store that had news.
	epoch uint64

	rest atomic.Pointer[rest]
}

// A rest says that nothing was owed in an epoch, and whom we recognized then.
type rest struct {
	epoch uint64
	peers []DID
	// until, if set, is when something comes to be owed by the clock alone.
	until time.Time
}

// lookForNews asks the store what has been written, tells the courier, and returns the
// epoch. Whatever is written from now on starts a later one.
func (m *Murmuration) lookForNews(ctx context.Context) (epoch uint64, _ error) {
	l := &m.lull
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	news := l.watch.Look(ctx, m.records.Now())
	m.courier.Tell(news)
	if news.Any() {
		l.epoch++
	}
	return l.epoch, nil
}

// resting reports whether nothing is owed in an epoch, and no peer's keys are due for a look.
func (m *Murmuration) resting(epoch uint64) bool {
	r, now := m.lull.rest.Load(), m.records.Now()
	return r != nil && r.epoch == epoch && (r.until.IsZero() || now.Before(r.until)) && !m.schedule.anyDue(r.peers, now)
}
