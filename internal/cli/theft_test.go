package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// suggested returns the last command that some output tells a person to run.
func suggested(out string) string {
	all := regexp.MustCompile(`(?m)run: (flyway .*)$`).FindAllStringSubmatch(out, -1)
	return all[len(all)-1][1]
}

// afterALoss returns two groups, and the id of a tension that ops sent and no longer has.
func afterALoss(t *testing.T) (ops, design group, lost string) {
	t.Parallel()
	_, opsDir, designDir := keyPair(t)
	ops, design = group{t: t, name: "ops", dir: opsDir}, group{t: t, name: "design", dir: designDir}
	return ops, design, raisedElsewhere(t, ops)
}

// raisedElsewhere sends a tension with a group's key, and leaves no trace of it in that group's records.
func raisedElsewhere(t *testing.T, ops group) string {
	restore := backUp(t, ops.dir)
	defer restore()
	return idOfSent(ops.runs("tension ../design --conditions Urgent --effect Late"))
}

func TestTheAdviceOnAnUnknownSubjectBringsItBack(t *testing.T) {
	ops, design, lost := afterALoss(t)
	design.runs("respond " + lost + " acknowledge")
	fetch := strings.Replace(suggested(ops.gets(1, "check", "unknown-subject")), "<PEER>", "design", 1)
	ops.gets(1, fetch, "repeat this command with --fetch --ours")
	ops.runs(fetch+" --ours", "0 differences")
	ops.runs("check", `\[sig valid\]`)
}

func TestALostSignalThatIsFetchedBeforeATheftIsDeclaredStaysValid(t *testing.T) {
	ops, design, lost := afterALoss(t)
	forged := raisedElsewhere(t, ops)
	answer := idOfSent(design.runs("respond " + forged + " acknowledge"))

	ops.runs("reconcile ../design --fetch --ours", lost, forged)
	ops.runs("key rotate --stolen --disown " + forged)
	design.runs("recognize ../ops")
	design.runs("check", lost+`.*\[sig valid\]`, forged+`.*\[disowned\]`)

	ops.gets(1, "check", "unknown-subject")
	flagged := filepath.Join(ops.dir, "flyway/inbox/design.example", answer+".yaml")
	testutil.Check(t, os.Rename(flagged, filepath.Join(t.TempDir(), "answer.yaml")))
	ops.runs("check")
	if items := ops.agenda(inbox.AgendaReconcile); len(items) != 0 {
		t.Errorf("the agenda still has %+v", items)
	}
}

func TestTheAdviceOnALostSignalOfAnEndedKeyMakesItValid(t *testing.T) {
	for _, change := range []string{"key rotate", "key rotate --stolen"} {
		t.Run(change, func(t *testing.T) {
			ops, design, lost := afterALoss(t)
			ops.runs(change)
			design.runs("recognize ../ops")
			out := ops.gets(1, "reconcile ../design --fetch --ours", lost+`.*\[theirs-invalid\]`, "copy it to your outbox")

			file := testutil.Must(os.ReadFile(filepath.Join(design.dir, "flyway/inbox/ops.example", lost+".yaml")))
			testutil.WriteFiles(t, ops.dir, map[string]string{"flyway/outbox/design.example/" + lost + ".yaml": string(file)})
			ops.runs(suggested(out))
			design.runs("recognize ../ops")
			design.runs("check", lost+`.*\[sig valid\]`)
			ops.runs("reconcile ../design", "0 differences")
		})
	}
}
