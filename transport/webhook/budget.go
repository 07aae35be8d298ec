package webhook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A Budget bounds the memory, the parsing and the log lines that requests can
// cost. Handlers that are given the same one share those bounds. The zero value
// is ready. It is safe for concurrent use, and must not be copied once in use.
//
// A request is charged for its bytes as they arrive, not for those it announces.
// When they do not fit, the request that has held the most for the longest is
// shed, with 503. So uploads that stall cannot keep a prompt one out.
type Budget struct {
	// Bytes is how much all requests together may hold: 32 MiB if zero, and at
	// least 2 MiB. Set it before the first request.
	Bytes int

	lanes lanes
	log   logLimit

	mu        sync.Mutex
	held      int
	sheddable map[*share]struct{}
}

var errShed = errors.New("the request was shed")

// A share is what one request holds of a budget, whose lock guards it.
type share struct {
	budget *Budget
	since  time.Time
	cancel context.CancelCauseFunc
	held   int
	// chunks are kept here and not by the request's goroutine, so that shedding
	// frees them even if that goroutine is blocked in a read.
	chunks [][]byte
	ended  bool
}

// open starts a share, which the caller must close. The context ends with
// errShed if the share is shed.
func (b *Budget) open(ctx context.Context) (context.Context, *share) {
	ctx, cancel := context.WithCancelCause(ctx)
	s := &share{budget: b, since: time.Now(), cancel: cancel}
	s.setSheddable(true)
	s.grow(limits.Request)
	return ctx, s
}

// grow charges n more bytes to a sheddable share, and sheds until all fits. It
// reports whether s itself survived.
func (s *share) grow(n int) bool {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.ended {
		return false
	}
	s.held += n
	b.held += n
	for !s.ended && b.held > max(cmp.Or(b.Bytes, limits.Budget), limits.LeastBudget) {
		now, worst := time.Now(), s
		for other := range b.sheddable {
			if other.burden(now) > worst.burden(now) {
				worst = other
			}
		}
		worst.end()
	}
	return !s.ended
}

// burden is in byte-seconds.
func (s *share) burden(now time.Time) float64 {
	return float64(s.held) * (now.Sub(s.since) + limits.Head).Seconds()
}

// setSheddable is false while the request is at work, when shedding it would
// free nothing. It reports whether the share is still open.
func (s *share) setSheddable(sheddable bool) bool {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sheddable == nil {
		b.sheddable = map[*share]struct{}{}
	}
	if sheddable && !s.ended {
		b.sheddable[s] = struct{}{}
	} else {
		delete(b.sheddable, s)
	}
	return !s.ended
}

// keep adds to the body a chunk that has been charged for.
func (s *share) keep(chunk []byte) {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	if !s.ended {
		s.chunks = append(s.chunks, chunk)
	}
}

// takeBody hands over the chunks as one.
func (s *share) takeBody() []byte {
	s.budget.mu.Lock()
	chunks := s.chunks
	s.chunks = nil
	s.budget.mu.Unlock()
	if len(chunks) == 1 {
		return chunks[0]
	}
	return bytes.Join(chunks, nil)
}

// close gives everything back. It may be called again.
func (s *share) close() {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	s.end()
}

func (s *share) end() {
	delete(s.budget.sheddable, s)
	s.budget.held -= s.held
	s.held, s.chunks, s.ended = 0, nil, true
	s.cancel(errShed)
}
