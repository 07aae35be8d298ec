package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/peers"
)

func (a *app) mendCommand() *cobra.Command {
	var opts flyway.MendOptions
	cmd := &cobra.Command{
		Use:   "mend",
		Short: "Resolve a merge, and restore or name damaged files",
		Long: `Resolve peers.yaml after a merge, and restore what can be derived: a key file that a commit
replaced from its spare, did.json from the key, an outbox file from its claim, an agreement's
file from its signals. Name every other damaged file, with a remedy.
Whatever is replaced is kept in flyway/archive/replaced.
The exit status is 1 while something is left that needs a person.`,
		Example: "  flyway mend --dry-run\n  flyway mend",
		Args:    cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) (report, error) {
			found, err := flyway.Mend(ctx, a.options(), &opts)
			switch {
			case errors.Is(err, peers.ErrNoIdentity):
				// Its usual remedy is this command.
				return nil, fmt.Errorf("no flyway identity is left in %s; go to the top of the murmuration's repository, "+
					"or restore .well-known/ and flyway/ from version control", a.path("."))
			case err != nil && found != nil && len(found.Repairs) > 0:
				return nil, errors.Join(err, a.emit(mendReport{found, opts.DryRun}))
			case err != nil:
				return nil, err
			}
			return mendReport{found, opts.DryRun}, nil
		}),
	}
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "say what would be done, and write nothing")
	return cmd
}

type mendReport struct {
	*flyway.Mending
	DryRun bool `json:"dryRun"`
}

func (r mendReport) failed() bool { return r.Left() > 0 }

func (r mendReport) warnings() []string { return r.Warnings }

func (r mendReport) print(p *printer) {
	if len(r.Repairs) == 0 {
		p.linef("Nothing to mend")
		return
	}
	done, verb := "mended", "Mended"
	if r.DryRun {
		done, verb = "would mend", "Would mend"
	}
	mended := map[string]bool{}
	for _, repair := range r.Repairs {
		label := "needs you"
		if repair.Mended {
			label, mended[repair.Path] = done, true
		}
		p.linef("  - %s  [%s]", inert(repair.Path), label)
		p.linef("      %s", inert(repair.Text))
	}
	p.linef("%s %s; %d left for you", verb, count(len(mended), "file"), r.Left())
}
