package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/githubtest"
)

// TestMain puts the command on the PATH, as a copy of this test program.
func TestMain(m *testing.M) {
	testutil.StayOffline()
	testscript.Main(m, map[string]func(){"flyway": main})
}

// closed is an address at which no request can leave the machine.
const closed = "http://127.0.0.1:0"

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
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
	for _, line := range []string{
		"-C a init --repo-url https://github.com/acme/a --source-name Acme", "-C b init --repo-url https://github.com/birch/b --source-name Birch",
		"-C a recognize ../b", "-C b recognize ../a",
	} {
		ts.Check(ts.Exec("flyway", strings.Fields(line)...))
	}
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

func TestTheCommandsAndFlagsAreKeptAndDocumented(t *testing.T) {
	manual := string(testutil.Must(os.ReadFile(testutil.Path("docs/command.md"))))
	root := (&app{}).commands()
	var lines []string
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		lines = append(lines, cmd.CommandPath())
		if cmd.Example == "" || !strings.Contains(manual, "`"+cmd.Name()) {
			t.Errorf("%s needs an example, and a place in docs/command.md", cmd.Name())
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			lines = append(lines, strings.TrimSuffix(cmd.CommandPath()+" --"+f.Name+" "+f.Value.Type()+" -"+f.Shorthand, " -"))
			if !strings.Contains(manual, "--"+f.Name) {
				t.Errorf("docs/command.md lacks --%s", f.Name)
			}
		})
	}
	testutil.KeepListing(t, "testdata/flags.txt", lines)
}

// command returns the command, to be run in dir with no way to reach GitHub.
func command(t *testing.T, dir string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "flyway", args...)
	cmd.Dir, cmd.Env = dir, []string{"GITHUB_API_URL=" + closed, "GORACE=atexit_sleep_ms=0"}
	return cmd
}

func succeed(t *testing.T, dir string, args ...string) string {
	t.Helper()
	out, err := command(t, dir, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("flyway %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// The commands that need GitHub or a host cannot run here, but they must parse.
func TestEveryCommandLineInTheDocsAndHelpParses(t *testing.T) {
	var text strings.Builder
	for _, page := range testutil.Pages(t) {
		text.WriteString(strings.Join(testutil.Blocks(t, page, "sh"), ""))
	}
	for _, cmd := range (&app{}).commands().Commands() {
		text.WriteString(cmd.Example + "\n")
	}
	for _, line := range regexp.MustCompile(`(?m)(?:^ *|\(|&& )flyway ([^|#\n]*)`).FindAllStringSubmatch(strings.ReplaceAll(text.String(), "\\\n", ""), -1) {
		cmd, rest, err := (&app{}).commands().Find(regexp.MustCompile(`"[^"]*"|\S+`).FindAllString(line[1], -1))
		if err == nil {
			err = errors.Join(cmd.ParseFlags(rest), cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		}
		if err != nil {
			t.Errorf("flyway %s: %v", line[1], err)
		}
	}
}
