package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/internal/ops"
)

// A runFunc is the RunE of a command.
type runFunc = func(cmd *cobra.Command, args []string) error

// action makes the RunE of a command. It completes the workspace before it calls do.
func (a *app) action(do func(ctx context.Context, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		a.started = true
		if err := refuseEmptyOperands(cmd, args); err != nil {
			return err
		}
		w := &a.workspace
		w.Dir = ops.ExpandHome(w.Dir)
		w.KeyFile = cmp.Or(w.KeyFile, os.Getenv("FLYWAY_KEY_FILE"))
		if err := a.readPipedKey(cmd); err != nil {
			return err
		}
		return do(cmd.Context(), args)
	}
}

// inSession is action for a command that needs the murmuration.
func (a *app) inSession(do func(ctx context.Context, s *ops.Session, args []string) error) runFunc {
	return a.action(func(ctx context.Context, args []string) error {
		s, err := a.workspace.Open(ctx)
		if err != nil {
			return err
		}
		defer s.Close()
		a.names = newNames(ctx, s.Murmuration())
		return do(ctx, s, args)
	})
}

// readPipedKey reads the key if its file is "-". It does so before any work starts,
// since standard input can be read only once.
func (a *app) readPipedKey(cmd *cobra.Command) (err error) {
	if a.workspace.KeyFile != "-" {
		return nil
	}
	if cmd.Name() == "mcp" {
		return ops.Usagef(`standard input carries MCP, so "-" cannot stand for the key file`)
	}
	a.workspace.Key, err = a.workspace.ReadKey("-")
	return err
}

// shellSyntax matches what a shell would have replaced or removed: a tilde that
// [ops.ExpandHome] left, a variable, a command, quotes, and space around the word.
var shellSyntax = regexp.MustCompile("^[~\\s\"']|[\\s\"']$|\\$[\\w{(]|%\\w+%|`|\\{\\{")

// refuseUnexpanded refuses a path that was written for a shell, unless something
// really is at the place that it leads to. Otherwise init would make a folder of that
// name, with a second key in it.
func refuseUnexpanded(written, place string) error {
	if _, err := os.Stat(place); err == nil || !shellSyntax.MatchString(written) {
		return nil
	}
	const format = "%q does not exist, and looks as if it was meant for a shell to expand: write the path in full"
	return ops.Usagef(format, written)
}

// must is for mistakes in setting up flags, which no input can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func required(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		must(cmd.MarkFlagRequired(name))
	}
}

// choices offers a flag's values to the shell's completion.
func choices(cmd *cobra.Command, flag string, words ...string) {
	must(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

// one requires exactly one argument, and says what it is.
func one(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			const format = "expected one argument, %s, but got %d; put quotes around text with spaces"
			return fmt.Errorf(format, what, len(args))
		}
		return nil
	}
}

// atLeastOne requires an argument, and says what it is.
func atLeastOne(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("expected an argument, %s", what)
		}
		return nil
	}
}

// privateFlag adds the flag, under this name, that allows private addresses.
func (a *app) privateFlag(cmd *cobra.Command, name string) {
	cmd.Flags().BoolVar(&a.workspace.AllowPrivate, name, false, "let requests reach loopback and private addresses")
}

// transportFlags adds the flags that say how to deliver.
func (a *app) transportFlags(cmd *cobra.Command, transport *string) {
	cmd.Flags().StringVar(transport, "transport", "",
		"local-fs, git, url-webhook, github-pr, or none to hand the file over yourself "+
			"(default: the peer's path if given, else its git URL, inbox URL, known folder or GitHub)")
	choices(cmd, "transport", ops.Transports...)
	a.privateFlag(cmd, "allow-private-host")
}

// addressFlags adds the flags of a command whose arguments are the peers to send to.
func (a *app) addressFlags(cmd *cobra.Command, to *ops.Address) {
	cmd.ValidArgsFunction = a.completePeers
	a.transportFlags(cmd, &to.Transport)
	cmd.Flags().StringVar(&to.IdempotencyKey, "idempotency-key", "",
		"a `KEY` that makes the command safe to repeat: it then returns the first signal")
}

func (a *app) peerFlag(cmd *cobra.Command, value *string, usage string) {
	cmd.Flags().StringVar(value, "peer", "", usage)
	must(cmd.RegisterFlagCompletionFunc("peer", a.completePeers))
}

// completePeers offers DIDs, which unlike names are safe in any shell.
func (a *app) completePeers(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	s, err := a.workspace.Open(cmd.Context())
	if err != nil {
		return nil, cobra.ShellCompDirectiveDefault
	}
	defer s.Close()
	listed, _ := s.ListedPeers(cmd.Context()) // a completion has nowhere to show an error
	var ids []string
	for _, id := range listed {
		ids = append(ids, id.String())
	}
	return ids, cobra.ShellCompDirectiveDefault
}
