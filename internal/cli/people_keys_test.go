package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/approvals"
	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// hasPushedNoKey searches every commit at a bare origin.
func (g group) hasPushedNoKey() {
	g.t.Helper()
	if log := g.host("log", "--all", "--patch", "--text"); strings.Contains(log, "PRIVATE KEY") ||
		strings.Contains(log, "flyway/keys/next") {
		g.t.Fatalf("a key is at the origin:\n%s", g.host("log", "--all", "--stat"))
	}
}

func TestARuleIsSetAcrossClonesAndItsKeyStaysInOne(t *testing.T) {
	a, b := twoGroups(t)
	p, alsoWithKey := newTrio(t), a.secondClone()
	a.runs("people list", "names no people")
	id := a.asksFor("people set "+p.signers+" --require 2", "will be published")
	a.gets(1, "tension b --conditions Urgent --effect Late", "a change of our key waits for approvals")
	a.git("add", "--all") // as a person might
	a.git("commit", "-m", "Draft a rule")
	a.syncs()
	for _, key := range []string{p.ana, p.ben} {
		member := a.withoutKey()
		member.runs("approve "+id+" --key "+key, "^From then on, 2 of these must approve:")
		member.syncs("^Pushed")
	}
	alsoWithKey.syncs("waits for the clone that drafted it")
	alsoWithKey.runs("people list", "names no people")

	a.syncs("^Completed the draft "+id, "requires 2 of 3 people, approved by ana, ben", "^Agenda: 0 items")
	a.isSettled()
	a.hasPushedNoKey()
	a.raises(b)
	b.syncs("^Followed", "^Received tension")
	alsoWithKey.syncs("^Agenda: 0 items")
	alsoWithKey.gets(1, "tension b --conditions Urgent --effect Late", "fetch the new key")

	b.runs("people list", "^did:web:b.example names no people")
	var ours, theirs ops.PeopleReport
	testutil.Check(t, json.Unmarshal([]byte(a.runs("people list --json")), &ours))
	testutil.Check(t, json.Unmarshal([]byte(b.runs("people list a --json")), &theirs))
	for _, r := range []ops.PeopleReport{ours, theirs} {
		if r.DID.String() != a.did() || r.Required != 2 || len(r.People) != 3 || r.People[2].Name != "cy" {
			t.Errorf("the rule is %+v", r)
		}
	}
}

func TestDiscardingTheDraftOfARuleLetsTheCloneSignAgain(t *testing.T) {
	a, b := twoGroups(t)
	a.asksFor("people set " + newTrio(t).signers + " --require 2")
	a.runs(lastAdvice(t, a.gets(1, "tension b --conditions Urgent --effect Late")), "^Drafts: 0")
	a.raises(b)
	if left := testutil.Must(filepath.Glob(filepath.Join(a.dir, "flyway/keys/next*"))); len(left) > 0 {
		t.Errorf("it leaves %v", left)
	}
}

func TestARecoveryKeyStandsInForThePeopleOfTheRuleBefore(t *testing.T) {
	a, b, p := ruledGroups(t)
	a.gets(1, "people set "+p.signers+" --require 3", "recovery")
	file := filepath.Join(t.TempDir(), "recovery.key")
	id := a.asksFor("key recovery --out "+file, "^The recovery key is in .*recovery.key", "^Move that file offline")
	p.pass(a, id, "^Completed the draft")

	dee := testutil.NewPerson("dee")
	a.write(map[string]string{"../dee": dee.Line()})
	a.gets(1, "people set ../dee --require 1", "Name it with --recovery-key")
	id = a.asksFor("people set ../dee --require 1 --recovery-key " + file)
	testutil.Check(t, os.Rename(file, file+".offline"))
	a.runs("approve "+id+" --key "+dee.KeyFile(t), "The recovery key endorses it", "^Completed the draft")
	a.syncs()
	b.syncs("^Followed")
	b.runs("people list a", "1 of these 1:\n  - dee")

	a.write(map[string]string{"../nobody": ""})
	a.runs("people set ../nobody --require 0 --recovery-key "+file+".offline", "^The rule is removed")
	a.runs("propose b --type directive --title Sweep --body Daily", "offered")
	a.syncs()
	a.hasPushedNoKey()
	b.syncs("^Followed", "^Received proposal")
}

func TestARuleWithANewKeyFileIsCompletedByRepeatingTheCommand(t *testing.T) {
	a, b := twoGroups(t)
	p, file := newTrio(t), filepath.Join(t.TempDir(), "new.key")
	set := "people set " + p.signers + " --require 2 --new-key-file " + file
	id := a.asksFor(set, "^The new key is in .*new.key.*repeat this command")
	p.pass(a, id, "repeat any command that had --new-key-file")
	a.syncs("warning: the draft " + id + " is approved.*repeat the command if that had --new-key-file")
	a.runs(set, "^Rotated to did:web:a.example#key-2", "^From now on, 2 of 3 people must approve")

	a.env = []string{"FLYWAY_KEY_FILE=" + file}
	if out := a.syncs("^Agenda: 0 items"); strings.Contains(out, "warning") {
		t.Errorf("the sync says:\n%s", out)
	}
	a.hasPushedNoKey()
	p.pass(a, a.asksFor("propose b --type directive --title Sweep --body Daily"), "^Sent the draft")
	b.syncs("^Followed", "^Received proposal")
}

func TestARuleCompletedByARoundIsSealedForAProtectedBranch(t *testing.T) {
	a, _ := twoGroups(t)
	p := newTrio(t)
	id := a.asksFor("people set " + p.signers + " --require 2")
	a.syncs()
	member := a.withoutKey()
	p.pass(member, id)
	member.syncs()
	a.protect()
	a.syncs("^Completed the draft", "default branch is protected")
	member.git("fetch")
	member.runs("verify-change main origin/"+strings.TrimPrefix(a.otherRefs()[0], "refs/heads/"), "sealed by our key")
	a.hasPushedNoKey()
}

func TestAnApprovalFromACloneWithoutTheKeyPassesAProtectedBranch(t *testing.T) {
	a, b, p := ruledGroups(t)
	a.proposes("hall", "Sweeps.", b)
	a.syncs()
	a.protect()
	member := a.withoutKey()
	earlier := member.filesUnder("flyway/approvals")
	member.runs("approve " + member.onlyDraft() + " --key " + p.ana)
	member.syncs("default branch is protected")
	member.runs("verify-change origin/main HEAD", `approval by ana`)

	isEarlier := func(name string) bool { return slices.Contains(earlier, name) }
	file := testutil.Must(filepath.Rel(member.dir, slices.DeleteFunc(member.filesUnder("flyway/approvals"), isEarlier)[0]))
	genuine := member.read(file)
	member.commits(map[string]string{file + ".sig": genuine})
	member.gets(exitFailed, "verify-change origin/main HEAD", "not-an-approval")
	member.git("reset", "--hard", "HEAD~")

	of := testutil.Must(testutil.Must(flyway.Open(t.Context(), flyway.Options{Dir: member.dir})).Drafts(t.Context()))[0].Statement
	strangers := testutil.NewPerson("eve").Sign(of)
	member.commits(map[string]string{approvals.Name(strangers): strangers.Signature})
	member.gets(exitFailed, "verify-change origin/main HEAD", "not-an-approval", "gives this key to nobody")
}
