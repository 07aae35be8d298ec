package flyway

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/transport"
)

// Status sums a murmuration up.
type Status struct {
	Identity *peers.Identity
	// ProfileDue is whether we lack a signed profile that asks peers for notices. Once
	// every clone and replica is upgraded, calling [Init] again publishes it.
	ProfileDue bool
	// Peers has the recognitions that hold.
	Peers []peers.Peer
	// Agreements has every agreement file, valid or not: go by EffectiveState.
	Agreements []inbox.Agreement
	// Verified and Flagged count the inbox's files that pass and fail the gate.
	Verified, Flagged int
	// Held and Disowned count those among Flagged that are history, and no fault.
	Held, Disowned int
	// Outbox counts the signals that we sent, by how far they got.
	Outbox map[transport.State]int
	// Issues describes each recognition and outbox file that does not verify, and
	// each peer that is listed though we may have withdrawn from it.
	Issues []string
}

// Status verifies everything on file, offline, and sums it up.
func (m *Murmuration) Status(ctx context.Context) (*Status, error) {
	trust, err := m.registry.Load(ctx)
	if err != nil {
		return nil, err
	}
	takes, err := trust.TakesNotices(ctx, trust.Self().DID())
	if err != nil {
		return nil, err
	}
	s := &Status{Identity: trust.Self(), ProfileDue: !takes, Outbox: map[transport.State]int{}}
	for _, id := range trust.Listed() {
		switch peer, err := trust.Peer(ctx, id); {
		case err == nil:
			s.Peers = append(s.Peers, peer)
		case errors.Is(err, peers.ErrUnrecognized): // withdrawn, and listed again by a merge
		case errors.Is(err, peers.ErrBadRecognition):
			s.Issues = append(s.Issues, err.Error())
		default:
			return nil, err
		}
	}
	doubts, err := trust.Doubts(ctx)
	if err != nil {
		return nil, err
	}
	for _, d := range doubts {
		s.Issues = append(s.Issues, d.Text)
	}
	for r, err := range m.Check(ctx, Filter{}) {
		switch {
		case err != nil:
			return nil, err
		case r.Signal != nil:
			s.Verified++
		case r.Faulty():
			s.Flagged++
		case r.Standing == sign.Held:
			s.Flagged, s.Held = s.Flagged+1, s.Held+1
		default:
			s.Flagged, s.Disowned = s.Flagged+1, s.Disowned+1
		}
	}
	for d, err := range m.Outbox(ctx, Filter{}) {
		switch {
		case err != nil:
			return nil, err
		case d.Signal != nil && d.Signal.Kind() == envelope.KindNotice && d.Receipt.State == transport.Recorded:
			// Sync keeps trying it, so it needs no person.
		case d.Signal != nil:
			s.Outbox[d.Receipt.State]++
		case inbox.Result{Refusal: d.Refusal, Standing: d.Refusal.Standing}.Faulty():
			s.Issues = append(s.Issues, fmt.Sprintf("%s: %v", d.Path, d.Refusal))
		}
	}
	if s.Agreements, err = m.box.Agreements(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// Outbox yields the signals that we sent, each with how far it has got. Those
// in the state [transport.Recorded] are the ones to resend.
func (m *Murmuration) Outbox(ctx context.Context, f Filter) iter.Seq2[transport.Delivery, error] {
	return m.courier.Deliveries(ctx, f)
}
