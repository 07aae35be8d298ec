package testutil

import (
	"strings"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// Text generates text that is not blank, with much of what YAML makes awkward.
func Text() *rapid.Generator[string] {
	awkward := rapid.SampledFrom([]string{
		" ", "  ", "\n", "\n\n", "\r\n", "\t",
		": ", " #", "- ", "---", "...", `"`, "'", `\`, "|", ">", "&a", "*a", "!!str",
		"null", "true", "~", "1e3", "010", "0x1F", "2026-01-02", "<<",
		"\x00", "\x1b[31m", "\x7f", "\u0085", "\u2028", "\ufeff", "\ufffe", "\ue000",
		"é", "日本語", "🕊️", "word", strings.Repeat("long words ", 9), strings.Repeat("x", 90),
	})
	parts := rapid.SliceOfN(rapid.OneOf(awkward, awkward, rapid.String()), 1, 10)
	text := rapid.Map(parts, func(parts []string) string { return strings.Join(parts, "") })
	return text.Filter(func(s string) bool { return strings.TrimFunc(s, record.Invisible) != "" })
}

// Draft returns valid terms between the participants, to change or to propose.
func Draft(id string, participants ...did.DID) agreement.Draft {
	return agreement.Draft{
		ID:           id,
		Participants: participants,
		Driver:       agreement.Driver{Conditions: "Reviews overrun.", Effect: "Retrospectives get skipped."},
		Purpose:      "Keep time for retrospectives.",
		Expectations: []agreement.Expectation{{Participant: participants[0], Description: "Ends reviews on time."}},
		DecisionRule: agreement.S3Consent,
		Review:       agreement.Review{Cadence: "quarterly"},
		Exit:         agreement.Exit{Notice: "30 days"},
	}
}
