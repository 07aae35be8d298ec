package store_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/disk"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

func TestAnEditThatKeepsSizeAndTimeChangesTheVersion(t *testing.T) {
	d := openDir(t, t.TempDir())
	path, then := filepath.Join(d.Path(), "a"), time.Unix(1e9, 0)
	seen := map[string]bool{}
	for n := range 3 {
		must(t, os.WriteFile(path, []byte{byte(n)}, 0o644))
		must(t, os.Chtimes(path, then, then))
		version := ""
		for ; version == ""; time.Sleep(limits.FineTick / 4) {
			version = testutil.Must(d.Version(t.Context(), "a"))
		}
		if seen[version] {
			t.Fatalf("edit %d kept the version %q", n, version)
		}
		seen[version] = true
	}
}

func TestAFreshFileHasNoVersion(t *testing.T) {
	fine, coarse := time.Unix(1e9, 1), time.Unix(1e9, 0)
	for _, c := range []struct {
		changed time.Time
		age     time.Duration
		has     bool
	}{
		{fine, -time.Hour, false}, {fine, 16 * time.Millisecond, false}, {fine, 50 * time.Millisecond, true},
		{coarse, 2 * time.Second, false}, {coarse, 3 * time.Second, true},
	} {
		if got := (disk.Stamp{Changed: c.changed}).Version(c.changed.Add(c.age)); (got != "") != c.has {
			t.Errorf("changed at %v, it has the version %q after %v", c.changed, got, c.age)
		}
	}
}

func TestTheCatalogReadsNothingAndFollowsNoSymlink(t *testing.T) {
	d := openDir(t, t.TempDir())
	plant(t, d.Path(), "flyway/a", "flyway/.hidden", "flyway/keys/source.key")
	if err := os.Symlink("a", filepath.Join(d.Path(), "flyway/link")); err != nil {
		t.Skip(err)
	}
	d.SetFault(func(op, name string) error {
		if op == "read" {
			t.Errorf("%s was read", name)
		}
		return nil
	})
	got := testutil.Collect(t, d.Catalog(t.Context(), "flyway"))
	if len(got) != 2 || got[0].Name != "flyway/a" || got[0].Written.IsZero() || got[1] != (store.Entry{Name: "flyway/link"}) {
		t.Errorf("the catalog is %v", got)
	}
	for _, name := range []string{"flyway/link", "flyway/link/x", "flyway"} {
		_, err := d.Version(t.Context(), name)
		wantErr(t, err, store.ErrNotRegular)
	}
}

func TestMemoryFeedAfterManySwaps(t *testing.T) {
	m := store.NewMemory()
	for n := range 100 {
		must(t, store.Put(t.Context(), m, fmt.Sprint("d/", min(n, 2+n%2)), []byte{byte(n)}))
	}
	var got []string
	testutil.Must(m.Changes(t.Context(), "d", "", func(e store.Entry) error {
		got = append(got, e.Name)
		return nil
	}))
	if !slices.Equal(got, []string{"d/0", "d/1", "d/2", "d/3"}) {
		t.Errorf("the feed gave %q", got)
	}
}

// BenchmarkCatalog sets a catalog of 10,000 signals beside a check of them.
func BenchmarkCatalog(b *testing.B) {
	clock, ctx, d := new(testutil.Clock), b.Context(), openDir(b, b.TempDir())
	from, to := testutil.NewParty(b, "a", clock), testutil.NewParty(b, "b", clock)
	testutil.Acquaint(b, from, to)
	testutil.Must(store.Copy(ctx, d, to.Store))
	for range 10_000 {
		sent := testutil.Must(from.Box.Tension(ctx, from.Signer, to.DID, envelope.Tension{Conditions: "c", Effect: "e"}))
		testutil.WriteFiles(b, d.Path(), map[string]string{inbox.Path(from.DID, sent.ID()): string(sent.Envelope().InboxFile())})
	}
	b.Run("catalog", func(b *testing.B) {
		for b.Loop() {
			for _, err := range d.Catalog(ctx, "flyway/inbox") {
				must(b, err)
			}
		}
	})
	b.Run("check", func(b *testing.B) {
		for b.Loop() {
			box := testutil.Over(b, d, "b", clock).Box // one that remembers nothing
			for result, err := range box.Check(ctx, inbox.Filter{}) {
				if err != nil || result.Signal == nil {
					b.Fatal(result, err)
				}
			}
		}
	})
}
