package main

import (
	"context"
	"errors"
	"io/fs"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/sign"
)

func (a *app) keyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "key",
		Short: "Change, recover and list keys",
		Long: `Change, recover and list keys. After each change, publish .well-known/ and flyway/,
and ask your peers to recognize you again.`,
		Example: `  flyway key recovery --out ../recovery.key
  flyway key rotate
  flyway key list`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("say what to do: rotate, recovery, vouch or list") },
	}
	cmd.AddCommand(a.rotateCommand(), a.recoveryCommand(), a.vouchCommand(), a.keyListCommand())
	return cmd
}

// readKey returns nil for a flag that was left out.
func (a *app) readKey(file string) (sign.Signer, error) {
	switch file {
	case "":
		return nil, nil
	case "-":
		return parseFile(a, file, flyway.ParseKey)
	}
	return flyway.ReadKey(a.path(file))
}

func (a *app) rotateCommand() *cobra.Command {
	var opts flyway.RotateOptions
	var recoveryFile, newFile string
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Replace your key, keeping what it signed",
		Long: `Replace your key. The old key endorses the new one, which vouches for all that you
have signed in this clone. In flyway/keys/, the old key file is kept beside the new one.`,
		Example: `  flyway key rotate
  flyway key rotate --stolen --recovery-key ../recovery.key --dry-run`,
		Args: cobra.NoArgs,
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, _ []string) (_ report, err error) {
			if len(opts.Disown) > 0 && !opts.Stolen {
				return nil, usagef("--disown needs --stolen")
			}
			if newFile == "-" {
				return nil, usagef(`--new-key-file cannot be "-": name the file that will keep the new key`)
			}
			if opts.Recovery, err = a.readKey(recoveryFile); err != nil {
				return nil, err
			}
			if newFile != "" {
				opts.Next, err = m.NextKey(a.path(newFile))
			}
			if errors.Is(err, fs.ErrNotExist) {
				if err = nil; !opts.DryRun {
					opts.Next, err = m.CreateKey(a.path(newFile))
				}
			}
			if err != nil {
				return nil, err
			}
			r, err := m.Rotate(ctx, &opts)
			return rotationReport{r, opts.DryRun, newFile}, err
		}),
	}
	f := cmd.Flags()
	f.BoolVar(&opts.Stolen, "stolen", false, "declare the old key stolen, and list what is vouched for")
	f.StringArrayVar(&opts.Disown, "disown", nil, "with --stolen, leave out the signal or agreement with this `ID`; may be repeated")
	f.StringVar(&recoveryFile, "recovery-key", "", "endorse with the recovery key in this `FILE`, or - for standard input; the old key is then not needed")
	f.BoolVar(&opts.Lost, "lost", false, "do without an endorsement; peers must confirm with recognize --force")
	f.StringVar(&newFile, "new-key-file", "", "take the new key from this `FILE`, or make it there, and leave flyway/keys/ alone")
	f.BoolVar(&opts.DryRun, "dry-run", false, "only list what would be vouched for")
	cmd.MarkFlagsMutuallyExclusive("lost", "recovery-key")
	return cmd
}

func (a *app) recoveryCommand() *cobra.Command {
	var out, currentFile string
	cmd := &cobra.Command{
		Use:   "recovery",
		Short: "Make a recovery key",
		Long: `Make a key that can replace your working key if that is lost or stolen, and commit to it.
Keep the file offline. It protects a peer from when that peer next recognizes you.
If the command is interrupted, run it again with the same file.`,
		Example: `  flyway key recovery --out ../recovery.key`,
		Args:    cobra.NoArgs,
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, _ []string) (report, error) {
			if out == "-" {
				return nil, usagef(`--out cannot be "-": name the file that will keep the recovery key`)
			}
			current, err := a.readKey(currentFile)
			if err != nil {
				return nil, err
			}
			entry, err := m.MakeRecoveryKey(ctx, a.path(out), current)
			return recoveryReport{entry, a.path(out)}, err
		}),
	}
	cmd.Flags().StringVar(&out, "out", "", "the new `FILE`, outside the repository")
	cmd.Flags().StringVar(&currentFile, "recovery-key", "", "the `FILE` of the recovery key that this one replaces, or - for standard input")
	required(cmd, "out")
	return cmd
}

func (a *app) vouchCommand() *cobra.Command {
	var opts flyway.VouchOptions
	cmd := &cobra.Command{
		Use:   "vouch [ID]...",
		Short: "Vouch for what an ended key signed elsewhere",
		Long: `Vouch for what an ended key of yours signed and no list holds, such as signals from a
colleague's clone. Check a dry run first: anyone with the old key could have put them there.
What a stolen key signed is vouched for only if you name it.`,
		Example: `  flyway key vouch --dry-run`,
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, args []string) (report, error) {
			opts.Only = args
			v, err := m.Vouch(ctx, &opts)
			return vouchReport{v, opts.DryRun}, err
		}),
	}
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "only list them")
	return cmd
}

func (a *app) keyListCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "list [peer]",
		Short:             "Show your key history, or a peer's as far as you follow it",
		Example:           "  flyway key list\n  flyway key list ../design",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completePeers,
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, args []string) (_ report, err error) {
			r := keyListReport{DID: m.DID()}
			if len(args) == 1 {
				peer, err := a.peer(ctx, m, args[0])
				if err != nil {
					return nil, err
				}
				r.DID = peer.did
			}
			if r.DID == m.DID() {
				held, err := m.HasKey(ctx)
				if r.HasKey = &held; err != nil {
					r.keyErr = err
				}
			}
			r.Entries, err = m.KeyHistory(ctx, r.DID)
			return r, err
		}),
	}
}
