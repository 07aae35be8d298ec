package webhook

import (
	"bytes"
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// lanes bound how much is parsed at once. A body queues only with others of
// about its weight that need the same reader. So a flood of cheap bodies cannot
// starve a dear one, nor the other way round, and what is in our writer's layout
// never waits for yaml.v3.
type lanes struct {
	once  sync.Once
	quick [limits.QuickLanes]lane
	slow  [limits.SlowLanes]lane
	files lane
}

// A lane serves in order of arrival. A body that outweighs it has it alone.
type lane struct {
	capacity int64
	room     *semaphore.Weighted
}

func newLane(capacity int64) lane { return lane{capacity, semaphore.NewWeighted(capacity)} }

func (l *lanes) lay() {
	for i := range l.quick {
		l.quick[i] = newLane(limits.QuickLane)
	}
	for i := range l.slow {
		l.slow[i] = newLane(limits.SlowLane)
	}
	l.files = newLane(limits.QuickLane)
}

// forBody returns the two lanes in which a body may be parsed.
func (l *lanes) forBody(weight int) (quick, slow lane) {
	l.once.Do(l.lay)
	i := 0
	for most := limits.LightestLane; weight > most; most *= 4 {
		i++
	}
	return l.quick[min(i, len(l.quick)-1)], l.slow[min(i, len(l.slow)-1)]
}

// forFiles returns the lane in which the files that we publish are read.
func (l *lanes) forFiles() lane {
	l.once.Do(l.lay)
	return l.files
}

// weigh estimates what text costs to parse. Size alone does not tell: a list of
// single letters costs many times what prose does.
func weigh(text []byte) int {
	weight := len(text)
	for _, mark := range []byte("\n\r,:-?[{") {
		weight += limits.NodeWeight * bytes.Count(text, []byte{mark})
	}
	return weight
}

// inTurn waits for room in a lane, and calls work there. It does not if the
// share was shed meanwhile, or its client has gone.
func (s *share) inTurn(ctx context.Context, l lane, weight int, work func()) error {
	n := min(int64(max(weight, limits.LeastWeight)), l.capacity)
	s.setSheddable(true)
	if l.room.Acquire(ctx, n) != nil {
		return context.Cause(ctx)
	}
	defer l.room.Release(n)
	if !s.setSheddable(false) {
		return errShed
	}
	work()
	return nil
}

// parseInTurn calls parse with the share's body, in the lane that it belongs to.
// Finding out which costs a quick reading, so that too takes a turn.
func (s *share) parseInTurn(ctx context.Context, weight int, parse func(body []byte)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limits.TurnTimeout, errShed)
	defer cancel()
	quick, slow := s.budget.lanes.forBody(weight)
	var body []byte
	var parsed bool
	err := s.inTurn(ctx, quick, weight, func() {
		body = s.takeBody()
		if parsed = codec.FitsLayout(body) && ctx.Err() == nil; parsed {
			parse(body)
		}
	})
	if err != nil || parsed {
		return err
	}
	return s.inTurn(ctx, slow, weight, func() { parse(body) })
}
