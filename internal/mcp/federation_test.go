package mcp

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func didOf(i int) string { return fmt.Sprintf("did:web:m%d.example", i) }

// acquainted returns agents that all recognize each other. The DIDs are didOf.
func acquainted(t *testing.T, n int) (all []agent) {
	t.Helper()
	for i := range n {
		a := newAgent(t)
		a.call("init", arguments{"did": didOf(i), "sourceName": fmt.Sprintf("group:%d", i)})
		for _, b := range all {
			a.call("recognize", arguments{"peerDid": b.dir})
			b.call("recognize", arguments{"peerDid": a.dir})
		}
		all = append(all, a)
	}
	return all
}

// proposal offers terms among the first n agents. extra is further JSON members.
func proposal(to agent, id string, n int, extra string) arguments {
	var participants []string
	for i := range n {
		participants = append(participants, didOf(i))
	}
	return arguments{"peerDid": to.dir, "type": "agreement", "title": "Terms", "body": "Why.", "agreement": json.RawMessage(fmt.Sprintf(
		`{"id": %q, "participants": %s, "driver": {"conditions": "C.", "effect": "E."}, "purpose": "P.", "decisionRule": "s3-consent",
		"expectations": [{"participant": %q, "description": "D."}], "review": {"cadence": "yearly"}, "exit": {"notice": "30 days"}%s}`,
		id, encode(participants), didOf(0), extra))}
}

// next returns the first item on the agenda, which must be for this tool.
func (a agent) next(tool string) string {
	a.t.Helper()
	agenda := a.call("agenda", nil)
	if len(agenda.Items) == 0 || agenda.Items[0].Tool != "flyway_"+tool || agenda.PeerText == "" {
		a.t.Fatalf("the agenda is %+v, want an item for %s", agenda.Items, tool)
	}
	return agenda.Items[0].ID
}

func TestThreeAgentsAgreeAmendWithdrawAndLeave(t *testing.T) {
	t.Parallel()
	all := acquainted(t, 3)
	a, b, c := all[0], all[1], all[2]
	agree := func(id, amends string) {
		args := proposal(b, id, 3, "")
		args["alsoPeerDids"], args["amends"], args["idempotencyKey"] = []string{c.dir}, amends, id
		sent := a.call("propose", args)
		if again := a.call("propose", args); again.ID != sent.ID || len(sent.Others) != 1 || !sent.Others[0].Delivered {
			t.Fatalf("sent %+v, and then %s", sent, again.ID)
		}
		for i, other := range all[1:] {
			a.refused("conclude", arguments{"agreementId": id}, didOf(i+1))
			other.call("respond", arguments{"peerDid": a.dir, "subjectId": other.next("respond"), "decision": "accept"})
		}
		var hashes []string
		for _, each := range all {
			got := each.call("conclude", arguments{"agreementId": each.next("conclude")})
			if hashes = append(hashes, got.SHA256); got.EffectiveState != "agreed" || got.SHA256 != hashes[0] {
				t.Fatalf("%s is %s, with the hashes %v", id, got.EffectiveState, hashes)
			}
		}
	}
	states := func(want ...string) {
		t.Helper()
		for _, each := range all {
			var got []string
			for _, e := range each.call("status", nil).Agreements.Entries {
				got = append(got, e.EffectiveState)
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Errorf("the agreements are %v, want %v", got, want)
			}
		}
	}
	agree("charter", "")
	states("agreed")
	agree("charter-2", "charter")
	states("agreed", "superseded")
	if terms := c.whole(arguments{"agreementId": "charter-2", "pointer": "/amends/id"}); terms != "charter" {
		t.Errorf("it amends %q", terms)
	}

	sent := a.call("propose", arguments{"peerDid": b.dir, "alsoPeerDids": []string{c.dir}, "type": "directive", "title": "T", "body": "B"})
	asked := c.next("respond")
	a.call("withdraw", arguments{"id": sent.ID})
	c.refused("respond", arguments{"peerDid": a.dir, "subjectId": asked, "decision": "accept"}, "withdr")

	a.call("exit", arguments{"targetType": "agreement", "target": "charter-2"})
	states("closed", "superseded")
	if items := b.call("agenda", nil).Items; len(items) != 1 || items[0].Kind != "exit" || items[0].Tool != "flyway_propose" {
		t.Errorf("after the exit the agenda is %+v", items)
	}
}

func TestKeysAndTrustStayWithAPerson(t *testing.T) {
	t.Parallel()
	all := acquainted(t, 2)
	a, b := all[0], all[1]
	bare := t.TempDir()
	testutil.Git(t, bare, "init", "--bare")
	for _, url := range []string{bare, "file://" + bare, "https://u:secret@127.0.0.1:0/r.git", "ssh://127.0.0.1:0/r"} {
		for tool, args := range map[string]arguments{
			"recognize": {"peerDid": url},
			"tension":   {"peerDid": url, "conditions": "C", "effect": "E"},
			"propose":   {"peerDid": b.dir, "alsoPeerDids": []string{url}, "type": "directive", "title": "T", "body": "B"},
			"conclude":  {"agreementId": "x", "peerDids": []string{url}},
			"resend":    {"all": true, "peerDid": url},
		} {
			if text := a.refused(tool, args, "only a person can name a git URL"); strings.Contains(text, "secret") {
				t.Errorf("%s repeats the credentials", tool)
			}
		}
	}
	// A peer's name may look like git's host:path.
	a.call("tension", arguments{"peerDid": "group:1", "conditions": "C", "effect": "E", "transport": "none"})
	a.refused("init", arguments{"sourceName": "A"}, "ask a person to run: flyway key rotate")
	a.refused("init", arguments{"sourceName": "A", "force": true}, "force")

	stolen := b.call("tension", arguments{"peerDid": a.dir, "conditions": "A thief's words.", "effect": "E"})
	left := b.call("exit", arguments{"peerDid": a.dir, "targetType": "project", "target": "p", "reason": "A thief's reason."})
	loot := proposal(a, "loot", 2, "")
	loot["title"], loot["agreement"] = "A thief's title", json.RawMessage(strings.Replace(string(loot["agreement"].(json.RawMessage)), "P.", "A thief's purpose.", 1))
	offered := b.call("propose", loot)
	theft := ops.RotateRequest{Stolen: true, Disown: []string{stolen.ID, left.ID, offered.ID}}
	testutil.Must(b.person().Rotate(t.Context(), theft))
	a.call("recognize", arguments{"peerDid": b.dir})
	a.refused("read", arguments{"agreementId": "loot"}, "no agreement or final proposal on file")
	for _, id := range []string{stolen.ID, left.ID, offered.ID} {
		for tool, args := range map[string]arguments{"check": nil, "status": nil, "agenda": nil, "threads": {"id": id}, "read": {"id": id}} {
			if _, text := a.try(tool, args); strings.Contains(text, "thief") {
				t.Errorf("%s shows disowned text: %s", tool, text)
			}
		}
	}
	if s := a.call("check", nil).Signals; len(s) != 3 || !s[0].BodyWithheld || !s[1].BodyWithheld || !s[2].BodyWithheld {
		t.Errorf("the disowned signals are %+v", s)
	}

	testutil.Must(b.person().Rotate(t.Context(), ops.RotateRequest{Lost: true}))
	a.refused("recognize", arguments{"peerDid": b.dir}, "needs a person")
	a.refused("recognize", arguments{"peerDid": b.dir, "force": true}, "force")
}
