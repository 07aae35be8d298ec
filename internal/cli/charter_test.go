package cli

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// These tests follow a charter through its life, as its parties would at the command line.

// A member is one murmuration, in a folder beside the others'.
type member struct {
	t   *testing.T
	dir string
}

// fourMembers returns Alder, Birch, Cedar and Dune, who all recognize each other.
func fourMembers(t *testing.T) (a, b, c, d member) {
	t.Parallel()
	root := t.TempDir()
	var all []member
	for _, name := range []string{"Alder", "Birch", "Cedar", "Dune"} {
		short := strings.ToLower(name[:1])
		succeed(t, root, "-C", short, "init", "--did", "did:web:"+short+".example", "--source-name", name)
		m := member{t, filepath.Join(root, short)}
		for _, other := range all {
			succeed(t, m.dir, "recognize", other.dir)
			succeed(t, other.dir, "recognize", m.dir)
		}
		all = append(all, m)
	}
	return all[0], all[1], all[2], all[3]
}

// gets runs a command line, and requires an exit status and a match for each pattern.
func (m member) gets(status int, line string, patterns ...string) string {
	m.t.Helper()
	// As in a shell, a no-break space does not end a word.
	words := strings.FieldsFunc(strings.TrimPrefix(line, "flyway "), func(r rune) bool { return r == ' ' })
	out, got := inProcess(m.t.Context(), m.dir, words...)
	lacks := func(pattern string) bool { return !regexp.MustCompile("(?m)" + pattern).MatchString(out) }
	if got != status || slices.ContainsFunc(patterns, lacks) {
		m.t.Fatalf("%s: status %d, want %d and %q\n%s", line, got, status, patterns, out)
	}
	return out
}

func (m member) runs(line string, patterns ...string) string {
	m.t.Helper()
	return m.gets(0, line, patterns...)
}

func (m member) agenda(kind inbox.AgendaKind) []inbox.AgendaItem {
	var agenda ops.AgendaReport
	testutil.Check(m.t, json.Unmarshal([]byte(m.runs("agenda --json")), &agenda))
	return slices.DeleteFunc(agenda.Items, func(item inbox.AgendaItem) bool { return item.Kind != kind })
}

// asked returns the id of the first signal that waits for an answer.
func (m member) asked() string { return m.agenda(inbox.AgendaAnswer)[0].ID }

func (m member) accepts(patterns ...string) {
	m.t.Helper()
	m.runs("respond "+m.asked()+" accept", patterns...)
}

// edit replaces texts in a file. The arguments are pairs of old and new.
func (m member) edit(file string, pairs ...string) {
	text := string(testutil.Must(os.ReadFile(filepath.Join(m.dir, file))))
	testutil.WriteFiles(m.t, m.dir, map[string]string{file: strings.NewReplacer(pairs...).Replace(text)})
}

// records returns the member's files, apart from the index, which any reading may bring up to date.
func (m member) records() map[string]string {
	all := map[string]string{}
	testutil.Check(m.t, filepath.WalkDir(m.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.Contains(path, ".flyway-index") {
			all[path] = string(testutil.Must(os.ReadFile(path)))
		}
		return err
	}))
	return all
}

// signsNothing is gets for a command that must leave every record as it is.
func (m member) signsNothing(status int, line string, patterns ...string) string {
	m.t.Helper()
	before := m.records()
	out := m.gets(status, line, patterns...)
	if !maps.Equal(before, m.records()) {
		m.t.Fatalf("%s changed the records", line)
	}
	return out
}

// proposesCharter offers terms to the other three. Only Birch has a duty in them.
func (m member) proposesCharter(extra string) {
	testutil.WriteFiles(m.t, m.dir, map[string]string{"charter.yaml": `id: charter
participants: [did:web:a.example, did:web:b.example, did:web:c.example, did:web:d.example]
driver: {conditions: We share a hall., effect: Nobody sweeps.}
purpose: Keep the hall.
expectations: [{participant: "did:web:b.example", description: Sweeps on Fridays.}]
decisionRule: s3-consent
review: {cadence: yearly}
exit: {notice: 30 days}
` + extra})
	m.runs("propose Birch Cedar Dune --type agreement --title Charter --body Why --agreement-file charter.yaml")
}

// allSign has the others accept what waits for them, and then everyone conclude it.
func allSign(id string, proposer member, others ...member) {
	for _, m := range others {
		m.accepts()
	}
	for _, m := range append([]member{proposer}, others...) {
		m.runs("conclude " + id)
	}
}

func fourWithCharter(t *testing.T, extra string) (a, b, c, d member) {
	a, b, c, d = fourMembers(t)
	a.proposesCharter(extra)
	allSign("charter", a, b, c, d)
	return a, b, c, d
}

func newAgreementIn(out string) string {
	return regexp.MustCompile(`The new agreement is (\S+),`).FindStringSubmatch(out)[1]
}

const leaveCharter = "exit --target-type agreement --target charter"

func TestThreeSignAheadAndTheCharterChangesAtTheFourthsExit(t *testing.T) {
	a, b, c, d := fourWithCharter(t, "venue: The barn behind DUNE.\n")
	const goOn = "propose --amends charter --without dune --without ../d"
	a.signsNothing(exitFailed, strings.Replace(goOn, "propose", "propose Dune", 1), "d.example has no part in the amendment")
	// A transport also applies to the peers that are not named.
	out := a.runs(goOn+" --transport none Birch", "exit of Dune from charter", "still mention it in: venue$")
	if strings.Contains(out, "delivered") {
		t.Fatalf("it delivered:\n%s", out)
	}
	next := newAgreementIn(out)
	a.runs(goOn+" --transport local-fs ../b ../c", "(?s)delivered.*delivered")
	a.signsNothing(0, goOn, "is "+next+",")
	b.accepts("needs the signatures of the rest, and the exit of Dune")
	c.accepts()

	const waits = "waits for the exit of:? Dune$"
	for _, m := range []member{a, b} {
		m.runs("conclude "+next, `\[incomplete\]`, waits)
		m.runs("status", `charter  \[agreed\]`, waits)
	}
	file := "flyway/agreements/" + next + ".yaml"
	c.runs("receive ../a/"+file, waits)
	c.runs("show "+next, waits)
	c.gets(exitFailed, "verify "+file, "waits for the exit of did:web:d.example")
	c.runs("export "+next+" --out proof.json", waits)
	c.gets(exitFailed, "verify proof.json", "waits for the exit of did:web:d.example")

	d.runs(leaveCharter, `notice period in its terms \| 30 days$`)
	for _, m := range []member{a, b, c} {
		m.runs("status", `charter  \[superseded\]`, next+`  \[agreed\]`)
	}
	c.runs("verify " + file)
	c.runs("export " + next + " --out proof.json")
	confirm := func(m member) string {
		fingerprint := regexp.MustCompile(`fingerprint: (\S+)`).FindStringSubmatch(m.runs("status"))[1]
		return " --fingerprint did:web:" + filepath.Base(m.dir) + ".example=" + fingerprint
	}
	verify := "verify proof.json" + confirm(a) + confirm(b) + confirm(c)
	c.runs(verify, "goes on without did:web:d.example", "whether did:web:d.example has really left")
	if out := c.runs(verify + confirm(d)); strings.Contains(out, "unconfirmed") {
		t.Errorf("with every fingerprint:\n%s", out)
	}
}

func TestAfterASuddenExitTheAgendasLeadTheRestOn(t *testing.T) {
	a, b, c, d := fourWithCharter(t, "")
	d.runs(leaveCharter)
	a.runs("unrecognize did:web:d.example")
	c.runs("agenda", `^      Or, to dismiss it: flyway agenda --dismiss \w+$`)
	// Two run the command, neither having looked for the other's proposal.
	commands := []string{b.agenda(inbox.AgendaExit)[0].Action, "propose --amends charter --without Dune"}
	proposers := map[string]member{}
	for i, m := range []member{b, a} {
		proposers[newAgreementIn(m.runs(commands[i]))] = m
	}
	for _, m := range []member{a, b, c} {
		for _, item := range m.agenda(inbox.AgendaAnswer) {
			out := m.runs(strings.Replace(item.Action, "<DECISION>", "accept", 1))
			if strings.Contains(item.Title, "withdraws our") != strings.Contains(out, "First withdrew") {
				t.Errorf("the agenda says %q, and respond:\n%s", item.Title, out)
			}
		}
	}
	for range 2 {
		for _, m := range []member{a, b, c} {
			for _, item := range m.agenda(inbox.AgendaConclude) {
				m.runs(item.Action)
			}
		}
	}
	next := regexp.MustCompile(`(\S+)  \[agreed\]`).FindStringSubmatch(a.runs("status"))[1]
	for _, m := range []member{a, b, c} {
		m.runs("status", "^Agreements: 2$", `charter  \[superseded\]`, next+`  \[agreed\]`)
		m.runs("threads --open", "^0 threads")
	}

	// With only two left, repeating the command still finishes the job.
	c.runs("exit --target-type agreement --target " + next)
	goOn := "propose --amends " + next + " --without Cedar"
	last := newAgreementIn(a.runs(goOn + " --transport none"))
	a.runs(strings.Replace(goOn, "propose", "propose ../b", 1), "delivered")
	b.runs("threads --open", "^1 thread")
	allSign(last, a, b)
	a.gets(exitFailed, "terms --amends charter", "superseded by "+last+"; amend that instead")
}

func TestAnAmendmentThatWasGivenUpIsOfferedAgainAtTheExit(t *testing.T) {
	a, b, c, d := fourWithCharter(t, "")
	first := newAgreementIn(a.runs("propose --amends charter --without Dune"))
	allSign(first, a, b, c)
	b.runs("exit --target-type agreement --target " + first)
	time.Sleep(10 * time.Millisecond) // so that the next exit is dated later
	d.runs(leaveCharter)
	items := a.agenda(inbox.AgendaExit)
	offer := items[slices.IndexFunc(items, func(item inbox.AgendaItem) bool { return item.AgreementID == "charter" })]
	second := newAgreementIn(a.runs(offer.Action))
	allSign(second, a, b, c)
	c.runs("status", first+`  \[closed\]`, second+`  \[agreed\]`)
}

func TestFurtherSlipsSignAndWriteNothing(t *testing.T) {
	a, _, _, d := fourWithCharter(t, "projectId: hall\n")
	a.signsNothing(exitUsage, "propose --amends charter --without Dune Cedar", "takes one party")
	a.signsNothing(exitUsage, leaveCharter+" --reason Done\u00a0--dry-run", "reads as a flag")
	a.signsNothing(exitFailed, "exit Dune --target-type project --target Hall", `belongs to "hall"`)
	a.signsNothing(exitFailed, "propose Dune --type directive --title t --body-file flyway/keys/source.key", "private key")
	a.signsNothing(exitFailed, "key recovery --out ../b/flyway/inbox/r.yaml", "among a murmuration's")

	// Edits are not lost by following the remedy for terms that still have the leaver.
	a.runs("terms --amends charter --out ../next.yaml")
	a.edit("../next.yaml", "  - did:web:d.example\n", "", "projectId: hall", "projectId: barn")
	d.runs(leaveCharter)
	refusal := a.signsNothing(exitFailed, "propose --agreement-file ../next.yaml")
	_, remedy, _ := strings.Cut(strings.TrimSpace(refusal), "your terms with: ")
	next := newAgreementIn(a.runs(strings.Replace(remedy, "<FILE>", "../next.yaml", 1)))
	a.runs("show "+next, `after  \| "barn"`)
}

func TestALeaversDutiesMustBeHandedOn(t *testing.T) {
	a, b, c, d := fourWithCharter(t, "")
	b.runs(leaveCharter)
	out := a.signsNothing(exitFailed, a.agenda(inbox.AgendaExit)[0].Action, `\| did:web:b.example: Sweeps on Fridays\.$`)
	commands := regexp.MustCompile(`(?m)run: (.* (\S+))$`).FindAllStringSubmatch(out, -1)
	get, propose, file := commands[0][1], commands[1][1], commands[0][2]
	a.runs(get, "still mention it in: expectations$")
	a.signsNothing(exitFailed, propose, "must be one of the participants")
	a.edit(file, "participant: did:web:b", "participant: did:web:c")
	a.signsNothing(exitFailed, get, "it exists")
	next := newAgreementIn(a.runs(propose))
	a.signsNothing(0, propose+" --amends charter --without Birch")
	allSign(next, a, c, d)
	d.runs("status", next+`  \[agreed\]`)
}

func TestATemplateIsRefusedUntilItIsFilledIn(t *testing.T) {
	a, b, _, _ := fourMembers(t)
	a.gets(exitFailed, "terms did:web:bb.example", "nearest recognized peer is did:web:b.example")
	a.gets(exitUsage, "terms --without Birch", "needs amends")
	a.gets(exitFailed, "terms Birch --out flyway/terms.yaml", "among a murmuration's keys and records")
	template := a.runs("terms Birch", "^  - did:web:a.example\n  - did:web:b.example\n\n")
	a.runs("terms Birch --out new.yaml")
	a.runs("terms ../b --out new.yaml")
	const propose = "propose Birch --type agreement --title T --body B --agreement-file new.yaml"
	a.signsNothing(exitFailed, propose, "template's placeholder")
	a.edit("new.yaml", "<write the decision rule>", "s3-consent", "<write a short id>", "new")
	a.signsNothing(exitFailed, "terms Birch --out new.yaml", "it exists")

	filled := regexp.MustCompile(`<write [^>]*>`).ReplaceAllString(strings.Replace(template, "<write the decision rule>", "s3-consent", 1), "yearly")
	testutil.WriteFiles(t, a.dir, map[string]string{"new.yaml": filled})
	a.signsNothing(exitUsage, "propose --agreement-file new.yaml --title T", "not given: peer, type, body$")
	a.runs(propose)
	allSign("yearly", a, b)
}

func TestShowListsWhatAnAmendmentAndItsRevisionChange(t *testing.T) {
	a, b, c, _ := fourWithCharter(t, "")
	a.gets(exitUsage, "propose --amends charter", "run: flyway terms --amends charter$")
	a.gets(exitUsage, "terms Dune --amends charter --without Dune", "no participant of these terms")
	a.runs("terms --amends charter --out next.yaml")
	const propose = "propose --agreement-file next.yaml"
	a.signsNothing(exitFailed, propose, "unedited")
	a.signsNothing(exitFailed, propose+" --amends charter Birch", "unedited")
	a.edit("next.yaml", "30 days", `"900\u200b days\U000E0041"`, "yearly", "at harvest")
	a.signsNothing(exitUsage, propose+" --title=", "--title is empty")
	a.runs(propose + " --body Nothing-changes.")

	first := b.asked()
	b.runs("show "+first, "(?s)^2 changes against the agreement charter.*^1 warning about the terms:.*Nothing-changes.*terms:",
		`exit.notice\n +before \| "30 days"\n +after  \| "900⟨U\+200B⟩ days⟨U\+E0041⟩"\n +note: adds U\+200B`,
		"^To answer, run: flyway respond "+first+" <DECISION>$")
	b.runs("show --json "+first, `"after": "900\\u200b days\\udb40\\udc41"`)
	if out := b.runs("threads --open", "2 changes against the agreement charter$", "1 warning"); strings.Contains(out, " days") {
		t.Errorf("threads lists more than the counts:\n%s", out)
	}
	b.runs("respond "+first+" object --reason Too-long. --concern Cost.", "next flyway sync. They are: Cedar, Dune$")
	b.runs("sync")
	for _, line := range []string{"threads --open", "show " + c.asked()} {
		c.runs(line, `Birch objected:\n +\| Too-long\.\n +concern \| Cost\.$`)
	}
	tooLong := "respond " + c.asked() + " object --reason " + strings.Repeat("x", 100_000)
	if out := c.runs(tooLong, "only the proposer gets it"); strings.Contains(out, "will be shared") {
		t.Errorf("an objection that is too long:\n%s", out)
	}

	a.edit("next.yaml", "at harvest", "monthly")
	a.runs(propose, "^First withdrew")
	b.runs("show "+b.asked(), "(?s)^2 changes against the agreement charter.*^1 change against the earlier round "+first)
}

func TestADryRunOfAnExitNeedsNoKey(t *testing.T) {
	a, _, _, _ := fourWithCharter(t, "")
	testutil.Check(t, os.RemoveAll(filepath.Join(a.dir, "flyway/keys")))
	const closes = `^  - charter, for Alder, Birch, Cedar, Dune\n +notice period in its terms \| 30 days$`
	a.signsNothing(0, leaveCharter+" --dry-run", closes, "dry run: nothing was signed")
	a.signsNothing(0, "exit Birch --target-type peer --dry-run", closes, "open conversations .* with Birch")
	a.signsNothing(0, "exit Birch --target-type project --target p --dry-run", "would close 0 agreements")
	a.signsNothing(0, leaveCharter+" --dry-run --json", `"dryRun": true`, `"notice": "30 days"`)
	a.signsNothing(exitFailed, leaveCharter+"x --dry-run", "no agreement")
}

func TestAnAgreementPastItsEndIsShownAsExpired(t *testing.T) {
	for date, expired := range map[string]string{"2020-06-30": "true", "2999-06-30": "false"} {
		t.Run(date, func(t *testing.T) {
			a, _, _, _ := fourWithCharter(t, "term: {endDate: "+date+"}\n")
			for _, line := range []string{
				"status", "conclude charter", "verify flyway/agreements/charter.yaml", "export charter --out e.json",
				"verify e.json", "show charter",
			} {
				if out := a.runs(line, `\[agreed\]`); strings.Contains(out, "expired on "+date) != (expired == "true") {
					t.Errorf("%s prints:\n%s", line, out)
				}
				// A thread has the key only if it is true.
				if line != "show charter" || expired == "true" {
					a.runs(line+" --json", `"expired": `+expired, `"endDate": "`+date)
				}
			}
		})
	}
}

func TestTheManualsCommandsForAmendingRun(t *testing.T) {
	a, b, c, d := fourWithCharter(t, "")
	blocks := testutil.Blocks(t, testutil.Path("docs/command.md"), "sh")
	block := blocks[slices.IndexFunc(blocks, func(text string) bool { return strings.Contains(text, "--without") })]
	lines := regexp.MustCompile(`(?m)^flyway [^#\n]*`).FindAllString(strings.ReplaceAll(block, "Legal", "Dune"), -1)
	a.runs(lines[0])
	a.edit("next.yaml", "30 days", "60 days")
	a.runs(lines[1], "Also to Dune")
	a.runs("withdraw " + regexp.MustCompile(`  - (\S+)  with`).FindStringSubmatch(a.runs("threads --state open"))[1])
	d.runs(lines[2], "would close 1 agreement")
	allSign(newAgreementIn(a.runs(lines[3])), a, b, c)
}

func TestPipedTermsAreExactAndHaveNoControlCharacters(t *testing.T) {
	_, b, _, _ := fourWithCharter(t, `motto: "a\e[2J\u202e\u009b\nb"`+"\n")
	out := b.runs("terms --amends charter")
	if strings.ContainsAny(out, "\x1b\u009b") {
		t.Errorf("got %q", out)
	}
	testutil.WriteFiles(t, b.dir, map[string]string{"same.yaml": out})
	b.gets(exitFailed, "propose --agreement-file same.yaml", "unedited")
}
