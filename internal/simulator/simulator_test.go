package simulator

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

// moves returns each move as often as it should come up. Each history goes without some
// kinds of trouble, since with all of them at once little ever takes effect.
func (w *world) moves() (all []func()) {
	by := func(move func(*clone)) func() { return func() { move(w.actor()) } }
	type weighted struct {
		weight int
		move   func()
	}
	chosen := []weighted{
		{8, by(w.propose)}, {8, by(w.proposePromptly)}, {8, by(w.answer)}, {4, by(w.sync)}, {2, by(w.conclude)},
		{12, w.deliverSome}, {2, w.repeat}, {6, w.acceptAndSync}, {1, by(w.readWithoutIndex)}, {3, by(w.export)},
	}
	for _, trouble := range [][]weighted{
		{{4, by(w.leave)}},
		{
			{2, by(w.proposeWithout)}, {6, by(w.proposeWithoutPromptly)},
			{5, by(w.leaveAsAwaited)}, {3, by(w.leaveSuddenly)}, {4, w.goOn},
		},
		{{2, by(w.objectPromptly)}},
		{{5, by(w.withdraw)}},
		{{3, by(w.handOver)}},
		{{2, w.setClock}},
		{{6, w.splitOrMerge}},
		{{3, w.rotate}, {4, w.follow}, {1, w.useEndedKey}},
		{{4, w.steal}, {2, func() { w.declareTheft(pick(w, w.honest())) }}},
		{{1, w.disownAsLiar}},
		{{1, w.toggleRecognition}},
		{{2, w.moveHouse}},
	} {
		if w.chance(1, 2) {
			chosen = append(chosen, trouble...)
		}
	}
	if w.hasPeople {
		chosen = append(chosen,
			weighted{10, w.approveLater}, weighted{6, w.useKeylessClone}, weighted{3, by(w.direct)},
			weighted{1, w.discard}, weighted{2, w.editDraft}, weighted{3, w.reviveDraft},
		)
	}
	if w.hasPeople && w.chance(2, 3) {
		chosen = append(chosen,
			weighted{4, w.setRule}, weighted{2, w.commitRecovery}, weighted{2, w.endWhileRotating}, weighted{4, w.follow},
		)
	}
	if w.older != nil {
		chosen = append(chosen, weighted{4, w.proposeAsOlder})
	}
	if w.hasPeople && w.liar != nil {
		chosen = append(chosen, weighted{20, w.bypassPeople})
	}
	if w.liar != nil {
		chosen = append(chosen, weighted{16, w.lie})
	} else if w.older == nil { // what that party sends is not what its outbox holds
		chosen = append(chosen, weighted{8, w.backUp}, weighted{3, w.restoreSomeone})
	}
	for _, m := range chosen {
		all = append(all, slices.Repeat([]func(){m.move}, m.weight)...)
	}
	return all
}

func TestHonestPartiesAgreeOnWhatBindsThem(t *testing.T) {
	testutil.RandomCases(t, testutil.Size(8, 40))
	histories, steps, reached := 0, 0, map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		// Rapid favours small numbers, so histories would share seeds. The salt keeps them apart.
		salt := w.random.Uint64()
		moves := w.moves()
		w.proposePromptly(w.actor())
		t.Repeat(map[string]func(*rapid.T){
			"": func(*rapid.T) { w.check() },
			"move": func(t *rapid.T) {
				w.random = rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "high")+salt, rapid.Uint64().Draw(t, "low")))
				w.now = w.now.Add(time.Minute)
				w.deliveriesFail = w.chance(1, 10)
				pick(w, moves)()
				w.collect()
				steps++
			},
		})
		w.deliveriesFail = false
		w.restoreSomeone()
		w.comeToRest()
		w.checkAtRest()
		w.audit()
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
