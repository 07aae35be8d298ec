package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// A ruledFederation has the party "old" on the second release. Of the others, "a" has a rule.
type ruledFederation struct {
	mixedFederation
	people  trio
	parties []string
}

// newRuledFederation has the parties meet before a sets its rule, so that each has to follow that.
func newRuledFederation(t *testing.T, parties ...string) ruledFederation {
	programs := map[string]string{"old": testutil.Release(t, testutil.SecondRelease)}
	f := ruledFederation{mixedFederation{t, t.TempDir(), programs}, newTrio(t), parties}
	var participants []flyway.DID
	for _, party := range parties {
		participants = append(participants, testutil.Must(flyway.ParseDID("did:web:"+party+".example")))
		testutil.Check(t, os.Mkdir(filepath.Join(f.top, party), 0o700))
		f.run(party, "init", "--did", "did:web:"+party+".example", "--source-name", party)
	}
	terms := testutil.Must(agreement.New(testutil.Draft("charter", participants...)))
	testutil.WriteFiles(t, f.top, map[string]string{"charter.yaml": terms.String()})
	f.recognizeAll()
	f.approved("people", "set", f.people.signers, "--require", "2")
	f.recognizeAll()
	if out := f.run("old", "key", "list", "../a"); !strings.Contains(out, "Current key: did:web:a.example#key-2") {
		t.Fatalf("the release has not followed:\n%s", out)
	}
	return f
}

func (f ruledFederation) recognizeAll() {
	for _, party := range f.parties {
		for _, peer := range f.parties {
			if peer != party {
				f.run(party, "recognize", "../"+peer)
			}
		}
	}
}

// approved runs a command of a's, and has two people approve its draft.
func (f ruledFederation) approved(args ...string) {
	f.t.Helper()
	var made struct{ Draft struct{ ID string } }
	testutil.Check(f.t, json.Unmarshal([]byte(f.run("a", append(args, "--json")...)), &made))
	f.run("a", "approve", made.Draft.ID, "--key", f.people.ana)
	f.run("a", "approve", made.Draft.ID, "--key", f.people.ben)
}

// consents runs a command by which a party co-signs.
func (f ruledFederation) consents(party string, args ...string) {
	f.t.Helper()
	if party == "a" {
		f.approved(args...)
	} else {
		f.run(party, args...)
	}
}

func (f ruledFederation) agree(proposer string) {
	f.t.Helper()
	propose := []string{"propose", "--type=agreement", "--title=T", "--body=B", "--agreement-file=../charter.yaml"}
	var others []string
	for _, party := range f.parties {
		if party != proposer {
			others, propose = append(others, party), append(propose, "../"+party)
		}
	}
	f.consents(proposer, propose...)
	for _, party := range others {
		var agenda struct{ Items []inbox.AgendaItem }
		testutil.Check(f.t, json.Unmarshal([]byte(f.run(party, "agenda", "--json")), &agenda))
		f.consents(party, "respond", "../"+proposer, "--subject-id", agenda.Items[0].ID, "--decision=accept")
	}
	f.run(proposer, "conclude", "charter")
	// The first pass sends the approvals that the release leaves out of its conclusion.
	for range 2 {
		for _, party := range others {
			f.run(party, "sync")
		}
	}
}

func TestAPeerOnTheSecondReleaseAgreesWithAGroupThatNamesItsPeople(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		proposer string
		parties  []string
	}{
		"we propose":              {"a", []string{"a", "old"}},
		"it proposes":             {"old", []string{"a", "old"}},
		"we propose among three":  {"a", []string{"a", "b", "old"}},
		"it proposes among three": {"old", []string{"a", "b", "old"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newRuledFederation(t, c.parties...)
			f.agree(c.proposer)
			f.want("agreed", c.parties...)
			fileOf := func(party string) []byte {
				return testutil.Must(os.ReadFile(filepath.Join(f.top, party, "flyway/agreements/charter.yaml")))
			}
			for _, party := range c.parties {
				f.run(party, "check")
				if !bytes.Equal(fileOf(party), fileOf("old")) {
					t.Errorf("%s has\n%s\nand the release has\n%s", party, fileOf(party), fileOf("old"))
				}
				if party == "old" {
					continue
				}
				export := "../" + party + ".json"
				f.run(party, "export", "charter", "--out", export)
				if out := f.run("old", "verify", export); !strings.Contains(out, "charter  [agreed]") {
					t.Errorf("of %s's export, the release says:\n%s", party, out)
				}
				if out := f.run("a", "verify", export); !strings.Contains(out, "approved by: ana, ben") {
					t.Errorf("%s's export names nobody:\n%s", party, out)
				}
			}
		})
	}
}
