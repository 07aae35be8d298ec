// Package actions does each thing that a murmuration can sign or write down.
//
// Every action takes the same steps. It verifies what it builds on, reads the records that
// bear on it through package ledger, asks package rules, and has package outbox sign. Nothing
// here delivers: that is the courier's job, once the outbox is written.
package actions

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/rules"
)

// Signed is what one action has put in the outbox.
type Signed struct {
	// Signals has the signal that was asked for, or one for each recipient.
	Signals []*gate.Signal
	// Withdrew has the withdrawals that had to go first, to make way for the first signal.
	Withdrew []*gate.Signal
	// Closed has the ids of the agreements that the signals closed.
	Closed []string
	// Warnings has those that depend on our signer. [Warnings] finds the rest.
	Warnings []string
}

func one(signal *gate.Signal, err error) (Signed, error) {
	if err != nil {
		return Signed{}, err
	}
	return Signed{Signals: []*gate.Signal{signal}}, nil
}

// Tension raises a tension with a recognized peer.
func Tension(ctx context.Context, s *outbox.Sender, to did.DID, t envelope.Tension) (Signed, error) {
	return one(s.Tension(ctx, to, t, envelope.Refs{}, nil))
}

// FollowUp answers a peer's response to our tension with another tension, in the same thread.
func FollowUp(ctx context.Context, s *outbox.Sender, response *gate.Signal, t envelope.Tension) (Signed, error) {
	response, err := peersSignal(ctx, s.View, response)
	if err != nil {
		return Signed{}, err
	}
	if err := rules.CheckFollowUp(response); err != nil {
		return Signed{}, err
	}
	first, err := s.Gate.Subject(ctx, response)
	if err != nil {
		return Signed{}, err
	}
	if id := first.Refs.TensionID; id != "" {
		if first, err = tensionNamed(ctx, s.View, response.From, id); err != nil {
			return Signed{}, err
		}
	}
	refs := envelope.Refs{TensionID: first.ID, InReplyTo: response.ID}
	return one(s.Tension(ctx, response.From, t, refs, response))
}

// peersSignal verifies anew a signal that we are about to answer.
func peersSignal(ctx context.Context, v records.View, signal *gate.Signal) (*gate.Signal, error) {
	signal, err := v.Rejudge(ctx, signal, records.Valid)
	if err != nil {
		return nil, err
	}
	return signal, rules.CheckTheirs(signal)
}

// tensionNamed returns our tension to a peer with this id, or else the peer's.
func tensionNamed(ctx context.Context, v records.View, peer did.DID, id string) (*gate.Signal, error) {
	for _, side := range []layout.Side{layout.Outbox, layout.Inbox} {
		tension, err := records.Valid(v.Gate.Load(ctx, side, peer, id, envelope.KindTension))
		if !errors.Is(err, inbox.ErrNotFound) {
			return tension, records.Stale(envelope.KindTension, id, err)
		}
	}
	return nil, fmt.Errorf("%w: the thread's tension, %s, is in neither the inbox nor the outbox",
		inbox.ErrNotFound, id)
}

// ourProposal returns our valid proposal to a peer with this id.
func ourProposal(ctx context.Context, v records.View, to did.DID, id string) (*gate.Signal, error) {
	return records.Valid(v.Gate.Load(ctx, layout.Outbox, to, id, envelope.KindProposal))
}

// sentBy returns the signals in the claims that have reached the outbox. Some may be nil.
// The index may not know of them yet, so they are added to whatever is read.
func sentBy(claims []outbox.Claim) (all []*gate.Signal) {
	for _, c := range claims {
		all = append(all, c.Sent())
	}
	return all
}
