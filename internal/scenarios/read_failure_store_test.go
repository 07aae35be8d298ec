package scenarios_test

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/murmurations-ai/flyway-go/store"
)

// A shelf is a store in memory whose copies keep its versions and positions, so an
// index that is copied with it stays good. It notes each read, and can fail one.
type shelf struct {
	mu      sync.Mutex
	records map[string]shelved
	serial  int

	reads  []tracedRead
	counts map[shelfRead]int
	// written has each name with each content that it was given.
	written map[[2]string]bool
	// The read failing returns cause.
	failing shelfRead
	cause   error
}

type shelved struct {
	data   string
	serial int
}

// A shelfRead is the nth time that a record or a folder is read in some way.
type shelfRead struct {
	how, name string
	nth       int
}

// A tracedRead has the calls that led to it, innermost first.
type tracedRead struct {
	shelfRead
	callers [16]uintptr
}

func newShelf(records map[string]shelved, serial int) *shelf {
	return &shelf{records: records, serial: serial, counts: map[shelfRead]int{}, written: map[[2]string]bool{}}
}

func (s *shelf) copy() *shelf {
	s.mu.Lock()
	defer s.mu.Unlock()
	return newShelf(maps.Clone(s.records), s.serial)
}

// failAt starts counting reads afresh.
func (s *shelf) failAt(read shelfRead, cause error) {
	s.reads, s.counts, s.failing, s.cause = nil, map[shelfRead]int{}, read, cause
}

func (s *shelf) read(how, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	read := shelfRead{how: how, name: name}
	s.counts[read]++
	read.nth = s.counts[read]
	if s.cause == nil {
		traced := tracedRead{shelfRead: read}
		runtime.Callers(2, traced.callers[:])
		s.reads = append(s.reads, traced)
	}
	if read != s.failing {
		return nil
	}
	return s.cause
}

func (s *shelf) lookUp(name string) (shelved, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if rec, ok := s.records[name]; ok {
		return rec, nil
	}
	return shelved{}, store.ErrNotFound
}

func (s *shelf) put(name, data string) {
	s.serial++
	s.records[name], s.written[[2]string{name, data}] = shelved{data, s.serial}, true
}

// contents returns the data of the records whose names pass keep.
func (s *shelf) contents(keep func(name string) bool) map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := map[string]string{}
	for name, rec := range s.records {
		if keep(name) {
			found[name] = rec.data
		}
	}
	return found
}

func (s *shelf) namesUnder(dir string) []string {
	return slices.Sorted(maps.Keys(s.contents(func(name string) bool { return strings.HasPrefix(name, dir+"/") })))
}

func (s *shelf) data(name string, limit int) ([]byte, error) {
	rec, err := s.lookUp(name)
	if err != nil {
		return nil, err
	} else if len(rec.data) > limit {
		return nil, store.ErrTooLarge
	}
	return []byte(rec.data), nil
}

func (s *shelf) Get(_ context.Context, name string, limit int) ([]byte, error) {
	if err := s.read("Get", name); err != nil {
		return nil, err
	}
	return s.data(name, limit)
}

func (s *shelf) Create(_ context.Context, name string, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, taken := s.records[name]; taken {
		return store.ErrExists
	}
	s.put(name, string(data))
	return nil
}

func (s *shelf) Swap(_ context.Context, name string, old, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if rec, ok := s.records[name]; !ok {
		return store.ErrNotFound
	} else if rec.data != string(old) {
		return store.ErrChanged
	}
	s.put(name, string(data))
	return nil
}

// listOf yields an item for each name. It can fail at its start and half way.
func listOf[T any](s *shelf, how, dir string, names []string, item func(i int) T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		err := s.read(how, dir)
		for i := 0; i < len(names) && err == nil; i++ {
			if !yield(item(i), nil) {
				return
			}
			if i == (len(names)-1)/2 {
				err = s.read(how+", half way", dir)
			}
		}
		if err != nil {
			yield(none, err)
		}
	}
}

func (s *shelf) List(_ context.Context, dir string, limit int) iter.Seq2[store.Record, error] {
	names := s.namesUnder(dir)
	return listOf(s, "List", dir, names, func(i int) store.Record {
		rec := store.Record{Name: names[i]}
		if i == len(names)-1 {
			rec.Err = s.read("List, as the Err of", rec.Name)
		}
		if rec.Err == nil {
			rec.Data, rec.Err = s.data(rec.Name, limit)
		}
		return rec
	})
}

// A catalogedShelf has the optional methods of a folder.
type catalogedShelf struct{ *shelf }

func (s catalogedShelf) entry(name string) store.Entry {
	rec, _ := s.lookUp(name)
	return store.Entry{Name: name, Version: strconv.Itoa(rec.serial)}
}

func (s catalogedShelf) Version(_ context.Context, name string) (string, error) {
	_, absent := s.lookUp(name)
	if err := cmp.Or(s.read("Version", name), absent); err != nil {
		return "", err
	}
	return s.entry(name).Version, nil
}

func (s catalogedShelf) Catalog(_ context.Context, dir string) iter.Seq2[store.Entry, error] {
	names := s.namesUnder(dir)
	return listOf(s.shelf, "Catalog", dir, names, func(i int) store.Entry { return s.entry(names[i]) })
}

// A fedShelf has the optional methods of a database.
type fedShelf struct{ catalogedShelf }

func (s fedShelf) Changes(_ context.Context, dir, after string, visit func(store.Entry) error) (string, error) {
	serial := func(name string) int {
		rec, _ := s.lookUp(name)
		return rec.serial
	}
	seen, _ := strconv.Atoi(after)
	names := slices.DeleteFunc(s.namesUnder(dir), func(name string) bool { return serial(name) <= seen })
	slices.SortFunc(names, func(a, b string) int { return serial(a) - serial(b) })
	for e, err := range listOf(s.shelf, "Changes", dir, names, func(i int) store.Entry { return s.entry(names[i]) }) {
		if err == nil {
			err = visit(e)
		}
		if err != nil {
			return "", err
		}
		after = e.Version
	}
	return after, nil
}

// shelfKinds has the ways to show a shelf as a store.
var shelfKinds = map[string]func(*shelf) store.Store{
	"plain":   func(s *shelf) store.Store { return s },
	"catalog": func(s *shelf) store.Store { return catalogedShelf{s} },
	"feed":    func(s *shelf) store.Store { return fedShelf{catalogedShelf{s}} },
}
