package store_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/disk/disktest"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

func repository(t *testing.T, ignore string) *store.Dir {
	t.Helper()
	d := openDir(t, t.TempDir())
	testutil.Git(t, d.Path(), "init", "-q")
	must(t, os.WriteFile(filepath.Join(d.Path(), ".gitignore"), []byte(ignore), 0o644))
	return d
}

// commit commits all that git takes, and returns those names, less git's own files.
func commit(t *testing.T, d *store.Dir) []string {
	t.Helper()
	testutil.Git(t, d.Path(), "add", "-A")
	testutil.Git(t, d.Path(), "commit", "-qm", "records")
	return slices.DeleteFunc(strings.Fields(testutil.Git(t, d.Path(), "ls-files")), func(name string) bool {
		return strings.HasSuffix(name, ".gitignore") || strings.HasSuffix(name, ".gitattributes")
	})
}

func put(t *testing.T, d *store.Dir, data string, names ...string) {
	t.Helper()
	for _, name := range names {
		must(t, store.Put(t.Context(), d, name, []byte(data)))
	}
}

func TestGitTakesRecordsAndNothingElse(t *testing.T) {
	t.Parallel()
	want := []string{
		".well-known/did.json", "flyway/agreements/build.yaml", "flyway/archive/example.com/build/a.yaml",
		"flyway/entity-statement.json", "flyway/inbox/example.com/.github/1.yaml", "flyway/inbox/example.com/keys/1.yaml",
		"flyway/key-history.json", "flyway/key-history/a.json", "flyway/other/example.com/1.yaml",
		"flyway/outbox/example.com/build/1.yaml", "flyway/peers.yaml", "flyway/peers/example.com/dist/did.json",
		"flyway/unrecognized/example.com.yaml",
	}
	for _, rules := range []string{
		"", "build/\ndist\n*.com\n.github/\nkeys/\narchive/\npeers/", "*.yaml\n*.json\n.git*", "**/example.com/**\r\nbuild*\r\n",
	} {
		for _, receipts := range []string{"flyway/receipts/", "flyway/receipts/*", "/flyway/receipts/**/*.yaml"} {
			d := repository(t, rules+"\n"+receipts+"\n.DS_Store\n*.swp\n")
			put(t, d, "x", want...)
			put(t, d, "x", "flyway/receipts/example.org/1.yaml", "flyway/claims/answers/a/1.yaml", ".flyway-index/a/b")
			plant(t, d.Path(), "flyway/keys/source.key", "flyway/keys/a.json", "flyway/.flyway-tmp-A", ".well-known/.flyway-tmp-A",
				"flyway/inbox/example.com/.flyway-tmp-locked", "flyway/inbox/.DS_Store", "flyway/outbox/example.com/.1.yaml.swp")
			if got := commit(t, d); !slices.Equal(got, want) {
				t.Errorf("ignoring %q and %q, git took\n%q, want\n%q", rules, receipts, got, want)
			}
		}
	}
}

func TestGitLeavesAnOutboxThatIsIgnoredWhole(t *testing.T) {
	t.Parallel()
	d := repository(t, "flyway/outbox/\n")
	put(t, d, "x", "flyway/outbox/a/1.yaml", "flyway/receipts/a/1.yaml")
	if got := commit(t, d); !slices.Equal(got, []string{"flyway/receipts/a/1.yaml"}) {
		t.Errorf("git took %q", got)
	}
}

func TestOneWriteShowsGitWhatOlderSoftwareWrote(t *testing.T) {
	d := repository(t, "build/\n")
	want := []string{"flyway/inbox/build/1.yaml", "flyway/peers.yaml", "flyway/peers/build/did.json"}
	plant(t, d.Path(), want...)
	records(t, d, "flyway")
	put(t, d, "x", ".flyway-index/a")
	if got := commit(t, d); !slices.Equal(got, want[1:2]) || strings.Contains(testutil.Git(t, d.Path(), "ls-files"), "/.git") {
		t.Errorf("reading and indexing changed what git takes: %s", testutil.Git(t, d.Path(), "ls-files"))
	}
	put(t, d, "changed", "flyway/peers.yaml")
	if got := commit(t, d); !slices.Equal(got, want) {
		t.Errorf("git took %q", got)
	}
}

func TestUsersGitFilesStay(t *testing.T) {
	d := openDir(t, t.TempDir())
	own := []string{"flyway/.gitignore", "flyway/inbox/.gitignore", "flyway/receipts/.gitattributes"}
	plant(t, d.Path(), own...)
	put(t, d, "y", "flyway/inbox/a/1.yaml", "flyway/receipts/a/1.yaml", "flyway/outbox/a/1.yaml")
	for _, name := range own {
		if data, err := os.ReadFile(filepath.Join(d.Path(), name)); err != nil || string(data) != "x" {
			t.Errorf("%s holds %q, %v", name, data, err)
		}
	}
	wantRecords(t, d, "flyway", "flyway/inbox/a/1.yaml=y", "flyway/outbox/a/1.yaml=y", "flyway/receipts/a/1.yaml=y")
}

func TestClonesMergeReceiptsAndTrackedClaims(t *testing.T) {
	t.Parallel()
	const claim, receipt = "flyway/claims/exits/a/@latest.yaml", "flyway/receipts/a/1.yaml"
	ours := repository(t, "")
	plant(t, ours.Path(), claim)
	commit(t, ours)
	theirs := openDir(t, t.TempDir())
	testutil.Git(t, theirs.Path(), "clone", "-q", ours.Path(), ".")
	for line, d := range map[string]*store.Dir{"ours\n": ours, "theirs\n": theirs} {
		put(t, d, line, claim, receipt, "flyway/outbox/"+line[:4]+"/1.yaml", ".flyway-index/a")
		commit(t, d)
	}
	testutil.Git(t, theirs.Path(), "pull", "-q", "--no-rebase", "--no-edit")
	wantRecords(t, theirs, "flyway/receipts", receipt+"=theirs\nours\n")
	wantRecords(t, theirs, "flyway/claims", claim+"=theirs\nours\n")
}

func TestTheIndexIsWrittenWholeButNotSynced(t *testing.T) {
	d := openDir(t, t.TempDir())
	put(t, d, "x", ".flyway-index/first")
	var trace disktest.Trace
	d.SetFault(trace.Note)
	put(t, d, "x", ".flyway-index/a/b")
	put(t, d, "y", ".flyway-index/a/b")
	trace.Want(t, "write .flyway-index/a/b", "link .flyway-index/a/b", "write .flyway-index/a/b", "rename .flyway-index/a/b")
	if slices.ContainsFunc(trace, func(step string) bool { return strings.HasPrefix(step, "sync") }) {
		t.Errorf("it was synced: %q", trace)
	}
	put(t, d, "x", ".flyway-indexes/a")
	trace.Want(t, "sync .flyway-indexes/a")
}

func TestTheFirstReleasePassesOverGitsFiles(t *testing.T) {
	t.Parallel()
	d := openDir(t, t.TempDir())
	testutil.Must(store.Copy(t.Context(), d, openDir(t, testutil.CopyRepo(t, "dialogue/a"))))
	put(t, d, "x", ".flyway-index/a")
	if !slices.Contains(files(t, d.Path()), "flyway/inbox/.gitignore") {
		t.Fatal("there is nothing to pass over")
	}
	for _, command := range []string{"check", "status"} {
		out, err := exec.CommandContext(t.Context(), testutil.Release(t, testutil.FirstRelease), "-C", d.Path(), command).CombinedOutput()
		if err != nil || strings.Contains(string(out), ".git") {
			t.Errorf("%s: %v\n%s", command, err, out)
		}
	}
}
