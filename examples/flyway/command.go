package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A report is what a command found or did. It is also its own --json form.
type report interface{ print(p *printer) }

// A verdict is a report that can make the command exit 1.
type verdict interface{ failed() bool }

// A warner is a report with something to say on standard error, also with --json.
type warner interface{ warnings() []string }

// action makes the RunE of a command that prints one report.
func (a *app) action(do func(ctx context.Context, args []string) (report, error)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.started, a.dir = true, expandHome(a.dir)
		if err := checkEmpty(cmd.Flags()); err != nil {
			return err
		}
		if err := a.takePipedKey(cmd); err != nil {
			return err
		}
		r, err := do(cmd.Context(), args)
		if err != nil || r == nil {
			return err
		}
		if err := a.emit(r); err != nil {
			return err
		}
		if w, ok := r.(warner); ok {
			for _, text := range w.warnings() {
				(&printer{w: a.stderr}).linef("warning: %s", text)
			}
		}
		if v, ok := r.(verdict); ok && v.failed() {
			return errReported
		}
		return nil
	}
}

// checkEmpty keeps an unset shell variable from turning a check or a filter off.
// Text may be empty, and is judged by the library.
func checkEmpty(flags *pflag.FlagSet) (err error) {
	text := strings.Fields("conditions effect relevance proposed-owner title body deadline reason transfer-to note inbox-url")
	flags.Visit(func(f *pflag.Flag) {
		if f.Value.String() == "" && !slices.Contains(text, f.Name) {
			err = usagef("--%s is empty", f.Name)
		}
	})
	return err
}

// opened is action for a command that needs the murmuration.
func (a *app) opened(do func(ctx context.Context, m *flyway.Murmuration, args []string) (report, error)) func(*cobra.Command, []string) error {
	return a.action(func(ctx context.Context, args []string) (report, error) {
		return a.with(ctx, func(m *flyway.Murmuration) (report, error) { return do(ctx, m, args) })
	})
}

func (a *app) with(ctx context.Context, do func(*flyway.Murmuration) (report, error)) (report, error) {
	m, err := flyway.Open(ctx, a.options())
	if err != nil {
		return nil, err
	}
	defer func() { _ = m.Close() }() // writes are synced before they return
	return do(m)
}

func (a *app) options() flyway.Options {
	opts := flyway.Options{Dir: a.dir, AllowPrivate: a.allowPrivate, CacheBytes: a.cacheBytes, GitHub: a.github(), Logger: a.logger()}
	// Nothing tells us when the rebuild ends, so each line stays.
	next := time.Now().Add(time.Second)
	opts.Progress = func(records int) {
		if isTerminal(a.stderr) && time.Now().After(next) {
			next = time.Now().Add(2 * time.Second)
			(&printer{w: a.stderr}).linef("Indexing: %d records so far", records)
		}
	}
	if a.pipedKey != nil {
		// Not Signer, which a forced init would take for the new key.
		opts.SignerFor = func(context.Context, sign.Key) (sign.Signer, error) { return a.pipedKey, nil }
	} else if name := a.keyName(); name != "" {
		opts.KeyFile = a.path(name)
	}
	return opts
}

// keyName is the key file as the user wrote it, or "" for the usual place.
func (a *app) keyName() string { return cmp.Or(a.keyFile, os.Getenv("FLYWAY_KEY_FILE")) }

// takePipedKey reads a key from standard input before any work starts, since that
// can be read only once.
func (a *app) takePipedKey(cmd *cobra.Command) (err error) {
	if a.keyName() != "-" {
		return nil
	}
	if cmd.Name() == "mcp" {
		return usagef(`standard input carries MCP, so "-" cannot stand for the key file`)
	}
	a.pipedKey, err = a.readKey("-")
	return err
}

func required(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		must(cmd.MarkFlagRequired(name))
	}
}

func choices(cmd *cobra.Command, flag string, words ...string) {
	must(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

// one requires exactly one argument, and says what it is.
func one(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("expected one argument, %s, but got %d; put quotes around text with spaces", what, len(args))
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

func (a *app) privateFlag(cmd *cobra.Command, name string) {
	cmd.Flags().BoolVar(&a.allowPrivate, name, false, "let requests reach loopback and private addresses")
}

func parseSince(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := envelope.ParseTime(text)
	if err != nil {
		return t, usagef("since: %v", err)
	}
	return t, nil
}
