package peers

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/roster"
	"github.com/murmurations-ai/flyway-go/store"
)

func TestConcurrentReadersShareOneParseOfEachRoster(t *testing.T) {
	for name, s := range map[string]store.Store{"with versions": store.NewMemory(), "without": struct{ store.Store }{store.NewMemory()}} {
		r := New(s, Options{})
		var parses atomic.Int32
		slowly := func(data []byte) (*peerList, error) {
			parses.Add(1)
			time.Sleep(20 * time.Millisecond) // so that the others arrive meanwhile
			return parsePeerList(data)
		}
		for change := range int32(2) {
			if err := store.Put(t.Context(), s, layout.Roster, fmt.Appendf(roster.Empty(), "# %d\n", change)); err != nil {
				t.Fatal(err)
			}
			var wg sync.WaitGroup
			for range 32 {
				wg.Go(func() {
					if _, err := r.roster.get(t.Context(), r, nil, layout.Roster, limits.Peers, slowly); err != nil {
						t.Error(err)
					}
				})
			}
			wg.Wait()
			if list, err := r.readRoster(t.Context(), nil); err != nil || list != r.roster.last.Load().value || parses.Load() != change+1 {
				t.Errorf("%s: %d contents took %d parses (%v)", name, change+1, parses.Load(), err)
			}
		}
	}
}
