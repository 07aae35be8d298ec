package store_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/disk/disktest"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// files returns every name on disk that is not a folder's.
func files(t *testing.T, dir string) []string {
	t.Helper()
	var names []string
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestOpenDir(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	_, err := store.OpenDir("missing")
	wantErr(t, err, fs.ErrNotExist)

	d := openDir(t, ".")
	if d.Path() != dir {
		t.Errorf("Path = %q, want %q", d.Path(), dir)
	}
	_, err = d.Get(t.Context(), "a/b", 1)
	wantErr(t, err, store.ErrNotFound)
	wantErr(t, d.Swap(t.Context(), "a/b", nil, nil), store.ErrNotFound)
	wantRecords(t, d, "a")
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 0 {
		t.Errorf("the folder holds %v, %v", entries, err)
	}

	plant(t, dir, "file")
	if _, err := store.OpenDir("file"); err == nil {
		t.Error("opened a file as a folder")
	}
}

func TestClosedDir(t *testing.T) {
	d := openDir(t, t.TempDir())
	must(t, d.Close())
	_, err := d.Get(t.Context(), "a/b", 1)
	wantErr(t, err, fs.ErrClosed)
	wantErr(t, d.Create(t.Context(), "a/b", nil), fs.ErrClosed)
	_, err = store.Copy(t.Context(), store.NewMemory(), d)
	wantErr(t, err, fs.ErrClosed)
}

func TestListPassesOverDotFilesAndKeys(t *testing.T) {
	d := openDir(t, t.TempDir())
	plant(t, d.Path(), "flyway/.DS_Store", "flyway/inbox/.github/a", "flyway/inbox/.github/.b", "flyway/keys/source.key", "flyway/KEYS/a")
	var trace disktest.Trace
	d.SetFault(trace.Note)
	wantRecords(t, d, "flyway", "flyway/inbox/.github/a=x")
	if i := slices.IndexFunc(trace, func(op string) bool { return strings.Contains(strings.ToLower(op), "keys") }); i >= 0 {
		t.Errorf("List did %q", trace[i])
	}
}

func TestListPassesOverWhatVanishes(t *testing.T) {
	d := openDir(t, t.TempDir())
	plant(t, d.Path(), "d/a", "d/b", "d/c/a", "d/d")
	d.SetFault(func(_, name string) error {
		if name == "d/b" || name == "d/c" {
			return os.RemoveAll(filepath.Join(d.Path(), name))
		}
		return nil
	})
	wantRecords(t, d, "d", "d/a=x", "d/d=x")
}

func TestListGoesOnPastTheUnreadable(t *testing.T) {
	d := openDir(t, t.TempDir())
	plant(t, d.Path(), "d/a", "d/b/a", "d/c/a", "d/d")
	d.SetFault(func(op, name string) error {
		if slices.Contains([]string{"open d/a", "open d/b", "list d/c"}, op+" "+name) {
			return fs.ErrPermission
		}
		return nil
	})
	wantRecords(t, d, "d", "d/a!", "d/b!", "d/c!", "d/d=x")
	wantRecords(t, d, "d/b", "d/b!")
	for rec, err := range d.List(t.Context(), "d", 100) {
		must(t, err)
		if store.Unusable(rec.Err) {
			t.Errorf("%v passes for a fact about the record", rec.Err)
		}
	}
}

func TestCatalogFailsWhereItCannotLook(t *testing.T) {
	for _, failing := range []string{"list d", "lstat d/a", "open d/b", "list d/b"} {
		d := openDir(t, t.TempDir())
		plant(t, d.Path(), "d/a", "d/b/a", "d/c")
		d.SetFault(func(op, name string) error {
			if op+" "+name == failing {
				return fs.ErrPermission
			}
			return nil
		})
		var last error
		for _, err := range d.Catalog(t.Context(), "d") {
			last = err
		}
		wantErr(t, last, fs.ErrPermission)
		if want := "cannot read " + strings.Fields(failing)[1] + ": permission denied"; last.Error() != want {
			t.Errorf("got %q, want %q", last, want)
		}
	}
}

func TestListStopsDescending(t *testing.T) {
	d := openDir(t, t.TempDir())
	root, err := os.OpenRoot(d.Path())
	must(t, err)
	defer func() { must(t, root.Close()) }()
	must(t, root.MkdirAll("d"+strings.Repeat("/"+strings.Repeat("x", 200), 12), 0o755))
	if got := records(t, d, "d"); len(got) != 1 || !strings.HasSuffix(got[0], "!") {
		t.Errorf("List = %q, want one fault", got)
	}
}

func TestFileWhereAFolderBelongs(t *testing.T) {
	d := openDir(t, t.TempDir())
	plant(t, d.Path(), "d/file", "d/folder/a")
	for _, name := range []string{"d/file/a", "d/folder"} {
		wantNotRegular(t, d, name, strings.TrimSuffix(name, "/a"))
	}
}

// wantNotRegular checks that each call on name is refused, and blames part.
func wantNotRegular(t *testing.T, d *store.Dir, name, part string) {
	t.Helper()
	_, getErr := d.Get(t.Context(), name, 100)
	for _, err := range []error{getErr, d.Create(t.Context(), name, nil), d.Swap(t.Context(), name, []byte("x"), nil)} {
		wantErr(t, err, store.ErrNotRegular)
		if !strings.HasPrefix(fmt.Sprint(err), part+" is ") {
			t.Errorf("%s: the error %q does not name %s", name, err, part)
		}
	}
}

func TestHugeFileIsNotRead(t *testing.T) {
	d := openDir(t, t.TempDir())
	plant(t, d.Path(), "d/huge")
	must(t, os.Truncate(filepath.Join(d.Path(), "d/huge"), 1<<30))
	d.SetFault(func(op, name string) error {
		if op == "read" {
			t.Fatalf("read %s", name)
		}
		return nil
	})
	_, err := d.Get(t.Context(), "d/huge", limits.Record)
	wantErr(t, err, store.ErrTooLarge)
	wantErr(t, d.Swap(t.Context(), "d/huge", []byte("x"), nil), store.ErrChanged)
	wantErr(t, d.Create(t.Context(), "d/huge", nil), store.ErrExists)
	wantRecords(t, d, "d", "d/huge!")
}

func TestOnlyListReadsAFolder(t *testing.T) {
	d := openDir(t, t.TempDir())
	d.SetFault(func(op, name string) error {
		if op == "list" {
			return fmt.Errorf("listed %s", name)
		}
		return nil
	})
	must(t, store.Put(t.Context(), d, "d/a", nil))
	must(t, store.Put(t.Context(), d, "d/a", nil))
}

func BenchmarkDirList(b *testing.B) {
	const n = 100_000
	d := openDir(b, b.TempDir())
	for i := range n {
		name := filepath.Join(d.Path(), "d", fmt.Sprintf("%013d-00000000.yaml", i))
		must(b, os.MkdirAll(filepath.Dir(name), 0o755))
		must(b, os.WriteFile(name, make([]byte, 1000), 0o644))
	}
	var peak uint64
	for b.Loop() {
		seen := 0
		for rec, err := range d.List(b.Context(), "d", limits.Record) {
			if err != nil || rec.Err != nil {
				b.Fatal(err, rec.Err)
			}
			if seen++; seen%5000 == 0 {
				var stats runtime.MemStats
				runtime.ReadMemStats(&stats)
				peak = max(peak, stats.HeapInuse)
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/n, "ns/file")
	b.ReportMetric(float64(peak)/1e6, "heap-MB")
}

func BenchmarkDirCreate(b *testing.B) {
	d := openDir(b, b.TempDir())
	for i := 0; b.Loop(); i++ {
		must(b, d.Create(b.Context(), fmt.Sprint("flyway/inbox/github.com/o/r/", i), make([]byte, 1000)))
	}
}
