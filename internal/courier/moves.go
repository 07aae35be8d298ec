package courier

import (
	"context"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/transport"
)

// This file has waiting signals follow a peer that we have recognized at a new git URL.

// gitURLs has the peers' git URLs that one listing has looked up so far.
type gitURLs map[did.DID]string

// followMove returns a signal's receipt as it stands at its recipient's present address.
func (c *Courier) followMove(
	ctx context.Context, s *inbox.Signal, r transport.Receipt, urls gitURLs,
) (transport.Receipt, error) {
	if !receipt.Waits(r) {
		return r, nil
	}
	if _, known := urls[s.To()]; !known {
		trust, err := c.records.Registry().Load(ctx)
		if err != nil {
			return r, err
		}
		if urls[s.To()], err = ledger.GitURLOf(ctx, trust, s.To()); err != nil {
			return r, err
		}
	}
	return receipt.At(r, urls[s.To()]), nil
}

// takesNewURL reports whether a signal leaves its stored route for its recipient's new git URL.
// One that others could read already does. Any other may be private, so it follows the rule
// for a lost route: never to GitHub, and not if its sender had passed a git URL over.
func (c *Courier) takesNewURL(ctx context.Context, r Routes, q routing) (bool, error) {
	switch was := q.stored.transport; {
	case !q.moved, r.Git == nil, named(r.Default, was), q.to.takesPullRequestsAtURL():
		return false, nil
	case named(r.Git, was), named(r.GitHub, was):
		return true, nil
	case q.to.gitIsOnGitHub():
		return false, nil
	}
	private, err := c.hasMark(ctx, layout.PrivateMark(q.to.did, q.signal.ID()))
	return !private && err == nil, err
}
