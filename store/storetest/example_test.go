package storetest_test

import (
	"testing"

	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/storetest"
)

func ExampleRun() {
	// In your package, this is func TestStore(t *testing.T).
	_ = func(t *testing.T) {
		storetest.Run(t, func(*testing.T) store.Store {
			return store.NewMemory()
		})
	}
}
