package flyway

import (
	"context"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A Recipient is one of several peers in a step.
type Recipient struct {
	DID DID
	// Via carries this peer's signal, in place of [SendOptions].Via.
	Via transport.Transport
}

func didsOf(to []Recipient) []DID {
	ids := make([]DID, len(to))
	for i, r := range to {
		ids[i] = r.DID
	}
	return ids
}

// Exit leaves a peer, or a project, syndicate or agreement shared with it, and so
// closes the agreements in [Sent].Covers. Their other participants are told too, in
// [Sent].Others, each by its own route. It does not withdraw recognition.
func (m *Murmuration) Exit(ctx context.Context, to DID, e Exit, opts *SendOptions) (*Sent, error) {
	return m.Leave(ctx, []Recipient{{DID: to}}, e, opts)
}

// Leave is Exit for several peers. An exit from one agreement goes to all its
// participants, so to may then be empty.
func (m *Murmuration) Leave(ctx context.Context, to []Recipient, e Exit, opts *SendOptions) (*Sent, error) {
	return m.sendClosing(ctx, to, opts, func(box *inbox.Box, s sign.Signer) ([]*Signal, []string, error) {
		return box.Leave(ctx, s, didsOf(to), e)
	})
}

// Withdraw takes back our tension or proposal with this id, from every peer that
// got it. That also concedes a dispute, and closes final terms even if an accept is
// on its way; [Sent].Covers names them if all had signed. An amendment that has
// replaced an agreement can only be amended or left. to only says how to reach some
// of the peers; reason may be empty.
func (m *Murmuration) Withdraw(ctx context.Context, id, reason string, to []Recipient, opts *SendOptions) (*Sent, error) {
	return m.sendClosing(ctx, to, opts, func(box *inbox.Box, s sign.Signer) ([]*Signal, []string, error) {
		return box.Withdraw(ctx, s, id, reason)
	})
}

// sendClosing is sendAll for a step that may close agreements.
func (m *Murmuration) sendClosing(ctx context.Context, to []Recipient, opts *SendOptions, record func(*inbox.Box, sign.Signer) ([]*Signal, []string, error)) (*Sent, error) {
	var closed []string
	sent, err := m.sendAll(ctx, to, opts, func(box *inbox.Box, s sign.Signer) (signals []*Signal, err error) {
		signals, closed, err = record(box, s)
		return signals, err
	})
	if err != nil {
		return nil, err
	}
	sent.Covers = closed
	return sent, nil
}

// sendAll signs the signals of one step, all before any is delivered, and returns
// the first with the rest as its Others.
func (m *Murmuration) sendAll(ctx context.Context, to []Recipient, opts *SendOptions, record func(*inbox.Box, sign.Signer) ([]*Signal, error)) (*Sent, error) {
	signer, err := m.signer(ctx)
	if err != nil {
		return nil, err
	}
	signals, err := record(m.box.Once(orZero(opts).IdempotencyKey), signer)
	if err != nil {
		return nil, err
	}
	all := m.deliverAll(ctx, signals, to, opts)
	if len(all) > 1 {
		all[0].Others = all[1:]
	}
	return all[0], nil
}
