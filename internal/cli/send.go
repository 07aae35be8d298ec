package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/transport"
)

func (a *app) tensionCommand() *cobra.Command {
	var req ops.TensionRequest
	cmd := &cobra.Command{
		Use:   "tension <peer>",
		Short: "Tell a peer that something needs attention",
		Example: `  flyway tension ../design --conditions "Reviews overrun." --effect "Retros get skipped."
  flyway tension Design --in-reply-to 1779743403481-e3109dec --conditions "Four of five overran." ` +
			`--effect "As before."`,
		Args: one("the peer"),
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			req.Peer = args[0]
			r, err := s.Tension(ctx, req)
			return present(a, printTension, r, err)
		}),
	}
	a.addressFlags(cmd, &req.Address)
	f := cmd.Flags()
	f.StringVar(&req.Conditions, "conditions", "", "what is happening")
	f.StringVar(&req.Effect, "effect", "", "what that leads to")
	f.StringVar(&req.Relevance, "relevance", "", "why it matters to both sides")
	f.StringVar(&req.ProposedOwner, "proposed-owner", "", "a DID or role that might take it up")
	f.StringVar(&req.InReplyTo, "in-reply-to", "", "follow up the peer's response with this `ID`, in the same thread")
	required(cmd, "conditions", "effect")
	return cmd
}

func printTension(p *printer, r *ops.SendReport) {
	printSent(p, r, "Raised a tension with "+p.name(r.Envelope.To()))
}

func (a *app) proposeCommand() *cobra.Command {
	var req ops.ProposeRequest
	cmd := &cobra.Command{
		Use:   "propose [<peer>...]",
		Short: "Ask peers for their consent to a directive, project or agreement",
		Long: `Sign a proposal. Its stage is final unless you say otherwise, and sending a final
agreement co-signs its terms. Several peers get the same proposal, as one round;
if one cannot be reached, run the command again.

A proposal needs a peer, --type, --title and a body. An amendment needs none of them: it goes
to its other participants. With --without, it needs no file either: the rest are asked to sign
the same terms, which take effect once that party has left. Peers then only say where to deliver.`,
		Example: `  flyway propose ../design --type directive --title "Cap reviews" --body "Sixty minutes." ` +
			`--stage draft
  flyway propose Design --type agreement --title "Review times" --body-file why.md --agreement-file terms.yaml
  flyway propose --amends charter --agreement-file charter-2.yaml
  flyway propose --amends charter --without Legal`,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			if len(args) > 0 {
				req.Peer, req.Also = args[0], args[1:]
			}
			r, err := s.Propose(ctx, req)
			return present(a, printProposal, r, err)
		}),
	}
	a.addressFlags(cmd, &req.Address)
	f := cmd.Flags()
	f.StringVar(&req.Type, "type", "", "directive, project or agreement")
	f.StringVar(&req.Title, "title", "", "one line")
	f.StringVar(&req.Body, "body", "", "the proposal, as text or Markdown")
	f.StringVar(&req.BodyFile, "body-file", "", "read the body from this UTF-8 `FILE`")
	f.StringVar(&req.Stage, "stage", "", "driver, requirements, draft, refinement or final (default final)")
	f.StringVar(&req.PreviousStageID, "previous-stage-id", "", "the `ID` of your earlier stage")
	f.StringVar(&req.TensionID, "promote-tension-id", "", "the `ID` of the tension that this grows from")
	f.StringVar(&req.Deadline, "deadline", "", "an ISO date or time")
	f.StringVar(&req.TermsFile, "agreement-file", "", "the terms, as a YAML or JSON `FILE`; for the type agreement")
	f.StringVar(&req.RequirementsFile, "requirements-file", "", "a YAML or JSON `FILE`; for the stage requirements")
	f.StringVar(&req.Amends, "amends", "", "the `ID` of the agreement that these terms replace")
	a.withoutFlag(cmd, &req.Without)
	cmd.MarkFlagsMutuallyExclusive("body", "body-file")
	choices(cmd, "type", ops.ProposalTypes...)
	choices(cmd, "stage", ops.Stages...)
	return cmd
}

func printProposal(p *printer, r *ops.ProposeReport) {
	signed, _ := r.Envelope.Body().(flyway.Proposal)
	headline := fmt.Sprintf("Proposed %s to %s", signed.Type, p.name(r.Envelope.To()))
	printSent(p, r.SendReport, headline, "  stage:    "+string(signed.Stage))
	terms := envelope.FinalTerms(signed)
	if terms == nil {
		return
	}
	earlier, amends := terms.Amends()
	if amends {
		p.linef("The new agreement is %s, which amends %s.", terms.ID(), earlier.ID)
	}
	printGoingOn(p, terms)
	if amends || terms.AmongMany() {
		p.linef("Once everyone has accepted, run: flyway conclude %s", ops.Operand(terms.ID()))
	}
}

// printGoingOn says what an amendment needs besides signatures, if it drops a party.
func printGoingOn(p *printer, terms *agreement.Terms) {
	if earlier, _ := terms.Amends(); len(terms.Without()) > 0 {
		p.linef("To take effect, it needs the signatures of the rest, and the exit of %s from %s, in either order.",
			p.nameAll(terms.Without()), earlier.ID)
	}
}

func (a *app) respondCommand() *cobra.Command {
	var req ops.RespondRequest
	cmd := &cobra.Command{
		Use:   "respond <id> <decision>",
		Short: "Answer a peer's tension or proposal",
		Long: `Verify a peer's tension or proposal, then sign an answer to it.
Accepting a final agreement co-signs its terms, and only an exit undoes that.
An objection to final terms among three or more, with its reason and concerns, is shared
with all the participants at your next sync.
The id tells which peer is meant. If several have used it, or to deliver into a folder,
name the peer in place of both arguments, and give --subject-id and --decision.`,
		Example: `  flyway respond 1779743403293-1180ea53 acknowledge
  flyway respond 1779743403293-1180ea53 object --reason "Too short." --concern "Time zones."
  flyway respond ../ops --subject-id 1779743403293-1180ea53 --decision accept`,
		Args: respondArgs,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			switch len(args) {
			case 1:
				req.Peer = args[0]
			case 2:
				req.SubjectID, req.Decision = args[0], args[1]
			}
			r, err := s.Respond(ctx, req)
			return present(a, func(p *printer, r *ops.RespondReport) { printResponse(p, r, req.Decision) }, r, err)
		}),
	}
	a.addressFlags(cmd, &req.Address)
	f := cmd.Flags()
	f.StringVar(&req.SubjectID, "subject-id", "", "the `ID` of the tension or proposal")
	f.StringVar(&req.Decision, "decision", "",
		"for a tension: acknowledge, dispute, dissolve or transfer; for a proposal: accept, object or exit")
	f.StringVar(&req.Reason, "reason", "",
		"why; required unless you acknowledge or accept. All participants see an objection to final terms")
	f.StringVar(&req.TransferTo, "transfer-to", "", "the DID or role that a transferred tension belongs with")
	f.StringArrayVar(&req.Concerns, "concern", nil, "a concern to put on the record; may be repeated")
	f.BoolVar(&req.Force, "force", false, "answer a subject again")
	cmd.MarkFlagsRequiredTogether("subject-id", "decision")
	choices(cmd, "decision", ops.Decisions...)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, start string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 1 && req.SubjectID == "" {
			return ops.Decisions, cobra.ShellCompDirectiveNoFileComp
		}
		return a.completePeers(cmd, args, start)
	}
	return cmd
}

// respondArgs requires an id and a decision, or else the flags for both and at most a peer.
func respondArgs(cmd *cobra.Command, args []string) error {
	byFlags := cmd.Flags().Changed("subject-id") || cmd.Flags().Changed("decision")
	switch {
	case byFlags && len(args) > 1:
		return fmt.Errorf("with --subject-id and --decision the only argument is the peer, but got %d", len(args))
	case byFlags:
		return nil
	case len(args) != 2:
		const format = "expected two arguments, the id and the decision, but got %d; a reason goes after --reason"
		return fmt.Errorf(format, len(args))
	case !slices.Contains(ops.Decisions, args[1]):
		return fmt.Errorf("the decision must be one of %s, not %q", strings.Join(ops.Decisions, ", "), args[1])
	}
	return nil
}

func printResponse(p *printer, r *ops.RespondReport, decision string) {
	peer := r.Subject.From()
	headline := fmt.Sprintf("Responded to %s %s from %s", r.Subject.Kind(), r.Subject.ID(), p.name(peer))
	printSent(p, r.SendReport, headline, "  decision: "+decision)
	if len(r.SharedWith) > 0 {
		p.linef("%s They are: %s", r.Note, p.nameAll(r.SharedWith))
	}
	if r.CoSigned == nil {
		return
	}
	printGoingOn(p, r.CoSigned)
	if r.CoSigned.AmongMany() {
		p.linef("Once the proposer has concluded it, run: flyway conclude %s", ops.Operand(r.CoSigned.ID()))
	} else {
		p.linef("Both sides have signed. To write the agreement, run: flyway materialize %s --response-id %s",
			peer, r.ID)
	}
}

// printSent prints a signal under the lines of its headline, with the signals that went with it.
func printSent(p *printer, r *ops.SendReport, headline ...string) {
	for _, w := range r.Withdrew {
		const format = "First withdrew the proposal %s from %s, since it was blocked or gives way"
		printSent(p, w, fmt.Sprintf(format, w.Envelope.Refs().InReplyTo, p.name(w.Envelope.To())))
	}
	for _, line := range headline {
		p.linef("%s", line)
	}
	p.linef("  id:       %s", r.ID)
	p.linef("  sentAt:   %s", ops.Timestamp(r.Envelope.SentAt()))
	p.linef("  wrote %s", r.OutboxPath)
	printReceipt(p, r)
	for _, other := range r.Others {
		printSent(p, other, "Also to "+p.name(other.Envelope.To()))
	}
}

func printReceipt(p *printer, r *ops.SendReport) {
	state := r.Receipt.State
	switch {
	case state == transport.Accepted:
		p.linef("  delivered %s", r.Receipt.Ref)
	case state == transport.Offered:
		p.linef("  offered   %s", r.Receipt.Ref)
	case state == transport.Declined:
		p.linef("  declined  %s", r.Receipt.Ref)
		p.linef("            To offer it again, run: %s", r.Retry)
	case r.Receipt.Abandoned:
		p.linef("  abandoned outbox only")
		p.linef("            To deliver it after all, run: %s", r.Retry)
	case r.Receipt.Transport == transport.NoneName:
		p.linef("  recorded  outbox only")
		p.linef("            Hand over %s; its recipient runs: flyway receive <FILE>", r.OutboxPath)
	default:
		p.linef("  recorded  outbox only")
		if r.Advice.Action == "" || r.Advice.Action == r.Retry {
			p.linef("            %s", r.Receipt.Detail)
			p.linef("            To try again, run: %s", r.Retry)
		} else {
			p.linef("            %s", r.Advice.Title)
			p.linef("            Run: %s", r.Advice.Action)
		}
	}
}
