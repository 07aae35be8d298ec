package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/sign"
)

func (a *app) exportCommand() *cobra.Command {
	var req ops.ExportRequest
	cmd := &cobra.Command{
		Use:   "export <agreement id>",
		Short: "Write one file with which an outsider can verify an agreement",
		Long: `The file holds the agreement, those that it amends, their exits, and their signers' keys.
Of a later or rival agreement it holds only the digest. You sign the whole. Anyone can
check it with flyway verify, without an identity or a network.`,
		Example: "  flyway export review-times --out review-times.json",
		Args:    one("an agreement's id"),
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			req.ID = args[0]
			r, err := s.Export(ctx, req)
			if err == nil && ops.IsStdout(req.Out) {
				_, err = a.stdout.Write(r.Data)
				return err
			}
			return present(a, printExported, r, err)
		}),
	}
	cmd.Flags().StringVar(&req.Out, "out", "",
		"the `FILE` to write, or - for standard output; it replaces only an export")
	cmd.Flags().BoolVar(&req.Signals, "signals", false,
		"add the signals that led to it, with all that was said in them")
	required(cmd, "out")
	return cmd
}

func printExported(p *printer, r *ops.ExportReport) {
	p.linef("Exported %s [%s] to %s (%s)", r.ID, r.State, r.File, ops.Count(r.Bytes, "byte"))
	if r.Expired {
		p.linef("It expired on %s", r.EndDate)
	}
	printAwaitedExits(p, r.WaitsFor)
	p.linef("Whoever gets it runs: flyway verify <file>")
	if r.Issue != "" {
		p.linef("That will not find it valid: %s.", r.Issue)
	}
}

func printRefusedExport(p *printer, r *ops.RefusedExport) {
	p.linef("Not valid: %s", r.Issue)
	if r.WrongKey {
		p.linef("If a key has changed since, ask for a new export, or for an earlier public key from: flyway key list")
	} else {
		p.linef("Ask its exporter to send it again.")
	}
}

func printProof(p *printer, r *ops.ProofReport) {
	p.linef("Agreement %s  %s", r.ID, stateLabel(r.EffectiveState, r.Expiry))
	p.block("  | ", r.Purpose)
	if r.Amends != "" {
		p.linef("  amends %s", r.Amends)
	}
	if len(r.Without) > 0 {
		p.linef("  goes on without %s", ops.ListDIDs(r.Without))
	}
	if len(r.WaitsFor) > 0 {
		p.linef("  waits for the exit of %s", ops.ListDIDs(r.WaitsFor))
	}
	if r.SupersededBy != "" {
		p.linef("  superseded by %s", r.SupersededBy)
	}
	if !r.OnWordOf.IsZero() {
		p.linef("  That it is %s rests on the word of %s, who could have left it anyway.", r.EffectiveState, r.OnWordOf)
	}
	if exit := r.ClosedBy; exit != nil {
		p.linef("  closed by the exit %s from %s, dated %s", exit.ID, exit.From, exit.SignedAt)
		p.block("      | ", exit.Reason)
		printStanding(p, exit.Signature)
	}
	if r.Issue != "" {
		p.linef("  Not valid: %s", r.Issue)
	}
	for _, id := range r.Unsigned {
		p.linef("  not signed by %s", id)
	}
	p.linef("Signed by:")
	for _, s := range r.Signers {
		printParty(p, s.Party)
		printApprovers(p, "      approved by:", s.ApprovedBy)
		printStanding(p, s.Signature)
	}
	if len(r.Others) > 0 {
		p.linef("Other records in it are signed by:")
	}
	for _, party := range r.Others {
		printParty(p, party)
	}
	p.linef("Exported by %s, dated %s, with %s that led to it.",
		r.ExportedBy, ops.Timestamp(r.ExportedAt), ops.Count(r.Signals, "signal"))
	for _, id := range r.AlsoExportedBy {
		p.linef("Judged together with an export by %s.", id)
	}
	p.linef("This cannot show:")
	for _, text := range r.Unknown {
		p.linef("  - %s.", text)
	}
}

func printParty(p *printer, party proof.Party) {
	confirmed := "unconfirmed"
	if party.Confirmed {
		confirmed = "confirmed"
	}
	p.linef("%s", strings.TrimRight(fmt.Sprintf("  - %s  %s", party.DID, party.Name), " "))
	p.linef("      fingerprint: %s  [%s]", party.Fingerprint, confirmed)
	if party.Withdrawn {
		p.linef("      An exporter no longer recognizes it, and may have missed a change of its keys.")
	}
}

// printStanding says why a signature by a key that has ended counts, or does not.
func printStanding(p *printer, s proof.Signature) {
	switch {
	case s.OnExportersWord:
		p.linef("      It signed with the ended key %s, and has not vouched for that. "+
			"This rests on the exporter's word.", s.KeyID)
	case s.Standing == sign.Vouched:
		p.linef("      It signed with the ended key %s, and has vouched for that.", s.KeyID)
	case s.Standing == sign.Disowned:
		p.linef("      Its key %s was stolen, and it does not vouch for this signature.", s.KeyID)
	}
}
