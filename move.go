package flyway

import (
	"context"
	"fmt"

	"github.com/murmurations-ai/flyway-go/internal/actions"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// Moved is what [Murmuration.Move] did.
type Moved struct {
	// Address is the git URL as it was recorded.
	Address string
	// Told has the notice to each peer, with the outcome of its delivery. [Murmuration.Sync] retries those that failed.
	Told []*Sent
	// Untold has the peers that take no notices, or to which we have no route. A person must tell them.
	Untold []DID
}

// Move records in our signed profile that our repository is now at gitURL, and tells our peers.
// Our DID stays, and so does every record. A peer goes by the new address once a person there has
// recognized us at it, which its agenda asks for. Repeating the call finishes one that was cut short.
//
// With an error, the result is nil if nothing was recorded.
func (m *Murmuration) Move(ctx context.Context, gitURL string) (*Moved, error) {
	address, err := git.ParseURL(gitURL, m.opts.Dir)
	if err != nil {
		return nil, err
	}
	if !remedy.IsPlainAddress(address) {
		return nil, fmt.Errorf("%w: peers will paste it into a shell, so it may hold no quotes, backslashes "+
			"or characters such as $ and &; write it as a URL, with those escaped as %%XX", git.ErrBadURL)
	}
	signer, err := m.signer(ctx)
	if err != nil {
		return nil, err
	}
	revision, err := actions.PublishAddress(ctx, m.records, signer, address)
	if err != nil {
		return nil, err
	}
	moved := &Moved{Address: address}
	sender, err := m.sender(ctx)
	if err != nil {
		return moved, err
	}
	var reachable []DID
	for _, peer := range sender.Trust.Listed() {
		takes, err := sender.Trust.TakesNotices(ctx, peer)
		if takes {
			takes, err = m.courier.HasRoute(ctx, peer, m.routes(nil))
		}
		switch {
		case err != nil:
			return moved, err
		case takes:
			reachable = append(reachable, peer)
		default:
			moved.Untold = append(moved.Untold, peer)
		}
	}
	notices, err := actions.AnnounceMove(ctx, sender, reachable, address, revision)
	moved.Told = m.deliver(ctx, notices, nil, nil)
	return moved, err
}
