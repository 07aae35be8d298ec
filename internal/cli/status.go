package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ops"
)

func (a *app) agendaCommand() *cobra.Command {
	var req ops.AgendaRequest
	cmd := &cobra.Command{
		Use:   "agenda",
		Short: "List all that needs a person, most urgent first",
		Long: `List what waits for you, what is due, what peers have changed and what is wrong,
each with the command that deals with it. Reminders and news stay until you dismiss them, but most
news also goes once it is older than --within.
Peers take turns, so that one cannot crowd out the rest.`,
		Example: "  flyway agenda\n  flyway agenda --within 90d --json",
		Args:    cobra.NoArgs,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, _ []string) error {
			r, err := s.Agenda(ctx, req)
			return present(a, printAgenda, r, err)
		}),
	}
	cmd.Flags().StringVar(&req.Within, "within", "",
		"how far to look ahead for dates, and back for news: a `SPAN` such as 12h, 30d, 2w, 3mo or 1y (default 30d)")
	a.peerFlag(cmd, &req.Peer, "only what concerns this `PEER`")
	cmd.Flags().StringArrayVar(&req.Dismiss, "dismiss", nil,
		"first take the reminder with this `KEY` off the agenda; may be repeated")
	return cmd
}

func printAgenda(p *printer, r *ops.AgendaReport) {
	p.linef("Agenda: %s", ops.Count(len(r.Items), "item"))
	for _, item := range r.Items {
		line := fmt.Sprintf("  - %s  %s", item.Kind, item.ID)
		if !item.Peer.IsZero() {
			line += "  with " + p.name(item.Peer)
		}
		switch {
		case item.Overdue:
			line += "  [overdue since " + item.Due + "]"
		case item.Due != "":
			line += "  [due " + item.Due + "]"
		}
		p.linef("%s", line)
		p.linef("      | %s", item.Title)
		if item.Kind == inbox.AgendaReview || item.Kind == inbox.AgendaTermEnds {
			p.linef("      To change the terms or the date, start with flyway terms %s. If nothing changes:",
				ops.Flag("--amends", item.ID))
		}
		p.linef("      Run: %s", item.Action)
		if item.Key != "" && item.Verb != "agenda" {
			p.linef("      Or, to dismiss it: flyway agenda %s", ops.Flag("--dismiss", item.Key))
		}
	}
}

func (a *app) statusCommand() *cobra.Command {
	var req ops.StatusRequest
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Sum up identity, peers, agreements, inbox and outbox",
		Example: "  flyway status\n  flyway status --refresh --json",
		Args:    cobra.NoArgs,
		// Unlike other commands, this one reads some signals several times.
		PreRun: func(*cobra.Command, []string) { a.workspace.CacheBytes = 16 << 20 },
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, _ []string) error {
			r, err := s.Status(ctx, req)
			return present(a, printStatus, r, err)
		}),
	}
	cmd.Flags().BoolVar(&req.Refresh, "refresh", false, "first ask the git hosts what became of what you offered")
	return cmd
}

func printStatus(p *printer, r *ops.StatusReport) {
	id := r.Identity
	p.linef("Identity: %s", id.DID())
	printIdentity(p, id.Name(), id.Mode(), id.Fingerprint(), id.InboxURL())
	switch {
	case r.HasKey:
		p.linef("  signing key: here")
	case r.ApprovalsRequired > 0:
		p.linef("  signing key: not here, so this clone can read, draft and approve, but not send")
	default:
		p.linef("  signing key: not here, so this clone can only read; get the current key from whoever holds it")
	}
	if r.ApprovalsRequired > 0 {
		p.linef("  people:      %d must approve; to see who may, run: flyway people list", r.ApprovalsRequired)
	}
	if r.ProfileDue {
		p.linef("  profile:     missing or not valid, so peers send no notices")
		p.linef("  Once every clone and replica is upgraded, run: flyway init")
	}
	p.linef("Peers: %d", r.Peers.Count)
	for _, peer := range r.Peers.Entries {
		p.linef("  - %s  since %s  %s", peer.DID, ops.Timestamp(peer.RecognizedAt), peer.Name)
	}
	p.linef("Agreements: %d", r.Agreements.Count)
	for _, a := range r.Agreements.Entries {
		printAgreement(p, a)
	}
	in, out := r.Inbox, r.Outbox
	printInboxCounts(p, &ops.CheckReport{Total: in.Total, Valid: in.Verified, Held: in.Held, Disowned: in.Disowned})
	if in.Flagged > 0 {
		p.linef("  For the causes, run: flyway check")
	}
	p.linef("Outbox: %d recorded, %d offered, %d accepted, %d declined",
		out.Recorded, out.Offered, out.Accepted, out.Declined)
	if out.Recorded > 0 {
		p.linef("  For what has not arrived, and how to mend that, run: flyway agenda")
	}
	for _, issue := range r.Issues {
		p.linef("Issue: %s", issue)
	}
}

func (a *app) eventsCommand() *cobra.Command {
	var after string
	cmd := &cobra.Command{
		Use:   "events",
		Short: "List what has happened since a cursor",
		Long: `List, in the order in which this repository learned of them: signals received and sent,
deliveries that ended, agreements that changed state, and peers' changes of key.
Pass the last cursor to --after next time to go on from there, even after a git pull. If it is
refused, as after a restore, start again without one.`,
		Example: "  flyway events\n  flyway events --after 12-Zk3vQ0xYb7Ac --json",
		Args:    cobra.NoArgs,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, _ []string) error {
			r, err := s.Events(ctx, after)
			return present(a, printEvents, r, err)
		}),
	}
	cmd.Flags().StringVar(&after, "after", "", "start behind the event with this `cursor`")
	return cmd
}

func printEvents(p *printer, r *ops.EventsReport) {
	for _, e := range r.Events {
		what := e.State
		switch {
		case e.Invalid:
			what = "no longer valid"
		case what == "":
			what = e.Kind
		}
		p.linef("%s  %s  %-10s  %s  %s  %s", e.Cursor, ops.Timestamp(e.At), e.Type, e.ID, e.Peer, what)
	}
	if len(r.Events) == 0 {
		p.linef("No events")
	}
}
