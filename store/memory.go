package store

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"path"
	"slices"
	"sync"
	"time"
)

// Memory is a [Store] that lasts as long as its process. Its zero value is empty.
type Memory struct {
	mu      sync.RWMutex
	records map[string]memoryRecord
	under   map[string][]string // by folder, the names at any depth in it
	log     map[string][]write  // by folder, the writes at any depth in it, in order
	writes  uint64
	id      string // tells this store's positions from another's; set on first use
	setID   sync.Once
}

type memoryRecord struct {
	data    string
	number  uint64 // of the write that stored data
	written time.Time
}

// NewMemory returns an empty store.
func NewMemory() *Memory {
	return &Memory{}
}

// Get implements [Store].
func (m *Memory) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	if err := cmp.Or(ctx.Err(), CheckName(name)); err != nil {
		return nil, err
	}
	return m.get(name, limit)
}

func (m *Memory) get(name string, limit int) ([]byte, error) {
	m.mu.RLock()
	rec, ok := m.records[name]
	m.mu.RUnlock()
	data := rec.data
	if !ok {
		return nil, notFoundError(name)
	}
	if len(data) > limit {
		return nil, fmt.Errorf("%s: %w (%d bytes, limit %d)", name, ErrTooLarge, len(data), limit)
	}
	return []byte(data), nil
}

// A notFoundError is [ErrNotFound] for a name. Judging any signal looks for records that are
// usually absent, so its text is made only on demand.
type notFoundError string

func (e notFoundError) Error() string { return string(e) + ": " + ErrNotFound.Error() }
func (notFoundError) Unwrap() error   { return ErrNotFound }

// Create implements [Store].
func (m *Memory) Create(ctx context.Context, name string, data []byte) error {
	if err := cmp.Or(ctx.Err(), CheckName(name)); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, ok := m.records[name]; ok {
		return fmt.Errorf("%s: %w", name, ErrExists)
	}
	if m.records == nil {
		m.records, m.under, m.log = map[string]memoryRecord{}, map[string][]string{}, map[string][]write{}
	}
	m.put(name, data)
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		m.under[dir] = append(m.under[dir], name)
	}
	return nil
}

// Swap implements [Store].
func (m *Memory) Swap(ctx context.Context, name string, old, data []byte) error {
	if err := cmp.Or(ctx.Err(), CheckName(name)); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	current, ok := m.records[name]
	if !ok {
		return notFoundError(name)
	}
	if current.data != string(old) {
		return fmt.Errorf("%s: %w", name, ErrChanged)
	}
	m.put(name, data)
	return nil
}

// List implements [Store].
func (m *Memory) List(ctx context.Context, dir string, limit int) iter.Seq2[Record, error] {
	return eachName(ctx, m, dir, func(name string) Record {
		data, err := m.get(name, limit)
		return Record{Name: name, Data: data, Err: err}
	})
}

// eachName yields item's result for each name under dir, in order.
func eachName[T any](ctx context.Context, m *Memory, dir string, item func(name string) T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		if err := cmp.Or(ctx.Err(), CheckFolder(dir)); err != nil {
			yield(none, err)
			return
		}
		m.mu.RLock()
		names := slices.Clone(m.under[dir])
		m.mu.RUnlock()
		slices.Sort(names)
		for _, name := range names {
			if err := ctx.Err(); err != nil {
				yield(none, err)
				return
			}
			if !yield(item(name), nil) {
				return
			}
		}
	}
}
