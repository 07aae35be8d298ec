package peers

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/murmurations-ai/flyway-go/store"
)

// A watched record is parsed once for each content. The store is still asked each
// time, so a change by another process is noticed at once.
type watched[T any] struct {
	busy sync.Mutex // held while parsing, so that all who wait share one parse
	last atomic.Pointer[reading[T]]
}

// A reading is a record at one moment.
type reading[T any] struct {
	version string // empty if unknown
	data    []byte // nil if there is no record
	value   T
	err     error // from parsing
}

// holds reports whether the reading had this content. An empty record is not a missing one.
func (r *reading[T]) holds(data []byte) bool {
	return (r.data == nil) == (data == nil) && bytes.Equal(r.data, data)
}

// absent stands for the version of a record that does not exist.
const absent = "\x00"

// version returns what the store calls a record's present content, or "" if it cannot say.
func (r *Registry) version(ctx context.Context, name string) string {
	versioner, ok := r.store.(store.Versioner)
	if !ok {
		return ""
	}
	version, err := versioner.Version(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return absent
	} else if err != nil {
		return "" // reading the record will tell what is wrong
	}
	return version
}

// get returns the record as it is in fetched, which may be nil, or else as it is now. A failure
// to parse it is in the reading.
func (w *watched[T]) get(
	ctx context.Context, r *Registry, fetched snapshot, name string, limit int, parse func([]byte) (T, error),
) (*reading[T], error) {
	if rec, ok := fetched[name]; ok {
		// The last reading keeps its version, for the callers that have no snapshot.
		if last := w.last.Load(); last != nil && last.holds(rec.Data) {
			return last, nil
		}
		w.busy.Lock()
		defer w.busy.Unlock()
		return w.keep(&reading[T]{data: rec.Data}, parse), nil
	}
	version := r.version(ctx, name)
	if last := w.last.Load(); last != nil && version != "" && last.version == version {
		return last, nil
	}
	// With a version, the lock is taken before reading, so that those who wait for it need
	// not read at all. Without one, each caller must read, and takes the lock only to parse.
	if version != "" {
		w.busy.Lock()
		defer w.busy.Unlock()
		if last := w.last.Load(); last != nil && last.version == version {
			return last, nil
		}
	}
	next := &reading[T]{version: version}
	if version != absent {
		var err error
		if next.data, err = r.readOptional(ctx, name, limit); err != nil {
			return nil, err
		}
		if version != "" && r.version(ctx, name) != version {
			next.version = "" // it changed as we read, so we cannot tell which version we have
		}
	}
	if version == "" {
		w.busy.Lock()
		defer w.busy.Unlock()
	}
	return w.keep(next, parse), nil
}

// keep makes next the last reading, and parses it if its content is new. The caller holds busy.
func (w *watched[T]) keep(next *reading[T], parse func([]byte) (T, error)) *reading[T] {
	if last := w.last.Load(); last != nil && last.holds(next.data) {
		next.data, next.value, next.err = last.data, last.value, last.err
	} else {
		next.value, next.err = parse(next.data)
	}
	w.last.Store(next)
	return next
}

// lastParse skips parsing and verifying a small record while its bytes stay the same.
type lastParse[T any] struct {
	last atomic.Pointer[parsed[T]]
}

type parsed[T any] struct {
	inputs [2][]byte
	value  T
}

// get returns what parse returned for the same two inputs, if they were the last.
func (l *lastParse[T]) get(a, b []byte, parse func() (T, error)) (T, error) {
	if p := l.last.Load(); p != nil && bytes.Equal(p.inputs[0], a) && bytes.Equal(p.inputs[1], b) {
		return p.value, nil
	}
	value, err := parse()
	if err == nil {
		l.last.Store(&parsed[T]{[2][]byte{a, b}, value})
	}
	return value, err
}

// A memo remembers values that follow from their keys. When full it starts over.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
	size   int
}

// get returns the value for a key, from load if need be. load also gives its size,
// and limit bounds the sum of those. An error is not remembered.
func (m *memo[K, V]) get(key K, limit int, load func() (V, int, error)) (V, error) {
	m.mu.Lock()
	value, ok := m.values[key]
	m.mu.Unlock()
	if ok {
		return value, nil
	}
	value, size, err := load()
	if err != nil {
		return value, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, raced := m.values[key]; !raced {
		m.size += size
		if m.values == nil || m.size > limit {
			m.values = map[K]V{}
			m.size = size
		}
		m.values[key] = value
	}
	return value, nil
}

// replace changes the value that get has remembered for a key.
func (m *memo[K, V]) replace(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values[key] = value
}
