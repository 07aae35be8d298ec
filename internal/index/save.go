package index

import (
	"context"
	"crypto/sha256"
	"errors"
	"runtime/debug"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/store"
)

// This file takes the three steps of saving a [table].

// planFolds gives each part that is due to be rewritten the checksum that it will then have.
func (t *table) planFolds(ctx context.Context) error {
	for i := range t.parts {
		// A larger part collects more changes before it is rewritten, so that the cost
		// per change stays the same.
		if p := &t.parts[i]; len(p.recent) >= max(limits.IndexFold, p.size/limits.IndexParts) {
			content, err := t.content(ctx, i)
			if err != nil {
				return err
			}
			p.next = hex(checksum([]byte(content.with(p.recent, false))))
		}
	}
	return nil
}

// forget lets go of the parts that have been read. They are read again when they are needed.
func (t *table) forget() {
	for i := range t.parts {
		t.parts[i].content = ""
	}
}

// save takes the three steps, after planFolds. It returns [store.ErrChanged] if another
// process has saved first.
func (t *table) save(ctx context.Context) error {
	if err := t.swapHead(ctx); err != nil {
		return err
	}
	return t.fold(ctx)
}

func (t *table) swapHead(ctx context.Context) error {
	// Only a rebuild makes so large a head, and the store copies it once or twice. The collector
	// would take those copies for lasting use, and let the heap grow to twice that. A rebuild
	// runs it many times in any case.
	if max(t.headSize(), len(t.head)) >= limits.IndexLargeHead {
		debug.FreeOSMemory()
		defer debug.FreeOSMemory()
	}
	head := t.encode()
	if err := store.Replace(ctx, t.home, layout.IndexHead, t.head, head); err != nil {
		return err
	}
	t.head = head
	return nil
}

// fold rewrites the parts that are due, then swaps the head: the last two steps of saving.
func (t *table) fold(ctx context.Context) error {
	var due, unused []int
	for i, p := range &t.parts {
		if p.next != "" {
			due = append(due, i)
			if p.size == 0 {
				unused = append(unused, i)
			}
		}
	}
	if due == nil {
		return nil
	}
	leftovers, err := t.leftoversIn(ctx, unused)
	if err != nil {
		return err
	}
	err = t.readParts(ctx, due, func(i int, old []byte) error { return t.foldPart(ctx, i, old, leftovers[i]) })
	if err != nil {
		return err
	}
	return t.swapHead(ctx)
}

// A leftover is the SHA-256 of what the record of an unused part holds.
type leftover [sha256.Size]byte

// leftoversIn finds what may be overwritten in the records of unused parts. Such a record may
// hold anything, so no checksum can show that. The records are read first, and the head is
// checked afterwards. If the head has not moved, what was read belongs to no later save.
func (t *table) leftoversIn(ctx context.Context, unused []int) (map[int]leftover, error) {
	found := map[int]leftover{}
	err := t.readParts(ctx, unused, func(i int, data []byte) error {
		if data != nil {
			found[i] = sha256.Sum256(data)
		}
		return nil
	})
	if err != nil || len(found) == 0 {
		return found, err
	}
	moved, err := t.moved(ctx)
	if err == nil && moved {
		err = store.ErrChanged
	}
	return found, err
}

// readParts calls use with the record of each of these parts, or with nil if there is none.
func (t *table) readParts(ctx context.Context, parts []int, use func(part int, data []byte) error) error {
	var names []string
	for _, i := range parts {
		names = append(names, layout.IndexPart(i))
	}
	for at := 0; at < len(parts); {
		page, err := strict.GetSome(ctx, t.home, names[at:], limits.IndexRecord)
		if err != nil {
			return err
		}
		for _, rec := range page {
			if rec.Err != nil && !errors.Is(rec.Err, store.ErrNotFound) {
				return rec.Err
			}
			if err := use(parts[at], rec.Data); err != nil {
				return err
			}
			at++
		}
	}
	return nil
}

// foldPart writes a part with its recent changes folded in, unless another process has
// done so. old is what the record holds.
func (t *table) foldPart(ctx context.Context, i int, old []byte, mayOverwrite leftover) error {
	p, data := t.parts[i], old
	if old == nil || hex(checksum(old)) != p.next {
		var content lines
		if p.size > 0 {
			content = lines(old)
		} else if old != nil && sha256.Sum256(old) != mayOverwrite {
			return store.ErrChanged
		}
		data = []byte(content.with(p.recent, false))
		if hex(checksum(data)) != p.next {
			return errMismatch
		}
		if err := store.Replace(ctx, t.home, layout.IndexPart(i), old, data); err != nil {
			return err
		}
	}
	t.parts[i] = part{size: len(data), sum: checksum(data)}
	if p.content != "" {
		t.parts[i].content = lines(data)
	}
	return nil
}
