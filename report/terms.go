package report

import (
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

// A field is one labelled value.
type field struct {
	Label string
	// Custom marks a label that the author of the terms chose.
	Custom bool
	value
}

// A value is exactly one of these.
type value struct {
	Text   string
	Party  *party
	Items  []value
	Fields []field
}

// signedTerms has every field that the parties sign. Reference has those that only
// identify the agreement.
type signedTerms struct{ Main, Reference []field }

// maxIndents is how deep a phone has room to nest. Deeper values are shown as JSON.
const maxIndents = 4

// termsOf walks the signed JSON, not the accessors, so that no shape hides a term.
func (ps *parties) termsOf(terms *agreement.Terms) *signedTerms {
	target := terms.Target()
	tree, err := codec.ParseJSON(target, len(target))
	object, ok := tree.(jsonv.Object)
	if err != nil || !ok {
		return &signedTerms{Main: []field{{Label: "As signed", value: value{Text: string(target)}}}}
	}
	reference := []string{"id", "schemaVersion", "createdAt", "state", "participants", "originTensionId"}
	if _, amends := terms.Amends(); amends {
		reference = append(reference, "amends")
	}
	var all signedTerms
	for i, f := range ps.valueOf(object, "", 0).Fields {
		if slices.Contains(reference, object[i].Key) {
			all.Reference = append(all.Reference, f)
		} else {
			all.Main = append(all.Main, f)
		}
	}
	return &all
}

// valueOf describes the JSON at a path, which has each key above it after a slash.
func (ps *parties) valueOf(v any, path string, depth int) (out value) {
	switch v := v.(type) {
	case string:
		out.Text = v
		if id, err := did.Parse(v); err == nil && id.String() == v && ps.byDID[id] != nil && path != "/participants" {
			return value{Party: ps.byDID[id]}
		} else if path == "/createdAt" || path == "/review/nextDate" || path == "/term/startDate" || path == "/term/endDate" {
			out.Text = date(v)
		} else if path == "/decisionRule" {
			out.Text = ruleWords(v)
		}
	case bool:
		out.Text = map[bool]string{true: "Yes", false: "No"}[v]
	case []any:
		for i := 0; i < len(v) && depth <= maxIndents; i++ {
			out.Items = append(out.Items, ps.valueOf(v[i], path, depth+1))
		}
	case jsonv.Object:
		for i := 0; i < len(v) && depth <= maxIndents; i++ {
			// A slash in a key must not pass for a step of the path.
			below := path + "/" + strings.ReplaceAll(v[i].Key, "/", "//")
			f := field{Label: label(below), value: ps.valueOf(v[i].Value, below, depth+1)}
			if f.Label == "" {
				f.Label, f.Custom = v[i].Key, true
			}
			if below == "/expectations/participant" {
				out.Fields = slices.Insert(out.Fields, 0, f)
			} else {
				out.Fields = append(out.Fields, f)
			}
		}
	}
	if strings.TrimSpace(out.Text) == "" && out.Items == nil && out.Fields == nil {
		out.Text = string(jsonv.Marshal(v))
	}
	return out
}

func ruleWords(rule string) string {
	words, known := map[agreement.DecisionRule]string{
		agreement.S3Consent: "By consent", agreement.LazyConsent: "By consent, unless someone objects",
		agreement.DualSourceSign: "Both sides sign", agreement.WeightedVoteBounded: "By weighted vote", agreement.ApacheVote: "By vote",
	}[agreement.DecisionRule(rule)]
	if !known {
		return rule
	}
	return words + " (" + rule + ")"
}

// label returns the plain words for a field that flyway defines, or "".
func label(path string) string {
	return map[string]string{
		"/id": "Reference", "/schemaVersion": "Format", "/createdAt": "Drawn up", "/state": "State once signed",
		"/participants": "Parties", "/originTensionId": "Grew from message",
		"/driver": "Background", "/driver/conditions": "Situation", "/driver/effect": "Effect", "/driver/relevance": "Why it matters",
		"/purpose": "Purpose", "/expectations": "Commitments", "/expectations/participant": "Who", "/expectations/description": "What",
		"/decisionRule": "Decisions", "/culture": "Culture", "/disputeResolution": "Disputes",
		"/review": "Review", "/review/cadence": "How often", "/review/nextDate": "Next", "/review/protocol": "How",
		"/exit": "Leaving", "/exit/notice": "Notice", "/exit/breach": "On a breach", "/exit/inFlightWork": "Work under way",
		"/term": "Duration", "/term/startDate": "Starts", "/term/endDate": "Ends", "/term/renewable": "Renewable",
		"/metrics": "Measures", "/metrics/name": "What", "/metrics/target": "Target", "/metrics/monitoringSchedule": "Checked",
		"/constraints": "Limits", "/concerns": "Reservations", "/trigger": "Applies when",
		"/acceptanceCriteria": "Tests of success", "/acceptanceCriteria/id": "Reference", "/acceptanceCriteria/description": "Test",
		"/projectId": "Project", "/syndicateId": "Syndicate",
	}[path]
}
