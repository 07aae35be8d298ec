package cli

import (
	"context"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ops"
)

func (a *app) concludeCommand() *cobra.Command {
	var req ops.ConcludeRequest
	cmd := &cobra.Command{
		Use:   "conclude <agreement id> [<peer>...]",
		Short: "Write the file of an agreement that everyone has signed",
		Long: `Write an agreement's file, with the same bytes as every other participant.
Among three or more, the proposer goes first, which sends the others all the signatures.
The peers only say where to deliver. Until everyone has signed, the exit status is 1.
An amendment that only waits for a party's exit is concluded, with the status 0.`,
		Example: "  flyway conclude charter",
		Args:    atLeastOne("the agreement's id"),
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			req.ID, req.Peers = args[0], args[1:]
			r, err := s.Conclude(ctx, req)
			return present(a, printConcluded, r, err)
		}),
	}
	a.transportFlags(cmd, &req.Transport)
	return cmd
}

func printConcluded(p *printer, r *ops.ConcludeReport) {
	if r.Created {
		p.linef("Concluded agreement %s  %s", r.ID, stateLabel(r.EffectiveState, r.Expiry))
	} else {
		p.linef("Agreement %s is already on file  %s", r.ID, stateLabel(r.EffectiveState, r.Expiry))
	}
	p.linef("  sha256:    %s", r.SHA256)
	p.linef("  file:      %s", r.Path)
	for _, sent := range r.Sent {
		printSent(p, sent, "Conclusion to "+p.name(sent.Envelope.To()))
	}
	printAwaitedExits(p, r.WaitsFor)
}

func printAwaitedExits(p *printer, leavers []flyway.DID) {
	if len(leavers) > 0 {
		p.linef("It is not in force yet: it waits for the exit of %s", p.nameAll(leavers))
	}
}

func (a *app) materializeCommand() *cobra.Command {
	var req ops.MaterializeRequest
	cmd := &cobra.Command{
		Use:   "materialize <peer>",
		Short: "Write the file of an agreement from one accept",
		Long: `Verify a final proposal and its accept, then write the agreement.
Each side runs this, and both get the same bytes. With an agreement's id, conclude does the same.`,
		Example:           `  flyway materialize ../design --response-id 1779743403481-e3109dec`,
		Args:              one("the peer"),
		ValidArgsFunction: a.completePeers,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			req.Peer = args[0]
			r, err := s.Materialize(ctx, req)
			return present(a, printMaterialized, r, err)
		}),
	}
	cmd.Flags().StringVar(&req.ResponseID, "response-id", "", "the `ID` of the accept, yours or the peer's")
	cmd.Flags().StringVar(&req.ProposalID, "proposal-id", "",
		"refuse unless the accept answers the proposal with this `ID`")
	required(cmd, "response-id")
	return cmd
}

func printMaterialized(p *printer, r *inbox.Materialized) {
	if r.Created {
		p.linef("Materialized agreement %s", r.ID)
	} else {
		p.linef("Agreement %s is already on file", r.ID)
	}
	p.linef("  proposal:  %s", r.ProposalID)
	p.linef("  response:  %s", r.ResponseID)
	p.linef("  sha256:    %s", r.SHA256)
	p.linef("  file:      %s", r.Path)
	if len(r.Unsigned) > 0 {
		p.linef("It is incomplete, and not in force: not signed by %s", p.nameAll(r.Unsigned))
		p.linef("Once everyone has accepted, run: flyway conclude %s", ops.Operand(r.ID))
	}
	printAwaitedExits(p, r.WaitsFor)
}
