package cli

import (
	"context"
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
		p.block("      | ", l.Description)
	}
	if len(r.Matches) > 0 {
		p.linef("A listing confers no trust. To trust one, run: flyway recognize <DID>")
	}
}

func (a *app) recognizeCommand() *cobra.Command {
	var req ops.RecognizeRequest
	cmd := &cobra.Command{
		Use:   "recognize <path, DID or git URL>",
		Short: "Trust a peer's key",
		Long: `Pin a peer's key, so that its signals verify and you can send to it.
This is the only act of trust. Compare fingerprints with the peer by some other channel.
Run it again to follow the peer's changes of key. A path is kept as a route to the peer.`,
		Example: `  flyway recognize ../design --note "Our design circle"
  flyway recognize did:web:github.com:acme:design --since 2026-07-01`,
		Args: one("a path, a DID or a git URL"),
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			req.Peer = args[0]
			r, err := s.Recognize(ctx, req)
			return present(a, printRecognized, r, err)
		}),
	}
	f := cmd.Flags()
	f.StringVar(&req.Note, "note", "", "why you trust this peer; signed into the entry")
	f.StringVar(&req.Branch, "branch", "", "the branch to read on github.com (default: main, else the default branch)")
	f.StringVar(&req.Since, "since", "", "also accept signals sent from this earlier `TIME`")
	f.StringVar(&req.Fingerprint, "fingerprint", "", "refuse unless the peer has this fingerprint")
	f.BoolVar(&req.Force, "force", false, "accept a key that the old one did not endorse, or replace a damaged entry")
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
		Long: `Sign a withdrawal, after which nothing more from the peer is valid. What is on file stays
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
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why; signed into the withdrawal")
	return cmd
}

func printUnrecognized(p *printer, r *peers.Withdrawal) {
	p.linef("Unrecognized %s", r.Peer)
	p.linef("  wrote %s", r.Path)
}
