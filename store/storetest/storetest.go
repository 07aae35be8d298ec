// Package storetest checks that a [store.Store] keeps its contract. Only the author of
// a new kind of store needs it: call [Run] from that store's tests.
package storetest

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/murmurations-ai/flyway-go/store"
)

// Run checks a store in subtests, one after another. Each calls open for an
// empty store, which open should release with t.Cleanup. The subtests of
// [store.Versioner], [store.Cataloger] and [store.Feed] are skipped for a store
// that lacks them.
//
// It cannot check durability, or safety between processes.
func Run(t *testing.T, open func(t *testing.T) store.Store) {
	for _, c := range []struct {
		name string
		run  func(suite)
	}{
		{"Create", suite.createOnce},
		{"Swap", suite.swap},
		{"ExactBytes", suite.exactBytes},
		{"EmptyRecords", suite.emptyRecords},
		{"Limits", suite.limits},
		{"LongestName", suite.longestName},
		{"InvalidNames", suite.invalidNames},
		{"Cancelled", suite.cancelled},
		{"NoAliasing", suite.noAliasing},
		{"ListOrder", suite.listOrder},
		{"ListFolders", suite.listFolders},
		{"ListMany", suite.listMany},
		{"ListLarge", suite.listLarge},
		{"ListBreak", suite.listBreak},
		{"ListCancelled", suite.listCancelled},
		{"ListReentrant", suite.listReentrant},
		{"CreateRace", suite.createRace},
		{"SwapRace", suite.swapRace},
		{"NoLostUpdate", suite.noLostUpdate},
		{"NoTornRead", suite.noTornRead},
		{"Version", suite.version},
		{"Catalog", suite.catalog},
		{"CatalogMany", suite.catalogMany},
		{"Changes", suite.changesSince},
		{"ChangesMany", suite.changesMany},
		{"ChangesInterrupted", suite.changesInterrupted},
		{"ChangesReentrant", suite.changesReentrant},
		{"ChangesRace", suite.changesRace},
		{"Positions", func(s suite) { s.positions(open) }},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(suite{t, open(t)}) })
	}
}

const noLimit = math.MaxInt

// A suite is one subtest with its store.
type suite struct {
	*testing.T
	store store.Store
}

// expect checks an outcome, where nil is success.
func (s suite) expect(what string, err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Errorf("%.200s: got error %v, want %v", what, err, want)
	}
}

func (s suite) create(name string, data []byte) {
	s.Helper()
	if err := s.store.Create(s.Context(), name, data); err != nil {
		s.Fatalf("Create %q: %v", name, err)
	}
}

// fill creates records that hold their own names.
func (s suite) fill(names ...string) {
	s.Helper()
	for _, name := range names {
		s.create(name, []byte(name))
	}
}

// holds checks that a record has exactly these bytes.
func (s suite) holds(name string, want []byte) {
	s.Helper()
	got, err := s.store.Get(s.Context(), name, noLimit)
	if err != nil || got == nil || !bytes.Equal(got, want) {
		s.Errorf("Get %q = %.60q (nil: %t), %v; want %.60q", name, got, got == nil, err, want)
	}
}

func (s suite) list(dir string, limit int) []store.Record {
	s.Helper()
	var records []store.Record
	for rec, err := range s.store.List(s.Context(), dir, limit) {
		if err != nil {
			s.Fatalf("List %q: %v", dir, err)
		}
		records = append(records, rec)
	}
	return records
}

// lists checks that a folder holds just these records, as fill made them.
func (s suite) lists(dir string, want ...string) {
	s.Helper()
	var got []string
	for _, rec := range s.list(dir, noLimit) {
		if rec.Err != nil || string(rec.Data) != rec.Name {
			s.Errorf("List %q: %q holds %.60q, %v", dir, rec.Name, rec.Data, rec.Err)
		}
		got = append(got, rec.Name)
	}
	if !slices.Equal(got, want) {
		s.Errorf("List %q:\n got %q\nwant %q", dir, got, want)
	}
}
