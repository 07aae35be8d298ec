package testutil

import (
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// Main is a TestMain that stays off the network, and makes rapid repeatable. Flags such
// as -rapid.seed and -rapid.checks still override it.
func Main(m *testing.M) {
	StayOffline()
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// Text generates text that is not blank, with much of what YAML makes awkward.
func Text() *rapid.Generator[string] {
	awkward := rapid.SampledFrom([]string{
		" ", "  ", "\n", "\n\n", "\r\n", "\t", ": ", " #", "- ", "---", "...", `"`, "'", `\`, "|", ">", "&a", "*a", "!!str",
		"null", "true", "~", "1e3", "010", "0x1F", "2026-01-02", "<<", "\x00", "\x1b[31m", "\x7f", "\u0085", "\u2028", "\ufeff",
		"\ufffe", "\ue000", "é", "日本語", "🕊️", "word", strings.Repeat("long words ", 9), strings.Repeat("x", 90),
	})
	return rapid.Map(rapid.SliceOfN(rapid.OneOf(awkward, awkward, rapid.String()), 1, 10), func(parts []string) string {
		return strings.Join(parts, "")
	}).Filter(func(s string) bool { return !record.Blank(s) })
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
