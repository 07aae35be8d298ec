package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/internal/ops"
)

func (a *app) resendCommand() *cobra.Command {
	var req ops.ResendRequest
	cmd := &cobra.Command{
		Use:   "resend [id]",
		Short: "Deliver signals from the outbox again",
		Long: `Deliver signed signals again, the same way as before. The recipient stores each only once.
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
