package agreement

import (
	"strconv"

	"github.com/murmurations-ai/flyway-go/custom"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

// A peer's terms may have any shape, so the accessors in this file never fail, and
// they hide nothing that was signed. Where a map or a list was expected, plain text
// goes into the first field of the result. A value that is not text is given as JSON.

// Purpose returns what the agreement is for.
func (t *Terms) Purpose() string { return asText(t.tree.Value("purpose")) }

// Custom returns an application's own fields: [Draft].Custom, or "customFields" in a file for [Parse].
func (t *Terms) Custom() custom.Fields { return carried.CustomIn(t.tree) }

// DecisionRule returns how the participants decide.
func (t *Terms) DecisionRule() DecisionRule { return DecisionRule(t.tree.Text("decisionRule")) }

// Driver returns the situation that called for the agreement.
func (t *Terms) Driver() Driver {
	f := fields(t.tree.Value("driver"), "conditions", "effect", "relevance")
	return Driver{f[0], f[1], f[2]}
}

// Review returns when the agreement is looked at again, as the terms spell it.
// [Terms.ReviewDate] gives the dates that follow from it.
func (t *Terms) Review() Review {
	f := fields(t.tree.Value("review"), "cadence", "nextDate", "protocol")
	return Review{f[0], f[1], f[2]}
}

// Exit returns how a participant leaves.
func (t *Terms) Exit() Exit {
	f := fields(t.tree.Value("exit"), "notice", "breach", "inFlightWork")
	return Exit{f[0], f[1], f[2]}
}

// Term returns how long the agreement is meant to last, or nil if it does not say.
func (t *Terms) Term() *Term {
	v := t.tree.Value("term")
	if v == nil {
		return nil
	}
	f := fields(v, "endDate", "startDate", "renewable")
	return &Term{EndDate: f[0], StartDate: f[1], Renewable: f[2] == "true"}
}

// Expectations returns what the participants undertake. Where the terms name someone
// by other than a DID, Participant is zero and the description starts with that name.
func (t *Terms) Expectations() []Expectation {
	v := t.tree.Value("expectations")
	items, isList := v.([]any)
	if !isList && v != nil {
		items = []any{v}
	}
	all := make([]Expectation, len(items))
	for i, item := range items {
		f := fields(item, "description", "participant")
		who, err := did.Parse(f[1])
		if err != nil && f[1] != "" {
			f[0] = f[1] + ": " + f[0]
		}
		all[i] = Expectation{who, f[0]}
	}
	return all
}

// fields returns the text under each key of a map. If v has none of the keys, or is no
// map, all of it is returned in the first key's place.
func fields(v any, keys ...string) []string {
	texts := make([]string, len(keys))
	found := false
	o, isMap := v.(jsonv.Object)
	for i, key := range keys {
		value, ok := o.Get(key)
		texts[i] = asText(value)
		found = found || ok
	}
	if !found && (!isMap || len(o) > 0) {
		texts[0] = asText(v)
	}
	return texts
}

func asText(v any) string {
	switch v := v.(type) {
	case nil:
		return ""
	case string:
		return v
	case bool:
		return strconv.FormatBool(v)
	default:
		return string(jsonv.Marshal(v))
	}
}
