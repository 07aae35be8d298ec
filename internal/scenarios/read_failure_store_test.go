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

// A faultyStore is a store in memory whose copies keep its versions and positions, so an
// index that is copied with it stays good. It notes each read, and can fail one.
type faultyStore struct {
	mu      sync.Mutex
	records map[string]versionedRecord
	serial  int

	reads  []tracedRead
	counts map[storeRead]int
	// written has each name with each content that it was given.
	written map[[2]string]bool
	// The read failing returns cause.
	failing storeRead
	cause   error
}

type versionedRecord struct {
	data   string
	serial int
}

// A storeRead is the nth time that a record or a folder is read in some way.
type storeRead struct {
	how, name string
	nth       int
}

// A tracedRead has the calls that led to it, innermost first.
type tracedRead struct {
	storeRead
	callers [16]uintptr
}

func newFaultyStore(records map[string]versionedRecord, serial int) *faultyStore {
	return &faultyStore{records: records, serial: serial, counts: map[storeRead]int{}, written: map[[2]string]bool{}}
}

func (s *faultyStore) copy() *faultyStore {
	s.mu.Lock()
	defer s.mu.Unlock()
	return newFaultyStore(maps.Clone(s.records), s.serial)
}

// failAt starts counting reads justOpened.
func (s *faultyStore) failAt(read storeRead, cause error) {
	s.reads, s.counts, s.failing, s.cause = nil, map[storeRead]int{}, read, cause
}

func (s *faultyStore) read(how, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	read := storeRead{how: how, name: name}
	s.counts[read]++
	read.nth = s.counts[read]
	if s.cause == nil {
		traced := tracedRead{storeRead: read}
		runtime.Callers(2, traced.callers[:])
		s.reads = append(s.reads, traced)
	}
	if read != s.failing {
		return nil
	}
	return s.cause
}

func (s *faultyStore) lookUp(name string) (versionedRecord, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if rec, ok := s.records[name]; ok {
		return rec, nil
	}
	return versionedRecord{}, store.ErrNotFound
}

func (s *faultyStore) put(name, data string) {
	s.serial++
	s.records[name], s.written[[2]string{name, data}] = versionedRecord{data, s.serial}, true
}

// contents returns the data of the records whose names pass keep.
func (s *faultyStore) contents(keep func(name string) bool) map[string]string {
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

func (s *faultyStore) namesUnder(dir string) []string {
	return slices.Sorted(maps.Keys(s.contents(func(name string) bool { return strings.HasPrefix(name, dir+"/") })))
}

func (s *faultyStore) data(name string, limit int) ([]byte, error) {
	rec, err := s.lookUp(name)
	if err != nil {
		return nil, err
	} else if len(rec.data) > limit {
		return nil, store.ErrTooLarge
	}
	return []byte(rec.data), nil
}

func (s *faultyStore) Get(_ context.Context, name string, limit int) ([]byte, error) {
	if err := s.read("Get", name); err != nil {
		return nil, err
	}
	return s.data(name, limit)
}

func (s *faultyStore) Create(_ context.Context, name string, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, taken := s.records[name]; taken {
		return store.ErrExists
	}
	s.put(name, string(data))
	return nil
}

func (s *faultyStore) Swap(_ context.Context, name string, old, data []byte) error {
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
func listOf[T any](s *faultyStore, how, dir string, names []string, item func(i int) T) iter.Seq2[T, error] {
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

func (s *faultyStore) List(_ context.Context, dir string, limit int) iter.Seq2[store.Record, error] {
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

// A faultyCatalog has the optional methods of a folder.
type faultyCatalog struct{ *faultyStore }

func (s faultyCatalog) entry(name string) store.Entry {
	rec, _ := s.lookUp(name)
	return store.Entry{Name: name, Version: strconv.Itoa(rec.serial)}
}

func (s faultyCatalog) Version(_ context.Context, name string) (string, error) {
	_, absent := s.lookUp(name)
	if err := cmp.Or(s.read("Version", name), absent); err != nil {
		return "", err
	}
	return s.entry(name).Version, nil
}

func (s faultyCatalog) Catalog(_ context.Context, dir string) iter.Seq2[store.Entry, error] {
	names := s.namesUnder(dir)
	return listOf(s.faultyStore, "Catalog", dir, names, func(i int) store.Entry { return s.entry(names[i]) })
}

// A faultyFeed has the optional methods of a database.
type faultyFeed struct{ faultyCatalog }

func (s faultyFeed) Changes(_ context.Context, dir, after string, visit func(store.Entry) error) (string, error) {
	serial := func(name string) int {
		rec, _ := s.lookUp(name)
		return rec.serial
	}
	seen, _ := strconv.Atoi(after)
	names := slices.DeleteFunc(s.namesUnder(dir), func(name string) bool { return serial(name) <= seen })
	slices.SortFunc(names, func(a, b string) int { return serial(a) - serial(b) })
	for e, err := range listOf(s.faultyStore, "Changes", dir, names, func(i int) store.Entry { return s.entry(names[i]) }) {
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

// storeKinds has the ways to show a faultyStore as a store.
var storeKinds = map[string]func(*faultyStore) store.Store{
	"plain":   func(s *faultyStore) store.Store { return s },
	"catalog": func(s *faultyStore) store.Store { return faultyCatalog{s} },
	"feed":    func(s *faultyStore) store.Store { return faultyFeed{faultyCatalog{s}} },
}
