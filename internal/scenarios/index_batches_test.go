package scenarios_test

import (
	"slices"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

// The peer's exit bears on every batch, and must still be announced once.
func TestAnIndexThatIsBuiltInBatchesAnnouncesEachThingOnceAndInOrder(t *testing.T) {
	if testing.Short() {
		t.Skip("it verifies over ten thousand signals")
	}
	t.Parallel()
	const agreements, signals = 5, limits.IndexBatch + 2000
	a, b := withAgreements(t, flyway.Options{Store: store.NewMemory()}, agreements)
	b.leavesPeer(a)
	for name, data := range history(signals) {
		testutil.Check(t, a.Store.Create(ctx, name, data))
	}
	copied := a.replica(backUp(a.Store)) // which has no index
	events := testutil.Collect(t, copied.Events(ctx, ""))
	ids := map[string]map[string]bool{}
	for _, e := range events {
		kind := string(e.Type) + " " + e.State
		if ids[kind] == nil {
			ids[kind] = map[string]bool{}
		}
		if ids[kind][e.ID] {
			t.Fatalf("%s %s is announced twice", kind, e.ID)
		}
		ids[kind][e.ID] = true
	}
	if closed, onFile := len(ids["agreement closed"]), len(ids["received "])+len(ids["sent "]); closed != agreements ||
		onFile != signals+2*agreements+1 {
		t.Errorf("%d agreements are closed, and %d signals are announced", closed, onFile)
	}
	if !slices.IsSortedFunc(events, func(a, b flyway.Event) int { return a.At.Compare(b.At) }) {
		t.Error("the events are not in the order of their arrival")
	}
	if waiting := len(testutil.Collect(t, copied.Waiting(ctx))); waiting != 10 {
		t.Errorf("%d tensions wait", waiting)
	}
}
