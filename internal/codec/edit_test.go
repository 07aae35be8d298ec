package codec_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

var editedItem = jsonv.Object{{Key: "id", Value: "b"}, {Key: "name", Value: "Team #2"}, {Key: "url", Value: ""}}

func TestSetItemChangesNothingElse(t *testing.T) {
	const added = "- id: b\n    name: \"Team #2\"\n"
	const flow = `{id: "b", name: "Team #2"}`
	for name, c := range map[string]struct{ before, after string }{
		"comments and blank lines": {
			"# Ours\n\nlist:\n  # First\n  - id: a   # é 🌱\n    n: 0.10\n\n# Later\nother: 1\n",
			"# Ours\n\nlist:\n  # First\n  - id: a   # é 🌱\n    n: 0.10\n  " + added + "\n# Later\nother: 1\n",
		},
		"dashes at the margin": {"list:\n- id: a\n# End\n", "list:\n- id: a\n- id: b\n  name: \"Team #2\"\n# End\n"},
		"a block that ends like a comment": {
			"list:\n  - id: a\n    text: |\n      # Title\n", "list:\n  - id: a\n    text: |\n      # Title\n  " + added,
		},
		"document marks":      {"---\nlist:\n  - 1\n...\n", "---\nlist:\n  - 1\n  " + added + "...\n"},
		"no last line break":  {"list:\n  - 1", "list:\n  - 1\n  " + added},
		"nothing yet":         {"list: # none\nother: 1\n", "list: # none\n  " + added + "other: 1\n"},
		"null":                {"list: null\n", "list:\n  " + added},
		"empty brackets":      {"list: [ ] # none\n", "list: # none\n  " + added},
		"brackets":            {"list: [{id: a}]\n", "list: [" + flow + ", {id: a}]\n"},
		"braces around it":    {"{list: []}\n", "{list: [" + flow + "]}\n"},
		"up to date":          {"list:\n  - name: 'Team #2'\n    id: b\n", "list:\n  - name: 'Team #2'\n    id: b\n"},
		"an update in braces": {"list:\n  - {id: b, x: 1}\n", "list:\n  - {id: b, name: \"Team #2\", x: 1}\n"},
		"an update": {
			"list:\n  - name: 'It''s' # ours\n    id: b\n    url: long\n      text\n    x: 1\n  - id: c\n",
			"list:\n  - name: \"Team #2\" # ours\n    id: b\n    url: null\n    x: 1\n  - id: c\n",
		},
		"listed twice": {
			"list:\n  - id: b # one\n  - id: b\n    name:\n",
			"list:\n  - id: b # one\n    name: \"Team #2\"\n  " + added,
		},
		"JSON": {
			`{"list": [], "x": 12345678901234567890.10}`,
			"{\n  \"list\": [\n    {\n      \"id\": \"b\",\n      \"name\": \"Team #2\"\n    }\n  ],\n  \"x\": 12345678901234567890.10\n}\n",
		},
	} {
		windows := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
		pairs := [][2]string{{c.before, c.after}}
		if strings.Contains(c.before, "\n") {
			pairs = append(pairs, [2]string{windows(c.before), windows(c.after)})
		}
		for _, pair := range pairs {
			got, err := codec.SetItem([]byte(pair[0]), 1000, "list", editedItem)
			if err != nil || string(got) != pair[1] {
				t.Errorf("%s: got %q, %v; want %q", name, got, err, pair[1])
			}
		}
	}
}

func TestSetItemRefusesWhatItWouldSpoil(t *testing.T) {
	for _, text := range []string{
		"list:\n  - id: b\n    name: &n Old\n  - id: c\n    name: *n\n",
		"list:\n  - id: b\n    name: |\n      Old\n",
		"first: &l [1]\nlist: *l\n",
	} {
		if got, err := codec.SetItem([]byte(text), 1000, "list", editedItem); err == nil {
			t.Errorf("%q became %q", text, got)
		}
	}
	if _, err := codec.SetItem([]byte("list: []\n"), 20, "list", editedItem); !errors.Is(err, codec.ErrTooLarge) {
		t.Errorf("past the limit: got %v", err)
	}
}
