package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/rules"
)

// This file verifies what a proposal builds on: its earlier stages, and the tension that they grew from.

// A proposalCopy is a proposal as it goes to one peer.
type proposalCopy struct {
	to   did.DID
	body envelope.Proposal
	refs envelope.Refs
	// previous is its last stage before this, and tension what it grew from. Either may be nil.
	previous, tension *gate.Signal
}

func (c proposalCopy) repeatedBy(earlier *gate.Signal) bool {
	return earlier.To == c.to && earlier.Refs == c.refs && rules.SameProposal(earlier, c.body)
}

// planCopies returns each peer's copy of a proposal. tension may be nil.
func planCopies(
	ctx context.Context, v records.View, to []did.DID, tension *gate.Signal, p envelope.Proposal,
) (copies []proposalCopy, err error) {
	if tension != nil {
		if tension, err = promotable(ctx, v, tension, to); err != nil {
			return nil, err
		}
	}
	if err := rules.CheckRecipients(to); err != nil {
		return nil, err
	}
	for _, peer := range to {
		if _, err := v.Trust.Peer(ctx, peer); err != nil {
			return nil, err
		}
	}
	previousIDs, err := previousCopies(ctx, v, to, p.PreviousStageID)
	if err != nil {
		return nil, err
	}
	for _, peer := range to {
		c := proposalCopy{to: peer, body: p}
		c.body.PreviousStageID = previousIDs[peer]
		if tension != nil && tension.Peer() == peer {
			c.tension = tension
		}
		if err := c.link(ctx, v); err != nil {
			return nil, err
		}
		copies = append(copies, c)
	}
	return copies, nil
}

// promotable verifies a tension that a proposal to some peers is to grow from.
func promotable(ctx context.Context, v records.View, tension *gate.Signal, to []did.DID) (*gate.Signal, error) {
	tension, err := v.Rejudge(ctx, tension, records.Valid)
	if err != nil {
		return nil, err
	}
	if tension.Kind != envelope.KindTension {
		return nil, fmt.Errorf("%w: only a tension can be promoted, and %s is of the kind %s",
			inbox.ErrNotAllowed, tension.ID, tension.Kind)
	}
	named, err := tensionNamed(ctx, v, tension.Peer(), tension.ID)
	if err != nil {
		return nil, err
	}
	return tension, rules.CheckPromotion(tension, named, to)
}

// previousCopies returns the id of each peer's copy of the earlier stage with this id. A
// peer that joins the round now has none.
func previousCopies(ctx context.Context, v records.View, to []did.DID, id string) (map[did.DID]string, error) {
	if id == "" || len(to) == 1 {
		return map[did.DID]string{to[0]: id}, nil
	}
	for _, peer := range to {
		stage, err := ourProposal(ctx, v, peer, id)
		if errors.Is(err, inbox.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, records.Stale(envelope.KindProposal, id, err)
		}
		g, err := ledger.Read(ctx, v, ledger.About(stage))
		if err != nil {
			return nil, err
		}
		ids := map[did.DID]string{peer: id}
		for _, c := range g.Subject(stage).Round {
			ids[c.Peer] = c.ProposalID
		}
		return ids, nil
	}
	return nil, fmt.Errorf("%w: an earlier stage must be a proposal of ours to one of the peers, and %s is not",
		inbox.ErrNotFound, record.Quote(id))
}

// link verifies the copy's earlier stages, takes over their tension, and sets its refs.
func (c *proposalCopy) link(ctx context.Context, v records.View) (err error) {
	if c.previous, err = verifyStages(ctx, v, c.to, c.body.PreviousStageID); err != nil {
		return err
	}
	if c.previous != nil {
		if err := rules.CheckNextStage(c.previous, c.body, c.tension); err != nil {
			return err
		}
		if id := c.previous.Refs.TensionID; id != "" {
			if c.tension, err = tensionNamed(ctx, v, c.to, id); err != nil {
				return err
			}
		}
	}
	c.refs.ProposalID = c.body.PreviousStageID
	if c.tension != nil {
		c.refs.TensionID = c.tension.ID
	}
	c.refs.InReplyTo = cmp.Or(c.refs.ProposalID, c.refs.TensionID)
	return nil
}

// verifyStages verifies our proposal to a peer with this id, and every stage before it. It
// returns that proposal, or nil if the id is empty.
func verifyStages(ctx context.Context, v records.View, to did.DID, id string) (last *gate.Signal, _ error) {
	seen := map[string]bool{}
	for id != "" {
		if seen[id] {
			return nil, fmt.Errorf("%w: the earlier stages form a cycle at %s", inbox.ErrNotAllowed, id)
		}
		seen[id] = true
		stage, err := ourProposal(ctx, v, to, id)
		if errors.Is(err, inbox.ErrNotFound) {
			return nil, fmt.Errorf("an earlier stage must be a proposal of ours to %s: %w", to, err)
		} else if err != nil {
			return nil, records.Stale(envelope.KindProposal, id, err)
		}
		last = cmp.Or(last, stage)
		id = stage.PreviousStage()
	}
	return last, nil
}
