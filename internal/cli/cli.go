// Package cli is the flyway command. It holds no protocol logic: each command turns
// its flags into a request to package ops, and prints the report as text or JSON.
package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/internal/ops"
)

// The exit statuses other than success.
const (
	exitFailed = 1
	exitUsage  = 2
)

// errReported ends a command whose report has already said what is wrong.
var errReported = errors.New("see the report")

// Main runs the command with the process's arguments, and returns its exit status.
func Main() int {
	// An interrupt cancels the work, so that git is stopped and its clone removed. A
	// second one ends the process at once, which every write is designed to survive.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	a := newApp(interruptible{ctx, os.Stdin}, os.Stdout, os.Stderr)
	a.asks = isTerminal(os.Stdin)
	return a.run(ctx, os.Args[1:])
}

// An app is one run of the command.
type app struct {
	workspace ops.Workspace
	asJSON    bool
	stdin     io.Reader
	// asks is whether standard input is a terminal, at which a person can answer.
	asks   bool
	stdout io.Writer
	stderr io.Writer
	// names is nil until a murmuration is open.
	names *names
	// started is false while cobra is still judging the command line.
	started bool
	// serving has our DID once serve has started.
	serving string
}

// newApp returns the command with its defaults, on the given streams.
func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	a.workspace = ops.Workspace{
		Stdin:         stdin,
		Logger:        slog.New(commandLog{slog.NewTextHandler(stderr, nil), &a.serving}),
		IndexProgress: a.indexProgress,
		// One run reads each signal once, so remembering them would only cost memory.
		CacheBytes: -1,
	}
	return a
}

// run runs a command line, prints any error with its remedy, and returns the exit status.
func (a *app) run(ctx context.Context, args []string) int {
	cmd, err := a.execute(ctx, args)
	if err == nil {
		return 0
	}
	if errors.Is(err, errReported) {
		return exitFailed
	}
	p := &printer{w: a.stderr}
	if _, isUsage := errors.AsType[ops.UsageError](err); isUsage || !a.started {
		p.block("", "flyway: "+err.Error())
		p.linef("Run: %s --help", cmd.CommandPath())
		return exitUsage
	}
	p.linef("flyway: %v", err)
	for _, line := range a.workspace.RemedyFor(err).Lines(ops.Command.String) {
		p.linef("%s", line)
	}
	return exitFailed
}

// execute runs a command line, and returns the command that it names.
func (a *app) execute(ctx context.Context, args []string) (*cobra.Command, error) {
	root := a.rootCommand()
	// What is not found here is unknown, or is cobra's own help or completion.
	if cmd, rest, err := root.Find(args); err == nil {
		if err := checkFlags(cmd, rest); err != nil {
			return cmd, err
		}
	}
	root.SetArgs(args)
	return root.ExecuteContextC(ctx)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "flyway",
		Short: "Exchange signed governance messages with other murmurations",
		Long: `flyway exchanges signed governance messages between murmurations: groups of people
or agents that each keep their own repository. There is no server.

<peer> is the path of a peer's repository, or a recognized peer's DID, git URL or name.
Exit status: 0 done; 1 refused, failed or not valid; 2 wrong usage.`,
		Example: `  flyway init --repo-url https://github.com/acme/ops --source-name Ops
  flyway recognize ../design
  flyway tension ../design --conditions "Reviews overrun." --effect "Retros get skipped."
  flyway agenda`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	// Cobra acts on this flag. Left to itself, it would also claim -v.
	root.Flags().Bool("version", false, "print the version of this build")
	f := root.PersistentFlags()
	f.StringVarP(&a.workspace.Dir, "repo-dir", "C", ".", "work as if started in `DIR`")
	f.BoolVar(&a.asJSON, "json", false, "report as JSON")
	f.StringVar(&a.workspace.KeyFile, "key-file", "", "sign with the key in this `FILE`, or - for standard input "+
		"(default: $FLYWAY_KEY_FILE, else flyway/keys/source.key)")
	must(root.MarkPersistentFlagDirname("repo-dir"))

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Identity and trust:",
		a.initCommand(), a.keyCommand(), a.peopleCommand(), a.moveCommand(), a.cardCommand(), a.discoverCommand(),
		a.recognizeCommand(), a.unrecognizeCommand())
	group("Conversation:",
		a.tensionCommand(), a.termsCommand(), a.proposeCommand(), a.respondCommand(), a.withdrawCommand(),
		a.concludeCommand(), a.materializeCommand(), a.exitCommand(), a.draftsCommand(), a.approveCommand())
	group("Delivery:", a.resendCommand(), a.syncCommand())
	group("Git hosts:", a.receiveCommand(), a.verifyChangeCommand(), a.verifyPRCommand())
	group("Reading:",
		a.agendaCommand(), a.statusCommand(), a.threadsCommand(), a.showCommand(),
		a.eventsCommand(), a.reportCommand(), a.exportCommand())
	group("Verifying:", a.checkCommand(), a.verifyCommand(), a.reconcileCommand(), a.mendCommand())
	group("Servers:", a.serveCommand(), a.mcpCommand(), a.skillCommand())
	return root
}

// version describes this build.
func version() string {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		build = &debug.BuildInfo{}
	}
	return describeBuild(build)
}

// describeBuild gives the module's version, what version control said of the source
// if the build recorded that, and the version of Go.
func describeBuild(build *debug.BuildInfo) string {
	settings := map[string]string{}
	for _, s := range build.Settings {
		settings[s.Key] = s.Value
	}
	parts := []string{cmp.Or(build.Main.Version, "(unknown)")}
	if revision := settings["vcs.revision"]; revision != "" {
		parts = append(parts, "revision "+revision)
	}
	if committed := settings["vcs.time"]; committed != "" {
		parts = append(parts, "committed "+committed)
	}
	if settings["vcs.modified"] == "true" {
		parts = append(parts, "modified")
	}
	if build.GoVersion != "" {
		parts = append(parts, build.GoVersion)
	}
	return strings.Join(parts, ", ")
}

// An interruptible reader gives up when its context ends. A read from a terminal would not.
type interruptible struct {
	ctx context.Context
	r   io.Reader
}

func (i interruptible) Read(p []byte) (n int, err error) {
	// The read may outlive this call, so it gets a buffer of its own.
	buffer := make([]byte, len(p))
	done := make(chan error, 1)
	go func() {
		read, err := i.r.Read(buffer)
		buffer = buffer[:read]
		done <- err
	}()
	select {
	case err := <-done:
		return copy(p, buffer), err
	case <-i.ctx.Done():
		return 0, i.ctx.Err()
	}
}
