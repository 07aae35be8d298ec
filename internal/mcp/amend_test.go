package mcp

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// threeWithCharter returns three agents that have the agreement charter. Only the first has a duty.
func threeWithCharter(t *testing.T) (a, b, c agent) {
	t.Parallel()
	all := acquainted(t, 3)
	args := proposal(all[1], "charter", 3, "")
	args["alsoPeerDids"] = []string{all[2].dir}
	all[0].call("propose", args)
	for _, other := range all[1:] {
		other.call("respond", arguments{"subjectId": other.next("respond"), "decision": "accept"})
	}
	for _, each := range all {
		each.call("conclude", arguments{"agreementId": "charter"})
	}
	return all[0], all[1], all[2]
}

// says calls a tool that must succeed, with each of the texts in its result.
func (a agent) says(tool string, args arguments, texts ...string) {
	a.t.Helper()
	result, got := a.try(tool, args)
	for _, text := range texts {
		if result.IsError || !strings.Contains(got, text) {
			a.t.Fatalf("%s gives %s, want %s", tool, got, text)
		}
	}
}

func TestAgentsGoOnWithoutALeaver(t *testing.T) {
	a, b, c := threeWithCharter(t)
	b.refused("propose", arguments{"amends": "charter", "without": []string{"group:0"}}, "call flyway_terms")
	leave := arguments{"targetType": "agreement", "target": "charter", "dryRun": true}
	c.says("exit", leave, `"dryRun":true`, `"notice":"30 days"`, "closes[].id and notice")
	if items := a.call("agenda", nil).Items; len(items) > 0 {
		t.Fatalf("after a dry run the agenda is %+v", items)
	}
	leave["dryRun"] = false
	c.call("exit", leave)
	a.next("propose")
	next := a.call("propose", arguments{"amends": "charter", "without": []string{"group:2"}}).AgreementID
	b.call("respond", arguments{"subjectId": b.next("respond"), "decision": "accept"})
	if state := a.call("conclude", arguments{"agreementId": next}).EffectiveState; state != "agreed" {
		t.Errorf("%s is %s", next, state)
	}
}

func TestAnAgentEditsTermsAndIsToldOfEveryChange(t *testing.T) {
	a, b, c := threeWithCharter(t)
	blank := a.call("terms", arguments{"peerDids": []string{"group:1"}}).Agreement
	first := arguments{"peerDid": b.dir, "type": "agreement", "title": "T", "body": "B", "agreement": blank}
	a.refused("propose", first, "invalid agreement")
	filled := strings.NewReplacer(`"decisionRule":""`, `"decisionRule":"s3-consent"`, `""`, `"yearly"`)
	first["agreement"] = json.RawMessage(filled.Replace(string(blank)))
	a.call("withdraw", arguments{"id": a.call("propose", first).ID})
	a.refused("propose", arguments{"peerDid": b.dir, "type": "directive", "title": ""}, "not given: title, body")

	var terms map[string]any
	testutil.Check(t, json.Unmarshal(a.call("terms", arguments{"amends": "charter"}).Agreement, &terms))
	a.refused("propose", arguments{"agreement": terms}, "unedited")
	terms["purpose"] = "P\u200b."
	a.call("propose", arguments{"agreement": terms})
	asked := b.next("respond")
	b.says("threads", arguments{"id": asked}, `"path":"/purpose"`, `"after":"P\u200b."`, "changes[]", "objections[]")
	b.says("respond", arguments{"subjectId": asked, "decision": "object", "reason": "No."},
		`"sharedWith":["`+didOf(2)+`"]`, "next flyway sync")

	const added = 400
	for i := range added {
		terms[fmt.Sprint("clause", i)] = strings.Repeat("\u200b", 50) + "."
	}
	a.call("propose", arguments{"agreement": terms})
	for _, args := range []arguments{{"id": c.next("respond")}, {"open": true}} {
		c.says("threads", args, fmt.Sprintf("read all %d with the pointer /threads/0/changes", added+1), "/threads/0/revisions")
		var changes []struct{ Path string }
		whole := c.whole(arguments{"result": c.call("threads", args).Cut.Result, "pointer": "/threads/0/changes"})
		if testutil.Check(t, json.Unmarshal([]byte(whole), &changes)); len(changes) != added+1 {
			t.Errorf("%d changes come back", len(changes))
		}
	}
}
