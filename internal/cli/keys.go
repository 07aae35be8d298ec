package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/peers"
)

const (
	publishKeys = "Publish .well-known/ and flyway/, then ask each peer to recognize you again"
	backUpKey   = "Back up flyway/keys/source.key, and give it to the other clones that sign."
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
		RunE: func(*cobra.Command, []string) error {
			return ops.Usagef("say what to do: rotate, recovery, vouch or list")
		},
	}
	cmd.AddCommand(a.rotateCommand(), a.recoveryCommand(), a.vouchCommand(), a.keyListCommand())
	return cmd
}

func (a *app) rotateCommand() *cobra.Command {
	var req ops.RotateRequest
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Replace your key, keeping what it signed",
		Long: `Replace your key. The old key endorses the new one, which vouches for the signals
in this clone's outbox. In flyway/keys/, the old key file is kept beside the new one.`,
		Example: `  flyway key rotate
  flyway key rotate --stolen --recovery-key ../recovery.key --dry-run`,
		Args: cobra.NoArgs,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, _ []string) error {
			r, err := s.Rotate(ctx, req)
			return a.presentRotation(r, err, req.NewKeyFile)
		}),
	}
	f := cmd.Flags()
	f.BoolVar(&req.Stolen, "stolen", false, "declare the old key stolen, and list what is vouched for")
	f.StringArrayVar(&req.Disown, "disown", nil,
		"with --stolen, leave out the signal or agreement with this `ID`; may be repeated")
	f.StringVar(&req.RecoveryKeyFile, "recovery-key", "",
		"endorse with the recovery key in this `FILE`, or - for standard input; the old key is then not needed")
	f.BoolVar(&req.Lost, "lost", false, "do without an endorsement; peers must confirm with recognize --force")
	newKeyFlag(cmd, &req.NewKeyFile)
	f.BoolVar(&req.DryRun, "dry-run", false, "only list what would be vouched for")
	cmd.MarkFlagsMutuallyExclusive("lost", "recovery-key")
	return cmd
}

func newKeyFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "new-key-file", "",
		"take the new key from this `FILE`, or make it there, and leave flyway/keys/ alone")
}

func (a *app) presentRotation(r *ops.RotateReport, err error, newKeyFile string) error {
	return present(a, func(p *printer, r *ops.RotateReport) { printRotation(p, r, newKeyFile) }, r, err)
}

func printRotation(p *printer, r *ops.RotateReport, newKeyFile string) {
	verb := "It would vouch"
	if !r.DryRun {
		verb = "It vouches"
		p.linef("Rotated to %s (%s)", r.Entry.KeyID, r.Entry.PublicKey)
	}
	if rule := r.Entry.Approvers; rule.Required() > 0 {
		p.linef("From now on, %d of %d people must approve.", rule.Required(), len(rule.People()))
	} else if rule != nil {
		p.linef("The rule is removed, so this key alone binds you. To name people, run: flyway people set --help")
	}
	if since := r.Entry.StolenSince; since != "" {
		p.linef("Declared stolen: %s. What any earlier key signed now counts only if it is vouched for.", since)
	}
	p.linef("%s for %s.", verb, ops.Count(r.Signatures, "signature"))
	printSignatures(p, "vouched", r.Vouched)
	printSignatures(p, "disowned", r.Disowned)
	printSignatures(p, "skipped", r.Skipped)
	routine := r.Entry.Reason != "stolen" && r.Entry.EndorsedBy == "key"
	if r.DryRun || !routine {
		for _, peer := range r.Peers {
			p.linef("  recognized  %s", peer)
		}
	}
	printPassedOver(p, r.PassedOver)
	if len(r.Left) > 0 {
		p.linef("You have left these agreements: %s", strings.Join(r.Left, ", "))
		p.linef("A peer on the TypeScript implementation counts only exits under your current key, " +
			"so it shows them in force again.")
		p.linef("Once such a peer has your new key, repeat your exit from that peer, project or syndicate. " +
			"See docs/keys.md first.")
	}
	switch {
	case r.DryRun:
		p.linef("Nothing was changed.")
		return
	case r.Entry.EndorsedBy == "":
		p.linef("%s, with --force, after confirming the new key with you.", publishKeys)
	default:
		p.linef("%s.", publishKeys)
	}
	if len(r.Disowned)+len(r.Skipped) > 0 {
		p.linef("If something disowned or skipped is truly yours, run: flyway key vouch <ID>")
	}
	if newKeyFile != "" {
		p.linef("From now on, sign with --key-file %s.", newKeyFile)
	} else {
		p.linef("%s", backUpKey)
	}
}

func printSignatures(p *printer, label string, all []peers.Signature) {
	for _, s := range all {
		line := fmt.Sprintf("  %-11s %s %s", label, s.Kind, cmp.Or(s.AgreementID, s.SignalID, s.Digest))
		if !s.Peer.IsZero() {
			line += " with " + s.Peer.String()
		}
		if !s.SentAt.IsZero() {
			line += ", dated " + ops.Timestamp(s.SentAt)
		}
		p.linef("%s", line)
	}
}

func printPassedOver(p *printer, all []peers.Signature) {
	if len(all) == 0 {
		return
	}
	p.linef("No signal in your outbox carries these:")
	printSignatures(p, "passed over", all)
	p.linef("For each that is truly yours, run: flyway key vouch <ID>")
	p.linef("If one is not yours, your key was stolen. Run: flyway key rotate --stolen")
}

func (a *app) recoveryCommand() *cobra.Command {
	var req ops.RecoveryRequest
	cmd := &cobra.Command{
		Use:   "recovery",
		Short: "Make a recovery key",
		Long: `Make a key that can replace your working key if that is lost or stolen, and commit to it.
Keep the file offline. It protects a peer from when that peer next recognizes you.
If the command is interrupted, run it again with the same file.`,
		Example: `  flyway key recovery --out ../recovery.key`,
		Args:    cobra.NoArgs,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, _ []string) error {
			r, err := s.MakeRecoveryKey(ctx, req)
			return present(a, printRecovery, r, err)
		}),
	}
	cmd.Flags().StringVar(&req.Out, "out", "", "the new `FILE`, outside the repository")
	cmd.Flags().StringVar(&req.CurrentFile, "recovery-key", "",
		"the `FILE` of the recovery key that this one replaces, or - for standard input")
	required(cmd, "out")
	return cmd
}

func printRecovery(p *printer, r *ops.RecoveryReport) {
	p.linef("The recovery key is in %s, and your key history commits to it.", r.File)
	p.linef("Move that file offline: whoever has it can take this identity.")
	p.linef("%s. Until a peer has, the recovery key cannot overrule a thief there.", publishKeys)
}

func (a *app) vouchCommand() *cobra.Command {
	var req flyway.VouchOptions
	cmd := &cobra.Command{
		Use:   "vouch [ID]...",
		Short: "Vouch for what an ended key signed elsewhere",
		Long: `Vouch for what an ended key of yours signed and no list holds, such as signals from a
colleague's clone. Check a dry run first: anyone with the old key could have put them there.
What a stolen key signed is vouched for only if you name it.`,
		Example: `  flyway key vouch --dry-run`,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			req.Only = args
			r, err := s.Vouch(ctx, req)
			return present(a, printVouched, r, err)
		}),
	}
	cmd.Flags().BoolVar(&req.DryRun, "dry-run", false, "only list them")
	return cmd
}

func printVouched(p *printer, r *ops.VouchReport) {
	printSignatures(p, "vouched", r.Vouched)
	printSignatures(p, "skipped", r.Skipped)
	switch {
	case len(r.Vouched) == 0:
		p.linef("Vouched for nothing.")
	case r.DryRun:
		p.linef("Nothing was changed.")
	default:
		p.linef("Vouched for %s. %s.", ops.Count(len(r.Vouched), "signature"), publishKeys)
	}
	printPassedOver(p, r.PassedOver)
	if len(r.Skipped) > 0 {
		p.linef("A declared theft covers what was skipped. For each that is truly yours, run: flyway key vouch <ID>")
	}
}

func (a *app) keyListCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "list [peer]",
		Short:             "Show your key history, or a peer's as far as you follow it",
		Example:           "  flyway key list\n  flyway key list ../design",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completePeers,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			if len(args) == 0 {
				r, err := s.OurKeys(ctx)
				return present(a, printKeys, r, err)
			}
			r, err := s.PeerKeys(ctx, args[0])
			return present(a, printKeys, r, err)
		}),
	}
}

func printKeys(p *printer, r *ops.KeysReport) {
	p.linef("Keys of %s", r.DID)
	for _, e := range r.Entries {
		p.linef("  %s", ops.DescribeKey(e))
	}
	last := r.Entries[len(r.Entries)-1]
	p.linef("Current key: %s", last.KeyID)
	p.linef("Recovery key: %s", cmp.Or(last.Recovery, "none"))
	if r.HasKey != nil && *r.HasKey {
		p.linef("This clone holds the current key.")
	} else if r.HasKey != nil {
		p.linef("This clone does not hold the current key. %s", ops.FetchTheKey)
	}
}
