package offer

import (
	"context"
	"errors"

	"github.com/murmurations-ai/flyway-go/internal/approvals"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/people"
)

// judgeApproval judges a file that is added under flyway/approvals. A board member's clone has
// no key to seal it with, but an approval proves itself under the rule that the base publishes.
func (r *Review) judgeApproval(ctx context.Context, name string) (FileResult, error) {
	refused := FileResult{Path: name, Code: "not-an-approval", Detail: "its name is not that of an approval for our key"}
	file, problem, err := r.locate(ctx, name)
	switch {
	case err != nil:
		return FileResult{}, err
	case problem != nil:
		return FileResult{Path: name, Code: problem.Code, Detail: problem.Detail}, nil
	case file.Mode != plainFile:
		refused.Detail = "it is not a plain file"
		return refused, nil
	}
	data, err := r.Objects.Blob(ctx, file, limits.Approval)
	if err != nil && !errors.Is(err, ErrTooLarge) {
		return FileResult{}, err
	}
	owner, err := r.owner(ctx)
	if err != nil {
		return FileResult{}, err
	}
	// The name holds only a hash of the act.
	for _, act := range []people.Act{people.CoSign, people.Propose, people.Accept, people.Entry, people.End} {
		of := people.Statement{Act: act, KeyID: owner.Key().ID, Digest: layout.ApprovedDigest(name)}
		if approval := approvals.FromFile(of, data); approvals.Name(approval) == name {
			by, fault := owner.Rule().Verify(approval)
			if fault == nil {
				return FileResult{Path: name, Valid: true, ApprovedBy: by}, nil
			}
			refused.Detail = fault.Error()
		}
	}
	return refused, nil
}
