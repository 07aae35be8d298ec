package flyway

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/murmurations-ai/flyway-go/internal/disk"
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
	if dir, ok := m.opts.Store.(*store.Dir); ok {
		return checkFolders(dir.Path())
	}
	return nil
}

// checkFolders looks at the folders for signals, which can have other permissions than the probe's.
func checkFolders(path string) error {
	tree, err := disk.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = tree.Close() }()
	for _, name := range []string{"flyway", string(layout.Inbox), string(layout.Outbox)} {
		if _, err := os.Stat(filepath.Join(path, name)); err == nil && !tree.Writable(name) {
			return fmt.Errorf("the store cannot be written: %s: %w", name, fs.ErrPermission)
		}
	}
	return nil
}
