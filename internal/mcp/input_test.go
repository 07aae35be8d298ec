package mcp

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestEverySchemaIsPlainAtEveryDepth(t *testing.T) {
	t.Parallel()
	var walk func(where string, schema map[string]any)
	walk = func(where string, schema map[string]any) {
		switch schema["type"] {
		case "object":
			properties, _ := schema["properties"].(map[string]any)
			if len(properties) == 0 {
				t.Errorf("%s has no properties", where)
			}
			for name, property := range properties {
				inner, _ := property.(map[string]any)
				walk(where+"."+name, inner)
			}
		case "array":
			items, _ := schema["items"].(map[string]any)
			walk(where+"[]", items)
		case "string", "integer", "boolean":
		default:
			t.Errorf("%s has the type %v", where, schema["type"])
		}
	}
	for _, tool := range testutil.Collect(t, newAgent(t).Tools(t.Context(), nil)) {
		walk(tool.Name, tool.InputSchema.(map[string]any))
	}
}

func TestNullAndEmptyInputsAreAbsent(t *testing.T) {
	t.Parallel()
	all := acquainted(t, 2)
	a, b := all[0], all[1]
	inputs := map[string]map[string]any{}
	for _, tool := range testutil.Collect(t, a.Tools(t.Context(), nil)) {
		inputs[strings.TrimPrefix(tool.Name, "flyway_")] = tool.InputSchema.(map[string]any)["properties"].(map[string]any)
	}
	fillers := []string{`null`, `{"id": "", "driver": {"effect": null}}`, `""`, `[]`, `{}`, `[""]`}
	if testing.Short() {
		fillers = fillers[:2]
	}
	for _, filler := range fillers {
		call := func(who agent, tool string, args arguments) answer {
			filled := arguments{}
			for name := range inputs[tool] {
				filled[name] = json.RawMessage(filler)
			}
			maps.Copy(filled, args)
			return who.call(tool, filled)
		}
		raised := call(a, "tension", arguments{"peerDid": b.dir, "conditions": "C", "effect": "E"})
		answered := call(b, "respond", arguments{"peerDid": a.dir, "subjectId": raised.ID, "decision": "acknowledge"})
		proposed := call(a, "propose", arguments{"peerDid": b.dir, "type": "directive", "title": "T", "body": "B"})
		call(a, "withdraw", arguments{"id": proposed.ID})
		call(a, "resend", arguments{"all": true})
		call(a, "recognize", arguments{"peerDid": b.dir})
		call(a, "read", arguments{"id": raised.ID})
		for _, tool := range []string{"status", "check", "threads", "agenda"} {
			call(b, tool, nil)
		}
		if signed := string(raised.Envelope) + string(answered.Envelope) + string(proposed.Envelope); strings.Contains(signed, "relevance") ||
			strings.Contains(signed, "concerns") || strings.Contains(signed, "requirements") {
			t.Errorf("%s was signed: %s", filler, signed)
		}
	}

	sent := a.call("propose", proposal(b, "terms", 2, `, "cap": null, "note": "", "extras": []`))
	if terms := b.whole(arguments{"id": sent.ID, "pointer": "/body/agreement"}); !strings.Contains(terms, `"cap":null,"note":"","extras":[]`) {
		t.Errorf("the terms are %s", terms)
	}
	sent = a.call("propose", arguments{
		"peerDid": b.dir, "type": "project", "stage": "requirements", "title": "T", "body": "B",
		"requirements": json.RawMessage(`[{"id": "r", "description": "D", "mustOrShould": null, "rationale": ""}, {}]`),
	})
	if got := b.whole(arguments{"id": sent.ID, "pointer": "/body/requirements"}); got != `[{"id":"r","description":"D"}]` {
		t.Errorf("the requirements are %s", got)
	}
	a.call("check", arguments{"limit": json.RawMessage("2.0")})
	a.refused("tension", arguments{"peerDid": b.dir, "conditions": nil, "effect": "E"}, "conditions")
	a.refused("tension", arguments{"peerDid": b.dir, "conditions": "C", "effect": "E", "urgency": "R"}, "urgency")
	a.refused("exit", arguments{"targetType": "peer"}, "peer")
	a.refused("discover", arguments{"directoryUrl": "-"}, "standard input")
	a.call("status", nil)
}

func TestInitNamesItsFolder(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	if made := a.call("init", arguments{"did": didOf(0), "sourceName": "A"}); filepath.Base(made.Cwd) != filepath.Base(a.dir) {
		t.Errorf("init names the folder %q", made.Cwd)
	}
}

func TestNoArgumentIsPassedOver(t *testing.T) {
	t.Parallel()
	all := acquainted(t, 2)
	a, b := all[0], all[1]
	raised := a.call("tension", arguments{"peerDid": b.dir, "conditions": "C", "effect": "E"})
	b.refused("threads", arguments{"peerDid": didOf(7)}, "nearest recognized peer is "+didOf(0))
	b.refused("agenda", arguments{"within": "3m"}, "3mo")
	b.refused("read", arguments{"agreementId": "x", "peerDid": didOf(0)}, "peerDid goes only with id")
	b.refused("respond", arguments{"subjectId": raised.ID, "decision": "dispute", "reason": "\u200b"}, "blank")
	if !b.call("respond", arguments{"subjectId": raised.ID, "decision": "acknowledge"}).Delivered {
		t.Error("the answer did not reach the peer that it found")
	}
	twice := json.RawMessage(`{"targetType": "project", "target": "one", "target": "two"}`)
	if _, _, err := newInput[ops.ExitRequest]().read(twice); err == nil || !strings.Contains(err.Error(), "twice") {
		t.Errorf("an argument that is given twice gives %v", err)
	}
}
