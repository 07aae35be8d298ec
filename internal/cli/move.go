package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/internal/ops"
)

func (a *app) moveCommand() *cobra.Command {
	var url string
	cmd := &cobra.Command{
		Use:   "move",
		Short: "Tell your peers that your repository has a new git URL",
		Long: `Record the new address in your signed profile, and send it to each peer that takes notices.
Your DID stays, and so does every record. Each peer's agenda then asks a person there to
recognize you at the new address. Move the repository, and point your origin at it, first.`,
		Example: "  flyway move --url git@codeberg.org:acme/ops.git",
		Args:    cobra.NoArgs,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, _ []string) error {
			r, err := s.Move(ctx, url)
			return present(a, printMoved, r, err)
		}),
	}
	cmd.Flags().StringVar(&url, "url", "", "the new git `URL`, as peers would clone it")
	must(cmd.MarkFlagRequired("url"))
	a.privateFlag(cmd, "allow-private-host")
	return cmd
}

func printMoved(p *printer, r *ops.MoveReport) {
	p.linef("Moved to %s", r.Address)
	for _, notice := range r.Told {
		if notice.Delivered {
			p.linef("  told %s", p.name(notice.To))
		}
	}
	if len(r.Untold) > 0 {
		p.linef("No notice can reach %s. Ask them to recognize you at the new address.", p.nameAll(r.Untold))
	}
	p.linef("If you are in a directory, put your entry right with: flyway card --add-to <FILE>")
	p.linef("To publish your records there, run: flyway sync --git")
}
