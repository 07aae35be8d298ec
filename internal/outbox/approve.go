package outbox

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/drafts"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/wire"
	"github.com/murmurations-ai/flyway-go/people"
)

// Under a rule, an action takes one more step before it signs anything that binds or ends. It
// stops there, unless it was made from a draft that people have approved.

// NewKeyless returns a sender that signs and writes nothing. An action gets as far with it as it
// can: to a [drafts.Need], to signals that were sent before, or else to the error noKey.
func NewKeyless(ctx context.Context, r *records.Records, noKey error, idempotencyKey string) (*Sender, error) {
	if err := checkKey(idempotencyKey); err != nil {
		return nil, err
	}
	v, err := r.Current(ctx)
	return &Sender{View: v, noKey: noKey, callKey: idempotencyKey, key: idempotencyKey}, err
}

func (s *Sender) keyless() bool { return s.noKey != nil }

// approval is the draft that a sender's call is made from, if any.
type approval struct {
	draft *drafts.Draft
	// approvals are those of the draft's statement, if there are enough.
	approvals []people.Approval
	// reached is whether the action has come to that statement.
	reached bool
}

// From has the sender make the call of a draft. approvals is nil unless there are enough.
func (s *Sender) From(d *drafts.Draft, approvals []people.Approval) {
	s.approval = approval{draft: d, approvals: approvals}
}

// UnderRule reports whether our people have to approve what binds us.
func (s *Sender) UnderRule() bool { return s.Trust.Self().Rule() != nil }

// Approved returns the approvals of what an action is about to sign, or else the need as its
// error. The action gives the statement's act and, except for an ending, its digest.
func (s *Sender) Approved(need *drafts.Need) ([]people.Approval, error) {
	if !s.UnderRule() {
		return nil, nil
	}
	need.InForce, need.Statement.KeyID = s.Trust.Self().Rule(), s.Trust.Self().Key().ID
	if need.Statement.Act == people.End {
		if err := need.FixEnding(s.approval.draft, s.Now()); err != nil {
			return nil, err
		}
	}
	if s.approval.approvals == nil || need.Statement != s.approval.draft.Statement {
		return nil, need
	}
	s.approval.reached = true
	return s.approval.approvals, nil
}

// WithApprovals is [Sender.Approved] for a signal that carries its approvals, and returns its draft
// with them. It first checks that the signer can take that, and any others that will carry the same.
func (s *Sender) WithApprovals(
	ctx context.Context, need *drafts.Need, d envelope.Draft, others ...envelope.Draft,
) (envelope.Draft, error) {
	approvals, err := s.Approved(need)
	fewest := approvals[:min(len(approvals), need.InForce.Required())]
	if errors.Is(err, need) {
		fewest = carried.Longest(need.InForce, need.Statement)
	}
	for _, each := range append(others, d) {
		if err := s.CheckFit(ctx, wire.Approved(each, fewest)); err != nil {
			if TooLong(err) && len(fewest) > 0 {
				err = fmt.Errorf("with room for the approvals of %d of our people, %w", len(fewest), err)
			}
			return d, err
		}
	}
	if len(approvals) > len(fewest) && TooLong(s.CheckFit(ctx, wire.Approved(d, approvals))) {
		approvals = fewest
	}
	return wire.Approved(d, approvals), err
}

// checkReached keeps a draft, which anyone may have written, from having anything else signed.
func (a approval) checkReached() error {
	if a.draft != nil && !a.reached {
		return errors.New("the draft asks for something that its approvals are not for")
	}
	return nil
}
