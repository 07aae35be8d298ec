package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/peers"
)

type discoverRequest struct {
	Query     string `json:"query,omitempty" jsonschema:"An exact DID, or text to find in names, capabilities and descriptions."`
	Directory string `json:"directoryUrl" jsonschema:"The directory's HTTPS address, or the path of its file."`
}

func (a *app) discoverCommand() *cobra.Command {
	var req discoverRequest
	cmd := &cobra.Command{
		Use:     "discover [query]",
		Short:   "Search a directory of murmurations",
		Long:    "Search a directory by DID, name, capability or description. A listing confers no trust.",
		Example: `  flyway discover research --directory https://example.org/murmurations.yaml`,
		RunE: a.action(func(ctx context.Context, args []string) (report, error) {
			req.Query = strings.Join(args, " ")
			return a.discover(ctx, req)
		}),
	}
	cmd.Flags().StringVar(&req.Directory, "directory", "", "the directory's `PATH-OR-URL`, or - for standard input")
	a.privateFlag(cmd, "allow-private-directory")
	required(cmd, "directory")
	return cmd
}

func (a *app) discover(ctx context.Context, req discoverRequest) (discoverReport, error) {
	directory, err := a.directory(ctx, req.Directory)
	if err != nil {
		return discoverReport{}, err
	}
	return discoverReport{req.Query, len(directory.Entries), list(directory.Search(req.Query)), list(directory.Issues)}, nil
}

// maxDirectory is the size past which [peers.ParseDirectory] refuses.
const maxDirectory = 5 << 20

func (a *app) directory(ctx context.Context, where string) (*peers.Directory, error) {
	if where == "-" {
		data, err := a.readUpTo(where, maxDirectory)
		if err != nil {
			return nil, err
		}
		return peers.ParseDirectory(data)
	}
	if !strings.Contains(where, "://") {
		where = a.path(where)
	}
	return peers.LoadDirectory(ctx, where, did.ResolveOptions{AllowPrivate: a.allowPrivate})
}

// list makes an empty list [] in JSON, not null.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

type discoverReport struct {
	Query   string          `json:"query"`
	Total   int             `json:"total"`
	Matches []peers.Listing `json:"matches"`
	Issues  []string        `json:"issues"`
}

func (r discoverReport) warnings() []string { return r.Issues }

func (r discoverReport) print(p *printer) {
	p.linef("Found %d of %s", len(r.Matches), count(r.Total, "murmuration"))
	for _, l := range r.Matches {
		p.linef("  - %s  %s", l.DID, l.Name)
		if len(l.Capabilities) > 0 {
			p.linef("      capabilities: %s", strings.Join(l.Capabilities, ", "))
		}
		p.block("      | ", l.Description)
	}
	if len(r.Matches) > 0 {
		p.linef("A listing confers no trust. To trust one, run: flyway recognize <DID>")
	}
}
