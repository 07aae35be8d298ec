package cli

import (
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestARefusedCommandWritesNoRecord(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	do := func(line string) string { return succeed(t, dir, strings.Fields(line)...) }
	for _, name := range []string{"a", "b", "c"} {
		do("-C " + name + " init --did did:web:" + name + ".example --source-name " + name)
	}
	do("-C a recognize ../b")
	do("-C b recognize ../a")
	id := regexp.MustCompile(`id: +(\S+)`).FindStringSubmatch(do("-C b tension ../a --conditions x --effect y"))[1]
	do("-C a respond ../b --decision acknowledge --subject-id " + id)
	do("-C a tension ../b --conditions x --effect y --idempotency-key k")
	do("-C b key rotate --lost")

	records := testutil.OpenDir(t, filepath.Join(dir, "a"))
	before := testutil.Snapshot(t, records)
	for _, line := range []string{
		"init --did did:web:a.example --source-name again",
		"recognize ../b", "recognize ../a", "recognize ../c --fingerprint wrong", "recognize ../c --since 2999-01-01",
		"unrecognize did:web:c.example",
		"tension ../c --conditions x --effect y", "tension ../b --conditions other --effect y --idempotency-key k",
		"respond ../b --decision dispute --reason no --subject-id " + id, "respond ../b --decision accept --force --subject-id " + id,
		"propose ../b ../c --type directive --title x --body y", "propose ../b --type directive --title x --body y --previous-stage-id none",
		"exit ../b ../c --target-type peer", "exit --target-type agreement --target none", "withdraw " + id, "conclude none", "materialize ../b --response-id none",
		"resend none", "agenda --dismiss none", "receive ../b/flyway/peers.yaml",
		"key vouch none", "key rotate --recovery-key ../c/flyway/keys/source.key",
	} {
		out, status := inProcess(t.Context(), dir, strings.Fields("-C a "+line)...)
		if status != exitFailed {
			t.Errorf("flyway %s: status %d\n%s", line, status, out)
		}
		if after := testutil.Snapshot(t, records); !maps.Equal(before, after) {
			t.Fatalf("flyway %s wrote a record\n%s", line, out)
		}
	}
}
