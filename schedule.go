package flyway

import (
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A schedule says when this process looks at each peer's keys. Its zero value
// is ready.
type schedule struct {
	mu     sync.Mutex
	looked map[DID]time.Time
	wanted map[DID]bool
}

// sawUnknownKey has Sync look at a listed peer's keys soon. Anyone can cause it.
func (m *Murmuration) sawUnknownKey(peer DID) {
	s := &m.schedule
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wanted == nil {
		s.wanted = map[DID]bool{}
	}
	s.wanted[peer] = true
}

// take reports whether it is time to look at a peer's keys, and if so counts that
// as done, so that passes which overlap do not both look.
func (s *schedule) take(peer DID, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	wait := limits.FollowEvery
	if s.wanted[peer] {
		wait = limits.FollowSoonest
	}
	if last, ok := s.looked[peer]; ok && now.Sub(last).Abs() < wait {
		return false
	}
	if s.looked == nil {
		s.looked = map[DID]time.Time{}
	}
	s.looked[peer] = now
	delete(s.wanted, peer)
	return true
}
