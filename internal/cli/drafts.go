package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
)

func (a *app) draftsCommand() *cobra.Command {
	var req ops.DraftsRequest
	cmd := &cobra.Command{
		Use:   "drafts [<id>]",
		Short: "List what waits for your people's approvals",
		Long: `List the drafts, or show all that one of them would sign. It needs no key.
Discarding a draft revokes no approval that was given.`,
		Example: "  flyway drafts\n  flyway drafts --discard 5c1f0b7e9a3d42c68e07b1d4a9f3c2e6",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			printText := printDrafts
			if len(args) == 1 {
				req.ID = args[0]
				printText = printOneDraft
			}
			r, err := s.Drafts(ctx, req)
			return present(a, printText, r, err)
		}),
	}
	cmd.Flags().StringArrayVar(&req.Discard, "discard", nil, "first drop the draft with this `ID`; may be repeated")
	return cmd
}

func (a *app) approveCommand() *cobra.Command {
	var keyFile string
	cmd := &cobra.Command{
		Use:   "approve <draft id>",
		Short: "Show a draft, and approve it with your own SSH key",
		Long: `Show all that a draft would sign and, at a terminal, ask. Then have ssh-keygen sign your
approval, which is stored in the repository. It needs no key of the murmuration's.
With enough approvals the draft is sent, if that key is here, or else by the next sync that has it.`,
		Example: "  flyway approve 5c1f0b7e9a3d42c68e07b1d4a9f3c2e6 --key ~/.ssh/id_ed25519",
		Args:    one("the draft's id"),
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			person := flyway.SSHKeygen(a.workspace.Path(keyFile), a.stderr)
			r, err := s.Approve(ctx, ops.ApproveRequest{ID: args[0], Person: person, Confirm: a.confirm})
			return present(a, printApproved, r, err)
		}),
	}
	cmd.Flags().StringVar(&keyFile, "key", "", "your private SSH key's `FILE`, or the .pub file of one in ssh-agent")
	a.privateFlag(cmd, "allow-private-host")
	required(cmd, "key")
	return cmd
}

// confirm shows a draft before it is approved, and asks if there is someone to answer.
func (a *app) confirm(d *flyway.Draft) error {
	if !a.showAndAsk(func(p *printer) { printDraft(p, d) }, "Approve this? An approval cannot be taken back.") {
		return errors.New("nothing was approved")
	}
	return nil
}

func printDiscarded(p *printer, r *ops.DraftsReport) {
	for _, id := range r.Discarded {
		p.linef("Discarded %s. Any approvals of it stay valid until your key changes.", id)
	}
}

func printOneDraft(p *printer, r *ops.DraftsReport) {
	printDiscarded(p, r)
	printDraft(p, r.Drafts[0])
	printNextForDraft(p, "", r.Drafts[0])
}

func printDrafts(p *printer, r *ops.DraftsReport) {
	printDiscarded(p, r)
	p.linef("Drafts: %d", len(r.Drafts))
	for _, d := range r.Drafts {
		p.linef("  - %s", d.ID)
		printDraftState(p, "      ", d)
		printNextForDraft(p, "      ", d)
	}
}

func printDrafted(p *printer, r *ops.DraftedReport) {
	p.linef("Nothing is signed yet. It is the draft %s", r.Draft.ID)
	printDraftState(p, "  ", r.Draft)
	if keys := r.Draft.Entry; keys != nil && keys.Entry.Approvers.Required() > 0 {
		p.linef("The names and public keys in the rule will be published, for good.")
	}
	if keys := r.Draft.Entry; keys != nil && keys.ChangesKey() {
		p.linef("Only this clone can complete it, and until then it signs nothing but endings.")
	}
	if r.NewKeyFile != "" {
		p.linef("The new key is in %s, where sync cannot find it. Once the draft is approved, repeat this command.",
			r.NewKeyFile)
	}
	if r.RecoveryKeyFile != "" {
		p.linef("The recovery key is in %s, and counts once the draft is completed.", r.RecoveryKeyFile)
		p.linef("Move that file offline now: whoever has it can then take this identity.")
	}
	p.linef("Other clones see the draft once flyway/ is committed and pushed, as by: flyway sync --git")
	printNextForDraft(p, "", r.Draft)
}

func printDraftState(p *printer, margin string, d *flyway.Draft) {
	if d.Problem != "" {
		p.linef("%sIt cannot be sent: %s", margin, d.Problem)
		return
	}
	p.linef("%s| %s", margin, d.Title)
	for _, q := range d.Quorums {
		line := fmt.Sprintf("%d of %d approvals", q.Approvals, q.Required)
		if q.Approvals > q.Required {
			line = fmt.Sprintf("%d approvals (%d required)", q.Approvals, q.Required)
		}
		if q.NewRule {
			line += " under the new rule"
		}
		if q.Approvals > 0 {
			line += ", by " + strings.Join(q.ApprovedBy, ", ")
		}
		if q.Approvals < q.Required {
			line += "; it waits for any of " + strings.Join(q.MayApprove, ", ")
		}
		p.linef("%s%s", margin, line)
	}
}

func printNextForDraft(p *printer, margin string, d *flyway.Draft) {
	switch {
	case d.Problem != "":
		p.linef("%sTo drop it, run: flyway drafts --discard %s", margin, d.ID)
	case !d.Ready():
		p.linef("%sTo see it and approve, run: flyway approve %s --key <FILE>", margin, d.ID)
	case d.Entry != nil && d.Entry.ChangesKey():
		p.linef("%sIn the clone that drafted it, repeat any command that had --new-key-file, or else run: flyway sync",
			margin)
	default:
		p.linef("%sIn a clone that has the murmuration's key and these approvals, run: flyway sync", margin)
	}
}

// printDraft shows all that an approval is for. What matters most comes last, where long terms
// cannot push it off the screen.
func printDraft(p *printer, d *flyway.Draft) {
	p.linef("Draft %s", d.ID)
	printField(p, "to", p.nameAll(d.To))
	if proposal := d.Proposal; proposal != nil {
		printField(p, "proposal", strings.TrimSpace(string(proposal.Type)+" "+d.SubjectID))
		printField(p, "title", proposal.Title)
		printField(p, "body", proposal.Body)
		printField(p, "deadline", proposal.Deadline)
	}
	printField(p, "our reason", d.Reason)
	for _, concern := range d.Concerns {
		printField(p, "our concern", concern)
	}
	if d.Terms != nil {
		printField(p, "terms", d.Terms.String())
		p.linef("Your approval is of these terms, and of nothing that is said beside them.")
	}
	if d.Amends != "" {
		printChanges(p, d.Changes, "the terms above", "the agreement "+d.Amends)
	}
	if len(d.Withdraws) > 0 {
		p.linef("It first withdraws our blocked proposal of %s.", strings.Join(d.Withdraws, ", "))
	}
	if d.Act == people.End {
		p.linef("It closes %s, for good.", ops.Count(len(d.Closes), "agreement"))
		printClosings(p, ops.Closings(d.Closes))
	}
	if d.Entry != nil {
		printPlannedEntry(p, d.Entry)
	}
	for _, warning := range d.Warnings {
		p.linef("Warning: %s", warning)
	}
	p.linef("")
	printDraftState(p, "", d)
	if d.Problem == "" {
		p.linef("To be signed: %s by %s, with the digest %s", d.Act, d.KeyID, d.Digest)
	}
}

func printPlannedEntry(p *printer, planned *peers.PlannedEntry) {
	e := planned.Entry
	p.linef("  entry %d of our key history, with the key %s (%s)", e.Sequence, e.KeyID, e.PublicKey)
	printField(p, "declared stolen", e.StolenSince)
	printField(p, "recovery key", e.Recovery)
	if e.EndorsedBy == "recovery" {
		p.linef("  The recovery key endorses it, in place of any people who approve until now.")
	}
	printSignatures(p, "vouches for", planned.Vouched)
	printSignatures(p, "disowns", planned.Disowned)
	printSignatures(p, "passes over", planned.PassedOver)
	for _, peer := range planned.Peers {
		p.linef("  recognizes  %s", peer)
	}
	if e.Approvers == nil {
		return
	}
	if before := planned.InForce; before != nil {
		p.linef("Until now, %d of these must approve:", before.Required())
		printPersons(p, "  ", before.People())
	}
	if e.Approvers.Required() == 0 {
		p.linef("From then on, nobody has to approve.")
		return
	}
	p.linef("From then on, %d of these must approve:", e.Approvers.Required())
	printPersons(p, "  ", e.Approvers.People())
}

func printApproved(p *printer, r *ops.ApproveReport) {
	p.linef("Approved as %s", r.By)
	if r.DraftID != "" {
		printCompleted(p, r.CompletedReport)
		return
	}
	printDraftState(p, "  ", r.Draft)
	if r.Issue != "" {
		p.linef("Your approval is stored, but completing the draft failed: %s", r.Issue)
	}
	p.linef("Other clones see your approval once flyway/ is committed and pushed, as by: flyway sync --git")
	if r.Draft.Ready() {
		printNextForDraft(p, "", r.Draft)
	}
}

func printCompleted(p *printer, r ops.CompletedReport) {
	if r.Sent != nil {
		printSent(p, r.Sent, fmt.Sprintf("Sent the draft %s to %s", r.DraftID, p.name(r.Sent.Envelope.To())))
		if len(r.Sent.Covers) > 0 {
			printClosed(p, r.Sent)
		}
		return
	}
	p.linef("Completed the draft %s", r.DraftID)
	p.linef("  %s", ops.DescribeKey(*r.Entry))
	p.linef("%s.", publishKeys)
	if r.Entry.Reason != "vouch" && r.Entry.Reason != "recovery" {
		p.linef("%s", backUpKey)
	}
}
