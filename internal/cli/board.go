package cli

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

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
	cmd.Flags().StringVar(&out, "out", "", "the `FILE` to write or replace, or - for standard output")
	cmd.Flags().StringVar(&within, "within", "",
		"how far the agenda looks ahead and back: a `SPAN` such as 30d or 2w (default 30d)")
	required(cmd, "out")
	return cmd
}

// writePage writes the board's page to a file, or to standard output for "-".
func (a *app) writePage(ctx context.Context, m *flyway.Murmuration, out, within string) error {
	span, err := ops.ParseSpan(within)
	if err != nil {
		return err
	}
	opts := &report.Options{Within: span}
	if out == "-" {
		if a.asJSON {
			return ops.Usagef("--json and --out - both need standard output; name a file")
		}
		return report.Write(ctx, a.stdout, m, opts)
	}
	var html bytes.Buffer
	if err := report.Write(ctx, &html, m, opts); err != nil {
		return err
	}
	path := a.workspace.Path(out)
	if err := a.savePage(path, html.Bytes()); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return emit(a, printSavedPage, savedPage{path, html.Len()})
}

type savedPage struct {
	Path  string `json:"path"`
	Bytes int    `json:"bytes"`
}

func printSavedPage(p *printer, r savedPage) { p.linef("Wrote %s. Open it in a browser.", r.Path) }

// savePage writes the file whole or not at all. One that it replaces keeps its mode.
func (a *app) savePage(path string, data []byte) error {
	mode := os.FileMode(0o666)
	if old, err := os.Stat(path); err == nil {
		if !old.Mode().IsRegular() {
			return errors.New("it is not a regular file; name one, or - for standard output")
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
		if a.holdsRecords(path) {
			return errors.New("it is among the murmuration's keys and records; name another file")
		}
		mode = old.Mode().Perm()
	}
	temporary := filepath.Join(filepath.Dir(path), ".report-"+rand.Text())
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return errors.Unwrap(err) // without the temporary name
	}
	defer func() { _ = os.Remove(f.Name()) }() // it is gone once renamed
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// holdsRecords reports whether a path without symlinks is our key or may be a record.
func (a *app) holdsRecords(path string) bool {
	w := &a.workspace
	for _, place := range []string{w.Path("flyway"), w.Path(".well-known"), w.KeyPath()} {
		resolved, err := filepath.EvalSymlinks(place)
		if err != nil {
			continue
		}
		if rel, err := filepath.Rel(resolved, path); err == nil && filepath.IsLocal(rel) {
			return filepath.Ext(path) != ".html"
		}
	}
	return false
}
