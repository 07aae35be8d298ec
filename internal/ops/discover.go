package ops

import (
	"context"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/peers"
)

// A DiscoverRequest is the input of [Workspace.Discover].
type DiscoverRequest struct {
	Query     string `json:"query,omitempty" jsonschema:"An exact DID, or text to find in names, capabilities and descriptions."`
	Directory string `json:"directoryUrl" jsonschema:"The directory's HTTPS address, or the path of its file."`
}

// A DiscoverReport has the listings that match, out of Total in the directory.
type DiscoverReport struct {
	Query   string          `json:"query"`
	Total   int             `json:"total"`
	Matches []peers.Listing `json:"matches"`
	Issues  []string        `json:"issues"`
	// Fingerprint is that of the whole directory, whatever the query.
	Fingerprint string `json:"directoryFingerprint"`
}

// AllWarnings implements [Warner].
func (r *DiscoverReport) AllWarnings() []string { return r.Issues }

// Discover searches a directory of murmurations.
func (w *Workspace) Discover(ctx context.Context, req DiscoverRequest) (*DiscoverReport, error) {
	directory, err := w.loadDirectory(ctx, req.Directory)
	if err != nil {
		return nil, err
	}
	fingerprint, err := directoryFingerprint(directory)
	if err != nil {
		return nil, err
	}
	return &DiscoverReport{
		Query:   req.Query,
		Total:   len(directory.Entries),
		Matches: List(directory.Search(req.Query)),
		Issues:  List(directory.Issues),

		Fingerprint: fingerprint,
	}, nil
}

// maxDirectory is the size past which [peers.ParseDirectory] refuses.
const maxDirectory = 5 << 20

// loadDirectory reads from a URL, a file, or standard input for "-".
func (w *Workspace) loadDirectory(ctx context.Context, where string) (*peers.Directory, error) {
	if where == "-" {
		data, err := w.readUpTo(where, maxDirectory)
		if err != nil {
			return nil, err
		}
		return peers.ParseDirectory(data)
	}
	if !strings.Contains(where, "://") {
		where = w.Path(where)
	}
	return peers.LoadDirectory(ctx, where, did.ResolveOptions{AllowPrivate: w.AllowPrivate})
}
