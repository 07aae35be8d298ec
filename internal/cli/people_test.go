package cli

import (
	"encoding/json"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// A trio has the SSH key files of ana, ben and cy, and an allowed_signers file that names them.
type trio struct{ ana, ben, cy, signers string }

func newTrio(t *testing.T) trio {
	testutil.Program(t, "ssh-keygen")
	ana, ben, cy := testutil.NewPerson("ana"), testutil.NewPerson("ben"), testutil.NewPerson("cy")
	signers := filepath.Join(t.TempDir(), "allowed_signers")
	testutil.Check(t, os.WriteFile(signers, []byte(ana.Line()+ben.Line()+cy.Line()), 0o644))
	return trio{ana.KeyFile(t), ben.KeyFile(t), cy.KeyFile(t), signers}
}

// rules has the trio set the rule that two of them must approve for a group.
func (p trio) rules(g group) {
	g.t.Helper()
	p.pass(g, g.asksFor("people set "+p.signers+" --require 2"), "^Completed the draft")
}

// pass has ana and then ben approve a draft. The patterns are for what ben sees.
func (p trio) pass(g group, id string, patterns ...string) {
	g.t.Helper()
	g.runs("approve "+id+" --key "+p.ana, "^Approved as ana")
	g.runs("approve "+id+" --key "+p.ben, patterns...)
}

// asksFor runs a command that makes a draft, and returns the draft's id.
func (g group) asksFor(line string, patterns ...string) string {
	g.t.Helper()
	const drafted = `^Nothing is signed yet. It is the draft (\w+)$`
	return regexp.MustCompile("(?m)" + drafted).FindStringSubmatch(g.runs(line, append(patterns, drafted)...))[1]
}

// withoutKey returns a new clone of the group's repository, such as a board member has.
func (g group) withoutKey() group { return g.clonedTo(filepath.Join(g.t.TempDir(), "member")) }

// lastAdvice returns the last command that some output advises.
func lastAdvice(t testing.TB, out string) string {
	t.Helper()
	all := regexp.MustCompile(`(?m)(?:[Rr]un|with|as by): (flyway .*)$`).FindAllStringSubmatch(out, -1)
	if all == nil {
		t.Fatalf("there is no command to run in:\n%s", out)
	}
	return all[len(all)-1][1]
}

// filesUnder lists the records in a folder of the clone, at any depth.
func (g group) filesUnder(folder string) (names []string) {
	_ = filepath.WalkDir(filepath.Join(g.dir, folder), func(name string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, name)
		}
		return nil
	})
	return names
}

// ruledGroups returns two groups that have met, of which a requires two of the trio.
func ruledGroups(t *testing.T) (a, b group, p trio) {
	a, b = twoGroups(t)
	p = newTrio(t)
	p.rules(a)
	a.syncs()
	b.syncs("^Followed did:web:a.example")
	return a, b, p
}

func (g group) onlyDraft() string {
	g.t.Helper()
	items := g.agenda(inbox.AgendaApprove)
	if len(items) != 1 {
		g.t.Fatalf("%s has these drafts: %+v", g.name, items)
	}
	return items[0].ID
}

func TestTwoPeopleApproveInClonesWithoutTheKeyAndASyncSendsItOnce(t *testing.T) {
	t.Parallel()
	for name, send := range map[string]func(a group) string{
		"sync --git": func(a group) string { return a.syncs() },
		"git pull and sync": func(a group) string {
			a.git("pull", "--no-rebase")
			return a.runs("sync")
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, b, p := ruledGroups(t)
			alsoWithKey, anas := a.secondClone(), a.withoutKey()
			anas.runs("status", "can read, draft and approve", "^  people: +2 must approve")
			anas.proposes("hall", "Sweeps.", b)
			anas.syncs()
			bens := a.withoutKey()
			id := bens.onlyDraft()

			// Neither sees the other's approval until git has merged them.
			advice := strings.Replace(lastAdvice(t, bens.runs("agenda")), "<FILE>", p.ben, 1)
			bens.runs(lastAdvice(t, bens.runs(advice, "1 of 2 approvals, by ben; it waits for any of ana, cy")))
			anas.runs("approve "+id+" --key "+p.ana, "description: Sweeps.", "1 of 2 approvals, by ana")
			anas.syncs("Approved, and waits for our key")
			if sent := anas.filesUnder("flyway/outbox"); len(sent) > 0 {
				t.Fatalf("a clone without the key has signed %v", sent)
			}

			if out := send(a); !strings.Contains(out, "Sent the draft "+id+" to b") {
				t.Fatalf("the sync says:\n%s", out)
			}
			for _, g := range []group{a, alsoWithKey, anas, bens} {
				if out := g.syncs("^Agenda: 0 items"); strings.Contains(out, "Sent the draft") {
					t.Fatalf("it is sent again:\n%s", out)
				}
			}
			b.answers("accept")
			b.syncs("^Concluded hall")
			a.syncs("^Concluded hall")
			if got := b.filesUnder("flyway/inbox"); len(got) != 1 {
				t.Fatalf("the peer has got %v", got)
			}

			for _, g := range []group{a, b} {
				g.runs("show hall", "^  approved by: ana, ben$")
				page := regexp.MustCompile(`<[^>]*>`).ReplaceAllString(g.runs("report --out -"), "")
				if !strings.Contains(html.UnescapeString(page), "approved by ana, ben") {
					t.Errorf("the report of %s names nobody:\n%s", g.name, page)
				}
				auditor := group{t: t, name: "auditor", dir: t.TempDir()}
				g.runs("export hall --out " + filepath.Join(auditor.dir, "hall.json"))
				auditor.runs("verify hall.json", `did:web:a.example.*\n.*\n +approved by: ana, ben$`)
			}
		})
	}
}

func TestACallThatMakesADraftSucceedsAndSignsNothing(t *testing.T) {
	a, b, p := ruledGroups(t)
	b.proposes("hall", "Sweeps.", a)
	a.syncs()
	asked := a.agenda(inbox.AgendaAnswer)[0].ID
	for _, line := range []string{
		"respond " + asked + " accept", "propose b --type directive --title Sweep --body Daily",
		"exit b --target-type peer", "key recovery --out ../recovery.key", "key rotate",
		"people set " + p.signers + " --require 1",
	} {
		var first, again struct {
			ID    string
			Draft struct {
				ID                  string
				Approvals, Required *int
			}
		}
		testutil.Check(t, json.Unmarshal([]byte(a.runs(line+" --json")), &first))
		testutil.Check(t, json.Unmarshal([]byte(a.runs(line+" --json")), &again))
		d := first.Draft
		if first.ID != "" || d.ID != a.onlyDraft() || again.Draft.ID != d.ID || *d.Approvals != 0 || *d.Required != 2 {
			t.Errorf("%s gives %+v, and then %+v", line, first, again)
		}
		a.runs("drafts --discard "+d.ID, "^Discarded "+d.ID, "^Drafts: 0")
		gone := a.gets(1, "approve "+d.ID+" --key "+p.ana, "no draft with the id")
		a.runs(lastAdvice(t, gone), "^Drafts: 0")
	}
	if signed := a.filesUnder("flyway/outbox"); len(signed) > 0 {
		t.Errorf("it has signed %v", signed)
	}
	a.runs("key list", "^Current key: did:web:a.example#key-2", "^Recovery key: none")
	a.raises(b) // The key alone can still talk.
}
