// Command flyway runs a murmuration from a terminal, a workflow or an MCP
// client. It holds no protocol logic: each command turns flags into a call on
// the library, and the result into a report.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

func main() {
	// An interrupt cancels the work, so that git is stopped and its clone removed. Every
	// write survives the process simply ending, as it does at a second interrupt.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// An interruptible reader gives up when its context ends, which a terminal would not.
type interruptible struct {
	ctx context.Context
	r   io.Reader
}

func (i interruptible) Read(p []byte) (n int, err error) {
	done, own := make(chan error, 1), make([]byte, len(p))
	go func() {
		read, err := i.r.Read(own)
		own = own[:read]
		done <- err
	}()
	select {
	case err := <-done:
		return copy(p, own), err
	case <-i.ctx.Done():
		return 0, i.ctx.Err()
	}
}

// An app is one run of the command.
type app struct {
	dir          string
	keyFile      string
	pipedKey     sign.Signer // set if the key file is "-"
	asJSON       bool
	allowPrivate bool
	reoffer      bool
	cacheBytes   int
	stdin        io.Reader // nil once it is in use
	stdout       io.Writer
	stderr       io.Writer
	// started is false while cobra is still judging the command line.
	started bool

	githubOnce   sync.Once
	githubClient *github.Client
}

// errReported ends a command whose report has already said what is wrong.
var errReported = errors.New("see the report")

// A usageError is a command line that makes no sense.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	// One run reads each signal once, so remembering them would only cost memory.
	a := &app{stdin: interruptible{ctx, os.Stdin}, stdout: stdout, stderr: stderr, cacheBytes: -1}
	root := a.commands()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if errors.Is(err, errReported) {
		return 1
	}
	p := &printer{w: stderr}
	if _, usage := errors.AsType[usageError](err); usage || !a.started {
		p.block("", "flyway: "+err.Error())
		p.linef("Run: %s --help", cmd.CommandPath())
		return 2
	}
	p.linef("flyway: %v", err)
	if hint := remedy(err); hint != "" {
		p.linef("%s", hint)
	}
	return 1
}

func (a *app) commands() *cobra.Command {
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
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().StringVarP(&a.dir, "repo-dir", "C", ".", "work as if started in `DIR`")
	root.PersistentFlags().BoolVar(&a.asJSON, "json", false, "report as JSON")
	root.PersistentFlags().StringVar(&a.keyFile, "key-file", "", "sign with the key in this `FILE`, or - for standard input (default: $FLYWAY_KEY_FILE, else flyway/keys/source.key)")
	must(root.MarkPersistentFlagDirname("repo-dir"))
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Identity and trust:", a.identityCommands()},
		{"Conversation:", []*cobra.Command{a.tensionCommand(), a.proposeCommand(), a.respondCommand(), a.withdrawCommand(), a.concludeCommand(), a.materializeCommand(), a.exitCommand()}},
		{"Delivery:", a.deliveryCommands()},
		{"Git hosts:", a.hostCommands()},
		{"Reading:", []*cobra.Command{a.agendaCommand(), a.statusCommand(), a.threadsCommand(), a.showCommand(), a.eventsCommand(), a.reportCommand(), a.exportCommand()}},
		{"Verifying:", []*cobra.Command{a.checkCommand(), a.verifyCommand(), a.reconcileCommand(), a.mendCommand()}},
		{"Servers:", []*cobra.Command{a.serveCommand(), a.mcpCommand(), a.skillCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	return root
}

// must is for mistakes in setting up flags, which no input can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
