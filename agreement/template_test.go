package agreement_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func fillIn(template string) string {
	template = strings.NewReplacer(
		"<write a short id>", "charter", "<write the decision rule>", "s3-consent", "<write how often to review>", "quarterly",
		"<write the date of the first review>", "2028-03-25", "<write the first day>", "2028-01-01", "<write the last day>", "2029-01-01",
	).Replace(template)
	return regexp.MustCompile(`<write .*?>`).ReplaceAllString(template, "ours")
}

func TestAnUneditedTemplateIsRefused(t *testing.T) {
	template := string(agreement.Template([]did.DID{north, south}))
	_, err := agreement.Parse([]byte(template))
	wantInvalid(t, err, "line 6: id", "placeholder", "driver.conditions", "driver.effect", "purpose",
		"expectations[1].description", "decisionRule", "review.cadence", "exit.notice")

	_, err = agreement.Parse(agreement.Template([]did.DID{north, north}))
	wantInvalid(t, err, "participants[1]")

	_, err = agreement.Parse([]byte(fillIn(template) + "projectId: <write the id of the project>\n"))
	wantInvalid(t, err, "projectId still holds the template's placeholder: ")
}

func TestAFilledTemplateGivesTermsWithNoDoubts(t *testing.T) {
	all := []did.DID{north, south, west}
	template := fillIn(string(agreement.Template(all)))
	for line, got := range map[string]func(*agreement.Terms) bool{
		"no line":     func(t *agreement.Terms) bool { return slices.Equal(t.Participants(), all) && t.Term() == nil },
		"nextDate":    func(t *agreement.Terms) bool { return t.Review().NextDate == "2028-03-25" },
		"term":        func(t *agreement.Terms) bool { return t.Term().EndDate == "2029-01-01" },
		"projectId":   func(t *agreement.Terms) bool { return t.ProjectID() == "ours" },
		"syndicateId": func(t *agreement.Terms) bool { return t.SyndicateID() == "ours" },
	} {
		terms := dated(t, strings.Replace(template, "#"+line+":", line+":", 1))
		if !got(terms) || len(terms.Doubts()) > 0 {
			t.Errorf("with %s: doubts %q in\n%s", line, terms.Doubts(), terms)
		}
	}
}

func TestStringParsesBackToTheSameTerms(t *testing.T) {
	pasted := rapid.SampledFrom([]string{
		"“quoted”", "‘a’", "– dash", "• a", "\u00a0", "a:\u00a0b", "-\u00a0a", "see C:\nnew\tline", `C:\temp`, "1,500", "25.03.2028", "007", "",
	})
	text := rapid.OneOf(testutil.Text(), pasted, rapid.Custom(func(t *rapid.T) string {
		return pasted.Draw(t, "start") + testutil.Text().Draw(t, "middle") + pasted.Draw(t, "end")
	}))
	scalar := rapid.OneOf(text.AsAny(), text.AsAny(), rapid.Float64Range(-1e15, 1e15).AsAny(), rapid.Int32().AsAny(),
		rapid.Bool().AsAny(), rapid.Just[any](nil))
	value := rapid.OneOf(scalar, rapid.SliceOfN(scalar, 0, 3).AsAny(), rapid.MapOfN(text, scalar, 0, 3).AsAny())
	date := rapid.SampledFrom([]string{"25.03.2028", "2028-03-25 09:30", "2028-03-25T09:30:00Z", "after the harvest", ""})
	rapid.Check(t, func(t *rapid.T) {
		fields := drawTerms(t).Map()
		fields["own"] = rapid.MapOfN(text, value, 1, 4).Draw(t, "own")
		fields["term"] = map[string]any{"endDate": date.Draw(t, "end")}
		fields["projectId"] = rapid.SampledFrom([]any{"007", "true", 42, "hall"}).Draw(t, "project")
		terms := parse(t, string(testutil.Must(json.Marshal(fields))))
		if again := parse(t, terms.String()); again.Digest() != terms.Digest() {
			t.Fatalf("got\n%s\nfrom\n%s", again, terms)
		}
	})
}

func TestAWordProcessorsMarksAreNamed(t *testing.T) {
	const own = typed + "chores:\n  - sweep\n  - cook\nfees:\n  hall: 5\n"
	for _, c := range []struct{ old, pasted, want string }{
		{"on-call", "“on-call”", `line 1: "“on-call”" has curly quotes`},
		{"- did:web:south.example", "- ‘did:web:south.example’", "line 4: \"‘did:web:south.example’\" has curly quotes"},
		{"2026-10-01", "„2026-10-01“", "curly quotes"},
		{"Wake one person.", "“Goal: one person.”", "line 10 has curly quotes"},
		{"  - did", "  – did", "a bullet or a long dash"},
		{"  - participant", "  • participant", "a bullet or a long dash"},
		{"  - sweep\n  - cook", "  – sweep\n  – cook", `line 25: "– sweep – cook" has a bullet`},
		{"  - sweep\n  - cook", "•\tsweep\n•\tcook", "line 25 has a bullet"},
		{"  - sweep\n  - cook", "  -\u00a0sweep\n  -\u00a0cook", "no-break space"},
		{"  hall: 5", "\u00a0\u00a0hall: 5", "line 28: \"\\u00a0\\u00a0hall\" has a no-break space"},
		{"  hall: 5", "  hall:\u00a05", "no-break space after"},
		{"  hall: 5", "  hall: 5\u00a0", "no-break space"},
		{"  nextDate: ", "  nextDate:\u00a0", "line 17 has a no-break space after"},
		{"  nextDate", "\u00a0 nextDate", "no-break space"},
		{"    Also", "\u00a0\u00a0\u00a0\u00a0Also", "line 8 has a no-break space"},
		{own, `{\rtf1\ansi id: on-call\par}`, "plain text"},
		{own, "PK\x03\x04\x14\x00", "plain text"},
		{own, "\xff\xfei\x00d\x00", "save it as UTF-8"},
		{own, "```yaml\n" + own + "```\n", "Markdown fence"},
	} {
		_, err := agreement.Parse([]byte(strings.ReplaceAll(own, c.old, c.pasted)))
		wantInvalid(t, err, c.want)
	}
	for written, want := range map[string]string{
		"“Fair” means “even”": "“Fair” means “even”", "It’s 5\u00a0km – or so.": "It’s 5\u00a0km – or so.",
		"– none": "– none", `"“Be kind.”"`: "“Be kind.”",
	} {
		if got := parse(t, strings.Replace(typed, "Wake one person.", written, 1)).Purpose(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
