package agreement

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// template takes the lines of the participants and those of the expectations.
//
// An optional field is one line, with no space after its "#". So it can be switched on by
// itself, and its indent comes out right whether a person or an editor removes the mark.
const template = `# The terms of an agreement. Replace each placeholder, with its angle brackets.
# Put straight quotes around text that has a colon or a number sign in it.
# To use an optional field, remove the number sign before it. You may add fields of your own.

# Letters, digits, _ and - only. It names the agreement and its file.
id: <write a short id>

# Everyone who is to sign, including you.
participants:
%s
# Why the agreement is needed.
driver:
  conditions: <write what is happening now>
  effect: <write what that leads to>

purpose: <write what the agreement is for>

# Who undertakes what. Add or remove entries as you need.
expectations:
%s
# How matters are decided under the agreement. It is one of s3-consent, lazy-consent,
# dual-source-sign, weighted-vote-bounded and apache-vote.
decisionRule: <write the decision rule>

review:
  # From weekly to yearly, such as monthly, quarterly or every 6 months. Each review comes up on the agenda.
  cadence: <write how often to review>
  # Optional. The first review, such as 2028-03-25. Without it, that is one cadence after you propose.
  #nextDate: <write the date of the first review>

exit:
  # Such as 30 days. It is shown to a party that leaves, and is not enforced.
  notice: <write the notice period>

# Optional. Dates such as 2028-03-25, of which you may leave one out. After its end, it is shown as expired.
#term: {startDate: <write the first day>, endDate: <write the last day>}

# Optional. An exit from the project or the syndicate that is named here closes the agreement.
#projectId: <write the id of the project>
#syndicateId: <write the id of the syndicate>
`

const (
	templateParticipant = "  - %s\n"
	templateExpectation = "  - participant: %s\n    description: <write what this participant undertakes>\n"
	placeholderDID      = "<write the DID of a participant>"
)

// placeholders are matched whole, so that other text in angle brackets is left alone.
var placeholders = regexp.MustCompile(`<write [^>]*>`).FindAllString(template+templateExpectation+placeholderDID, -1)

// Template returns a commented YAML file of terms among the participants, for a person to
// fill in. [Parse] refuses it as long as one of its placeholders is left.
func Template(participants []did.DID) []byte {
	var names []string
	for _, p := range participants {
		if !slices.Contains(names, p.String()) {
			names = append(names, p.String())
		}
	}
	for len(names) < 2 {
		names = append(names, placeholderDID)
	}
	var listed, expected []byte
	for _, name := range names {
		listed = fmt.Appendf(listed, templateParticipant, name)
		expected = fmt.Appendf(expected, templateExpectation, name)
	}
	return fmt.Appendf(nil, template, listed, expected)
}

// placeholders notes, as one fault, the fields that still hold a placeholder of the template.
func (in *inspection) placeholders() {
	var left []*record.Field
	in.top.Walk(func(f *record.Field) {
		text, _ := f.Value().(string)
		if slices.ContainsFunc(placeholders, func(p string) bool { return strings.Contains(text, p) }) {
			left = append(left, f)
		}
	})
	if len(left) == 0 {
		return
	}
	const mostNamed = 20
	var others []string
	for _, f := range left[1:min(len(left), mostNamed)] {
		others = append(others, f.Name())
	}
	if len(left) > mostNamed {
		others = append(others, fmt.Sprintf("%d more", len(left)-mostNamed))
	}
	problem := "still holds the template's placeholder"
	if len(others) > 0 {
		problem += " (also " + strings.Join(others, ", ") + ")"
	}
	in.fault(left[0], problem, "write your own text in place of each <write ...>")
}
