package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"path"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"
)

// A write is one Create or Swap. Writes are numbered from 1.
type write struct {
	number uint64
	name   string
}

// put stores a record and logs the write. The caller holds the lock.
func (m *Memory) put(name string, data []byte) {
	m.writes++
	m.records[name] = memoryRecord{string(data), m.writes, time.Now()}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		m.log[dir] = append(m.log[dir], write{m.writes, name})
		// Swapping a record again and again must not grow the log for ever.
		if len(m.log[dir]) > 2*len(m.under[dir]) {
			m.log[dir] = slices.DeleteFunc(m.log[dir], m.superseded)
		}
	}
}

// superseded reports whether the record has been written again since w.
func (m *Memory) superseded(w write) bool { return m.records[w.name].number != w.number }

func (r memoryRecord) entry(name string) Entry {
	return Entry{Name: name, Version: strconv.FormatUint(r.number, 10), Written: r.written}
}

// Version implements [Versioner].
func (m *Memory) Version(ctx context.Context, name string) (string, error) {
	if err := cmp.Or(ctx.Err(), CheckName(name)); err != nil {
		return "", err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	rec, ok := m.records[name]
	if !ok {
		return "", notFoundError(name)
	}
	return rec.entry(name).Version, nil
}

// Catalog implements [Cataloger].
func (m *Memory) Catalog(ctx context.Context, dir string) iter.Seq2[Entry, error] {
	return eachName(ctx, m, dir, func(name string) Entry {
		m.mu.RLock()
		defer m.mu.RUnlock()
		return m.records[name].entry(name)
	})
}

// Changes implements [Feed].
func (m *Memory) Changes(
	ctx context.Context, dir, after string, visit func(Entry) error,
) (next string, err error) {
	if err := cmp.Or(ctx.Err(), CheckFolder(dir)); err != nil {
		return "", err
	}
	m.setID.Do(func() { m.id = rand.Text() })
	var seen uint64
	if after != "" {
		number, ours := strings.CutPrefix(after, m.id+".")
		seen, err = strconv.ParseUint(number, 10, 64)
		if err != nil || !ours {
			return "", fmt.Errorf("%.80q: %w", after, ErrPosition)
		}
	}
	entries, last := m.since(dir, seen)
	for _, e := range entries {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		if err := visit(e); err != nil {
			return "", err
		}
	}
	return m.id + "." + strconv.FormatUint(last, 10), nil
}

// since returns what was written under dir after the write numbered seen, and
// the number of the last such write, or seen if there is none.
func (m *Memory) since(dir string, seen uint64) (entries []Entry, last uint64) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	log := m.log[dir]
	first := sort.Search(len(log), func(i int) bool { return log[i].number > seen })
	last = seen
	for _, w := range log[first:] {
		if !m.superseded(w) {
			entries = append(entries, m.records[w.name].entry(w.name))
			last = w.number
		}
	}
	return entries, last
}
