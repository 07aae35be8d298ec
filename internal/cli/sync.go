package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/transport"
)

func (a *app) syncCommand() *cobra.Command {
	var withGit bool
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Do all that needs no person; with --git, the whole daily round",
		Long: `Do once what needs no person: try again each delivery that is due, in order for each peer;
follow peers' endorsed changes of key; send the drafts that are approved; conclude agreements
that everyone has signed; answer peers that ask for what they have lost; and, among three or
more, pass on signatures, approvals and endings to the participants that may lack them.
In a git clone, it also puts what waits at the origin on the agenda, and changes nothing in git.

With --git it pulls, takes the signals that branches offer, does the above, commits and
pushes .well-known/ and flyway/, removes the branches that it took, and prints the agenda.
Your other changes stay as they are.

It is safe to run on a schedule, and to interrupt. It exits 1 while a signal other than a
notice is undelivered, and with --git while our records could not be pushed.`,
		Example: "  flyway sync --git\n  flyway sync --json",
		Args:    cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			req := ops.SyncRequest{Mode: ops.SyncLooking}
			if withGit {
				req.Mode = ops.SyncWithGit
			}
			r, err := a.workspace.Sync(ctx, req)
			if err != nil {
				return err
			}
			// Opened only now, since a pull may have brought the identity, or peers' names.
			s, err := a.workspace.Open(ctx)
			if err != nil {
				return err
			}
			defer s.Close()
			a.names = newNames(ctx, s.Murmuration())
			if withGit {
				if r.Agenda, err = s.Agenda(ctx, ops.AgendaRequest{}); err != nil {
					r.Issues = append(r.Issues, "could not make the agenda: "+err.Error())
				}
			}
			return present(a, printSynced, r, nil)
		}),
	}
	cmd.Flags().BoolVar(&withGit, "git", false, "also pull, receive, commit and push, and print the agenda")
	a.privateFlag(cmd, "allow-private-host")
	return cmd
}

func printSynced(p *printer, r *ops.SyncReport) {
	if r.Git != nil && r.Git.Pulled {
		p.linef("Pulled from the origin")
		for _, path := range r.Git.Mended {
			p.linef("Mended %s", path)
		}
	}
	for _, signal := range r.Received {
		p.linef("Received %s %s from %s", signal.Kind, signal.ID, p.name(signal.From))
	}
	printRetries(p, r)
	for _, peer := range r.Followed {
		p.linef("Followed %s to a new key; its fingerprint is now %s", peer.DID, peer.Fingerprint)
	}
	for _, done := range r.Completed {
		printCompleted(p, done)
	}
	for _, id := range r.Concluded {
		p.linef("Concluded %s", id)
	}
	printNotices(p, r)
	p.linef("%d delivered, %d undelivered", r.Delivered, len(r.Undelivered))
	if r.Waiting > 0 {
		p.linef("On offer at the origin: %s. To receive, run: flyway sync --git", ops.Count(r.Waiting, "signal"))
	}
	if r.Git != nil {
		printPushed(p, r.Git)
	} else if r.Refused > 0 {
		p.linef("Refused at the origin: %s. For the causes, run: flyway agenda", ops.Count(r.Refused, "offer"))
	}
	if r.Agenda != nil {
		printAgenda(p, r.Agenda)
	}
}

func printRetries(p *printer, r *ops.SyncReport) {
	for _, s := range r.Signals {
		// One that is still only recorded is listed below, as undelivered.
		if s.Receipt.State != transport.Recorded {
			printDeliveries(p, "Resending", s)
		}
	}
	for _, s := range r.Undelivered {
		printDeliveries(p, "Undelivered", s)
		if s.Receipt.Permanent {
			p.linef("            It is not retried by itself")
		} else if !s.Receipt.RetryAt.IsZero() {
			attempts := ops.Count(s.Receipt.Attempts, "attempt")
			p.linef("            After %s, it is due again from %s", attempts, ops.Timestamp(s.Receipt.RetryAt))
		}
	}
}

func printNotices(p *printer, r *ops.SyncReport) {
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
}

func printPushed(p *printer, r *ops.GitReport) {
	switch {
	case r.Protected:
		p.linef("The default branch is protected, so our records are pushed to the branch %s", r.Branch)
		p.linef("  The host said: %s", r.Refusal)
		p.linef("  Merge it by a pull request. Until then, peers and other clones do not see them")
	case r.Commit != "":
		p.linef("Pushed our records to %s, as %.12s", r.Branch, r.Commit)
	}
	if r.Removed > 0 {
		p.linef("Removed the branches of %s", ops.Count(r.Removed, "accepted offer"))
	}
}
