package courier

import (
	"context"
	"errors"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A draft waits for days, and may be sent from another clone. So, like a receipt, it keeps only
// the name of the transport that was asked for.

// Remember returns the name under which [Courier.Recall] finds a transport for a peer.
func (c *Courier) Remember(ctx context.Context, peer did.DID, via transport.Transport) (string, error) {
	if folder := folderOf(via); folder != "" {
		return via.Name(), c.SetFolder(ctx, peer, folder)
	}
	return via.Name(), nil
}

// Recall returns the transport with a name. If this clone has none, it returns one that fails,
// so that a signal which was meant to be private never takes another way unasked.
func (c *Courier) Recall(ctx context.Context, r Routes, peer did.DID, name string) (transport.Transport, error) {
	via, err := c.storedRoute(ctx, r, routing{to: recipient{did: peer}, stored: route{transport: name}})
	if errors.Is(err, transport.ErrNoRoute) {
		return unavailable{name, err}, nil
	}
	return via, err
}

type unavailable struct {
	name string
	why  error
}

func (u unavailable) Name() string { return u.name }

func (u unavailable) Deliver(context.Context, transport.Parcel) (transport.Receipt, error) {
	return transport.Receipt{}, u.why
}
