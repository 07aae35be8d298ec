package report

import (
	"strconv"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A changeList is how some terms differ from those before.
type changeList struct {
	// Against names the terms before, in words that follow "2 changes".
	Against string
	Listed  []change
	// Total counts the changes that are listed and those that are left out.
	Total, LeftOut int
}

// The terms that a changeList can be against.
const (
	againstAmended = "to the earlier agreement"
	againstRound   = "since the earlier proposal"
)

// A change is one difference, as the page shows it.
type change struct {
	// Label has the plain words for its place, as far as flyway defines that.
	Label string
	Place sentence
	// Party is the participant, or the one whose commitment it is, if we know of it.
	Party  *party
	Fields []field
	// Cut is how many characters are left out of it.
	Cut int
}

// listChanges lays out the changes that lead to the later terms.
func (ps *parties) listChanges(against string, changes []agreement.Change, later *agreement.Terms) *changeList {
	list := &changeList{Against: against, Total: len(changes)}
	commitments, _ := later.Map()["expectations"].([]any)
	listed := map[string]int{}
	for _, c := range changes {
		label := labelOf(c.Path)
		if listed[label] == limits.ReportChanges {
			list.LeftOut++
			continue
		}
		listed[label]++
		shown := change{Label: label, Party: ps.find(subjectOf(c, commitments))}
		shown.describe(c)
		list.Listed = append(list.Listed, shown)
	}
	return list
}

func (shown *change) describe(c agreement.Change) {
	shown.Place = isolateQuotes(shown.shorten(c.Place()))
	add := func(label, text string) {
		if text != "" {
			// A real line break after each spelled one gives each paragraph its own direction.
			text = strings.ReplaceAll(shown.shorten(text), "⟨new line⟩", "⟨new line⟩\n")
			shown.Fields = append(shown.Fields, field{Label: label, value: value{Text: text}})
		}
	}
	switch before, after := c.Shown(); c.Kind {
	case agreement.Added:
		add("Added", after)
	case agreement.Removed:
		add("Removed", before)
	default:
		add("Before", before)
		add("After", after)
	}
	add("Note", c.Note)
}

// shorten cuts the end off a text that is too long, and counts what it has cut.
func (shown *change) shorten(text string) string {
	runes := []rune(text)
	if len(runes) <= limits.ReportChange {
		return text
	}
	shown.Cut += len(runes) - limits.ReportChange
	return string(runes[:limits.ReportChange]) + "…"
}

// labelOf returns the plain words for a change's path, such as "Leaving › Notice". They
// stop at the first field that flyway does not define.
func labelOf(path string) string {
	var known string
	var words []string
	for _, key := range strings.Split(path, "/")[1:] {
		if _, err := strconv.Atoi(key); err == nil && known != "" {
			continue // the items of a list have the list's own label
		}
		known += "/" + key
		if labels[known] == "" {
			break
		}
		words = append(words, labels[known])
	}
	return strings.Join(words, " › ")
}

// subjectOf returns the DID, as it was written, of the participant that a change adds or
// removes, or whose commitment it touches. commitments are those of the later terms.
func subjectOf(c agreement.Change, commitments []any) string {
	item := c.After
	if c.Kind == agreement.Removed {
		item = c.Before
	}
	switch keys := strings.Split(c.Path, "/")[1:]; {
	case len(keys) == 2 && keys[0] == "participants":
		who, _ := item.(string)
		return who
	case len(keys) < 2 || keys[0] != "expectations":
		return ""
	case len(keys) > 2:
		i, err := strconv.Atoi(keys[1])
		if err != nil || i < 0 || i >= len(commitments) {
			return ""
		}
		item = commitments[i]
	}
	commitment, _ := item.(map[string]any)
	who, _ := commitment["participant"].(string)
	return who
}
