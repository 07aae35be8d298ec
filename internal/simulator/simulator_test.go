package simulator

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.steps": "40", "rapid.checks": "40"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	testutil.Main(m)
}

// moves returns each move as often as it should come up.
func (w *world) moves() (all []func()) {
	by := func(move func(*clone)) func() { return func() { move(w.actor()) } }
	for _, m := range []struct {
		weight int
		move   func()
	}{
		{12, by(w.propose)}, {10, by(w.answer)}, {6, by(w.sync)}, {2, by(w.conclude)}, {2, by(w.handOver)},
		{3, by(w.leave)}, {4, by(w.withdraw)}, {1, by(w.readWithoutIndex)},
		{16, w.deliverSome}, {3, w.repeat}, {12, w.runOn}, {2, w.setClock}, {5, w.splitOrMerge},
		{2, w.rotate}, {3, w.follow}, {2, w.steal}, {1, w.useEndedKey}, {1, w.quarrel},
		{1, func() { w.takeBack(pick(w, w.honest())) }},
		{16, w.lie}, {1, w.cryTheft},
	} {
		all = append(all, slices.Repeat([]func(){m.move}, m.weight)...)
	}
	return all
}

func TestHonestPartiesAgreeOnWhatBindsThem(t *testing.T) {
	histories, steps, reached := 0, 0, map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		// Rapid favours small numbers, so they are mixed with one of this history's.
		salt, moves := w.dice.Uint64(), w.moves()
		t.Repeat(map[string]func(*rapid.T){
			"": func(*rapid.T) { w.check() },
			"move": func(t *rapid.T) {
				w.dice = rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "high")+salt, rapid.Uint64().Draw(t, "low")))
				w.now, w.losing = w.now.Add(time.Minute), w.chance(1, 10)
				pick(w, moves)()
				w.collect()
				steps++
			},
		})
		w.losing = false
		w.comeToRest()
		w.checkAtRest()
		histories++
		for name, got := range w.reached {
			if got {
				reached[name]++
			}
		}
	})
	t.Logf("%d histories, %d steps", histories, steps)
	for _, name := range slices.Sorted(maps.Keys(reached)) {
		t.Logf("%6d reached: %s", reached[name], name)
	}
}
