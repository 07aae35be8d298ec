package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// TestMain puts the command on the PATH, as a copy of this test program.
func TestMain(m *testing.M) {
	testutil.StayOffline()
	testscript.Main(isolated{m}, map[string]func(){"flyway": func() {
		reloadEvery = 0
		os.Exit(Main())
	}})
}

// isolated prepares the process that runs the tests, and not its copies that act as the command.
type isolated struct{ *testing.M }

func (m isolated) Run() int {
	// Some tests run the command within this process.
	must(errors.Join(os.Setenv("GITHUB_API_URL", closed), os.Unsetenv("FLYWAY_KEY_FILE"), os.Unsetenv("SSH_AUTH_SOCK")))
	return m.M.Run()
}

// closed is an address at which no request can leave the machine.
const closed = "http://127.0.0.1:0"

func TestTheCommandsAndFlagsAreKeptAndDocumented(t *testing.T) {
	t.Parallel()
	manual := string(testutil.Must(os.ReadFile(testutil.Path("docs/command.md"))))
	var lines, faults []string
	for _, cmd := range commandsUnder(newApp(nil, io.Discard, io.Discard).rootCommand()) {
		lines = append(lines, cmd.CommandPath())
		nested := cmd.HasParent() && cmd.Parent().HasParent()
		if !nested && (cmd.Example == "" || !strings.Contains(manual, "`"+cmd.Name())) {
			faults = append(faults, cmd.CommandPath()+" needs an example, and a place in docs/command.md")
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			line := cmd.CommandPath() + " --" + f.Name + " " + f.Value.Type() + " -" + f.Shorthand
			lines = append(lines, strings.TrimSuffix(line, " -"))
			if !strings.Contains(manual, "--"+f.Name) {
				faults = append(faults, "docs/command.md lacks --"+f.Name)
			}
		})
	}
	// The listing comes first, since a test that has failed does not update it.
	testutil.KeepListing(t, "testdata/flags.txt", lines)
	for _, fault := range faults {
		t.Error(fault)
	}
}

// commandsUnder returns a command and those below it, at any depth.
func commandsUnder(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, commandsUnder(sub)...)
	}
	return all
}

// command returns the command, to be run in dir with no way to reach GitHub.
func command(t testing.TB, dir string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "flyway", args...)
	cmd.Dir, cmd.Env = dir, []string{"GITHUB_API_URL=" + closed, "GORACE=atexit_sleep_ms=0"}
	return cmd
}

// inProcess runs the command in dir within this process, and returns all that it
// prints. That costs much less than [command], above all with the race detector.
func inProcess(ctx context.Context, dir string, args ...string) (out string, status int) {
	if args[0] == "-C" {
		dir, args = filepath.Join(dir, args[1]), args[2:]
	}
	var all bytes.Buffer
	status = newApp(strings.NewReader(""), &all, &all).run(ctx, append([]string{"-C", dir}, args...))
	return all.String(), status
}

// succeed is inProcess for a command that must not fail.
func succeed(t *testing.T, dir string, args ...string) string {
	t.Helper()
	out, status := inProcess(t.Context(), dir, args...)
	if status != 0 {
		t.Fatalf("flyway %v: status %d\n%s", args, status, out)
	}
	return out
}

func TestTheVersionSaysWhatTheBuildRecorded(t *testing.T) {
	t.Parallel()
	fromGit := func(modified string) []debug.BuildSetting {
		return []debug.BuildSetting{
			{Key: "vcs", Value: "git"},
			{Key: "vcs.revision", Value: "07ee294"},
			{Key: "vcs.time", Value: "2027-01-02T12:00:00Z"},
			{Key: "vcs.modified", Value: modified},
		}
	}
	release := debug.Module{Version: "v1.2.3"}
	for want, build := range map[string]debug.BuildInfo{
		"(unknown)":        {},
		"v1.2.3, go1.26.0": {Main: release, GoVersion: "go1.26.0"},
		"v1.2.3, revision 07ee294, committed 2027-01-02T12:00:00Z": {Main: release, Settings: fromGit("false")},
		"v1.2.3, revision 07ee294, committed 2027-01-02T12:00:00Z, modified, go1.26.0": {
			Main: release, GoVersion: "go1.26.0", Settings: fromGit("true"),
		},
	} {
		if got := describeBuild(&build); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	// It needs no murmuration.
	out := string(testutil.Must(command(t, t.TempDir(), "--version").Output()))
	if !strings.HasPrefix(out, "flyway version ") || !strings.HasSuffix(out, ", "+runtime.Version()+"\n") {
		t.Errorf("--version prints %q", out)
	}
}

// The commands that need GitHub or a host cannot run here, but they must parse.
func TestEveryCommandLineInTheDocsAndHelpParses(t *testing.T) {
	t.Parallel()
	var text strings.Builder
	for _, page := range testutil.Pages(t) {
		text.WriteString(strings.Join(testutil.Blocks(t, page, "sh"), ""))
	}
	for _, cmd := range commandsUnder(newApp(nil, io.Discard, io.Discard).rootCommand()) {
		text.WriteString(cmd.Example + "\n")
	}
	for _, line := range regexp.MustCompile(`(?m)(?:^ *|\(|&& )flyway ([^|#\n]*)`).FindAllStringSubmatch(strings.ReplaceAll(text.String(), "\\\n", ""), -1) {
		cmd, rest, err := newApp(nil, io.Discard, io.Discard).rootCommand().Find(regexp.MustCompile(`"[^"]*"|\S+`).FindAllString(line[1], -1))
		if err == nil {
			err = errors.Join(cmd.ParseFlags(rest), cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		}
		if err != nil {
			t.Errorf("flyway %s: %v", line[1], err)
		}
	}
}
