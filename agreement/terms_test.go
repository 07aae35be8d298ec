package agreement_test

import (
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

var (
	north = did.MustParse("did:web:north.example")
	south = did.MustParse("did:web:south.example")
	west  = did.MustParse("did:web:west.example")
	noon  = time.Date(2026, 9, 1, 12, 0, 0, 0, time.UTC)
)

const typed = `id: on-call
participants:
  - did:web:north.example
  - did:web:south.example
driver:
  conditions: |
    Alerts go to both teams.
    Also at night.
  effect: Two people wake up.
purpose: Wake one person.
expectations:
  - participant: did:web:north.example
    description: Takes the odd weeks.
decisionRule: s3-consent
review:
  cadence: monthly
  nextDate: 2026-10-01
exit:
  notice: 30
metrics:
  - name: alerts
    target: 100
rota: {weeks: [1, 3], swap: no, paid: true}
`

func parse(t testutil.TB, text string) *agreement.Terms {
	t.Helper()
	terms, err := agreement.Parse([]byte(text))
	testutil.Check(t, err)
	return terms
}

func wantInvalid(t *testing.T, err error, causes ...string) {
	t.Helper()
	if !errors.Is(err, agreement.ErrInvalid) {
		t.Fatalf("got %v, want ErrInvalid", err)
	}
	for _, cause := range causes {
		if !strings.Contains(err.Error(), cause) {
			t.Errorf("%q does not name %q", err, cause)
		}
	}
}

func TestTypedValuesKeepTheirMeaning(t *testing.T) {
	got := parse(t, typed).Map()
	for key, want := range map[string]any{
		"schemaVersion": "0.1.0",
		"state":         "proposed",
		"createdAt":     nil,
		"review":        map[string]any{"cadence": "monthly", "nextDate": "2026-10-01"},
		"exit":          map[string]any{"notice": 30.0},
		"metrics":       []any{map[string]any{"name": "alerts", "target": 100.0}},
		"rota":          map[string]any{"weeks": []any{1.0, 3.0}, "swap": "no", "paid": true},
	} {
		if !reflect.DeepEqual(got[key], want) {
			t.Errorf("%s is %#v, want %#v", key, got[key], want)
		}
	}
}

func TestSavedFilesReadAsCleanOnes(t *testing.T) {
	want := parse(t, typed)
	asJSON := string(testutil.Must(json.MarshalIndent(want, "", "\t")))
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for name, text := range map[string]string{
		"CRLF":              crlf(typed),
		"BOM":               "\ufeff" + typed,
		"no last newline":   strings.TrimSpace(typed),
		"comment and ---":   "# ours\n---\n" + typed + "\n\n",
		"empty signatures":  typed + "signatures: []\n",
		"JSON":              asJSON,
		"JSON from Notepad": "\ufeff" + crlf(asJSON),
		"its own String":    want.String(),
	} {
		if got, err := agreement.Parse([]byte(text)); err != nil || got.String() != want.String() {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestUnquotedIDsKeepTheirSpelling(t *testing.T) {
	terms := parse(t, strings.Replace(typed, "on-call", "0042", 1)+"projectId: 007\nsyndicateId: 1.10\n")
	if got := [3]string{terms.ID(), terms.ProjectID(), terms.SyndicateID()}; got != [3]string{"0042", "007", "1.10"} {
		t.Errorf("got %q", got)
	}
}

func TestMistakeNamesFieldAndLine(t *testing.T) {
	for _, c := range []struct{ old, typo, want string }{
		{"id: on-call", "id: on/call", "line 1: id"},
		{"did:web:south.example", "south", "line 4: participants[1]"},
		{"did:web:south.example", "did:web:north.example", "line 3: participants"},
		{"  effect: Two people wake up.\n", "", "line 6: driver.effect is missing"},
		{"purpose: Wake one person.", `purpose: " "`, "line 10: purpose"},
		{"purpose: Wake one person.\n", "", "purpose is missing"},
		{"Wake one person.", "Goal: one person.", "line 10"},
		{"participant: did:web:north", "participant: did:web:west", "line 12: expectations[0].participant"},
		{"s3-consent", "majority", "line 14: decisionRule"},
		{"exit:\n  notice: 30", "exit: 30 days", "line 18: exit"},
		{"target: 100", "target: 9007199254740993", "line 22: metrics[0].target"},
		{"rota:", "purpose: again\nrota:", `line 23: duplicate key "purpose"`},
		{"rota:", "createdAt: 01/02/2026\nrota:", "line 23: createdAt"},
		{"rota:", "schemaVersion: 2\nrota:", "line 23: schemaVersion"},
		{"rota:", "state: done\nrota:", "line 23: state"},
		{"rota:", "term: {renewable: yes}\nrota:", "line 23: term.renewable"},
		{"rota:", "constraints:\n  - note: none\nrota:", "line 24: constraints[0]"},
		{"rota:", "signatures: [{}]\nrota:", "line 23: signatures"},
		{"Wake one", "Wake \xe9ne", "line 10: the file is not UTF-8"},
		{typed, "", "empty"},
		{typed, "- a list\n", "must be a map"},
		{"rota:", "#" + strings.Repeat("x", limits.Record) + "\nrota:", "limit"},
	} {
		t.Run(c.want, func(t *testing.T) {
			text := strings.Replace(typed, c.old, c.typo, 1)
			for _, text := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
				_, err := agreement.Parse([]byte(text))
				wantInvalid(t, err, c.want)
			}
		})
	}
	asJSON := string(testutil.Must(json.MarshalIndent(parse(t, typed), "", "  ")))
	_, err := agreement.Parse([]byte(strings.Replace(asJSON, "did:web:south.example", "south", 1)))
	wantInvalid(t, err, "line 5: participants[1]")
}

func TestDatedFillsOnlyAMissingDate(t *testing.T) {
	for line, want := range map[string]string{
		"": "2026-09-01T12:00:00.000Z", "createdAt:\n": "2026-09-01T12:00:00.000Z", "createdAt: 2025-01-02\n": "2025-01-02",
	} {
		if got := testutil.Must(parse(t, typed+line).Dated(noon)).Map()["createdAt"]; got != want {
			t.Errorf("%q: got %v, want %s", line, got, want)
		}
	}
}

func TestOriginComesFromTheChain(t *testing.T) {
	claims := parse(t, typed+"originTensionId: t1\n")
	for _, terms := range []*agreement.Terms{parse(t, typed), claims} {
		if got := testutil.Must(terms.WithOrigin("t1")).Map()["originTensionId"]; got != "t1" {
			t.Errorf("got %v", got)
		}
	}
	for _, chain := range []string{"t2", ""} {
		_, err := claims.WithOrigin(chain)
		wantInvalid(t, err, "line 24: originTensionId")
	}
}

func TestRequire(t *testing.T) {
	terms := parse(t, typed)
	testutil.Check(t, terms.Require(north, south))
	wantInvalid(t, terms.Require(north, west), "line 3: participants", west.String())
}

func TestNewKeepsEveryField(t *testing.T) {
	got, err := agreement.New(agreement.Draft{
		ID: "all", Participants: []did.DID{north, south}, CreatedAt: noon,
		Driver: agreement.Driver{Conditions: "a", Effect: "b", Relevance: "c"}, Purpose: "d",
		Expectations: []agreement.Expectation{{Participant: south, Description: "e"}}, DecisionRule: agreement.ApacheVote,
		Review: agreement.Review{Cadence: "f", NextDate: "g", Protocol: "h"},
		Exit:   agreement.Exit{Notice: "i", Breach: "j", InFlightWork: "k"}, Culture: "l",
		Term:    &agreement.Term{StartDate: "m", EndDate: "n", Renewable: true},
		Metrics: []agreement.Metric{{Name: "o", Target: "p", MonitoringSchedule: "q"}}, DisputeResolution: "r",
		Constraints: []string{"s"}, Concerns: []string{"t"}, Trigger: "u",
		AcceptanceCriteria: []agreement.Criterion{{ID: "v", Description: "w"}}, ProjectID: "x", SyndicateID: "y",
	})
	testutil.Check(t, err)
	want := parse(t, `{id: all, participants: [did:web:north.example, did:web:south.example], createdAt: "2026-09-01T12:00:00.000Z",
 driver: {conditions: a, effect: b, relevance: c}, purpose: d,
 expectations: [{participant: did:web:south.example, description: e}], decisionRule: apache-vote,
 review: {cadence: f, nextDate: g, protocol: h}, exit: {notice: i, breach: j, inFlightWork: k}, culture: l,
 term: {startDate: m, endDate: n, renewable: true}, metrics: [{name: o, target: p, monitoringSchedule: q}],
 disputeResolution: r, constraints: [s], concerns: [t], trigger: u,
 acceptanceCriteria: [{id: v, description: w}], projectId: x, syndicateId: y}`)
	if !reflect.DeepEqual(got.Map(), want.Map()) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	bad := testutil.Draft("bad", north, south)
	bad.Purpose = "\xff"
	_, err = agreement.New(bad)
	wantInvalid(t, err, "purpose", "UTF-8")
}

func TestReceivedAsksOnlyForRequiredKeys(t *testing.T) {
	lax := map[string]any{
		"id": "lax", "schemaVersion": "0.1.0", "createdAt": 7.0, "participants": []any{north.String(), south.String()},
		"driver": "", "purpose": []any{}, "expectations": false, "decisionRule": "lazy-consent", "review": "quarterly",
		"exit": 0.0, "state": "whatever",
	}
	terms, err := agreement.Received(testutil.Must(json.Marshal(lax)))
	if err != nil || !reflect.DeepEqual(terms.Map(), lax) {
		t.Fatalf("got %v, %v", terms, err)
	}
	_, err = terms.Dated(noon)
	wantInvalid(t, err, "createdAt")
	for key := range lax {
		without := terms.Map()
		without[key] = nil
		_, err := agreement.Received(testutil.Must(json.Marshal(without)))
		wantInvalid(t, err, key+" is missing")
	}
}

func TestConceptsPageHasValidTerms(t *testing.T) {
	page := testutil.Must(os.ReadFile(testutil.Path("docs/concepts.md")))
	block := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindSubmatch(page)
	if block == nil {
		t.Fatal("the page has no terms")
	}
	if terms := parse(t, string(block[1])); terms.ID() != "shared-builders" || terms.ProjectID() != "build-farm" {
		t.Errorf("got %s", terms)
	}
}
