package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// backUp copies a folder, and returns what puts that copy in its place.
func backUp(t *testing.T, dir string) (restore func()) {
	backup := filepath.Join(t.TempDir(), "backup")
	testutil.Check(t, os.CopyFS(backup, os.DirFS(dir)))
	return func() {
		key := testutil.Must(os.ReadFile(filepath.Join(dir, "flyway/keys/source.key")))
		testutil.Check(t, os.RemoveAll(dir))
		testutil.Check(t, os.CopyFS(dir, os.DirFS(backup)))
		testutil.Check(t, os.RemoveAll(filepath.Join(dir, "flyway/keys")))
		testutil.Check(t, os.Mkdir(filepath.Join(dir, "flyway/keys"), 0o700))
		testutil.Check(t, os.WriteFile(filepath.Join(dir, "flyway/keys/source.key"), key, 0o600))
	}
}

func TestTheRecoveryRunbookWorks(t *testing.T) {
	t.Parallel()
	_, opsDir, designDir := keyPair(t)
	ops, design := group{t: t, name: "ops", dir: opsDir}, group{t: t, name: "design", dir: designDir}
	restore := backUp(t, ops.dir)
	design.proposes("hall", "Sweep.", ops)
	ops.runs("respond " + ops.agenda(inbox.AgendaAnswer)[0].ID + " accept")
	design.runs("conclude hall")
	ops.runs("key rotate")
	design.runs("recognize ../ops")
	asked := idOfSent(ops.runs("tension ../design --conditions Urgent --effect Late"))
	design.runs("exit --target-type agreement --target hall")

	restore()
	design.runs("respond " + asked + " acknowledge")
	ops.gets(1, ops.agenda(inbox.AgendaReconcile)[0].Action, `accept, in answer to`, `with --fetch --ours\.`, `put the new key in place`)
	for _, block := range testutil.Blocks(t, testutil.Path("docs/recovery.md"), "sh") {
		for line := range strings.Lines(block) {
			if line = strings.TrimSpace(line); line != "flyway sync" { // that would look the peer's DID up
				ops.runs(line)
			}
		}
	}
	ops.runs("status", `hall  \[closed\]`)
	ops.runs("check")
	ops.runs("tension ../design --conditions Back --effect Good")
	design.runs("check")
	if items := ops.agenda(inbox.AgendaReconcile); len(items) != 0 {
		t.Errorf("the agenda still has %+v", items)
	}
	ops.gets(2, "reconcile ../design --ours", "go with --fetch")
}

func TestARestoredCloneFetchesFromAGitURL(t *testing.T) {
	a, b := twoGroups(t)
	before := a.git("rev-parse", "HEAD")
	b.proposes("hall", "Sweep.", a)
	b.syncs()
	a.answers("accept")
	asked := a.raises(b)
	a.syncs()
	b.syncs()
	b.runs("exit --target-type agreement --target hall")
	b.syncs()
	a.syncs()

	a.git("reset", "--hard", before)
	a.git("clean", "-dffx", "--exclude=/flyway/keys")
	a.host("update-ref", "refs/heads/main", before)
	a.git("fetch")
	b.runs("respond " + asked + " acknowledge")
	b.syncs()
	a.runs("sync --git", "^  - reconcile ")
	a.gets(1, a.agenda(inbox.AgendaReconcile)[0].Action, "^Took 2 records", "tension: Urgent")
	a.runs("reconcile "+b.origin+" --fetch --ours", "^The peer has 2 signals", "agreement hall", "0 differences")
	a.syncs()
	a.runs("status", `hall  \[closed\]`)
	if items := a.agenda(inbox.AgendaReconcile); len(items) != 0 {
		t.Errorf("the agenda still has %+v", items)
	}
}
