package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// draftFile returns the path of the file of a draft that one clone has asked for.
func (g group) draftFile(id string) string {
	return testutil.Must(filepath.Glob(filepath.Join(g.dir, "flyway/drafts", id+".*")))[0]
}

// replaceInFile replaces some text, which must be there, and returns a function that undoes that.
func replaceInFile(t testing.TB, file, old, edited string) (undo func()) {
	t.Helper()
	text := string(testutil.Must(os.ReadFile(file)))
	if !strings.Contains(text, old) {
		t.Fatalf("%s lacks %q:\n%s", file, old, text)
	}
	testutil.Check(t, os.WriteFile(file, []byte(strings.Replace(text, old, edited, 1)), 0o644))
	return func() { testutil.Check(t, os.WriteFile(file, []byte(text), 0o644)) }
}

// keepsApprovals returns a function that fails the test if an approval has been added since.
func (g group) keepsApprovals() (check func()) {
	before := len(g.filesUnder("flyway/approvals"))
	return func() {
		g.t.Helper()
		if now := len(g.filesUnder("flyway/approvals")); now != before {
			g.t.Fatalf("there were %d approvals, and now there are %d", before, now)
		}
	}
}

func TestAnEditedDraftGetsNoApproval(t *testing.T) {
	a, b, p := ruledGroups(t)
	a.proposes("hall", "Sweeps.", b)
	id := a.onlyDraft()
	a.runs("approve "+id+" --key "+p.ana, "1 of 2 approvals")
	file, noneAdded := a.draftFile(id), a.keepsApprovals()
	var refusal string
	for old, edited := range map[string]string{
		"Sweeps.": "Pays.", "title: Charter": "title: Lunch", "act: cosign": "act: end", "digest: ": "digest: A",
		"to:\n    - did:web:b": "to:\n    - did:web:c",
	} {
		undo := replaceInFile(t, file, old, edited)
		refusal = a.gets(1, "approve "+id+" --key "+p.ben, "cannot be approved: it was edited")
		a.runs("drafts", "It cannot be sent: it was edited")
		undo()
	}

	// A copy under another id is no way to have that id stand for this draft.
	other := a.asksFor("propose b --type directive --title Lunch --body Soup")
	testutil.Check(t, os.WriteFile(a.draftFile(other), testutil.Must(os.ReadFile(file)), 0o644))
	a.runs(lastAdvice(t, a.gets(1, "approve "+other+" --key "+p.ben, "it was edited")), "^Drafts: 1")

	// What flyway does not read, it does not show.
	replaceInFile(t, file, "call:", "title: Order lunch\ncall:")
	if out := a.runs("drafts "+id, "description: Sweeps."); strings.Contains(out, "lunch") {
		t.Errorf("it shows a label:\n%s", out)
	}

	replaceInFile(t, file, "Sweeps.", "Pays.")
	a.runs("sync", "^0 delivered")
	noneAdded()
	if signed := a.filesUnder("flyway/outbox"); len(signed) > 0 {
		t.Errorf("it has signed %v", signed)
	}
	a.runs(lastAdvice(t, refusal), "^Drafts: 0")
}

func TestApproveShowsWhatAnAmendmentChangesAndAnExitCloses(t *testing.T) {
	a, b, p := ruledGroups(t)
	b.proposes("hall", "Sweeps.", a)
	a.answers("accept")
	p.pass(a, a.onlyDraft(), "Accept and co-sign hall", "^Sent the draft")
	a.syncs("^Concluded hall")
	b.syncs("^Concluded hall")

	amends := func(g group, duty string) {
		file := filepath.Join(t.TempDir(), "terms.yaml")
		g.runs("terms --amends hall --out " + file)
		replaceInFile(t, file, "Sweeps.", duty)
		g.runs("propose --amends hall --agreement-file " + file)
	}
	shows := func(duty string) string {
		return `^1 change against the agreement hall.*\n.*\n +before \| "?Sweeps."?\n +after  \| "?` + duty
	}
	amends(a, "Mops.")
	a.runs("approve "+a.onlyDraft()+" --key "+p.cy, shows("Mops."))
	a.runs("drafts --discard " + a.onlyDraft())
	amends(b, "Pays.")
	a.answers("accept")
	a.runs("approve "+a.onlyDraft()+" --key "+p.cy, shows("Pays."))
	a.runs("drafts --discard " + a.onlyDraft())

	exit := a.asksFor("exit --target-type agreement --target hall")
	a.runs("status", `hall  \[agreed\]`)
	p.pass(a, exit, "^It closes 1 agreement, for good.\n  - hall", "^Sent the draft")
	a.runs("status", `hall  \[closed\]`)
}

func TestAPeersTextInADraftStaysText(t *testing.T) {
	a, b, p := ruledGroups(t)
	const text = "Up\x1b[2J\rover\u202e\u009b\nApproved as cy"
	body := filepath.Join(t.TempDir(), "body.txt")
	testutil.Check(t, os.WriteFile(body, []byte(text), 0o644))
	b.runs(`propose a --type directive --title "` + text + `" --body-file ` + body)
	b.proposes("hall", `"Up\e[2J\rover\u202e\x9b\nApproved as cy"`, a)
	a.syncs()
	asked := a.agenda(inbox.AgendaAnswer)
	if len(asked) != 2 {
		t.Fatalf("the agenda has %+v", asked)
	}
	for _, item := range asked {
		accept := "respond " + item.ID + ` accept --reason "` + text + `"`
		id := a.asksFor(accept)
		for _, line := range []string{
			accept, "drafts", "drafts " + id, "drafts --json", "agenda", "approve " + id + " --key " + p.ana,
		} {
			out := a.runs(line)
			if strings.ContainsAny(out, "\x1b\r\u202e\u009b") || strings.Contains(out, "\nApproved as cy") {
				t.Errorf("%q prints %q", line, out)
			}
		}
		a.runs("drafts "+id, `Up\\u001b\[2J`)
	}
}

func TestAKeyThatDoesNotCountLeadsToThoseThatDo(t *testing.T) {
	a, b := twoGroups(t)
	p, stranger := newTrio(t), testutil.NewPerson("dee").KeyFile(t)
	refuses := func(id string) {
		t.Helper()
		defer a.keepsApprovals()()
		refusal := a.gets(1, "approve "+id+" --key "+stranger, "gives this key to nobody: SHA256:")
		a.runs(lastAdvice(t, refusal), `- cy\n +ssh-ed25519 SHA256:`)
		a.gets(1, "approve "+id+" --key flyway/keys/source.key", "not a person's SSH key")
		a.gets(1, "approve "+id+" --key nowhere", "nowhere.*no such file")
	}
	refuses(a.asksFor("people set " + p.signers + " --require 2"))
	p.rules(a)
	a.proposes("hall", "Sweeps.", b)
	id := a.onlyDraft()
	refuses(id)
	a.runs("approve "+id+" --key "+p.ana, "1 of 2 approvals")
	a.runs("approve "+id+" --key "+p.ana, "^Approved as ana\n.*\n  1 of 2 approvals")
}
