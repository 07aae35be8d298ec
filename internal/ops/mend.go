package ops

import (
	"context"
	"errors"
	"fmt"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/peers"
)

// A MendReport lists the damaged files, mended or not.
type MendReport struct {
	*flyway.Mending
	DryRun bool `json:"dryRun"`
}

// Failed reports whether something is left that needs a person.
func (r *MendReport) Failed() bool { return r.Left() > 0 }

// AllWarnings implements [Warner].
func (r *MendReport) AllWarnings() []string { return r.Warnings }

// Mend resolves a merge, and restores or names damaged files. If it fails after
// finding some, it returns their report along with the error.
func (w *Workspace) Mend(ctx context.Context, req flyway.MendOptions) (*MendReport, error) {
	found, err := flyway.Mend(ctx, w.options(), &req)
	if errors.Is(err, peers.ErrNoIdentity) {
		// The usual remedy for that error is to run mend, so give another error.
		return nil, fmt.Errorf("no flyway identity is left in %s; go to the top of the murmuration's repository, "+
			"or restore .well-known/ and flyway/ from version control", w.Path("."))
	}
	if err != nil && (found == nil || len(found.Repairs) == 0) {
		return nil, err
	}
	return &MendReport{found, req.DryRun}, err
}
