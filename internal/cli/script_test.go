package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/githubtest"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	files := testutil.Must(filepath.Glob("testdata/script/*.txtar"))
	if testing.Short() {
		// Each command is a process, which is slow to start with the race detector.
		// These scripts cover the main conversation and each way of delivering.
		files = nil
		for _, name := range []string{"dialogue", "delivery", "git", "github"} {
			files = append(files, "testdata/script/"+name+".txtar")
		}
	}
	testscript.Run(t, testscript.Params{
		Files:               files,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GITHUB_API_URL", closed)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[hubKey{}] = githubtest.New(t)
			return nil
		},
		Cmds: scriptCommands(t),
	})
}

// pair makes the murmurations a and b, which recognize each other.
func pair(ts *testscript.TestScript, _ bool, _ []string) {
	setUp(ts, "a", "init", "--repo-url", "https://github.com/acme/a", "--source-name", "Acme")
	setUp(ts, "b", "init", "--repo-url", "https://github.com/birch/b", "--source-name", "Birch")
	setUp(ts, "a", "recognize", "../b")
	setUp(ts, "b", "recognize", "../a")
}

// capture VAR [pattern] sets a variable from standard output: by default, to the id sent.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	pattern := append(args, `(?m)^  id:       (\S+)$`)[1]
	match := regexp.MustCompile(pattern).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("nothing matches %s", pattern)
	}
	ts.Setenv(args[0], match[1])
}

// replace FILE OLD NEW edits a file. Both may hold the escapes below.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	escapes := strings.NewReplacer(`\r`, "\r", `\n`, "\n", `\e`, "\x1b", `\ufeff`, "\ufeff", `\u009b`, "\u009b", `\u202e`, "\u202e")
	text, old := ts.ReadFile(args[0]), escapes.Replace(args[1])
	if !strings.Contains(text, old) {
		ts.Fatalf("%s does not hold %q", args[0], old)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, old, escapes.Replace(args[2]))), 0o644))
}

// exitStatus N ARGS runs the command, and requires that exit status.
func exitStatus(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec("flyway", args[1:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

type hubKey struct{}

// hub acts on the GitHub test server: login USER, create OWNER/DIR, and merge,
// close or comments OWNER/DIR, which are about the latest pull request.
func hub(ts *testscript.TestScript, _ bool, args []string) {
	server := ts.Value(hubKey{}).(*githubtest.Server)
	if args[0] == "login" {
		ts.Setenv("GITHUB_API_URL", server.URL())
		ts.Setenv("GH_TOKEN", server.User(args[1]))
		return
	}
	if args[0] == "create" {
		server.CreateRepo(args[1], map[string]string{"README.md": "A murmuration.\n"})
		return
	}
	repo := server.Repo(args[1])
	pull := repo.Pulls()[len(repo.Pulls())-1]
	switch args[0] {
	case "close":
		repo.Close(pull.Number)
	case "comments":
		for _, c := range pull.Comments {
			_, _ = io.WriteString(ts.Stdout(), "comment by "+c.Author+"\n")
		}
	default:
		repo.Merge(pull.Number)
		for name, content := range pull.Files {
			path := ts.MkAbs(filepath.Join(filepath.Base(args[1]), name))
			ts.Check(os.MkdirAll(filepath.Dir(path), 0o777))
			ts.Check(os.WriteFile(path, []byte(content), 0o644))
		}
	}
}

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

// setUp runs the command in a folder of the script, without the cost of a process.
// It does not see the script's environment.
func setUp(ts *testscript.TestScript, name string, args ...string) string {
	out, status := inProcess(context.Background(), ts.MkAbs(name), args...)
	if status != 0 {
		ts.Fatalf("flyway %v: status %d\n%s", args, status, out)
	}
	return out
}

// in runs the command in a folder of the script, and returns its standard output.
func in(ts *testscript.TestScript, name string, args ...string) string {
	ts.Check(ts.Exec("flyway", append([]string{"-C", name}, args...)...))
	return ts.ReadFile("stdout")
}

// federation NAME... makes did:web:NAME.example for each, and all recognize each other.
func federation(ts *testscript.TestScript, _ bool, names []string) {
	for _, name := range names {
		setUp(ts, name, "init", "--did", "did:web:"+name+".example", "--source-name", name)
	}
	for i, name := range names {
		for _, peer := range slices.Concat(names[:i], names[i+1:]) {
			setUp(ts, name, "recognize", "../"+peer)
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
	out := setUp(ts, "a", "propose", "../b", "--type=agreement", "--title=T", "--body=B", "--agreement-file=../filled.yaml", "--json")
	ts.Check(json.NewDecoder(strings.NewReader(out)).Decode(&sent)) // warnings may follow the JSON
	setUp(ts, "b", "respond", "../a", "--subject-id", sent.ID, "--decision=accept")
	setUp(ts, "a", "conclude", args[0])
}

// work-through NAME N runs the actions of an agenda of N items. Each must take its
// own item off, and no other.
func workThrough(ts *testscript.TestScript, _ bool, args []string) {
	items := func() []inbox.AgendaItem {
		var agenda ops.AgendaReport
		ts.Check(json.Unmarshal([]byte(setUp(ts, args[0], "agenda", "--json")), &agenda))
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
