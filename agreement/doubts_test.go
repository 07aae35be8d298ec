package agreement_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// base has seven lines, and lacks a review. After yearly, the next line is line 10.
const (
	base = `id: x
participants: [did:web:north.example, did:web:south.example]
driver: {conditions: C, effect: E}
purpose: P
expectations: [{participant: did:web:north.example, description: D}]
decisionRule: s3-consent
exit: {notice: 30 days}
`
	yearly = base + "review:\n  cadence: yearly\n"
	digest = "D-Tu_3MkjaN6Gt4Pz4GFJbxYQr4KHLA-5Wu76dW2eWU"
)

// fromPeer returns the terms that a peer would send if it signed this YAML unchecked.
func fromPeer(t testutil.TB, text string) *agreement.Terms {
	t.Helper()
	tree, _ := testutil.Must(codec.ParseYAML([]byte(text), limits.Record)).(jsonv.Object)
	if tree.Value("createdAt") == nil {
		tree = tree.With("createdAt", "2027-01-31T12:00:00.000Z")
	}
	terms, err := agreement.Received(jsonv.Marshal(tree.With("schemaVersion", "0.1.0").With("state", "proposed")))
	testutil.Check(t, err)
	return terms
}

func wantDoubt(t *testing.T, terms *agreement.Terms, causes ...string) {
	t.Helper()
	doubts := strings.Join(terms.Doubts(), "\n")
	for _, cause := range causes {
		if !strings.Contains(doubts, cause) {
			t.Errorf("the doubts %q do not name %q", doubts, cause)
		}
	}
}

func TestWhatWouldBeIgnoredIsRefusedAndWarnedOf(t *testing.T) {
	for _, c := range []struct{ lines, field, advice string }{
		{"  next_date: 2028-03-25", "review.next_date", "write nextDate"},
		{"  nextdate: 2028-03-25", "review.nextdate", "write nextDate"},
		{"  Next Date: 2028-03-25", `review."Next Date"`, "write nextDate"},
		{"  nextDtae: 2028-03-25", "review.nextDtae", "write nextDate"},
		{"  nxtDate: 2028-03-25", "review.nxtDate", "write nextDate"},
		{"  n\u0435\u0445tD\u0430te: 2028-03-25", "review.\"n\u0435\u0445tD\u0430te\"", "U+0435"},
		{"  next\u200bDate: 2028-03-25", `review."next\u200bDate"`, "U+200B"},
		{"  Cadence: monthly", "review.Cadence", "write cadence"},
		{"nextDate: 2028-03-25", "nextDate", `below "review:"`},
		{"review.nextDate: 2028-03-25", `"review.nextDate"`, `below "review:"`},
		{"\u3000nextDate: 2028-03-25", `"\u3000nextDate"`, "U+3000"},
		{"end_date: 2028-03-25", "end_date", `below "term:"`},
		{"  endDate: 2028-03-25", "review.endDate", `below "term:"`},
		{"  projectId: hall", "review.projectId", "no indent"},
		{"  term: {endDate: 2028-03-25}", "review.term", "no indent"},
		{"  protocol: |\n    By call.\n    nextDate: 2028-03-25", "review.protocol", `below "review:"`},
		{"projectID: hall", "projectID", "write projectId"},
		{"projectld: hall", "projectld", "write projectId"},
		{"ｐｒｏｊｅｃｔＩｄ: hall", `"ｐｒｏｊｅｃｔＩｄ"`, "write projectId"},
		{"sindicate-id: coast", "sindicate-id", "write syndicateId"},
		{"created_at: 2027-01-01", "created_at", "write createdAt"},
		{"terms:\n  endDate: 2028-03-25", "terms", "write term,"},
		{"Term: a year", "Term", "write term,"},
		{"term: {end_date: 2028-03-25}", "term.end_date", "write endDate"},
		{"term: {nextDate: 2028-03-25}", "term.nextDate", `below "review:"`},
		{"ammends: charter", "ammends", "write amends"},

		{"amends: charter", "amends", "remove it"},
		{"amends: {id: charter}", "amends", "remove it"},
		{"amends: {id: charter, digest: " + digest + ", why: time}", "amends", "remove it"},
		{"amends: {id: charter, digest: " + digest + ", without: [west]}", "amends", "remove it"},
		{"  nextDate: 20280325", "review.nextDate", "year-month-day"},
		{"  nextDate: [2028-03-25]", "review.nextDate", "not a list"},
		{"term: {endDate: {year: 2028}}", "term.endDate", "not a map"},
		{"term: 1 year", "term", "endDate"},
		{"projectId: true", "projectId", "not true"},
		{"syndicateId: [a, b]", "syndicateId", "not a list"},
		{`projectId: "hall "`, "projectId", "would not match"},
		{`projectId: "“hall”"`, "projectId", "would not match"},
		{"projectId: ha\u200bll", "projectId", `ha\u200bll`},
		{"projectId: |\n  hall", "projectId", "would not match"},
		{"projectId: agreement:x", "projectId", "one plain name"},
		{"term: {startDate: 2028-03-25, endDate: 24.03.2028}", "term.endDate", "ends before"},
		{"  nextDate: 03/04/2028", "review.nextDate", "2028-04-03 or 2028-03-04"},
	} {
		t.Run(c.lines, func(t *testing.T) {
			_, err := agreement.Parse([]byte(yearly + c.lines + "\n"))
			wantInvalid(t, err, "line 10: "+c.field+" ", c.advice)
			theirs := fromPeer(t, yearly+c.lines+"\n")
			wantDoubt(t, theirs, c.field+" ")
			_, err = theirs.Dated(noon)
			wantInvalid(t, err, c.field+" ", c.advice)
		})
	}
}

func TestANearMissIsNamedBeforeTheFieldThatItLeavesMissing(t *testing.T) {
	for _, c := range []struct{ old, typo, want string }{
		{"participants:", "particpants:", "line 2: particpants is not read as participants"},
		{"id:", "Id:", "line 1: Id is not read as id"},
		{"  notice:", "notice:", "line 19: notice is not read as exit.notice"},
		{"description:", "descrption:", "line 13: expectations[0].descrption is not read as expectations.description"},
		{"decisionRule:", "decision_rule:", "line 14: decision_rule is not read as decisionRule"},
	} {
		_, err := agreement.Parse([]byte(strings.Replace(typed, c.old, c.typo, 1)))
		wantInvalid(t, err, c.want)
	}
}

func TestFieldsOfOnesOwnAreWelcome(t *testing.T) {
	for _, lines := range []string{
		"", "budget: 5\nproject: hall\nprojects: [a]\nprojected: 9\nsyndicate: coast\nsyndicated: true\nnotes: N",
		"status: draft\nstage: pilot\ndate: today\ncreatedBy: Ann\nreviewer: Bo\nreviews: [a]\npreview: x\nedit: x",
		"description: D\nconditions: [a]\nnotice: N\nparticipant: P\nagenda: A\namendments: By consent.\nsendDate: x",
		"amend: By consent of all.\nсрок: год\n期限: 一年\n😀: 1",
		"pilot: {notice: 1 week, endDate: 2028-03, next_date: soon, projectId: [a]}",
		"milestones: [{name: M, endDate: 03/04/2028}]\nmetrics: [{name: M, endDate: 2028-01-01}]",
		"terms: [No smoking., No dogs.]", "terms: {payment: 30 days}", "terms: As usual.",
		"team: {lead: Ann, startDate: 2028-01-01}",
		"  notes: N\n  lastDate: 2026-01-01\n  participants: [Ann]\n  purpose: P\n  notice: a week\n  term: short",
		"term: {startDate: 2028-03-25, endDate: 2028-03-25, notes: N}", "term: {renewable: true}",
		"projectId: Town Hall 2027–28\nsyndicateId: 42", "projectId:\nterm:\namends:",
		"culture: Write <your name> and <write it here>, if a < b > c.",
		"amends: {id: charter, digest: " + digest + "}",
		"amends: {id: charter, digest: " + digest + ", without: [did:web:west.example]}",
	} {
		text := yearly + lines + "\n"
		for _, terms := range []*agreement.Terms{parse(t, text), dated(t, text), fromPeer(t, text)} {
			if doubts := terms.Doubts(); len(doubts) > 0 {
				t.Errorf("%s: %q", lines, doubts)
			}
		}
	}
}

func TestWhatIsAllowedButNotActedOnIsADoubt(t *testing.T) {
	for lines, causes := range map[string][]string{
		"review: {cadence: as needed}":                                     {"no reminder", "nextDate", `"as needed"`},
		"review: {cadence: biweekly, nextDate: 2028-03-25}":                {"one reminder only"},
		"review: {cadence: yearly, nextDate: after the harvest}":           {`review.nextDate is "after the harvest"`},
		"review: {cadence: yearly}\nterm: {endDate: spring 2028}":          {`term.endDate is "spring 2028"`},
		"review: {cadence: yearly}\nterm: {until: 2028-03-25}":             {"term.until is not read as term.endDate"},
		"review: {cadence: yearly, next_review: 2028-03-25}":               {"review.next_review is not read as review.nextDate"},
		"review: {cadence: yearly}\nterm: {endsOn: 2028-03-25}":            {"term.endsOn is not read as term.endDate"},
		"review: {cadence: yearly}\nexpires: 2028-03-25":                   {"expires is not read as term.endDate"},
		"review: {cadence: yearly}\nnextReview: 2028-03-25":                {"nextReview is not read as review.nextDate"},
		"review: {cadence: yearly}\nprojectId: hall, barn":                 {"read as one name"},
		"review: {cadence: yearly}\nmetrics: [{name: M, projectId: hall}]": {"metrics[0].projectId"},
	} {
		wantDoubt(t, parse(t, base+lines), causes...)
		wantDoubt(t, fromPeer(t, base+lines), causes...)
	}
	wantDoubt(t, fromPeer(t, yearly+"createdAt: now"), "no reminder", "createdAt")
}

func TestUsualTermsOfPeersGiveNoDoubts(t *testing.T) {
	all := []*agreement.Terms{{}, fromPeer(t, strings.Replace(base, "{notice: 30 days}", "30 days", 1)+"review: quarterly\nculture:")}
	for _, data := range vectorFiles() {
		all = append(all, testutil.Must(agreement.Verify(data, pinned)).Terms)
	}
	page := string(testutil.Must(os.ReadFile(testutil.Path("docs/concepts.md"))))
	_, block, _ := strings.Cut(page, "```yaml")
	block, _, _ = strings.Cut(block, "```")
	for _, terms := range append(all, parse(t, block)) {
		if doubts := terms.Doubts(); len(doubts) > 0 {
			t.Errorf("%s: %q", terms.ID(), doubts)
		}
	}
}

// hostile returns a peer's terms of about 1 MiB, in shapes that cost the most to inspect.
func hostile(t testutil.TB) map[string]*agreement.Terms {
	punctuation := strings.NewReplacer("0", "_", "1", "-", "2", ".", "3", " ", "4", "+", "5", "=", "6", "~", "7", "\x1b")
	many := func(key string) (o jsonv.Object) {
		for i := range 30_000 {
			o = append(o, jsonv.Member{Key: key + punctuation.Replace(fmt.Sprintf("%o", i)), Value: 1.0})
		}
		return o
	}
	var deep any = "<write a short id>"
	for range 25 {
		deep = jsonv.Object{{Key: strings.Repeat("\x1b", 200), Value: deep}}
	}
	long := strings.Repeat("\x1b[2J1 ", 30_000)
	tree, _ := testutil.Must(codec.ParseJSON(fromPeer(t, yearly).Target(), limits.Record)).(jsonv.Object)
	all := map[string]*agreement.Terms{}
	for name, tree := range map[string]jsonv.Object{
		"near misses": tree.With("review", many("nextDate")),
		"synonyms":    tree.With("term", many("until")),
		"own fields":  append(many("reviews"), tree.With("term", 1.0)...),
		"items":       tree.With("expectations", jsonv.List(many(""), func(jsonv.Member) any { return jsonv.Texts("Participant", "x") })),
		"long text":   tree.With("review", jsonv.Texts("cadence", long, "nextDate", long)).With("projectId", long),
		"deep":        tree.With("own", deep),
	} {
		all[name] = testutil.Must(agreement.Received(jsonv.Marshal(tree)))
	}
	return all
}

func TestDoubtsAreFewShortAndSafeToPrint(t *testing.T) {
	for name, terms := range hostile(t) {
		start := time.Now()
		doubts := terms.Doubts()
		if took := time.Since(start); len(doubts) == 0 || len(doubts) > 10 || took > 5*time.Second {
			t.Errorf("%s: %d doubts in %s", name, len(doubts), took)
			continue
		}
		for _, doubt := range doubts {
			if len(doubt) > 1000 || strings.ContainsFunc(doubt, unicode.IsControl) {
				t.Errorf("%s: %q", name, doubt)
			}
		}
		doubts[0] = ""
		if terms.Doubts()[0] == "" {
			t.Errorf("%s: a caller changed the terms' doubts", name)
		}
	}
}

func BenchmarkDoubts(b *testing.B) {
	for name, terms := range hostile(b) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				testutil.Must(terms.WithOrigin("")).Doubts() // a copy, which has nothing cached
			}
		})
	}
}
