package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ops"
)

func (a *app) withdrawCommand() *cobra.Command {
	var req ops.WithdrawRequest
	cmd := &cobra.Command{
		Use:   "withdraw <signal id> [<peer>...]",
		Short: "Take back your tension or proposal, or concede a dispute",
		Long: `Take a tension or proposal back from every peer that got it. Final terms are closed,
even if an accept is on its way. The peers only say where to deliver.`,
		Example: `  flyway withdraw 1779743403293-1180ea53 --reason "It has a typo."`,
		Args:    atLeastOne("the signal's id"),
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			req.ID, req.Peers = args[0], args[1:]
			r, err := s.Withdraw(ctx, req)
			return present(a, printWithdrawal, r, err)
		}),
	}
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why")
	cmd.Flags().StringVar(&req.IdempotencyKey, "idempotency-key", "", "a `KEY` that names this request")
	a.transportFlags(cmd, &req.Transport)
	return cmd
}

func printWithdrawal(p *printer, r *ops.SendReport) {
	printSent(p, r, fmt.Sprintf("Withdrew %s from %s", r.Envelope.Refs().InReplyTo, p.name(r.Envelope.To())))
	if len(r.Covers) > 0 {
		printClosed(p, r)
	}
}

func printClosed(p *printer, r *ops.SendReport) {
	p.linef("Agreements closed: %s", strings.Join(r.Covers, ", "))
}

func (a *app) exitCommand() *cobra.Command {
	var req ops.ExitRequest
	cmd := &cobra.Command{
		Use:   "exit <peer>...",
		Short: "Leave a peer, project, syndicate or agreement",
		Long: `Sign an exit, which closes the matching agreements for good, and tell their other
participants. It needs no consent, and does not withdraw recognition.
For one agreement, the peers only say where to deliver, and may be left out.
An exit takes effect at once, whatever notice the terms ask for, so try --dry-run first.`,
		Example: `  flyway exit ../design --target-type peer --reason "Our work is done."
  flyway exit Design --target-type project --target website
  flyway exit --target-type agreement --target charter --dry-run`,
		Args: func(cmd *cobra.Command, args []string) error {
			if req.FromAgreement() {
				return nil
			}
			return atLeastOne("the peer")(cmd, args)
		},
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			if len(args) > 0 {
				req.Peer, req.Also = args[0], args[1:]
			}
			r, err := s.Exit(ctx, req)
			return present(a, func(p *printer, r *ops.ExitReport) { printExit(p, r, req) }, r, err)
		}),
	}
	a.addressFlags(cmd, &req.Address)
	f := cmd.Flags()
	f.StringVar(&req.TargetType, "target-type", "", "peer, project, syndicate or agreement")
	f.StringVar(&req.Target, "target", "", "the id of the project, syndicate or agreement (default for peer: its DID)")
	f.StringVar(&req.Reason, "reason", "", "why")
	f.BoolVar(&req.DryRun, "dry-run", false, "say what would close, for whom and with what notice, and sign nothing")
	required(cmd, "target-type")
	choices(cmd, "target-type", ops.TargetTypes...)
	return cmd
}

func printExit(p *printer, r *ops.ExitReport, req ops.ExitRequest) {
	if r.DryRun {
		printWouldExit(p, r, req)
		return
	}
	printSent(p, r.SendReport, fmt.Sprintf("Exited %s %s", req.TargetType, cmp.Or(req.Target, p.name(r.Envelope.To()))))
	switch {
	case len(r.Covers) > 0:
		printClosed(p, r.SendReport)
		printClosings(p, r.Closes)
	case req.FromAgreement():
		p.linef("It was closed already. This tells its participants.")
	default:
		p.linef("It closes no agreement.")
	}
}

func printWouldExit(p *printer, r *ops.ExitReport, req ops.ExitRequest) {
	p.linef("An exit from the %s %s would close %s.",
		req.TargetType, cmp.Or(req.Target, p.nameAll(r.Peers)), ops.Count(len(r.Closes), "agreement"))
	printClosings(p, r.Closes)
	switch {
	case req.TargetType == string(envelope.TargetPeer):
		p.linef("It would also end open conversations and accepted projects with %s.", p.nameAll(r.Peers))
	case req.FromAgreement() && len(r.Closes) == 0:
		p.linef("It is closed already. An exit would tell its participants, who may be waiting for it.")
	}
	if len(r.Closes) > 0 {
		p.linef("An exit takes effect at once and for good, so give any notice first.")
	}
	p.linef("This was a dry run: nothing was signed or sent, and no record was written.")
}

func printClosings(p *printer, closings []ops.Closing) {
	for _, c := range closings {
		what := c.ID
		if c.State != inbox.AgreementAgreed && c.State != inbox.AgreementClosed {
			what += " (" + string(c.State) + ")"
		}
		p.linef("  - %s, for %s", what, p.nameAll(c.Participants))
		if c.Notice == "" {
			p.linef("      Its terms name no notice period.")
		} else {
			p.block("      notice period in its terms | ", c.Notice)
		}
	}
}
