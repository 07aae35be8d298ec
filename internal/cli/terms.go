package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/internal/ops"
)

func (a *app) termsCommand() *cobra.Command {
	var req ops.TermsRequest
	cmd := &cobra.Command{
		Use:   "terms [<peer>...]",
		Short: "Write a file of terms to edit, for a new agreement or an amendment",
		Long: `Write a commented template for an agreement between you and the peers or, with --amends,
the terms in force under a new id. It signs nothing. Edit the file, and then give it to propose.`,
		Example: `  flyway terms Design Legal --out terms.yaml
  flyway terms --amends charter --out charter-2.yaml
  flyway terms --amends charter --without Legal`,
		ValidArgsFunction: a.completePeers,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			req.Peers = args
			if ops.IsStdout(req.Out) {
				req.Out = ""
			}
			r, err := s.Terms(ctx, req)
			return present(a, a.printTerms, r, err)
		}),
	}
	cmd.Flags().StringVar(&req.Amends, "amends", "", "start from the terms of the agreement with this `ID`")
	cmd.Flags().StringVar(&req.Out, "out", "",
		"the `FILE` to write; it replaces nothing that was edited (default: standard output)")
	a.withoutFlag(cmd, &req.Without)
	return cmd
}

func (a *app) withoutFlag(cmd *cobra.Command, leavers *[]string) {
	cmd.Flags().StringArrayVar(leavers, "without", nil,
		"with --amends, go on without this `PEER`, which has left or will leave; may be repeated")
	must(cmd.RegisterFlagCompletionFunc("without", a.completePeers))
}

func (a *app) printTerms(p *printer, r *ops.TermsReport) {
	switch {
	case r.Path != "" && r.Amendment != nil:
		p.linef("Wrote %s", r.Path)
		p.linef("Edit it, and then run: flyway propose --agreement-file <FILE>")
	case r.Path != "":
		p.linef("Wrote %s", r.Path)
		p.linef("Edit it, and then run: flyway propose <PEER>... --type agreement --title <TITLE> --body <TEXT> " +
			"--agreement-file <FILE>")
	case isTerminal(a.stdout):
		p.block("", r.Text)
	default:
		// This goes on to be a file, and an escape in it would change the terms.
		_, _ = io.WriteString(p.w, r.Text)
	}
}
