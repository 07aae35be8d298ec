package mcp

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// A draft has the fields of one that the tests read.
type draft struct {
	ID                  string
	Approvals, Required int
}

// ruledAgents returns the agents of Acme, which requires two of three people, and of its peer Birch.
func ruledAgents(t *testing.T) (a, b agent) {
	t.Parallel()
	a, b = newAgent(t), newAgent(t)
	a.call("init", arguments{"did": "did:web:acme.example", "sourceName": "Acme"})
	b.call("init", arguments{"did": "did:web:birch.example", "sourceName": "Birch"})
	a.call("recognize", arguments{"peerDid": b.dir})
	rule := testutil.RuleOf(2, testutil.NewPerson("ana"), testutil.NewPerson("ben"), testutil.NewPerson("cy"))
	_, err := a.person().Rotate(t.Context(), ops.RotateRequest{People: rule})
	a.peopleApprove(ops.Drafted(err).Draft.ID)
	b.call("recognize", arguments{"peerDid": a.dir})
	return a, b
}

func (a agent) peopleApprove(id string) (last *ops.ApproveReport) {
	for _, name := range []string{"ana", "ben"} {
		last = testutil.Must(a.person().Approve(a.t.Context(), ops.ApproveRequest{
			ID: id, Person: testutil.NewPerson(name), Confirm: func(*flyway.Draft) error { return nil },
		}))
	}
	return last
}

// finalTerms returns the arguments that propose an agreement between Acme and Birch.
func finalTerms(id, peer string) arguments {
	terms := testutil.Draft(id, did.MustParse("did:web:acme.example"), did.MustParse("did:web:birch.example"))
	text := json.RawMessage(testutil.Must(testutil.Must(agreement.New(terms)).MarshalJSON()))
	return arguments{"peerDid": peer, "type": "agreement", "title": "T", "body": "B", "agreement": text}
}

// files returns the text of each file under a folder of the agent's, apart from the index.
func (a agent) files(folder string) map[string]string {
	all := map[string]string{}
	top := filepath.Join(a.dir, folder)
	testutil.Check(a.t, filepath.WalkDir(top, func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() && !strings.Contains(name, ".flyway-index") {
			all[name] = string(testutil.Must(os.ReadFile(name)))
		}
		return err
	}))
	return all
}

func TestUnderARuleAnAgentTalksButOnlyDraftsWhatBinds(t *testing.T) {
	a, b := ruledAgents(t)
	sent := a.call("tension", arguments{"peerDid": "Birch", "conditions": "Rain.", "effect": "Mud."})
	if !sent.Delivered {
		t.Errorf("a tension gives %+v", sent)
	}
	a.refused("recognize", arguments{"peerDid": b.dir}, "only a person recognizes")

	// drafts makes a call, and has the people approve it only once it has proved to sign nothing.
	drafts := func(tool string, args arguments) (signalID string) {
		t.Helper()
		signed := a.files("flyway/outbox")
		got := a.call(tool, args)
		want := draft{got.Draft.ID, 0, 2}
		if got.ID != "" || got.Draft != want || got.PeerText == "" || a.call(tool, args).Draft != want {
			t.Fatalf("%s gives %+v", tool, got)
		}
		a.call("sync", nil)
		if listed := a.call("drafts", nil).Drafts; !slices.Equal(listed, []draft{want}) {
			t.Errorf("after %s the drafts are %+v", tool, listed)
		}
		if item := a.call("agenda", nil).Items[0]; item.Kind != "approve" || item.ID != want.ID || item.Tool != "" {
			t.Errorf("after %s the agenda starts with %+v", tool, item)
		}
		if !maps.Equal(signed, a.files("flyway/outbox")) {
			t.Fatalf("%s has signed something", tool)
		}
		sent := a.peopleApprove(want.ID).Sent
		if sent == nil {
			t.Fatalf("the approved draft of %s is not sent", tool)
		}
		return sent.ID
	}
	proposed := drafts("propose", finalTerms("ours", "Birch"))
	drafts("withdraw", arguments{"id": proposed})
	drafts("propose", arguments{"peerDid": "Birch", "type": "directive", "title": "Sweep", "body": "Daily."})
	theirs := b.call("propose", finalTerms("theirs", "Acme"))
	drafts("respond", arguments{"subjectId": theirs.ID, "decision": "accept"})
	a.call("conclude", arguments{"agreementId": "theirs"})
	drafts("exit", arguments{"targetType": "agreement", "target": "theirs"})
}

func TestNoToolApprovesOrDropsADraft(t *testing.T) {
	a, _ := ruledAgents(t)
	first := a.call("propose", finalTerms("one", "Birch")).Draft
	second := a.call("propose", finalTerms("two", "Birch")).Draft
	for _, tool := range testutil.Collect(t, a.Tools(t.Context(), nil)) {
		if strings.Contains(tool.Name, "approve") || strings.Contains(tool.Name, "people") {
			t.Errorf("there is a tool %s", tool.Name)
		}
	}
	a.refused("drafts", arguments{"discard": []string{first.ID}}, "discard")
	a.refused("drafts", arguments{"id": "none"}, "call flyway_drafts")
	page := a.call("drafts", arguments{"limit": 1})
	listed := slices.Concat(page.Drafts, a.call("drafts", arguments{"offset": page.NextOffset}).Drafts)
	if len(listed) != 2 || !slices.Contains(listed, first) || !slices.Contains(listed, second) {
		t.Errorf("the pages have %+v", listed)
	}
}

func TestAReadOnlyServerOffersOnlyToolsThatChangeNothing(t *testing.T) {
	a, b := ruledAgents(t)
	theirs := b.call("propose", finalTerms("theirs", "Acme"))
	a.call("propose", finalTerms("ours", "Birch"))
	calls := map[string]arguments{
		"agenda": nil, "check": nil, "drafts": nil, "read": {"id": theirs.ID}, "status": nil,
		"terms": {"peerDids": []string{"Birch"}}, "threads": nil,
	}
	reader, before := newAgentIn(t, a.dir, Options{ReadOnly: true}), a.files(".")
	var offered []string
	for _, tool := range testutil.Collect(t, reader.Tools(t.Context(), nil)) {
		name := strings.TrimPrefix(tool.Name, "flyway_")
		offered = append(offered, name)
		reader.call(name, calls[name])
		if hints := tool.Annotations; !hints.ReadOnlyHint || *hints.OpenWorldHint {
			t.Errorf("%s has the hints %+v", name, hints)
		}
	}
	if slices.Sort(offered); !slices.Equal(offered, slices.Sorted(maps.Keys(calls))) {
		t.Errorf("it offers %v", offered)
	}
	for _, name := range []string{"flyway_discover", "flyway_respond", "flyway_sync"} {
		_, err := reader.CallTool(t.Context(), &sdk.CallToolParams{Name: name})
		if err == nil || !strings.Contains(err.Error(), "unknown tool") {
			t.Errorf("%s gives %v", name, err)
		}
	}
	items := reader.call("agenda", nil).Items
	if len(items) != 2 || items[0].Tool != "" || items[1].Tool != "" {
		t.Errorf("the agenda has %+v", items)
	}
	if !maps.Equal(before, a.files(".")) {
		t.Error("a record has changed")
	}
}
