package flyway

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// Ready returns an error unless the store takes a write within five seconds. So it fails on
// a standby, and on a read-only database or file system. docs/storage.md says what it cannot see.
//
// It rewrites one small record, which git ignores and which causes no event. Any number
// of replicas may call it every few seconds. It needs no key.
func (m *Murmuration) Ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, limits.ProbeTime)
	defer cancel()
	// Random bytes need their room even in a store that compresses.
	probe := make([]byte, limits.ProbeSize)
	rand.Read(probe)
	if err := store.Put(ctx, m.records.Store(), layout.Probe, probe); err != nil {
		return fmt.Errorf("the store cannot be written: %w", err)
	}
	return nil
}
