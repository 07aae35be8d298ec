package vectors

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

func TestSeals(t *testing.T) {
	dir := t.TempDir()
	testutil.Git(t, dir, "init", "--quiet", "--object-format=sha1")
	written := map[string]bool{}
	for _, c := range read[[]sealCase](t, "seals.json") {
		for _, commit := range append(c.Branch, c.Sealed) {
			if !written[commit.Hash] {
				commit.writeTo(t, dir)
				written[commit.Hash] = true
			}
		}
		change := git.Change{Dir: dir, Base: c.Branch[len(c.Branch)-1].Hash, Head: c.Sealed.Hash}
		v, err := git.New(git.Options{}).VerifyChange(t.Context(), change)
		testutil.Check(t, err)
		got := ""
		if v.Valid {
			got = "valid"
		}
		for _, p := range v.Problems {
			got += p.Code
		}
		if got != c.Expect {
			t.Errorf("%s: got %+v, want %s", c.Name, v, c.Expect)
		}
	}
}

// writeTo puts a commit into a repository, and checks that git comes to the same hashes.
func (c commit) writeTo(t *testing.T, repository string) {
	t.Helper()
	work, beside := t.TempDir(), t.TempDir()
	testutil.WriteFiles(t, work, c.Files)
	testutil.WriteFiles(t, beside, files{"commit": c.Object})
	testutil.Git(t, repository, "--work-tree", work, "add", "--all")
	tree := strings.TrimSpace(testutil.Git(t, repository, "write-tree"))
	hash := testutil.Git(t, repository, "hash-object", "-w", "-t", "commit", filepath.Join(beside, "commit"))
	if !strings.HasPrefix(c.Object, "tree "+tree+"\n") || strings.TrimSpace(hash) != c.Hash {
		t.Fatalf("git gives %s the tree %s and the hash %s", c.Hash, tree, hash)
	}
}
