package report

import (
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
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

// A value has exactly one of its fields set.
type value struct {
	Text   string
	Party  *party
	Items  []value
	Fields []field
}

// signedTerms has every field that the parties sign. Those that only identify the
// agreement are in Reference, and the rest in Main.
type signedTerms struct{ Main, Reference []field }

// maxIndents is how deep a phone has room to nest. Deeper values are shown as JSON.
const maxIndents = 4

// termsOf lays out an agreement's terms. It walks the signed JSON and does not use the
// accessors of Terms, so that a field with an unknown name or type is shown too.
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

// valueOf lays out the JSON value at a path, such as "/review/nextDate". The items of a
// list have the list's own path.
func (ps *parties) valueOf(v any, path string, depth int) value {
	var out value
	switch v := v.(type) {
	case string:
		// The list of participants shows their DIDs, as they were signed.
		if p := ps.find(v); p != nil && p.DID.String() == v && path != "/participants" {
			return value{Party: p}
		}
		out.Text = textWords(v, path)
	case bool:
		out.Text = "No"
		if v {
			out.Text = "Yes"
		}
	case []any:
		if depth <= maxIndents {
			for _, item := range v {
				out.Items = append(out.Items, ps.valueOf(item, path, depth+1))
			}
		}
	case jsonv.Object:
		if depth <= maxIndents {
			out.Fields = ps.fieldsOf(v, path, depth)
		}
	}
	// Whatever is left is shown as JSON: a number, null, or what is empty or too deep.
	if strings.TrimSpace(out.Text) == "" && out.Items == nil && out.Fields == nil {
		out.Text = string(jsonv.Marshal(v))
	}
	return out
}

// fieldsOf lays out the members of the object at a path, in their order.
func (ps *parties) fieldsOf(object jsonv.Object, path string, depth int) []field {
	var fields []field
	for _, member := range object {
		// Double any slash in a key, so that it cannot pass for a step of the path.
		below := path + "/" + strings.ReplaceAll(member.Key, "/", "//")
		f := field{Label: labels[below], value: ps.valueOf(member.Value, below, depth+1)}
		if f.Label == "" {
			f.Label = member.Key
			f.Custom = true
		}
		if below == "/expectations/participant" {
			fields = slices.Insert(fields, 0, f) // "Who" reads better before "What"
		} else {
			fields = append(fields, f)
		}
	}
	return fields
}

// textWords spells out the text at a path, if it is a date or a decision rule.
func textWords(text, path string) string {
	switch path {
	case "/createdAt", "/review/nextDate", "/term/startDate", "/term/endDate":
		return date(text)
	case "/decisionRule":
		return ruleWords(text)
	default:
		return text
	}
}

func ruleWords(rule string) string {
	words, known := map[agreement.DecisionRule]string{
		agreement.S3Consent:           "By consent",
		agreement.LazyConsent:         "By consent, unless someone objects",
		agreement.DualSourceSign:      "Both sides sign",
		agreement.WeightedVoteBounded: "By weighted vote",
		agreement.ApacheVote:          "By vote",
	}[agreement.DecisionRule(rule)]
	if !known {
		return rule
	}
	return words + " (" + rule + ")"
}

// labels has the plain words for each field that flyway defines, by its path.
var labels = map[string]string{
	"/id":                             "Reference",
	"/schemaVersion":                  "Format",
	"/createdAt":                      "Drawn up",
	"/state":                          "State once signed",
	"/participants":                   "Parties",
	"/originTensionId":                "Grew from message",
	"/driver":                         "Background",
	"/driver/conditions":              "Situation",
	"/driver/effect":                  "Effect",
	"/driver/relevance":               "Why it matters",
	"/purpose":                        "Purpose",
	"/expectations":                   "Commitments",
	"/expectations/participant":       "Who",
	"/expectations/description":       "What",
	"/decisionRule":                   "Decisions",
	"/culture":                        "Culture",
	"/disputeResolution":              "Disputes",
	"/review":                         "Review",
	"/review/cadence":                 "How often",
	"/review/nextDate":                "Next",
	"/review/protocol":                "How",
	"/exit":                           "Leaving",
	"/exit/notice":                    "Notice",
	"/exit/breach":                    "On a breach",
	"/exit/inFlightWork":              "Work under way",
	"/term":                           "Duration",
	"/term/startDate":                 "Starts",
	"/term/endDate":                   "Ends",
	"/term/renewable":                 "Renewable",
	"/metrics":                        "Measures",
	"/metrics/name":                   "What",
	"/metrics/target":                 "Target",
	"/metrics/monitoringSchedule":     "Checked",
	"/constraints":                    "Limits",
	"/concerns":                       "Reservations",
	"/trigger":                        "Applies when",
	"/acceptanceCriteria":             "Tests of success",
	"/acceptanceCriteria/id":          "Reference",
	"/acceptanceCriteria/description": "Test",
	"/projectId":                      "Project",
	"/syndicateId":                    "Syndicate",
}
