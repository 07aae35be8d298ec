package cli

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// A mixedFederation has two parties on this software, a and b, and one on each release.
type mixedFederation struct {
	t        *testing.T
	top      string
	programs map[string]string // of the parties on a release
}

var mixedParties = []string{"a", "b", "first", "second"}

func (f mixedFederation) run(party string, args ...string) string {
	f.t.Helper()
	// Only sync looks peers up, so it needs the closed proxy that a process of its own gets.
	if f.programs[party] == "" && args[0] != "sync" {
		return succeed(f.t, filepath.Join(f.top, party), args...)
	}
	program := cmp.Or(f.programs[party], "flyway")
	cmd := exec.CommandContext(f.t.Context(), program, append([]string{"-C", party}, args...)...)
	cmd.Dir, cmd.Env = f.top, []string{"GITHUB_API_URL=" + closed, "HTTPS_PROXY=" + closed, "GORACE=atexit_sleep_ms=0"}
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		f.t.Fatalf("%s: flyway %v: %v\n%s%s", party, args, err, out, &complaints)
	}
	return string(out)
}

// signCharter has a propose a charter of the project "hall", and everyone sign it.
func signCharter(t *testing.T) mixedFederation {
	f := mixedFederation{t, t.TempDir(), map[string]string{
		"first": testutil.Release(t, testutil.FirstRelease), "second": testutil.Release(t, testutil.SecondRelease),
	}}
	var participants []flyway.DID
	for _, party := range mixedParties {
		participants = append(participants, testutil.Must(flyway.ParseDID("did:web:"+party+".example")))
		testutil.Check(t, os.Mkdir(filepath.Join(f.top, party), 0o700))
		f.run(party, "init", "--did", "did:web:"+party+".example", "--source-name", party)
	}
	for _, party := range mixedParties {
		for _, peer := range mixedParties {
			if peer != party {
				f.run(party, "recognize", "../"+peer)
			}
		}
	}
	draft := testutil.Draft("charter", participants...)
	draft.ProjectID = "hall"
	testutil.Check(t, os.WriteFile(filepath.Join(f.top, "charter.yaml"), []byte(testutil.Must(agreement.New(draft)).String()), 0o600))
	var sent struct {
		ID     string
		Others []struct{ ID string }
	}
	out := f.run("a", "propose", "../b", "../first", "../second", "--type=agreement", "--title=T", "--body=B", "--agreement-file=../charter.yaml", "--json")
	testutil.Check(t, json.Unmarshal([]byte(out), &sent))
	for party, id := range map[string]string{"b": sent.ID, "first": sent.Others[0].ID, "second": sent.Others[1].ID} {
		f.run(party, "respond", "../a", "--subject-id", id, "--decision=accept")
	}
	f.run("a", "sync")
	f.run("b", "sync")
	f.run("second", "conclude", "charter")
	// The first release cannot read a conclusion, and is handed the file.
	testutil.Check(t, os.CopyFS(filepath.Join(f.top, "first/flyway/agreements"), os.DirFS(filepath.Join(f.top, "a/flyway/agreements"))))
	f.want("agreed", mixedParties...)
	return f
}

func (f mixedFederation) want(state string, parties ...string) {
	f.t.Helper()
	for _, party := range parties {
		if out := f.run(party, "status"); !strings.Contains(out, "charter  ["+state+"]") {
			f.t.Errorf("want %s, but %s has:\n%s", state, party, out)
		}
	}
}

func TestAFederationWithBothReleasesSignsACharterAndLeavesIt(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(f mixedFederation){
		"we leave": func(f mixedFederation) {
			f.run("b", "exit", "../first", "--target-type=project", "--target=hall")
			f.want("closed", "first")
		},
		"the second release tells one": func(f mixedFederation) {
			out := f.run("second", "exit", "--target-type=agreement", "--target=charter", "--transport=none", "--json")
			var sent struct{ OutboxPath string }
			testutil.Check(f.t, json.Unmarshal([]byte(out), &sent))
			f.run("a", "receive", sent.OutboxPath)
		},
		"the first release tells one": func(f mixedFederation) {
			f.run("first", "exit", "../a", "--target-type=peer")
			f.want("closed", "first")
			// That exit is private, so the agenda has a send its own.
			var agenda struct{ Items []inbox.AgendaItem }
			testutil.Check(f.t, json.Unmarshal([]byte(f.run("a", "agenda", "--json")), &agenda))
			for _, item := range agenda.Items {
				f.run("a", strings.Fields(item.Action)[1:]...)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := signCharter(t)
			leave(f)
			f.run("a", "sync")
			f.run("b", "sync")
			f.want("closed", "a", "b", "second")
			for _, party := range mixedParties {
				f.run(party, "check")
			}
		})
	}
}
