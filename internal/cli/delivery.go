package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/transport"
)

func (a *app) resendCommand() *cobra.Command {
	var req ops.ResendRequest
	cmd := &cobra.Command{
		Use:   "resend [id]",
		Short: "Deliver signals from the outbox again",
		Long: `Deliver signed signals again, the same way as before. The recipient never gets one twice.
A declined or abandoned signal is sent again only when you name its id, and one that you
were to hand over only when you name a transport or a path.`,
		Example: `  flyway resend 1779743403293-1180ea53
  flyway resend --all --peer ../design
  flyway resend 1779743403293-1180ea53 --abandon`,
		Args: cobra.MaximumNArgs(1),
		PreRun: func(_ *cobra.Command, args []string) {
			if len(args) == 1 {
				req.ID = args[0]
				// A person who names a declined signal wants it offered again.
				a.workspace.Reoffer = true
			}
		},
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, _ []string) error {
			line := a.progress(0)
			req.Progress = func(tried int) { line.showf("Tried %d", tried) }
			r, err := s.Resend(ctx, req)
			line.clear()
			return present(a, printResent, r, err)
		}),
	}
	cmd.Flags().BoolVar(&req.All, "all", false, "every signal that is not known to be delivered")
	cmd.Flags().BoolVar(&req.Abandon, "abandon", false, "give up delivering, in place of trying again")
	a.peerFlag(cmd, &req.Peer, "only signals to this `PEER`; a path also says where to deliver")
	a.transportFlags(cmd, &req.Transport)
	return cmd
}

func printResent(p *printer, r *ops.ResendReport) {
	switch {
	case r.Abandoned:
		printDeliveries(p, "Abandoning", r.Signals...)
		p.linef("Abandoned %s", ops.Count(len(r.Signals), "signal"))
	case len(r.Signals) == 0:
		p.linef("Nothing to resend")
	default:
		printDeliveries(p, "Resending", r.Signals...)
		p.linef("Delivered %d of %s", r.Delivered, ops.Count(len(r.Signals), "signal"))
	}
}

func printDeliveries(p *printer, verb string, signals ...*ops.SendReport) {
	for _, s := range signals {
		p.linef("%s %s to %s", verb, s.Envelope.Kind(), p.name(s.Envelope.To()))
		p.linef("  id:       %s", s.ID)
		printReceipt(p, s)
	}
}

func (a *app) syncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Retry deliveries, follow keys, conclude agreements, pass on notices",
		Long: `Do once what needs no person: try again each delivery that is due, in order for each peer;
follow peers' endorsed changes of key; conclude agreements that everyone has signed; and,
among three or more, pass on signatures and endings to the participants that may lack them.
It is safe to run on a schedule. It exits 1 while a signal other than a notice is undelivered.`,
		Example: "  flyway sync\n  flyway sync --json",
		Args:    cobra.NoArgs,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, _ []string) error {
			return present(a, printSynced, s.Sync(ctx), nil)
		}),
	}
	a.privateFlag(cmd, "allow-private-host")
	return cmd
}

func printSynced(p *printer, r *ops.SyncReport) {
	for _, s := range r.Signals {
		// One that is still only recorded is listed below, as undelivered.
		if s.Receipt.State != transport.Recorded {
			printDeliveries(p, "Resending", s)
		}
	}
	for _, s := range r.Undelivered {
		printDeliveries(p, "Undelivered", s)
		if s.Advice.Action != s.Retry {
			p.linef("            %s. Run: %s", s.Advice.Title, s.Advice.Action)
		}
		if s.Receipt.Permanent {
			p.linef("            It is not retried by itself")
		} else if !s.Receipt.RetryAt.IsZero() {
			attempts := ops.Count(s.Receipt.Attempts, "attempt")
			p.linef("            After %s, it is due again from %s", attempts, ops.Timestamp(s.Receipt.RetryAt))
		}
	}
	for _, peer := range r.Followed {
		p.linef("Followed %s to the key %s", peer.DID, peer.Fingerprint)
	}
	for _, id := range r.Concluded {
		p.linef("Concluded %s", id)
	}
	delivered := 0
	for _, notice := range r.PassedOn {
		if notice.Delivered {
			delivered++
		}
	}
	if delivered > 0 {
		p.linef("Passed on %s", ops.Count(delivered, "notice"))
	}
	if waiting := len(r.PassedOn) - delivered; waiting > 0 {
		p.linef("A later sync will try again to deliver %s", ops.Count(waiting, "notice"))
	}
	p.linef("%d delivered, %d undelivered", r.Delivered, len(r.Undelivered))
}
