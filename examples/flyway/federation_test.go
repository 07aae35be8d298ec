package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// scriptCommands are what the scripts can run. Each murmuration is in the folder of its name.
func scriptCommands(t *testing.T) map[string]func(*testscript.TestScript, bool, []string) {
	var release string // stays empty where it cannot be built
	t.Run("building the first release", func(t *testing.T) { release = testutil.Release(t, testutil.FirstRelease) })
	return map[string]func(*testscript.TestScript, bool, []string){
		"pair": pair, "capture": capture, "replace": replace, "status": exitStatus, "hub": hub,
		"federation": federation, "each": eachOf, "agree": agree, "work-through": workThrough,
		// older NAME... has the first release check those repositories.
		"older": func(ts *testscript.TestScript, _ bool, names []string) {
			if release == "" {
				return
			}
			for _, name := range names {
				ts.Check(ts.Exec(release, "-C", name, "check"))
				ts.Check(ts.Exec(release, "-C", name, "status"))
				if out := ts.ReadFile("stdout"); strings.Contains(out, "Issue:") || strings.Contains(out, "[invalid]") {
					ts.Fatalf("the first release finds fault with %s", name)
				}
			}
		},
	}
}

func in(ts *testscript.TestScript, name string, args ...string) string {
	ts.Check(ts.Exec("flyway", append([]string{"-C", name}, args...)...))
	return ts.ReadFile("stdout")
}

// federation NAME... makes did:web:NAME.example for each, and all recognize each other.
func federation(ts *testscript.TestScript, _ bool, names []string) {
	for _, name := range names {
		in(ts, name, "init", "--did", "did:web:"+name+".example", "--source-name", name)
	}
	for i, name := range names {
		for _, peer := range slices.Concat(names[:i], names[i+1:]) {
			in(ts, name, "recognize", "../"+peer)
		}
	}
}

// each NAME... -- ARGS runs one command in each, and joins their output.
func eachOf(ts *testscript.TestScript, _ bool, args []string) {
	split, all := slices.Index(args, "--"), ""
	for _, name := range args[:split] {
		all += in(ts, name, args[split+1:]...)
	}
	fmt.Fprint(ts.Stdout(), all)
}

// agree ID DATE has a and b conclude terms.yaml with those filled in.
func agree(ts *testscript.TestScript, _ bool, args []string) {
	terms := strings.NewReplacer("ID", args[0], "DATE", args[1]).Replace(ts.ReadFile("terms.yaml"))
	ts.Check(os.WriteFile(ts.MkAbs("filled.yaml"), []byte(terms), 0o644))
	var sent struct{ ID string }
	ts.Check(json.Unmarshal([]byte(in(ts, "a", "propose", "../b", "--type=agreement", "--title=T", "--body=B", "--agreement-file=../filled.yaml", "--json")), &sent))
	in(ts, "b", "respond", "../a", "--subject-id", sent.ID, "--decision=accept")
	in(ts, "a", "conclude", args[0])
}

// work-through NAME N runs the actions of an agenda of N items. Each must take its
// own item off, and no other.
func workThrough(ts *testscript.TestScript, _ bool, args []string) {
	items := func() []inbox.AgendaItem {
		var agenda agendaReport
		ts.Check(json.Unmarshal([]byte(in(ts, args[0], "agenda", "--json")), &agenda))
		return agenda.Items
	}
	all := items()
	if strconv.Itoa(len(all)) != args[1] {
		ts.Fatalf("the agenda has %d items", len(all))
	}
	for i, item := range all {
		in(ts, args[0], strings.Fields(item.Action)[1:]...)
		if left := items(); !slices.Equal(left, all[i+1:]) {
			ts.Fatalf("after %s, the agenda is %+v", item.Action, left)
		}
	}
}
