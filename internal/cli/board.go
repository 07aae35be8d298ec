package cli

import (
	"bytes"
	"context"
	"time"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/report"
)

func (a *app) reportCommand() *cobra.Command {
	var out, within string
	cmd := &cobra.Command{
		Use:   "report --out FILE",
		Short: "Write one HTML page for a board to read",
		Long: `Write the agenda, the agreements, who is bound to whom and every conversation as one
HTML page in plain words. It has no script, makes no request, and suits a phone or paper.
It shows your dealings with every peer, so give it only to those who may read them all.`,
		Example: "  flyway report --out board.html\n  flyway report --within 90d --out -",
		Args:    cobra.NoArgs,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, _ []string) error {
			return a.writePage(ctx, s.Murmuration(), out, within)
		}),
	}
	cmd.Flags().StringVar(&out, "out", "", "the `FILE` to write, or - for standard output; it replaces only a report")
	cmd.Flags().StringVar(&within, "within", "",
		"how far the agenda looks ahead and back: a `SPAN` such as 30d, 2w, 3mo or 1y (default 30d)")
	required(cmd, "out")
	return cmd
}

// writePage writes the board's page to a file, or to standard output for "-".
func (a *app) writePage(ctx context.Context, m *flyway.Murmuration, out, within string) error {
	span, err := ops.ParseSpan(within, time.Now())
	if err != nil {
		return err
	}
	opts := &report.Options{Within: span}
	if ops.IsStdout(out) {
		if a.asJSON {
			return ops.Usagef("--json and --out - both need standard output; name a file")
		}
		return report.Write(ctx, a.stdout, m, opts)
	}
	var html bytes.Buffer
	if err := report.Write(ctx, &html, m, opts); err != nil {
		return err
	}
	path, err := a.workspace.WriteOutput(out, ops.FileKind{Name: "a report", Is: report.IsPage}, html.Bytes())
	if err != nil {
		return err
	}
	return emit(a, printSavedPage, savedPage{path, html.Len()})
}

type savedPage struct {
	Path  string `json:"path"`
	Bytes int    `json:"bytes"`
}

func printSavedPage(p *printer, r savedPage) { p.linef("Wrote %s. Open it in a browser.", r.Path) }
