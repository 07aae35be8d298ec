package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/storetest"
)

func TestMemory(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(*testing.T) store.Store { return store.NewMemory() })
}

func TestDir(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) store.Store { return openDir(t, t.TempDir()) })
}

func TestReplaceAndPut(t *testing.T) {
	s, ctx := store.NewMemory(), t.Context()
	wantErr(t, store.Replace(ctx, s, "d/a", []byte{}, nil), store.ErrChanged)
	must(t, store.Replace(ctx, s, "d/a", nil, nil))
	wantErr(t, store.Replace(ctx, s, "d/a", nil, []byte("x")), store.ErrChanged)
	must(t, store.Put(ctx, s, "d/a", []byte("over an empty record")))
	must(t, store.Put(ctx, s, "d/b", []byte("new")))
	wantRecords(t, s, "d", "d/a=over an empty record", "d/b=new")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func openDir(t testing.TB, path string) *store.Dir {
	t.Helper()
	d, err := store.OpenDir(path)
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

// plant writes files, each holding "x", as another program would.
func plant(t testing.TB, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte("x"), 0o644))
	}
}

// records lists a folder as "name=data", or "name!" for a record with a fault.
func records(t testing.TB, s store.Store, dir string) []string {
	t.Helper()
	var got []string
	for rec, err := range s.List(t.Context(), dir, 1<<20) {
		must(t, err)
		if rec.Err != nil {
			got = append(got, rec.Name+"!")
		} else {
			got = append(got, rec.Name+"="+string(rec.Data))
		}
	}
	return got
}

func wantRecords(t testing.TB, s store.Store, dir string, want ...string) {
	t.Helper()
	if got := records(t, s, dir); !slices.Equal(got, want) {
		t.Errorf("List %s:\n got %q\nwant %q", dir, got, want)
	}
}
