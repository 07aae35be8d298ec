package webhook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A Budget bounds the memory, the parsing and the log lines that requests can
// cost. Handlers that are given the same one share those bounds. It also counts what
// each peer has sent to each murmuration. The zero value is ready. It is safe for
// concurrent use, and must not be copied once in use.
//
// A request is charged for its bytes as they arrive, not for those it announces.
// When they do not fit, the request that has used the most memory for the longest
// is shed: it is dropped, with a 503. So uploads that stall cannot keep a prompt
// one out.
type Budget struct {
	// Bytes is how much all requests together may use: 32 MiB if zero, and at
	// least 2 MiB. Set it before the first request.
	Bytes int

	lanes lanes
	log   logLimit

	mu        sync.Mutex
	charged   int // bytes, to all shares together
	sheddable map[*share]struct{}
	// allowances are by sender and recipient. Only a recognized peer gets one.
	allowances map[[2]did.DID]*allowance
}

var errShed = errors.New("the request was shed")

// A share is one request's part of a budget. The budget's lock guards its fields.
type share struct {
	budget  *Budget
	since   time.Time
	cancel  context.CancelCauseFunc
	charged int // bytes
	// chunks are kept here and not by the request's goroutine, so that shedding
	// frees them even if that goroutine is blocked in a read.
	chunks [][]byte
	ended  bool
}

func (b *Budget) limit() int { return max(cmp.Or(b.Bytes, limits.Budget), limits.LeastBudget) }

// crowded reports whether most of the budget is in use.
func (b *Budget) crowded() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.charged > b.limit()/4*3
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

// grow charges n more bytes to the share. If the budget is then exceeded, it sheds the
// costliest shares until it is not. It reports whether s itself is still open.
func (s *share) grow(n int) bool {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.ended {
		return false
	}
	s.charged += n
	b.charged += n
	for !s.ended && b.charged > b.limit() {
		now := time.Now()
		worst := s
		for other := range b.sheddable {
			if other.byteSeconds(now) > worst.byteSeconds(now) {
				worst = other
			}
		}
		worst.end()
	}
	return !s.ended
}

// byteSeconds is the share's size times its age. A little is added to the age, so that
// among new shares the size decides.
func (s *share) byteSeconds(now time.Time) float64 {
	return float64(s.charged) * (now.Sub(s.since) + limits.Head).Seconds()
}

// setSheddable says whether the share may be shed. It may not while its request is being
// worked on, since shedding would then free nothing. It reports whether the share is
// still open.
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

// takeBody removes the chunks from the share, and returns them joined. They stay charged.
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

// close returns the share to the budget. It may be called more than once.
func (s *share) close() {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	s.end()
}

// end is close for a caller that has the budget's lock.
func (s *share) end() {
	delete(s.budget.sheddable, s)
	s.budget.charged -= s.charged
	s.charged = 0
	s.chunks = nil
	s.ended = true
	s.cancel(errShed)
}
