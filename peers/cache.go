package peers

import (
	"bytes"
	"context"
	"errors"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// A cacheWrite stores a peer's files ahead of its entry. It remembers what it
// replaced, because a racing call may then pin another key, whose files those are.
type cacheWrite struct {
	store    store.Store
	id       *Identity
	replaced map[string][]byte
}

func (w cacheWrite) files() [2]store.Record {
	return [2]store.Record{
		{Name: layout.PeerDocument(w.id.DID()), Data: w.id.document.Bytes()},
		{Name: layout.PeerStatement(w.id.DID()), Data: w.id.statement},
	}
}

func (w cacheWrite) write(ctx context.Context) error {
	for _, file := range w.files() {
		old, err := w.store.Get(ctx, file.Name, limits.Peers)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if bytes.Equal(old, file.Data) {
			continue
		}
		if err := store.Replace(ctx, w.store, file.Name, old, file.Data); err != nil {
			return err
		}
		w.replaced[file.Name] = old
	}
	return nil
}

// undo puts back what write replaced, unless someone has written since.
func (w cacheWrite) undo(ctx context.Context) error {
	for _, file := range w.files() {
		if old := w.replaced[file.Name]; old != nil {
			if err := store.Replace(ctx, w.store, file.Name, file.Data, old); err != nil && !errors.Is(err, store.ErrChanged) {
				return err
			}
		}
	}
	return nil
}
