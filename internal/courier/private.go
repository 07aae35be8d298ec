package courier

import (
	"context"
	"errors"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/transport"
)

// PrivateRoute returns the transport that a new signal to a recognized peer would take if there
// were none that others may read. It returns nil if that leaves no route.
func (c *Courier) PrivateRoute(ctx context.Context, to did.DID, routes Routes) (transport.Transport, error) {
	peer, err := c.recipient(ctx, to, false)
	if err != nil {
		return nil, err
	}
	private := Routes{Inbox: routes.Inbox}
	if routes.Default != nil && !routes.public(routes.Default) {
		private.Default = routes.Default
	}
	via, err := c.pickRoute(ctx, private, routing{to: peer, isNew: true})
	if errors.Is(err, transport.ErrNoRoute) {
		return nil, nil
	}
	return via, err
}
