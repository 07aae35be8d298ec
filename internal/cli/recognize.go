package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/peers"
)

func (a *app) discoverCommand() *cobra.Command {
	var req ops.DiscoverRequest
	cmd := &cobra.Command{
		Use:     "discover [query]",
		Short:   "Search a directory of murmurations",
		Long:    "Search a directory by DID, name, capability or description. A listing confers no trust.",
		Example: `  flyway discover research --directory https://example.org/murmurations.yaml`,
		RunE: a.action(func(ctx context.Context, args []string) error {
			req.Query = strings.Join(args, " ")
			r, err := a.workspace.Discover(ctx, req)
			return present(a, printDiscovered, r, err)
		}),
	}
	cmd.Flags().StringVar(&req.Directory, "directory", "", "the directory's `PATH-OR-URL`, or - for standard input")
	a.privateFlag(cmd, "allow-private-directory")
	required(cmd, "directory")
	return cmd
}

func printDiscovered(p *printer, r *ops.DiscoverReport) {
	p.linef("Found %d of %s", len(r.Matches), ops.Count(r.Total, "murmuration"))
	for _, l := range r.Matches {
		p.linef("  - %s  %s", l.DID, l.Name)
		if len(l.Capabilities) > 0 {
			p.linef("      capabilities: %s", strings.Join(l.Capabilities, ", "))
		}
		printListed(p, "git", l.GitURL)
		printListed(p, "inbox", l.InboxURL)
		printListed(p, "fingerprint", l.Fingerprint)
		p.block("      | ", l.Description)
	}
	printDirectoryFingerprint(p, r.Fingerprint)
	if len(r.Matches) > 0 {
		p.linef("A listing confers no trust. To trust one, run: flyway recognize <DID>")
	}
}

func (a *app) recognizeCommand() *cobra.Command {
	var req ops.RecognizeRequest
	var all ops.MeetRequest
	cmd := &cobra.Command{
		Use:   "recognize <path, DID, git URL or name>",
		Short: "Trust a peer's key, or those of all in a directory",
		Long: `Pin a peer's key, so that its signals verify and you can send to it.
This is the only act of trust. Compare fingerprints with the peer by some other channel.
Run it again to follow the peer's changes of key. A path is kept as a route to the peer.

With --directory, recognize every entry but your own, each under its fingerprint, and compare
only the directory's fingerprint. Peers that you recognize already stay as they are. The exit
status is 1 if an entry was skipped, unless you have unrecognized it.`,
		Example: `  flyway recognize ../design --note "Our design circle"
  flyway recognize did:web:github.com:acme:design --since 2026-07-01
  flyway recognize --directory ../federation.yaml --dry-run`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case all.Directory != "" && len(args) > 0:
				return errors.New("give one peer or --directory, not both")
			case all.Directory != "":
				return nil
			case all.DryRun:
				return errors.New("--dry-run needs --directory")
			}
			return one("a path, a DID, a git URL or a recognized peer's name")(cmd, args)
		},
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			if all.Directory != "" {
				all.Note, all.Since, all.Fingerprint = req.Note, req.Since, req.Fingerprint
				r, err := s.Meet(ctx, all)
				return present(a, printMeeting, r, err)
			}
			req.Peer = args[0]
			r, err := s.Recognize(ctx, req)
			return present(a, printRecognized, r, err)
		}),
	}
	f := cmd.Flags()
	f.StringVar(&req.Note, "note", "", "why you trust this peer; signed into the entry")
	f.StringVar(&req.Branch, "branch", "", "the branch to read on github.com (default: main, else the default branch)")
	f.StringVar(&req.Since, "since", "", "also accept signals sent from this earlier `TIME`")
	f.StringVar(&req.Fingerprint, "fingerprint", "",
		"refuse unless the peer has this fingerprint or public key, or the directory this fingerprint")
	f.BoolVar(&req.Force, "force", false, "accept a key that the old one did not endorse, or replace a damaged entry")
	f.StringVar(&all.Directory, "directory", "",
		"recognize all in the directory at this `PATH-OR-URL`, or - for standard input")
	f.BoolVar(&all.DryRun, "dry-run", false, "with --directory, list what would be trusted, and write nothing")
	cmd.MarkFlagsMutuallyExclusive("directory", "force")
	cmd.MarkFlagsMutuallyExclusive("directory", "branch")
	a.privateFlag(cmd, "allow-private-host")
	return cmd
}

func printRecognized(p *printer, r *ops.RecognizeReport) {
	switch {
	case r.Stale:
		p.linef("That is a stale copy of %s, older than the key history that we follow. Its keys were not taken.",
			r.DID)
	case r.Again:
		p.linef("Recognized %s again, with the same key", r.DID)
	default:
		p.linef("Recognized %s", r.DID)
	}
	printIdentity(p, r.Name, r.Mode, r.Fingerprint, r.InboxURL)
	p.linef("  since:       %s", ops.Timestamp(r.RecognizedAt))
	if r.GitURL != "" {
		p.linef("  git:         %s", r.GitURL)
	}
	for _, e := range r.Displaced {
		p.linef("  displaced:   %s", ops.DescribeKey(e))
	}
	for _, e := range r.Followed {
		p.linef("  followed:    %s", ops.DescribeKey(e))
	}
	if !r.Again && r.KeyChangedBy == peers.FollowedTheft {
		p.linef("A key of this peer was stolen. For what that touches, run: flyway check, and flyway status")
	}
	if c := r.KeyChange; c != nil {
		p.linef("  old key:     %s", c.Old)
		p.linef("  new key:     %s", c.New)
		p.linef("%s on file stopped verifying. What is on file stays as history, unless its key was declared stolen.",
			ops.Count(c.Signals, "signal"))
	}
}

func (a *app) unrecognizeCommand() *cobra.Command {
	var req ops.UnrecognizeRequest
	cmd := &cobra.Command{
		Use:   "unrecognize <DID>",
		Short: "Withdraw your trust in a peer",
		Long: `End the recognition, after which the peer's new signals are refused. What is on file stays
as history, and agreements stand: to close them, use exit.`,
		Example:           `  flyway unrecognize did:web:github.com:acme:design --reason "The circle has closed."`,
		Args:              one("the peer's DID"),
		ValidArgsFunction: a.completePeers,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			req.Peer = args[0]
			r, err := s.Unrecognize(ctx, req)
			return present(a, printUnrecognized, r, err)
		}),
	}
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why; signed into the record")
	return cmd
}

func printUnrecognized(p *printer, r *peers.Withdrawal) {
	p.linef("Unrecognized %s", r.Peer)
	p.linef("  wrote %s", r.Path)
}
