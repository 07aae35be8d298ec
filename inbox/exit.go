package inbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Exit signs an exit to a present or former peer, and writes it to the outbox.
// It is dated after everything that we co-signed with that peer. covered has the
// ids of the agreements that it matches; none may mean a mistyped target.
//
// Repeating our latest exit returns that one, unless we have co-signed since or
// changed our key.
func (b *Box) Exit(ctx context.Context, signer sign.Signer, to did.DID, e envelope.Exit) (signal *Signal, covered []string, err error) {
	s, err := b.sender(ctx, signer)
	if err != nil {
		return nil, nil, err
	}
	s.to = to
	if err := s.checkKnown(ctx); err != nil {
		return nil, nil, err
	}
	d, err := s.draft(e, envelope.Refs{})
	if err == nil {
		err = d.Validate(s.trust.Self().Key().ID)
	}
	if err != nil {
		return nil, nil, err
	}
	coSigned, err := s.claims.coSignedWith(ctx, to)
	if err != nil {
		return nil, nil, err
	}
	var follows []*Signal
	for id, carrier := range coSigned {
		terms, err := s.termsOf(ctx, carrier, id)
		if err != nil {
			return nil, nil, err
		}
		if terms != nil && e.Covers(terms) {
			covered = append(covered, id)
		}
		follows = append(follows, carrier)
	}
	slices.Sort(covered)
	signal, err = untilClaimed(func() (*Signal, error) {
		last, err := s.claims.settled(ctx, exitClaim(to))
		if err != nil {
			return nil, err
		}
		if last.signal != nil && s.repeatsExit(last.signal, e) && !slices.ContainsFunc(follows, last.signal.before) {
			if since, err := s.coSignedSince(ctx, last.signal); err != nil {
				return nil, err
			} else if !since {
				return last.signal, nil
			}
		}
		d, err := s.draft(e, envelope.Refs{}, append(follows, last.signal)...)
		if err != nil {
			return nil, err
		}
		// A peer must not be able to block our exit by dating a proposal at the end of time.
		if end := time.Date(9999, 12, 31, 23, 59, 59, 999e6, time.UTC); d.SentAt.After(end) {
			d.SentAt = end
		}
		return s.sendClaimed(ctx, d, last)
	})
	return signal, covered, err
}

// checkKnown lets us leave a peer even when its recognition is damaged or withdrawn.
func (s *sender) checkKnown(ctx context.Context) error {
	if s.to.IsZero() {
		return fmt.Errorf("an empty DID is %w", peers.ErrUnrecognized)
	}
	if s.trust.Lists(s.to) {
		return nil
	}
	former, err := s.trust.Former(ctx, s.to)
	if err == nil && len(former) == 0 {
		err = fmt.Errorf("%s is %w, and never was", s.to, peers.ErrUnrecognized)
	}
	return err
}

func (s *sender) repeatsExit(earlier *Signal, e envelope.Exit) bool {
	if e.TargetType == envelope.TargetPeer {
		e.Target = earlier.To().String()
	}
	before, _ := earlier.body.(envelope.Exit)
	return before == e && earlier.env.KeyID() == s.trust.Self().Key().ID
}

// coSignedSince asks the outbox and not the claims, which lack what another
// implementation has signed: a wrong answer would leave an agreement in force.
func (g gate) coSignedSince(ctx context.Context, exit *Signal) (bool, error) {
	for r, err := range g.scan(ctx, sent, Filter{Peer: exit.To()}) {
		if err != nil {
			return false, err
		}
		if r.Signal != nil && r.Signal.SentAt().After(exit.SentAt()) {
			if _, ok := r.Signal.env.CoSignature(); ok {
				return true, nil
			}
		}
	}
	return false, nil
}

// termsOf returns the terms that a signal of ours co-signs, or nil if no verified
// copy of them is left.
func (g gate) termsOf(ctx context.Context, carrier *Signal, id string) (*agreement.Terms, error) {
	if terms, err := g.coSignedTerms(ctx, carrier); terms != nil || err != nil {
		return terms, err
	}
	a, err := g.agreementOnFile(ctx, id)
	return a.Terms, err
}
