package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Propose signs a proposal to a recognized peer, and writes it to the outbox.
// Every earlier stage, and the tension that they grew from, is verified first. A
// final agreement is co-signed, unless its id is taken: [ErrAgreementExists].
func (b *Box) Propose(ctx context.Context, signer sign.Signer, to did.DID, p envelope.Proposal) (*Signal, error) {
	return only(b.ProposeToAll(ctx, signer, []did.DID{to}, nil, p))
}

// Promote is Propose for a proposal that grows from a tension, ours or the peer's.
func (b *Box) Promote(ctx context.Context, signer sign.Signer, tension *Signal, p envelope.Proposal) (*Signal, error) {
	if tension == nil {
		tension = &Signal{} // which is refused
	}
	return only(b.ProposeToAll(ctx, signer, []did.DID{tension.Peer()}, tension, p))
}

func only(signals []*Signal, err error) (*Signal, error) {
	if err != nil {
		return nil, err
	}
	return signals[0], nil
}

// A proposalCopy is a proposal as it goes to one peer.
type proposalCopy struct {
	to                did.DID
	body              envelope.Proposal
	refs              envelope.Refs
	previous, tension *gate.Signal
}

// copyFor verifies what a proposal to one peer builds on. tension may be nil.
func (s *sender) copyFor(ctx context.Context, to did.DID, p envelope.Proposal, tension *gate.Signal) (proposalCopy, error) {
	c := proposalCopy{to: to, body: p, tension: tension}
	var err error
	if c.previous, err = s.previousStage(ctx, to, p); err != nil {
		return c, err
	}
	if c.previous != nil && c.previous.Refs.TensionID != "" {
		carried := c.previous.Refs.TensionID
		if tension != nil && tension.ID != carried {
			return c, fmt.Errorf("%w: the previous stage grew from the tension %s, not %s", ErrNotAllowed, carried, tension.ID)
		}
		if c.tension, err = s.tensionNamed(ctx, to, carried); err != nil {
			return c, err
		}
	}
	if c.refs.ProposalID = p.PreviousStageID; c.tension != nil {
		c.refs.TensionID = c.tension.ID
	}
	c.refs.InReplyTo = cmp.Or(c.refs.ProposalID, c.refs.TensionID)
	return c, nil
}

// promotable verifies a tension that a proposal is to grow from.
func (s *sender) promotable(ctx context.Context, held *Signal) (*gate.Signal, error) {
	tension, err := s.again(ctx, held, valid)
	if err != nil {
		return nil, err
	}
	if tension.Kind != envelope.KindTension {
		return nil, fmt.Errorf("%w: only a tension can be promoted, and %s is of the kind %s", ErrNotAllowed, tension.ID, tension.Kind)
	}
	// Refs hold only the id, which both sides take to mean the proposer's own tension.
	if named, err := s.tensionNamed(ctx, tension.Peer(), tension.ID); err != nil {
		return nil, err
	} else if named.Ours() != tension.Ours() {
		return nil, fmt.Errorf("%w: a tension of ours also has the id %s, so the proposal would seem to grow from that; propose without promoting",
			ErrNotAllowed, tension.ID)
	}
	return tension, nil
}

// previousStage verifies the whole chain behind p, and returns its last link.
func (s *sender) previousStage(ctx context.Context, to did.DID, p envelope.Proposal) (*gate.Signal, error) {
	var last *gate.Signal
	seen := map[string]bool{}
	for id := p.PreviousStageID; id != ""; {
		if seen[id] {
			return nil, fmt.Errorf("%w: the earlier stages form a cycle at %s", ErrNotAllowed, id)
		}
		seen[id] = true
		stage, err := valid(s.gate.Load(ctx, layout.Outbox, to, id, envelope.KindProposal))
		if errors.Is(err, ErrNotFound) {
			return nil, fmt.Errorf("an earlier stage must be a proposal of ours to %s: %w", to, err)
		}
		if err != nil {
			return nil, stale(envelope.KindProposal, id, err)
		}
		last, id = cmp.Or(last, stage), stage.PreviousStage()
	}
	if last == nil {
		return nil, nil
	}
	before, _ := last.Body.(envelope.Proposal)
	next, allowed := cmp.Or(p.Stage, envelope.StageFinal), before.Stage.Next()
	if allowed == nil {
		return nil, fmt.Errorf("%w: %s is final, and no stage follows that; make a new proposal", ErrNotAllowed, last.ID)
	}
	if !slices.Contains(allowed, next) {
		return nil, fmt.Errorf("%w: after the stage %s comes %s, not %s", ErrNotAllowed, before.Stage, record.Choices(allowed), record.Quote(string(next)))
	}
	return last, nil
}

// Repeats reports whether the signal is a proposal that says what p says, apart from
// what is filled in when one is sent, and from its place in a chain of stages.
func (s *Signal) Repeats(p envelope.Proposal) bool {
	e, ok := s.gated.Body.(envelope.Proposal)
	if deadline, typed := record.NormalizeTime(p.Deadline); typed {
		p.Deadline = deadline
	}
	sameRequirement := func(a, b envelope.Requirement) bool {
		return a.ID == b.ID && a.Description == b.Description && a.MustOrShould == b.MustOrShould && a.Rationale == b.Rationale
	}
	return ok && !s.Envelope().Concludes() && e.Type == p.Type && e.Title == p.Title && e.Body == p.Body && e.Deadline == p.Deadline &&
		e.Stage == cmp.Or(p.Stage, envelope.StageFinal) && slices.EqualFunc(e.Requirements, p.Requirements, sameRequirement) &&
		(e.Agreement == nil) == (p.Agreement == nil) && (e.Agreement == nil || p.Agreement.WereSentAs(e.Agreement))
}
