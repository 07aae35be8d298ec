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
	// each peer that is listed though we may have unrecognized it.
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
	if err := s.addPeers(ctx, trust); err != nil {
		return nil, err
	}
	if err := s.countInbox(m.Check(ctx, Filter{})); err != nil {
		return nil, err
	}
	if err := s.countOutbox(m.Outbox(ctx, Filter{})); err != nil {
		return nil, err
	}
	if s.Agreements, err = m.Agreements(ctx, inbox.AgreementFilter{}); err != nil {
		return nil, err
	}
	return s, nil
}

// addPeers adds the recognitions that hold to Peers, and the rest to Issues.
func (s *Status) addPeers(ctx context.Context, trust *peers.Trust) error {
	for _, id := range trust.Listed() {
		switch peer, err := trust.Peer(ctx, id); {
		case err == nil:
			s.Peers = append(s.Peers, peer)
		case errors.Is(err, peers.ErrUnrecognized): // unrecognized, and listed again by a merge
		case errors.Is(err, peers.ErrBadRecognition):
			s.Issues = append(s.Issues, err.Error())
		default:
			return err
		}
	}
	doubts, err := trust.Doubts(ctx)
	if err != nil {
		return err
	}
	for _, d := range doubts {
		s.Issues = append(s.Issues, d.Text)
	}
	return nil
}

func (s *Status) countInbox(results iter.Seq2[inbox.Result, error]) error {
	for r, err := range results {
		switch {
		case err != nil:
			return err
		case r.Signal != nil:
			s.Verified++
		case r.Faulty():
			s.Flagged++
		case r.Standing == sign.Held:
			s.Flagged++
			s.Held++
		default:
			s.Flagged++
			s.Disowned++
		}
	}
	return nil
}

// countOutbox counts our signals by state, apart from notices that have not left, and adds
// the faulty files to Issues.
func (s *Status) countOutbox(deliveries iter.Seq2[transport.Delivery, error]) error {
	for d, err := range deliveries {
		switch {
		case err != nil:
			return err
		case d.Signal != nil && d.Signal.Kind() == envelope.KindNotice && d.Receipt.State == transport.Recorded:
			// Sync keeps trying it, so it needs no person.
		case d.Signal != nil:
			s.Outbox[d.Receipt.State]++
		case d.Refusal.Faulty():
			s.Issues = append(s.Issues, fmt.Sprintf("%s: %v", d.Path, d.Refusal))
		}
	}
	return nil
}
