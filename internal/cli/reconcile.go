package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ops"
)

func (a *app) reconcileCommand() *cobra.Command {
	req := ops.ReconcileRequest{Confirm: a.confirmOurs}
	cmd := &cobra.Command{
		Use:   "reconcile <peer>",
		Short: "Compare your records with a peer's, and take back what you have lost",
		Long: `Report what either side lacks, and any id under which the two hold different signed
content. The peer is the path or git URL of its repository, or its DID or name. Only the keys
that you pinned are trusted, and without --fetch nothing changes.
With --fetch, a peer that has an inbox URL and no git URL is asked to deliver again. It does so
when it next syncs, so keep your inbox up, and repeat the command until it has nothing left.
The exit status is 1 if there is any difference, or more to come.`,
		Example:           "  flyway reconcile ../design\n  flyway reconcile did:web:design.example --fetch --ours",
		Args:              one("the peer"),
		ValidArgsFunction: a.completePeers,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			req.Peer = args[0]
			r, err := s.Reconcile(ctx, req)
			return present(a, printReconciled, r, err)
		}),
	}
	cmd.Flags().BoolVar(&req.Fetch, "fetch", false, "take what the peer has sent you and you lack")
	cmd.Flags().BoolVar(&req.Ours, "ours", false,
		"also take back your own signals, after listing them; a thief's would be among them")
	cmd.Flags().BoolVar(&req.Ask, "ask", false, "ask the peer, even if there is a copy of its repository to read")
	a.privateFlag(cmd, "allow-private-host")
	return cmd
}

// confirmOurs lists the signals that are about to be taken back, and asks if there is someone to answer.
func (a *app) confirmOurs(signals []*flyway.Signal) bool {
	return a.showAndAsk(func(p *printer) {
		p.linef("The peer has %s signed with your key that you lack:", ops.Count(len(signals), "signal"))
		for _, s := range signals {
			p.linef("  - %s", s.ID())
			p.linef("      | %s", summaryOf(s))
		}
	}, "If your group did not send one of them, you must then declare a theft, and disown it. Take them back?")
}

// summaryOf says in one line what a signal does.
func summaryOf(s *flyway.Signal) string {
	var what string
	switch body := s.Body().(type) {
	case flyway.Tension:
		what = "tension: " + body.Conditions
	case flyway.Proposal:
		what = "proposal: " + body.Title
		if terms := envelope.FinalTerms(body); terms != nil {
			what = fmt.Sprintf("proposal, signing %s: %s", terms.ID(), body.Title)
		}
	case flyway.Response:
		_, subject := s.Refs().Subject()
		what = fmt.Sprintf("%s, in answer to %s", body.Decision, subject)
	case flyway.Exit:
		what = fmt.Sprintf("exit from the %s %s", body.TargetType, body.Target)
	default:
		what = string(s.Kind())
	}
	what, _, _ = strings.Cut(what, "\n")
	return fmt.Sprintf("%s  %.200s", s.SentAt().Format(time.RFC3339), what)
}

func printReconciled(p *printer, r *ops.ReconcileReport) {
	if len(r.Taken) > 0 {
		p.linef("Took %s:", ops.Count(len(r.Taken), "record"))
		for _, d := range r.Taken {
			p.linef("  - %s", recordName(d))
		}
	}
	differences := ops.Count(len(r.Differences), "difference")
	switch {
	case r.Pending && !r.AnsweredAt.IsZero() && len(r.Differences) == 0:
		p.linef("%s had no more to deliver at %s. If your records were restored before that, you are done.",
			r.Peer, r.AnsweredAt.Format(time.RFC3339))
		p.linef("It has been asked again, so otherwise repeat this command once it has synced.")
	case r.Pending:
		p.linef("Asked %s to deliver again. Repeat this command once it has synced.", r.Peer)
	case r.Stalled:
		p.linef("The last answer of %s brought nothing new, and it may have more: %s", r.Peer, differences)
		p.linef("Your inbox's log says why it refused a signal. An answer needs its subject, which --ours takes back,")
		p.linef("and a signal from before your recognition needs: flyway recognize <PEER> --since <TIME>")
		p.linef("Then repeat this command.")
	case !r.AnsweredAt.IsZero():
		p.linef("%s had no more to deliver at %s: %s", r.Peer, r.AnsweredAt.Format(time.RFC3339), differences)
	default:
		p.linef("Compared with %s: %s alike, %s", r.Peer, ops.Count(r.Matched, "record"), differences)
	}
	for _, d := range r.Differences {
		p.linef("  - %s  [%s]", recordName(d), d.Kind)
		if d.Signal != nil {
			p.linef("      | %s", summaryOf(d.Signal))
		}
		if d.Detail != "" {
			p.linef("      %s", d.Detail)
		}
		if advice := adviceOn(d, r.Peer); advice != "" {
			p.linef("      %s", advice)
		}
	}
}

func recordName(d inbox.Difference) string {
	if d.ID == "" {
		return d.OurPath
	}
	if d.From.IsZero() {
		return "agreement " + d.ID
	}
	return "signal " + d.ID + " from " + d.From.String()
}

// adviceOn says what to do about a difference, if its detail leaves that open.
func adviceOn(d inbox.Difference, peer flyway.DID) string {
	switch {
	case d.Signal != nil:
		return "If your group sent it, repeat this command with --fetch --ours. If not, your key is stolen."
	case d.Unsent:
		return "The peer's records do not show that it was sent. If it was, ask the peer to resend it."
	case d.From.IsZero() && d.Kind == inbox.Conflict:
		return "If a side signed it again after a restore, that side fetches with --ours, and runs: flyway mend"
	case d.Kind == inbox.TheirsInvalid && d.From != peer && !d.From.IsZero():
		return "If you changed your key after your backup was made, put the new key in place, and fetch with --ours. " +
			"If an ended key signed it, and only if your group sent it, copy it to your outbox, and run: " +
			"flyway key vouch " + ops.Operand(d.ID)
	case d.Detail != "":
		return ""
	case d.From.IsZero():
		return "The side that lacks it runs: flyway conclude " + ops.Operand(d.ID)
	case d.Kind == inbox.TheyLack && d.From != peer:
		return fmt.Sprintf("Run: flyway resend %s (with --peer <path> to deliver into a folder)", d.ID)
	case d.Kind == inbox.TheyLack:
		return "It is missing from its sender's outbox."
	default:
		return "Repeat this command with --fetch."
	}
}
