package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/internal/ops"
)

func (a *app) cardCommand() *cobra.Command {
	var req ops.CardRequest
	cmd := &cobra.Command{
		Use:   "card",
		Short: "Print your entry for a directory, or add it to one",
		Long: `Print your entry for a directory: your DID, name, git or inbox URL, and fingerprint.
With --add-to, add or update it in a YAML or JSON file, which is made if it is missing.
Once all have added theirs, each member runs recognize --directory.`,
		Example: `  flyway card --add-to ../federation.yaml
  flyway card --url https://git.example.org/acme/ops.git`,
		Args: cobra.NoArgs,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, _ []string) error {
			r, err := s.Card(ctx, req)
			return present(a, printCard, r, err)
		}),
	}
	cmd.Flags().StringVar(&req.AddTo, "add-to", "", "the directory's `FILE`")
	cmd.Flags().StringVar(&req.URL, "url", "", "the git `URL` at which peers reach you (default: the origin's)")
	return cmd
}

func printCard(p *printer, r *ops.CardReport) {
	if r.File == "" {
		p.block("", string(r.YAML()))
		return
	}
	if r.Changed {
		p.linef("Wrote our entry to %s, which lists %s", r.File, ops.Count(r.Total, "murmuration"))
	} else {
		p.linef("Our entry is up to date in %s, which lists %s", r.File, ops.Count(r.Total, "murmuration"))
	}
	p.block("  ", string(r.YAML()))
	printDirectoryFingerprint(p, r.Fingerprint)
	p.linef("It changes with each new card. Once all are in, run: flyway recognize --directory <FILE>")
}

func printDirectoryFingerprint(p *printer, fingerprint string) {
	p.linef("Directory fingerprint: %s", fingerprint)
}

// printListed prints a field of a directory's entry, unless it is empty.
func printListed(p *printer, label, value string) {
	if value != "" {
		p.linef("      %-12s %s", label+":", value)
	}
}

func printMeeting(p *printer, r *ops.MeetReport) {
	verb := "Recognized"
	if r.DryRun {
		verb = "Would recognize"
	}
	labels := map[ops.MeetOutcome]string{
		ops.MetNew: verb, ops.MetBefore: "Already recognized", ops.MetOurselves: "Our own entry is",
		ops.MetWithdrawn: "Skipped", ops.MetSkipped: "Skipped",
	}
	for _, m := range r.Members {
		p.linef("%s %s  %s", labels[m.Outcome], m.DID, m.Name)
		if m.Outcome == ops.MetNew || m.Outcome == ops.MetOurselves {
			printListed(p, "fingerprint", m.Fingerprint)
			printListed(p, "git", m.GitURL)
			printListed(p, "inbox", m.InboxURL)
		}
		if m.Outcome == ops.MetNew && !m.Since.IsZero() {
			printListed(p, "since", ops.Timestamp(m.Since))
		}
		for _, finding := range m.Findings {
			p.linef("      %s", finding.Issue)
			p.linef("      %s", finding.Remedy)
		}
	}
	for _, issue := range r.Issues {
		p.linef("Not read, until the directory is corrected: %s", issue)
	}
	if r.Count(ops.MetOurselves) == 0 {
		p.linef("The directory has no good entry for us. To write one, run: flyway card --add-to <FILE>")
	}
	p.linef("%s %s; %d already recognized, %d skipped", verb, ops.Count(r.Count(ops.MetNew), "peer"),
		r.Count(ops.MetBefore), r.Count(ops.MetSkipped)+r.Count(ops.MetWithdrawn))
	printDirectoryFingerprint(p, r.Fingerprint)
	if !r.Compared {
		p.linef("Compare it with the other members by some other channel.")
	}
	if r.DryRun {
		p.linef("Nothing was changed.")
	}
}
