package webhook

import (
	"bytes"
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// lanes are the queues that bound how much is parsed at once.
//
// There are two parsers. The quick one reads only the layout that our own writer
// produces, and the slow one is yaml.v3. Each has several lanes, for bodies of
// different weights. A body therefore waits only behind others like it: a flood of
// light bodies cannot starve a heavy one, nor the other way round, and a body in our
// layout never waits for yaml.v3.
type lanes struct {
	once  sync.Once
	quick [limits.QuickLanes]lane
	slow  [limits.SlowLanes]lane
	files lane // for reading the files that we publish
}

// A lane admits work in order of arrival, up to a total weight. A body that weighs more
// than that runs alone.
type lane struct {
	capacity int64
	room     *semaphore.Weighted
}

func newLane(capacity int64) lane { return lane{capacity, semaphore.NewWeighted(capacity)} }

func (l *lanes) init() {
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
	l.once.Do(l.init)
	// Each lane takes bodies up to four times as heavy as the one before it.
	i := 0
	for heaviest := limits.LightestLane; weight > heaviest; heaviest *= 4 {
		i++
	}
	return l.quick[min(i, len(l.quick)-1)], l.slow[min(i, len(l.slow)-1)]
}

// forFiles returns the lane in which the files that we publish are read.
func (l *lanes) forFiles() lane {
	l.once.Do(l.init)
	return l.files
}

// weigh estimates what text costs to parse: its size, plus a charge for each character
// that can start a YAML node. Size alone would not do, because a list of single letters
// costs many times what prose does.
func weigh(text []byte) int {
	weight := len(text)
	for _, mark := range []byte("\n\r,:-?[{") {
		weight += limits.NodeWeight * bytes.Count(text, []byte{mark})
	}
	return weight
}

// inTurn waits for room in a lane, and then calls work. If the share is shed meanwhile,
// or its client leaves, it returns that cause instead.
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

// parseInTurn calls parse with the share's body, in the lane where that belongs. Finding
// out which parser the body needs is itself work, so every body first takes a turn in
// a quick lane. One that needs yaml.v3 then queues again, in a slow lane.
func (s *share) parseInTurn(ctx context.Context, weight int, parse func(body []byte)) error {
	quick, slow := s.budget.lanes.forBody(weight)
	var body []byte
	var parsed bool
	err := s.inTurn(ctx, quick, weight, func() {
		body = s.takeBody()
		if codec.FitsLayout(body) && ctx.Err() == nil {
			parse(body)
			parsed = true
		}
	})
	if err != nil || parsed {
		return err
	}
	return s.inTurn(ctx, slow, weight, func() { parse(body) })
}
